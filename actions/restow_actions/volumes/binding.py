"""Binds claims to their volumes again where that is safe, and says so where it is not."""

from restow import kinds, velero
from restow.model.notes import Notes
from restow.sdk import Action, Context, Item, Obj, Ref, Role, dig, find, remove
from restow_actions.related import AS_IT_WAS, gets_volume_data, in_target, will_exist
from restow_actions.volumes.method import kept_live, unbind

_BINDING = ("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller")
_PROVISIONING = (
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "velero.io/volume-snapshot-name",
    "velero.io/data-upload-name",
    velero.PENDING,
    kinds.RESTORED_EMPTY,
)
_BARE = (
    "only the files beside a tarball record native snapshots and file-system backups, and this one has none. "
    "If claims were saved in those ways, their data does not come back: give the backup's folder or store"
)


class Volume(Action):
    """Offers a retained volume to its claim again. Skips one whose disk went with the source cluster."""

    name = "volume"
    role = Role.CLEAN
    resources = (kinds.VOLUMES,)
    restore_only = True
    stateless = True

    def idle(self, context: Context) -> str | None:
        return AS_IT_WAS if context.undo_of and context.spec.restore_volumes else None

    def apply(self, item: Item, context: Context) -> None:
        if not gets_volume_data(item, context) and (why := _why_not_restored(item.body, context)):
            item.skip("provisioned-anew", f"{why}, so its claim gets a new volume")
        remove(item.body, "spec/claimRef/uid", "spec/claimRef/resourceVersion")
        for key in _BINDING:
            item.annotations.pop(key, None)


class Claim(Action):
    """Frees a claim of its old binding, and of a volume or a data source that will not be there."""

    name = "claim"
    role = Role.DATA
    resources = (kinds.CLAIMS,)
    restore_only = True

    def apply(self, item: Item, context: Context) -> None:
        for key in (*_BINDING, *_PROVISIONING):
            item.annotations.pop(key, None)
        if gets_volume_data(item, context):
            return
        # A live claim stays as it is, so what would become of a new one is no news.
        live = context.live(in_target(item.ref, context))
        is_new = not kept_live(in_target(item.ref, context), context)
        volume = dig(item.body, "spec", "volumeName")
        if volume and is_new and context.mode.online and _may_have_data(item, context):
            context.warn("sidecars-missing", _BARE)
        if volume and (why := self._why_not_bound(item, Ref(kinds.VOLUMES, "", volume), context)):
            unbind(item)
            if not dig(live, "spec", "selector") and item.body["spec"].pop("selector", None) and is_new:
                item.warn("selector-dropped", "it loses its selector, or no provisioner would serve it")
            if is_new:
                item.warn("claim-empty", f"the data of its volume {volume} does not come back: {why}")
        if (source := _data_source(item, context)) and not (
            context.spec.restore_volumes and will_exist(source, context)
        ):
            remove(item.body, "spec/dataSource", "spec/dataSourceRef")
            if is_new and not dig(item.body, "spec", "volumeName"):
                item.warn("claim-empty", f"it comes back empty: its data source {source} is not restored")

    def _why_not_bound(self, item: Item, volume: Ref, context: Context) -> str:
        if not context.spec.restore_volumes:
            return "--restore-volumes is false"
        if context.drill:
            return "the backup has none of it, and a drill never mounts the original's volume"
        if live := context.peek(volume):
            holder = kinds.claim_of(live)
            if holder and holder != in_target(item.ref, context):
                return f"that stays with {holder}"
            if dig(live, "status", "phase") not in ("Released", "Failed"):
                return ""
            if dig(live, "spec", "persistentVolumeReclaimPolicy") != "Retain":
                return "that is being deleted"
            item.warn("volume-freed", f"it gets its volume {volume.name} again, which was Released")
            return ""
        if not (saved := context.saved(volume)):
            still_waiting = dig(item.held, "status", "phase") == "Pending"
            return "" if still_waiting else "that is not in the backup"
        if context.restores(volume):  # Volumes go first, so this is as the rules have left it.
            return ""
        # One that this account cannot see may well be there, and Kubernetes gives it to no other PVC.
        return _why_not_restored(saved, context) or ("that is not restored" if context.lacks(volume) else "")


def _may_have_data(claim: Item, context: Context) -> bool:
    notes = Notes(claim.notes)
    return context.spec.restore_volumes and not (notes.volume_data or notes.no_volume_data)


def _why_not_restored(volume: Obj, context: Context) -> str:
    if not context.spec.restore_volumes:
        return "--restore-volumes is false"
    deleted = dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Delete"
    return "its reclaim policy is Delete" if deleted else ""


def _data_source(item: Item, context: Context) -> Ref | None:
    for source in find(item.body, "spec/dataSourceRef") + find(item.body, "spec/dataSource"):
        kind, group = source.get("kind", ""), source.get("apiGroup")
        resource = context.resource_of(f"{group}/v1" if group else "v1", kind) or kind
        return Ref(resource, source.get("namespace") or item.ref.namespace, source.get("name", ""))
    return None
