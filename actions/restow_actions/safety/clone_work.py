"""Keeps a clone from doing its original's work a second time."""

from restow import kinds
from restow.kinds.one_off import is_scheduled
from restow.sdk import Context, Item, Obj, dig
from restow_actions.pause import PausingAction, is_running, pause, pause_patch
from restow_actions.related import CUSTOM, controller_of, refuse
from restow_actions.safety.originals import CloneCheck, is_clone, is_live, source_of
from restow_actions.safety.shares import SHARED, written_shares

_WROTE_TO_SHARES = "it wrote to the original's storage"


class ClonePause(CloneCheck, PausingAction):
    """Pauses a clone's CronJobs, Jobs, schedules and GitOps objects, and what wrote to shared storage."""

    name = "clone-pause"
    resources = (*kinds.PAUSABLE, CUSTOM)

    def apply(self, item: Item, context: Context) -> None:
        if (
            not is_clone(item, context)
            or not (why := _why_paused(item, context))
            or is_running(item, context)
        ):
            return
        if not (patch := pause_patch(item, context)):
            if any(warning.code == SHARED for warning in item.warnings):  # Read-only, it is harmless.
                item.warn("not-paused", f"{why}, and restow knows no way to pause it")
            else:
                refuse(item, "clone-unsafe", f"{why}, and restow knows no way to pause it", context)
        elif context.drill and why == _WROTE_TO_SHARES and not is_scheduled(item.body):
            pause(item, patch, context)
            item.warn("not-drilled", f"{why}, so it is paused, and the drill proves nothing of it")
        else:
            message = f"{why}, so it is paused until `restow resume`"
            self.pause_with_warning(item, patch, context, "clone-paused", message)


def pauses_pod(namespace: str, pod: Obj | None, context: Context) -> bool:
    """Tells whether this Pod of the backup belongs to a clone, and will not start with the restore."""
    if ClonePause.name in context.spec.disabled_actions or not is_live(
        source_of(namespace, context), context
    ):
        return False
    writes = SHARED not in context.spec.allow and any(written_shares(dig(pod, "spec") or {}, context))
    return writes or _is_of_a_job(pod, namespace, context)


def _why_paused(item: Item, context: Context) -> str:
    facts, namespace = context.profiles.of(item.resource), item.ref.namespace
    if facts.gitops:
        return "it could apply manifests to the original's namespace"
    if any(warning.code == SHARED for warning in item.warnings):
        return _WROTE_TO_SHARES
    is_job = item.resource == kinds.JOBS or _is_of_a_job(item.held, namespace, context)
    return (
        "it would repeat the original's work"
        if is_job or is_scheduled(item.body) or facts.clone.paused
        else ""
    )


def _is_of_a_job(pod: Obj | None, namespace: str, context: Context) -> bool:
    controller = controller_of(pod, namespace, context)
    return bool(controller and controller.resource == kinds.JOBS)
