"""Volume data and restore hooks, which restow does not bring back or run. Neither may go unsaid."""

from restow.sdk import Action, Context, Item, Order, kinds
from restow_actions.relatives import in_target

_MARKS = {
    "velero.io/volume-snapshot-name": "a CSI snapshot",
    "velero.io/data-upload-name": "a moved snapshot",
}
_HOOKS = ("init.hook.restore.velero.io/container-image", "post.hook.restore.velero.io/command")


class VolumeData(Action):
    """Fails a claim whose data is in a snapshot or a file-system backup, rather than bring it back empty."""

    name = "volume-data"
    order = Order.CLEAN - 10
    resources = (kinds.VOLUMES, kinds.CLAIMS, kinds.PODS)
    restore_only = True

    def apply(self, item: Item, context: Context) -> None:
        if item.resource == kinds.PODS and any(hook in item.annotations for hook in _HOOKS):
            item.warn("hook-not-run", "restow does not run its restore hooks")
        method = _method(item)
        if not method or not context.spec.restore_volumes:
            return
        problem = f"its data is in {method}, which restow cannot restore"
        if item.resource == kinds.VOLUMES:
            item.skip("has-volume-data", f"{problem}; the volume would point at the original's disk")
        if item.resource == kinds.PODS or not context.online or context.live(in_target(item.ref, context)):
            item.warn("data-not-restored", problem)
        else:
            advice = "Restore it with Velero, or pass --restore-volumes=false to get it back empty"
            item.fail("data-not-restored", f"{problem}. {advice}")


def _method(item: Item) -> str:
    marked = (method for mark, method in _MARKS.items() if mark in item.annotations)
    if any(key.startswith("snapshot.velero.io/") for key in item.annotations):
        return "a file-system backup"
    return str(item.notes.get("volumeData") or next(marked, ""))
