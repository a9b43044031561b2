"""Brings back the data that a backup has for volumes, or says why it cannot."""

from collections import defaultdict
from functools import partial
from operator import methodcaller

from restow import kinds, velero
from restow.model.errors import listing
from restow.model.notes import Notes
from restow.sdk import Action, Context, Item, ItemError, NotYet, Obj, Ref, Role, Task, dig, remove
from restow.velero.volume_data import MOVER_LABEL, PLACEMENT
from restow_actions.pods import is_pending
from restow_actions.related import destination_of, in_target
from restow_actions.volumes.csi import CsiSnapshots
from restow_actions.volumes.data_mover import DataMoverSnapshots
from restow_actions.volumes.empty_claims import check_not_empty
from restow_actions.volumes.fresh_start import FreshStart
from restow_actions.volumes.fs_backup import FileSystemBackups
from restow_actions.volumes.method import (
    VolumeRestoreMethod,
    first_able,
    in_sequence,
    is_older,
    is_restorable,
    kept_live,
    made_by_this_restore,
    may_replace,
    not_restorable,
    replaces_a_claim,
    resume_advice,
    start_over_advice,
    unbind,
)
from restow_actions.volumes.native import NativeSnapshots
from restow_actions.volumes.new_volumes import NewVolumes
from restow_actions.volumes.node_agent import NodeAgent
from restow_actions.volumes.own_mover import OwnMover
from restow_actions.volumes.workloads import HeldWorkloads

_SNAPSHOTS = (kinds.SNAPSHOTS, kinds.SNAPSHOT_CONTENTS, kinds.GROUP_SNAPSHOTS, kinds.GROUP_CONTENTS)
_RESOURCES = (kinds.VOLUMES, kinds.CLAIMS, kinds.PODS, *_SNAPSHOTS)
_SOURCES = ("volumeName", "dataSource", "dataSourceRef", "selector")


class RestoreData(Action):
    """Restores volumes from CSI, native and moved snapshots and from file-system backups."""

    name = "volume-data"
    role = Role.DATA
    resources: tuple[str, ...] = _RESOURCES
    restore_only = True

    def prepare(self, context: Context) -> None:
        agent, self._own = NodeAgent(context), OwnMover(context)
        self._csi, self._native = CsiSnapshots(context), NativeSnapshots(context, agent)
        self._fs_backups, self._new_volumes = (
            FileSystemBackups(context, agent, self._own),
            NewVolumes(context),
        )
        self._methods: dict[velero.Method, VolumeRestoreMethod] = {
            "csi": self._csi,
            "native": self._native,
            "files": self._fs_backups,
            "moved": DataMoverSnapshots(context, agent),
        }
        self._chosen: dict[Ref, VolumeRestoreMethod] = {}
        self._workloads, self._fresh_start = HeldWorkloads(context), FreshStart(context)
        self.resources += (*self._workloads.resources, *self._fresh_start.resources)
        context.moves_data = context.spec.mover in ("auto", "velero")
        if context.mode.online and context.spec.restore_volumes and not context.mode.rehearsal:
            self._check_preconditions(context)

    def _check_preconditions(self, context: Context) -> None:
        """Before the first write. An ephemeral volume alone does not stop a restore: its Pod is held back."""
        lacking = defaultdict(list)
        for ref in filter(context.restores, context.saved_refs(kinds.CLAIMS)):
            note = Notes(context.saved_notes(ref)).volume_data
            if not note or (data := velero.VolumeData(**note)).empty or data.fault:
                continue
            try:
                method = first_able(self._candidates(data, context), methodcaller("check_installed", data))
                context.moves_data &= not (data.method == "moved" and method is self._own)
            except ItemError as error:
                is_live = not may_replace(kinds.CLAIMS, context) and context.peek(in_target(ref, context))
                if not (is_live or kinds.is_ephemeral(context.saved(ref))):
                    lacking[str(data), str(error)].append(f"{ref.namespace}/{ref.name}")
        for (source, why), names in lacking.items():
            context.warn(
                "precondition-missing", f"the data of the PVC {listing(names)} is in {source}, but {why}"
            )

    def apply(self, item: Item, context: Context) -> None:
        note = Notes(item.notes).volume_data if context.spec.restore_volumes else None
        if item.resource == kinds.CLAIMS:
            check_not_empty(item, context)
        match item.resource:
            case kinds.PODS:
                self._fs_backups.restore_pod(
                    item, {name: velero.VolumeData(**data) for name, data in (note or {}).items()}
                )
            case resource if resource in _SNAPSHOTS:
                self._restore_snapshot(item, note, context)
            case kinds.VOLUMES if note and note["method"] == "native":
                self._native.restore_volume(item, velero.VolumeData(**note))
            case kinds.VOLUMES if note:
                item.skip(
                    "provisioned-anew", f"its claim gets a new volume, from {velero.VolumeData(**note)}"
                )
            case kinds.CLAIMS if note:
                self._restore_claim(item, velero.VolumeData(**note), context)
            case kinds.CLAIMS if context.drill:  # A free volume may hold someone's data.
                self._new_volumes.check(item, velero.VolumeData("csi"))
        self._fresh_start.observe(item)
        self._workloads.observe(item)

    def _restore_snapshot(self, item: Item, note: Obj | None, context: Context) -> None:
        if not context.spec.restore_volumes:
            item.skip("no-volumes", "--restore-volumes is false")
        if item.resource in (kinds.SNAPSHOT_CONTENTS, kinds.GROUP_CONTENTS):
            item.skip("made-anew", "each snapshot that is restored gets a new content")
        if item.resource == kinds.GROUP_SNAPSHOTS:
            self._csi.groups.restore(item)
        elif note:
            self._csi.restore_snapshot(item, velero.VolumeData(**note))

    def _restore_claim(self, item: Item, data: velero.VolumeData, context: Context) -> None:
        unbind(item)
        remove(item.body, "spec/dataSource", "spec/dataSourceRef")
        live = kept_live(destination_of(item, context), context)
        # A controller may yet make the claim first, and an update would pass that one off as ours.
        item.keep_live = bool(live) or not may_replace(kinds.CLAIMS, context)
        if live:
            item.body["spec"] |= {key: live["spec"][key] for key in _SOURCES if key in live["spec"]}
            if not (made_by_this_restore(live, context) and is_pending(live)):
                _keep_live_claim(item, live, data, context)
                return self._workloads.release(item)
        if data.empty and PLACEMENT not in data.details:
            return None
        if not is_restorable(item, data, partial(self._choose, item, live, data, context), context):
            if replaces_a_claim(item, context):  # So it differs from the live one, as it will in earnest.
                item.annotations[velero.PENDING] = context.spec.name
            return None
        (method := self._chosen[item.ref]).set_source(item, data)
        if method is not self._native:  # There, the volume is whole before its claim is made.
            item.annotations[velero.PENDING] = context.spec.name
            item.tasks.append(self._restore_task(item, live, data, context))
        return None

    def _candidates(self, data: velero.VolumeData, context: Context) -> list[VolumeRestoreMethod]:
        """Returns the methods that may bring the data back, in the order of choice."""
        usual, choice = self._methods[data.method], context.spec.mover
        if data.method not in ("files", "moved") or choice == "velero":
            return [usual]
        return [usual, self._own] if choice == "auto" and PLACEMENT not in data.details else [self._own]

    def _choose(self, item: Item, begun: Obj | None, data: velero.VolumeData, context: Context) -> None:
        def check(method: VolumeRestoreMethod) -> None:
            if begun and method.uses_selector() != bool(
                dig(begun, "spec", "selector", "matchLabels", MOVER_LABEL)
            ):
                raise not_restorable(f"another --mover has begun with it. {start_over_advice(item)}")
            method.check(item, data)

        self._chosen[item.ref] = first_able(self._candidates(data, context), check)
        if self._chosen[item.ref] is self._own:
            self._fs_backups.leave_out(item.ref)
        if not begun and data.method != "native":
            self._new_volumes.check(item, data)

    def _restore_task(self, item: Item, begun: Obj | None, data: velero.VolumeData, context: Context) -> Task:
        """`begun` is the claim as an earlier run of this restore left it."""
        method = self._chosen[item.ref]

        def claim() -> Obj:
            if not (made := item.created or begun):
                raise not_restorable("something else made the claim first, so it was not filled")
            return made

        def await_bound() -> None:
            self._own.bind_if_asked(item, claim(), data)
            self._new_volumes.await_bound(item, claim(), data)

        def mark_restored() -> None:
            context.cluster.patch(
                destination_of(item, context), {"metadata": {"annotations": {velero.PENDING: None}}}
            )
            self._workloads.release(item)
            context.filled_claims.add(item.ref)

        steps = in_sequence(lambda: method.restore_data(item, claim(), data), await_bound, mark_restored)

        def poll() -> None:
            try:
                steps()
            except Exception as error:
                if not isinstance(error, NotYet):
                    self._workloads.give_up(item)
                raise

        def cancel() -> None:
            self._workloads.give_up(item)
            if item.created or begun:
                method.cancel(item, claim(), data)

        self._workloads.expect(item, data, method.needs_no_workload)
        return Task(poll, after=method.dependencies(item, data), cancel=cancel)


def _keep_live_claim(item: Item, live: Obj, data: velero.VolumeData, context: Context) -> None:
    """A claim that exists is never written into."""
    if is_pending(live) and not _was_restored_since(live, data, context):
        earlier = live["metadata"]["annotations"][velero.PENDING]
        message = f"the restore {earlier} made this claim, and its data never came. {resume_advice(live)}"
        message = f"{message}. {start_over_advice(item)}"
        raise not_restorable(f"{message}, or remove its {velero.PENDING} annotation to keep it as it is")
    if not made_by_this_restore(live, context) and all(
        code != "data-not-restored" for code, _ in item.warnings
    ):
        item.warn("data-not-restored", f"the claim exists, so its data in {data} was not restored")

    def is_still_the_same() -> None:
        if item.created and item.created["metadata"]["uid"] != live["metadata"]["uid"]:
            raise not_restorable(f"the live claim was deleted during the restore. {start_over_advice(item)}")

    item.tasks.append(Task(is_still_the_same))


def _was_restored_since(claim: Obj, data: velero.VolumeData, context: Context) -> bool:
    """A volume that is made from a snapshot has its data by the time it binds, even if nobody waited."""
    if data.method == "files" or dig(claim, "status", "phase") != "Bound":
        return False
    return not is_older(context.live(Ref(kinds.VOLUMES, "", claim["spec"]["volumeName"])), claim)
