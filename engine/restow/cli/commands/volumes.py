"""The commands that read the files of a backup's volumes, and the one that puts them back."""

import json
import os
import signal
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

import restow
from restow.cli.command import Options, argument, cli, option
from restow.cli.options import (
    FORMAT,
    MOVER_IMAGE,
    ClusterOptions,
    ConnectionOptions,
    ResultOptions,
    SafetyOptions,
)
from restow.cli.spec_options import ALLOW, VOLUME_FLAGS, SpecOptions, spec_options
from restow.cli.store_options import StoredBackupOptions, StoreOptions
from restow.cli.terminal import exit_status, progress_bar, say, show
from restow.model.objects import decode_text
from restow.model.result import Notice
from restow.report.text import printable, warning_lines

if TYPE_CHECKING:
    from restow.api.volumes import RepositoryKeywords
    from restow.stores.catalog import StoredBackup


class RepositoryOptions(Options, heading="Volume data"):
    """How to open the repositories that hold volume data."""

    password_file: Path | None = option(
        "--repo-password-file FILE", "The repositories' password. Else a named cluster's, or the default."
    )
    restic: str | None = option("--restic PROGRAM", "Take restic from here, not from PATH or conda-forge.")

    @property
    def password(self) -> str | None:
        return _read_password(self.password_file) if self.password_file else None

    def keywords(
        self, store: StoreOptions, cluster: ClusterOptions | None, namespace: str | None = None
    ) -> "RepositoryKeywords":
        """Returns the API's keywords. A cluster is asked for the password only if the user names one."""
        scheme, _, path = (store.store or "").partition("://")
        connection = cluster.connection if cluster else restow.Connection()
        return {
            "password": self.password,
            "connection": connection if scheme == "bsl" or (cluster and cluster.is_named) else None,
            "velero_namespace": namespace or (path.strip("/").rpartition("/")[0] if scheme == "bsl" else ""),
            "restic": self.restic,
        }


def _read_password(path: Path) -> str:
    from restow.stores.location import read_bytes

    data = read_bytes(str(path))
    try:
        return decode_text(data)
    except UnicodeDecodeError:  # A password may be any bytes.
        return os.fsdecode(data)


def end_cleanly_on_signals() -> None:
    """Makes SIGTERM and SIGHUP act as Ctrl-C does, so that no program and no part of a file stays behind."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


class _Backup(StoredBackupOptions, heading="Backup"):
    def find(self, cluster: ClusterOptions) -> "StoredBackup":
        from restow.stores.catalog import BackupCatalog  # `restow.Store` would load the restore engine too.
        from restow.stores.opening import open_store
        from restow.util.malloc import reuse_large_buffers

        reuse_large_buffers()
        names = self.backup_and_schedule()
        return self.choose(
            open_store(BackupCatalog, self.locate(cluster.connection), cluster.connection), *names
        )

    def open(self, cluster: ClusterOptions) -> "StoredBackup":
        """Finds the backup, and prints its warnings."""
        end_cleanly_on_signals()
        say(warning_lines(_warnings(backup := self.find(cluster))))
        return backup


class _Repositories(RepositoryOptions, heading="Repositories"):
    namespace: str | None = option("--velero-namespace NAME", "Where the cluster has the password: velero.")


class _VolumeData(Options):
    backup: _Backup
    repositories: _Repositories
    cluster: ClusterOptions

    def open(self) -> tuple["StoredBackup", "RepositoryKeywords"]:
        backup = self.backup.open(self.cluster)
        return backup, self.repositories.keywords(self.backup, self.cluster, self.repositories.namespace)


def _warnings(backup: "StoredBackup") -> list[Notice]:
    from restow.backup.opening import warnings_of_phase

    return backup.warnings + warnings_of_phase(backup.info.phase)


def _status(backup: "StoredBackup", allow: tuple[str, ...], failures: list[str]) -> int:
    return exit_status((*allow, *backup.allowed), (each.code for each in _warnings(backup)), failures)


@cli.group()
def volumes() -> None:
    """List, extract, verify and restore a backup's volumes.

    VOLUME is NAMESPACE/POD/VOLUME or NAMESPACE/CLAIM. Nothing is ever written to the store.
    """


@volumes.command("list")
def list_volumes(backup: _Backup, cluster: ClusterOptions, format: str = FORMAT) -> int:
    """List the volumes, and the claims that have no data.

    Examples:
      restow volumes list --store s3://velero/prod --from-schedule nightly
    """
    from restow.report.volumes import volume_lines

    if not (found := restow.list_volumes(stored := backup.open(cluster))):
        say([f"{stored.name} has no claims, and no data of any volume."])
    return show(volume_lines(found), format, [volume.to_json() for volume in found])


@volumes.command()
def ls(
    data: _VolumeData, volume: str = argument(), path: str = argument(default=""), format: str = FORMAT
) -> int:
    """List the files of a volume, or those below PATH.

    Examples:
      restow volumes ls shop/data-db-0 --store s3://velero/prod --from-backup monday
      restow volumes ls shop/db-0/data pgdata/base --store ./bucket --from-backup monday -o json
    """
    from restow.report.volumes import file_line

    backup, keywords = data.open()
    with closing(restow.list_files(backup, volume, path, **keywords)) as files:
        before = "["  # A volume may have millions of files, so each is printed as it comes.
        for file in files:
            if format == "json":
                print(before, json.dumps(file.to_json()), sep="\n  ", end="")
            else:
                print(printable(file_line(file)))
            before = ","
    if format == "json":
        print("[]" if before == "[" else "\n]")
    return 0


@volumes.command()
def extract(
    data: _VolumeData,
    volume: str = argument(default=""),
    path: str = argument(default=""),
    output: str = option("--output -o DIR", "A folder, or - to print one file.", type=str, required=True),
    allow: tuple[str, ...] = ALLOW,
) -> int:
    """Write out every volume, one volume, or one path of it.

    Nothing is written outside DIR, nor over a file.

    Examples:
      restow volumes extract --store s3://velero/prod --from-backup monday -o recovered
      restow volumes extract shop/data-db-0 pgdata/pg_hba.conf --store ./bucket --from-backup monday -o -
    """
    from restow.api.volumes import extract_files
    from restow.report.volumes import extraction_lines
    from restow.volumes.repository import Damaged

    if not output:
        raise click.UsageError("--output is empty")
    backup, keywords = data.open()
    if output != "-":
        with progress_bar(in_bytes=True) as on_progress:
            results = extract_files(backup, output, volume, path, on_progress=on_progress, **keywords)
        say(extraction_lines(results))
        return _status(backup, allow, [result.code for result in results if result.failed])
    try:
        extract_files(backup, sys.stdout.buffer, volume, path, **keywords)
    except Damaged as error:
        say([f"Failed: {error}"])
        return _status(backup, allow, ["not-extracted"])
    sys.stdout.flush()
    return _status(backup, allow, [])


@volumes.command()
def verify(
    data: _VolumeData,
    sample: float = option(
        "--sample PERCENT",
        "Read only this share of the files. Missing blocks are still found.",
        type=click.FloatRange(0, 100),
        default=100,
    ),
    allow: tuple[str, ...] = ALLOW,
    format: str = FORMAT,
) -> int:
    """Prove that the data of each volume can be read.

    Exits with 1 if any data is damaged, is not there, or could not be read.

    Examples:
      restow volumes verify --store s3://velero/prod --from-schedule nightly --max-age 26h
      restow volumes verify --store ./bucket --from-backup monday --sample 5 -o json
    """
    from restow.report.volumes import verdict_lines

    backup, keywords = data.open()
    with progress_bar(in_bytes=True) as on_progress:
        found = restow.verify_volumes(backup, sample=sample, on_progress=on_progress, **keywords)
    show(verdict_lines(found), format, [each.to_json() for each in found])
    return _status(backup, allow, [each.code for each in found if each.failed])


class _NewVolume(Options, heading="The new volume"):
    into: str | None = option("--into NAMESPACE/NAME", "Make this PVC, and leave the live one alone.")
    size: str = option("--size 20Gi", "Its size. Else that of the PVC.", default="")
    storage_class: str = option("--storage-class NAME", "Its class. Else that of the PVC.", default="")


@volumes.command("restore")
def restore_volumes(
    backup: _Backup,
    new: _NewVolume,
    safety: SafetyOptions,
    repository: RepositoryOptions,
    results: ResultOptions,
    cluster: ConnectionOptions,
    options: SpecOptions = spec_options(*VOLUME_FLAGS),
    mover_image: str = MOVER_IMAGE,
    words: tuple[str, ...] = argument(metavar="VOLUME... | VOLUME PATH...", nargs=-1, required=True),
) -> int:
    """Put the data of PVCs back: in place, beside them, or only some paths.

    In place, the workloads are stopped only while the volumes are swapped. `restow rollback` swaps them back.

    Examples:
      restow volumes restore --store s3://velero/prod --from-backup monday shop/data-db-0
      restow volumes restore --store s3://velero/prod --from-backup monday 'shop/data-db-*'
      restow volumes restore --store ./bucket --from-backup monday shop/data-db-0 --into shop/last-night
      restow volumes restore --store ./bucket --from-backup monday shop/uploads invoices/2026
    """
    from restow.volume_restore.request import split_words

    if new.into == "":  # As from a variable that is not set. It would replace the live volume.
        raise click.UsageError("--into is empty")
    spec, stored = options.read(), backup.find(cluster)
    files = [cluster.kubeconfig, repository.password_file, *options.paths]
    console = results.console(files, **safety.questions("Restore into this cluster?"))
    names, paths = split_words(words, stored)
    run = partial(restow.restore_volumes, stored, *names, paths=paths, spec=spec)
    run = partial(run, into=new.into or "", size=new.size, storage_class=new.storage_class)
    run = partial(run, connection=cluster.connection, dry_run=safety.dry_run, undo_dir=safety.undo_dir)
    run = partial(
        run, password=repository.password, restic=repository.restic, on_transfer=console.on_transfer
    )
    return console.follow(partial(run, mover_image=mover_image), spec)
