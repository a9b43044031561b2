"""Refuses a restore whose data movers could run nowhere, before it writes anything."""

import re

from restow import kinds
from restow.kinds.paths import dig
from restow.model.notes import Notes
from restow.sdk import Action, Context, Item, ItemError, Obj, Order, Ref, RestowError, Role
from restow.velero.volume_data import BUILT_IN_MOVERS

_NO_NODE = "no-node-qualifies"
_ADVICE = "See `restow placement`. If an autoscaler will add a node, give --allow no-node-qualifies"


class PlacementCheck(Action):
    """Checks that some node can run each data mover that the restore will need."""

    name = "check-placement"
    order = Order.CHECK
    role = Role.GUARD
    resources = (kinds.CLAIMS,)
    restore_only = True

    def idle(self, context: Context) -> str | None:
        if not context.mode.online:
            return "the target is not a cluster"
        return None if context.spec.restore_volumes else "volumes are not restored"

    def prepare(self, context: Context) -> None:
        self._forecast = None
        if not (context.moves_data and (systems := _downloads(context))):
            return

        from restow.nodeagent.placement.forecast import Forecast  # Most restores move no data.

        try:
            self._forecast = Forecast(context)
        except (RestowError, ItemError) as error:  # What cannot be seen or read is no ground for a refusal.
            context.warn("placement-unchecked", f"there is no telling whether data movers can run: {error}")
            return
        for fault in self._forecast.faults(systems, any_class=_rules_mention_classes(context)):
            if _NO_NODE in context.spec.allow:
                context.warn(_NO_NODE, fault)
            else:
                context.warn("precondition-missing", f"{fault}. {_ADVICE}")

    def apply(self, item: Item, context: Context) -> None:
        """Checks a PVC again, since rules and other actions may have changed its storage class."""
        if not self._forecast or not (os := _system_of_mover(item.notes)):
            return
        claim = item.ref._replace(name=item.metadata["name"])
        if not _keeps_its_data(claim, context) and (fault := self._forecast.fault_of(item.body, os)):
            if _NO_NODE not in context.spec.allow:
                item.fail(_NO_NODE, f"{fault}. {_ADVICE}")
            item.warn(_NO_NODE, fault)


def _downloads(context: Context) -> dict[Ref, str]:
    """Returns each PVC that Velero's own mover is to fill, and the operating system that it needs."""
    systems = ((ref, _system_of_mover(context.saved_notes(ref))) for ref in context.saved_refs(kinds.CLAIMS))
    return {
        ref: os for ref, os in systems if os and context.restores(ref) and not _keeps_its_data(ref, context)
    }


def _system_of_mover(notes: Obj) -> str:
    """Returns the operating system of a PVC's mover, or an empty string if it needs none."""
    data = Notes(notes).volume_data
    is_moved = dig(data, "method") == "moved" and (dig(data, "driver") or "") in BUILT_IN_MOVERS
    is_there = dig(data, "snapshot") and not dig(data, "fault")
    return (dig(data, "details", "os") or "linux") if is_moved and is_there else ""


def _rules_mention_classes(context: Context) -> bool:
    return any(re.search("storage-?class", rules.text, re.IGNORECASE) for rules in context.spec.rules)


def _keeps_its_data(claim: Ref, context: Context) -> bool:
    """Tells whether the PVC is in the target already, and will not be replaced."""
    live = context.peek(context.in_target(claim))
    replaced = "delete-claims" in context.spec.allow and context.policy_for(kinds.CLAIMS) == "recreate"
    return bool(live) and not replaced
