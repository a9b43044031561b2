"""What to do when an item is in the cluster already."""

from functools import cache, partial

from restow.kube.errors import ApiError
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref
from restow.model.result import Change, Outcome
from restow.model.spec import Permission, Policy
from restow.sdk import Item, kinds
from restow.sdk.apis import Api
from restow.sdk.diff import differences, is_zero, listing
from restow.sdk.policies import policy_for
from restow.sdk.target import Written
from restow.targets.cluster.assigned import with_assigned
from restow.targets.cluster.comparison import Comparison, as_update, compare, content
from restow.targets.cluster.pruning import report_pruning
from restow.targets.cluster.recreate import Recreator
from restow.targets.cluster.session import Session, destination_of

# Each of these takes other things with it: objects, fields or data.
GUARDED_DELETES: dict[str, Permission] = {
    kinds.NAMESPACES: "delete-namespaces",
    kinds.CRDS: "delete-crds",
    kinds.VOLUMES: "delete-volumes",
    kinds.CLAIMS: "delete-claims",
}
GUARDED_UPDATES: dict[str, Permission] = {kinds.CRDS: "update-crds"}


class Existing:
    def __init__(self, session: Session, recreator: Recreator) -> None:
        self._session, self._recreator = session, recreator
        self._spec = session.run.spec
        self._policy_for = cache(partial(policy_for, context=session.run))
        self._unconfirmed: set[Ref] = set()  # Items whose update may have gone through, with its reply lost.

    def reconcile(self, item: Item, api: Api, live: Obj, rival: bool) -> Written:
        """`rival` says that the live object is another item of this restore, mapped to the same name."""
        policy = "none" if item.keep_live or rival else self._policy_for(item.resource)
        body = item.merge(content(live), policy != "none") if item.merge else item.body
        desired = with_assigned(item.resource, body, live)
        found = compare(self._session.client, api, desired, live)
        written = Written(Outcome.UNCHANGED, destination_of(api, live))
        if "status" in item.body and policy != "none" and not found.changes:
            return self._update_status(item, api, live, written)
        item.live_changes = found.changes or item.live_changes
        if not found.changes:
            written.outcome = Outcome.UPDATED if item.ref in self._unconfirmed else Outcome.UNCHANGED
            if found.trial:  # It is the same only because the server would drop what differs.
                report_pruning(item, desired, found.trial._replace(warnings=[]))
        elif item.merge:
            written.outcome = self._update(item, api, desired, live, found)
        elif policy == "none":
            self._leave(item, written, found, rival)
        elif policy == "recreate" and self._permits(GUARDED_DELETES, item):
            self._recreator.begin(item, api, live)
            written.outcome, written.reason = Outcome.UPDATED, "recreated"
        else:
            written.outcome = self._update(item, api, desired, live, found, policy)
        return written

    def _update_status(self, item: Item, api: Api, live: Obj, written: Written) -> Written:
        """The status is a difference only where it was asked for. A subresource is written by a task."""
        found = differences(live.get("status") or {}, item.body["status"], ("status",))
        if changes := [Change("live", *change) for change in found if not all(map(is_zero, change[1:]))]:
            item.live_changes, written.outcome = changes, Outcome.UPDATED
            self._session.save_for_undo({written.destination: live})
            if not api.has_status:
                self._session.update(
                    item, api, as_update(content(live) | {"status": item.body["status"]}, live)
                )
        return written

    def _leave(self, item: Item, written: Written, found: Comparison, rival: bool) -> None:
        paths = listing([change.path for change in found.changes])
        if rival and item.resource != kinds.NAMESPACES:
            raise ItemError(
                "collision", f"another item has become {written.destination}, and differs in {paths}"
            )
        written.outcome, written.reason = Outcome.SKIPPED, "exists"
        written.message = f"the live object was left as it is; it differs in {paths}"
        item.warn("differs", f"the live object differs from the backup's in {paths}")

    def _update(
        self, item: Item, api: Api, desired: Obj, live: Obj, found: Comparison, policy: Policy = "update"
    ) -> Outcome:
        paths = listing([change.path for change in found.changes])
        if not self._permits(GUARDED_UPDATES, item):
            flag = f"--allow {GUARDED_UPDATES[item.resource]}"
            raise ItemError(
                "needs-opt-in", f"the live object differs in {paths}, and changing it needs {flag}"
            )
        if found.refusal and policy == "recreate" and not found.refusal.backend_down:
            flag = f"--allow {GUARDED_DELETES[item.resource]}"
            raise ItemError(
                "needs-opt-in", f"deleting it needs {flag}, and an update was refused: {found.refusal}"
            )
        if found.refusal:
            raise ApiError(found.refusal.status, f"updating {paths} was refused: {found.refusal}")
        self._session.save_for_undo({destination_of(api, live): live})
        try:
            self._session.update(item, api, as_update(desired, live))
        except ApiError as error:
            if error.maybe_applied:
                self._unconfirmed.add(item.ref)
            raise
        return Outcome.UPDATED

    def _permits(self, guards: dict[str, Permission], item: Item) -> bool:
        return item.resource not in guards or guards[item.resource] in self._spec.allow
