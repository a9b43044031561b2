"""Reads the files of a zip archive, within the limits that hold for a tarball."""

import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from restow.backup import tar
from restow.backup.layout import is_manifest, size_limit
from restow.model.errors import RestowError
from restow.util.cancellation import check_cancelled

_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED  # zipfile sets no bound on what the others inflate to.


def read_members(stream: IO[bytes], label: str, max_bytes: int) -> Iterator[tar.Member]:
    """Yields every member but directories. The index is at the end, so the stream is copied first."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        try:
            with zipfile.ZipFile(copy) as archive:
                if sum(info.file_size + tar.BLOCK for info in archive.infolist()) > max_bytes:
                    raise tar.TooLarge
                yield from (_member(archive, info, label) for info in archive.infolist() if not info.is_dir())
        except (zipfile.BadZipFile, zlib.error, NotImplementedError, ValueError) as error:
            raise tar.TarError("its zip index or a checksum is wrong") from error


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, label: str) -> tar.Member:
    check_cancelled()
    path, mode = info.filename.replace("\\", "/"), info.external_attr >> 16  # PowerShell writes backslashes.
    if stat.S_IFMT(mode) not in (0, stat.S_IFREG):
        return path, 0, b"", tar.NOT_A_FILE
    if not is_manifest(path):
        return path, 0, b"", ""
    if info.file_size > (limit := size_limit(path)):
        return path, 0, b"", tar.too_large(limit)
    if info.flag_bits & 1 or info.compress_type not in _METHODS:
        raise RestowError(f"{label} has a password or an unusual compression: unpack it, and give the folder")
    with archive.open(info) as file:  # Without a size, `read` would inflate more than the index declares.
        return path, mode & 0o777 or 0o644, file.read(info.file_size + 1), ""
