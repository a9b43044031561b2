"""Writes files into a volume that this process has mounted, and reads each of them back."""

import ctypes
import os
import pickle
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from restow.model.errors import ItemError, listing
from restow.volumes.movers.work import Files, check_is_device
from restow.volumes.repository import VolumeFile
from restow.volumes.writer import Extraction, Writer

Advance = Callable[[int], None]

_CHUNK = 1 << 20
_MOST_WRONG = 1000
_IS_TYPE = {"file": stat.S_ISREG, "dir": stat.S_ISDIR, "link": stat.S_ISLNK}


def fill_folder(files: Files, root: Path, advance: Advance) -> list[str]:
    """Returns the paths that did not take their owner, mode or time. Any other fault raises an error."""
    result, wrong = Extraction(""), list[str]()
    with TemporaryFile() as written, closing(files.contents()) as contents:  # There may be millions.
        Writer(result, advance, overwrite=True).write_into(_recorded(contents, written), root)
        if result.failed:
            raise ItemError("data-failed", f"its files could not be written: {listing(result.faults)}")
        _sync(root)
        for file, digest in _records(written):
            if not _verify(file, digest, root / file.path) and len(wrong) < _MOST_WRONG:
                wrong.append(file.path or ".")
    return wrong


def fill_device(files: Files, device: Path, advance: Advance) -> None:
    """Writes a block volume. It may not be blank, so the holes are written too."""
    check_is_device(files)
    digest = sha256()
    with device.open("r+b") as output, closing(files.contents()) as contents:
        file, data = next(each for each in contents if each[0].path)
        if (room := output.seek(0, os.SEEK_END)) < file.size:
            raise ItemError("data-failed", f"the volume has {room:,} bytes, and its data {file.size:,}")
        output.seek(0)
        for chunk in data:
            output.write(chunk)
            digest.update(chunk)
            advance(len(chunk))
        output.flush()
        os.fsync(output.fileno())
    if _read_back(device, file.size) != digest.digest():
        raise ItemError("data-failed", "the volume does not have the bytes that were written")


def _recorded(
    contents: Iterator[tuple[VolumeFile, Iterator[bytes]]], written: IO[bytes]
) -> Iterator[tuple[VolumeFile, Iterator[bytes]]]:
    """Passes the contents on, and saves each entry with the digest of its data."""
    for file, data in contents:
        digest = sha256()
        yield file, _tapped(data, digest.update)
        if file.type in _IS_TYPE:
            pickle.dump((file, digest.digest()), written)


def _tapped(data: Iterator[bytes], tap: Callable[[bytes], None]) -> Iterator[bytes]:
    for chunk in data:
        tap(chunk)
        yield chunk


def _records(written: IO[bytes]) -> Iterator[tuple[VolumeFile, bytes]]:
    end = written.tell()
    written.seek(0)
    while written.tell() < end:
        yield pickle.load(written)


def _sync(root: Path) -> None:
    """Flushes this file system alone. `os.sync` would wait for all of the node's, and report no error."""
    descriptor = os.open(root, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(number := ctypes.get_errno(), os.strerror(number))
    finally:
        os.close(descriptor)


def _verify(file: VolumeFile, digest: bytes, place: Path) -> bool:
    """Raises ItemError unless an entry has its data, and returns whether it has its attributes too."""
    found = place.lstat()
    is_whole = _IS_TYPE[file.type](found.st_mode)
    if is_whole and file.type == "file":
        is_whole = found.st_size == file.size and _read_back(place, file.size) == digest
    elif is_whole and file.type == "link":
        is_whole = os.readlink(place) == file.target  # noqa: PTH115  A Path would tidy it.
    if not is_whole:
        raise ItemError("data-failed", f"{file.path} is not in the volume as it was written")
    has_mode = file.type == "link" or stat.S_IMODE(found.st_mode) == file.mode
    has_time = found.st_mtime_ns // 10**9 == file.mtime_ns // 10**9  # Some file systems keep no more.
    return has_mode and has_time and (found.st_uid, found.st_gid) == (file.uid, file.gid)


def _read_back(place: Path, size: int) -> bytes:
    """Returns the digest of the first bytes, as the disk has them and not the page cache."""
    digest = sha256()
    with place.open("rb", buffering=0) as file:
        if sys.platform == "linux":  # As in every Job.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while size and (chunk := file.read(min(size, _CHUNK))):
            digest.update(chunk)
            size -= len(chunk)
    return digest.digest()
