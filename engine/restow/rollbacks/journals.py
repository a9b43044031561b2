"""Finds the journals of restores, on this machine and in the cluster, and deletes those that are spent."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event

from restow.kube.errors import ApiError
from restow.model.errors import RestowError, listing, suggestion
from restow.model.plan import Mode
from restow.targets.cluster import ClusterTarget
from restow.targets.cluster.history import SYSTEM, JournalInfo, RestoreJournals, histories
from restow.targets.cluster.sharing.reader import SharedJournals
from restow.targets.cluster.sharing.writer import SharedJournal
from restow.velero.restore import label_value


class Journals:
    """The journals of one restore into one cluster. Nobody else works on that restore until `stack` ends."""

    def __init__(
        self, target: ClusterTarget, name: str, namespace: str, share: bool, cancel: Event, stack: ExitStack
    ) -> None:
        self._reader, self._folder = target.reader, target.undo_dir
        self._name, self._namespace, self._share = name, namespace, share
        self.here = target.journal_header(name, "")
        self._copies = stack.enter_context(closing(SharedJournals(self._reader, self.here, self._folder)))
        self.shared: SharedJournal | None = None  # For the rollback's own journal, if the restore has a copy.
        self.history = self._find()
        if share and target.mode is Mode.RESTORE:
            lock = stack.enter_context(closing(SharedJournal(self._reader, cancel)))
            lock.hold(name, (), self.history.home if self._copies.has_copy_of(self.history) else "")
            self.history = self._find()  # Whoever had the lock may have gone on meanwhile.
            self.shared = lock if self._copies.has_copy_of(self.history) else None
        self._copies.decrypt(self.history)

    def tidy_up(self, may_be_whole: bool) -> Iterator[str]:
        """Deletes the undo files that are spent, and the cluster's copy if all is back. Yields remarks."""
        if self.shared:
            self.shared.stop_sending()
        if not (history := self._with_the_rollback()):
            return
        history.delete_spent_undo_files()
        if self._share and may_be_whole and history.record.is_spent:
            try:
                history.keep_journals()
                self._copies.delete(history)
                if self.shared:
                    self.shared.delete()
            except (ApiError, OSError) as error:
                yield f"The cluster keeps the journal until `restow rollback --prune`: {error}"
        elif self.shared and self.shared.why_not:
            yield f"Only this machine has the journal of this rollback: {self.shared.why_not}"

    def _with_the_rollback(self) -> RestoreJournals | None:
        last = self.history.files[-1].path
        for each in self._copies.histories():
            if any(file.path == last for file in each.files):
                began = self.history.files[0].header.started
                return replace(each, files=[file for file in each.files if file.header.started >= began])
        return None

    def _find(self) -> RestoreJournals:
        name = self._name
        if self._share:
            self._copies.fetch(name, [self._namespace])
        every = self._copies.histories()
        named = self._in_one_home(
            [
                each
                for each in every
                if each.header.restore == (name if each.header.server else label_value(name))
            ]
        )
        if not named:
            hint = suggestion(name, (each.header.restore for each in every))
            nor = ", and this account sees none in the cluster" if self._share else ""
            raise RestowError(f"{self._folder} has no journal of a restore called {name!r}{nor}{hint}")
        if not (files := [file for each in named if self._went_here(each) for file in each.files]):
            header, path, *_ = named[0].files[0]
            if not header.server:
                raise RestowError(
                    f"line 1 of {path} is damaged, and none of that journal's objects is in this cluster"
                )
            there = f"the context {header.context} at {header.server}"
            raise RestowError(f"the restore {name} went into another cluster than this one: that of {there}")
        history = RestoreJournals(sorted(files, key=lambda file: file.header.started), self._folder)
        if self._copies.has_copy_of(history):
            history = self._copies.without_withdrawn(history)
        if history.is_running():
            raise RestowError(f"the restore {name}, or a rollback of it, is still running")
        return history

    def _in_one_home(self, named: list[RestoreJournals]) -> list[RestoreJournals]:
        """Chooses among namesakes. A copy in another namespace than kube-system may be anyone's."""
        if self._namespace:
            return [each for each in named if each.home in (self._namespace, "" if each.own_files else None)]
        if trusted := [each for each in named if each.own_files or each.home == SYSTEM]:
            return trusted
        if len(named) > 1:
            homes = listing(sorted(each.home for each in named))
            raise RestowError(f"{homes} each have a restore called {self._name!r}: give --namespace")
        return named

    def _went_here(self, history: RestoreJournals) -> bool:
        """Returns whether the restore went into this cluster. If the header is damaged, its objects tell."""
        if history.header.server:
            return history.header.is_of_cluster(self.here)
        changes = history.record.changes.items()
        return any((live := self._reader.find(ref)) and live.uid in change.uids for ref, change in changes)


def list_journals(folder: Path, copies: SharedJournals | None) -> list[JournalInfo]:
    """Returns the restores that have something left to take back or saved on disk, the latest first."""
    found = map(copies.info, copies.histories()) if copies else map(RestoreJournals.info, histories(folder))
    return [info for info in found if info.created or info.changed or info.saved or info.shared_in]


def prune(
    folder: Path, copies: SharedJournals | None, older_than: timedelta, dry_run: bool
) -> list[JournalInfo]:
    """Deletes all that is kept of the restores that last ran that long ago, and returns those restores."""
    limit, pruned = datetime.now(UTC) - older_than, []
    for history in copies.histories() if copies else histories(folder):
        if history.is_running() or datetime.fromisoformat(history.header.started) >= limit:
            continue
        info = copies.info(history) if copies else history.info()
        if not dry_run:
            if copies and not copies.delete_if_idle(history):
                continue
            history.delete()
        pruned.append(info)
    return pruned
