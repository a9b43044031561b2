"""Deletes the objects that a restore created, and nothing else: not even by way of the garbage collector."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from restow import kinds
from restow.kinds.paths import find
from restow.kube.errors import ApiError, Unknown, tolerating
from restow.kube.reader import Live
from restow.model.errors import ItemError, ItemSkipped
from restow.model.objects import Obj
from restow.model.result import Notice, Outcome, Result
from restow.rollbacks.cascade import Cascade, is_ephemeral, needs
from restow.rollbacks.judge import holds_data, not_taken_back
from restow.rollbacks.session import RollbackSession
from restow.targets.cluster.ownership import unseen_text
from restow.volumes.kept import kept_text, stake_text

LONGEST_PAUSE = 1.0
TRIES = 10  # To delete an object that changes between each look and its deletion.
_FIRST, _CUSTOM, _BUILT_IN, _HOLDERS = range(4)


class _Deletion(NamedTuple):
    live: Live
    taken: list[Live]  # All else that goes with it.
    warnings: tuple[Notice, ...] = ()

    @property
    def result(self) -> Result:
        names = ", ".join(sorted({str(each.ref) for each in self.taken}))
        return Result(*self.live.ref, Outcome.DELETED, "", names and f"with it: {names}", self.warnings)


class Deleter:
    """Decides on every deletion in `plan`, and then gives the session one result for each object."""

    def __init__(self, session: RollbackSession, cascade: Cascade) -> None:
        self._session, self._cascade = session, cascade
        self._reader, self._judge = session.reader, session.judge
        self._created = [*cascade.created.values()]  # In the order of their creation.
        self._keeps_volumes = "delete-volumes" not in session.spec.allow
        self._terminating: list[_Deletion] = []
        self._deadline = 0.0

    def plan(self) -> None:
        """Decides which objects may be deleted. Namespaces and CRDs come last, as they hold others."""
        holders = [each for each in self._created if _phase(each) == _HOLDERS]
        for group in ([each for each in self._created if _phase(each) != _HOLDERS], holders):
            for each in group:
                try:
                    self._plan(each)
                except ItemError as error:
                    if isinstance(error, ApiError) and not (isinstance(error, Unknown) and error.is_lasting):
                        raise
                    self._session.refusals[each.ref] = error
            for each in (each for each in group if each.ref in self._session.refusals):
                self._cascade.stay(each.ref, [each.uid])

    def delete(self) -> None:
        """Deletes the objects, newest first. `finish` waits for those that do not go at once."""
        if not self._session.dry_run:  # The question may have taken a while.
            self._cascade.look_afresh()
        self._deadline = monotonic() + self._session.spec.resource_timeout
        with ThreadPoolExecutor(self._reader.client.concurrency) as threads:
            for phase, group in _in_reverse(self._created):
                if phase != _CUSTOM:  # The finalizers of those may need an operator that is deleted next.
                    self._await(threads, (monotonic() + self._deadline) / 2, _is_custom)
                for ending in threads.map(self._attempt, group):
                    if isinstance(ending, Result):
                        self._session.report(ending)
                    else:
                        self._terminating.append(ending)

    def finish(self) -> None:
        with ThreadPoolExecutor(self._reader.client.concurrency) as threads:
            self._await(threads, self._deadline, lambda each: True)
        for live, _, warnings in self._terminating:
            self._session.report(
                Result(*live.ref, Outcome.FAILED, "terminating", _why_terminating(live.body), warnings)
            )

    def _plan(self, live: Live) -> None:
        taken = self._cascade.check(live)
        data = [each for each in (live, *taken) if holds_data(each) or each.ref.resource == kinds.VOLUMES]
        data = [*filter(None, map(self._reader.whole, (each for each in data if not is_ephemeral(each))))]
        self._keep_volumes(data, trial=True)
        self._cascade.going |= {each.uid for each in (live, *taken)}
        self._session.at_stake.update(map(self._stake_text, data))

    def _stake_text(self, live: Live) -> str:
        if live.ref.resource != kinds.CLAIMS:
            return f"{live.ref} is deleted"
        return stake_text(live.body, "is deleted", "is kept" if self._keeps_volumes else "may go with it")

    def _attempt(self, live: Live) -> Result | _Deletion:
        """Deletes one object. Returns its result, or the deletion if it is still terminating."""
        try:
            self._session.check_not_cancelled()
            if refusal := self._session.refusals.get(live.ref):
                raise refusal
            deletion, has_gone = self._delete(live)
            return deletion.result if has_gone or self._session.dry_run else deletion
        except (ItemSkipped, ItemError) as why:
            self._cascade.stay(live.ref, [live.uid])
            return not_taken_back(live.ref, why)

    def _delete(self, live: Live) -> tuple[_Deletion, bool]:
        """Checks the object and its dependents again, deletes it, and says whether it has gone at once."""
        if live.is_terminating:
            self._judge.save_if_unique(live.ref, live.body)
            return _Deletion(live, []), False
        self._judge.check_unedited(live.ref, live.body)
        taken = self._review(live)
        self._cascade.going |= {each.uid for each in taken}
        warnings = self._keep_volumes([live, *taken])
        has_gone = self._send_deletion(live, warnings)
        others = [each for each in taken if each.uid not in self._cascade.created]
        return _Deletion(live, others, tuple(warnings)), has_gone

    def _review(self, owner: Live) -> list[Live]:
        """Returns all that goes with the owner, and saves what no backup has. An edited object stays."""
        found = []
        for each in self._cascade.check(owner):
            if self._cascade.is_derived(each):
                found.append(each)
            elif now := self._reader.whole(each):
                try:
                    self._judge.check_and_save(now.ref, now.body)
                except ItemSkipped:
                    if not self._cascade.is_staying(now.ref):
                        self._cascade.stay(now.ref, [now.uid])
                        return self._review(owner)
                found.append(now)
        return found

    def _keep_volumes(self, deleted: list[Live], trial: bool = False) -> list[Notice]:
        claims = (each for each in deleted if each.ref.resource == kinds.CLAIMS and not is_ephemeral(each))
        try:
            return [*filter(None, (self._keep_volume(each, trial) for each in claims if self._keeps_volumes))]
        except ItemError as error:
            if error.reason == "volume-not-kept":
                raise needs("delete-volumes", f"{error}. It may go with its PVC") from error
            raise

    def _keep_volume(self, claim: Live, trial: bool) -> Notice | None:
        now = claim if trial else self._reader.again(claim)  # It may have been bound since.
        volume = now and self._session.volumes.keep_for(now.body, trial)
        return Notice("volume-kept", kept_text(volume, claim.ref)) if volume else None

    def _send_deletion(self, live: Live, warnings: list[Notice]) -> bool:
        """Deletes the object only as it was judged. Says whether it has gone at once."""
        unseen, dry_run = self._cascade.unseen(live), self._session.dry_run
        orphans = bool(unseen) or self._cascade.has_survivors(live)
        # Afterwards, nothing would tell that they were its own.
        dependents = self._cascade.index.dependents(live) if orphans and not dry_run else []
        going = [*self._recorded(each for each in dependents if self._goes_only_with(each, live))]
        options: Obj = {"propagationPolicy": "Orphan" if orphans else "Background"}
        reply = self._delete_as_judged(live, options | ({"dryRun": ["All"]} if dry_run else {}))
        if unseen:
            self._session.warn("kinds-unseen", unseen_text(unseen))
        if reply and orphans and not dry_run and self._unlink_all(dependents) and not unseen:
            self._end_orphaning(live, reply["metadata"])
        for each in going:
            self._delete_orphan(each, warnings)
        return not reply or reply.get("kind") == "Status"

    def _goes_only_with(self, dependent: Live, owner: Live) -> bool:
        cascade = self._cascade
        is_left_to_it = dependent.uid not in cascade.created and not cascade.outlives(dependent, owner)
        return is_left_to_it and all(each["uid"] in cascade.going for each in dependent.owners)

    def _recorded(self, dependents: Iterable[Live]) -> Iterator[Live]:
        """Records each dependent in the journal, so that the next run deletes it if this one is stopped."""
        for each in filter(None, map(self._reader.again, dependents)):
            self._judge.save_if_unique(each.ref, each.body)
            self._session.journal.written(each.ref, each.body)
            yield each

    def _delete_orphan(self, orphan: Live, warnings: list[Notice]) -> None:
        try:
            self._send_deletion(orphan, warnings)
            self._session.journal.record("undone", orphan.ref)
        except ItemError as error:
            warnings.append(Notice("dependent-left", f"{orphan.ref} was not deleted with it: {error}"))

    def _delete_as_judged(self, live: Live, options: Obj) -> Obj | None:
        """Deletes the object only as it was last checked. Returns the reply, or None if it had gone."""
        for _ in range(TRIES):
            self._judge.check_and_save(live.ref, live.body)
            try:
                body = options | {"preconditions": live.preconditions}
                return self._reader.client.request("DELETE", live.path, body).body
            except ApiError as error:
                if error.status == 404 or not (now := self._reader.again(live)):
                    return None
                if error.status != 409:
                    raise
                live = now
        raise ItemError("conflict", "it was not deleted, as something keeps changing it")

    def _unlink_all(self, dependents: list[Live]) -> bool:
        """Orphans the dependents without waiting for the garbage collector. Returns whether it could."""
        try:
            for each in dependents:
                self._unlink(each)
        except ApiError:
            return False
        return True

    def _end_orphaning(self, owner: Live, metadata: Obj) -> None:
        finalizers = [name for name in metadata.get("finalizers", ()) if name != "orphan"]
        with suppress(ApiError):  # The garbage collector does the same, and may have been quicker.
            patch = {"resourceVersion": metadata.get("resourceVersion"), "finalizers": finalizers}
            self._reader.client.request("PATCH", owner.path, {"metadata": patch})

    def _unlink(self, dependent: Live) -> None:
        """Removes the ownerReferences to the owners that are being deleted."""
        now = self._reader.again(dependent)
        left = [owner for owner in now.owners if owner["uid"] not in self._cascade.going] if now else []
        if now and left != now.owners:
            with tolerating(404):
                self._reader.client.request(
                    "PATCH", now.path, {"metadata": {"uid": now.uid, "ownerReferences": left}}
                )

    def _await(self, threads: ThreadPoolExecutor, deadline: float, awaited: Callable[[Live], bool]) -> None:
        """Reports each object as it goes, until none of the awaited ones is left or the time is up."""
        pause, cancel = 0.05, self._session.cancel
        while any(awaited(each.live) for each in self._terminating):
            looks = list(zip(self._terminating, threads.map(self._watch, self._terminating), strict=True))
            self._terminating = [now for _, now in looks if now]
            for gone in (each for each, now in looks if not now):
                self._session.report(gone.result)
            if monotonic() >= deadline or cancel.is_set():
                return
            if any(awaited(each.live) for each in self._terminating):
                cancel.wait(min(pause := min(2 * pause, LONGEST_PAUSE), deadline - monotonic()))

    def _watch(self, deletion: _Deletion) -> _Deletion | None:
        """Returns None once the object has gone. Until then, it saves any change to it or its dependents."""
        try:
            if not (now := self._reader.again(deletion.live)):
                return None
            for each in (now, *self._lingering_dependents(now)):
                self._rescue(each)
            return deletion._replace(live=now)
        except ItemError:
            return deletion

    def _lingering_dependents(self, owner: Live) -> Iterator[Live]:
        """Yields the dependents of an owner that finalizers hold. They are deleted only after it."""
        for each in self._cascade.family(owner)[1:] if find(owner.body, "metadata/finalizers/*") else ():
            if not self._cascade.is_derived(each) and (now := self._reader.again(each)):
                yield now

    def _rescue(self, live: Live) -> None:
        """Spares an object that has been edited, or that is new and holds data. Saves any other change."""
        try:
            self._judge.check_and_save(live.ref, live.body)
            is_spared = holds_data(live) and live.uid not in self._cascade.going and not is_ephemeral(live)
        except ItemSkipped:
            is_spared = True
        if is_spared and not live.is_terminating:
            self._cascade.stay(live.ref, [live.uid])
            self._unlink(live)


def _in_reverse(created: list[Live]) -> Iterable[tuple[int, list[Live]]]:
    """Groups the objects by resource, in the order of deletion: webhooks first, then custom resources."""
    groups = defaultdict(list)
    for each in reversed(created):
        groups[_phase(each), each.ref.resource].append(each)
    return [(key[0], groups[key]) for key in sorted(groups, key=lambda key: key[0])]


def _phase(live: Live) -> int:
    resource = live.ref.resource
    # Kubernetes may create an aggregated ClusterRole again if one of its parts goes at the same time.
    if resource in kinds.WEBHOOK_CONFIGURATIONS or "aggregationRule" in live.body:
        return _FIRST
    if kinds.traits_of(resource).holds_objects:
        return _HOLDERS
    return _CUSTOM if _is_custom(live) else _BUILT_IN


def _is_custom(live: Live) -> bool:
    return live.ref.resource not in kinds.BUILT_IN


def _why_terminating(live: Obj) -> str:
    finalizers = find(live, "metadata/finalizers/*") + find(live, "spec/finalizers/*")
    cause = f"the finalizers {', '.join(finalizers)} still hold it" if finalizers else "it has not gone yet"
    return f"it was deleted, but {cause}"
