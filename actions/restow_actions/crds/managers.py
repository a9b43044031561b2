"""Keeps managedFields in step with the CRD: a server forgets entries of a version that it lacks."""

from restow.model.objects import Obj
from restow.sdk.paths import dig
from restow_actions.crds.layout import SHARED, V1, WEBHOOK

_BESIDE_VERSIONS = ("version", *SHARED)


def follow_version(entries: list[Obj], crd: Obj) -> list[Obj]:
    """The entries, in the API version of `crd`."""
    merged: dict[tuple[object, ...], Obj] = {}
    for entry in entries:
        if entry.get("apiVersion") != crd["apiVersion"]:
            entry["apiVersion"] = crd["apiVersion"]
            move = _move_up if crd["apiVersion"] == V1 else _move_down
            move(dig(entry, "fieldsV1", "f:spec") or {}, crd["spec"])
        # A manager that wrote through both versions has two entries, which now have one identity.
        identity = tuple(entry.get(key) for key in ("manager", "operation", "subresource"))
        if (first := merged.setdefault(identity, entry)) is not entry:
            _unite(first.setdefault("fieldsV1", {}), entry.get("fieldsV1") or {})
    return list(merged.values())


def _move_up(fields: Obj, spec: Obj) -> None:
    fields.pop("f:preserveUnknownFields", None)
    for name in _BESIDE_VERSIONS:
        if fields.pop(f"f:{name}", None) is not None:
            fields["f:versions"] = {}  # The list is atomic.
    conversion = fields.get("f:conversion", {})
    for flat, nested in WEBHOOK.items():
        if f"f:{flat}" in conversion:
            conversion.setdefault("f:webhook", {})[f"f:{nested}"] = conversion.pop(f"f:{flat}")


def _move_down(fields: Obj, spec: Obj) -> None:
    if "f:versions" in fields:
        fields.update({f"f:{name}": {} for name in _BESIDE_VERSIONS if name in spec})
    conversion = fields.get("f:conversion", {})
    webhook = conversion.pop("f:webhook", {})
    for flat, nested in WEBHOOK.items():
        if f"f:{nested}" in webhook:
            conversion[f"f:{flat}"] = webhook[f"f:{nested}"]


def _unite(fields: Obj, others: Obj) -> None:
    for key, below in others.items():
        _unite(fields.setdefault(key, {}), below)
