"""A cut-over in two steps: restore with nothing running, then resume."""

import json

from restow import kinds
from restow.kinds.pausing import apply_patch, fitting_part, joined_patches, stopped_spec, switch_in
from restow.model.errors import listing
from restow.sdk import Action, Context, Item, Obj, Ref, dig, find
from restow_actions.hooks.paused import warn_of_lost_hooks
from restow_actions.related import CUSTOM, controller_of, destination_of, outside_rule, schema_of
from restow_actions.safety.webhooks import covers

_GATES_PODS = 1, 27


class PausingAction(Action):
    """Base class of the actions that pause objects. One that has done so says how to resume them."""

    has_paused = False

    def pause_with_warning(self, item: Item, patch: Obj, context: Context, code: str, message: str) -> None:
        if pause(item, patch, context):
            self.has_paused = True
            item.warn(code, message)

    def finish(self, context: Context) -> None:
        if self.has_paused and not (context.mode.preview or context.drill):
            context.remark(f"To start what is paused: restow resume {context.spec.name}")


class Pause(PausingAction):
    """Holds workloads back, and records on each the patch with which `restow resume` starts it."""

    name = "pause"

    def configure(self, context: Context) -> None:
        self._paused = (*kinds.PAUSABLE, *context.profiles.having(lambda facts: facts.pause))
        self.resources = (*self._paused, *kinds.WEBHOOK_CONFIGURATIONS, CUSTOM)

    def idle(self, context: Context) -> str | None:
        return None if context.spec.paused else "the restore is not paused"

    def prepare(self, context: Context) -> None:
        saved = (ref for resource in kinds.PAUSABLE for ref in context.saved_refs(resource))
        self._controllers = {controller_of(context.saved(ref), ref.namespace, context) for ref in saved}

    def apply(self, item: Item, context: Context) -> None:
        if item.resource in kinds.WEBHOOK_CONFIGURATIONS:
            if _record(item, _relax(item, self._paused)):
                self.has_paused = True
        elif patch := pause_patch(item, context):
            if pause(item, patch, context):
                self._note_pause(item, context)
        elif item.ref in self._controllers or context.profiles.of(item.resource).pause:
            why = "restow knows no way to pause it, so its operator may start its workloads"
            item.warn("not-paused", f"{why}. A profile's `pause` can name one")

    def _note_pause(self, item: Item, context: Context) -> None:
        if not is_running(item, context):
            self.has_paused = True
        elif context.policy_for(item.resource) != "none":
            self.has_paused = True
            item.warn("live-paused", "it is live, and the policy has --paused stop it")


def pause_patch(item: Item, context: Context) -> Obj:
    """Returns the merge patch that stops an item. It skips a Pod that a paused controller will make."""
    facts = context.profiles.of(item.resource)
    if item.resource in kinds.PAUSABLE:
        is_pod = item.resource == kinds.PODS
        spec = _hold_pod(item, context) if is_pod else stopped_spec(item.resource, context.version)
        return dict(joined_patches(facts.pause, {"spec": spec}))
    schema = schema_of(context, item.resource, item.body["apiVersion"]) if facts.pause else None
    own, outside = fitting_part(facts.pause, item.body, schema), outside_rule(item, context)
    return own or (outside.patch if outside else {}) or reconcile_patch(item, context)


def reconcile_patch(item: Item, context: Context) -> Obj:
    """Returns the merge patch with which an operator leaves its object alone, if one is known."""
    if (known := context.profiles.of(item.resource).pause_reconcile) or item.resource in kinds.BUILT_IN:
        return known
    return switch_in(schema_of(context, item.resource, item.body["apiVersion"]))


def pause(item: Item, patch: Obj, context: Context) -> bool:
    """Applies a patch until `restow resume`. Returns False if there will be nothing to undo."""
    undo = apply_patch(item.body, patch)
    # A resumed Deployment may want another ReplicaSet than the one that ran.
    if item.resource == kinds.REPLICA_SETS and _paused_controller(item, context):
        # A Deployment copies its annotations to its ReplicaSet, which is no difference on a rerun.
        live = context.peek(destination_of(item, context))
        if copied := dig(live, "metadata", "annotations", kinds.PAUSED):
            item.annotations[kinds.PAUSED] = copied
        return False
    return _record(item, undo)


def patch_for_good(item: Item, patch: Obj) -> None:
    """Applies a patch that `restow resume` leaves in place, even if an earlier transform paused the item."""
    apply_patch(item.body, patch)
    if kinds.PAUSED in item.labels:
        _record(item, patch)


def is_running(item: Item, context: Context) -> bool:
    """Tells whether the object is live, and not paused by a restore."""
    live = context.peek(destination_of(item, context))
    return bool(live) and not dig(live, "metadata", "labels", kinds.PAUSED)


def _record(item: Item, undo: Obj) -> bool:
    if kinds.PAUSED in item.labels:  # By an earlier transform or action, which has the other values.
        undo = joined_patches(json.loads(item.annotations.get(kinds.PAUSED, "{}")), undo)
    if undo:
        item.labels[kinds.PAUSED] = "true"
        item.annotations[kinds.PAUSED] = json.dumps(undo)
    return bool(undo)


def _hold_pod(item: Item, context: Context) -> Obj:
    if controller := _paused_controller(item, context):
        warn_of_lost_hooks(item, context)
        item.skip("paused", f"{controller} makes its Pods when it is resumed")
    if context.version < _GATES_PODS or dig(item.body, "spec", "nodeName"):
        message = "this Pod cannot be held back here: restore it again without --paused"
        item.warn("pod-not-restored", message)
        item.skip("paused", message)
    gates, ours = dig(item.body, "spec", "schedulingGates") or [], {"name": kinds.PAUSED}
    return {"schedulingGates": gates if ours in gates else [*gates, ours]}


def _relax(configuration: Item, paused: tuple[str, ...]) -> Obj:
    """Has webhooks ignore failures, or one whose backend is paused would refuse the updates that start it."""
    relaxed = {}
    for hook in find(configuration.body, "webhooks/*"):
        is_in_cluster = dig(hook, "clientConfig", "service")
        in_the_way = is_in_cluster and any(covers(hook, "UPDATE", resource) for resource in paused)
        if in_the_way and hook.get("failurePolicy") != "Ignore":
            relaxed[hook.get("name")] = {"failurePolicy": hook.get("failurePolicy")}
            hook["failurePolicy"] = "Ignore"
    if relaxed:
        configuration.warn(
            "webhook-relaxed", f"until it is resumed, {listing(list(relaxed))} may be passed over"
        )
    return {"webhooks": relaxed} if relaxed else {}


def _paused_controller(item: Item, context: Context) -> Ref | None:
    owner = controller_of(item.held, item.ref.namespace, context)
    return owner if owner and owner.resource in kinds.PAUSABLE and context.restores(owner) else None
