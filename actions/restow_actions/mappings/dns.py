"""Service names in free text, such as db.shop.svc."""

import re
from base64 import b64encode
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from restow import kinds
from restow.kinds.paths import pointer
from restow.model.errors import listing
from restow.model.notes import Notes
from restow.model.objects import dumps
from restow.sdk import Action, Context, Item, Obj, Ref, Role
from restow_actions.related import secret_data


class _Text(NamedTuple):
    """A string in an object."""

    holder: Any
    steps: tuple[str | int, ...]
    text: str
    is_encoded: bool

    def replace(self, text: str) -> None:
        self.holder[self.steps[-1]] = b64encode(text.encode("latin-1")).decode() if self.is_encoded else text


class _ServiceNames(Action):
    """Finds the DNS names that point into a namespace which was mapped away."""

    role = Role.MAP
    stateless = True

    def idle(self, context: Context) -> str | None:
        return None if context.spec.namespace_mapping else "no namespace is mapped"

    def prepare(self, context: Context) -> None:
        moved = [old for old, new in context.spec.namespace_mapping.items() if old != new]
        self._services = {ref[1:] for ref in context.saved_refs(kinds.SERVICES) if ref.namespace in moved}
        names = "|".join(moved) or "(?!)"
        domains = "|".join(rf"(?<={name}\.)svc" for name in moved) or "(?!)"
        self._moved = [name.encode() for name in moved]
        self._hint = re.compile(rf"\.(?:{names}|{domains})\b".encode())
        # A search domain has no Service before it, and a script may have a variable there.
        service = r"(?:([\w-]+|\*)\.|(?<=\.)|(?=[\w-]+\.svc\.cluster\.local\b))"
        self._name = re.compile(rf"(?<![\w-]){service}({names})(\.svc\b|(?![\w-]|\.\w))")

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        if ref.resource == kinds.SECRETS:
            text = b"\n".join([text, *secret_data(saved).values()])
        # Looking for the plain names first is several times quicker.
        return not (any(map(text.__contains__, self._moved)) and self._hint.search(text))

    def names_in(self, item: Item) -> Iterator[tuple[_Text, list[re.Match[str]]]]:
        """Yields each text with its DNS names. One without `.svc` must be of a Service in the backup."""
        texts: Iterator[_Text]
        if item.resource == kinds.SECRETS:  # Helm's manifests may have stringData.
            texts = chain(_decoded(item.body), _strings(item.body.get("stringData"), ("stringData",)))
        else:
            texts = _strings(item.body, ()) if self._hint.search(dumps(item.body)) else iter(())
        for text in texts:
            if self._hint.search(text.text.encode(errors="replace")):
                names = self._name.finditer(text.text)
                if found := [name for name in names if name[3] or (name[2], name[1]) in self._services]:
                    yield text, found


class StaleServiceNames(_ServiceNames):
    """Warns of DNS names that still point into a namespace which was mapped away."""

    name = "stale-service-names"

    def apply(self, item: Item, context: Context) -> None:
        # In a swap of two namespaces, a name that was rewritten looks stale.
        new = context.spec.namespace_mapping.values() if context.spec.rewrite_service_names else ()
        places = [
            pointer(text.steps) if text.is_encoded else f"{found[0][0]} in {pointer(text.steps)}"
            for text, found in self.names_in(item)
            if found[0][2] not in new
        ]
        if places:
            item.warn(
                "stale-service-name", f"it still names a Service of the old namespace: {listing(places)}"
            )


class RewriteServiceNames(_ServiceNames):
    """Points DNS names at the namespaces that theirs were mapped to."""

    name = "rewrite-service-names"

    def idle(self, context: Context) -> str | None:
        return super().idle(context) if context.spec.rewrite_service_names else "it was switched off"

    def apply(self, item: Item, context: Context) -> None:
        to, left = context.spec.target_namespace, set()
        for place, found in list(self.names_in(item)):
            if place.is_encoded and "\0" in place.text:  # In binary data, a length may not change.
                continue
            text, is_identity = place.text, _is_identity(place.steps)
            for name in reversed(found):
                if name[3] or not is_identity:
                    text = text[: name.start(2)] + to(name[2]) + text[name.end(2) :]
                    left.add(name[2])
            if text != place.text:
                place.replace(text)
        if left and to(item.ref.namespace) == item.ref.namespace:  # The original's own clients keep theirs.
            notes = Notes(item.notes)
            notes.pointed_at = sorted({*notes.pointed_at, *left})


def _is_identity(steps: tuple[str | int, ...]) -> bool:
    """Tells whether a field holds an object's name or must match its labels, which do not change."""
    return steps[0] not in ("data", "stringData") and bool(
        re.search(r"[nN]ame$|/labels/|[sS]elector/", pointer(steps))
    )


def _strings(value: Any, steps: tuple[str | int, ...]) -> Iterator[_Text]:
    for key, child in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        if not isinstance(child, str):
            yield from _strings(child, (*steps, key))
        elif key != kinds.LAST_APPLIED:
            yield _Text(value, (*steps, key), child, False)


def _decoded(secret: Obj) -> Iterator[_Text]:
    for key, value in secret_data(secret).items():
        yield _Text(secret["data"], ("data", key), value.decode("latin-1"), is_encoded=True)
