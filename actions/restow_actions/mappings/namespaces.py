"""References to a mapped namespace. An item's own namespace is set after all actions, as in Velero."""

import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from restow import kinds
from restow.model.notes import Notes
from restow.model.objects import dumps
from restow.sdk import Action, Context, Item, Obj, Ref, Role, dig, find, rewrite
from restow.util import globs
from restow_actions.ecosystem import gitops
from restow_actions.mappings.fields import FieldMapper, map_places
from restow_actions.mappings.named_fields import HINT, named_places
from restow_actions.related import secret_data
from restow_actions.safety.addresses import with_addresses

NAME_LABEL = "kubernetes.io/metadata.name"


class NamespaceMapping(Action):
    """Points references at the namespaces that theirs were mapped to."""

    name = "map-namespaces"
    role = Role.MAP
    stateless = True

    def idle(self, context: Context) -> str | None:
        return None if context.spec.namespace_mapping else "no namespace is mapped"

    def prepare(self, context: Context) -> None:
        self._mention = re.compile("|".join(context.spec.namespace_mapping).encode())
        self._fields = FieldMapper("namespace", context)
        self._with_addresses = with_addresses(context.profiles)

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return not self._mentions(ref.resource, saved, text)

    def apply(self, item: Item, context: Context) -> None:
        text = dumps(item.body)
        if not self._mentions(item.resource, item.body, text):  # As most items of a large backup do not.
            return
        left: set[str] = set()

        def to(name: str) -> str:
            if (new := context.spec.target_namespace(name)) != name:
                left.add(name)
            return new

        subjects = [dict(subject) for subject in _subjects(item)]
        if item.resource == gitops.HELM_RELEASES:
            gitops.pin_release_name(item, context)
        has_names = len(HINT.findall(text)) > ("namespace" in item.metadata)
        self._fields.map(item, to, named_places(item.resource, item.body) if has_names else ())
        if item.resource == kinds.SECRETS:
            _map_secret(item.body, to)
        if NAME_LABEL.encode() in text:
            _map_selectors(item.body, to)
        self._take_notes(item, left, subjects, context)

    def _take_notes(self, item: Item, left: set[str], subjects: list[Obj], context: Context) -> None:
        """Notes what the guards need to know of the item as it was: its namespaces, and its subjects."""
        notes = Notes(item.notes)
        if context.spec.target_namespace(item.ref.namespace) != item.ref.namespace:
            notes.moved_subjects = []
            if globs.matches_any(self._with_addresses, item.resource):
                notes.source_namespace = notes.source_namespace or item.ref.namespace
        elif item.resource == kinds.NAMESPACES and item.ref.name in left:
            # For the restore of a transformed tarball.
            notes.source_namespace = notes.source_namespace or item.ref.name
        elif left and item.resource not in (kinds.NAMESPACES, kinds.VOLUMES):
            moved = [
                dict(now) for before, now in zip(subjects, _subjects(item), strict=True) if now != before
            ]
            notes.pointed_at, notes.moved_subjects = sorted(left), moved or notes.moved_subjects

    def _mentions(self, resource: str, obj: Obj, text: bytes) -> bool:
        if resource == kinds.SECRETS:
            text = b"\n".join([text, *secret_data(obj).values()])
        return self._mention.search(text) is not None


def _decoded(secret: Obj) -> dict[str, str]:
    """Returns those values of a Secret that are text."""
    found = {}
    for key, value in secret_data(secret).items():
        with suppress(UnicodeDecodeError):
            found[key] = value.decode()
    return found


def _map_secret(secret: Obj, to: Callable[[str], str]) -> None:
    before = _decoded(secret)
    map_places([*named_places("", {"data": (after := dict(before))})], to)
    for key in (key for key in after if after[key] != before[key]):
        secret["data"][key] = b64encode(after[key].encode()).decode()


def _subjects(item: Item) -> list[Obj]:
    is_binding = item.resource in (kinds.ROLE_BINDINGS, kinds.CLUSTER_ROLE_BINDINGS)
    return find(item.body, "subjects/*") if is_binding else []


def _map_selectors(value: Any, to: Callable[[str], str]) -> None:
    """Maps each selector on the name label, in any kind, since only namespaces have that label."""
    if isinstance(value, dict):
        if isinstance(name := dig(value, "matchLabels", NAME_LABEL), str):
            value["matchLabels"][NAME_LABEL] = to(name)
        if value.get("key") == NAME_LABEL:
            rewrite(value, "values/*", to)
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _map_selectors(child, to)
