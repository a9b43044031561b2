"""Lists the backups in a store by their velero-backup.json, and chooses one."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import IO, Any

from restow.backup.sources import MANIFEST
from restow.kinds.paths import dig
from restow.model.errors import RestowError, listing, suggestion
from restow.model.objects import Obj, loads, timestamp
from restow.model.result import Notice
from restow.stores.backend import Backend, NotFound, StoreUnavailable
from restow.velero.restore import label_value

SCHEDULE_LABEL = "velero.io/schedule-name"
UNREADABLE = "Unreadable"


@dataclass(frozen=True)
class BackupInfo:
    """What a backup's velero-backup.json says of it."""

    name: str
    phase: str  # Velero's, or `Unreadable`.
    schedule: str = ""
    started: datetime | None = None
    completed: datetime | None = None
    expires: datetime | None = None
    items: int | None = None  # Velero has counted them since 1.4.
    errors: int = 0
    warnings: int = 0
    fault: str = ""  # Why it is unreadable.

    def to_json(self) -> Obj:
        return {
            key: timestamp(value) if isinstance(value, datetime) else value
            for key, value in vars(self).items()
        }


def _read_info(name: str, data: bytes) -> BackupInfo:
    """Parses a backup's manifest. The name is the folder's, since the files are named after that."""
    try:
        manifest = loads(data)
    except ValueError:
        return BackupInfo(name, UNREADABLE, fault="its manifest is not valid JSON")
    status = dig(manifest, "status")
    if not isinstance(status, dict):
        return BackupInfo(name, UNREADABLE, fault="its manifest is not a Backup with a status")
    return BackupInfo(
        name,
        phase=str(status.get("phase") or "New"),
        schedule=str(dig(manifest, "metadata", "labels", SCHEDULE_LABEL) or ""),
        started=_time(status.get("startTimestamp")) or _time(dig(manifest, "metadata", "creationTimestamp")),
        completed=_time(status.get("completionTimestamp")),
        expires=_time(status.get("expiration")),
        items=_count(dig(status, "progress", "itemsBackedUp")),
        errors=_count(status.get("errors")) or 0,
        warnings=_count(status.get("warnings")) or 0,
    )


def _time(value: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(value)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        return None


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) else None


TOP_LEVEL = {"backups", "restores", "restic", "kopia", "plugins", "metadata"}
_READERS = 16
_MAX_MANIFEST_SIZE = 8 << 20
_UNUSABLE = ("Failed", "FailedValidation", "Deleting")


@dataclass
class StoredBackup:
    """A backup to give to `restore`, `transform`, `rehearse` or `inspect`. It is read when they run."""

    name: str
    label: str
    info: BackupInfo
    files: Backend = field(repr=False)  # Of its whole store.
    warnings: list[Notice] = field(default_factory=list)
    location: str = ""  # The name of the BackupStorageLocation that it is read through, if any.
    allowed: tuple[str, ...] = ()  # The codes that count as notes, since such a backup was asked for.

    def open_file(self, file: str) -> IO[bytes] | None:
        return self.files.open(f"backups/{self.name}/{file}")


def checked_name(name: str) -> str:
    """Returns the name of a backup or a restore, if it is safe to use in a key or a path."""
    if not re.fullmatch(r"[A-Za-z0-9][-\w.]{0,252}", name, re.ASCII):
        raise RestowError(f"{name!r} is not the name of a backup or a restore")
    return name


class BackupCatalog:
    """The backups under backups/ in one store."""

    def __init__(self, files: Backend, label: str, *, name: str = "", read_only: bool = False) -> None:
        self.files, self._location = files, name
        self.label = label  # Its URL or path, without options.
        self.name = name or label  # That of its BackupStorageLocation, if it has one.
        self.read_only = read_only or not files.writable

    def backups(self) -> list[BackupInfo]:
        """Lists the backups, newest first. One whose manifest cannot be read is `Unreadable`, and last."""
        with ThreadPoolExecutor(_READERS) as pool:
            found = [info for info in pool.map(self._info_or_fault, self._names()) if info]
        never = datetime.min.replace(tzinfo=UTC)
        return sorted(found, key=lambda info: (info.started or never, info.name), reverse=True)

    def backup(
        self, name: str, *, allow_partially_failed: bool = False, max_age: float | None = None
    ) -> StoredBackup:
        """Returns a backup, unless it failed outright or started more than `max_age` seconds ago."""
        if not (info := self._info(checked_name(name))):
            names = self._names()
            hint = f": its folder has no {MANIFEST}" if name in names else suggestion(name, names)
            raise NotFound(f"{self.label} has no backup {name!r}{hint}")
        if info.fault or info.phase in _UNUSABLE:
            raise RestowError(
                f"the backup {name} cannot be used: {info.fault or f'its phase is {info.phase}'}. "
                "To salvage what it holds, give its tarball as BACKUP"
            )
        return self._stored(info, allow_partially_failed, max_age)

    def latest(
        self, schedule: str, *, allow_partially_failed: bool = False, max_age: float | None = None
    ) -> StoredBackup:
        """Returns a schedule's newest Completed backup. A run from it is incomplete if a newer failed."""
        everything = self.backups()
        own = [info for info in everything if info.schedule in (schedule, label_value(schedule)) and schedule]
        phases = ("Completed", "PartiallyFailed") if allow_partially_failed else ("Completed",)
        if not (chosen := next((info for info in own if info.phase in phases), None)):
            raise self._no_usable_backup(schedule, own, everything)
        stored = self._stored(chosen, allow_partially_failed, max_age)
        stored.warnings += passed_over(schedule, chosen.name, own[: own.index(chosen)])
        if unreadable := [info for info in everything if info.fault]:
            message = f"took {chosen.name}, but could not tell whether these are newer: {_listed(unreadable)}"
            stored.warnings.append(Notice("backups-unreadable", message))
        return stored

    def check_writable(self) -> None:
        if self.read_only:
            raise RestowError(f"the store {self.name} is read-only")

    def foreign_folders(self) -> list[str]:
        """Returns the top-level folders that are not Velero's. Raises if this is no store at all."""
        top = self.files.list("")
        foreign = [name for name in top.folders if name not in TOP_LEVEL]
        if MANIFEST in top.files:
            raise RestowError(f"{self.label} is one backup's folder. The store is two levels up")
        if foreign and "backups" not in top.folders:
            inner = [
                f"{self.label}/{name}" for name in foreign[:20] if "backups" in self.files.list(name).folders
            ]
            hint = f"did you mean {' or '.join(inner)}?" if inner else f"it has {', '.join(foreign[:5])}"
            raise RestowError(f"{self.label} is not a Velero store, which has a folder backups/; {hint}")
        return foreign

    def _names(self) -> list[str]:
        if not (names := self.files.list("backups").folders):
            self.foreign_folders()
        return names

    def _info(self, name: str) -> BackupInfo | None:
        if not (stream := self.files.open(f"backups/{name}/{MANIFEST}")):
            return None
        with stream:
            return _read_info(name, stream.read(_MAX_MANIFEST_SIZE))

    def _info_or_fault(self, name: str) -> BackupInfo | None:
        try:
            return self._info(name)
        except StoreUnavailable as error:
            self.files.list(f"backups/{name}")  # Raises if it is the store that went away, not one file.
            return BackupInfo(name, UNREADABLE, fault=str(error))

    def _stored(self, info: BackupInfo, allow_partially_failed: bool, max_age: float | None) -> StoredBackup:
        if max_age is not None:
            if not info.started:
                raise RestowError(
                    f"the backup {info.name} does not say when it was taken, so it may be stale"
                )
            if (age := (datetime.now(UTC) - info.started).total_seconds()) > max_age:
                raise RestowError(
                    f"the backup {info.name} is stale: taken {timestamp(info.started)}, it is "
                    f"{timedelta(seconds=int(age))} old, and the limit is {timedelta(seconds=max_age)}"
                )
        label = f"{self.label}/backups/{info.name}"
        is_asked_for = allow_partially_failed and info.phase == "PartiallyFailed"
        allowed = ("backup-incomplete",) if is_asked_for else ()
        return StoredBackup(info.name, label, info, self.files, location=self._location, allowed=allowed)

    def _no_usable_backup(
        self, schedule: str, own: list[BackupInfo], everything: list[BackupInfo]
    ) -> RestowError:
        if own:
            partial = any(info.phase == "PartiallyFailed" for info in own)
            hint = ". See --allow-partially-failed" if partial else ""
            return NotFound(f"no backup of the schedule {schedule} is Completed: {_listed(own)}{hint}")
        if unreadable := [info for info in everything if info.fault]:
            hint = f", unless it is one of {_listed(unreadable)}: {unreadable[0].fault}"
        else:
            known = sorted({info.schedule for info in everything} - {""})
            hint = suggestion(schedule, known) or (f"; it has {', '.join(known)}" if known else "")
        return NotFound(f"{self.label} has no backup of a schedule {schedule!r}{hint}")


def passed_over(schedule: str, chosen: str, newer: list[BackupInfo]) -> list[Notice]:
    """Returns a warning about a schedule's newer backups. One that is still running has not failed."""
    if not newer:
        return []
    message = f"took {chosen}, as newer backups of {schedule} are not Completed: {_listed(newer)}"
    if any("Failed" in info.phase for info in newer):
        return [Notice("newer-backups-failed", message)]
    return [Notice("newer-backups-unfinished", message)]


def _listed(backups: list[BackupInfo]) -> str:
    return listing([f"{info.name} ({info.phase})" for info in backups], most=5)
