"""What a backup's velero-backup.json says of it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from restow.model.objects import Obj, loads, timestamp
from restow.sdk.paths import dig

SCHEDULE_LABEL = "velero.io/schedule-name"
UNREADABLE = "Unreadable"


@dataclass(frozen=True)
class BackupInfo:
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


def read_info(name: str, data: bytes) -> BackupInfo:
    """The folder's name counts, not the manifest's: the files are named after it."""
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
