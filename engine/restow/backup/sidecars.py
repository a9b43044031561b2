"""The files beside a backup's tarball in a store."""

import gzip
import zlib
from collections.abc import Callable
from functools import cache, partial
from typing import IO, Any

from restow.backup.archive import Backup
from restow.backup.sources import MANIFEST
from restow.model.errors import RestowError
from restow.model.objects import loads
from restow.model.result import Notice
from restow.sdk.paths import dig

Opener = Callable[[str], IO[bytes] | None]  # A file of the backup's folder by name, if it is there.


def read_sidecars(backup: Backup, opener: Opener) -> None:
    """Each is read when first asked for. A missing sidecar counts as empty."""
    backup.sidecar = cache(partial(_read, opener, backup.label))
    manifest = backup.sidecar(MANIFEST)
    phase = dig(manifest, "status", "phase")
    if dig(manifest, "metadata", "name") == backup.name and phase not in (None, "Completed"):
        message = f"the backup's phase is {phase}, so it may lack items"
        backup.warnings.append(Notice("backup-incomplete", message))


def _read(opener: Opener, label: str, file: str) -> Any:
    if not (stream := opener(file)):
        return None
    with stream:
        data = stream.read()
    try:
        return loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    except (gzip.BadGzipFile, EOFError, ValueError, zlib.error) as error:
        raise RestowError(f"{file} of {label} is truncated or corrupt. Fetch it again") from error
