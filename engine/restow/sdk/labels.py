"""The two labels that mark a restored object, as Velero sets them."""

import re
from functools import lru_cache
from hashlib import sha256

from restow.model.objects import Obj
from restow.sdk.kinds import BACKUP_LABEL, RESTORE_LABEL


@lru_cache(maxsize=64)
def label_value(name: str) -> str:
    """Shortened as Velero does it. A file's name may also have characters that a label cannot."""
    value = re.sub(r"[^-\w.]+", "-", name, flags=re.ASCII).strip("-_.") or "backup"
    return value if len(value) <= 63 else value[:57] + sha256(value.encode()).hexdigest()[:6]


def stamp(body: Obj, backup_name: str, restore_name: str) -> None:
    ours = {BACKUP_LABEL: label_value(backup_name), RESTORE_LABEL: label_value(restore_name)}
    body["metadata"]["labels"] = (body["metadata"].get("labels") or {}) | ours
