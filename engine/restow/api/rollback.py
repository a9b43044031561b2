"""Takes a restore back, and looks after what restores and rollbacks have kept for that."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from pathlib import Path
from threading import Event

from restow.kube.client import Client
from restow.kube.errors import reading_the_cluster
from restow.kube.reader import Reader
from restow.model.errors import RestowError
from restow.model.plan import Mode
from restow.model.result import Preview, Result, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.rollbacks.journals import Journals, list_journals, prune
from restow.rollbacks.kept_volumes import KeptVolume, delete_kept, find_kept
from restow.rollbacks.run import Rollback
from restow.run.wiring import PathName
from restow.targets.cluster import ClusterTarget
from restow.targets.cluster.history import JournalInfo
from restow.targets.cluster.sharing.reader import SharedJournals
from restow.targets.cluster.sharing.writer import is_switched_on
from restow.targets.cluster.undo import undo_folder
from restow.util.documents import validate


def journals(
    *, undo_dir: PathName | None = None, connection: Connection | None = None, namespace: str = ""
) -> list[JournalInfo]:
    """Returns the restores that have something left to take back or saved on disk, the latest first.

    With a `connection`, those count too whose journals are in that cluster. An account that may not list
    Secrets everywhere sees those of kube-system, of its context's namespace and of `namespace`.
    """
    with _copies_in(connection, namespace, folder := undo_folder(undo_dir)) as copies:
        return list_journals(folder, copies)


def prune_journals(
    older_than: timedelta,
    *,
    undo_dir: PathName | None = None,
    dry_run: bool = False,
    connection: Connection | None = None,
    namespace: str = "",
) -> list[JournalInfo]:
    """Deletes the journals and undo files of the restores that last ran that long ago. Returns those.

    With a `connection`, it deletes those in that cluster too.
    """
    with _copies_in(connection, namespace, folder := undo_folder(undo_dir)) as copies:
        return prune(folder, copies, older_than, dry_run)


@contextmanager
def _copies_in(
    connection: Connection | None, namespace: str, folder: Path
) -> Iterator[SharedJournals | None]:
    if not connection or not is_switched_on():
        yield None
        return
    with closing(Client(connection)) as client, reading_the_cluster():
        target = ClusterTarget(client, Mode.DRY_RUN)
        with closing(SharedJournals(target.reader, target.journal_header("", ""), folder)) as copies:
            copies.fetch(namespaces=[namespace])
            yield copies


def rollback(
    name: str,
    *,
    connection: Connection | None = None,
    undo_dir: PathName | None = None,
    namespace: str = "",
    share_journal: bool = True,
    dry_run: bool = False,
    force: bool = False,
    partial: bool = False,
    allow: Collection[str] = (),
    resource_timeout: float = 600.0,
    confirm: Callable[[Preview], bool] | None = None,
    on_result: Callable[[Result], None] | None = None,
    cancel: Event | None = None,
) -> Summary:
    """Deletes what the restore created, and puts back what it updated or deleted.

    An object that someone has edited or replaced since stays as it is, unless `force` is true. If an opt-in
    is missing from `allow`, nothing is changed, unless `partial` is true. The journal may be in the cluster:
    `namespace` says where, if it is not kube-system. With `share_journal` false, only `undo_dir` counts.
    """
    fields = {"name": name, "allow": tuple(allow), "resource_timeout": resource_timeout}
    spec, mode = validate(RestoreSpec, fields, ""), Mode.DRY_RUN if dry_run else Mode.RESTORE
    cancel = cancel or Event()
    with ExitStack() as stack, reading_the_cluster():
        client = stack.enter_context(closing(Client(connection or Connection(), cancel)))
        target = ClusterTarget(client, mode, undo_folder(undo_dir))
        found = Journals(target, name, namespace, is_switched_on(share_journal), cancel, stack)
        return Rollback(target, spec, found, force, cancel, on_result).run(confirm, partial)


def kept_volumes(name: str = "", *, connection: Connection | None = None) -> list[KeptVolume]:
    """Returns the volumes that a restore or its rollback has kept. With no name, those of all restores."""
    with closing(Client(connection or Connection())) as client, reading_the_cluster():
        return [*map(KeptVolume.of, find_kept(Reader(client), name))]


def delete_kept_volumes(
    name: str, *, connection: Connection | None = None, confirm: Callable[[Preview], bool] | None = None
) -> Summary:
    """Deletes the volumes that this restore has kept, with their data. No rollback can use them then."""
    if not name:
        raise RestowError("name the restore whose kept volumes are to be deleted")
    with closing(Client(connection or Connection())) as client, reading_the_cluster():
        return delete_kept(Reader(client), name, confirm)
