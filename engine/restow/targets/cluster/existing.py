"""Applies the existing-resource policy to an item that is in the cluster already."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from restow import kinds
from restow.kinds.apis import Api
from restow.kinds.assigned import with_assigned
from restow.kinds.diff import differences, is_zero
from restow.kinds.profiles import profiles_of
from restow.kube.client import Client, Reply
from restow.kube.errors import ApiError
from restow.model.errors import ItemError, listing
from restow.model.objects import Obj, Ref
from restow.model.result import Change, Outcome
from restow.model.spec import Policy
from restow.run.target import Written
from restow.sdk import Item
from restow.targets.cluster.edits import content
from restow.targets.cluster.recreate import Recreator
from restow.targets.cluster.session import Session, report_pruning
from restow.volumes.kept import scaled_away

# No server defaults a key of these maps, so one that only the live object has is a difference.
_USER_DATA = ("/data", "/binaryData", "/metadata/labels", "/metadata/annotations")


class _LiveDiff(NamedTuple):
    """How a live object differs from the backup's, apart from what the API server fills in."""

    changes: list[Change]
    refusal: ApiError | None = None  # Why the server would not update one to the other.
    trial: Reply | None = None  # What it would make of the backup's, if it had to be asked.


class ExistingObjectPolicy:
    """Compares an item with the live object, and leaves, updates or recreates that."""

    def __init__(self, session: Session, recreator: Recreator) -> None:
        self._session, self._recreator = session, recreator
        self._spec = session.run.spec
        self._policy_for = cache(session.run.policy_for)
        self._unconfirmed: set[Ref] = set()  # Items whose update may have gone through, with its reply lost.

    def reconcile(self, item: Item, api: Api, live: Obj, collides: bool) -> Written:
        """Applies the policy. `collides` says that another item of this restore became the live object."""
        is_dependency = self._spec.with_dependencies and item.ref in self._session.run.plan.needed
        policy = "none" if item.keep_live or collides or is_dependency else self._policy_for(item.resource)
        body = item.merge(content(live), policy != "none") if item.merge else item.body
        drop_rules = profiles_of(self._spec.profiles).of(item.resource).drop
        desired = with_assigned(item.resource, body, live, drop_rules, undoing=bool(self._session.undoing))
        found = _compare(self._session.client, api, desired, live)
        written = Written(Outcome.UNCHANGED, api.ref_of(live))
        if "status" in item.body and policy != "none" and not found.changes:
            return self._update_status(item, api, live, written)
        findings, traits = self._session.findings_of(item), kinds.traits_of(item.resource)
        findings.changes = found.changes or findings.changes
        if not found.changes:
            written.outcome = Outcome.UPDATED if item.ref in self._unconfirmed else Outcome.UNCHANGED
            if found.trial:  # It is the same only because the server would drop what differs.
                report_pruning(item, desired, found.trial._replace(warnings=[]), findings)
        elif item.merge:
            written.outcome = self._update(item, api, desired, live, found)
        elif policy == "none":
            self._leave(item, written, found, collides)
        elif policy == "recreate" and self._permits(traits.delete_needs):
            self._session.view.check_seen(written.destination)
            self._recreator.begin(item, api, live)
            written.outcome, written.reason = Outcome.UPDATED, "recreated"
        else:
            written.outcome = self._update(item, api, desired, live, found, policy)
        return written

    def _update_status(self, item: Item, api: Api, live: Obj, written: Written) -> Written:
        """Updates a status that was asked for and differs. A status subresource is left to a task."""
        found = differences(live.get("status") or {}, item.body["status"], "/status")
        if changes := [Change("live", *change) for change in found if not all(map(is_zero, change[1:]))]:
            self._session.findings_of(item).changes, written.outcome = changes, Outcome.UPDATED
            self._session.save_for_undo("update", {written.destination: live}, status=True)
            if not api.has_status:
                desired = content(live) | {"status": item.body["status"]}
                self._session.update(item, api, _as_update(desired, live))
        return written

    def _leave(self, item: Item, written: Written, found: _LiveDiff, collides: bool) -> None:
        paths = listing([change.path for change in found.changes])
        if collides and not kinds.traits_of(item.resource).mergeable:
            message = f"another item has become {written.destination}, and differs in {paths}"
            raise ItemError("collision", message)
        written.outcome, written.reason = Outcome.SKIPPED, "exists"
        written.message = f"the live object was left as it is; it differs in {paths}"
        self._session.warn(item, "differs", f"the live object differs from the backup's in {paths}")

    def _update(
        self, item: Item, api: Api, desired: Obj, live: Obj, found: _LiveDiff, policy: Policy = "update"
    ) -> Outcome:
        paths = listing([change.path for change in found.changes])
        traits = kinds.traits_of(item.resource)
        if not self._permits(traits.update_needs):
            message = f"changing it needs --allow {traits.update_needs}"
            raise ItemError("needs-opt-in", f"the live object differs in {paths}, and {message}")
        if found.refusal and policy == "recreate" and not found.refusal.backend_down:
            message = f"deleting it needs --allow {traits.delete_needs}"
            raise ItemError("needs-opt-in", f"{message}, and an update was refused: {found.refusal}")
        if found.refusal:
            raise ApiError(found.refusal.status, f"updating {paths} was refused: {found.refusal}")
        self._session.view.check_seen(api.ref_of(live))
        self._session.save_for_undo("update", {api.ref_of(live): live}, status="status" in item.body)
        if item.resource == kinds.STATEFUL_SETS:
            self._spare_scaled_away(item, desired, live)
        try:
            self._session.update(item, api, _as_update(desired, live))
        except ApiError as error:
            if error.maybe_applied:
                self._unconfirmed.add(item.ref)
            raise
        return Outcome.UPDATED

    def _spare_scaled_away(self, item: Item, desired: Obj, live: Obj) -> None:
        """Saves the PVCs that the StatefulSet is about to delete, and keeps their volumes."""
        session = self._session
        claims = [*filter(None, map(session.reader.find, scaled_away(desired, live)))]
        session.keep_volumes(item, claims, trial=True)
        session.save_for_undo("delete", {claim.ref: claim.body for claim in claims})
        if not session.dry_run:
            session.keep_volumes(item, claims)

    def _permits(self, opt_in: str) -> bool:
        return not opt_in or opt_in in self._spec.allow


def _as_update(desired: Obj, live: Obj) -> Obj:
    """Returns the body of a PUT that replaces exactly this `live`, and keeps its owners and status."""
    kept = ("uid", "resourceVersion", "generateName", "ownerReferences")
    metadata = {key: live["metadata"][key] for key in kept if key in live["metadata"]}
    status = {"status": live["status"]} if "status" in live else {}
    return {**status, **desired, "metadata": metadata | desired["metadata"]}


def _compare(client: Client, api: Api, desired: Obj, live: Obj) -> _LiveDiff:
    """Compares the two locally. Only if they differ does a dry run have the server fill in defaults."""
    ours, theirs = content(desired), content(live)
    if not any(differences(theirs, ours)):
        return _LiveDiff([])
    try:
        trial = client.request("PUT", api.path_of(live), _as_update(desired, live), {"dryRun": "All"})
    except ApiError as refusal:
        if refusal.kind == "Conflict" or refusal.status in (0, 404):
            raise
        return _LiveDiff([Change("live", *found) for found in _evident_differences(theirs, ours)], refusal)
    changes = [Change("live", *found) for found in differences(theirs, content(trial.body))]
    return _LiveDiff(changes, trial=trial)


def _evident_differences(live: Obj, ours: Obj) -> Iterator[tuple[str, Any, Any]]:
    """Yields the differences without a dry run. A field that only `live` has counts as a default."""
    for path, theirs, mine in differences(live, ours):
        if not (is_zero(theirs) and is_zero(mine)) and (mine is not None or path.startswith(_USER_DATA)):
            yield path, theirs, mine
