"""CSI group snapshots: those that people made, and the stubs without which a member never gets ready."""

from restow import kinds, velero
from restow.sdk import Context, Item, Obj, Ref, dig, find
from restow_actions.related import destination_of
from restow_actions.volumes.method import digest, is_restorable, not_restorable, note_made, only_set

_GROUP, _CONTENT = "groupsnapshot.storage.k8s.io", "VolumeGroupSnapshotContent"
_CLASSES = f"volumegroupsnapshotclasses.{_GROUP}"
_HANDLE, _CONTENT_NAME = "volumeGroupSnapshotHandle", "volumeGroupSnapshotContentName"
# Where a content lists its members: in v1beta2 and later, in v1beta1, and if it is static.
_MEMBERS = (
    "status/volumeSnapshotInfoList/*/snapshotHandle",
    "status/volumeSnapshotHandlePairList/*/snapshotHandle",
    "spec/source/groupSnapshotHandles/volumeSnapshotHandles/*",
)


class GroupSnapshots:
    def __init__(self, context: Context) -> None:
        self._context = context

    def restore(self, item: Item) -> None:
        """Makes a group static. As it was saved, it would ask for a new snapshot under the old name."""
        context, spec = self._context, item.body.setdefault("spec", {})
        bound = dig(item.held, "status", f"bound{_CONTENT}Name") or dig(spec, "source", _CONTENT_NAME)
        if not bound:
            item.warn(
                "snapshot-untaken", "it had not been taken, so it will be of the claims as they are then"
            )
            return
        if live := context.live(destination_of(item, context)):
            item.keep_live, item.body["spec"] = True, live["spec"]
            return
        saved = context.saved(Ref(kinds.GROUP_CONTENTS, "", bound)) or {}
        handle = dig(saved, "status", _HANDLE) or dig(
            saved, "spec", "source", "groupSnapshotHandles", _HANDLE
        )
        if not handle:
            message = f"the backup has no handle in a {_CONTENT} {bound}, so only its members come back"
            item.warn("group-not-restored", message)
            item.skip("group-not-restored", message)
        if not is_restorable(item, velero.VolumeData("csi", handle), self._check_served, context):
            item.skip("no-volumes", "only a real restore makes snapshots")
        spec["source"] = {_CONTENT_NAME: digest(context, *destination_of(item, context), handle)}
        item.conditions.append(lambda: self._make_content(item, saved, handle))

    def add_stub(self, snapshot: Ref, content: Obj) -> None:
        """Makes a content for the group that the driver says a snapshot is in, if it names one.

        The snapshot controller reports no member as ready until it finds the handle in a group's status.
        """
        cluster, ref = self._context.cluster, self._stub_of(snapshot)
        if not (handle := dig(content, "status", _HANDLE)) or not self._api_version():
            return
        if not (stub := cluster.get(ref)):  # The list of members cannot be changed, so each has its own.
            members, absent = find(content, "spec/source/snapshotHandle"), snapshot._replace(name=ref.name)
            stub = cluster.create(self._content(ref, absent, content["spec"]["driver"], handle, members))
        if not dig(stub, "status", _HANDLE):
            cluster.patch(ref, {"status": {_HANDLE: handle}}, "status")

    def remove_stub(self, snapshot: Ref) -> None:
        if self._context.cluster.get(ref := self._stub_of(snapshot)):
            self._context.cluster.delete(ref)

    def _stub_of(self, snapshot: Ref) -> Ref:
        return Ref(kinds.GROUP_CONTENTS, "", f"stub-{digest(self._context, *snapshot)[:32]}")

    def _make_content(self, item: Item, saved: Obj, handle: str) -> None:
        context, ref = (
            self._context,
            Ref(kinds.GROUP_CONTENTS, "", item.body["spec"]["source"][_CONTENT_NAME]),
        )
        members = next(filter(None, (find(saved, path) for path in _MEMBERS)), [])
        content = self._content(ref, destination_of(item, context), saved["spec"]["driver"], handle, members)
        # The class has the credentials with which the driver looks the group up.
        name = dig(saved, "spec", "volumeGroupSnapshotClassName")
        is_there = name and (
            context.restores(Ref(_CLASSES, "", name)) or context.peek(Ref(_CLASSES, "", name))
        )
        content["spec"] |= only_set(volumeGroupSnapshotClassName=is_there and name)
        context.cluster.create(content)
        note_made(item, ref)

    def _content(self, ref: Ref, group: Ref, driver: str, handle: str, members: list[str]) -> Obj:
        """Returns a static content, which retains the group in the storage when it is deleted."""
        spec = {
            "deletionPolicy": "Retain",
            "driver": driver,
            "source": {"groupSnapshotHandles": {_HANDLE: handle, "volumeSnapshotHandles": members}},
            "volumeGroupSnapshotRef": {"namespace": group.namespace, "name": group.name},
        }
        content = {
            "apiVersion": self._api_version(),
            "kind": _CONTENT,
            "metadata": {"name": ref.name},
            "spec": spec,
        }
        velero.stamp(content, self._context.backup_name, self._context.spec.name)
        return content

    def _api_version(self) -> str:
        versions = (f"{_GROUP}/{version}" for version in ("v1", "v1beta2", "v1beta1"))
        return next((each for each in versions if self._context.serves(each, _CONTENT)), "")

    def _check_served(self) -> None:
        if not self._api_version():
            raise not_restorable(
                f"the target does not serve {_CONTENT}s: install the CRDs of group snapshots"
            )
