"""Refuses a restore whose data movers could run nowhere, before it writes anything."""

from collections.abc import Iterator

from restow.model.volume_data import NOTE
from restow.sdk import Action, Context, Item, Order, Ref, RestowError, kinds
from restow.sdk.paths import dig
from restow.sdk.policies import policy_for


class PlacementCheck(Action):
    """Checks that some node can run each data mover that the restore will need."""

    name = "check-placement"
    order = Order.CHECK
    resources = (kinds.CLAIMS,)
    restore_only = True

    def idle(self, context: Context) -> str | None:
        if not context.online:
            return "the target is not a cluster"
        return None if context.spec.restore_volumes else "volumes are not restored"

    def prepare(self, context: Context) -> None:
        faults = _faults(context)
        if faults and not context.preview:
            advice = f"See `restow placement`. To go ahead all the same: --disable-actions {self.name}"
            raise RestowError("\n".join([*faults, advice]))
        for fault in faults:
            context.warn("no-node-qualifies", fault)

    def apply(self, item: Item, context: Context) -> None:
        """All its work comes before the first item."""


def _faults(context: Context) -> list[str]:
    if not (systems := dict(_downloads(context))):
        return []

    from restow.datapath.placement.outlook import Outlook  # Most restores move no data.

    try:
        return list(Outlook(context).faults(systems))
    except RestowError as error:  # What cannot be seen or read is no ground for a refusal.
        context.warn("placement-unchecked", f"there is no telling whether data movers can run: {error}")
        return []


def _downloads(context: Context) -> Iterator[tuple[Ref, str]]:
    """Each claim that Velero's own mover is to fill, and the operating system that it needs."""
    for ref in context.saved_refs(kinds.CLAIMS):
        data = context.saved_notes(ref).get(NOTE)
        is_moved = dig(data, "method") == "moved" and dig(data, "driver") in (None, "velero")
        is_there = dig(data, "snapshot") and not dig(data, "fault")
        if is_moved and is_there and context.restores(ref) and not _stays(ref, context):
            yield ref, dig(data, "details", "os") or "linux"


def _stays(claim: Ref, context: Context) -> bool:
    """A claim that is in the target already keeps its data."""
    live = context.live(claim._replace(namespace=context.spec.target_namespace(claim.namespace)))
    replaced = "delete-claims" in context.spec.allow and policy_for(kinds.CLAIMS, context) == "recreate"
    return bool(live) and not replaced
