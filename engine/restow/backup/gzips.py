"""gzip through ISA-L, which is several times faster than zlib, where it has a wheel."""

import gzip
import io
import zlib
from typing import IO, Any

try:
    from isal import igzip, isal_zlib

    _file: Any = igzip.IGzipFile
    _codec: Any = isal_zlib
    _LEVEL = 0  # It still compresses. At levels 1 and 2, about one run in 3,000 gives other bytes.
except ImportError:
    _file, _codec, _LEVEL = gzip.GzipFile, zlib, 1

ERRORS = (EOFError, gzip.BadGzipFile, _codec.error)


def inflating(stream: IO[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_file(fileobj=stream, mode="rb"), 1 << 16)


def deflating(stream: IO[bytes]) -> IO[bytes]:
    """The header has no name and no time, so equal input gives equal bytes."""
    return io.BufferedWriter(
        _file(filename="", fileobj=stream, mode="wb", compresslevel=_LEVEL, mtime=0), 1 << 20
    )


def compress(data: bytes, level: int | None = None) -> bytes:
    """One gzip member, with no time in its header. A level is zlib's, which is slower and smaller."""
    packed: bytes = _codec.compress(data, _LEVEL, 31) if level is None else zlib.compress(data, level, 31)
    return packed
