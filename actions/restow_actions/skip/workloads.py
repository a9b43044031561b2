"""Work that would run twice: what had ended, and what a controller makes anyway."""

from collections.abc import Iterator

from restow import kinds
from restow.kinds import one_off
from restow.kinds.readiness import true_conditions
from restow.model.notes import Notes
from restow.sdk import Action, Context, Item, Obj, Ref, Role, dig
from restow_actions.hooks.action import note_matches
from restow_actions.hooks.definitions import has_hooks
from restow_actions.pods import claims_of
from restow_actions.related import (
    controller_of,
    dependents_in_backup,
    gets_volume_data,
    in_target,
    outside_rule,
)

_FAILED = {"Failed", "FailureTarget"}


class ControlledWorkload(Action):
    """Skips a Job's Pods, and Pods, ReplicaSets and Jobs whose controller is live: they would run twice."""

    name = "controlled-workload"
    role = Role.GUARD
    in_rollback = True
    resources = (kinds.PODS, kinds.REPLICA_SETS, kinds.JOBS)
    restore_only = True
    stateless = True

    def prepare(self, context: Context) -> None:
        """Looks for live CronJobs before any write, since they are written beside their Jobs."""
        jobs = dependents_in_backup(context, kinds.JOBS) if context.mode.online else {}
        for controller in jobs:
            if controller and controller.resource == kinds.CRON_JOBS:
                context.peek(in_target(controller, context))

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        owners = saved["metadata"].get("ownerReferences") or ()
        return not context.mode.online and all(owner["kind"] != "Job" for owner in owners)

    def apply(self, item: Item, context: Context) -> None:
        if not (controller := controller_of(item.held, item.ref.namespace, context)):
            return
        if item.resource == kinds.JOBS:
            if cron_job := _live_cron_job(item.whole(), item.ref.namespace, context):
                _leave(item, f"it was running during the backup, and {cron_job} has gone on since", context)
            return
        if controller.resource == kinds.JOBS:
            is_old_run = _live_cron_job(context.saved(controller), item.ref.namespace, context)
            if is_old_run or not carries_data_or_hooks(item, context):
                item.skip("job-pod", f"the Job {controller.name} makes its own Pods")
        if item.resource == kinds.PODS and carries_data_or_hooks(item, context):
            _skip_if_surplus(item, controller, context)
        elif live := _live_controller(controller, context):
            _leave(item, f"{live} is live, and makes its own", context)


def _leave(item: Item, why: str, context: Context) -> None:
    if not context.live(in_target(item.ref, context)):
        item.skip("controller-live", why)
    item.keep_live = True  # It is the controller's to change.


def _skip_if_surplus(pod: Item, controller: Ref, context: Context) -> None:
    """Skips a Pod that its live controller has replaced. That would delete it, perhaps amid its hooks."""
    if controller.resource in (kinds.STATEFUL_SETS, kinds.JOBS) or controller.resource not in kinds.PAUSABLE:
        return
    running = next(
        (ref for ref in _live_controllers(controller, context) if _has_pods(context.live(ref))), None
    )
    if not running or context.live(in_target(pod.ref, context)):
        return
    if has_hooks(pod, context):
        note_matches(pod, context)
        pod.warn("hook-not-run", f"the Pods of the live {running} do not get its hooks")
    volumes = Notes(pod.notes).volume_data if gets_volume_data(pod, context) else None
    if scratch := [name for name in volumes or () if name not in claims_of(pod.body)]:
        pod.warn(
            "scratch-not-restored",
            f"the Pods of the live {running} do not get its files in {', '.join(scratch)}",
        )
    pod.skip("controller-live", f"{running} is live, and has Pods of its own")


def _has_pods(workload: Obj | None) -> bool:
    return any(dig(workload, "status", key) for key in ("replicas", "currentNumberScheduled"))


def carries_data_or_hooks(pod: Item, context: Context) -> bool:
    """Tells whether a Pod has volume data or hooks, which its controller's new Pod would lack."""
    return gets_volume_data(pod, context) or has_hooks(pod, context)


def _live_cron_job(job: Obj | None, namespace: str, context: Context) -> Ref | None:
    """Returns the live CronJob of a Job, unless the Job was suspended or had failed."""
    controller = controller_of(job, namespace, context)
    if not controller or controller.resource != kinds.CRON_JOBS:
        return None
    is_waiting = dig(job, "spec", "suspend") and not dig(job, "metadata", "labels", kinds.PAUSED)
    has_failed = true_conditions(job) & _FAILED
    return None if is_waiting or has_failed else _live_controller(controller, context)


def _live_controller(controller: Ref, context: Context) -> Ref | None:
    return next(_live_controllers(controller, context), None)


def _live_controllers(controller: Ref, context: Context) -> Iterator[Ref]:
    """Yields the controller if it is live, and then a ReplicaSet's live Deployment."""
    chain = [controller]
    if controller.resource == kinds.REPLICA_SETS:
        chain += filter(None, [controller_of(context.saved(controller), controller.namespace, context)])
    in_place = (in_target(ref, context) for ref in chain)
    return (ref for ref in in_place if (found := context.live(ref)) and not _is_ending(found))


def _is_ending(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


class Finished(Action):
    """Skips Pods, Jobs, Workflows and the like that have ended, since they would run again."""

    name = "finished"
    role = Role.SKIP
    in_rollback = True
    restore_only = True
    stateless = True

    def configure(self, context: Context) -> None:
        one_offs = (f"*{word}s.*.*" for word in one_off.WORDS)
        self.resources = (kinds.PODS, kinds.JOBS, *context.profiles.skipped_as("completed"), *one_offs)

    def apply(self, item: Item, context: Context) -> None:
        status = item.held.get("status")
        if why := context.profiles.why_skipped("completed", item.resource, item.ref.namespace, item.whole()):
            item.skip("completed", why)
        if _is_left_to_the_general_rule(item, context) and (why := one_off.why_ended(item.whole())):
            item.skip("completed", f"it had ended, and would run again: {why}")
        if item.resource == kinds.PODS and (phase := dig(status, "phase")) in ("Succeeded", "Failed"):
            item.skip("completed", f"it had ended, as {phase}")
        if item.resource != kinds.JOBS:
            return
        conditions = true_conditions(item.held)
        if dig(status, "completionTime") or conditions & {"Complete", "SuccessCriteriaMet"}:
            item.skip("completed", "it had completed")
        if conditions & _FAILED and not context.spec.rerun_failed_jobs:
            item.skip("job-failed", "it had failed; --rerun-failed-jobs runs it again")


def _is_left_to_the_general_rule(item: Item, context: Context) -> bool:
    """Tells whether no profile speaks of the end of this work. A cloud's job is only a definition of one."""
    facts = context.profiles.of(item.resource)
    is_profiled = facts.long_lived or any(rule.reason == "completed" for rule in facts.skip)
    return not (item.resource in kinds.BUILT_IN or is_profiled or outside_rule(item, context))
