"""Loosens a schema where the backup's instances hold what an old server kept and a new one would not."""

from collections.abc import Iterable, Iterator
from typing import Any

from restow.model.objects import Obj, dumps
from restow_actions.crds.losses import Loss
from restow_actions.crds.schema import LIST_KEYS, LIST_TYPE, is_untyped
from restow_actions.crds.topology import make_atomic


def admit(root: Obj, instances: Iterable[Obj], *, keep_nulls: bool) -> list[Loss]:
    losses = []
    for instance in instances:
        content = {key: value for key, value in instance.items() if key != "metadata"}
        for path, node, value in _described_values(root, content):
            if value is None and keep_nulls and not node.get("nullable") and not is_untyped(node):
                node["nullable"] = True
                losses.append(Loss(path, "null is allowed, since the backup holds one"))
            elif isinstance(value, list) and _has_duplicates(node, value):
                make_atomic(node)
                losses.append(Loss(path, f"dropped {LIST_TYPE}, since the backup holds duplicates"))
    return losses


def _described_values(root: Obj, instance: Obj) -> Iterator[tuple[str, Obj, Any]]:
    pending: list[tuple[str, Obj, Any]] = [("", root, instance)]
    while pending:
        path, node, value = pending.pop()
        yield path, node, value
        if isinstance(value, list) and "items" in node:
            pending += [(f"{path}[*]", node["items"], element) for element in value]
        elif isinstance(value, dict) and isinstance(node.get("additionalProperties"), dict):
            pending += [(f"{path}.*", node["additionalProperties"], member) for member in value.values()]
        elif isinstance(value, dict) and (fields := node.get("properties")):
            pending += [(f"{path}.{name}", fields[name], value[name]) for name in value if name in fields]


def _has_duplicates(node: Obj, elements: list[Any]) -> bool:
    """Servers before 1.18 did not look for them."""
    if node.get(LIST_TYPE) == "map":
        keys = node.get(LIST_KEYS, ())
        elements = [[element.get(key) for key in keys] for element in elements if isinstance(element, dict)]
    elif node.get(LIST_TYPE) != "set":
        return False
    return len({dumps(element, sort_keys=True) for element in elements}) < len(elements)
