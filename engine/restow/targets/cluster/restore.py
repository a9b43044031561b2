"""Prepares the restore of a backup into a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from restow.backup.archive import Backup
from restow.backup.opening import Source, open_backup
from restow.kinds import PODS
from restow.kube.client import Client
from restow.model.notes import Notes
from restow.model.plan import Mode
from restow.model.spec import Connection, RestoreSpec
from restow.run.runner import PreparedRun, RunOptions
from restow.run.wiring import PathName, prepare
from restow.stores.backend import Backend
from restow.stores.catalog import StoredBackup
from restow.stores.folder import FolderBackend
from restow.targets.cluster.target import ClusterTarget
from restow.targets.cluster.undo import undo_folder
from restow.velero.volume_data import Mover


@contextmanager
def prepare_restore(
    backup: Source,
    spec: RestoreSpec | None,
    connection: Connection,
    options: RunOptions,
    dry_run: bool = False,
    undo_dir: PathName | None = None,
    rollback_command: str = "",
) -> Iterator[PreparedRun]:
    """Opens the backup and the cluster, and yields a restore that has written nothing yet.

    `rollback_command` is shown in place of `restow rollback`, where users cannot reach `undo_dir`.
    """
    with closing(Client(connection, options.cancel)) as client, open_backup(backup, options.jobs) as opened:
        target = ClusterTarget(client, Mode.DRY_RUN if dry_run else Mode.RESTORE, undo_folder(undo_dir))
        target.rollback_command = rollback_command
        with target.sharing(options), ExitStack() as stack:
            with target.reading_ahead((spec or RestoreSpec()).velero_namespace):
                prepared = stack.enter_context(
                    prepare_opened(opened, backup, spec, target, options, connection)
                )
            yield prepared


@contextmanager
def prepare_opened(
    opened: Backup,
    source: Source,
    spec: RestoreSpec | None,
    target: ClusterTarget,
    options: RunOptions,
    connection: Connection,
) -> Iterator[PreparedRun]:
    """Prepares the restore of some objects, whose volume data is in the store of `source`."""

    def mover_for(spec: RestoreSpec) -> Mover | None:
        if not (
            any(Notes(notes).volume_data for notes in opened.notes.values()) and (files := _store(source))
        ):
            return None
        from restow.nodeagent.load import AgentLoad  # Many restores move no data.
        from restow.volumes.movers.mover import OwnMover

        load = AgentLoad(target.reader, options.mover_jobs.namespace or "")
        target.on_end.append(
            (mover := OwnMover(files, target.reader, target.tasks, spec, options, load)).close
        )
        stack.callback(mover.close)
        return mover

    if options.mover_jobs.namespace is None:  # The caller's own spec says it, and never the backup's.
        namespace = (spec or RestoreSpec()).velero_namespace
        options = replace(options, mover_jobs=replace(options.mover_jobs, namespace=namespace))
    if isinstance(source, StoredBackup):
        _note_the_store(opened, source)
    pinned = replace(connection, context=target.reader.client.context)
    with ExitStack() as stack:
        yield stack.enter_context(prepare(opened, spec, target, options, pinned, mover_for))


def _store(source: Source) -> Backend | None:
    """Returns the store that holds a backup, which may also be given as its folder there."""
    if isinstance(source, StoredBackup):
        return source.files
    folder = Path(source).absolute().parent if isinstance(source, str | PathLike) else Path()
    return FolderBackend(folder.parent) if folder.name == "backups" else None


def _note_the_store(opened: Backup, stored: StoredBackup) -> None:
    """Notes where the backup was read, so that the node agent takes the volume data from the same store."""
    path = stored.label.partition("://")[2].removesuffix(f"/backups/{stored.name}")
    for ref, notes in opened.notes.items():
        if path and (note := Notes(notes).volume_data):
            for data in note.values() if ref.resource == PODS else [note]:
                data["details"] = data.get("details", {}) | {"store": {"path": path, "name": stored.location}}
