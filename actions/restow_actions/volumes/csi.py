"""CSI snapshots. Each comes back as a static snapshot, whose content retains the original in the storage."""

from restow import kinds, velero
from restow.sdk import Context, Item, NotYet, Obj, Ref, Task, dig, find
from restow_actions.related import destination_of
from restow_actions.volumes.groups import GroupSnapshots
from restow_actions.volumes.method import (
    VolumeRestoreMethod,
    digest,
    is_restorable,
    made_by_this_restore,
    not_restorable,
    note_made,
    only_set,
    provisioner_of,
    will_serve,
)
from restow_actions.volumes.new_volumes import raise_size

_GROUP = "snapshot.storage.k8s.io"
_ERROR_TIMEOUT = 60.0  # The snapshot controller reports errors that it then gets over.


class CsiSnapshots(VolumeRestoreMethod):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.groups = GroupSnapshots(context)

    def check_installed(self, data: velero.VolumeData) -> None:
        if not will_serve(f"{_GROUP}/v1", "VolumeSnapshot", self.context):
            self._api_version()

    def check(self, claim: Item, data: velero.VolumeData) -> None:
        self.check_installed(data)
        provisioner = provisioner_of(claim, self.context)
        # A class may name a built-in plugin, whose work Kubernetes hands to a driver.
        if provisioner not in ("", data.driver) and not provisioner.startswith("kubernetes.io/"):
            advice = "see --storage-class-mappings"
            raise not_restorable(
                f"only {data.driver} can read that, and its class is of {provisioner}; {advice}"
            )

    def set_source(self, claim: Item, data: velero.VolumeData) -> None:
        source = {"apiGroup": _GROUP, "kind": "VolumeSnapshot", "name": self._name(claim, data)}
        claim.body["spec"]["dataSource"] = source
        # The driver may have made a larger disk than was asked for, and no provisioner shrinks a snapshot.
        if size := data.details.get("restoreSize"):
            raise_size(claim, size, "the size of its snapshot")

    def restore_data(self, claim: Item, live: Obj, data: velero.VolumeData) -> None:
        ref = Ref(kinds.SNAPSHOTS, live["metadata"]["namespace"], self._name(claim, data))
        if ref not in claim.made:
            self._make_content(claim, ref, data)
            saved = self.context.saved(Ref(kinds.SNAPSHOTS, claim.ref.namespace, data.holder))
            spec = {"source": {"volumeSnapshotContentName": ref.name}}
            self.context.cluster.create(self._object("VolumeSnapshot", ref, saved, spec))
            note_made(claim, ref)
        self._await_ready(ref)

    def restore_snapshot(self, item: Item, data: velero.VolumeData) -> None:
        """One that people made keeps its name, by which they and their claims know it."""
        if claim := data.details.get("claim"):
            item.skip("made-anew", f"it holds the data of the claim {claim}, which makes its own copy of it")
        if not data.snapshot and not data.details.get("content"):
            if dig(item.body, "spec", "source", "persistentVolumeClaimName"):
                item.warn(
                    "snapshot-untaken", "it had not been taken, so it will be of the claim as it is then"
                )
            return
        ref = destination_of(item, self.context)
        if live := self.context.live(ref):
            item.keep_live, item.body["spec"] = True, live["spec"]
            if not made_by_this_restore(live, self.context):
                return
        elif not is_restorable(item, data, self._api_version, self.context):
            item.skip("no-volumes", "only a real restore makes snapshots")
        else:
            item.body["spec"] = {"source": {"volumeSnapshotContentName": self._name(item, data)}}
            item.conditions.append(lambda: self._make_content(item, ref, data))
        item.tasks.append(Task(lambda: self._await_ready(ref)))

    def _name(self, item: Item, data: velero.VolumeData) -> str:
        return digest(self.context, *destination_of(item, self.context), data.snapshot)

    def _api_version(self) -> str:
        for version in ("v1", "v1beta1"):
            if self.context.serves(f"{_GROUP}/{version}", "VolumeSnapshot"):
                return f"{_GROUP}/{version}"
        raise not_restorable("the target does not serve VolumeSnapshots: install the CSI snapshot controller")

    def _make_content(self, item: Item, snapshot: Ref, data: velero.VolumeData) -> None:
        cluster, ref = self.context.cluster, Ref(kinds.SNAPSHOT_CONTENTS, "", self._name(item, data))
        saved = self.context.saved(ref._replace(name=data.details.get("content", "")))
        snapshot_class, mode = self._class_for(data, saved), data.details.get("mode")
        spec = {
            "deletionPolicy": "Retain",
            "driver": data.driver,
            "source": {"snapshotHandle": data.snapshot},
            "volumeSnapshotRef": {
                "apiVersion": self._api_version(),
                "kind": "VolumeSnapshot",
                "namespace": snapshot.namespace,
                "name": snapshot.name,
            },
            **only_set(volumeSnapshotClassName=snapshot_class, sourceVolumeMode=mode),
        }
        content = cluster.create(self._object("VolumeSnapshotContent", ref, saved, spec))
        note_made(item, ref)
        # It may have outlived the snapshot of an earlier run, and would bind no other.
        if dig(content, "spec", "volumeSnapshotRef", "uid") and not cluster.get(snapshot):
            cluster.patch(ref, {"spec": {"volumeSnapshotRef": {"uid": None, "resourceVersion": None}}})

    def _class_for(self, data: velero.VolumeData, saved: Obj | None) -> str:
        """It has the credentials with which the driver looks a snapshot up."""
        classes = self.context.live_list(kinds.SNAPSHOT_CLASSES) or []
        names = [each["metadata"]["name"] for each in classes if each.get("driver") == data.driver]
        old = dig(saved, "spec", "volumeSnapshotClassName")
        return str(old if old in names else min(names, default=""))

    def _object(self, kind: str, ref: Ref, saved: Obj | None, spec: Obj) -> Obj:
        copied = {key: dig(saved, "metadata", key) or {} for key in ("labels", "annotations")}
        if kind == "VolumeSnapshot":  # Velero's record of what deleting it does.
            copied["annotations"]["velero.io/csi-vsc-deletion-policy"] = "Retain"
        metadata = {"name": ref.name, "namespace": ref.namespace, **copied}
        obj = {"apiVersion": self._api_version(), "kind": kind, "metadata": metadata, "spec": spec}
        velero.stamp(obj, self.context.backup_name, self.context.spec.name)
        return obj

    def _await_ready(self, ref: Ref) -> None:
        snapshot, limit = self.context.cluster.get(ref), self.context.spec.resource_timeout
        if dig(snapshot, "status", "readyToUse"):
            if dig(snapshot, "status", "volumeGroupSnapshotName"):
                self.groups.remove_stub(ref)
            return
        subject = f"the VolumeSnapshot {ref.namespace}/{ref.name}"
        name = dig(snapshot, "spec", "source", "volumeSnapshotContentName")
        if content := name and self.context.cluster.get(Ref(kinds.SNAPSHOT_CONTENTS, "", name)):
            self.groups.add_stub(ref, content)
        if error := next(filter(None, find([snapshot, content], "*/status/error/message")), None):
            raise NotYet("data-failed", f"{subject} has failed: {error}", timeout=min(limit, _ERROR_TIMEOUT))
        cause = "see the snapshot controller and the driver" if snapshot else "it has been deleted"
        message = f"{subject} was not ready within {limit:g}s (--resource-timeout): {cause}"
        raise NotYet("data-timeout", message, timeout=limit)
