"""The resources that Kubernetes itself serves, and which of its releases serve each version of them."""

from collections.abc import Iterator
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import quote

from restow.model.objects import Obj, Ref


class Api(NamedTuple):
    """One version of one resource, as discovery lists it."""

    resource: str  # `plural.group`
    api_version: str
    kind: str
    namespaced: bool
    short_names: tuple[str, ...] = ()
    has_status: bool = False  # As a subresource.
    creatable: bool = True

    def path(self, namespace: str = "", name: str = "") -> str:
        collection = _collection_path(self.api_version, self.resource, namespace if self.namespaced else "")
        return f"{collection}/{quote(name, safe=':')}" if name else collection

    def ref_of(self, obj: Obj) -> Ref:
        return Ref(self.resource, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    def path_of(self, obj: Obj) -> str:
        return self.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


@lru_cache(maxsize=4096)
def _collection_path(api_version: str, resource: str, namespace: str) -> str:
    root = "apis" if "/" in api_version else "api"
    steps = (*(("namespaces", namespace) if namespace else ()), resource.partition(".")[0])
    return f"/{root}/{api_version}/" + "/".join(quote(step, safe=":") for step in steps)


LATEST = (1, 34)  # The newest with a server to test and rehearse on, and so the default target.
TABLE_END = (1, 37)  # The table goes on to here from the source of k8s.io/api.

# Resources that a second group serves or once served, and the name that they go by today.
SUCCESSORS = {
    "daemonsets.extensions": "daemonsets.apps",
    "deployments.extensions": "deployments.apps",
    "events.events.k8s.io": "events",
    "ingresses.extensions": "ingresses.networking.k8s.io",
    "networkpolicies.extensions": "networkpolicies.networking.k8s.io",
    "podsecuritypolicies.extensions": "podsecuritypolicies.policy",
    "replicasets.extensions": "replicasets.apps",
}


def _read_table() -> Iterator[tuple[Api, str]]:
    """Yields each API in apis.txt, with its span of releases, such as `8-22`."""
    group = ""
    for line in files(__package__).joinpath("apis.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        if not line.startswith(" "):
            group = "" if line == "core" else line
            continue
        plural, kind, traits, short_names, *versions = line.split()
        for entry in versions:
            version, _, span = entry.partition(":")
            api = Api(
                resource=f"{plural}.{group}" if group else plural,
                api_version=f"{group}/{version}" if group else version,
                kind=kind,
                namespaced="n" in traits,
                short_names=() if short_names == "-" else tuple(short_names.split(",")),
                has_status="s" in traits,
                creatable="r" not in traits,
            )
            yield api, span


def _minors(span: str) -> range:
    if span.endswith("?"):
        return range(0)
    introduced, _, removed = span.partition("-")
    return range(int(introduced), int(removed) if removed else TABLE_END[1] + 1)


_SPANS = dict(_read_table())
_SERVED_BY = {api: _minors(span) for api, span in _SPANS.items()}
_REMOVED = {(api.api_version, api.kind) for api, span in _SPANS.items() if "-" in span}

# Every version ever, each resource's preferred one first.
ALL_APIS = list(_SERVED_BY)


def builtin_apis(version: tuple[int, int]) -> list[Api]:
    """Returns the APIs that a release serves by default. One past the table counts as its last."""
    _, minor = min(version, TABLE_END)
    return [api for api, minors in _SERVED_BY.items() if minor in minors]


def may_be_served(api_version: str, kind: str, version: tuple[int, int]) -> bool:
    """Tells whether a release past the table may serve an API that the table's last does not."""
    return version > TABLE_END and (api_version, kind) not in _REMOVED
