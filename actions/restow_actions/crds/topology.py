"""List and map types. Servers before 1.18 stored some that a create refuses today, in either API version."""

from collections.abc import Iterator

from restow.model.objects import Obj
from restow_actions.crds.losses import Loss
from restow_actions.crds.schema import LIST_KEYS, LIST_TYPE, MAP_TYPE, walk


def repair_topology(root: Obj) -> list[Loss]:
    return [
        Loss(path, cause)
        for path, node in walk(root)
        if MAP_TYPE in node or LIST_TYPE in node or LIST_KEYS in node
        for cause in _repair(node)
    ]


def make_atomic(node: Obj) -> None:
    """A list without a type is replaced as a whole, and may repeat its items."""
    node.pop(LIST_TYPE, None)
    node.pop(LIST_KEYS, None)


def _repair(node: Obj) -> Iterator[str]:
    if node.get("type") != "object" or node.get(MAP_TYPE) not in ("atomic", "granular"):
        node.pop(MAP_TYPE, None)
    kind, items = node.get(LIST_TYPE), node.get("items", {})
    if node.get("type") != "array" or kind not in ("atomic", "set", "map"):
        make_atomic(node)
    elif kind != "atomic" and (items.get("nullable") or (kind == "map" and not _has_sound_keys(node))):
        make_atomic(node)
        yield f"dropped {LIST_TYPE}: {kind}, whose items or keys may be null or missing"
    elif kind != "map" and node.get(LIST_KEYS):
        del node[LIST_KEYS]
    if node.get(LIST_TYPE) == "set":
        yield from _make_members_atomic(items)


def _has_sound_keys(node: Obj) -> bool:
    keys, items = node.get(LIST_KEYS, []), node.get("items", {})
    fields = items.get("properties", {})
    return (
        items.get("type") == "object"
        and 0 < len(keys) == len({*keys})
        and all(
            key in fields
            and fields[key].get("type") not in ("array", "object")
            and not fields[key].get("nullable")
            and (key in items.get("required", ()) or fields[key].get("default") is not None)
            for key in keys
        )
    )


def _make_members_atomic(items: Obj) -> Iterator[str]:
    if items.get("type") == "object":
        items[MAP_TYPE] = "atomic"
    elif items.get(LIST_TYPE) in ("set", "map"):
        make_atomic(items)
        yield f"dropped the {LIST_TYPE} of a set's members, which must be atomic"
