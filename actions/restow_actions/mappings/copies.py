"""What the profiles say of any copy in another namespace, whether or not its original is live."""

from abc import abstractmethod
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from restow import kinds
from restow.sdk import Action, Context, Item, Obj, Ref, Role
from restow_actions.mappings.fields import FieldPath, Place, map_places
from restow_actions.related import warn_as_profiled


class ForMovedObjects(Action):
    """Base class of the actions that concern only the objects of a mapped namespace."""

    role = Role.MAP
    stateless = True

    def idle(self, context: Context) -> str | None:
        return None if context.spec.namespace_mapping else "no namespace is mapped"

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return (ref.namespace or ref.name) not in context.spec.namespace_mapping

    def apply(self, item: Item, context: Context) -> None:
        namespace = item.ref.name if item.resource == kinds.NAMESPACES else item.ref.namespace
        if (target := context.spec.target_namespace(namespace)) != namespace:
            self.apply_to_moved(item, target, context)

    @abstractmethod
    def apply_to_moved(self, item: Item, target: str, context: Context) -> None:
        """Edits an item that goes to the namespace `target`."""


class MovedObject(ForMovedObjects):
    """Gives a copy its own value of each label by which a tool would delete it with the original."""

    name = "moved-object"

    def apply_to_moved(self, item: Item, target: str, context: Context) -> None:
        facts = context.profiles.of(item.resource).clone
        places = [Place(item.body, FieldPath(each.path, part=each.pattern)) for each in facts.own_fields]
        for key in filter(item.labels.get, facts.own_labels):
            places += _labels(item.body, key)
            item.warn(
                "gitops-untracked", f"its {key} has a new value, or it could be deleted with the original"
            )
        map_places(places, lambda value: _own_value(value, target))
        warn_as_profiled(item, facts.warn, context)


def _labels(value: Any, key: str) -> Iterator[Place]:
    """Yields the label wherever it is: in metadata, templates and selectors."""
    if isinstance(value, dict) and key in value:
        yield Place(value, FieldPath("", key=key))
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _labels(child, key)


def _own_value(value: str, namespace: str) -> str:
    """Returns a number that is the same for all objects of one application, and in every run."""
    return str(int.from_bytes(sha256(f"{namespace}/{value}".encode()).digest()[:7]))
