"""Says in a structural schema what `preserveUnknownFields: true` said of the whole CRD."""

from restow.model.objects import Obj
from restow_actions.crds.schema import INT_OR_STRING, PRESERVE, is_untyped, walk


def keep_unknown_fields(root: Obj) -> None:
    """Pruning starts again at every object that is described, so each one needs the flag."""
    metadata = root.get("properties", {}).get("metadata")  # The server's own, and may have no flag.
    for path, node in walk(root):
        if node is metadata:
            continue
        # `true` keeps a map's keys but prunes the objects under them, even beside the flag.
        if node.get("additionalProperties") is True:
            del node["additionalProperties"]
        if (
            node.get("type") == "object"
            and "additionalProperties" not in node
            and not node.get(INT_OR_STRING)
        ):
            node[PRESERVE] = True
        # An untyped field took null, which is now pruned unless it is declared. List items never are.
        if is_untyped(node) and not path.endswith("[*]"):
            node["nullable"] = True
