"""gzip through ISA-L, which is several times faster than zlib, where it has a wheel."""

import gzip
import io
import zlib
from typing import IO, Any

try:
    from isal import igzip, isal_zlib

    _file: Any = igzip.IGzipFile
    _codec: Any = isal_zlib
except ImportError:
    _file, _codec = gzip.GzipFile, zlib

ERRORS = (EOFError, gzip.BadGzipFile, _codec.error)


def inflating(stream: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_file(fileobj=stream, mode="rb"), 1 << 20)


def deflating(stream: IO[bytes]) -> IO[bytes]:
    """The header has no name and no time, so equal input gives equal bytes."""
    return io.BufferedWriter(_file(filename="", fileobj=stream, mode="wb", compresslevel=1, mtime=0), 1 << 20)
