"""The options that choose a backup: a file, standard input, or one in a store."""

import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

import restow
from restow.cli.command import Options, argument, complete_path, option, switch, typed_flag
from restow.cli.options import duration
from restow.cli.terminal import say

if TYPE_CHECKING:
    from restow import Connection, Store
    from restow.backup.opening import Source
    from restow.stores.catalog import BackupCatalog, StoredBackup

STORE = option(
    "--store STORE",
    "A folder, an s3://, gs:// or az:// URL, a BackupStorageLocation file, or bsl://NAMESPACE/NAME. "
    "Else the cluster's default location.",
    shell_complete=complete_path,
)


def store_or_default(store: str | None, connection: "Connection | None") -> str:
    """Returns the value of --store, or else the cluster's default BackupStorageLocation."""
    if store is not None:
        return store
    from restow.stores.opening import default_location

    context = click.get_current_context()
    named = (context.params[p.name or ""] for p in context.command.params if "--velero-namespace" in p.opts)
    try:
        store = default_location(connection or restow.Connection(), next(named, None) or "")
    except restow.RestowError as error:
        raise type(error)(f"give --store, as no default BackupStorageLocation was found: {error}") from error
    say([f"The store is {store}, the cluster's default."])
    return store


def file_or_stdin(backup: str) -> str | IO[bytes]:
    if backup == "-" and sys.stdin.isatty():
        raise restow.RestowError("the backup is to come from standard input, but that is a terminal")
    return sys.stdin.buffer if backup == "-" else backup


class StoreOptions(Options, heading="Store"):
    """A store, and a backup in it."""

    store: str | None = STORE
    from_backup: str | None = option("--from-backup NAME", "Take this backup from the store.")
    from_schedule: str | None = option(
        "--from-schedule NAME", "Take this schedule's newest Completed backup."
    )

    def __post_init__(self) -> None:
        if self.from_backup and self.from_schedule:
            raise click.UsageError("give either --from-backup or --from-schedule")

    @property
    def names_a_backup(self) -> bool:
        return bool(self.from_backup or self.from_schedule)

    def locate(self, connection: "Connection | None") -> str:
        """Returns the store. From then on, `store` has it even if it is the default."""
        self.store = store_or_default(self.store, connection)
        return self.store

    def refuse_store_flags(self) -> None:
        """Raises an error for any flag that needs --store. Call it where there is no store."""
        for name in ("allow_partially_failed", "max_age"):
            if getattr(self, name, None):
                raise click.UsageError(f"--{name.replace('_', '-')} needs --store")


class StoredBackupOptions(StoreOptions):
    """A backup in a store, and the phase and age that it must have."""

    allow_partially_failed: bool = switch(
        "--allow-partially-failed", "Take and accept a PartiallyFailed backup too."
    )
    max_age: float | None = duration("--max-age 26h", "Refuse a backup that started longer ago.")

    def backup_and_schedule(self, files: Iterable[Path] = ()) -> tuple[str, str]:
        """Returns the names in the flags, or else in a Restore among the files. One of the two is empty."""
        name, schedule = self.from_backup or "", self.from_schedule or ""
        if not self.names_a_backup:
            name, schedule = _named_in(files)
        if not name and not schedule:
            raise click.UsageError(
                f"{'give' if self.store is None else '--store needs'} --from-backup or --from-schedule. "
                "`restow backups` lists them"
            )
        return name, schedule

    def choose(self, store: "BackupCatalog", name: str, schedule: str) -> "StoredBackup":
        find = store.backup if name else store.latest
        return find(
            name or schedule, allow_partially_failed=self.allow_partially_failed, max_age=self.max_age
        )


class BackupOptions(StoredBackupOptions, heading="A backup from a store, in place of BACKUP"):
    """The argument BACKUP, or a backup in a store."""

    backup: str | None = argument(required=False, shell_complete=complete_path)

    def open(
        self, files: Collection[Path], connection: "Connection | None" = None
    ) -> tuple["Source", "Store | None"]:
        """Returns the backup, and its store if it has one. A Restore among the files may name the backup."""
        if self.backup and (self.store is not None or self.names_a_backup):
            flag = "--store" if self.store is not None else typed_flag("from_backup", "from_schedule")
            raise click.UsageError(
                f"give either a BACKUP or {flag}. --from-backup names a backup in the store"
            )
        if self.backup:
            self.refuse_store_flags()
            return file_or_stdin(self.backup), None
        if self.store is None and not (self.names_a_backup or any(_named_in(files))):
            raise click.UsageError("give a BACKUP, --from-backup or --from-schedule")
        names = self.backup_and_schedule(files)
        store = restow.Store.open(self.locate(connection), connection=connection)
        return self.choose(store, *names), store


def _named_in(files: Iterable[Path]) -> tuple[str, str]:
    from restow.velero.options import backup_and_schedule_in

    return backup_and_schedule_in(files)
