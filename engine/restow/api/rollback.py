"""Takes a restore back, from its journal and its undo files."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from threading import Event
from time import monotonic

from restow import kinds
from restow.api.inspecting import actions
from restow.api.wiring import PathName, execute, reading_the_cluster
from restow.backup.archive import Backup
from restow.backup.opening import open_backup
from restow.backup.tar import Member
from restow.kinds.paths import dig, find
from restow.kube.client import Client
from restow.kube.discovery import apis_of
from restow.kube.errors import ApiError
from restow.model.errors import ItemError, RestowError, suggestion
from restow.model.objects import Obj, Ref, dumps
from restow.model.plan import Mode
from restow.model.result import Notice, Outcome, Preview, Result, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.report.summary import target_facts
from restow.run.runner import RunOptions
from restow.targets.cluster import ClusterTarget
from restow.targets.cluster.deletion import Deleter
from restow.targets.cluster.dependents import Dependents
from restow.targets.cluster.edits import digests, edit_since, fingerprint, is_made_by_kubernetes, presumed
from restow.targets.cluster.journal import Change, History, Journal, histories
from restow.targets.cluster.ownership import Live
from restow.targets.cluster.undo import UndoFile, undo_folder
from restow.util.documents import validate
from restow.velero.restore import label_value

# An old object goes back as it was. These only take off what the server would refuse, keep work from being
# done twice, or guard data.
_STILL_NEEDED = (
    "claim",
    "controlled-workload",
    "derived-endpoints",
    "finished",
    "job",
    "pod",
    "scale-down",
    "status",
    "token-secret",
)


@dataclass(frozen=True)
class JournalInfo:
    """A restore that `rollback` can take back."""

    name: str
    backup: str
    started: datetime  # Its latest run.
    context: str
    server: str
    created: int
    changed: int


def journals(*, undo_dir: PathName | None = None) -> list[JournalInfo]:
    """The restores that have something left to take back, the latest first."""
    found = map(_info, histories(undo_folder(undo_dir)))
    return [info for info in found if info.created or info.changed]


def prune_journals(
    older_than: timedelta, *, undo_dir: PathName | None = None, dry_run: bool = False
) -> list[JournalInfo]:
    """Deletes the journals and undo files of the restores that last ran that long ago, and gives those."""
    limit = datetime.now(UTC) - older_than
    idle = [each for each in histories(undo_folder(undo_dir)) if not each.is_running()]
    old = [each for each in idle if datetime.fromisoformat(each.header.started) < limit]
    pruned = list(map(_info, old))
    for history in () if dry_run else old:
        history.delete()
    return pruned


def _info(history: History) -> JournalInfo:
    header, changes = history.header, history.changes(strict=False).values()
    created = sum(not change.saved_in for change in changes)
    started = datetime.fromisoformat(header.started)
    return JournalInfo(
        header.restore, header.backup, started, header.context, header.server, created, len(changes) - created
    )


def rollback(
    name: str,
    *,
    connection: Connection | None = None,
    undo_dir: PathName | None = None,
    dry_run: bool = False,
    force: bool = False,
    allow: Collection[str] = (),
    resource_timeout: float = 600.0,
    confirm: Callable[[Preview], bool] | None = None,
    on_result: Callable[[Result], None] | None = None,
    cancel: Event | None = None,
) -> Summary:
    """Deletes what the restore created, and puts back what it updated or deleted.

    An object that someone has edited or replaced since stays as it is, unless `force` is true.
    """
    fields = {"name": name, "allow": tuple(allow), "resource_timeout": resource_timeout}
    spec = validate(RestoreSpec, fields, "")
    cancel, folder = cancel or Event(), undo_folder(undo_dir)
    with closing(Client(connection or Connection(), cancel)) as client, reading_the_cluster():
        run = _Rollback(client, spec, folder, Mode.DRY_RUN if dry_run else Mode.RESTORE, cancel, on_result)
        if confirm and not confirm(run.summary.preview):
            raise RestowError("not confirmed; nothing was changed")
        started = monotonic()
        with closing(run.journal):
            run.take_back(force)
    run.summary.interrupted, run.summary.seconds = cancel.is_set(), monotonic() - started
    return run.summary


class _Rollback:
    """One run of `rollback`. It records what it has taken back, so that a second run finds nothing to do."""

    def __init__(
        self,
        client: Client,
        spec: RestoreSpec,
        folder: Path,
        mode: Mode,
        cancel: Event,
        on_result: Callable[[Result], None] | None,
    ) -> None:
        self._client, self._spec, self._cancel, self._on_result = client, spec, cancel, on_result
        self._target = ClusterTarget(client, mode, folder, verbatim=True)
        self._dry_run, history = mode is Mode.DRY_RUN, self._history(folder)
        self._changes, self._copies = history.changes(), history.rollback_folder
        self._apis_of = cache(partial(apis_of, client))
        self._saved = dict(_saved_objects(self._changes))
        homes = {ref.namespace for ref in self._changes} - {""}
        facts = target_facts(self._target.destination, mode)
        preview = Preview(spec.name, history.header.backup, facts, len(self._changes), 0, len(homes))
        self.summary = Summary(preview, [])
        self.journal = Journal(folder if mode is Mode.RESTORE else None, history.header, self._journal_failed)

    def _history(self, folder: Path) -> History:
        name, every = self._spec.name, histories(folder)
        if not (named := [each for each in every if each.header.restore == name]):
            hint = suggestion(name, (each.header.restore for each in every))
            raise RestowError(f"{folder} has no journal of a restore called {name!r}{hint}")
        here = self._target.journal_header(name, "")
        if not (history := next((each for each in named if each.header.is_of_cluster(here)), None)):
            there = f"the context {named[0].header.context} at {named[0].header.server}"
            raise RestowError(f"the restore {name} went into another cluster than this one: that of {there}")
        if history.is_running():
            raise RestowError(f"the restore {name}, or a rollback of it, is still running")
        return history

    def take_back(self, force: bool) -> None:
        with ThreadPoolExecutor(self._client.concurrency) as threads:
            found = dict(zip(self._changes, threads.map(self._read, self._changes), strict=True))
        due, kept = self._sort_out(found, force)
        created = [live for ref, live in due.items() if live and ref not in self._saved]
        changed = [live for ref, live in due.items() if live and ref in self._saved]
        deleter = Deleter(self._client, self._target, self._spec, self._tell, self._cancel)
        # A claim stays as long as a Pod uses it, so workloads are put back before the wait.
        self._put_back(
            {ref: due[ref] for ref in due if ref in self._saved}, deleter.delete(created, kept, changed)
        )
        self._link_orphans()
        deleter.finish()

    def _sort_out(
        self, found: dict[Ref, Live | Result | None], force: bool
    ) -> tuple[dict[Ref, Live | None], list[Live]]:
        """What is to be taken back, and what someone has edited and stays. All but the first get a result."""
        due, edited = {}, []
        for ref, live in found.items():
            if isinstance(live, Result):
                self._tell(live)
            elif result := self._needing_nothing(ref, live):
                self._tell(result)
            else:
                edit = self._what_happened(ref, live)
                edited += [live] if live and edit else []
                if force or not edit:
                    due[ref] = live
                    continue
                message = f"{edit} since the restore, so it was left alone. --force takes it back too"
                self._tell(Result(*ref, Outcome.SKIPPED, "edited", message, (Notice("edited", message),)))
        self._keep_copies(edited if force else [])
        return due, [] if force else edited

    def _read(self, ref: Ref) -> Live | Result | None:
        """In the version in which it was written, which its fingerprint is of. A Result says why not."""
        versions, written = self._target.catalog.versions(ref.resource), self._changes[ref].api_version
        same = [api for api in versions if api.api_version == written]
        api = next(iter(same + versions), None) or self._target.catalog.best(ref.resource)
        if not api and written and self._apis_of(written) is None:
            return Result(*ref, Outcome.FAILED, "not-served", f"the API {written} does not answer")
        try:
            body = api and self._client.get(api.path(ref.namespace, ref.name))
        except ApiError as error:
            if error.status in (0, 401):
                raise
            return Result(*ref, Outcome.FAILED, error.reason, f"it cannot be read: {error}")
        return Live(ref, api, body) if api and body else None

    def _needing_nothing(self, ref: Ref, live: Live | None) -> Result | None:
        """The result of an object that is as it was before the restore."""
        change, old = self._changes[ref], self._saved.get(ref)
        if not live:
            return None if old else Result(*ref, Outcome.UNCHANGED, "absent", "it is not in the cluster")
        if self._has_our_label(live):
            return None
        if old:
            is_same = digests(old) == digests(live.body) and not change.with_status
            return Result(*ref, Outcome.UNCHANGED) if is_same else None
        if not change.uids:
            return Result(*ref, Outcome.UNCHANGED, "not-created", "the restore did not get to create it")
        if live.uid not in change.uids and _is_made_again(live):
            return Result(*ref, Outcome.UNCHANGED, "absent", "Kubernetes has made it anew")
        return None

    def _what_happened(self, ref: Ref, live: Live | None) -> str:
        """What someone has done to the object since, or the empty string."""
        change, old = self._changes[ref], self._saved.get(ref)
        if not live:
            return "" if change.deleted and not change.written else "it has been deleted"
        is_ours = self._has_our_label(live)
        if live.uid not in change.uids and (change.written or not is_ours):
            return "it has been replaced" if is_ours or not _is_made_again(live) else ""
        writer, earlier = (dig(each, "metadata", "labels", kinds.RESTORE_LABEL) for each in (live.body, old))
        if writer and writer != earlier and not is_ours:
            return f"the restore {writer} has changed it"
        if "deletionTimestamp" in live.body["metadata"]:
            return ""
        written = change.written or (fingerprint(old) if old and not is_ours else presumed(live.body, old))
        editor = edit_since(written, live.body)
        return editor and f"{editor} has edited it"

    def _keep_copies(self, edited: list[Live]) -> None:
        """No backup has what --force is about to destroy."""
        if edited and not self._dry_run:
            try:
                (undo := UndoFile(self._copies, self._spec.name)).save({e.ref: e.body for e in edited})
            except ItemError as error:
                raise RestowError(f"nothing was changed, as {self._copies} cannot be written") from error
            self.summary.remarks.append(f"The objects that someone had edited were saved in {undo.path}")

    def _link_orphans(self) -> None:
        """A restore that was killed while it recreated an object has left its dependents without an owner."""
        unfinished = [ref for ref, change in self._changes.items() if change.deleted and not change.written]
        dependents = Dependents(self._client, self._target.catalog, {r.namespace for r in unfinished} - {""})
        for ref in () if self._dry_run or self._cancel.is_set() else unfinished:
            try:
                if isinstance(owner := self._read(ref), Live):
                    dependents.adopt(owner.body)
            except ApiError as error:
                self.summary.warnings.append(Notice("owner-not-linked", f"what {ref} owned: {error}"))

    def _has_our_label(self, live: Live) -> bool:
        return bool(dig(live.body, "metadata", "labels", kinds.RESTORE_LABEL) == label_value(self._spec.name))

    def _put_back(self, due: dict[Ref, Live | None], deleted: set[Ref]) -> None:
        """An update does the least harm. Only what the restore recreated may be recreated again."""
        gone = {ref.name for ref in deleted if ref.resource == kinds.NAMESPACES}
        for ref in (ref for ref in due if ref.namespace in gone):
            self._tell(Result(*ref, Outcome.DELETED, "with-namespace", "it went with its namespace"))
        updates = {ref: self._update_for(ref, live) for ref, live in due.items() if ref.namespace not in gone}
        refused = {}
        for result in self._restore(updates, "update"):
            if result.reason == "refused" and self._changes[result.ref].deleted:
                refused[result.ref] = self._saved[result.ref]
                self.journal.record("delete", result.ref)  # Or a later run would blame someone else.
            else:
                self._tell(result)
        for result in self._restore(refused, "recreate"):
            self._tell(result)
            if result.outcome in (Outcome.FAILED, Outcome.SKIPPED):
                self._note_if_not_deleted(result.ref)

    def _note_if_not_deleted(self, ref: Ref) -> None:
        """The entry `delete` has voided the fingerprint, by which the next run tells an edit."""
        with suppress(ApiError):
            written, live = self._changes[ref].written, self._read(ref)
            metadata = live.body["metadata"] if isinstance(live, Live) else {}
            if written and written.uid == metadata.get("uid") and "deletionTimestamp" not in metadata:
                self.journal.record("written", ref, **written._asdict())

    def _update_for(self, ref: Ref, live: Live | None) -> Obj:
        """The old object, with the finalizers that controllers have added since the restore."""
        old, change = self._saved[ref], self._changes[ref]
        if not live:
            return old
        own = find(old, "metadata/finalizers/*")
        added = [
            each
            for each in find(live.body, "metadata/finalizers/*")
            if each not in (*own, *change.finalizers)
        ]
        # An update runs nothing again, so a status that says "ended" must not have it skipped.
        status = {} if change.with_status else {"status": None}
        return old | status | {"metadata": old["metadata"] | {"finalizers": own + added or None}}

    def _restore(self, objects: dict[Ref, Obj], policy: str) -> list[Result]:
        if not objects:
            return []
        with_status = {ref.resource for ref in objects if self._changes[ref].with_status}
        fields = {
            "existing_resource_policy": policy,
            "allow": (*self._spec.allow, "update-crds"),
            "disabled_actions": [each.name for each in actions() if each.name not in _STILL_NEEDED],
            "restore_status": {"included_resources": sorted(with_status)} if with_status else None,
            "velero_namespace": "",
        }
        with closing(Backup(self._spec.name, "the undo files")) as backup:
            backup.read(_member(ref, body) for ref, body in objects.items())
            spec = validate(RestoreSpec, fields, "").over(self._spec)
            target = ClusterTarget(self._client, self._target.mode, self._copies, verbatim=True)
            results = execute(backup, spec, target, RunOptions(cancel=self._cancel)).results
        return [replace(result, actions=()) for result in results]

    def _tell(self, result: Result) -> None:
        if result.outcome not in (Outcome.FAILED, Outcome.SKIPPED):
            self.journal.record("undone", result.ref)
        self.summary.results.append(result)
        if self._on_result:
            self._on_result(result)

    def _journal_failed(self, error: OSError) -> None:
        self.summary.warnings.append(Notice("journal-failed", f"the journal is incomplete: {error.strerror}"))


def _is_made_again(live: Live) -> bool:
    """Such as a Pod that its StatefulSet has replaced. A new claim may hold new data."""
    return live.ref.resource != kinds.CLAIMS and is_made_by_kubernetes(live.ref, live.body)


def _saved_objects(changes: dict[Ref, Change]) -> Iterator[tuple[Ref, Obj]]:
    """All are read first, so that a missing undo file is found before anything is deleted."""
    by_file = defaultdict(list)
    for ref, change in changes.items():
        if change.saved_in:
            by_file[change.saved_in].append(ref)
    for path, refs in by_file.items():
        with open_backup(path) as undo:
            for ref in refs:
                if not (saved := undo.find(ref)):
                    raise RestowError(f"the undo file {path} lacks {ref}")
                yield ref, saved


def _member(ref: Ref, body: Obj) -> Member:
    scope = f"namespaces/{ref.namespace}" if ref.namespace else "cluster"
    return f"resources/{ref.resource}/{scope}/{ref.name}.json", 0o600, dumps(body), ""
