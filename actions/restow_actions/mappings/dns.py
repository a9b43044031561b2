"""Service names in free text. Rewriting them would be a guess, so they get a warning."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from restow.sdk import Action, Context, Item, dumps, kinds, listing, pointer


class StaleServiceNames(Action):
    """Warns of DNS names that still point into a namespace which was mapped away."""

    name = "stale-service-names"

    def idle(self, context: Context) -> str | None:
        return None if context.spec.namespace_mapping else "no namespace is mapped"

    def prepare(self, context: Context) -> None:
        moved = [old for old, new in context.spec.namespace_mapping.items() if old != new]
        self._services = {ref[1:] for ref in context.saved_refs(kinds.SERVICES) if ref.namespace in moved}
        self._hint = re.compile(rf"\.(?:{'|'.join(moved) or '(?!)'})\b".encode())
        self._name = re.compile(rf"(?<![\w-])([\w-]+|\*)\.({'|'.join(moved)})(\.svc\b|(?![\w-]|\.\w))")

    def apply(self, item: Item, context: Context) -> None:
        is_secret = item.resource == kinds.SECRETS
        if not is_secret and not self._hint.search(dumps(item.body)):
            return
        texts = _decoded(item.body.get("data")) if is_secret else _strings(item.body, ())
        stale = {path: name for path, text in texts if (name := self._stale_name(text))}
        if stale:
            places = list(stale) if is_secret else [f"{name} in {path}" for path, name in stale.items()]
            item.warn(
                "stale-service-name", f"it still names a Service of the old namespace: {listing(places)}"
            )

    def _stale_name(self, text: str) -> str:
        """Without `.svc`, it counts only if the backup has such a Service."""
        if not self._hint.search(text.encode(errors="replace")):
            return ""
        names = (
            found[0]
            for found in self._name.finditer(text)
            if found[3] or (found[2], found[1]) in self._services
        )
        return next(names, "")


def _strings(value: Any, steps: tuple[str | int, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield pointer(steps), value
    for key, child in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        if key != kinds.LAST_APPLIED:
            yield from _strings(child, (*steps, key))


def _decoded(data: Any) -> Iterator[tuple[str, str]]:
    for path, encoded in _strings(data, ("data",)):
        try:
            yield path, base64.b64decode(encoded).decode("latin-1")
        except ValueError:
            continue  # The server will say what is wrong with it.
