"""A rule on a controller's template does not reach the Pods and ReplicaSets that are restored before it."""

from collections import defaultdict
from functools import cached_property

from restow.sdk import Context, Item, Ref, kinds
from restow.sdk.diff import listing
from restow.sdk.paths import dig
from restow_actions.relatives import controller_of


class Offspring:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._ruled: set[Ref] = set()

    def check(self, item: Item) -> None:
        """Takes each item after its rules."""
        pointers = item.notes.get("ruled", ())
        if not pointers or item.resource not in kinds.PAUSABLE or self._context.spec.paused:
            return
        self._ruled.add(item.ref)
        if any(pointer.startswith(("/spec/template", "/spec/replicas")) for pointer in pointers):
            running = self._running[item.ref._replace(resource=item.resource)]
            if missed := [
                str(ref) for ref in running if ref not in self._ruled and self._context.restores(ref)
            ]:
                message = f"no rule changed {listing(missed)}, which run as they were until it replaces them"
                item.warn("rule-missed-pods", f"{message}. Exclude pods and replicasets, or use --paused")

    @cached_property
    def _running(self) -> dict[Ref | None, list[Ref]]:
        """By their controller."""
        context, running = self._context, defaultdict(list)
        for ref in (*context.saved_refs(kinds.PODS), *context.saved_refs(kinds.REPLICA_SETS)):
            if dig(saved := context.saved(ref), "spec", "replicas") != 0:
                running[controller_of(saved, ref.namespace, context)].append(ref)
        return running
