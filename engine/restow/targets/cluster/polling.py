"""Gives tasks access to the cluster. Waiting tasks share one list per kind, to spare the server."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from threading import Lock
from time import monotonic

from restow.kinds.apis import Api
from restow.kube.client import Client
from restow.kube.errors import ApiError, Unknown, tolerating
from restow.kube.reader import Reader, across
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref, dumps, loads
from restow.targets.cluster.journal import Journal

WORTH_SHARING = 8  # While fewer objects of a kind are being polled, each is read by itself.
FRESH = 1.0  # How long a list is used, unless it took longer than that to fetch.
RECENT = 30.0  # How long an object counts as being polled after a read.

Name = tuple[str, str]  # A namespace and a name.


@dataclass
class _Listing:
    """One list of a kind, and when it is good for."""

    began: float = -inf
    good_until: float = -inf
    objects: dict[Name, bytes] = field(default_factory=dict)


class PollCache:
    """Reads objects as they are now, or were a moment ago, and never as they were before our own write."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.selector = ""  # Matches what this restore makes.
        self._lock = Lock()
        self._polled: dict[Api, dict[Name, float]] = defaultdict(dict)  # The oldest read comes first.
        self._written: dict[tuple[Api, Name], tuple[float, bytes]] = {}
        self._listings: dict[tuple[Api, str], _Listing] = defaultdict(_Listing)
        self._fetching: dict[tuple[Api, str], Lock] = defaultdict(Lock)
        self._forbidden: dict[tuple[Api, str], Unknown] = {}

    def get(self, api: Api, namespace: str, name: str) -> Obj | None:
        key = namespace if api.namespaced else "", name
        if self._count_polled(api, key) >= WORTH_SHARING and (listing := self._shared(api, key[0])):
            written_at, written = self._written.get((api, key), (-inf, b""))
            if data := written if written_at >= listing.began else listing.objects.get(key):
                found: Obj = loads(data)
                return found
        return self._reader.get(api, *key)  # A list cannot tell that an object is absent now.

    def note_write(self, api: Api, namespace: str, name: str, obj: Obj | None) -> None:
        key = namespace if api.namespaced else "", name
        self._written[api, key] = monotonic(), dumps(obj) if obj else b""

    def _count_polled(self, api: Api, key: Name) -> int:
        with self._lock:
            polled, now = self._polled[api], monotonic()
            polled.pop(key, None)
            polled[key] = now
            while now - polled[oldest := next(iter(polled))] > RECENT:
                del polled[oldest]
            return len(polled)

    def _shared(self, api: Api, namespace: str) -> _Listing | None:
        """Returns a recent list of all namespaces, or of just this one if RBAC forbids that."""
        for _, found in across({"", namespace}, partial(self._fresh_listing, api)):
            if not isinstance(found, Unknown):
                return found
            if not found.is_lasting:
                raise found
        return None

    def _fresh_listing(self, api: Api, namespace: str) -> _Listing:
        with self._fetching[scope := (api, namespace)]:
            if scope in self._forbidden:
                raise self._forbidden[scope].with_traceback(None)
            if (began := monotonic()) >= self._listings[scope].good_until:
                try:
                    found = self._reader.objects(api, namespace, self.selector)
                    objects = {api.ref_of(obj)[1:]: dumps(obj) for obj in found}
                except Unknown as unknown:
                    if unknown.is_lasting:
                        self._forbidden[scope] = unknown
                    raise
                now = monotonic()
                self._listings[scope] = _Listing(began, now + max(FRESH, now - began), objects)
            return self._listings[scope]


@dataclass(frozen=True)
class TaskCluster:
    """Implements the SDK's `Cluster`."""

    reader: Reader
    polls: PollCache
    journal: Journal

    @property
    def client(self) -> Client:
        return self.reader.client

    def get(self, ref: Ref) -> Obj | None:
        api = self.reader.api(ref.resource)
        return self.polls.get(api, ref.namespace, ref.name) if api else None

    def create(self, obj: Obj) -> Obj:
        if not (api := self.reader.catalog.served(obj["apiVersion"], obj["kind"])):
            raise ItemError("not-served", f"the cluster does not serve {obj['apiVersion']} {obj['kind']}")
        namespace = obj["metadata"].get("namespace", "")
        ref = Ref(api.resource, namespace, obj["metadata"].get("name", ""))
        send = partial(self.client.request, "POST", api.path(namespace), obj)
        try:
            made = self.journal.around(ref, send, creates=True).body
        except ApiError as error:
            if error.kind != "AlreadyExists":
                raise
            made = self.client.request("GET", api.path_of(obj)).body
        self.polls.note_write(api, namespace, made["metadata"]["name"], made)
        return made

    def patch(self, ref: Ref, patch: Obj, subresource: str = "") -> Obj:
        api = self._api(ref)
        path = f"{api.path(ref.namespace, ref.name)}/{subresource}".rstrip("/")
        patched = self.client.request("PATCH", path, patch).body
        self.polls.note_write(api, ref.namespace, ref.name, patched)
        return patched

    def delete(self, ref: Ref, at_once: bool = False) -> None:
        api = self._api(ref)
        options = {"propagationPolicy": "Background"}  # By default, a Job would leave its Pods.
        with tolerating(404):
            grace = {"gracePeriodSeconds": 0} if at_once else {}
            self.client.request("DELETE", api.path(ref.namespace, ref.name), options | grace)
        self.polls.note_write(api, ref.namespace, ref.name, None)

    def discard(self, ref: Ref, at_once: bool = False) -> None:
        """Deletes something that was made only for a while, so that a rollback need not look for it."""
        self.delete(ref, at_once)
        self.journal.record("undone", ref)

    def exec(self, pod: Ref, container: str, command: Sequence[str], timeout: float) -> None:
        from restow.kube.exec import run  # Few restores need a websocket.

        run(self.client, pod, container, command, timeout)

    def _api(self, ref: Ref) -> Api:
        if not (api := self.reader.api(ref.resource)):
            raise ItemError("not-served", f"the cluster does not serve {ref.resource}")
        return api
