"""Removes all that a drill has made. It goes by what the cluster holds, so another drill can take over."""

from collections.abc import Iterator
from time import monotonic, sleep

from restow import kinds
from restow.drills.leases import DrillLease
from restow.kinds.catalog import apis_defined_by
from restow.kinds.claims import fixed_place
from restow.kinds.paths import dig, find
from restow.kube import jobs
from restow.kube.client import Client
from restow.kube.errors import tolerating
from restow.kube.reader import Live, Reader
from restow.model.errors import ItemError, RestowError, listing
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.volumes.kept import POLICY

LEFT, SPARED = "drill-left", "drill-spared"
TIMEOUT = 600.0
FINALIZER_PATIENCE = 240.0  # Seconds that an operator gets to finalize its objects.
_PROVISIONED = "pv.kubernetes.io/provisioned-by"
# What moves data makes these in Velero's namespace. They are listed by the label that has the drill's name.
_OF_MOVERS = {
    kinds.HELPER: (kinds.JOBS, kinds.SECRETS, kinds.CLAIMS),
    kinds.RESTORE_LABEL: ("datadownloads.velero.io", "podvolumerestores.velero.io", "configmaps"),
}


def remove(client: Client, lease: DrillLease, wholly: bool = True) -> list[Notice]:
    """Removes a drill. Returns a warning for all that is still there, which is LEFT unless that is meant.

    Without `wholly`, its CRDs and classes stay for now, and so does its Lease.
    """
    try:
        return _Removal(Reader(client), lease).run(wholly)  # Discovery finds the drill's CRDs too.
    except (ItemError, RestowError) as error:
        advice = f"The next drill tries again, and so does `restow drill --remove {lease.drill}`"
        return [Notice(LEFT, f"{error}. {advice}")]


class _Removal:
    """Removes one drill, and its Lease last."""

    def __init__(self, reader: Reader, lease: DrillLease) -> None:
        self._reader, self._lease, self._name = reader, lease, lease.drill
        self._began = monotonic()
        self._spared: dict[Ref, str] = {}

    def run(self, wholly: bool) -> list[Notice]:
        """Returns a note for each thing that it has left on purpose. Raises ItemError if others stay too."""
        for step in (self._remove_own, self._remove_lent) if wholly else (self._remove_own,):
            while left := step():
                if (waited := monotonic() - self._began) > TIMEOUT:
                    names = listing([str(each.ref) for each in left])
                    raise ItemError(LEFT, f"these have not gone within {TIMEOUT:g}s: {names}")
                sleep(min(0.25 + waited / 20, 5))
        if wholly:
            jobs.delete(self._reader.client, self._lease.path)
        return [Notice(SPARED, f"{ref} {fate}") for ref, fate in self._spared.items()]

    def _remove_own(self) -> list[Live]:
        """Deletes the namespaces, the movers' objects and the volumes. Returns what is still there."""
        namespaces = [each for each in self._made(kinds.NAMESPACES) if self._is_scratch(each.ref.name)]
        of_movers = [*self._of_movers()]
        volumes = [*self._reclaim_volumes({each.ref for each in of_movers})]
        for each in (*of_movers, *namespaces):
            self._delete(each)
        for namespace in namespaces:
            self._hurry(namespace.ref.name)
        return [*namespaces, *of_movers, *volumes]

    def _is_scratch(self, namespace: str) -> bool:
        return namespace.startswith(f"{self._name}-")

    def _made(self, resource: str, namespace: str = "", label: str = "") -> list[Live]:
        """Returns the objects that are newer than the drill. A label, if given, must have its name."""
        if not (api := self._reader.api(resource)):
            return []
        found = (
            self._reader.readable(resource, [namespace], f"{label}={self._name}")
            if label
            else self._reader.objects(api)
        )
        return [Live.of(api, each) for each in found if self._lease.precedes(each)]

    def _of_movers(self) -> Iterator[Live]:
        for label, resources in _OF_MOVERS.items() if self._lease.velero_namespace else ():
            for resource in resources:
                yield from self._made(resource, self._lease.velero_namespace, label)
        for resource in (kinds.SNAPSHOT_CONTENTS, kinds.GROUP_CONTENTS):
            for content in self._made(resource, label=kinds.RESTORE_LABEL):
                if dig(content.body, "spec", "deletionPolicy") == "Retain":  # Its snapshot is the backup's.
                    yield content

    def _reclaim_volumes(self, staging: set[Ref]) -> Iterator[Live]:
        """Has the provisioners delete the drill's volumes once their PVCs have gone, and yields them."""
        api = self._reader.api(kinds.VOLUMES)
        assert api
        for volume in (Live.of(api, each) for each in self._reader.objects(api)):
            claim, labels = kinds.claim_of(volume.body), volume.body["metadata"].get("labels", {})
            is_marked = self._name in (labels.get(kinds.DRILL), labels.get(kinds.KEPT_BY))
            if not (is_marked or claim in staging or (claim and self._is_scratch(claim.namespace))):
                continue
            if self._is_its_own(volume.body):
                self._reclaim(volume)
                yield volume
            elif volume.body["spec"][POLICY] == "Retain":
                self._spared[volume.ref] = "stays, with the drill's data, as it may not be the drill's alone"

    def _is_its_own(self, volume: Obj) -> bool:
        """Tells whether a volume was provisioned for the drill, with storage that nothing else has."""
        if not (self._lease.precedes(volume) and dig(volume, "metadata", "annotations", _PROVISIONED)):
            return False
        name = kinds.storage_class_of(volume)
        of_class = name and self._reader.find(Ref(kinds.STORAGE_CLASSES, "", name))
        return not (of_class and fixed_place(of_class.body))

    def _reclaim(self, volume: Live) -> None:
        labels, spec = volume.body["metadata"].get("labels", {}), Obj({POLICY: "Delete"})
        if dig(volume.body, "status", "phase") == "Available":  # Only a volume that was bound is reclaimed.
            spec |= {"claimRef": {"uid": self._lease.uid}}
        if kinds.DRILL not in labels or len(spec) > 1 or volume.body["spec"][POLICY] != "Delete":
            self._patch(volume, {"labels": {kinds.DRILL: self._name}}, spec=spec)

    def _hurry(self, namespace: str) -> None:
        """Cuts the Pods' grace periods short, and in the end drops the finalizers that nobody will."""
        query: dict[str, str | int] = {"gracePeriodSeconds": 1}
        with tolerating(404):
            self._reader.client.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", query=query)
        if monotonic() - self._began > FINALIZER_PATIENCE:
            self._drop_finalizers(namespace)

    def _drop_finalizers(self, namespace: str) -> None:
        for each in self._reader.scan([namespace], lambda api: api.resource not in kinds.BUILT_IN).objects:
            finalizers = each.body["metadata"].get("finalizers")
            if finalizers and each.ref.namespace == namespace:
                self._patch(each, {"finalizers": None})
                self._spared[each.ref] = f"was deleted although its finalizer {finalizers[0]} had not run"

    def _remove_lent(self) -> list[Live]:
        """Deletes the CRDs and classes that the cluster lacked, unless something has come to use them."""
        left = []
        for each in (
            each
            for resource in kinds.LENT_TO_A_DRILL
            for each in self._made(resource, label=kinds.RESTORE_LABEL)
        ):
            if each.is_terminating or not self._is_in_use(each):
                self._delete(each)
                left.append(each)
            else:
                self._spared[each.ref] = "stays, as something outside the drill has begun to use it"
        return left

    def _is_in_use(self, lent: Live) -> bool:
        name = lent.ref.name
        if lent.ref.resource == kinds.STORAGE_CLASSES:
            return name in map(kinds.storage_class_of, self._reader.objects_of(kinds.CLAIMS))
        if lent.ref.resource == kinds.RUNTIME_CLASSES:
            return name in find(self._reader.objects_of(kinds.PODS), "*/spec/runtimeClassName")
        return any(next(self._reader.objects(api, page=1), None) for api in apis_defined_by(lent.body))

    def _delete(self, live: Live) -> None:
        if not live.is_terminating:
            options = {"propagationPolicy": "Background", "preconditions": {"uid": live.uid}}
            with tolerating(404), tolerating(409):
                self._reader.client.request("DELETE", live.path, options)

    def _patch(self, live: Live, metadata: Obj, **rest: Obj) -> None:
        with tolerating(404), tolerating(409):
            self._reader.client.request(
                "PATCH", live.path, {"metadata": metadata | {"uid": live.uid}, **rest}
            )
