"""Keeps the garbage collector off what a live object owns, while that object is deleted and made again.

The patch that takes an ownerReference off a dependent also records it there. So a later run can link the
dependent again, wherever this one was cut off.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from threading import Lock

from restow import kinds
from restow.kinds.apis import Api
from restow.kinds.catalog import Catalog, current
from restow.kinds.paths import dig, find
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.objects import Obj, dumps, group_of, loads
from restow.targets.cluster.view import tolerating

References = list[Obj]
Move = Callable[[References, References], tuple[References, References]]  # Between linked and orphaned.
OwnerName = tuple[str, str, str]  # The group, kind and name, which outlast a UID.


def stored(catalog: Catalog) -> Iterator[Api]:
    """The resources whose objects are worth keeping."""
    creatable = (api for api in catalog.resources() if api.creatable)
    return (api for api in creatable if current(api.resource) not in kinds.NEVER_RESTORED)


class Dependents:
    """Orphans the objects that an owner has, and hands them to the object that takes its place."""

    def __init__(self, client: Client, catalog: Catalog, namespaces: Iterable[str]) -> None:
        self._client, self._catalog, self._namespaces = client, catalog, namespaces
        self._owned: dict[str, dict[str, dict[str, str]]] = {}  # By namespace, then by the owner's UID.
        self._lock = Lock()
        self._editing: dict[str, Lock] = defaultdict(Lock)  # A dependent may have several owners.

    def orphan(self, owner: Obj) -> None:
        uid = owner["metadata"]["uid"]

        def move(linked: References, orphaned: References) -> tuple[References, References]:
            own = [reference for reference in linked if reference["uid"] == uid]
            return [reference for reference in linked if reference not in own], orphaned + own

        with self._lock:
            dependents = self._owned_in(owner["metadata"].get("namespace", "")).get(uid, {})
            self._orphans[_name_of(owner)] |= dependents
        for path in dependents:
            self._edit(path, move)

    def adopt(self, owner: Obj) -> None:
        """Links what this run or an earlier one orphaned of an owner of that name."""
        name, namespace = _name_of(owner), owner["metadata"].get("namespace")
        identity = {"apiVersion": owner["apiVersion"], "uid": owner["metadata"]["uid"]}

        def move(linked: References, orphaned: References) -> tuple[References, References]:
            own = [reference | identity for reference in orphaned if _name_of(reference) == name][:1]
            others = [reference for reference in linked if not own or reference["uid"] != identity["uid"]]
            return others + own, [reference for reference in orphaned if _name_of(reference) != name]

        with self._lock:
            orphans = dict(self._orphans.get(name, {}))
        for path in (path for path, home in orphans.items() if namespace in (None, home)):
            self._edit(path, move)

    def _edit(self, path: str, move: Move) -> None:
        with self._editing[path]:
            live = self._client.get(path)
            before = find(live, "metadata/ownerReferences/*"), _orphaned_from(live)
            linked, orphaned = after = move(*before)
            if after == before:
                return
            metadata = {
                "ownerReferences": linked,
                "labels": {kinds.ORPHANED: "true" if orphaned else None},
                "annotations": {kinds.ORPHANED: dumps(orphaned).decode() if orphaned else None},
            }
            with tolerating(404):
                self._client.request("PATCH", path, {"metadata": metadata})

    @cached_property
    def _orphans(self) -> dict[OwnerName, dict[str, str]]:
        """The path and the namespace of each object that waits for an owner, by that owner."""
        orphans: dict[OwnerName, dict[str, str]] = defaultdict(dict)
        for api in self._apis():
            for obj in self._labelled(api):
                for reference in _orphaned_from(obj):
                    orphans[_name_of(reference)] |= _place_of(api, obj)
        return orphans

    def _labelled(self, api: Api) -> list[Obj]:
        found = self._list(api, "", kinds.ORPHANED)
        if found is None and api.namespaced:  # The account may have rights in some namespaces alone.
            return [obj for home in self._namespaces for obj in self._list(api, home, kinds.ORPHANED) or ()]
        return found or []

    def _owned_in(self, namespace: str) -> dict[str, dict[str, str]]:
        """Kubernetes has no index of dependents, so this lists a namespace, or the cluster, once."""
        if namespace not in self._owned:
            owned: dict[str, dict[str, str]] = defaultdict(dict)
            for api in (api for api in self._apis() if api.namespaced or not namespace):
                vital = api.resource == kinds.CLAIMS  # Those may take data with them.
                for obj in self._client.list(api, namespace) if vital else self._list(api, namespace) or ():
                    for uid in find(obj, "metadata/ownerReferences/*/uid"):
                        owned[uid] |= _place_of(api, obj)
            self._owned[namespace] = owned
        return self._owned[namespace]

    def _apis(self) -> list[Api]:
        return [api for api in stored(self._catalog) if not kinds.traits_of(current(api.resource)).made_again]

    def _list(self, api: Api, namespace: str, selector: str = "") -> list[Obj] | None:
        """None if this account may not list them."""
        try:
            return list(self._client.list(api, namespace, selector))
        except ApiError as error:
            if error.status in (403, 404, 405) or error.backend_down:
                return None if error.status == 403 else []
            raise


def _name_of(owner: Obj) -> OwnerName:
    """Of an object or of a reference to one."""
    return group_of(owner["apiVersion"]), owner["kind"], owner.get("metadata", owner)["name"]


def _place_of(api: Api, obj: Obj) -> dict[str, str]:
    return {api.path_of(obj): api.ref_of(obj).namespace}


def _orphaned_from(obj: Obj | None) -> References:
    """An annotation that someone has damaged counts as none."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        references = loads(dig(obj, "metadata", "annotations", kinds.ORPHANED).encode())
        return [reference for reference in references if _name_of(reference)]
    return []
