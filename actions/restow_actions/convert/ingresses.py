"""Ingress v1beta1: flat backends, an optional path type, and any text as a Secret's name."""

import re

from restow.sdk import Obj
from restow_actions.convert.shape import NOT_CONVERTED, Shape, Shapes, Warn, backwards, fill, move, parts

_PATHS = "spec/rules/*/http/paths/*"
_BACKENDS = ("spec/defaultBackend", f"{_PATHS}/backend")
_DEFAULT_BACKEND = {"spec/backend": "spec/defaultBackend"}
_MOVED = {
    **_DEFAULT_BACKEND,
    "spec/defaultBackend/serviceName": "spec/defaultBackend/service/name",
    "spec/defaultBackend/servicePort": "spec/defaultBackend/service/port",
}
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SECRET_NAME = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")


def _up(obj: Obj, warn: Warn) -> None:
    move(obj, _DEFAULT_BACKEND)
    for backend in parts(obj, *_BACKENDS):
        _nest_service(backend)
    for path in parts(obj, _PATHS):
        fill(path, {"pathType": "ImplementationSpecific"})
    for tls in parts(obj, "spec/tls/*"):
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


def _down(obj: Obj, warn: Warn) -> None:
    for backend in parts(obj, *_BACKENDS):
        if service := backend.pop("service", None):
            port = service.get("port") or {}
            backend.update(
                serviceName=service.get("name"), servicePort=port.get("name") or port.get("number")
            )
    move(obj, backwards(_DEFAULT_BACKEND))


_BETA = Shape(_up, _down, _MOVED)
SHAPES: Shapes = {("extensions/v1beta1", "Ingress"): _BETA, ("networking.k8s.io/v1beta1", "Ingress"): _BETA}
