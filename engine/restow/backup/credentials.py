"""Finds what looks like a credential in text, with the detectors of detect-secrets.

Only their patterns are used. Their `verify` methods, which call each credential's issuer, never run.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString
from detect_secrets.plugins.keyword import DENYLIST
from detect_secrets.plugins.private_key import PrivateKeyDetector

REDACTED = "REDACTED"
SHORTEST = 8  # A Secret's value that is shorter is not looked for elsewhere: it would match ordinary words.

_OWN_WORDS = (
    "token",
    "credential",
    "passphrase",
    "authorization",
    "cookie",
    r"(?<![a-z])(pass|pw|psk|auth|salt)",
    "(?-i:(?<=[a-z])(Pass|Pw|Salt))",  # As in adminPass.
    "(bind|root)pw",
    "(require|store)pass|masterauth",
    "(?-i:(?<=[A-Z]_)KEY)",  # An environment variable.
)
_KEYS = (
    r"(access|secret|signing|encryption|license|master|app|session|ssh|tls|user|account|jwt|hmac|shared"
    r"|routing)_?key"
)
_WORD = "|".join((*DENYLIST, *_OWN_WORDS, _KEYS)).replace("_?", "[-_.]?")
# `passwordFile` and `secretName` say where a credential is, and `tokenTTL` how it is used.
_NAME = rf"(?:{_WORD})s?(?:[-_.]?(?:key|value|data|hash|base|base64|b64|string|id)|[-_.]?\d++){{0,4}}"
_SECRET_NAME = re.compile(rf"(?:{_NAME}|(?:password|passwd)[-_.](?!file|path|name|ref|secret)\w+)$", re.I)
_VALUE = r"""(?P<value>"(?:\\.|[^"\\])*"|'[^']*'|\S.*)"""
_WORD_OF_A_COMMAND = r"""(?P<value>"[^"]*"|'[^']*'|\S+)"""
_GAP = r"(?:[^\n]|(?<=\\)\n){0,200}?"  # Within one command, whose lines may end in a backslash.
# It ends where the shell begins another command. After a quote or a bracket, there is no telling where.
_GAP_TO_A_FLAG = rf"""(?:(?!&&|\|\|?\s|;\s)[^\n"'`({{\\]){{0,200}}?(?:["'`({{\\]{_GAP})??"""
# Programs that take a password after a short flag, which means something else to any other.
_PASSWORD_FLAGS = {
    r"mysql[a-z]*|mysql_upgrade|mariadb(?:-(?:admin|dump|check|import|backup|upgrade))?": "-p",
    r"(?:redis|valkey|keydb)-cli": "-a ",
    r"sshpass(?!\s+-[def])|mongo(?:sh|dump|restore|export|import)?": "-p ?",
    r"(?:docker|podman|az|oc) login": "-p ",
    r"sqlcmd|bcp": "-P ?",
    r"ldap(?:search|add|modify|delete|whoami)": "-w ?",
    r"curl": r"(?:-u ?|--user )[^\s:]+:",
}
# A list holds one command, so its flag may stand at any distance.
_COMMANDS, _COMMANDS_IN_LISTS = (
    [
        re.compile(rf"\b(?:{programs})(?=\s){gap}\s{flag}{_WORD_OF_A_COMMAND}")
        for programs, flag in _PASSWORD_FLAGS.items()
    ]
    for gap in (_GAP_TO_A_FLAG, ".*?")
)
_WRAPPERS = ("env", "exec", "timeout", "nice", "sudo", "gosu", "tini", "dumb-init")
_MAX_PROGRAMS = 10  # In one list. The rest of the list is read for each.
_ASSIGNMENTS = [
    re.compile(pattern, re.I | re.M)
    for pattern in (
        rf"""(?:{_NAME}|password[-_.]\w{{1,30}}(?<!file)(?<!path)(?<!name))\\?["'\]]{{0,2}}[ \t]*(?:=>|:=|[:=](?!//))[ \t]*{_VALUE}""",  # noqa: E501
        rf"(?:--[\w-]{{0,40}}{_NAME}|^[ \t]*(?:\w{{0,20}}(?:password|passwd)|requirepass|masterauth))[ \t]+{_VALUE}",  # noqa: E501
        rf"""{_NAME}["']?,?\s+["']?value["']?[ \t]*[:=][ \t]*{_VALUE}""",  # An env entry, or an XML property.
        rf"""{_NAME}["'],[ \t]*(?P<value>"[^"]*"|'[^']*')(?=[ \t]*\))""",  # As in PHP's define().
        rf"{_NAME}>\s*(?P<value>[^<\s][^<]*)</",
        # Settings of Fluent Bit and Fluentd, nginx, HAProxy and Redis, which have no equals sign.
        r"^[ \t]*\w{0,30}(?:_token|_secret|(?:api|shared|sec|secret)_?key)[ \t]+(?P<value>\S+)[ \t]*\r?$",
        rf"_header[ \t]+[\w-]{{0,40}}{_NAME}[ \t]+(?P<value>[^\s$].*)",
        r"\b(?:stats auth [^\s:]+:|insecure-password )(?P<value>\S+)",
        r"^user \S+ .{0,200}?(?<= )>(?P<value>\S+)",
        r"\b(?:identified by|password) (?P<value>'[^']*')",
        r"\b(?:Bearer|Basic) (?P<value>(?=[a-z]*[^a-z\s])[\w.~+/=-]{8,})",
        r"(?:\s-u|--user)[ =][^\s:]+:(?P<value>\S+)",
        r":(?P<value>[^\s:]+)@(?:tcp|unix)\(",  # Go's MySQL driver.
        r"\bhttps?://(?P<value>[\w.~%+=-]{8,512})@",  # A token in the user's place.
        r"[?&](?:sig|signature|x-(?:amz|goog)-signature)=(?P<value>[^\s&\"']+)",  # A signed URL.
        r"\bjdbc:oracle:\w+:[^\s/@]{1,128}/(?P<value>[^\s@]+)@",
        # A line of .pgpass, but no IPv6 or MAC address.
        r"^(?![\da-f:./]+$)[\w.*-]+:(?:\d+|\*):[\w*-]+:[\w*.@-]+:(?P<value>\S+)$",
        r"\blogin \S+\s+password (?P<value>\S+)",  # An entry of .netrc.
        # In a script, MySQL's client may be called through a variable or a wrapper.
        rf"\b(?:mysql|mariadb)[\w-]{{0,20}}\b{_GAP} (?-i:-p){_WORD_OF_A_COMMAND}",
        # The next element of a list in JSON or YAML.
        rf"""--[\w-]{{0,40}}{_NAME}["']?(?:,\s*|\r?\n\s*- )(?!["']?-)(?P<value>"[^"]*"|'[^']*'|[^\s,\]]+)""",
        # Hashes of passwords: those of crypt and htpasswd, and of PostgreSQL.
        r"(?P<value>\$(?:apr1|2[abxy]|[156y]|argon2\w*)\$[\w./$=,+]{20,}|\bmd5[0-9a-f]{32}\b|SCRAM-SHA-256\$[\w+/=:$]+)",
    )
]
# The library's pattern wants a user, and passes over a password that has punctuation.
URL_PASSWORD = re.compile(r"""://[^\s:/"']*:(?!\d+/)(?P<value>[^\s"']{1,512})@""")
_NOT_A_VALUE = re.compile(
    r"""["']?(|true|false|yes|no|on|off|null|none|\$\(\w+\)|\$\{\w+\}|\{\}|\[\])["']?,?""", re.I
)
# These go on over lines whose end no pattern can tell.
_WHOLLY_SECRET = [
    *PrivateKeyDetector.denylist,
    re.compile(r"""BEGIN ENCRYPTED PRIVATE KEY|\bkind\\?["']?:\s*\\?["']?Secret\b"""),
    re.compile(
        rf"""{_NAME}["']?[ \t]*[:=][ \t]*([|>][-+\d]*|[\[{{\\]|<<.*|\"\"\"|''')[ \t]*\r?$""", re.I | re.M
    ),
    re.compile(rf"""{_NAME}["']?:[ \t]*\r?\n\s*(- )?[^\s:#]+[ \t]*\r?$""", re.I | re.M),
]
_DETECTORS: dict[str, type] = get_mapping_from_secret_type_to_class()
_TOKENS = [
    pattern
    for name, detector in _DETECTORS.items()
    if name not in ("Public IP (ipv4)", "Basic Auth Credentials")
    for pattern in getattr(detector, "denylist", ())
]
_REST_OF_TOKEN = re.compile(r"[\w.+/=-]*")
_RANDOM = (
    (re.compile(r"[\w+/-]{20,}=*", re.ASCII), Base64HighEntropyString()),
    (re.compile(r"(?<!sha256:)(?<!sha512:)\b[0-9a-fA-F]{32,}\b"), HexHighEntropyString()),
)


def names_a_credential(key: str) -> bool:
    return bool(_SECRET_NAME.search(key[-100:]))


def hide_password_flags(words: list[Any]) -> list[Any]:
    """A command's words, less the password that a known program gets with a short flag."""
    if not all(isinstance(word, str) for word in words):
        return words
    hidden, plain = list(words), [re.sub(r"""[\s"']""", "_", word) for word in words]
    for at in _program_positions(words)[:_MAX_PROGRAMS]:
        line = " ".join((plain[at].rpartition("/")[2], *plain[at + 1 :]))
        for found in filter(None, (pattern.match(line) for pattern in _COMMANDS_IN_LISTS)):
            if not _NOT_A_VALUE.fullmatch(value := found["value"]):
                position = at + line.count(" ", 0, found.end())
                hidden[position] = words[position][: -len(value)] + REDACTED
    return hidden


def _program_positions(words: list[str]) -> list[int]:
    """Elsewhere, `mysql` is more likely the name of a host."""
    if words and (words[0].rpartition("/")[2] in _WRAPPERS or "entrypoint" in words[0]):
        return list(range(len(words)))
    return [at for at in range(len(words)) if at == 0 or words[at - 1] == "--"]


def _json_words(text: str) -> list[Any]:
    """Velero's hook annotations hold a command in this form."""
    with suppress(ValueError, RecursionError):
        return list(json.loads(text)) if text.startswith('["') else []
    return []


class Scanner:
    """Replaces credentials in text: those that look like one, and the `known` values of Secrets."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known: dict[str, set[str]] = defaultdict(set)  # By how they begin.
        for value in known:
            if len(value) >= SHORTEST:
                self._known[value[:SHORTEST]].add(value)

    def redact(self, text: str, key: str = "") -> str:
        """`key` is the name that the text has in its object."""
        if _NOT_A_VALUE.fullmatch(text):
            return text
        if names_a_credential(key) or any(pattern.search(text) for pattern in _WHOLLY_SECRET):
            return REDACTED
        if words := _json_words(text):
            hidden = hide_password_flags(words)
            text = text if hidden == words else json.dumps(hidden)
        is_digest = bool(re.search("checksum|hash|revision|digest|commit|containerID", key, re.I))
        parts, done = [], 0
        for start, end in sorted((*self._spans(text), *(() if is_digest else _random_spans(text)))):
            parts += [text[done:start], REDACTED] if start >= done else []
            done = max(done, end)
        return "".join(parts) + text[done:]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for start in range(len(text) - SHORTEST + 1 if self._known else 0):
            for value in self._known.get(text[start : start + SHORTEST], ()):
                if text.startswith(value, start):
                    yield start, start + len(value)
        patterns = (URL_PASSWORD, *_ASSIGNMENTS, *_COMMANDS)
        for found in (each for pattern in patterns for each in pattern.finditer(text)):
            if not _NOT_A_VALUE.fullmatch(value := found["value"]):
                quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
                yield found.start("value") + quoted, found.end("value") - quoted
        for found in (each for pattern in _TOKENS for each in pattern.finditer(text)):
            rest = _REST_OF_TOKEN.match(text, found.end())  # Some patterns match only a token's beginning.
            yield found.start(), rest.end() if rest else found.end()


def _random_spans(text: str) -> Iterator[tuple[int, int]]:
    for pattern, detector in _RANDOM:
        for found in pattern.finditer(text):
            if detector.calculate_shannon_entropy(found[0]) > detector.entropy_limit:
                yield found.span()
