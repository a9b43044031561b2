"""A cluster as the target of a run."""

import shlex
from itertools import islice
from pathlib import Path

from restow.kinds import NAMESPACES, RESTORE_LABEL
from restow.kinds.catalog import current
from restow.kinds.paths import dig
from restow.kube.client import PAGE, Client
from restow.kube.discovery import discover
from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, Ref
from restow.model.plan import Destination, Mode
from restow.run.target import Run, Target, Written
from restow.sdk import Item
from restow.targets.cluster.journal import Header, Journal
from restow.targets.cluster.polling import PollCache, TaskCluster
from restow.targets.cluster.session import Session
from restow.targets.cluster.undo import UndoFile, undo_folder
from restow.targets.cluster.view import ClusterView, tolerating
from restow.targets.cluster.writer import Writer
from restow.velero.restore import label_value


def destination_of_client(client: Client, version: str) -> Destination:
    return Destination(version, context=client.context, server=client.server, acting_as=client.acting_as)


class ClusterTarget(Target):
    """A restore, a dry run or a rehearsal, as its mode says."""

    def __init__(
        self, client: Client, mode: Mode, undo_dir: Path | None = None, verbatim: bool = False
    ) -> None:
        """`verbatim` is for a rollback: objects do not get our labels, and there is no journal."""
        catalog, version = discover(client)
        super().__init__(mode, destination_of_client(client, version), catalog)
        self.workers = client.concurrency
        self._client, self._verbatim, self._polls = client, verbatim, PollCache(client)
        self.undo_dir = undo_folder(undo_dir)
        if mode is Mode.RESTORE:
            self.cluster = TaskCluster(client, catalog, self._polls, lambda: self._journal)
        self._view = ClusterView(client)
        self._undo: UndoFile | None = None

    def begin(self, run: Run) -> None:
        super().begin(run)
        to = run.spec.target_namespace
        self._view.expected.update((current(ref.resource), to(ref.namespace)) for ref in run.plan.selected)
        is_kept = self.mode is Mode.RESTORE and not self._verbatim
        header = self.journal_header(run.spec.name, run.backup_name, identify=is_kept)
        self._journal = Journal(self.undo_dir if is_kept else None, header, self._journal_failed)
        self._undo = UndoFile(self.undo_dir, run.spec.name)
        self._polls.selector = f"{RESTORE_LABEL}={label_value(run.spec.name)}"
        session = Session(
            self._client,
            self.catalog,
            self._view,
            self._polls,
            run,
            self._undo,
            self._journal,
            self.mode is Mode.DRY_RUN,
            self._verbatim,
            self.findings_of,
        )
        self._writer = Writer(session)
        self.half_written = self._writer.recreator.begun

    def write(self, item: Item) -> Written:
        try:
            return self._writer.write(item)
        except RestowError as error:  # Such as a credential plugin's. Others are written, so the run goes on.
            raise ItemError("unexpected-error", str(error)) from error

    def stop(self) -> None:
        self._writer.recreator.stopped = True

    def journal_header(self, restore: str, backup: str, identify: bool = True) -> Header:
        """The UID of kube-system is the usual name of a cluster. An address may be reused, or a tunnel's."""
        system = self.live(Ref(NAMESPACES, "", "kube-system")) if identify else None
        where = self.destination
        return Header(restore, backup, dig(system, "metadata", "uid") or "", where.server, where.context)

    def _journal_failed(self, error: OSError) -> None:
        message = f"no journal could be kept in {self.undo_dir} ({error.strerror})"
        self.run.warn("journal-failed", f"{message}, so `restow rollback` will miss objects. See --undo-dir")

    def end(self, whole: bool) -> None:
        if not self._undo:
            return
        if self._journal.is_kept:
            flags = ["--undo-dir", str(self.undo_dir)] * (self.undo_dir != undo_folder(None))
            self.run.remark(f"To take it back: restow rollback {shlex.join([self.run.spec.name, *flags])}")
        self._journal.close()
        if self._undo.saved and self.mode is Mode.RESTORE:
            self.run.remark(
                f"{len(self._undo.saved)} live object(s) were saved before the change. To put those back, "
                f"in the same cluster: {self._undo.command(self.run.spec)}"
            )

    def live(self, ref: Ref) -> Obj | None:
        api = self.catalog.best(ref.resource)
        return self._view.before(api, ref.namespace, ref.name) if api else None

    def live_list(self, resource: str, namespace: str, selector: str, limit: int) -> list[Obj] | None:
        if not (api := self.catalog.best(resource)):
            return []
        with tolerating(403):
            return list(islice(self._client.list(api, namespace, selector, limit or PAGE), limit or None))
        return None
