"""Finds the values of Secrets in text, without taking names and ordinary words for them.

A Secret holds passwords, but also `admin`, `5432` and `true`. So each value has a reach: the less it looks
like anything else, the more places count as a copy of it.
"""

import binascii
import html
import re
from base64 import b64encode
from collections.abc import Callable, Container, Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote, unquote_plus

from restow.model.secret_manifests import Span, decoded, is_value, manifest_values


class _Reach(IntEnum):
    ASSIGNED = 1  # Only where a password stands: `DB_PASSWORD=postgres`, `://app:postgres@`.
    WHOLE = 2  # Also as the whole value of an env entry or of a ConfigMap's key.
    WORD = 3  # Also as a word of its own, except in a field that names something.
    ANYWHERE = 4  # Also inside other words.


_PREFIX = 4  # A value is looked up by this many characters. A shorter one reaches no further than ASSIGNED.
_MOST_PARTS = 200  # Of one value.
_CACHES = (100, 1 << 15), (10_000, 1 << 9)  # Up to which length each keeps texts, and how many.
_ENTRIES = "value ", "data "  # How the field of an env entry or of a ConfigMap's key begins.

_PASSWORD = r"(?:pass(?:word|wd|phrase|code)?|pwd?|(?<![a-z])pin|token)"
_IS_PASSWORD = re.compile(rf"{_PASSWORD}$", re.I)
_CREDENTIAL = rf"(?:{_PASSWORD}|secret|key|auth|credential|salt|cookie)s?"
_IS_CREDENTIAL = re.compile(rf"{_CREDENTIAL}[-_.\d]*$|password", re.I)
# The keys under which Secrets hold settings, beside the credentials that go with them.
_IS_SETTING = re.compile(
    r"(user|name|namespace|host|server|port|database|(?<![a-z])db|schema|region|zone|bucket|endpoint|url|uri"
    r"|addr|address|domain|email|type|mode|level|(?<![a-z])env|environment|version|project|provider|driver"
    r"|protocol|class|tz|locale)s?$",
    re.I,
)
_PLAIN_SETTING = re.compile(
    r"(?!.*[^\W_]{20})(?!(?=.*[A-Z])(?=.*[a-z]).*\d)"  # Nothing that looks generated.
    r"([-\w.]+(:\d+|@[-\w]+\.[-\w.]+|/[A-Za-z_]+)?|\w+://[-\w.]+(:\d+)?/?"
    r"|(https://|git@)(git(hub|lab)\.com[:/][-\w.]+/[-\w.]+|[-\w.]+[:/][-\w./]+\.git))"
)
_NAMES_SOMETHING = re.compile(
    r"apiVersion|kind|name|namespace|key|type|image|path|schedule|topologyKey|(.*L|l)abels|(.*S|s)elector"
    r"|.*[a-z](Name|Namespace|Path|Policy|Account)"
)
_WORDS = """
address admin already annotations application available backup certificate cluster configmap conflict
container containers created data database debug default deployment development disabled duplicate enabled
error example exists expected failed field forbidden hidden immutable info internal invalid kubernetes labels
latest local localhost metadata missing mongodb mysql name namespace object opaque password postgres
postgresql production rabbitmq redis replicas request required resource restore root secret secrets selector
server service spec staging status storage supported template test token type unknown unsupported user
username value version volume warning
"""
_ORDINARY = frozenset(_WORDS.split())
_ONE_WORD = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[\d.]{1,11}")
_PIECE = r"(?:[a-z]{1,12}\d{0,2}|\d{1,4}|(?:[A-Z][a-z]{1,11}){1,4}|\*)"
_SEVERAL_WORDS = re.compile(rf"/?{_PIECE}(?:[-_./ :,]{_PIECE})*/?")  # Also a path, an image or a schedule.
_IN_TOKEN = r"""[^\s"'<>:=@/,;&?()]"""
_TOKEN = re.compile(rf"""(?<!{_IN_TOKEN}){_IN_TOKEN}{{8,512}}+={{0,2}}(?![^\s"'<>@/,;&)])""")  # Not a key.
_GENERATED = re.compile(r"(?=.*\d)((?=.*[A-Z])(?=.*[a-z]).*[^\W_]{8}|(?!.*\.).*[^\W_]{20})")
_ALL_BASE64 = re.compile(r"[\w+/\r\n-]*+=*")

_URL_PASSWORD = r"""://[^\s:/"']{0,200}:(?P<url>[^\s"'/]{1,512})@"""
_ASSIGNED = (
    r"""["']?[ \t]{0,9}[:=][ \t]{0,9}"""
    r"""(?:"(?P<double>[^"\n]+)"|'(?P<single>[^'\n]+)'|(?P<bare>[^\s"',;&]+))"""
)
_PASSWORDS = re.compile(rf"{_URL_PASSWORD}|{_PASSWORD}{_ASSIGNED}|-password (?P<flag>[^\s\"']+)", re.I)
_CREDENTIALS = re.compile(
    rf"{_URL_PASSWORD}|^[-\w.]{{1,64}}:(?P<dsn>[^\s/]{{1,512}})@(?!sha256:)"
    rf"|(?P<name>{_CREDENTIAL})(?:(?:-data)?{_ASSIGNED}|>(?P<element>[^<\n]{{1,512}})</)",
    re.I,
)
_PEM = r"-----BEGIN [A-Z ]{{0,20}}{0}-----(?:(?!-----).)*-----END [A-Z ]{{0,20}}{0}-----"
_PUBLIC_PEM = re.compile(_PEM.format("(?:CERTIFICATE|PUBLIC KEY)"), re.S)
_PRIVATE_PEM = re.compile(_PEM.format("PRIVATE KEY(?: BLOCK)?"), re.S)
_NAME_PART = re.compile(r"[-\w]{0,253}")
# Wrapped lines, or a word with a capital inside.
_BASE64 = r"(?<![\w+/-])(?:(?:[\w+/-]{60,}+\r?\n *)+[\w+/-]*+|[\w+/-][a-z\d_+/-]*+[A-Z][\w+/-]*+)={0,2}"
_ESCAPED = r"""(?<=")[^"\\\n]*+(?:\\.[^"\\\n]*+)++(?=")|(?<![^"'])[^"'\\\n]*+(?:\\.[^"'\\\n]*+)++"""
_READABLE = re.compile(r"[^\x00-\x1f\ufffd]{6}")  # What a word that is no base64 seldom decodes to.


def names_a_password(field: str) -> bool:
    return bool(_IS_PASSWORD.search(field[-20:]))


class SecretValues:
    """A set of values to look for. It keeps hashes, so a value of any length takes the same memory."""

    def __init__(self, names: Container[str] = ()) -> None:
        """Takes the names of objects, which are public. To hide one would tell that it is also a value."""
        self.names = names
        self._reaches: dict[int, int] = {}  # By the value's hash.
        self._lengths: dict[str, tuple[int, ...]] = {}  # Of the values that have each prefix.
        self._caches = [(longest, lru_cache(count)(self._spans)) for longest, count in _CACHES]

    def add(self, key: str, value: str, suspect: bool = False) -> None:
        """Adds a value, and the credentials in it if it is a URL or a file.

        `suspect` says that the text to be searched is about this very Secret, and so is likely to quote it.
        """
        value = value.strip()
        if _IS_SETTING.search(key) and _PLAIN_SETTING.fullmatch(value):
            return
        if "-----" in value:  # A certificate is public, and a private key is known by its look.
            value = _PRIVATE_PEM.sub("", _PUBLIC_PEM.sub("", value)).strip()
        self._add(value, suspect or bool(_IS_CREDENTIAL.search(key)), key)
        if not _ALL_BASE64.fullmatch(value):
            self._add_parts(value)
        if "\n" in value:
            for line in map(str.strip, value.split("\n", _MOST_PARTS)[:_MOST_PARTS]):
                is_path = line.startswith("/") and _is_plain(line)
                if len(line) >= 8 and (suspect or not (is_path or re.search(r"[\s:<\[#]|=[^=]", line))):
                    self._add(line, is_credential=False)
        for _, cached in self._caches:
            cached.cache_clear()

    def _add_parts(self, value: str) -> None:
        """Adds what a URL or a file calls a credential, and what looks generated, whatever the format."""
        for found in islice(_CREDENTIALS.finditer(value), _MOST_PARTS):
            part, name = found[found.lastgroup or 0], found["name"] or "password"
            # `key: tls.crt` and `existingSecret: shop-db` only name a credential.
            is_credential = names_a_password(name) or part.isalnum() or not _is_plain(part)
            for spelling in {part, unquote_plus(part), _unescaped(part), html.unescape(part)}:
                self._add(spelling, is_credential)
            if name == "auth" and (login := decoded(part)) != part:  # Docker's `user:password`.
                self._add(login.partition(":")[2], is_credential=True)
        for token in islice(filter(_GENERATED.match, _TOKEN.findall(value)), _MOST_PARTS):
            if token not in self.names:
                self._note(token, _Reach.WORD)

    def _add(self, value: str, is_credential: bool, key: str = "") -> None:
        if not is_value(value):
            return
        reach = _Reach.ASSIGNED if value == key else self._reach_of(value, is_credential)
        self._note(value, reach)
        if reach > _Reach.ASSIGNED:  # By chance it may look like a word, which is never decoded.
            self._note(b64encode(value.encode(errors="replace")).decode(), _Reach.WORD)
            for spelling in _quoted(value) - {value}:
                self._note(spelling, reach)

    def _note(self, value: str, reach: _Reach) -> None:
        self._reaches[hash(value)] = max(reach, self._reaches.get(hash(value), 0))
        lengths = self._lengths.get(prefix := value[:_PREFIX], ())
        if reach >= _Reach.WORD and len(value) not in lengths:
            self._lengths[prefix] = *lengths, len(value)

    def _reach_of(self, value: str, is_credential: bool) -> _Reach:
        if len(value) < _PREFIX or value in self.names or value.lower() in _ORDINARY:
            return _Reach.ASSIGNED
        if len(value) < 6 or _ONE_WORD.fullmatch(value):
            if is_credential or len(value) >= 12:
                return _Reach.WORD
            return _Reach.WHOLE if len(value) >= 6 else _Reach.ASSIGNED
        return _Reach.WORD if (len(value) < 8 or _is_plain(value)) and not is_credential else _Reach.ANYWHERE

    def spans(self, text: str, field: str = "") -> tuple[Span, ...]:
        """Returns where the text has a value, plain or encoded. `field` is the text's name in its object."""
        for longest, cached in self._caches:
            if len(text) <= longest:
                return cached(text, field)
        return self._spans(text, field)

    def _spans(self, text: str, field: str, depth: int = 0) -> tuple[Span, ...]:
        reach = self._reaches.get(hash(text.strip()))
        if reach and (names_a_password(field) or (reach >= _Reach.WHOLE and field.startswith(_ENTRIES))):
            return ((0, len(text.rstrip())),)
        found, rest = (*self._plain(text, field), *self._by_look(text)), text
        if found:
            rest = replaced(text, found := merged(found), lambda value: " " * len(value))
        encoded = [
            run.span()
            for needed, pattern, decode in (_ENCODINGS if depth < 2 else ())
            if needed in rest
            for run in pattern.finditer(rest)
            if any(self._is_in(plain, depth + 1) for plain in decode(run[0]))
        ]
        return merged((*found, *encoded)) if encoded else found

    def _is_in(self, plain: str, depth: int) -> bool:
        if hash(plain.strip()) in self._reaches:
            return True
        return bool(_READABLE.search(plain) and self._spans(plain, "", depth))

    def _plain(self, text: str, field: str) -> Iterator[Span]:
        lengths, reaches = self._lengths, self._reaches
        places = range(len(text) - _PREFIX + 1) if lengths else ()
        starts = [at for at in places if text[at : at + _PREFIX] in lengths]
        least = _Reach.ANYWHERE if starts and _NAMES_SOMETHING.fullmatch(field) else _Reach.WORD
        for start in starts:
            for length in lengths[text[start : start + _PREFIX]]:
                end = start + length
                if end > len(text) or (reach := reaches.get(hash(text[start:end]), 0)) < least:
                    continue
                if (reach == _Reach.ANYWHERE or _is_word(text, start, end)) and not self._is_in_name(
                    text, start, end
                ):
                    yield start, end

    def _is_in_name(self, text: str, start: int, end: int) -> bool:
        before, after = _NAME_PART.match(text[max(0, start - 253) : start][::-1]), _NAME_PART.match(text, end)
        assert before and after
        return text[start - before.end() : after.end()] in self.names

    def _by_look(self, text: str) -> Iterator[Span]:
        """Yields the passwords in their usual places, private keys, and the values in a Secret's manifest."""
        if ":" in text or "=" in text or "-password" in text:
            for found in _PASSWORDS.finditer(text):
                if hash(found[group := found.lastgroup or 0]) in self._reaches:
                    yield found.span(group)
            yield from (span for _, _, span in manifest_values(text))
        if "PRIVATE KEY" in text:
            yield from (found.span() for found in _PRIVATE_PEM.finditer(text))


def _is_plain(value: str) -> bool:
    return len(value) < (200 if "/" in value else 24) and bool(_SEVERAL_WORDS.fullmatch(value))


def _quoted(value: str) -> set[str]:
    """Returns the value as XML, YAML, SQL, a shell and a container's arguments would escape it."""
    in_xml = html.escape(value, quote=False)
    return {
        in_xml,
        in_xml.replace('"', "&quot;").replace("'", "&apos;"),
        *(value.replace("'", quote) for quote in ("''", r"'\''", "'\"'\"'")),
        value.replace("$", "$$"),
    }


def _is_word(text: str, start: int, end: int) -> bool:
    """Returns whether the span stands alone: not in a path or a name, nor, if short, in a sentence."""
    before, value, after = text[max(0, start - 2) : start], text[start:end], text[end : end + 2]
    if not value.isalpha() and not value.isdigit():
        return not (before[-1:].isalnum() or after[:1].isalnum())
    if re.search(r"[-\w./]$", before) or re.match(r"[-\w/=]|[.:]\S", after):
        return False
    return len(value) >= 8 or not (re.search(r"\w $", before) or re.match(r" \w", after))


def _from_base64(run: str) -> Iterator[str]:
    """Decodes a run at each of the four alignments, since it may begin with other text."""
    digits = re.sub(r"[\s=]", "", run).replace("-", "+").replace("_", "/")
    for start in range(4 if len(digits) > 12 else 1):
        rest = digits[start:]
        yield binascii.a2b_base64(rest[: len(rest) - (len(rest) % 4 == 1)] + "==").decode(errors="replace")


def _from_hex(run: str) -> Iterator[str]:
    yield bytes.fromhex(run[: len(run) & ~1]).decode(errors="replace")


def _from_url(run: str) -> Iterator[str]:
    yield from (unquote_plus(run), unquote(run))


def _unescaped(text: str) -> str:
    def plain(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)

    return re.sub(r"\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|.)", plain, text)


# Each has a character that it cannot do without, the pattern of an encoded run, and the decoder.
_ENCODINGS: list[tuple[str, re.Pattern[str], Callable[[str], Iterable[str]]]] = [
    ("", re.compile(_BASE64, re.ASCII), _from_base64),
    ("", re.compile(r"[\da-fA-F]{12,}", re.ASCII), _from_hex),
    ("%", re.compile(r"""(?<![^\s:@/"'])(?=[^\s:@/"'%]*+%\w\w)[^\s:@/"']++"""), _from_url),
    ("\\", re.compile(_ESCAPED), lambda run: [_unescaped(run)]),
]


def merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Returns the spans in order, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return tuple(joined)


def replaced(text: str, spans: Iterable[Span], by: Callable[[str], str]) -> str:
    parts, done = list[str](), 0
    for start, end in spans:
        parts += text[done:start], by(text[start:end])
        done = end
    return "".join(parts) + text[done:]
