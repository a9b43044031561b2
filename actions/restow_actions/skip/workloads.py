"""Work that would run twice: what had ended, and what a controller makes anyway."""

from restow.sdk import Action, Context, Item, Obj, Ref, dig, find, kinds
from restow_actions.ecosystem.finished import ENDINGS
from restow_actions.hooks.action import has_hooks
from restow_actions.related import controller_of, gets_volume_data, in_target


class ControlledWorkload(Action):
    """Skips a Job's Pods, and Pods and ReplicaSets whose controller is live: they would run twice."""

    name = "controlled-workload"
    resources = (kinds.PODS, kinds.REPLICA_SETS)
    restore_only = True
    stateless = True

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        owners = saved["metadata"].get("ownerReferences") or ()
        return not context.online and all(owner["kind"] != "Job" for owner in owners)

    def apply(self, item: Item, context: Context) -> None:
        if not (controller := controller_of(item.held, item.ref.namespace, context)):
            return
        if item.resource == kinds.PODS and _carries_data_or_hooks(item, context):
            return
        if controller.resource == kinds.JOBS:
            item.skip("job-pod", f"the Job {controller.name} makes its own Pods")
        if live := _live_controller(controller, context):
            if not context.live(in_target(item.ref, context)):
                item.skip("controller-live", f"{live} is live, and makes its own")
            item.keep_live = True  # It is the controller's to change.


def _carries_data_or_hooks(pod: Item, context: Context) -> bool:
    """The Pod that a controller makes would have neither."""
    return gets_volume_data(pod, context) or has_hooks(pod, context)


def _live_controller(controller: Ref, context: Context) -> Ref | None:
    """A ReplicaSet that is missing stays so under a live Deployment, and its Pods with it."""
    chain = [controller]
    if controller.resource == kinds.REPLICA_SETS:
        chain += filter(None, [controller_of(context.saved(controller), controller.namespace, context)])
    in_place = (in_target(ref, context) for ref in chain)
    return next((ref for ref in in_place if (found := context.live(ref)) and not _is_ending(found)), None)


def _is_ending(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


class Finished(Action):
    """Skips Pods, Jobs, Workflows and the like that have ended, since they would run again."""

    name = "finished"
    resources = (kinds.PODS, kinds.JOBS, *ENDINGS)
    restore_only = True
    stateless = True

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
