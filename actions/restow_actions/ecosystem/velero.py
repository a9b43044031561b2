"""Velero's own settings. In a second cluster, they would write to and expire the first one's backups."""

from restow.sdk import Action, Context, Item, Order
from restow.sdk.paths import dig
from restow_actions.relatives import destination_of, is_same_object

# The field that makes each kind harmless, its value, and what to say.
_IDLE = {
    "schedules.velero.io": ("paused", True, "it is paused; `velero schedule unpause` starts it"),
    "backupstoragelocations.velero.io": (
        "accessMode",
        "ReadOnly",
        "it is read-only; set accessMode to ReadWrite once the source cluster no longer uses that store",
    ),
}


class IdleVelero(Action):
    """Restores Velero's Schedules as paused and its locations as read-only, and keeps the target's own."""

    name = "idle-velero"
    order = Order.ADAPT
    resources = tuple(_IDLE)
    restore_only = True

    def apply(self, item: Item, context: Context) -> None:
        field, value, message = _IDLE[item.resource]
        if live := context.live(destination_of(item, context)):
            if is_same_object(item, live):
                return
            if dig(live, "spec", field) != value:  # The target's own backups depend on it.
                item.keep_live = True
                return
        if item.body.setdefault("spec", {}).get(field) != value:
            item.body["spec"][field] = value
            item.warn("velero-idle", message)
