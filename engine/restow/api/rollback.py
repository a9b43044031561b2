"""Takes a restore back, from its journal and its undo files."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from time import monotonic

from restow import kinds
from restow.api.inspecting import actions
from restow.api.wiring import PathName, execute, reading_the_cluster
from restow.backup.archive import Backup
from restow.backup.opening import open_backup
from restow.backup.tar import Member
from restow.kinds.paths import dig
from restow.kube.client import Client
from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj, Ref, dumps
from restow.model.plan import Mode
from restow.model.result import Notice, Outcome, Preview, Result, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.report.summary import target_facts
from restow.run.runner import RunOptions
from restow.targets.cluster import ClusterTarget
from restow.targets.cluster.deletion import Deleter, Live
from restow.targets.cluster.edits import digests, edit_since, is_made_by_kubernetes
from restow.targets.cluster.journal import Change, History, Journal, histories
from restow.targets.cluster.undo import undo_folder
from restow.util.documents import validate
from restow.velero.restore import label_value

# An old object goes back as it was. These only take off what the server would refuse, or keep work from
# being done twice.
_STILL_NEEDED = (
    "claim",
    "controlled-workload",
    "derived-endpoints",
    "finished",
    "job",
    "pod",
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


def prune_journals(older_than: timedelta, *, undo_dir: PathName | None = None) -> list[JournalInfo]:
    """Deletes the journals and undo files of the restores that last ran that long ago, and gives those."""
    pruned = []
    for history in histories(undo_folder(undo_dir)):
        if (info := _info(history)).started < datetime.now(UTC) - older_than and not history.is_running():
            for path in (*history.undo_files(), *history.paths):
                path.unlink(missing_ok=True)
            pruned.append(info)
    return pruned


def _info(history: History) -> JournalInfo:
    header, changes = history.header, history.changes().values()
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
    spec = validate(
        RestoreSpec, {"name": name, "allow": tuple(allow), "resource_timeout": resource_timeout}, ""
    )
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
        history = self._history(folder)
        self._changes = history.changes()
        self._saved = dict(_saved_objects(self._changes))
        homes = {ref.namespace for ref in self._changes} - {""}
        facts = target_facts(self._target.destination, mode)
        self.summary = Summary(
            Preview(spec.name, history.header.backup, facts, len(self._changes), 0, len(homes)), []
        )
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
        created, kept, changed, to_put_back = [], [], [], []
        for ref, live in found.items():
            if result := self._settled(ref, live, force):
                self._tell(result)
                kept += [live] if live and result.outcome == Outcome.SKIPPED else []
            elif ref in self._saved:
                to_put_back.append(ref)
                changed += [live] if live else []
            elif live:
                created.append(live)
        allow, dry_run = self._spec.allow, self._target.mode is Mode.DRY_RUN
        deleter = Deleter(
            self._client, self._target.catalog, self._tell, self._cancel, allow=allow, dry_run=dry_run
        )
        deleter.delete(created, kept, changed, self._spec.resource_timeout)
        self._put_back(to_put_back)

    def _read(self, ref: Ref) -> Live | None:
        """In the version in which it was written, which its fingerprint is of."""
        versions = self._target.catalog.versions(ref.resource)
        same = [api for api in versions if api.api_version == self._changes[ref].api_version]
        api = next(iter(same + versions), None) or self._target.catalog.best(ref.resource)
        body = api and self._client.get(api.path(ref.namespace, ref.name))
        return Live(ref, api, body) if api and body else None

    def _settled(self, ref: Ref, live: Live | None, force: bool) -> Result | None:
        """The result of an object that is not to be touched."""
        change, old = self._changes[ref], self._saved.get(ref)
        if not live and not old:
            return Result(*ref, Outcome.UNCHANGED, "absent", "it is not in the cluster")
        if live and old and digests(old) == digests(live.body) and not change.with_status:
            return None if self._has_our_label(live) else Result(*ref, Outcome.UNCHANGED)
        if live and not old and not change.uids and not self._has_our_label(live):
            return Result(*ref, Outcome.UNCHANGED, "not-created", "the restore did not get to create it")
        if live and live.uid not in change.uids and not self._has_our_label(live) and _is_made_again(live):
            return None if old else Result(*ref, Outcome.UNCHANGED, "absent", "Kubernetes has made it anew")
        if force or not (what := self._what_happened(change, live)):
            return None
        message = f"{what} since the restore, so it was left alone. --force takes it back too"
        return Result(*ref, Outcome.SKIPPED, "edited", message, (Notice("edited", message),))

    def _what_happened(self, change: Change, live: Live | None) -> str:
        if not live:
            return "" if change.deleted and not change.written else "it has been deleted"
        is_unrecorded = not change.written and self._has_our_label(live)
        if live.uid not in change.uids and not is_unrecorded:
            return "it has been replaced"
        writer = dig(live.body, "metadata", "labels", kinds.RESTORE_LABEL)
        if change.written and writer and not self._has_our_label(live) and not change.with_status:
            return f"the restore {writer} has changed it"
        if "deletionTimestamp" in live.body["metadata"] or (change.saved_in and not change.written):
            return ""
        editor = edit_since(change.written, live.body)
        return editor and f"{editor} has edited it"

    def _has_our_label(self, live: Live) -> bool:
        return bool(dig(live.body, "metadata", "labels", kinds.RESTORE_LABEL) == label_value(self._spec.name))

    def _put_back(self, refs: list[Ref]) -> None:
        """An update does the least harm. Only what the restore recreated may be recreated again."""
        going = (Outcome.DELETED, "terminating")
        gone = {
            r.name
            for r in self.summary.results
            if r.resource == kinds.NAMESPACES and {*going} & {r.outcome, r.reason}
        }
        for ref in (ref for ref in refs if ref.namespace in gone):
            self._tell(Result(*ref, Outcome.DELETED, "with-namespace", "it went with its namespace"))
        refused = []
        for result in self._restore([ref for ref in refs if ref.namespace not in gone], "update"):
            if result.reason == "refused" and self._changes[result.ref].deleted:
                refused.append(result.ref)
            else:
                self._tell(result)
        for result in self._restore(refused, "recreate"):
            self._tell(result)

    def _restore(self, refs: list[Ref], policy: str) -> list[Result]:
        if not refs:
            return []
        with_status = {ref.resource for ref in refs if self._changes[ref].with_status}
        fields = {
            "existing_resource_policy": policy,
            "allow": (*self._spec.allow, "update-crds"),
            "disabled_actions": [each.name for each in actions() if each.name not in _STILL_NEEDED],
            "restore_status": {"included_resources": sorted(with_status)} if with_status else None,
            "velero_namespace": "",
        }
        with closing(Backup(self._spec.name, "the undo files")) as backup:
            backup.read(_member(ref, self._saved[ref]) for ref in refs)
            spec = validate(RestoreSpec, fields, "").over(self._spec)
            target = ClusterTarget(self._client, self._target.mode, self._target.undo_dir, verbatim=True)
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
    return Member(f"resources/{ref.resource}/{scope}/{ref.name}.json", 0o600, dumps(body))
