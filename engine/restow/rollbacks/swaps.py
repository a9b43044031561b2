"""Takes back what `volumes restore` has done to live PVCs: their swaps, and the files written into them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from restow.kinds.profiles import profiles_of
from restow.model.errors import ItemError, ItemSkipped, listing
from restow.model.objects import Ref
from restow.model.result import NOT_DONE, Outcome, Result
from restow.rollbacks.judge import not_taken_back
from restow.rollbacks.session import RollbackSession
from restow.sdk import NotYet
from restow.targets.cluster.claim_users import ClaimUsers, Stops
from restow.targets.cluster.history import JournalEntry, RestoreJournals
from restow.targets.cluster.outage import Outage
from restow.targets.cluster.polling import PollCache, TaskCluster


class Swaps:
    """Stops the workloads of the PVCs that go back to their old volumes, and starts them afterwards."""

    def __init__(self, session: RollbackSession, history: RestoreJournals, due: Collection[Ref]) -> None:
        self._session, record = session, history.record
        self._claims = [ref for ref in record.swapped if ref in due and ref not in session.refusals]
        self._swapped = {*record.swapped}
        self._unfinished = record.unfinished.keys() & record.swapped
        parts = session.reader, session.spec, session.journal, history.folder, record.stopped, session.cancel
        self._outage, users = Outage(*parts), ClaimUsers(session.reader, profiles_of(), record.pauses)
        self._stops = users.stops(self._claims) if self._claims else Stops()
        self._outage.check(self._stops)
        session.at_stake.update(self._stops.lines())

    def stop(self) -> None:
        """If a workload does not stop, it is started again, and the PVCs are refused."""
        try:
            if self._claims and not self._session.dry_run:
                self._outage.stop(self._stops, self._claims)
        except ItemError as error:
            self._session.refusals.update(dict.fromkeys(self._claims, error))

    def start(self) -> None:
        """Starts the workloads, unless a PVC of theirs is missing. A StatefulSet would make an empty one."""
        session, outage = self._session, self._outage
        if session.dry_run:
            return
        results = [each for each in session.summary.results if each.ref in self._swapped]
        not_back = {each.ref: each for each in results if each.outcome in (*NOT_DONE, Outcome.SKIPPED)}
        if missing := next(filter(self._may_lack_data, not_back.values()), None):
            message = f"it is still stopped, as {missing.ref} is not back. Mend that, and roll back again"
            results = [Result(*ref, Outcome.FAILED, "still-stopped", message) for ref in outage.stopped]
        else:
            results = [*outage.start(), *outage.await_ready()]
            for ref in self._unfinished - not_back.keys():
                if claim := session.reader.find(ref):  # A kill may have come between keeping and deleting.
                    with suppress(NotYet):
                        session.volumes.settle(claim)
                session.journal.record("undone", ref)
        for result in results:
            session.tell(result)

    def _may_lack_data(self, result: Result) -> bool:
        """Tells whether a PVC has gone, or is one that something else made in the middle of a swap."""
        live, change = self._session.reader.find(result.ref), self._session.judge.changes.get(result.ref)
        if not live or live.is_terminating:
            return True
        return bool(change and not change.written and result.outcome == Outcome.SKIPPED)


def files_at_stake(history: RestoreJournals) -> Iterator[str]:
    for ref in history.record.files:
        yield f"{ref} gets back the files that the restore replaced, and loses those that it added"


def put_files_back(session: RollbackSession, history: RestoreJournals) -> Iterator[Result]:
    for ref, entries in history.record.files.items():
        try:
            yield _put_back(session, history, ref, entries)
        except (ItemError, ItemSkipped) as why:
            yield not_taken_back(ref, why)


def _put_back(
    session: RollbackSession, history: RestoreJournals, ref: Ref, entries: list[JournalEntry]
) -> Result:
    """Takes each run's files back, the last run's first. It saves them before, as no backup may have them."""
    # Few rollbacks need a mover.
    from restow.volumes.movers.helper_pod import helper_for
    from restow.volumes.movers.live_files import SavedFiles, WithParents
    from restow.volumes.movers.placement import Placement
    from restow.volumes.movers.work import Work

    if not (live := session.reader.find(ref)) or live.uid != entries[-1].uid:
        raise ItemError("volume-gone", "the PVC into which the files were written has gone")
    runs = [SavedFiles(history.folder / entry.saved_in) for entry in reversed(entries)]
    if lost := next((path for each in runs for path in (each.path, each.listing) if not path.exists()), None):
        if lost.parent != history.folder.absolute():
            raise ItemError("undo-failed", "its old files are only on the machine that ran the restore")
        raise ItemError("undo-failed", f"its old files were in {lost}, which has gone")
    transfer = ClaimUsers(session.reader, profiles_of()).live_transfer(live, entries[-1].image)
    cluster = TaskCluster(session.reader, PollCache(session.reader), session.journal)
    is_whole = ref not in history.record.unfinished  # Or half-written files would pass for edits.
    for saved in () if session.dry_run else runs:
        work = Work(cluster, session.spec, WithParents(saved.written(), saved), session.cancel)
        with helper_for(work, transfer, Placement(cluster)) as helper:
            (now := SavedFiles(_new_copy(history))).save(helper, saved.written())
            if is_whole and not session.judge.force and (edited := saved.edited_since(now)):
                now.delete()
                message = f"{listing(edited)} has changed since the restore, so its files were left alone"
                raise ItemSkipped("edited", f"{message}. --force takes them back too")
            session.journal.announce("files-back", ref)
            saved.put_back(helper)
        session.summary.remarks.append(f"The files that the rollback replaced in {ref} are in {now.path}")
        is_whole = False
    return Result(*ref, Outcome.UPDATED, "files-restored")


def _new_copy(history: RestoreJournals) -> Path:
    history.copies_folder.mkdir(0o700, exist_ok=True)
    return history.copies_folder / f"files-{token_hex(4)}.tar"
