"""Reads a cluster, for all of the engine. An answer is found, absent or unknown.

What is found is returned, and what is absent is None or an empty list. Anything else raises `Unknown`, so
a read that failed, timed out or was forbidden cannot pass for an empty result.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import NamedTuple, Self, TypeVar

from restow.kinds.apis import LATEST, Api
from restow.kinds.catalog import Catalog, current
from restow.kinds.paths import find
from restow.kube import discovery
from restow.kube.client import JSON, PAGE, Client
from restow.kube.errors import API_DOWN, ApiError, Unknown, tolerating
from restow.model.objects import Obj, Ref, group_of

FEW_NAMESPACES = 5  # With more, one list across the cluster is cheaper than one in each.
LISTS_AT_ONCE = 8  # Each holds a page in memory.
_REDISCOVERY_TIMEOUT = 15.0  # Seconds for the discovery of a group that did not answer at first.
_STORES_NOTHING = "metrics.k8s.io"  # How the names end of the groups that are down most often.

T = TypeVar("T")


class Live(NamedTuple):
    """An object in the cluster, and where it is served."""

    ref: Ref
    api: Api
    body: Obj

    @classmethod
    def of(cls, api: Api, body: Obj) -> Self:
        return cls(api.ref_of(body), api, body)

    @property
    def path(self) -> str:
        return self.api.path(self.ref.namespace, self.ref.name)

    @property
    def uid(self) -> str:
        return str(self.body["metadata"]["uid"])

    @property
    def owners(self) -> list[Obj]:
        return find(self.body, "metadata/ownerReferences/*")

    @property
    def is_terminating(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]

    @property
    def preconditions(self) -> Obj:
        """Returns the fields with which a deletion or a patch applies only to the object as it was read."""
        return {"uid": self.uid, "resourceVersion": self.body["metadata"]["resourceVersion"]}

    def metadata_only(self) -> "Live":
        return self._replace(body={"metadata": self.body["metadata"]})


class Scan(NamedTuple):
    """The objects of every kind that could be listed, and the lasting reasons for which others could not."""

    objects: list[Live]
    unseen: dict[str, list[Unknown]]  # By namespace. The empty string stands for the whole cluster.


class Reader:
    """Reads one cluster. Several threads may share it."""

    def __init__(self, client: Client, apis: Collection[Api] = ()) -> None:
        """Runs discovery, unless it is given the few `apis` that it is to read."""
        self.client = client
        if apis:
            self.catalog, self.version, self._down = Catalog(apis, LATEST), "", set[str]()
        else:
            self.catalog, self.version, self._down = discovery.discover(client)
        self._asked_again: set[str] = set()
        self._locks: dict[str, Lock] = defaultdict(Lock)

    def api(self, resource: str, api_version: str = "") -> Api | None:
        """Returns where a resource is served, in `api_version` if possible. None if the cluster lacks it."""
        groups = {name.partition(".")[2] for name in (resource, current(resource))}
        errors = [] if self.catalog.best(resource) else self._still_down(groups.__contains__)
        same = (api for api in self.catalog.versions(resource) if api.api_version == api_version)
        if not (api := next(same, None) or self.catalog.best(resource)) and errors:
            raise errors[0]
        return api

    def kind(self, api_version: str, kind: str) -> Api | None:
        """Returns where a kind is served. None if the cluster lacks it."""
        known = self.catalog.known(api_version, kind)
        errors = [] if known else self._still_down(group_of(api_version).__eq__)
        if not (known := self.catalog.known(api_version, kind)) and errors:
            raise errors[0]
        return known and self.api(known.resource)

    def rediscover(self, api_version: str, timeout: float = discovery.TIMEOUT) -> None:
        """Asks again what one version of a group serves."""
        apis = discovery.apis_of(self.client, api_version, timeout)
        self.catalog.serve(apis or ())
        (self._down.add if apis is None else self._down.discard)(api_version)

    def is_down(self, api_version: str) -> bool:
        """Tells whether the last discovery of an API version got no answer."""
        return api_version in self._down

    def get(self, api: Api, namespace: str, name: str) -> Obj | None:
        with _reading(str(Ref(api.resource, namespace if api.namespaced else "", name))):
            return self.client.get(api.path(namespace, name))

    def find(self, ref: Ref, api_version: str = "") -> Live | None:
        api = self.api(ref.resource, api_version)
        body = api and self.get(api, ref.namespace, ref.name)
        return Live(ref, api, body) if api and body else None

    def again(self, live: Live) -> Live | None:
        """Reads the same object again. Returns None if it has gone, even if another has its name."""
        body = self.get(live.api, live.ref.namespace, live.ref.name)
        return live._replace(body=body) if body and body["metadata"]["uid"] == live.uid else None

    def whole(self, live: Live) -> Live | None:
        """Returns the whole object, which takes a request only if just its metadata is at hand."""
        return live if "kind" in live.body else self.again(live)

    def objects(
        self, api: Api, namespace: str = "", selector: str = "", page: int = PAGE, accept: str = JSON
    ) -> Iterator[Obj]:
        """Yields a resource's objects, a page at a time. One whose CRD has just gone has none."""
        where = f" in {namespace}" if namespace and api.namespaced else ""
        with _reading(f"the {api.resource}{where}"), tolerating(404):
            yield from self.client.list(api, namespace, selector, page, accept)

    def objects_of(self, resource: str, namespace: str = "", selector: str = "") -> list[Obj]:
        api = self.api(resource)
        return list(self.objects(api, namespace, selector)) if api else []

    def readable(self, resource: str, namespaces: Collection[str], selector: str = "") -> Iterator[Obj]:
        """Yields the objects of these namespaces, and maybe of others, except where listing is forbidden."""
        for _, found in across(namespaces, partial(self.objects_of, resource, selector=selector)):
            if not isinstance(found, Unknown):
                yield from found
            elif not found.is_lasting:
                raise found

    def scan(
        self,
        namespaces: Collection[str],
        wanted: Callable[[Api], bool],
        selector: str = "",
        keep: Callable[[Live], Live | None] = Live.metadata_only,
        accept: str = JSON,
    ) -> Scan:
        """Lists every wanted resource in these namespaces, of which the empty string is the whole cluster.

        `keep` returns as much of each object as is worth the memory.
        """
        down = self._still_down(lambda group: not group.endswith(_STORES_NOTHING))
        scan = Scan([], {namespace: [*down] for namespace in namespaces})

        def list_all(api: Api) -> None:
            def list_in(namespace: str) -> list[Live]:
                listed = (Live.of(api, obj) for obj in self.objects(api, namespace, selector, accept=accept))
                return [kept for each in listed if (kept := keep(each))]

            for namespace, found in across(namespaces if api.namespaced else [""], list_in):
                if not isinstance(found, Unknown):
                    scan.objects.extend(found)
                elif not found.is_lasting:
                    raise found
                else:
                    found.resource = api.resource
                    scan.unseen[namespace].append(found)

        apis = [api for api in self.catalog.resources() if api.namespaced or "" in namespaces]
        with ThreadPoolExecutor(min(self.client.concurrency, LISTS_AT_ONCE)) as threads:
            list(threads.map(list_all, [api for api in apis if api.creatable and wanted(api)]))
        return scan

    def _still_down(self, is_needed: Callable[[str], bool]) -> list[Unknown]:
        """Retries the discovery of each needed group once, and returns an error for those still down."""
        needed = sorted(version for version in [*self._down] if is_needed(group_of(version)))
        for api_version in needed:
            with self._locks[api_version]:
                if api_version not in self._asked_again:
                    self.rediscover(api_version, _REDISCOVERY_TIMEOUT)
                    self._asked_again.add(api_version)
        cause = ApiError(503, "its backend does not answer")
        cause.reason, cause.kind = "not-served", API_DOWN
        return [Unknown(f"the API {version}", cause) for version in needed if version in self._down]


def across(namespaces: Collection[str], read: Callable[[str], T]) -> Iterator[tuple[str, T | Unknown]]:
    """Reads across the cluster, or by namespace if that is cheaper or the first fails for good.

    The cause may lie in another namespace: a right that is missing, or an object that cannot be converted.
    Yields each answer with its namespace. The empty string stands for the whole cluster.
    """
    if "" in namespaces or len(namespaces) > FEW_NAMESPACES:
        answer = _answer(read, "")
        is_closed = isinstance(answer, Unknown) and answer.is_lasting
        if "" in namespaces or not is_closed:
            yield "", answer
        if not is_closed:
            return
    yield from ((namespace, _answer(read, namespace)) for namespace in sorted(namespaces) if namespace)


def found_across(namespaces: Collection[str], read: Callable[[str], Iterable[T]]) -> Iterator[T]:
    """Yields all that `across` finds, and raises the first Unknown. Other namespaces may be included."""
    for _, found in across(namespaces, lambda namespace: [*read(namespace)]):
        if isinstance(found, Unknown):
            raise found
        yield from found


def _answer(read: Callable[[str], T], namespace: str) -> T | Unknown:
    try:
        return read(namespace)
    except Unknown as unknown:
        return unknown


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise Unknown(subject, error) from error
