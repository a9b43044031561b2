"""Keeps two clusters, or a clone and its original, from managing one thing outside them."""

from restow import kinds
from restow.model.notes import Notes
from restow.sdk import Context, Item, Ref, dig
from restow_actions.pause import PausingAction, is_running, patch_for_good
from restow_actions.related import CUSTOM, outside_rule, refuse
from restow_actions.safety import ClusterCheck
from restow_actions.safety.originals import SOURCE_GONE, is_clone

_MANAGES = "it manages something outside the cluster"
_OPT_IN = f"--allow {SOURCE_GONE}"


class OutsideResource(ClusterCheck, PausingAction):
    """Has an object that manages a cloud's resource come back paused or observing."""

    name = "outside-resource"
    resources = (CUSTOM,)

    def idle(self, context: Context) -> str | None:
        return "the source is gone" if SOURCE_GONE in context.spec.allow else super().idle(context)

    def apply(self, item: Item, context: Context) -> None:
        if not (rule := outside_rule(item, context)):
            return
        cloned = is_clone(item, context)
        if not cloned and (is_running(item, context) or _is_in_its_own_cluster(item, context)):
            return
        if not rule.patch:
            why = f"{_MANAGES}, which its original may still do, and it cannot be paused"
            refuse(item, "outside-unsafe", f"{why}. If the original is gone, give {_OPT_IN}", context)
        elif cloned:  # No `resume` may hand it the original's.
            patch_for_good(item, rule.patch)
            Notes(item.notes).disarmed = True
            advice = f"For one of its own, have a rule rename that thing, and give {_OPT_IN}"
            item.warn("outside-paused", f"{_MANAGES}, which it leaves to the original for good. {advice}")
        else:
            advice = f"`restow resume` or {_OPT_IN} has it take over"
            message = f"{_MANAGES}, which the source may still do. Once that is gone, {advice}"
            self.pause_with_warning(item, rule.patch, context, "outside-paused", message)


def _is_in_its_own_cluster(item: Item, context: Context) -> bool:
    """Tells whether the backup was taken of the target, which some UID of both would show."""
    namespaces = (Ref(kinds.NAMESPACES, "", name) for name in (item.ref.namespace, "kube-system") if name)
    for ref in (Ref(kinds.CRDS, "", item.resource), *namespaces):
        if (uid := dig(context.saved(ref), "metadata", "uid")) and uid == dig(
            context.peek(ref), "metadata", "uid"
        ):
            return True
    return False
