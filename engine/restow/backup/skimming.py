"""A quicker way into a backup, for commands that only read it and may want a small part."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from restow.backup import gzips, sources, tar
from restow.backup.archive import MAX_ITEMS, Backup, Copy, Entry
from restow.backup.layout import PREFERRED, Folder, folder_at
from restow.backup.opening import Source, Stored, _read_sidecars
from restow.backup.tar import BLOCK, Member
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, by_resource, dumps
from restow.util.cancellation import check_cancelled

Wanted = Callable[[Folder], bool]


class Skimmed(Backup):
    """A backup to look at and not to restore: it has no notes on volume data, and may lack items."""

    def __init__(self, name: str, label: str) -> None:
        super().__init__(name, label)
        self.digests: dict[
            Ref, int
        ] = {}  # Of each item that has one readable file. They hold in this process.

    def _add(self, ref: Ref, version: str, member: Member) -> None:
        _, mode, data, fault = member
        if fault or ref in self.entries or (version and not version.endswith(PREFERRED)):
            super()._add(ref, version, member)
            self.digests.pop(ref, None)
        elif len(self.entries) >= MAX_ITEMS:
            super()._add(ref, version, member)  # Which refuses it.
        else:
            self.entries[ref] = Entry(Copy(self._size, len(data), mode, ""), 1 if version else 2)
            self._size += self._spool.write(data)
            self.digests[ref] = hash(data)

    def add(self, ref: Ref, obj: Obj) -> None:
        """Adds an object that comes from no file. Call `seal` after the last."""
        self._add(ref, "", Member("", 0, dumps(obj)))

    def seal(self) -> None:
        self._spool.flush()
        self.by_resource = by_resource(self.entries)


@contextmanager
def skim_backup(source: Source, wanted: Wanted | None = None) -> Iterator[Skimmed]:
    """Reads to the end, so that a damaged backup is refused. It may keep unwanted folders too."""
    with closing(Skimmed("stdin", "standard input")) as backup:
        try:
            backup.read(_members_of(backup, source, wanted))
        except OSError as error:
            cause = error.strerror or error
            raise RestowError(f"cannot read {error.filename or backup.label}: {cause}") from error
        yield backup


def _members_of(backup: Backup, source: Source, wanted: Wanted | None) -> Iterator[Member]:
    """It names the backup before the first member, and reads the manifest after the last."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        tarball = sources.tarball_in(path) if path.is_dir() else path
        backup.name, backup.label = sources.name_of(tarball or path), str(path)
        if tarball:
            with tarball.open("rb", buffering=1 << 20) as file:
                yield from _read_stream(file, str(tarball), wanted)
        else:
            yield from sources.read_folder(path)
        folder = tarball.parent if tarball else path
        _read_sidecars(backup, lambda name: (folder / name).open("rb") if (folder / name).is_file() else None)
    elif isinstance(source, Stored):
        backup.name, backup.label, backup.warnings = source.name, source.label, [*source.warnings]
        if not (stream := source.open_file(f"{source.name}.tar.gz")):
            raise RestowError(f"{source.label} has no tarball: the backup was never uploaded whole")
        with stream:
            yield from _read_stream(stream, source.label, wanted)
        _read_sidecars(backup, source.open_file)
    else:
        yield from _read_stream(source, backup.label, wanted)


def _read_stream(stream: IO[bytes], label: str, wanted: Wanted | None) -> Iterator[Member]:
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream, 1 << 20)  # type: ignore[type-var]
    if not buffered.peek(1).startswith(b"\x1f"):
        yield from sources.read_stream(buffered, label)
        return
    inflated = gzips.inflating(buffered)
    try:
        if tar.is_header(header := inflated.read(BLOCK)):
            yield from _read_members(inflated, header, wanted)
        else:  # For the message that says what it is instead.
            yield from sources.read_stream(io.BytesIO(header), label)
    except tar.TooLarge:
        raise RestowError(f"{label} inflates to more than {sources.MAX_INFLATED_SIZE >> 30} GiB") from None
    except (tar.TarError, *gzips.ERRORS) as error:
        cause = "it ends too early" if isinstance(error, EOFError) else error
        raise RestowError(f"{label} is truncated or corrupt ({cause}). Fetch it again") from error


def _read_members(stream: IO[bytes], header: bytes, wanted: Wanted | None) -> Iterator[Member]:
    """Leaves each header's checksum to gzip's own, and gives only one of an item's two equal files.

    Whatever is not a plain file of an ordinary size goes to the full reader, as does the archive's end.
    """
    roots: set[str] = set()

    @lru_cache(maxsize=1024)
    def plain_form(parent: bytes) -> str | None:
        """What a folder and its twin have in common, or None if it is unwanted."""
        path = parent.decode(errors="replace")
        if not (folder := folder_at(path)):
            return path
        # The first folder of each root stays, by which a backup is told from an empty one, or from several.
        if wanted and not wanted(folder) and folder.root in roots:
            return None
        roots.add(folder.root)
        return path.replace(f"/{folder.version}/", "/", 1) if folder.version.endswith(PREFERRED) else path

    read, room, last = stream.read, sources.MAX_INFLATED_SIZE, None
    while room > 0:
        size, padded = _sizes(header[124:136])
        if size >= 0 and header[156:157] == b"0" and len(header) == BLOCK:
            name = header[:100].partition(b"\0")[0]
            if header[345] and header[257:263] == b"ustar\0":
                name = header[345:500].partition(b"\0")[0] + b"/" + name
            data, fault = read(padded)[:size], ""
        elif member := next(tar.read_members(stream, header, room), None):
            name, data, fault, padded = member.path.encode(), member.data, member.fault, len(member.data)
        else:
            return
        parent, _, file = name.rpartition(b"/")
        if (place := plain_form(parent)) is not None and (this := (data, file, place, fault)) != last:
            check_cancelled()
            yield Member(name.decode(errors="replace"), 0, data, fault)
            last = this
        room, header = room - padded - BLOCK, read(BLOCK)
    raise tar.TooLarge


@lru_cache(maxsize=1 << 14)
def _sizes(field: bytes) -> tuple[int, int]:
    """A file's size without and with its padding. It is negative where the full reader must judge."""
    digits = field.rstrip(b"\0 ")
    size = int(digits, 8) if digits and not digits.strip(b"01234567") else -1
    return (size, size + -size % BLOCK) if size <= tar.MAX_FILE_SIZE else (-1, 0)
