"""Jobs, and Pods that have ended."""

from restow.sdk import Action, Context, Item, Order, kinds
from restow.sdk.paths import dig, find, remove
from restow_actions.ecosystem.finished import ENDINGS

_UID_LABELS = ("controller-uid", "batch.kubernetes.io~1controller-uid")


class Finished(Action):
    """Skips Pods, Jobs, Workflows and the like that have ended, since they would run again."""

    name = "finished"
    order = Order.SKIP + 20
    resources = (kinds.PODS, kinds.JOBS, *ENDINGS)
    restore_only = True

    def apply(self, item: Item, context: Context) -> None:
        status = item.held.get("status")
        if ending := ENDINGS.get(item.resource):
            if ending.shows_in(status):
                item.skip("completed", "it had ended, and would run again")
            return
        if item.resource == kinds.PODS:
            if (phase := dig(status, "phase")) in ("Succeeded", "Failed"):
                item.skip("completed", f"it had ended, as {phase}")
            return
        conditions = {
            dig(found, "type") for found in find(status, "conditions/*") if dig(found, "status") == "True"
        }
        if dig(status, "completionTime") or conditions & {"Complete", "SuccessCriteriaMet"}:
            item.skip("completed", "it had completed")
        if conditions & {"Failed", "FailureTarget"} and not context.spec.rerun_failed_jobs:
            item.skip("job-failed", "it had failed; --rerun-failed-jobs runs it again")


class Job(Action):
    """Removes the old UID from a Job's labels and selector, for the server to put in the new one."""

    name = "job"
    order = Order.CLEAN
    resources = (kinds.JOBS,)

    def apply(self, item: Item, context: Context) -> None:
        if dig(item.body, "spec", "manualSelector"):  # Then nothing would put a selector back.
            return
        for labels in ("metadata/labels", "spec/selector/matchLabels", "spec/template/metadata/labels"):
            remove(item.body, *(f"{labels}/{label}" for label in _UID_LABELS))
        if not any((dig(item.body, "spec", "selector") or {}).values()):
            remove(item.body, "spec/selector")
