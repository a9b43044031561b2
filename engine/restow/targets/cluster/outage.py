"""Stops the workloads of some PVCs for a swap, and starts them again.

Each step is in the journal before it is taken. After a kill, a rerun or a rollback starts what was stopped.
"""

from collections.abc import Callable, Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from time import monotonic, sleep

from restow import kinds
from restow.backup.opening import open_backup
from restow.kinds.paths import dig, remove
from restow.kinds.pausing import apply_patch, joined_patches
from restow.kinds.profiles import profiles_of
from restow.kinds.readiness import check_for
from restow.kube.errors import ApiError, tolerating
from restow.kube.reader import Live, Reader
from restow.model.errors import ItemError, RestowError, listing
from restow.model.objects import Obj, Ref
from restow.model.result import Outcome, Result
from restow.model.spec import RestoreSpec
from restow.targets.cluster import revival
from restow.targets.cluster.claim_users import ClaimUsers, Stops, controller_of, has_ended
from restow.targets.cluster.edits import content
from restow.targets.cluster.history import JournalEntry
from restow.targets.cluster.journal import Journal
from restow.targets.cluster.undo import UndoFile
from restow.velero.restore import label_value

STOPPED_BY = (
    "restow.io/stopped-by"  # Has the restore's name, so that no other takes the pause for the usual state.
)
_PAUSE = 0.1  # Seconds between two looks. The application is down meanwhile.


@dataclass
class Outage:
    """`stopped` starts with what earlier runs have left stopped."""

    reader: Reader
    spec: RestoreSpec
    journal: Journal
    folder: Path
    stopped: dict[Ref, JournalEntry]
    cancel: Event
    _started: list[Ref] = field(default_factory=list)

    def check(self, stops: Stops) -> None:
        """Raises RestowError unless all can be paused. It changes nothing."""
        if stops.unpausable and "cannot-pause" not in self.spec.allow:
            why = "; ".join(stops.unpausable.values())
            raise RestowError(
                f"nothing was changed, as the workload could be started again during the swap: {why}. "
                "Give a --profile that has a `pause`, or stop that yourself and give --allow cannot-pause"
            )
        for ref, (live, patch) in stops.patches.items():
            other = dig(live.body, "metadata", _place_of_mark(ref), STOPPED_BY)
            if other and ref not in self.stopped and not controller_of(live):
                raise RestowError(f"the restore {other} has stopped {ref}: finish that one, or roll it back")
            try:
                self.reader.client.request("PATCH", live.path, patch, {"dryRun": "All"})
            except ApiError as error:
                raise RestowError(f"nothing was changed, as {ref} cannot be stopped: {error}") from error

    def stop(self, stops: Stops, claims: Collection[Ref]) -> None:
        """Returns once no Pod has any of the PVCs. Raises ItemError if one stays."""
        self._check_not_cancelled()
        for ref in stops.unpausable:
            self.journal.announce("stop", ref)
        for live, patch in stops.patches.values():
            self._pause(self.reader.again(live) or live, patch)
        for pod in stops.pods:
            self._save(pod)

        def pods_left() -> str:
            users = ClaimUsers(self.reader, profiles_of())
            self._check_not_cancelled()
            pods = [pod for claim in claims for pod in users.pods_of(claim)]
            for pod in (pod for pod in pods if has_ended(pod) and not pod.is_terminating):
                self._save(pod)  # It may have ended only now.
            for pod in filter(self._is_ours_to_delete, pods):
                with tolerating(404), tolerating(409):
                    self.reader.client.request("DELETE", pod.path, {"preconditions": {"uid": pod.uid}})
            return f"the Pod {listing([pod.ref.name for pod in pods])} still has it" if pods else ""

        self.until("in-use", pods_left)

    def start(self) -> list[Result]:
        """Starts all that is stopped, a manager after its object. Returns the results of what stays so."""
        failed = []
        for ref, entry in reversed([*self.stopped.items()]):
            try:
                self._start(ref, entry)
            except (ItemError, RestowError) as error:
                message = f"it is still stopped: {error}. Run the same command again"
                failed.append(Result(*ref, Outcome.FAILED, "still-stopped", message))
            else:
                self.journal.record("started", ref)
                self._started += [ref] if entry.patch or entry.saved_in else []
                del self.stopped[ref]
        return failed

    def await_ready(self) -> Iterator[Result]:
        """Yields the result of each object that was started."""
        for ref in self._started:
            try:
                self.until("not-ready", lambda: "" if self.cancel.is_set() else self._lacks(ref))  # noqa: B023
            except ItemError as error:
                yield Result(*ref, Outcome.FAILED, error.reason, f"it was started again, but {error}")
            else:
                yield Result(*ref, Outcome.UPDATED, "restarted")

    def until(self, code: str, lacks: Callable[[], str]) -> None:
        """Waits until nothing is lacking, or raises ItemError after --resource-timeout."""
        began, limit = monotonic(), self.spec.resource_timeout
        while why := lacks():
            if (waited := monotonic() - began) > limit:
                raise ItemError(code, f"after {limit:g}s (--resource-timeout), {why}")
            sleep(min(_PAUSE + waited / 50, 1.0))

    def _check_not_cancelled(self) -> None:
        if self.cancel.is_set():
            raise ItemError("interrupted", "interrupted before the swap; run the same command again")

    def _is_noted(self, live: Live) -> bool:
        return live.ref in self.stopped and self.stopped[live.ref].uid == live.uid

    def _pause(self, live: Live, patch: Obj) -> None:
        mark = {_place_of_mark(live.ref): {STOPPED_BY: label_value(self.spec.name)}}
        patch = joined_patches(patch, {"metadata": mark})
        if not self._is_noted(live):
            undo = apply_patch(deepcopy(live.body), patch)
            self._note(live, patch=patch, undo=undo)
        self._patch(live.path, live.uid, patch)

    def _save(self, pod: Live) -> None:
        """Saves a Pod that nothing would make again."""
        if not self._is_noted(pod) and (has_ended(pod) or not controller_of(pod)):
            (undo := UndoFile(self.folder, self.spec.name, self.journal.shared)).save({pod.ref: pod.body})
            assert undo.path
            self._note(pod, savedIn=undo.path.name)

    def _note(self, live: Live, **details: object) -> None:
        self.journal.announce("stop", live.ref, uid=live.uid, **details)
        entry = {"op": "stop", "ref": live.ref, "uid": live.uid, **details}
        self.stopped[live.ref] = JournalEntry.model_validate(entry)

    def _is_ours_to_delete(self, pod: Live) -> bool:
        """Tells whether its controller leaves it there. A StatefulSet does while other Pods are unready."""
        owner = controller_of(pod)
        if pod.is_terminating or not owner or has_ended(pod):
            return not pod.is_terminating and self._is_noted(pod)
        api = self.reader.kind(owner["apiVersion"], owner["kind"])
        if not api or api.resource != kinds.STATEFUL_SETS:
            return not (api and api.resource in kinds.PAUSABLE)
        live = self.reader.get(api, pod.ref.namespace, owner["name"]) or {}
        has_seen = dig(live, "status", "observedGeneration") == dig(live, "metadata", "generation")
        return has_seen and not dig(live, "spec", "replicas")

    def _start(self, ref: Ref, entry: JournalEntry) -> None:
        if entry.saved_in:
            with open_backup(self.folder / entry.saved_in) as undo:
                self._make_again(ref, undo.load(ref))
        elif entry.undo and (live := self.reader.find(ref)) and live.uid == entry.uid:
            self._patch(live.path, live.uid, entry.undo)

    def _make_again(self, ref: Ref, old: Obj) -> None:
        api = self.reader.api(kinds.PODS)
        assert api
        if not has_ended(Live.of(api, old)):
            self.until("terminating", lambda: "the old Pod has not gone" if self._is_going(ref) else "")
            remove(body := content(revival.to_create(kinds.PODS, old)), "spec/nodeName")
            body["metadata"]["ownerReferences"] = old["metadata"].get("ownerReferences")
            with tolerating(409):
                self.reader.client.request("POST", api.path(ref.namespace), body)

    def _is_going(self, ref: Ref) -> bool:
        return bool((live := self.reader.find(ref)) and live.is_terminating)

    def _patch(self, path: str, uid: str, patch: Obj) -> None:
        self.reader.client.request("PATCH", path, joined_patches(patch, {"metadata": {"uid": uid}}))

    def _lacks(self, ref: Ref) -> str:
        """Says why an object is not ready. A Job may run for as long as it likes."""
        check = ref.resource != kinds.JOBS and check_for(ref.resource, profiles_of(self.spec.profiles))
        live = self.reader.find(ref) if check else None
        return check(live.body, lambda resource, name: None) if check and live else ""


def _place_of_mark(ref: Ref) -> str:
    """A Deployment copies its annotations to its ReplicaSet, and many an operator its labels to its Pods."""
    return "labels" if ref.resource == "deployments.apps" else "annotations"
