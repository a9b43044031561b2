"""What the three forms of `volumes restore` share: the cluster, the journal and the earlier runs."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from restow import kinds
from restow.backup.archive import Backup
from restow.kinds.profiles import Profiles, profiles_of
from restow.kube.reader import Reader
from restow.model.codes import refuse_bad_requests
from restow.model.errors import RestowError, listing
from restow.model.objects import Ref
from restow.model.plan import Mode
from restow.model.result import Preview, Result, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.run.facts import target_facts
from restow.run.runner import PreparedRun, RunOptions
from restow.stores.catalog import StoredBackup
from restow.targets.cluster.history import SYSTEM, JournalContents, RestoreJournals, histories
from restow.targets.cluster.journal import Journal, Operation
from restow.targets.cluster.restore import prepare_opened
from restow.targets.cluster.sharing.reader import SharedJournals
from restow.targets.cluster.sharing.writer import is_switched_on
from restow.targets.cluster.target import ClusterTarget
from restow.velero.restore import default_restore_name
from restow.volume_restore.request import VolumeRequest


@dataclass
class VolumeSession:
    """One run. `spec` has its name once `carry_on` has been called."""

    stored: StoredBackup
    backup: Backup
    request: VolumeRequest
    spec: RestoreSpec
    target: ClusterTarget
    connection: Connection
    options: RunOptions
    history: RestoreJournals | None = None  # Of this restore's earlier runs.

    @property
    def reader(self) -> Reader:
        return self.target.reader

    @property
    def folder(self) -> Path:
        return self.target.undo_dir

    @property
    def dry_run(self) -> bool:
        return self.target.mode is Mode.DRY_RUN

    @cached_property
    def profiles(self) -> Profiles:
        return profiles_of(self.spec.profiles)

    @property
    def record(self) -> JournalContents:
        return self.history.record if self.history else JournalContents()

    @cached_property
    def _copies(self) -> SharedJournals:
        return SharedJournals(self.reader, self.target.journal_header("", ""), self.folder)

    def close(self) -> None:
        if "_copies" in vars(self):
            self._copies.close()

    def carry_on(self, claims: Collection[Ref], operation: Operation) -> None:
        """Names and locks the restore. Without a name, it is the one that left such work on these PVCs."""
        self._find_history(claims, operation)
        if shared := self.target.shared:
            home = self.history.home if self.history and self._copies.has_copy_of(self.history) else ""
            shared.hold(self.spec.name, {ref.namespace for ref in claims}, home)
            if self.history:  # Whoever had the lock may have gone on meanwhile.
                self._find_history(claims, operation)
        if self.history:
            self._copies.decrypt(self.history)

    def _find_history(self, claims: Collection[Ref], operation: Operation) -> None:
        header, name, self.history = self.target.journal_header("", self.backup.name), self.spec.name, None
        for history in self._histories({ref.namespace for ref in claims}):
            if not history.header.is_of_cluster(header):
                continue
            record, theirs = history.record, history.header
            left = {entry.op for ref, entry in record.unfinished.items() if ref in claims}
            if theirs.restore == name or (
                not name and left == {operation} and theirs.backup == header.backup
            ):
                self._check_same_work(history, claims, operation)
                self.history, name = history, theirs.restore
            elif left and record.stopped:
                raise _has_stopped(history)
        self.spec = self.spec.model_copy(update={"name": name or default_restore_name(self.backup.name)})

    def _histories(self, namespaces: set[str]) -> Iterator[RestoreJournals]:
        """Yields the earlier restores, less those that were shared and whose copy a rollback has removed."""
        if not is_switched_on(self.options.share_journal):
            yield from histories(self.folder)
            return
        self._copies.fetch(namespaces=namespaces)
        for history in map(self._copies.without_withdrawn, self._copies.histories()):
            if history.files and history.home in ("", SYSTEM, *namespaces):
                yield history

    def _check_same_work(
        self, history: RestoreJournals, claims: Collection[Ref], operation: Operation
    ) -> None:
        """Raises RestowError unless this run can finish what the earlier ones began."""
        record, name, backup = history.record, history.header.restore, history.header.backup
        if backup != self.backup.name:
            raise RestowError(f"the restore {name} was of the backup {backup}: give another --name")
        if history.is_running():
            raise RestowError(f"the restore {name}, or a rollback of it, is still running")
        if record.files if operation == "swap" else record.swapped:
            raise RestowError(
                f"one restore cannot both swap volumes and write paths: give another --name than {name}"
            )
        # This run would start the workload, though a PVC that it does not swap may be missing.
        if record.stopped and not (record.unfinished and record.unfinished.keys() <= {*claims}):
            raise _has_stopped(history)

    def preview(self, claims: Collection[Ref], at_stake: tuple[str, ...]) -> Preview:
        refuse_bad_requests(warnings := self.backup.warnings, self.spec.allow)
        facts, namespaces = (
            target_facts(self.target.destination, self.target.mode),
            {ref.namespace for ref in claims},
        )
        return Preview(
            self.spec.name, self.backup.label, facts, len(claims), 0, len(namespaces), (*warnings,), at_stake
        )

    def prepare(self, claims: Backup, options: RunOptions) -> AbstractContextManager[PreparedRun]:
        """Prepares the restore of new PVCs."""
        spec = self.spec.model_copy(update={"namespace_mapping": {}})
        return prepare_opened(claims, self.stored, spec, self.target, options, self.connection)

    @contextmanager
    def journal(self) -> Iterator[Journal]:
        """Yields a new journal of this restore. In a dry run, it records nothing."""
        with closing(Journal(self.target.shared)) as journal:
            if not self.dry_run:
                journal.open_or_refuse(
                    self.folder, self.target.journal_header(self.spec.name, self.backup.name)
                )
            yield journal

    def finish(self, summary: Summary, results: list[Result]) -> Summary:
        """Gives the summary its results, and the command that takes the restore back."""
        summary.results, summary.interrupted = results, self.options.cancel.is_set()
        summary.allowed = (*self.spec.allow, *self.backup.allowed)
        remarks = () if self.dry_run else self.target.how_to_take_back(self.spec.name)
        summary.remarks += [remark for remark in remarks if remark not in summary.remarks]
        if on_result := self.options.on_result:
            told = {result.ref for result in self.options.done or ()}  # By a service, before it restarted.
            for result in (each for each in results if each.ref not in told):
                on_result(result)
        return summary

    def names_in(self, namespace: str) -> list[str]:
        return [each["metadata"]["name"] for each in self.reader.objects_of(kinds.CLAIMS, namespace)]


def _has_stopped(history: RestoreJournals) -> RestowError:
    name, left = history.header.restore, [f"{ref.namespace}/{ref.name}" for ref in history.record.unfinished]
    if not left:
        return RestowError(
            f"a rollback has stopped the workload, and has not finished: run `restow rollback {name}`"
        )
    return RestowError(
        f"the restore {name}, of the backup {history.header.backup}, has stopped the workload and has not "
        f"finished. Run its command again, for {listing(left)}, or `restow rollback {name}`"
    )
