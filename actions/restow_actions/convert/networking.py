"""Old versions of Ingresses and EndpointSlices."""

import re

from restow.sdk import Obj, find
from restow_actions.convert.conversion import (
    NOT_CONVERTED,
    Conversion,
    Warn,
    fill,
    move,
    objects_at,
    reverse,
    rows,
)

# Ingress v1beta1: flat backends, an optional path type, and any text as a Secret's name.

PATHS = "spec/rules/*/http/paths/*"
BACKENDS = ("spec/defaultBackend", f"{PATHS}/backend")
_DEFAULT_BACKEND = {"spec/backend": "spec/defaultBackend"}
_MOVED = {
    **_DEFAULT_BACKEND,
    "spec/defaultBackend/serviceName": "spec/defaultBackend/service/name",
    "spec/defaultBackend/servicePort": "spec/defaultBackend/service/port",
}
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SECRET_NAME = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")


def _ingress_up(obj: Obj, warn: Warn) -> None:
    move(obj, _DEFAULT_BACKEND)
    for backend in objects_at(obj, *BACKENDS):
        _nest_service(backend)
    for path in objects_at(obj, PATHS):
        fill(path, {"pathType": "ImplementationSpecific"})
    drop_invalid_secret_names(obj, warn)


def drop_invalid_secret_names(obj: Obj, warn: Warn) -> None:
    for tls in objects_at(obj, "spec/tls/*"):
        if (name := tls.get("secretName")) and not _SECRET_NAME.fullmatch(name):
            del tls["secretName"]
            warn(NOT_CONVERTED, f"dropped the TLS secretName {name!r}: v1 takes only a valid Secret name")


def _nest_service(backend: Obj) -> None:
    # A server writes `servicePort: 0` into a backend that is a resource.
    name, port = backend.pop("serviceName", None), backend.pop("servicePort", None)
    if name:
        fill(backend, {"service": {"name": name}})
    if port:
        fill(backend, {"service": {"port": {"number": int(port)} if str(port).isdigit() else {"name": port}}})


def _ingress_down(obj: Obj, warn: Warn) -> None:
    for backend in objects_at(obj, *BACKENDS):
        if service := backend.pop("service", None):
            port = service.get("port") or {}
            backend.update(
                serviceName=service.get("name"), servicePort=port.get("name") or port.get("number")
            )
    move(obj, reverse(_DEFAULT_BACKEND))


# EndpointSlices before v1: a map of topology labels where there are now two fields.

_TOPOLOGY_FIELDS = {"topology.kubernetes.io/zone": "zone", "kubernetes.io/hostname": "nodeName"}


def _endpoint_slice_up(obj: Obj, warn: Warn) -> None:
    if obj.get("addressType") in (None, "IP"):
        is_v6 = any(":" in address for address in find(obj, "endpoints/*/addresses/*"))
        obj["addressType"] = "IPv6" if is_v6 else "IPv4"
    lost = set()
    for endpoint in objects_at(obj, "endpoints/*"):
        # v1 shows the other labels as deprecatedTopology, but ignores that field in a write.
        for label, value in (endpoint.pop("topology", None) or {}).items():
            if label not in _TOPOLOGY_FIELDS or endpoint.setdefault(_TOPOLOGY_FIELDS[label], value) != value:
                lost.add(label)
    if lost:
        warn(NOT_CONVERTED, f"dropped topology labels that v1 has no field for: {', '.join(sorted(lost))}")


def _endpoint_slice_down(obj: Obj, warn: Warn) -> None:
    for endpoint in objects_at(obj, "endpoints/*"):
        topology = {label: endpoint[name] for label, name in _TOPOLOGY_FIELDS.items() if endpoint.get(name)}
        topology |= endpoint.pop("deprecatedTopology", None) or {}
        endpoint.pop("zone", None)
        if topology:
            endpoint["topology"] = topology


_BETA_INGRESS = Conversion(_ingress_up, _ingress_down, _MOVED)
_OLD_ENDPOINT_SLICE = Conversion(_endpoint_slice_up, _endpoint_slice_down)

CONVERSIONS = {
    ("extensions/v1beta1", "Ingress"): _BETA_INGRESS,
    ("networking.k8s.io/v1beta1", "Ingress"): _BETA_INGRESS,
    **rows("discovery.k8s.io", "v1alpha1 v1beta1", "EndpointSlice", _OLD_ENDPOINT_SLICE),
}
