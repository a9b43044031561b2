"""Finds what Kubernetes deletes with an object: its dependents, and the contents of a Namespace or a CRD."""

from collections import defaultdict
from collections.abc import Callable, Collection
from threading import Lock
from time import monotonic
from typing import NamedTuple

from restow import kinds
from restow.kinds.apis import Api
from restow.kinds.catalog import BUILT_IN, current
from restow.kinds.paths import find
from restow.kube.client import METADATA
from restow.kube.errors import ApiError, Unknown
from restow.kube.reader import Live, Reader, Scan
from restow.model.errors import listing

FRESH = 2.0  # The seconds for which a survey is used, at least.
_WORTH = 4  # One that took long is used for this many times as long, to spare the server.
_NOT_OURS = f"!{kinds.JOURNAL}"
_RECORDS = kinds.NEVER_RESTORED & BUILT_IN  # Events, Leases and the like, which nobody misses.


class _Scope(NamedTuple):
    namespaces: frozenset[str]
    with_namespaced: bool = True


class _Survey(NamedTuple):
    dependents: dict[str, list[Live]]  # By the UID of an owner.
    unseen: dict[str, list[Unknown]]
    good_until: float


class OwnerIndex:
    """Finds the dependents of an object. Kubernetes has no such index, so this lists every kind."""

    def __init__(self, reader: Reader, namespaces: Collection[str]) -> None:
        """Takes the namespaces of the owners that will be asked about, so as to list them together."""
        self._reader, self.namespaces = reader, frozenset(namespaces)
        self._surveys: dict[_Scope, _Survey] = {}
        self._lock = Lock()
        self.is_frozen = False  # Then nothing is listed twice, which is enough while nothing is deleted.

    def dependents(self, owner: Live) -> list[Live]:
        """Returns the metadata of the owner's dependents. Raises Unknown if a list failed for the moment."""
        return self._survey(owner).dependents.get(owner.uid, [])

    def unseen(self, owner: Live, also: Collection[str] = ()) -> list[Unknown]:
        """Returns the kinds that cannot be listed, and of which the owner may have dependents that matter.

        Those are the kinds that hold data, the resources in `also`, and for an operator's object all custom
        kinds. No stock role lists everything, so any wider rule would orphan every Service's EndpointSlices.
        """
        is_operated = owner.ref.resource not in BUILT_IN

        def matters(resource: str) -> bool:
            holds_data = resource in (kinds.SECRETS, "configmaps") or kinds.traits_of(resource).delete_needs
            return bool(holds_data) or resource in also or (is_operated and resource not in BUILT_IN)

        return [each for each in self._survey(owner).unseen[owner.ref.namespace] if matters(each.resource)]

    def forget(self) -> None:
        """Drops what has been listed, so that the next answers come from new lists."""
        self._surveys.clear()

    def _survey(self, owner: Live) -> _Survey:
        scope = _Scope(self.namespaces)
        if owner.ref.namespace not in self.namespaces:
            # What a Namespace owns in other namespaces is too rare to be worth a list of the whole cluster.
            scope = _Scope(frozenset([owner.ref.namespace]), owner.ref.resource != kinds.NAMESPACES)
        with self._lock:
            known = self._surveys.get(scope)
            if not known or (known.good_until < monotonic() and not self.is_frozen):
                self._surveys[scope] = self._take(scope)
            return self._surveys[scope]

    def _take(self, scope: _Scope) -> _Survey:
        began, dependents = monotonic(), defaultdict(list)
        scan = self._reader.scan(
            scope.namespaces,
            lambda api: is_worth_listing(api) and (scope.with_namespaced or not api.namespaced),
            keep=lambda live: live.metadata_only() if live.owners else None,
            accept=METADATA,
        )
        for each in scan.objects:
            for owner in each.owners:
                dependents[owner["uid"]].append(each)
        now = monotonic()
        return _Survey(dependents, scan.unseen, now + max(FRESH, _WORTH * (now - began)))


def is_worth_listing(api: Api) -> bool:
    return current(api.resource) not in _RECORDS


def contents_of(
    reader: Reader, holder: Live, is_moot: Callable[[Unknown], bool] | None = None, scan: Scan | None = None
) -> list[Live]:
    """Returns all that is in a Namespace, or of a CRD's kind. Raises Unknown if any is unreadable.

    restow's own records of restores do not count.
    """
    resource, _, name = holder.ref
    if resource == kinds.CRDS:
        api = _served_by(reader, holder)
        return [Live.of(api, obj) for obj in reader.objects(api, selector=_NOT_OURS)] if api else []
    if resource != kinds.NAMESPACES:
        return []
    objects, unseen = scan or reader.scan([name], is_worth_listing, _NOT_OURS, keep=lambda live: live)
    if unknown := next((each for each in unseen[name] if not (is_moot and is_moot(each))), None):
        raise unknown
    return objects


def scan_namespaces(reader: Reader, names: Collection[str]) -> dict[str, Scan]:
    """Returns the metadata of all that is in each namespace. Many namespaces share one list of each kind."""

    def keep(live: Live) -> Live | None:
        return live.metadata_only() if live.ref.namespace in names else None

    found = reader.scan(names, is_worth_listing, _NOT_OURS, keep, METADATA)
    scans = {name: Scan([], found.unseen) for name in names}
    for each in found.objects:
        scans[each.ref.namespace].objects.append(each)
    return scans


def _served_by(reader: Reader, crd: Live) -> Api | None:
    """Returns the API of a CRD's objects, or None if the CRD has never been served and so has none."""
    name, group = crd.ref.name, crd.body["spec"]["group"]
    if not reader.api(name):
        for version in find(crd.body, "spec/versions/*/name"):
            reader.rediscover(f"{group}/{version}")
    conditions = {(each["type"], each["status"]) for each in find(crd.body, "status/conditions/*")}
    if not (api := reader.api(name)) and ("Established", "True") in conditions:
        raise Unknown(f"the {name}", ApiError(405, "no version of them is served"))
    return api


def unseen_text(unseen: Collection[Unknown]) -> str:
    subjects = listing(sorted({each.subject for each in unseen}))
    return f"{subjects} cannot be read. Any of those that a deleted object owned is left, without that owner"
