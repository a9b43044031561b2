"""Replaces the volumes of live PVCs. The application is down only for the swap, however large they are.

New volumes are filled and verified through PVCs of their own. Then the workloads stop, each PVC is made again
on its new volume, and the workloads start. The journal has each step before it is taken.
"""

from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from hashlib import sha256
from time import monotonic

from restow import kinds
from restow.kinds.assigned import without_assigned
from restow.kinds.paths import dig, find, remove
from restow.kube.errors import ApiError, tolerating
from restow.kube.reader import Live
from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, Ref
from restow.model.result import NOT_DONE, Notice, Outcome, RestoredVolume, Result, Summary
from restow.run.runner import PreparedRun
from restow.run.target import Target
from restow.sdk import NotYet
from restow.targets.cluster.claim_users import ClaimUsers, Stops
from restow.targets.cluster.edits import content
from restow.targets.cluster.journal import Journal
from restow.targets.cluster.outage import Outage
from restow.targets.cluster.undo import UndoFile
from restow.velero.restore import stamp
from restow.velero.volume_data import PENDING, VolumeData
from restow.volume_restore.request import SavedClaim, backup_of, blank_claim
from restow.volume_restore.session import VolumeSession
from restow.volumes.kept import POLICY, KeptVolumes, kept_text, old_policy, stake_text


class InPlace:
    """Checks all that it can when it is made, and changes nothing until `run`."""

    def __init__(self, session: VolumeSession, claims: list[SavedClaim], stack: ExitStack) -> None:
        self._session, self._reader = session, session.reader
        session.carry_on([claim.destination for claim in claims], "swap")
        record, name = session.record, session.spec.name
        self._claims = {claim.destination: claim for claim in claims}
        self._due = [ref for ref in self._claims if ref not in record.swapped or ref in record.unfinished]
        self._new_volumes = {
            ref: record.unfinished[ref].volume for ref in record.unfinished.keys() & self._due
        }
        self._volumes, self._undo = (
            KeptVolumes(self._reader, name, session.dry_run),
            UndoFile(session.folder, name, session.target.shared),
        )
        self._before: dict[Ref, Live] = {}  # The PVCs as they were before their workloads stopped.
        self._warnings: dict[Ref, list[Notice]] = {ref: [] for ref in self._claims}
        self._outage = Outage(
            self._reader, session.spec, Journal(), session.folder, record.stopped, session.options.cancel
        )
        for ref in self._due:
            self._check(ref)
        stops = self._checked_stops()
        self._staged = {self._staging(ref): ref for ref in self._due if not self._new_volumes.get(ref)}
        self._filling = self._prepare_filling(stack) if self._staged else None
        self.target: Target = session.target
        self.destination = session.target.destination
        self.preview = session.preview(self._claims, (*map(self._stake, self._due), *stops.lines()))
        if self._filling:
            self.preview = replace(self.preview, warnings=self._filling.preview.warnings)

    def run(self) -> Summary:
        session, began = self._session, monotonic()
        if session.options.confirm and not session.options.confirm(self.preview):
            raise RestowError("not confirmed; nothing was written")
        with session.journal() as journal:
            for ref in self._staged.values():
                journal.announce("swap", ref)
        summary = (
            self._filling.run() if self._filling else Summary(self.preview, [], [*self.preview.warnings])
        )
        with session.journal() as self._outage.journal:  # Journals are read in the order in which they began.
            results = self._unfilled(summary) or (
                self._previewed() if session.dry_run else self._swap(summary)
            )
        summary.preview, summary.seconds = self.preview, monotonic() - began
        swapped = {each.ref for each in results if each.reason == "swapped" and not session.dry_run}
        summary.volumes = [_restored(claim) for ref, claim in self._claims.items() if ref in swapped]
        return session.finish(summary, results)

    def _prepare_filling(self, stack: ExitStack) -> PreparedRun:
        session = self._session
        backup = backup_of({ref: self._to_fill(ref) for ref in self._staged}, session.backup)
        quiet = replace(session.options, confirm=None, on_result=None, done=None)
        return stack.enter_context(session.prepare(stack.enter_context(closing(backup)), quiet))

    def _check(self, ref: Ref) -> None:
        session, live, volume = self._session, self._reader.find(ref), self._new_volumes.get(ref)
        if "Pod" in find(live.body if live else self._claims[ref].body, "metadata/ownerReferences/*/kind"):
            raise RestowError(
                f"{ref} is deleted with its Pod, so it cannot be swapped: give --into, or paths"
            )
        if made := self._reader.find(Ref(kinds.VOLUMES, "", volume) if volume else self._staging(ref)):
            session.request.check_made_as_asked(made.body, f"run `restow rollback {session.spec.name}` first")

    def _checked_stops(self) -> Stops:
        known = self._session.record.pauses
        stops = (
            ClaimUsers(self._reader, self._session.profiles, known).stops(self._due) if self._due else Stops()
        )
        self._outage.check(stops)
        return stops

    def _staging(self, ref: Ref) -> Ref:
        """Returns the PVC through which a new volume is filled. No workload has a use for its name."""
        digest = sha256(f"{self._session.spec.name}/{ref.name}".encode()).hexdigest()[:8]
        return ref._replace(name=f"{ref.name[:40].rstrip('.-')}-restow-{digest}")

    def _to_fill(self, staging: Ref) -> tuple[Obj, VolumeData, Obj]:
        session, ref = self._session, self._staged[staging]
        claim, live = self._claims[ref], self._reader.find(ref)
        data, like = claim.data, live.body if live else claim.body
        if live and (volume := self._try_keeping(live)):
            policy = old_policy(volume.body) or volume.body["spec"][POLICY]
            data = data._replace(settings=data.settings | {"reclaimPolicy": policy})
        placement = ClaimUsers(self._reader, session.profiles).placement(ref, session.names_in(ref.namespace))
        for key in ("near", "apart"):  # A volume that is replaced too counts where its new one is.
            others = (ref._replace(name=name) for name in placement.get(key, ()))
            placement[key] = [(self._staging(each) if each in self._due else each).name for each in others]
        return blank_claim(staging, like, claim.body, session.request, session.profiles), data, placement

    def _try_keeping(self, claim: Live) -> Live | None:
        """Returns the PVC's volume, after dry runs of what the swap will do to both."""
        try:
            self._reader.client.request("DELETE", claim.path, query={"dryRun": "All"})
            return self._volumes.keep_for(claim.body, trial=True)
        except ItemError as error:
            raise RestowError(f"nothing was changed, as {claim.ref} cannot be replaced: {error}") from error

    def _stake(self, ref: Ref) -> str:
        live = self._reader.find(ref)
        return stake_text(live.body, "gets a new volume") if live else f"{ref} is made on a new volume"

    def _unfilled(self, summary: Summary) -> list[Result]:
        """Returns a failure for every PVC if any new volume lacks its data, since they swap together."""
        filled = {self._staged[each.ref]: each for each in summary.results if each.ref in self._staged}
        for ref, result in filled.items():
            self._warnings[ref] += result.warnings
        failed = {ref: each for ref, each in filled.items() if each.outcome in NOT_DONE or _lacks_data(each)}
        if not failed:
            return []
        cause = next(iter(failed))
        return [
            self._result(
                ref, Outcome.FAILED, each.reason or "data-failed", f"it is as it was: {each.message}"
            )
            if (each := failed.get(ref))
            else replace(
                self._result(ref, Outcome.FAILED, "held-back", f"it swaps only with {cause}"), cause=cause
            )
            for ref in self._due
        ]

    def _previewed(self) -> list[Result]:
        return [self._swapped(ref) for ref in self._claims]

    def _swap(self, summary: Summary) -> list[Result]:
        outage, is_touched = self._outage, bool(self._outage.stopped)
        try:
            for ref in self._due:
                self._set_aside(ref)
            stops, began = self._checked_stops(), monotonic()  # Hours may have passed.
            for ref in self._due:
                self._keep_old_volume(ref)
            outage.stop(stops, self._due)
            is_touched = True
            for ref in self._due:
                self._replace(ref)
            for ref in self._due:
                outage.until("volume-not-bound", lambda: self._bind(ref))  # noqa: B023
        except (ItemError, RestowError) as error:
            return self._given_up(error, is_touched or not self._release_old_volumes())
        results = [*map(self._swapped, self._claims), *(stuck := outage.start())]
        for ref in () if stuck else self._due:
            outage.journal.record("finished", ref)
        results += outage.await_ready()
        if stops.patches or stops.pods:
            summary.stages["stop, swap and start"] = downtime = monotonic() - began
            summary.remarks.append(f"The application was down for {downtime:.1f} s.")
        return results

    def _given_up(self, error: ItemError | RestowError, is_touched: bool) -> list[Result]:
        """Starts the workloads again, unless a PVC may be missing. A StatefulSet would make an empty one."""
        reason, name = getattr(error, "reason", "cannot-pause"), self._session.spec.name
        advice = f"Its workload is stopped. Run the same command again, or `restow rollback {name}`"
        message = f"the swap did not finish: {error}. {advice}" if is_touched else f"it is as it was: {error}"
        failed = [self._result(ref, Outcome.FAILED, reason, message) for ref in self._due]
        return failed if is_touched else failed + self._outage.start()

    def _release_old_volumes(self) -> bool:
        """Gives them their reclaim policies back. Returns whether each PVC is known to be still there."""
        with suppress(ItemError, NotYet):
            found = (self._reader.again(old) for old in self._before.values())
            whole = [each for each in found if each and not each.is_terminating]
            for claim in whole:
                self._volumes.settle(claim)
            return len(whole) == len(self._before)
        return False

    def _set_aside(self, ref: Ref) -> None:
        """Frees a new volume of the PVC through which it was filled."""
        staging, journal = self._reader.find(self._staging(ref)), self._outage.journal
        if not self._new_volumes.get(ref):
            if staging and dig(staging.body, "metadata", "annotations", PENDING):
                raise ItemError("data-failed", "its new volume does not have all of its data yet")
            if not (staging and (volume := self._volumes.keep_for(staging.body))):
                raise ItemError("data-failed", "its new volume has gone")
            journal.announce("swap", ref, volume=volume.ref.name)
            self._new_volumes[ref] = volume.ref.name
        if staging:
            self._delete(staging)
            self._outage.until(
                "terminating", lambda: f"{staging.ref} stays" if self._reader.again(staging) else ""
            )
            journal.record("undone", staging.ref)
        with suppress(_NameIsTaken):
            self._create(ref, {"dryRun": "All"})

    def _keep_old_volume(self, ref: Ref) -> None:
        """Comes before the workload stops, as an operator may delete the PVCs of what it scales down."""
        live = self._reader.find(ref)
        if live and dig(live.body, "spec", "volumeName") != self._new_volumes[ref]:
            self._before[ref] = live
            self._volumes.keep_for(live.body)

    def _replace(self, ref: Ref) -> None:
        """Makes a PVC again, on its new volume. The old one is saved first, and its volume is kept."""
        journal, live = self._outage.journal, self._reader.find(ref)
        if live and dig(live.body, "spec", "volumeName") == self._new_volumes[ref]:
            return journal.written(ref, live.body)
        if live := live or self._before.get(ref):
            if volume := self._volumes.keep_for(live.body):
                self._warnings[ref].append(Notice("volume-kept", kept_text(volume, ref)))
            if not self._saved(ref):
                self._undo.save({ref: live.body})
                assert self._undo.path
                journal.announce("delete", ref, uid=live.uid, savedIn=self._undo.path.name)
            self._before[ref] = live
            self._delete(live)
            self._outage.until("terminating", lambda: "the old PVC stays" if self._reader.again(live) else "")
        if not (live or self._saved(ref)):
            journal.announce("create", ref)
        return journal.written(ref, self._create(ref))

    def _saved(self, ref: Ref) -> Obj | None:
        """Returns the PVC as an earlier run found it."""
        history = self._session.history
        return history.saved_objects().get(ref) if history else None

    def _create(self, ref: Ref, query: dict[str, str] | None = None) -> Obj:
        live = self._reader.find(ref) if query else self._before.get(ref)
        old = self._saved(ref) or (live and live.body)
        volume = self._reader.find(Ref(kinds.VOLUMES, "", self._new_volumes[ref]))
        if not volume:
            raise ItemError("volume-gone", f"its new volume {self._new_volumes[ref]} has gone")
        body = _on_volume(old or self._claims[ref].body, ref, volume.body, bool(self._session.request.size))
        body["metadata"]["ownerReferences"] = find(old, "metadata/ownerReferences/*")
        stamp(body, self._session.backup.name, self._session.spec.name)
        path = f"/api/v1/namespaces/{ref.namespace}/{kinds.CLAIMS}"
        try:
            return self._reader.client.request("POST", path, body, query).body
        except ApiError as error:
            if error.kind != "AlreadyExists":
                raise
            if error.maybe_applied and (ours := self._reader.find(ref)) and not query:
                return ours.body
            raise _NameIsTaken("conflict", "something else has made the PVC again") from error

    def _bind(self, ref: Ref) -> str:
        claim, volume = map(self._reader.find, (ref, Ref(kinds.VOLUMES, "", self._new_volumes[ref])))
        if not (claim and volume) or dig(claim.body, "spec", "volumeName") != volume.ref.name:
            raise ItemError("volume-gone", "the PVC or its new volume has gone")
        return "" if self._volumes.hand_over(volume, claim) else f"it is not bound to {volume.ref.name}"

    def _delete(self, claim: Live) -> None:
        with tolerating(404):
            self._reader.client.request("DELETE", claim.path, {"preconditions": {"uid": claim.uid}})

    def _swapped(self, ref: Ref) -> Result:
        if ref not in self._due:
            return self._result(ref, Outcome.UNCHANGED, "", "this restore has swapped it already")
        return self._result(ref, Outcome.UPDATED, "swapped", "")

    def _result(self, ref: Ref, outcome: Outcome, reason: str, message: str) -> Result:
        return Result(*ref, outcome, reason, message, tuple(self._warnings[ref]))


class _NameIsTaken(ItemError):
    """A PVC of that name exists."""


def _on_volume(old: Obj, ref: Ref, volume: Obj, is_resized: bool) -> Obj:
    """Returns a PVC as it was, but for its volume, and for the class and size that go with that."""
    body = content(without_assigned(kinds.CLAIMS, old))
    remove(body, "metadata/finalizers", "metadata/annotations/restow.io~1data-pending")
    remove(body, "metadata/annotations/restow.io~1restored-empty")
    remove(body, "metadata/annotations/" + kinds.STORAGE_CLASS_ANNOTATION.replace("/", "~1"))
    body["metadata"] |= {"namespace": ref.namespace, "name": ref.name}
    body["spec"] |= {
        "volumeName": volume["metadata"]["name"],
        "storageClassName": kinds.storage_class_of(volume),
    }
    if is_resized:
        body["spec"]["resources"] = {"requests": volume["spec"]["capacity"]}
    return body


def _lacks_data(result: Result) -> bool:
    return any(code in ("data-not-restored", "claim-empty", "claim-unbound") for code, _ in result.warnings)


def _restored(claim: SavedClaim) -> RestoredVolume:
    return RestoredVolume(claim.destination, str(claim.data), int(claim.data.details.get("size") or 0))
