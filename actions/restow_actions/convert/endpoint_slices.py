"""EndpointSlices before v1: a map of topology labels where there are now two fields."""

from restow.sdk import Obj
from restow.sdk.paths import find
from restow_actions.convert.shape import NOT_CONVERTED, Shape, Warn, parts, shapes

_FIELDS = {"topology.kubernetes.io/zone": "zone", "kubernetes.io/hostname": "nodeName"}


def _up(obj: Obj, warn: Warn) -> None:
    if obj.get("addressType") in (None, "IP"):
        is_v6 = any(":" in address for address in find(obj, "endpoints/*/addresses/*"))
        obj["addressType"] = "IPv6" if is_v6 else "IPv4"
    lost = set()
    for endpoint in parts(obj, "endpoints/*"):
        # v1 shows the other labels as deprecatedTopology, but ignores that field in a write.
        for label, value in (endpoint.pop("topology", None) or {}).items():
            if label not in _FIELDS or endpoint.setdefault(_FIELDS[label], value) != value:
                lost.add(label)
    if lost:
        warn(NOT_CONVERTED, f"dropped topology labels that v1 has no field for: {', '.join(sorted(lost))}")


def _down(obj: Obj, warn: Warn) -> None:
    for endpoint in parts(obj, "endpoints/*"):
        topology = {label: endpoint[name] for label, name in _FIELDS.items() if endpoint.get(name)}
        topology |= endpoint.pop("deprecatedTopology", None) or {}
        endpoint.pop("zone", None)
        if topology:
            endpoint["topology"] = topology


SHAPES = shapes("discovery.k8s.io", "v1alpha1 v1beta1", "EndpointSlice", Shape(_up, _down))
