"""Keeps the garbage collector off what a live object owns, while that object is deleted and made again."""

from collections import defaultdict
from collections.abc import Iterator
from threading import Lock

from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.objects import Obj
from restow.sdk import kinds
from restow.sdk.apis import Api
from restow.sdk.catalog import Catalog, current
from restow.sdk.paths import dig, find

# A new controller makes these again. Spared, they might run on beside its own.
_MADE_AGAIN = (kinds.PODS, kinds.REPLICA_SETS, "controllerrevisions.apps", "endpointslices.discovery.k8s.io")

Released = dict[str, Obj]  # The reference that each dependent had, by its path.


def stored(catalog: Catalog) -> Iterator[Api]:
    """The resources whose objects are worth keeping."""
    return (
        api
        for api in catalog.resources()
        if api.creatable and current(api.resource) not in kinds.NEVER_RESTORED
    )


class Dependents:
    def __init__(self, client: Client, catalog: Catalog) -> None:
        self._client, self._catalog = client, catalog
        self._paths: dict[str, dict[str, list[str]]] = {}  # By namespace, then by the owner's UID.
        self._lock = Lock()

    def release(self, owner: Obj) -> Released:
        uid, released = owner["metadata"]["uid"], {}
        for path in self._in(owner["metadata"].get("namespace", "")).get(uid, ()):
            references = self._references_of(path)
            if own := [reference for reference in references if reference["uid"] == uid]:
                self._set(path, [reference for reference in references if reference["uid"] != uid])
                released[path] = own[0]
        return released

    def hand_to(self, owner: Obj, released: Released) -> None:
        new = {"apiVersion": owner["apiVersion"], "uid": owner["metadata"]["uid"]}
        for path, reference in released.items():
            others = [other for other in self._references_of(path) if other["uid"] != new["uid"]]
            self._set(path, [*others, reference | new])

    def _references_of(self, path: str) -> list[Obj]:
        return find(self._client.get(path), "metadata/ownerReferences/*")

    def _set(self, path: str, references: list[Obj]) -> None:
        try:
            self._client.request("PATCH", path, {"metadata": {"ownerReferences": references}})
        except ApiError as error:
            if error.status != 404:
                raise

    def _in(self, namespace: str) -> dict[str, list[str]]:
        """Kubernetes has no index of dependents, so this lists a namespace, or the cluster, once."""
        with self._lock:
            if namespace not in self._paths:
                paths = defaultdict(list)
                for api, obj in self._objects(namespace):
                    for uid in find(obj, "metadata/ownerReferences/*/uid"):
                        paths[uid].append(
                            api.path(dig(obj, "metadata", "namespace"), obj["metadata"]["name"])
                        )
                self._paths[namespace] = paths
            return self._paths[namespace]

    def _objects(self, namespace: str) -> Iterator[tuple[Api, Obj]]:
        for api in stored(self._catalog):
            if current(api.resource) not in _MADE_AGAIN and (api.namespaced or not namespace):
                try:
                    yield from ((api, obj) for obj in self._client.list(api, namespace))
                except ApiError as error:
                    unlistable = error.status in (403, 404, 405) or error.backend_down
                    if not unlistable or api.resource == kinds.CLAIMS:  # Those may take data with them.
                        raise
