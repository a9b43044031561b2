"""Opens a backup in whichever form it is given, with the files beside its tarball."""

import hashlib
import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from errno import EDQUOT, EFBIG, ENOSPC
from functools import cache, partial
from itertools import chain
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import IO, Any, Protocol, cast, runtime_checkable

from restow.backup import gzips, sources
from restow.backup.archive import Backup, Wanted
from restow.backup.dumps import Dump
from restow.backup.tar import Member
from restow.backup.volume_data import note_volume_data
from restow.kinds.paths import dig
from restow.model.errors import RestowError
from restow.model.objects import loads
from restow.model.result import Notice
from restow.util.limits import json_chunks
from restow.util.processes import from_forks

WORTH_FORKING = 2 << 20  # The size of a tarball.
# Inflated. It is parsed in memory, which takes several times that.
MAX_SIDECAR_SIZE, MAX_SIDECAR_VALUES = 256 << 20, 20_000_000

Opener = Callable[[str], IO[bytes] | None]  # A file of the backup's folder by name, if it is there.


@runtime_checkable
class Stored(Protocol):
    """A backup's folder in an object store."""

    name: str
    label: str  # What messages call it.
    warnings: list[Notice]
    allowed: tuple[str, ...]

    def open_file(self, file: str) -> IO[bytes] | None:
        """Opens a file of the folder, or returns None if it is not there."""


Source = str | PathLike[str] | IO[bytes] | Stored


@contextmanager
def open_backup(source: Source, jobs: int = 1) -> Iterator[Backup]:
    """Opens a backup for a restore. It reads all of it, so a damaged one is refused before any write."""
    with skim_backup(source, prepare=note_volume_data, jobs=jobs) as backup:
        yield backup


@contextmanager
def skim_backup(
    source: Source,
    wanted: Wanted | None = None,
    prepare: Callable[[Backup], None] = lambda backup: None,
    jobs: int = 1,
) -> Iterator[Backup]:
    """Opens a backup, or its `wanted` folders, for a command that only looks at it."""
    started = monotonic()
    backup = Backup("stdin", "standard input", wanted)
    with closing(backup), closing(Dump(backup, jobs)) as dump:
        try:
            if isinstance(source, str | PathLike):
                _read_path(backup, dump, Path(source), jobs)
            elif isinstance(source, Stored):
                _read_stored(backup, dump, source)
            else:
                _read_tarball(backup, dump, source, backup.label)
            if backup.entries:
                dump.note_unread()
            else:
                dump.read()
            prepare(backup)
        except OSError as error:
            if error.errno in (ENOSPC, EDQUOT, EFBIG):
                message = f"no room in {tempfile.gettempdir()} to unpack {backup.label}: set TMPDIR"
                raise RestowError(message) from error
            name = error.filename or backup.label
            raise RestowError(f"cannot read {name}: {error.strerror or error}") from error
        backup.seconds_to_read = monotonic() - started
        yield backup


class _Checksummed(io.RawIOBase):
    """A stream that keeps the SHA-256 of what is read from it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.digest = stream, hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self.digest.update(data)
        buffer[: len(data)] = data
        return len(data)


def _read_tarball(backup: Backup, dump: Dump, stream: IO[bytes], label: str) -> None:
    summed = _Checksummed(stream)
    with io.BufferedReader(summed, 1 << 16) as buffered:
        backup.read(sources.read_stream(buffered, label), dump.keep)
    while padding := stream.read(1 << 20):  # So that the sum is that of sha256sum.
        summed.digest.update(padding)
    backup.sha256 = summed.digest.hexdigest()


def _parcels(tarball: Path) -> Iterator[list[Member]]:
    """Yields a tarball's members in batches, which one process unpacks while another indexes them."""
    parcel, size = [], 0
    with tarball.open("rb", buffering=1 << 16) as file:
        for member in sources.read_stream(cast(io.BufferedReader, file), str(tarball)):
            parcel.append(member)
            if (size := size + 100 + len(member[2])) > 1 << 16:
                yield parcel
                parcel, size = [], 0
    yield parcel


def _folder_members(backup: Backup, folder: Path) -> Iterator[Member]:
    digest = hashlib.sha256()
    for path, mode, data, fault in sources.read_folder(folder):
        digest.update(f"{path!a} {len(data)}\n".encode() + data)
        yield path, mode, data, fault
    backup.sha256 = digest.hexdigest()


def _read_path(backup: Backup, dump: Dump, path: Path, jobs: int) -> None:
    tarball = sources.tarball_in(path) if path.is_dir() else path
    backup.name, backup.label = sources.name_of(tarball or path), str(path)
    if tarball and jobs > 1 and tarball.stat().st_size >= WORTH_FORKING:
        parcels = from_forks([_parcels(tarball)], instead=_parcels(tarball))
        with closing(parcels), tarball.open("rb") as file:
            backup.read(chain.from_iterable(parcels), dump.keep)
            backup.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    elif tarball:
        with tarball.open("rb", buffering=1 << 20) as stream:
            _read_tarball(backup, dump, stream, str(tarball))
    else:
        backup.read(_folder_members(backup, path), dump.keep)
    folder = tarball.parent if tarball else path
    _read_sidecars(backup, lambda file: (folder / file).open("rb") if (folder / file).is_file() else None)


def _read_stored(backup: Backup, dump: Dump, stored: Stored) -> None:
    backup.name, backup.label = stored.name, stored.label
    backup.warnings += stored.warnings
    backup.allowed = stored.allowed
    if not (stream := stored.open_file(f"{stored.name}.tar.gz")):
        raise RestowError(f"{stored.label} has no tarball: the backup was never uploaded whole")
    with stream:
        _read_tarball(backup, dump, stream, stored.label)
    _read_sidecars(backup, stored.open_file)


def _read_sidecars(backup: Backup, opener: Opener) -> None:
    """Lets the backup read the files beside its tarball on demand, and notes its time and phase."""
    if not backup.entries:  # What lies beside a dump is not about it.
        return
    backup.sidecar = cache(partial(_read_sidecar, opener, backup.label))
    manifest = backup.manifest
    with suppress(TypeError, ValueError, OverflowError):
        taken = dig(manifest, "status", "startTimestamp") or dig(manifest, "metadata", "creationTimestamp")
        backup.taken = datetime.fromisoformat(taken).astimezone(UTC)
    backup.warnings += warnings_of_phase(dig(manifest, "status", "phase"))


def warnings_of_phase(phase: str | None) -> list[Notice]:
    message = f"the backup's phase is {phase}, so it may lack items"
    return [] if phase in (None, "Completed") else [Notice("backup-incomplete", message)]


def _unpacked(stream: IO[bytes], name: str) -> bytes:
    """Reads JSON that may be gzipped. It waits on disk until it is known to be within the limits."""
    with io.BufferedReader(_Checksummed(stream)) as file, tempfile.SpooledTemporaryFile(16 << 20) as spool:
        plain = gzips.inflating(file) if file.peek(1).startswith(b"\x1f") else file
        for chunk in json_chunks(plain, name, MAX_SIDECAR_SIZE, MAX_SIDECAR_VALUES):
            spool.write(chunk)
        spool.seek(0)
        return spool.read()


def _read_sidecar(opener: Opener, label: str, file: str) -> Any:
    if not (stream := opener(file)):
        return None
    try:
        with stream:
            data = _unpacked(stream, f"{file} of {label}")
        return [] if (value := loads(data)) is None else value  # Go writes an empty list as null.
    except (ValueError, *gzips.ERRORS) as error:
        raise RestowError(f"{file} of {label} is truncated or corrupt. Fetch it again") from error
