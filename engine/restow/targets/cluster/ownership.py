"""What the garbage collector would delete along with an object, and what of that has to stay."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from restow import kinds
from restow.kinds.apis import Api
from restow.kinds.catalog import BUILT_IN, Catalog, current
from restow.kinds.paths import find
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.objects import Obj, Ref
from restow.targets.cluster.view import tolerating

FEW_NAMESPACES = 5  # With more, one list across the cluster is cheaper than one in each.
_RECORDS = kinds.NEVER_RESTORED & BUILT_IN  # Events, Leases and the like, which nobody misses.


class Live(NamedTuple):
    """An object in the cluster, and where it is served."""

    ref: Ref
    api: Api
    body: Obj

    @property
    def path(self) -> str:
        return self.api.path(self.ref.namespace, self.ref.name)

    @property
    def uid(self) -> str:
        return str(self.body["metadata"]["uid"])

    @property
    def owners(self) -> list[Obj]:
        return find(self.body, "metadata/ownerReferences/*")


class Ownership:
    """`created` has the UIDs of what the restore made, and `staying` of what is known to stay."""

    def __init__(self, owned: Iterable[Live], created: set[str], staying: set[str]) -> None:
        self.created, self.staying = created, staying
        self._dependents = defaultdict(list)
        for each in owned:
            for owner in each.owners:
                self._dependents[owner["uid"]].append(each)

    def dependents(self, owner: Live) -> list[Live]:
        return self._dependents.get(owner.uid, [])

    def outlives(self, dependent: Live, owner: Live) -> bool:
        if dependent.uid in self.staying:
            return True
        if dependent.uid in self.created:  # A Namespace or a CRD goes only after a look at what it holds.
            return kinds.traits_of(dependent.ref.resource).holds_objects
        return _birth(dependent) < _birth(owner)  # It was there already, and has been adopted.

    def family(self, owner: Live) -> list[Live]:
        """It and all below it, with what has to stay."""
        return [owner, *self._below(owner, lambda dependent, above: False)]

    def taken_with(self, owner: Live) -> list[Live]:
        """All that is to go with it, however indirectly."""
        return self._below(owner, self.outlives)

    def _below(self, owner: Live, is_spared: Callable[[Live, Live], bool]) -> list[Live]:
        found, seen = [owner], {owner.uid}
        for above in found:
            for each in self.dependents(above):
                if each.uid not in seen and not is_spared(each, above):
                    seen.add(each.uid)
                    found.append(each)
        return found[1:]

    def shelters(self, owner: Live) -> bool:
        """Whether the garbage collector would take something that has to stay."""
        going = owner, *self.taken_with(owner)
        return any(self.outlives(each, above) for above in going for each in self.dependents(above))


def _birth(live: Live) -> str:
    return str(live.body["metadata"].get("creationTimestamp"))


def worth_listing(catalog: Catalog) -> list[Api]:
    return [api for api in catalog.resources() if api.creatable and current(api.resource) not in _RECORDS]


def listed(client: Client, api: Api, namespace: str) -> Iterator[Live]:
    """With their metadata alone, to save memory. A resource whose CRD has just gone has no objects."""
    with tolerating(404):
        for obj in client.list(api, namespace):
            yield Live(api.ref_of(obj), api, {"metadata": obj["metadata"]})


def owned_near(client: Client, catalog: Catalog, owners: Collection[Ref]) -> list[Live]:
    """The objects that have an owner, wherever these may have dependents. Kubernetes has no such index."""
    homes = {ref.namespace for ref in owners if ref.resource != kinds.NAMESPACES}
    is_local = "" not in homes and len(homes) <= FEW_NAMESPACES
    owned_in = partial(_owned_in, client)

    def owned_of(api: Api) -> list[Live]:
        if not (is_local and api.namespaced) and (found := owned_in(api, "")) is not None:
            return found
        return [each for home in homes if home and api.namespaced for each in owned_in(api, home) or ()]

    with ThreadPoolExecutor(client.concurrency) as threads:
        lists = threads.map(owned_of, worth_listing(catalog) if owners else ())
        return [each for found in lists for each in found]


def _owned_in(client: Client, api: Api, namespace: str) -> list[Live] | None:
    """None if this account may not list them. The garbage collector cannot read broken ones either."""
    try:
        return [each for each in listed(client, api, namespace) if each.owners]
    except ApiError as error:
        if error.status in (0, 401, 408, 429) or (api.resource == kinds.CLAIMS and error.status != 403):
            raise
        return None if error.status == 403 else []
