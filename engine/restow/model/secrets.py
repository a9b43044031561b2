"""The filter that keeps the values of Secrets out of all output that is not meant to hold them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from threading import Lock
from typing import Any

from restow.model.objects import Obj, dumps
from restow.model.result import Change
from restow.model.secret_manifests import Span, decoded, is_value, manifest_values
from restow.model.secret_values import SecretValues, merged, names_a_password, replaced

HIDDEN, HIDDEN_AND_CHANGED = "(hidden)", "(hidden, changed)"
_VALUES = "data", "stringData"
_IDENTITY = "name", "namespace"
_SECRET_KIND = re.compile(rb"kind\W{1,12}Secret(List)?\b")
# As Python prints bytes, perhaps cut short. It takes double quotes only around a single one.
_BYTES = re.compile(
    r"""(?<![^\s(\[{=,:])b('(\\.|[^'\\])*+'(?!\w)|'(?!s )(\\.|[^'\\])*+\\?$"""
    r"""|"(?=[^"]*')(\\.|[^"\\])*+("|\\?$))"""
)
# Old API servers quote the bytes around a decoding error, cut anywhere.
_EXCERPT = re.compile(r", error found in #\d+ byte of .*", re.DOTALL)


def may_hold_secret(data: bytes) -> bool:
    """Returns whether an object's JSON may be a Secret, or have one inside. It is a quick test."""
    return b"Secret" in data and bool(_SECRET_KIND.search(data))


def is_secret_object(value: Any) -> bool:
    """Returns whether it is a Secret, or a ConfigMap with a Helm release, which holds Secrets too."""
    kind = value.get("kind") if isinstance(value, dict) else None
    if kind != "ConfigMap":
        return kind == "Secret"
    labels = _child(value, "metadata", "labels")
    return bool(_child(labels, "owner") == "helm" or _child(labels, "OWNER") == "TILLER")


def describe(error: BaseException, resource: str = "") -> str:
    """Describes an unexpected exception. For a Secret, which it may quote, that is only its type."""
    text = HIDDEN if resource == "secrets" else _BYTES.sub(HIDDEN, str(error))
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def without_credentials(text: str, credentials: Iterable[str]) -> str:
    """Returns a tool's or a server's message with the credentials that restow gave it hidden."""
    values = SecretValues()
    for credential in credentials:
        values.add("password", credential)
    return replaced(text, values.spans(text), lambda value: HIDDEN)


class SecretFilter:
    """Hides the values of Secrets, of those inside other objects, and the copies of both."""

    def __init__(self, load: Callable[["SecretFilter"], None] | None = None) -> None:
        """Takes `load`, which teaches the filter the Secrets when it first has something to search."""
        self._load, self._lock = load, Lock()
        self._names: set[str] = set()
        self._values = SecretValues(self._names)
        self._wider: SecretFilter | None = None

    def learn(self, objects: Iterable[Obj], names: Iterable[str] = ()) -> None:
        """Notes the Secrets in these objects, and the names that are public whatever a Secret holds."""
        self._names.update(names)
        for obj in objects:
            for key, value in entries_of(obj):
                self._values.add(key, value, suspect=bool(self._wider))

    def about(self, *versions: Obj) -> "SecretFilter":
        """Returns the filter for messages about one object. It is stricter with that object's own values."""
        if not (holders := [each for each in versions if may_hold_secret(dumps(each))]):
            return self
        own = SecretFilter()
        own._wider, own._values = self, SecretValues(self._loaded().names)
        own.learn(holders)
        return own

    def close(self) -> None:
        """Forgets `load`, whose source is about to go."""
        with self._lock:
            self._load = None

    def _loaded(self) -> SecretValues:
        if self._load is not None:
            with self._lock:
                if self._load is not None:
                    self._load(self)
                    self._load = None
        return self._values

    def spans(self, text: str, field: str = "") -> Sequence[Span]:
        """Returns where a text has a value. `field` is the name that the text has in its object."""
        own = self._loaded().spans(text, field)
        return merged((*own, *self._wider.spans(text, field))) if self._wider else own

    def text(self, message: str) -> str:
        if not message:
            return message
        message = _EXCERPT.sub("", _BYTES.sub(HIDDEN, message) if self._wider else message)
        return replaced(message, self.spans(message), lambda value: HIDDEN)

    def object(self, obj: Obj, is_secret: bool = False) -> Obj:
        """Returns a copy with a placeholder for each value. `is_secret` treats it as a Secret of any kind."""
        shown: Obj = self.pair(None, obj, is_secret)[1]
        return shown

    def pair(self, old: Obj | None, new: Obj | None, is_secret: bool = False) -> tuple[Any, Any]:
        """Hides the values in two versions of an object. The new one's placeholders tell which changed."""
        is_secret = is_secret or is_secret_object(old) or is_secret_object(new)
        return self._object(old, new, is_secret, HIDDEN), self._object(
            new, old, is_secret, HIDDEN_AND_CHANGED
        )

    def _object(self, obj: Obj | None, other: Obj | None, is_secret: bool, if_changed: str) -> Any:
        if obj is None:
            return None
        shown = self._hide(obj, other, "", if_changed)
        metadata, shown_metadata = obj["metadata"], shown["metadata"]
        shown_metadata |= {key: metadata[key] for key in _IDENTITY if key in metadata}
        if is_secret:  # With its annotations, where kubectl and others keep a copy of the whole object.
            shown |= {key: _blank(obj[key], _child(other, key), if_changed) for key in _VALUES if key in obj}
            if annotations := metadata.get("annotations"):
                earlier = _child(other, "metadata", "annotations")
                shown_metadata["annotations"] = _blank(annotations, earlier, if_changed)
        return shown

    def changes(self, changes: Sequence[Change], *versions: Obj) -> list[Change]:
        """Hides the values in the changes of one object. Its `versions` tell what lies at each path."""
        secret_kinds = {each.path for each in changes if "Secret" in (each.before, each.after)}
        return [self._change(each, versions, secret_kinds) for each in changes]

    def _change(self, change: Change, versions: Sequence[Obj], secret_kinds: set[str]) -> Change:
        steps = [step.replace("~1", "/").replace("~0", "~") for step in change.path.split("/")[1:]]
        old, new, field, holders = change.before, change.after, "", list(versions)
        is_secret = any(map(is_secret_object, versions))
        is_value = is_secret and steps[:2] in ([], ["metadata"], ["metadata", "annotations"])
        for depth, step in enumerate(steps):
            if step in _VALUES and not is_value:
                kind = "/".join((*change.path.split("/")[: depth + 1], "kind"))
                is_value = step == "stringData" or any(map(is_secret_object, holders)) or kind in secret_kinds
            if not any(isinstance(holder, list) for holder in holders):
                field = _field(next(filter(None, reversed(holders)), None), field, step)
            holders = [_child(holder, step) for holder in holders]
        if is_value:
            return change._replace(before=_placeholder(old), after=_placeholder(new))
        before, after = self._hide(old, new, field, HIDDEN), self._hide(new, old, field, HIDDEN)
        return change._replace(before=before, after=after)

    def _hide(self, value: Any, other: Any, field: str, if_changed: str) -> Any:
        """Hides the values in one part of an object. `other` is that part in the object's other version."""
        if isinstance(value, str):
            return self._hide_text(value, other, field, if_changed)
        if isinstance(value, list):
            pairs = zip(value, _counterparts(value, other), strict=True)
            inner = "Secret" if field == "SecretList" else field
            return [self._hide(each, theirs, inner, if_changed) for each, theirs in pairs]
        if isinstance(value, dict) and field != "openAPIV3Schema":  # A CRD's schema is a published text.
            is_secret = field == "Secret" or is_secret_object(value)
            return {
                key: _blank(child, _child(other, key), if_changed, is_value)
                if is_secret and key in _VALUES
                else self._hide(child, _child(other, key), _field(value, field, key), if_changed)
                for key, child in value.items()
            }
        if type(value) is int and names_a_password(field) and self.spans(str(value), field):
            return HIDDEN if other in (value, None) else if_changed
        return value

    def _hide_text(self, text: str, other: Any, field: str, if_changed: str) -> str:
        spans = self.spans(text, field)
        if not isinstance(other, str) or other == text:
            return replaced(text, spans, lambda value: HIDDEN) if spans else text
        if not (theirs := self.spans(other, field)) and not spans:
            return text
        spans = merged((*spans, *_in_the_same_places(text, spans, other, theirs)))
        earlier = [other[start:end] for start, end in theirs]
        if replaced(text, spans, lambda value: "") == replaced(other, theirs, lambda value: ""):
            in_turn = iter(earlier)
            return replaced(text, spans, lambda value: HIDDEN if value == next(in_turn, "") else if_changed)
        return replaced(text, spans, lambda value: HIDDEN if value in earlier else if_changed)


def entries_of(value: Any, is_secret: bool = False) -> Iterator[tuple[str, str]]:
    """Yields the keys and plain values of a Secret, and of every Secret inside an object."""
    if isinstance(value, str):
        yield from (entry[:2] for entry in manifest_values(value))
    elif isinstance(value, list):
        for element in value:
            yield from entries_of(element, is_secret)
    elif isinstance(value, dict):
        is_secret = is_secret or is_secret_object(value)
        for key, child in value.items():
            if is_secret and key in _VALUES:
                yield from _leaves(key, child, decoded if key == "data" else str)
            elif key != "managedFields" and (not isinstance(child, str) or "Secret" in child):
                yield from entries_of(child, value.get("kind") == "SecretList" and key == "items")


def _leaves(key: str, value: Any, decode: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _leaves(name, child, decode)
    elif value:
        yield key, decode(value) if isinstance(value, str) else str(value)


def _child(value: Any, *steps: str) -> Any:
    for step in steps:
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _field(holder: Any, holder_field: str, key: str) -> str:
    """Returns the name that says what a value is for. An env entry's is beside it, a label's above it."""
    if holder_field in ("labels", "matchLabels", "selector", "nodeSelector"):
        return holder_field
    if key == "items" and _child(holder, "kind") == "SecretList":
        return "SecretList"
    if key == "value":
        return f"value {_child(holder, 'name')}"
    return f"data {key}" if holder_field == "data" else key  # People call those keys what they like.


def _counterparts(ours: list[Any], theirs: Any) -> list[Any]:
    """Returns each element's counterpart: the same one, its namesake, or else the one at its position."""
    if not isinstance(theirs, list):
        return [None] * len(ours)

    def identity(element: Any) -> str | None:
        name = _child(element, "name") or element
        return name if isinstance(name, str) else None

    known, taken = {identity(each): each for each in theirs}, {*map(identity, ours)} - {None}
    if len(known) < len(theirs) and len(ours) == len(theirs):  # Names do not tell them apart.
        return theirs
    rest = (each for each in theirs if identity(each) not in taken)

    def counterpart(element: Any) -> Any:
        if (name := identity(element)) and name in known:
            return known[name]
        return None if _child(element, "name") else next(rest, None)

    return list(map(counterpart, ours))


def _in_the_same_places(
    text: str, ours: Sequence[Span], other: str, theirs: Sequence[Span]
) -> Iterator[Span]:
    """Yields the spans where the other version has a value, as they may hold its rotated form."""
    for start, end in theirs[:100]:
        if other[start:end] in text:
            continue
        lead = other[other.rfind("\n", 0, start) + 1 : start][-30:]
        if not lead.strip() and "\n" in other.strip() and (start, end) != (0, len(other.rstrip())):
            continue  # Any line would match.
        stop = re.escape(other[end : end + 1].strip("\n"))
        value = f".+?(?={stop}|$)" if stop else ".+" if lead else "(?s:.+)"
        for found in re.finditer(f"{re.escape(lead) or '^'}({value})", text, re.MULTILINE):
            is_known = any(begins < found.end(1) and found.start(1) < ends for begins, ends in ours)
            if not is_known and found[0] not in other and is_value(found[1]):
                yield found.span(1)


def _blank(value: Any, other: Any, if_changed: str, counts: Callable[[str], bool] = bool) -> Any:
    """Returns the same keys, with a placeholder for each value that `counts`."""
    if isinstance(value, dict):
        return {key: _blank(child, _child(other, key), if_changed, counts) for key, child in value.items()}
    if value is None or not counts(str(value)):
        return value
    return HIDDEN if other in (value, None) else if_changed


def _placeholder(value: Any) -> str | None:
    return None if value is None else HIDDEN
