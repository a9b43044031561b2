"""The two labels that mark a restored object, as Velero sets them."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256

from restow.model.objects import Obj
from restow.sdk.kinds import BACKUP_LABEL, RESTORE_LABEL


@lru_cache(maxsize=64)
def label_value(name: str) -> str:
    """Shortened as Velero does it. A file's name may also have characters that a label cannot."""
    value = re.sub(r"[^-\w.]+", "-", name, flags=re.ASCII).strip("-_.") or "backup"
    return value if len(value) <= 63 else value[:57] + sha256(value.encode()).hexdigest()[:6]


def default_restore_name(source: str) -> str:
    """After a backup or a schedule, and the time. It fits in a label."""
    return f"{label_value(source)[:48].rstrip('-_.')}-{datetime.now(UTC):%Y%m%d%H%M%S}"


def stamp(body: Obj, backup_name: str, restore_name: str) -> None:
    ours = {BACKUP_LABEL: label_value(backup_name), RESTORE_LABEL: label_value(restore_name)}
    body["metadata"]["labels"] = (body["metadata"].get("labels") or {}) | ours
