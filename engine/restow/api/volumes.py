"""Lists, extracts, verifies, compares and restores the files of volumes. The store is only read."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing
from os import PathLike
from typing import IO, Any, TypedDict, Unpack

from restow.backup.archive import Backup
from restow.backup.opening import Source
from restow.model.errors import RestowError
from restow.model.objects import Ref
from restow.model.result import Summary
from restow.model.spec import DIFF_FIELDS, Connection, RestoreSpec
from restow.stores.catalog import StoredBackup
from restow.volumes.comparison import FileChange, NamespaceFilter, Side, compare
from restow.volumes.extraction import extract
from restow.volumes.reading import Progress, Repositories, checked_password, files_below
from restow.volumes.repository import VolumeFile
from restow.volumes.saved import Volume, read_volumes
from restow.volumes.verification import VolumeVerdict, verify
from restow.volumes.writer import Extraction


class RepositoryKeywords(TypedDict, total=False):
    """The keywords of every function that opens a repository."""

    password: str | None  # Else that of the cluster in `connection`, and without one Velero's default.
    connection: Connection | None
    velero_namespace: str  # Where that cluster has the Secret velero-repo-credentials.
    restic: str | PathLike[str] | None  # The program. Else the one on PATH, or conda-forge's.


def list_volumes(backup: Source) -> list[Volume]:
    """Returns each volume that a backup has data of, and each PVC that it has none of."""
    return read_volumes(backup)


def list_files(
    backup: StoredBackup, volume: str, path: str = "", **keywords: Unpack[RepositoryKeywords]
) -> Generator[VolumeFile, None, None]:
    """Yields all that is below a path of a volume, or the file that is at it, as it is read."""
    with closing(repositories_of(backup, keywords)) as repositories:
        yield from files_below(repositories, read_volumes(backup), volume, path)


def extract_files(
    backup: StoredBackup,
    output: str | PathLike[str] | IO[bytes],
    volume: str = "",
    path: str = "",
    *,
    on_progress: Progress | None = None,
    **keywords: Unpack[RepositoryKeywords],
) -> list[Extraction]:
    """Writes every volume, one volume, or one path of it below a folder. A stream takes one file.

    It never writes outside the folder, nor over a file. What it could not write is in each result's `faults`.
    """
    with closing(repositories_of(backup, keywords)) as repositories:
        return extract(repositories, read_volumes(backup), volume, path, output, on_progress)


def verify_volumes(
    backup: StoredBackup,
    *,
    sample: float = 100,
    on_progress: Progress | None = None,
    **keywords: Unpack[RepositoryKeywords],
) -> list[VolumeVerdict]:
    """Reads every block of each volume, or `sample` percent of the files. Missing blocks are always found."""
    with closing(repositories_of(backup, keywords)) as repositories:
        return verify(repositories, read_volumes(backup), sample, on_progress)


def diff_volumes(
    old: StoredBackup,
    new: StoredBackup,
    spec: RestoreSpec | None = None,
    **keywords: Unpack[RepositoryKeywords],
) -> list[FileChange]:
    """Returns the files that were added, removed or changed between two backups. No file's data is read.

    `spec` may have a namespace mapping, and filters, which select a volume by its PVC or its Pod.
    """
    from restow.compare.backups import Scope
    from restow.compare.lookup import check_only_filters, define_kinds, newest_catalog

    def select(backup: Backup, has_namespace: NamespaceFilter) -> set[Ref]:
        define_kinds(catalog := newest_catalog(), backup)
        return scope.select(backup, catalog, has_namespace)

    check_only_filters(spec := spec or RestoreSpec(), *DIFF_FIELDS)
    scope = Scope(spec)
    with closing(repositories_of(old, keywords)) as earlier, closing(repositories_of(new, keywords)) as later:
        sides = Side(old, earlier, scope.has_old), Side(new, later, scope.has_new)
        return compare(*sides, select, scope.place)


def restore_volumes(
    backup: StoredBackup,
    *volumes: str,
    paths: Sequence[str] = (),
    into: str = "",
    size: str = "",
    storage_class: str = "",
    spec: RestoreSpec | None = None,
    connection: Connection | None = None,
    dry_run: bool = False,
    undo_dir: str | PathLike[str] | None = None,
    mover_image: str = "",
    **keywords: Any,
) -> Summary:
    """Puts the data of PVCs back in place, `into` a new PVC, or only some `paths` into the live one.

    A volume is NAMESPACE/CLAIM, and may be a glob. `spec` has the name, the mover and the time limits.
    The other keywords are those of `restore`, such as `password` and `confirm`.
    """
    from restow.publishing.restore_object import run_and_list
    from restow.run.runner import MoverJobs, RunOptions
    from restow.volume_restore.request import VolumeRequest
    from restow.volume_restore.run import prepare_volume_restore

    request = VolumeRequest(volumes, [paths] if isinstance(paths, str) else paths, into, size, storage_class)
    options = RunOptions(**keywords, mover_jobs=MoverJobs(image=mover_image))
    rest = spec or RestoreSpec(), connection or Connection(), options, dry_run, undo_dir
    with prepare_volume_restore(backup, request, *rest) as prepared:
        return run_and_list(prepared, rest[0])


def repositories_of(backup: Source, keywords: RepositoryKeywords) -> Repositories:
    """Checks the keywords, and returns the repositories of the backup's store. None is open yet."""
    if unknown := keywords.keys() - RepositoryKeywords.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not isinstance(backup, StoredBackup):
        raise RestowError("volume data is in the backup's store: name the backup in --store")
    return Repositories(backup.files, _password(keywords), keywords.get("restic"))


def _password(keywords: RepositoryKeywords) -> str:
    if (password := keywords.get("password")) is None and (connection := keywords.get("connection")):
        from restow.stores.opening import secret_value

        namespace, secret = keywords.get("velero_namespace") or "velero", "velero-repo-credentials"
        reader = "Without --repo-password-file, restow"
        password = os.fsdecode(secret_value({}, namespace, connection, reader, secret, "repository-password"))
    return checked_password(password)
