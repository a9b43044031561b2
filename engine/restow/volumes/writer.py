"""Writes the files of a snapshot below a folder, whatever names and links the snapshot holds.

Each name is one plain step below a folder that was made here or seen to be a real one, and each file and link
is created only if nothing has its name. No folder is ever replaced, so no path can come to lead elsewhere.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from restow.model.objects import Obj
from restow.util.files import write_error, writing
from restow.volumes.holes import data_ranges
from restow.volumes.repository import Damaged, VolumeFile, is_plain_name

_MOST_FAULTS = 100
_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)

_Folder = tuple[VolumeFile, Path | None, bool]  # A folder, its place, and whether it gets its attributes.


@dataclass
class Extraction:
    """What was written of one volume."""

    volume: str
    path: Path | None = None
    files: int = 0  # Links too.
    size: int = 0
    failed: int = 0
    faults: list[str] = field(default_factory=list)  # The first hundred.
    skipped: list[str] = field(default_factory=list)  # What holds no data to write, and why.
    code: str = ""  # Why it failed, if it did.

    def fail(self, fault: str, code: str = "not-extracted") -> None:
        self.code = code
        self.failed += 1
        if len(self.faults) < _MOST_FAULTS:
            self.faults.append(fault)

    def add(self, other: "Extraction") -> None:
        self.files, self.size, self.failed = (
            self.files + other.files,
            self.size + other.size,
            self.failed + other.failed,
        )
        self.faults, self.skipped = (
            (self.faults + other.faults)[:_MOST_FAULTS],
            (self.skipped + other.skipped)[:_MOST_FAULTS],
        )
        self.code = self.code or other.code

    def to_json(self) -> Obj:
        return vars(self) | {"path": self.path and str(self.path)}


class Writer:
    """Writes one volume. A file that cannot be read or written is noted, and the rest go on.

    `overwrite` is for a new volume, which an earlier try may have filled in part. Files and links are then
    replaced, folders that are there get their attributes, and the caller checks which of those were taken.
    """

    def __init__(self, result: Extraction, advance: Callable[[int], None], overwrite: bool = False) -> None:
        self._result, self._advance, self._overwrite = result, advance, overwrite
        self._as_root = os.geteuid() == 0
        self._folders: set[str] = set()  # Those that were there already, as the file system spells them.

    def write(self, contents: Iterable[tuple[VolumeFile, Iterator[bytes]]], output: Path) -> bool:
        """Returns False if there was nothing at all. A folder gets its mode and time after its content."""
        self._write(contents, output, [])
        return self._result.path is not None

    def write_into(self, contents: Iterable[tuple[VolumeFile, Iterator[bytes]]], root: Path) -> None:
        """Writes a whole snapshot with `root` as its root, whether or not it has an entry for that."""
        self._result.path = root
        self._write(contents, root, [(VolumeFile("", "dir"), root, False)])

    def _write(
        self, contents: Iterable[tuple[VolumeFile, Iterator[bytes]]], output: Path, above: list[_Folder]
    ) -> None:
        for file, data in contents:
            if not self._result.path:
                self._result.path = self._make_parents(output, f"{self._result.volume}/{file.path}")
                place: Path | None = self._result.path
            elif self._overwrite and (file.path, file.type) == ("", "dir"):
                above[0] = file, output, True
                continue
            else:
                while len(above) > 1 and not file.path.startswith(f"{above[-1][0].path}/"):
                    self._finish(*above.pop())
                place = self._place(file, *above[-1][:2]) if above else None
            if place and file.fault:
                self._fail(file, file.fault)
                place = None
            if file.type == "dir":
                above.append((file, *self._make_folder(file, place)))
            elif place:
                self._make(file, place, data)
        while above:
            self._finish(*above.pop())

    def _place(self, file: VolumeFile, folder: VolumeFile, place: Path | None) -> Path | None:
        name = file.path.removeprefix(f"{folder.path}/") if folder.path else file.path
        if place and (not is_plain_name(name) or file.path != f"{folder.path}/{name}".removeprefix("/")):
            self._fail(file, file.fault or "its name leads out of its folder")
            return None
        return place and place / name

    def _make_parents(self, place: Path, path: str) -> Path:
        if not all(map(is_plain_name, steps := path.removesuffix("/").split("/"))):
            raise Damaged(f"{path!r} is not a path that a file can have")
        with writing(place):
            place.mkdir(0o700, parents=True, exist_ok=True)
            try:
                for step in steps[:-1]:
                    self._real_folder(place := place / step, 0o777)
            except FileExistsError:
                raise Damaged(f"{place} is there already, and is not a folder of that very name") from None
        return place / steps[-1]

    def _make_folder(self, file: VolumeFile, place: Path | None) -> tuple[Path | None, bool]:
        if place:
            with self._trying(file, place):
                return place, self._real_folder(place, 0o700) or self._overwrite
        return None, False

    def _real_folder(self, place: Path, mode: int) -> bool:
        """Makes a folder, or returns False if it is there. A link to a folder will not do.

        Nor will `data` do for `Data` on a file system that ignores case, which would mix their files.
        """
        try:
            place.mkdir(mode)
        except FileExistsError:
            if str(place) not in self._folders:
                with os.scandir(place.parent) as entries:
                    self._folders |= {str(Path(e)) for e in entries if e.is_dir(follow_symlinks=False)}
            if str(place) not in self._folders:
                raise
            return False
        return True

    def _finish(self, folder: VolumeFile, place: Path | None, is_new: bool) -> None:
        if place and is_new:
            with self._trying(folder, place):
                self._set_attributes(folder, place)

    def _make(self, file: VolumeFile, place: Path, data: Iterator[bytes]) -> None:
        if file.type == "other":
            if len(self._result.skipped) < _MOST_FAULTS:
                self._result.skipped.append(f"{file.path}: it is a socket, a pipe or a device")
            return
        with self._trying(file, place):
            if self._overwrite:
                place.unlink(missing_ok=True)
            if file.type == "link":
                place.symlink_to(file.target)
                self._set_attributes(file, place)
            else:
                self._make_file(file, place, data)
            self._result.files += 1
            self._result.size += file.size

    def _make_file(self, file: VolumeFile, place: Path, data: Iterator[bytes]) -> None:
        descriptor = os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            try:
                self._copy(data, descriptor)
            except BaseException:
                place.unlink()  # Part of a file must not pass for the file.
                raise
            self._set_attributes(file, descriptor)
        finally:
            os.close(descriptor)

    def _copy(self, data: Iterator[bytes], descriptor: int) -> None:
        size = written = 0
        for chunk in data:
            for start, end in data_ranges(chunk, size):
                while start < end:
                    start += os.pwrite(descriptor, memoryview(chunk)[start:end], size + start)
                    written = size + start
            size += len(chunk)
            self._advance(len(chunk))
        if written < size:
            os.ftruncate(descriptor, size)

    def _set_attributes(self, file: VolumeFile, place: Path | int) -> None:
        """Sets owner, mode and time. A file is set-user-ID or set-group-ID only if it keeps its owner."""
        follow, owned = isinstance(place, int), False
        if self._as_root:
            with suppress(OSError, OverflowError):  # As in a user namespace, or on NFS.
                os.chown(place, file.uid, file.gid, follow_symlinks=follow)
                owned = True
        tolerated = (OSError,) if self._overwrite else ()
        if file.type != "link":
            unsafe = 0 if owned or file.type == "dir" else stat.S_ISUID | stat.S_ISGID
            with suppress(*tolerated):
                os.chmod(place, file.mode & ~unsafe)  # noqa: PTH101  It may be a descriptor.
        with suppress(*tolerated):
            os.utime(place, ns=(file.mtime_ns, file.mtime_ns), follow_symlinks=follow)

    @contextmanager
    def _trying(self, file: VolumeFile, place: Path) -> Iterator[None]:
        try:
            yield
        except FileExistsError:
            self._fail(file, "something of that name is there already, and was left as it is")
        except OSError as error:
            if error.errno in _OF_THE_DISK:
                raise write_error(place, error) from error
            self._fail(file, error.strerror or str(error))
        except (Damaged, ValueError, OverflowError) as error:
            self._fail(file, str(error))

    def _fail(self, file: VolumeFile, fault: str) -> None:
        self._result.fail(f"{file.path or '.'}: {fault}")
