"""Asks a cluster what it serves."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from restow.kinds.apis import ALL_APIS, Api
from restow.kinds.catalog import Catalog
from restow.kinds.paths import dig, find
from restow.kube.client import JSON, Client
from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.objects import Obj, group_of, qualified

_BUILT_IN_GROUPS = {group_of(api.api_version) for api in ALL_APIS}
_AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{JSON}"
TIMEOUT = 5.0  # For an aggregated API, whose backend may be down.


def discover(client: Client) -> tuple[Catalog, str, set[str]]:
    """Returns what the server serves, its version, and the API versions whose discovery did not answer."""
    try:
        version = str(_version_of(client).get("gitVersion"))
        found = _served(client)
    except ApiError as error:
        raise RestowError(f"cannot use the cluster of the context {client.context}: {error}") from error
    if not (numbers := re.match(r"v(\d+)\.(\d+)", version)):
        raise RestowError(f"{client.server} does not answer like a Kubernetes API server")
    served = (api for apis in found.values() for api in apis or ())
    catalog = Catalog(served, (int(numbers[1]), int(numbers[2])))
    return catalog, version, {name for name, apis in found.items() if apis is None}


def _served(client: Client) -> dict[str, list[Api] | None]:
    """Returns the resources of every API version, with the preferred versions first.

    The plain list of groups says which there are, since aggregated discovery lacks a new APIService for
    some seconds. A version is asked by itself only if that does not vouch for it.
    """
    with ThreadPoolExecutor(client.concurrency) as threads:
        core, aggregated = threads.submit(apis_of, client, "v1"), threads.submit(_aggregated, client)
        groups = client.request("GET", "/apis").body.get("groups") or []
        names = [name for group in groups for name in _preferred_first(group)]
        known = aggregated.result()
        asked = {name: threads.submit(apis_of, client, name) for name in names if name not in known}
        return {"v1": core.result(), **{name: known.get(name) or asked[name].result() for name in names}}


def _aggregated(client: Client) -> dict[str, list[Api]]:
    """Returns the API versions that aggregated discovery has up to date. Before 1.30, there are none."""
    try:
        groups = client.request_once("GET", "/apis", accept=_AGGREGATED).body.get("items")
    except ApiError:  # Then each version is asked by itself.
        return {}
    found = {}
    for group in groups or ():
        for version in group.get("versions") or ():
            name = f"{group['metadata']['name']}/{version['version']}"
            if version.get("freshness") == "Current" and (apis := [*_apis_in(name, version)]):
                found[name] = apis
    return found


def _apis_in(api_version: str, aggregated: Obj) -> Iterator[Api]:
    for each in aggregated.get("resources") or ():
        if kind := dig(each, "responseKind", "kind"):  # Without one, only its subresources are served.
            yield Api(
                resource=qualified(each["resource"], group_of(api_version)),
                api_version=api_version,
                kind=kind,
                namespaced=each["scope"] == "Namespaced",
                short_names=_names(each, "singularResource"),
                has_status="status" in find(each, "subresources/*/subresource"),
                creatable=_is_stored(each),
            )


def _names(resource: Obj, singular: str) -> tuple[str, ...]:
    return tuple(filter(None, [*(resource.get("shortNames") or ()), resource.get(singular)]))


def _is_stored(resource: Obj) -> bool:
    return {"create", "list"} <= {*(resource.get("verbs") or ())}  # Reviews are created, not stored.


def _version_of(client: Client) -> Obj:
    """Gets /version, and gives up soon: at the start, no answer means a wrong address and not an outage."""
    for tries_left in reversed(range(4)):
        try:
            return client.request_once("GET", "/version", timeout=TIMEOUT).body
        except ApiError as error:
            if error.status:
                break
            if not tries_left:
                raise
    return client.request("GET", "/version").body


def _preferred_first(group: Obj) -> list[str]:
    versions = [group.get("preferredVersion") or {}, *group["versions"]]
    return list(dict.fromkeys(version["groupVersion"] for version in versions if version))


def apis_of(client: Client, api_version: str, timeout: float = TIMEOUT) -> list[Api] | None:
    """Returns the resources of one version of a group, or None if its backend is down."""
    path = f"/apis/{api_version}" if group_of(api_version) else f"/api/{api_version}"
    if group_of(api_version) in _BUILT_IN_GROUPS:
        listing = client.get(path)
    else:
        try:
            listing = _get_unless_down(client, path, timeout)
        except ApiError:
            return None
    resources = (listing or {}).get("resources") or []
    names = {resource["name"] for resource in resources}
    return [
        Api(
            resource=qualified(resource["name"], group_of(api_version)),
            api_version=api_version,
            kind=resource["kind"],
            namespaced=resource["namespaced"],
            short_names=_names(resource, "singularName"),
            has_status=f"{resource['name']}/status" in names,
            creatable=_is_stored(resource),
        )
        for resource in resources
        if "/" not in resource["name"]
    ]


def _get_unless_down(client: Client, path: str, timeout: float) -> Obj | None:
    """Gets a path, with no retry after a 503 or a timeout: that is an aggregated API without its backend."""
    try:
        return client.request_once("GET", path, timeout=timeout).body
    except ApiError as error:
        if error.status == 404:
            return None
        if error.status == 503 or "timed out" in str(error):
            raise
    return client.get(path)
