"""Status, for the objects whose controllers cannot work it out again."""

from restow.sdk import Action, Context, Item, Order
from restow.sdk.kinds import AUTOSCALER_STATUS


class Status(Action):
    """Restores the status of the resources asked for, and of objects annotated velero.io/restore-status."""

    name = "status"
    order = Order.CHECK + 50
    restore_only = True

    def prepare(self, context: Context) -> None:
        wanted = context.spec.restore_status
        self._included = context.resource_filter((wanted.included_resources or ["*"]) if wanted else [])
        self._excluded = context.resource_filter(wanted.excluded_resources if wanted else [])

    def apply(self, item: Item, context: Context) -> None:
        asked = self._included(item.ref.resource) and not self._excluded(item.ref.resource)
        override = str(item.annotations.get("velero.io/restore-status")).strip().lower()
        if item.held.get("status") and {"true": True, "false": False}.get(override, asked):
            item.body["status"] = item.held["status"]


class AutoscalerStatus(Action):
    """Drops the annotations in which autoscaling/v1 shows a newer version's status."""

    name = "autoscaler"
    order = Order.CLEAN
    resources = ("horizontalpodautoscalers.autoscaling",)

    def apply(self, item: Item, context: Context) -> None:
        for key in AUTOSCALER_STATUS:
            item.annotations.pop(key, None)
