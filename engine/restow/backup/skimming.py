"""A quicker way into a backup, for commands that only read it and may want a small part."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from restow.backup import gzips, sources, tar
from restow.backup.archive import Backup
from restow.backup.layout import PREFERRED, Folder, folder_at
from restow.backup.opening import Source, Stored, _read_sidecars
from restow.backup.tar import BLOCK, Member
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, by_resource, dumps
from restow.util.cancellation import check_cancelled

Wanted = Callable[[Folder, str], bool]  # Takes an item's folder and its name.

_TWIN = f"{PREFERRED}/"


class Skimmed(Backup):
    """A backup to look at and not to restore: it has no notes on volume data, and may lack items."""

    def stored(self, ref: Ref) -> bytes:
        """An item's file, unparsed."""
        offset, size, _, _ = self.entries[ref].copy
        return os.pread(self._spool.fileno(), size, offset)

    def add(self, ref: Ref, obj: Obj) -> None:
        """Adds an object that comes from no file. Call `seal` after the last."""
        self._add(ref, "", Member("", 0, dumps(obj)))

    def seal(self) -> None:
        self._spool.flush()
        self.by_resource = by_resource(self.entries)


@contextmanager
def skim_backup(source: Source, wanted: Wanted | None = None) -> Iterator[Skimmed]:
    """Reads to the end, so that a damaged backup is refused. A few unwanted items are kept too."""
    with closing(Skimmed("stdin", "standard input")) as backup:
        try:
            members = _members_of(backup, source)
            backup.read(_only(wanted, members) if wanted else members)
        except OSError as error:
            cause = error.strerror or error
            raise RestowError(f"cannot read {error.filename or backup.label}: {cause}") from error
        yield backup


def _members_of(backup: Backup, source: Source) -> Iterator[Member]:
    """It names the backup before the first member, and reads the manifest after the last."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        tarball = sources.tarball_in(path) if path.is_dir() else path
        backup.name, backup.label = sources.name_of(tarball or path), str(path)
        if tarball:
            with tarball.open("rb", buffering=1 << 20) as file:
                yield from _read_stream(file, str(tarball))
        else:
            yield from sources.read_folder(path)
        folder = tarball.parent if tarball else path
        _read_sidecars(backup, lambda name: (folder / name).open("rb") if (folder / name).is_file() else None)
    elif isinstance(source, Stored):
        backup.name, backup.label, backup.warnings = source.name, source.label, [*source.warnings]
        if not (stream := source.open_file(f"{source.name}.tar.gz")):
            raise RestowError(f"{source.label} has no tarball: the backup was never uploaded whole")
        with stream:
            yield from _read_stream(stream, source.label)
        _read_sidecars(backup, source.open_file)
    else:
        yield from _read_stream(source, backup.label)


def _only(wanted: Wanted, members: Iterable[Member]) -> Iterator[Member]:
    """One item of each root stays, by which a backup is told from an empty one, or from several."""
    roots = set()
    for member in members:
        parent, _, file = member.path.rpartition("/")
        if not (folder := folder_at(parent)) or wanted(folder, file[:-5]):
            yield member
        elif folder.root not in roots and file.endswith(".json") and not file.startswith("."):
            roots.add(folder.root)
            yield member


def _read_stream(stream: IO[bytes], label: str) -> Iterator[Member]:
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream, 1 << 20)  # type: ignore[type-var]
    if not buffered.peek(1).startswith(b"\x1f"):
        yield from sources.read_stream(buffered, label)
        return
    inflated = gzips.inflating(buffered)
    try:
        if tar.is_header(header := inflated.read(BLOCK)):
            yield from _read_members(inflated, header)
        else:  # For the message that says what it is instead.
            yield from sources.read_stream(io.BytesIO(header), label)
    except tar.TooLarge:
        raise RestowError(f"{label} inflates to more than {sources.MAX_INFLATED_SIZE >> 30} GiB") from None
    except (tar.TarError, *gzips.ERRORS) as error:
        cause = "it ends too early" if isinstance(error, EOFError) else error
        raise RestowError(f"{label} is truncated or corrupt ({cause}). Fetch it again") from error


def _read_members(stream: IO[bytes], header: bytes) -> Iterator[Member]:
    """Leaves each header's checksum to gzip's own, and gives only one of an item's two equal files.

    Whatever is not a plain file of an ordinary size goes to the full reader, as does the archive's end.
    """
    read, room, last_path, last_data = stream.read, sources.MAX_INFLATED_SIZE, "", b""
    while room > 0:
        digits = header[124:136].rstrip(b"\0 ")
        size = int(digits, 8) if digits and not digits.strip(b"01234567") else -1
        if len(header) == BLOCK and header[156] == ord("0") and 0 <= size <= tar.MAX_FILE_SIZE:
            name = header[:100].partition(b"\0")[0]
            if header[345] and header[257:263] == b"ustar\0":
                name = header[345:500].partition(b"\0")[0] + b"/" + name
            path, data, fault = name.decode(errors="replace"), read(size + -size % BLOCK)[:size], ""
        elif member := next(tar.read_members(stream, header, room), None):
            path, _, data, fault = member
        else:
            return
        if data != last_data or fault or not _are_twins(path, last_path):
            check_cancelled()
            yield Member(path, 0, data, fault)
        last_path, last_data, room, header = path, data, room - len(data) - BLOCK, read(BLOCK)
    raise tar.TooLarge


def _are_twins(one: str, other: str) -> bool:
    """Whether one path is the other's in the folder of the preferred version."""
    versioned, plain = (one, other) if len(one) > len(other) else (other, one)
    head, found, tail = versioned.partition(_TWIN)
    return bool(found) and plain == f"{head.rpartition('/')[0]}/{tail}"
