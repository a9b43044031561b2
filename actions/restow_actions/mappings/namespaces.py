"""References to a mapped namespace. An item's own namespace is set after all actions, as in Velero."""

import re
from collections.abc import Callable
from typing import Any

from restow.sdk import Action, Context, Item, Notes, Obj, Ref, dig, dumps, find, kinds, rewrite
from restow_actions.mappings.templates import FieldMapper
from restow_actions.safety.clones import AddressInUse

NAME_LABEL = "kubernetes.io/metadata.name"
_HELM_RELEASES = "helmreleases.helm.toolkit.fluxcd.io"


class NamespaceMapping(Action):
    """Points references at the namespaces that theirs were mapped to."""

    name = "map-namespaces"
    stateless = True

    def idle(self, context: Context) -> str | None:
        return None if context.spec.namespace_mapping else "no namespace is mapped"

    def prepare(self, context: Context) -> None:
        self._mention = re.compile("|".join(context.spec.namespace_mapping).encode())
        self._fields = FieldMapper("namespace", context)

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return not self._mention.search(text)

    def apply(self, item: Item, context: Context) -> None:
        text = dumps(item.body)
        if not self._mention.search(text):  # As most items of a large backup do not.
            return
        left: set[str] = set()

        def to(name: str) -> str:
            if (new := context.spec.target_namespace(name)) != name:
                left.add(name)
            return new

        notes, subjects = Notes(item.notes), [dict(subject) for subject in _subjects(item)]
        if item.resource == _HELM_RELEASES:
            _pin_release_name(item, context)
        self._fields.map(item, to)
        if NAME_LABEL.encode() in text:
            _map_selectors(item.body, to)
        if context.spec.target_namespace(item.ref.namespace) != item.ref.namespace:
            _note_move(item, notes)
        elif left and item.resource not in (kinds.NAMESPACES, kinds.VOLUMES):
            moved = [
                dict(now) for before, now in zip(subjects, _subjects(item), strict=True) if now != before
            ]
            notes.pointed_at, notes.moved_subjects = sorted(left), moved or notes.moved_subjects


def _pin_release_name(item: Item, context: Context) -> None:
    """Flux's default name begins with the target namespace. Under a new name, it would install anew."""
    to, spec = context.spec.target_namespace, item.body.get("spec") or {}
    old, storage = spec.get("targetNamespace") or "", spec.get("storageNamespace")
    changes_name = to(old) != old and not spec.get("releaseName")
    if storage and to(storage) == storage and to(item.ref.namespace) != item.ref.namespace:
        if not changes_name:
            why = f"it keeps its records in {storage}, under the same name as the original's"
            item.warn("gitops-unscoped", f"{why}, so Flux would act on that release. Map {storage} too")
        return
    if not changes_name:
        return
    name = f"{old}-{item.ref.name}"
    if len(name) > 53:  # Helm's limit. Flux has shortened it, and its status shows how.
        name = next(iter(find(item.held, "status/history/*/name")), "")
    if name:
        spec["releaseName"] = name


def _subjects(item: Item) -> list[Obj]:
    is_binding = item.resource in (kinds.ROLE_BINDINGS, kinds.CLUSTER_ROLE_BINDINGS)
    return find(item.body, "subjects/*") if is_binding else []


def _map_selectors(value: Any, to: Callable[[str], str]) -> None:
    """Only namespaces have this label, so a selector on it is one of namespaces, in any kind."""
    if isinstance(value, dict):
        if isinstance(name := dig(value, "matchLabels", NAME_LABEL), str):
            value["matchLabels"][NAME_LABEL] = to(name)
        if value.get("key") == NAME_LABEL:
            rewrite(value, "values/*", to)
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _map_selectors(child, to)


def _note_move(item: Item, notes: Notes) -> None:
    notes.moved_subjects = []
    if item.resource in AddressInUse.resources:
        notes.source_namespace = notes.source_namespace or item.ref.namespace
