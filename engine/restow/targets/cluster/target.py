"""A cluster as the target of a run."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from restow import kinds
from restow.kinds.catalog import current
from restow.kinds.paths import dig
from restow.kube.client import PAGE, Client
from restow.kube.errors import reading_the_cluster, unless_closed
from restow.kube.reader import Reader, found_across
from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, Ref
from restow.model.plan import Destination, Mode
from restow.run.options import CLOUD_SAMPLE
from restow.run.runner import RunOptions
from restow.run.target import Run, Target, Written
from restow.sdk import Item
from restow.targets.cluster.journal import Header, Journal
from restow.targets.cluster.ownership import OwnerIndex
from restow.targets.cluster.polling import PollCache, TaskCluster
from restow.targets.cluster.session import Session, Undoing
from restow.targets.cluster.sharing.writer import SharedJournal, is_switched_on
from restow.targets.cluster.undo import UndoFile, undo_folder
from restow.targets.cluster.view import ClusterView
from restow.targets.cluster.writer import Writer
from restow.util.background import in_background
from restow.velero.options import LABEL as CONFIG_LABEL
from restow.velero.restore import label_value
from restow.volumes.kept import KeptVolumes, scaled_away, stake_text

_Selected = dict[str, dict[Ref, Ref]]  # The items, by their resource and then by their destination.
_List = tuple[str, str, str, int]  # The arguments of `live_list`.

_SYSTEM = Ref(kinds.NAMESPACES, "", "kube-system")
_USUAL_LISTS: list[_List] = [
    *((each, "", "", CLOUD_SAMPLE) for each in ("nodes", "csidrivers.storage.k8s.io", kinds.STORAGE_CLASSES)),
    *(
        (each, "", "", 0)
        for each in (kinds.STORAGE_CLASSES, kinds.INGRESS_CLASSES, *kinds.WEBHOOK_CONFIGURATIONS)
    ),
]


def destination_of_client(client: Client, version: str) -> Destination:
    return Destination(
        version,
        context=client.context,
        server=client.server,
        acting_as=client.acting_as,
        namespace=client.namespace,
    )


class ClusterTarget(Target):
    """Writes to a cluster, for a restore, a dry run or a rehearsal."""

    rollback_command = ""  # Shown in place of the commands that name the undo folder.

    keeps_a_journal = True  # A drill does not, as it removes what it has made.

    reader: Reader

    def __init__(
        self, client: Client, mode: Mode, undo_dir: Path | None = None, undoing: Undoing | None = None
    ) -> None:
        """Runs discovery, unless `undoing` is given. A rollback has its own reader, journal and copies."""
        self.reader = reader = undoing.reader if undoing else Reader(client)
        super().__init__(mode, destination_of_client(client, reader.version), reader.catalog)
        self.workers = client.concurrency
        self.undo_dir = undo_folder(undo_dir)
        self._undoing, self._journal = undoing, Journal()
        self.shared: SharedJournal | None = None
        self._view, self._polls = ClusterView(reader), PollCache(reader)
        self.tasks = TaskCluster(reader, self._polls, self._journal) if mode is Mode.RESTORE else None
        self.cluster = self.tasks
        self.on_end: list[Callable[[], None]] = []  # Each may still write to the journal.
        self._undo: UndoFile | None = None
        self._lists_ahead: dict[_List, Future[list[Obj] | None]] = {}
        self._objects_ahead: dict[Ref, Future[Obj | None]] = {}

    @contextmanager
    def reading_ahead(self, velero_namespace: str) -> Iterator[None]:
        """Starts at once the reads that planning would make one after another. Each serves one call."""
        of_velero = ("configmaps", CONFIG_LABEL), ("deployments.apps", "")
        lists = [(each, velero_namespace, labels, 0) for each, labels in of_velero if velero_namespace]
        self._lists_ahead = {
            each: in_background(partial(self._list, *each)) for each in (*lists, *_USUAL_LISTS)
        }
        self._objects_ahead = {_SYSTEM: in_background(partial(self._view.before, _SYSTEM))}
        try:
            yield
        finally:
            self._lists_ahead, self._objects_ahead = {}, {}

    @contextmanager
    def sharing(self, options: RunOptions) -> Iterator[None]:
        """Keeps a copy of the block's journals in the cluster, unless the options or the mode say not to."""
        if self.mode is Mode.RESTORE and is_switched_on(options.share_journal):
            self.shared = self._journal.shared = SharedJournal(self.reader, options.cancel)
        try:
            yield
        finally:
            if self.shared:
                self.shared.close()

    def at_stake(self, run: Run) -> list[str]:
        with reading_the_cluster():
            return [] if self._undoing or self.mode is Mode.REHEARSAL else _at_stake(run, self.reader)

    def begin(self, run: Run) -> None:
        super().begin(run)
        to, name, dry_run = run.spec.target_namespace, run.spec.name, self.mode is Mode.DRY_RUN
        self._view.expected.update((current(ref.resource), to(ref.namespace)) for ref in run.plan.selected)
        namespaces = {namespace for _, namespace in self._view.expected} - {""}
        if self.shared:
            self.shared.hold(name, namespaces)
        if self.mode is Mode.RESTORE and self.keeps_a_journal and not self._undoing:
            self._journal.open_or_refuse(self.undo_dir, self.journal_header(name, run.backup_name))
        if self.shared:
            policies = run.spec.existing_resource_policy, *run.spec.existing_resource_policies.values()
            refs = (_destination(run, ref) for stage in run.plan.stages for ref in stage.refs)
            self.shared.expect(refs, recreates="recreate" in policies)
        self._undo = UndoFile(self.undo_dir, name, self.shared)
        self._polls.selector = f"{kinds.RESTORE_LABEL}={label_value(name)}"
        session = Session(
            self.reader,
            self._undoing.owner_index if self._undoing else OwnerIndex(self.reader, namespaces),
            self._view,
            self._polls,
            run,
            self._undo,
            self._journal,
            KeptVolumes(self.reader, name, dry_run),
            dry_run,
            self._undoing,
            self.findings_of,
        )
        self._writer = Writer(session, namespaces)
        self.half_written = self._writer.recreator.begun

    def write(self, item: Item) -> Written:
        try:
            return self._writer.write(item)
        except RestowError as error:  # Such as a credential plugin's. Others are written, so the run goes on.
            raise ItemError("unexpected-error", str(error)) from error

    def stop(self) -> None:
        self._writer.recreator.stopped = True

    def journal_header(self, restore: str, backup: str) -> Header:
        """Returns a journal's header. The UID of kube-system names the cluster, as an address may not."""
        system = self.peek(_SYSTEM)
        where = self.destination
        return Header(restore, backup, dig(system, "metadata", "uid") or "", where.server, where.context)

    def how_to_take_back(self, name: str) -> Iterator[str]:
        flags = ["--undo-dir", str(self.undo_dir)] if self.undo_dir != undo_folder(None) else []
        yield f"To take it back: {self.rollback_command or shlex.join(['restow', 'rollback', name, *flags])}"
        if self.shared and self.shared.why_not:
            yield f"Only this machine has the journal: {self.shared.why_not}"

    def end(self, whole: bool) -> None:
        for finish in self.on_end:
            finish()
        if not self._undo:
            return
        self._journal.close()
        for remark in self.how_to_take_back(self.run.spec.name) if self._journal.has_entries else ():
            self.run.remark(remark)
        if self._undo.saved and self.mode is Mode.RESTORE and not self.rollback_command:
            self.run.remark(
                f"{len(self._undo.saved)} live object(s) were saved before the change. To put those back, "
                f"in the same cluster: {self._undo.command(self.run.spec)}"
            )

    def live(self, ref: Ref) -> Obj | None:
        ahead = self._objects_ahead.pop(ref, None)
        return ahead.result() if ahead else self._view.before(ref)

    def live_list(self, resource: str, namespace: str, selector: str, limit: int) -> list[Obj] | None:
        ahead = self._lists_ahead.pop((resource, namespace, selector, limit), None)
        return ahead.result() if ahead else self._list(resource, namespace, selector, limit)

    def _list(self, resource: str, namespace: str, selector: str, limit: int) -> list[Obj] | None:
        with unless_closed():
            api = self.reader.api(resource)
            found = self.reader.objects(api, namespace, selector, limit or PAGE) if api else ()
            return list(islice(found, limit or None))
        return None


def _destination(run: Run, ref: Ref) -> Ref:
    if ref.resource == kinds.NAMESPACES:
        return ref._replace(name=run.spec.target_namespace(ref.name))
    return Ref(current(ref.resource), *run.in_target(ref)[1:])


def _at_stake(run: Run, reader: Reader) -> list[str]:
    """Returns a line for each live PVC and volume that the restore may delete or replace."""
    if not {"delete-claims", "delete-namespaces", "delete-volumes"} & {*run.spec.allow}:
        return []
    selected: _Selected = defaultdict(dict)
    for ref in run.plan.selected:
        selected[current(ref.resource)][run.in_target(ref)] = ref
    return sorted([*_claims(run, reader, selected), *_volumes(run, selected)])


def _recreates(run: Run, resource: str) -> bool:
    return run.policy_for(resource) == "recreate" and kinds.traits_of(resource).delete_needs in run.spec.allow


def _claims(run: Run, reader: Reader, selected: _Selected) -> Iterator[str]:
    replaced = {*selected[kinds.CLAIMS]} if _recreates(run, kinds.CLAIMS) else set()
    deleted = {*_scaled_away(run, selected)}
    emptied = {run.spec.target_namespace(ref.name) for ref in selected[kinds.NAMESPACES]}
    emptied = emptied if _recreates(run, kinds.NAMESPACES) else set()
    namespaces = {ref.namespace for ref in (*replaced, *deleted)} | emptied
    for claim in found_across(namespaces, lambda namespace: reader.objects_of(kinds.CLAIMS, namespace)):
        ref = Ref(kinds.CLAIMS, claim["metadata"]["namespace"], claim["metadata"]["name"])
        if ref in replaced:
            yield stake_text(claim, "may be replaced")
        elif ref in deleted or ref.namespace in emptied:
            yield stake_text(claim, "may be deleted")


def _scaled_away(run: Run, selected: _Selected) -> Iterator[Ref]:
    if "delete-claims" in run.spec.allow and run.policy_for(kinds.STATEFUL_SETS) != "none":
        for destination, ref in selected[kinds.STATEFUL_SETS].items():
            saved: Obj = run.saved(ref) or {}
            yield from scaled_away(saved, live) if (live := run.live(destination)) else ()


def _volumes(run: Run, selected: _Selected) -> Iterator[str]:
    for ref in selected[kinds.VOLUMES] if _recreates(run, kinds.VOLUMES) else ():
        if run.live(ref):
            yield f"{ref} may be replaced, and its disk is kept"
