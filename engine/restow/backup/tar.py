"""Just enough tar for a backup. `tarfile` takes ten times as long, and accepts a truncated archive."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain
from typing import IO
from zlib import adler32

from restow.util.cancellation import check_cancelled

BLOCK = 512
END = bytes(2 * BLOCK)
MAX_FILE_SIZE = 32 << 20  # The API server takes 3 MiB, which pretty-printing may multiply.

_CHUNK = 256 * BLOCK
_FILE, _PAX, _EXTENDED = b"0\x007", b"x", b"xL"
_NO_MEMBER, _ABOUT_THE_NEXT = b"5gKV", b"xLgKV"
_HEADER = struct.Struct("100s36s12x8sc100x6s82xB166x")  # Of the prefix, only the first byte.
_USTAR = b"ustar\0"
_SUM_WRAPS = 65521
_NO_HEADER = bytes(BLOCK)
_TRUNCATED = "it ends too early"


class TarError(Exception):
    """The archive is truncated or corrupt."""


class TooLarge(Exception):
    """The archive inflates past the reader's limit."""


# A file of an archive or a folder: its path, its mode, its data, and why there is no data.
Member = tuple[str, int, bytes, str]

TOO_LARGE = f"it is larger than {MAX_FILE_SIZE >> 20} MiB, far more than an API server accepts"
NOT_A_FILE = "it is a link or a device, and those are never followed"


def is_header(block: bytes) -> bool:
    with suppress(struct.error, ValueError):
        return _expected_sum(_HEADER.unpack(block)[2]) == _sum(block)
    return False


def read_members(stream: IO[bytes], header: bytes, max_bytes: int) -> Iterator[Member]:
    """Every member but directories. `header` is the first block, which the caller read to tell the format."""
    blocks, start, unpack = header, 0, _HEADER.unpack
    overrides: dict[bytes, bytes] = {}
    while (header := blocks[start : (body := start + BLOCK)]) != _NO_HEADER:
        try:
            name, numbers, checksum, kind, magic, has_prefix = unpack(header)
            mode, size = _mode_and_size(numbers)
            if _expected_sum(checksum) != adler32(header, 0) & 0xFFFF:
                raise ValueError
        except (struct.error, ValueError):
            raise TarError(_TRUNCATED if len(header) < BLOCK else "a file's header is damaged") from None
        path = name.partition(b"\0")[0]
        if has_prefix and magic == _USTAR:
            path = _text(header[345:500]) + b"/" + path
        if overrides:
            path, size = overrides.get(b"path") or path, int(overrides.get(b"size", size))
        if (max_bytes := max_bytes - size - BLOCK) < 0:
            raise TooLarge
        if (start := body + size + -size % BLOCK) < len(blocks):
            data: bytes | None = blocks[body : body + size]
        else:
            data, blocks, start = _read_body(stream, blocks[body:], size), stream.read(_CHUNK), 0
        if kind in _FILE:
            yield path.decode("utf-8", "replace"), mode, data or b"", TOO_LARGE if data is None else ""
        elif kind in _EXTENDED:
            overrides |= _overrides(kind, data)
        elif kind not in _NO_MEMBER:
            yield path.decode("utf-8", "replace"), mode, data or b"", NOT_A_FILE
        if overrides and kind not in _ABOUT_THE_NEXT:
            overrides = {}
    _check_rest(stream, blocks[body:], max_bytes)


def _check_rest(stream: IO[bytes], begun: bytes, max_bytes: int) -> None:
    """Reads to the very end, where gzip keeps its checksum. A zeroed header must not pass for the end."""
    for rest in chain([begun], iter(partial(stream.read, _CHUNK), b"")):
        check_cancelled()
        if rest.strip(b"\0") or (max_bytes := max_bytes - len(rest)) < 0:
            raise TarError("there is more data after its end mark")


def _read_body(stream: IO[bytes], begun: bytes, size: int) -> bytes | None:
    """The data of a file whose first bytes have been read. One that is too large is passed over."""
    left = size + -size % BLOCK - len(begun)
    if size <= MAX_FILE_SIZE:
        return (begun + _read_exactly(stream, left))[:size]
    for start in range(0, left, MAX_FILE_SIZE):
        _read_exactly(stream, min(MAX_FILE_SIZE, left - start))
    return None


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    check_cancelled()
    data = stream.read(size)
    if len(data) < size:
        raise TarError(_TRUNCATED)
    return data


def _overrides(kind: bytes, data: bytes | None) -> dict[bytes, bytes]:
    if data is None:
        raise TarError("a file's extended header is damaged")
    records = _pax_records(data) if kind == _PAX else {b"path": _text(data)}
    if not re.fullmatch(rb"\d{1,20}", records.get(b"size", b"0")):
        raise TarError("a file's extended header is damaged")
    return {key: records[key] for key in (b"path", b"size") if key in records}


def _pax_records(data: bytes) -> dict[bytes, bytes]:
    records, start = {}, 0
    while start < len(data) and data[start]:
        digits = data[start : start + 20].partition(b" ")[0]
        if not digits.isdigit() or int(digits) <= len(digits):
            raise TarError("a file's extended header is damaged")
        key, _, value = data[start + len(digits) + 1 : start + int(digits) - 1].partition(b"=")
        records[key] = value
        start += int(digits)
    return records


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


@lru_cache(maxsize=1 << 14)
def _expected_sum(checksum: bytes) -> int:
    """What `_sum` gives for a sound header. Its checksum counts its own eight bytes as spaces."""
    return (_number(checksum) + _sum(checksum) - 256) % _SUM_WRAPS


@lru_cache(maxsize=1 << 14)
def _mode_and_size(numbers: bytes) -> tuple[int, int]:
    return _number(numbers[:8]) & 0o777, _number(numbers[24:])


def _number(field: bytes) -> int:
    number = int.from_bytes(field[1:]) if field[0] == 0x80 else int(field.strip(b"\0 ") or b"0", 8)
    if number < 0:
        raise ValueError
    return number


def _sum(data: bytes) -> int:
    """As `sum`, several times faster. It wraps round, but not for up to 256 bytes."""
    return adler32(data, 0) & 0xFFFF


def pack(path: str, mode: int, data: bytes, kind: bytes = b"0") -> bytes:
    """One file as it stands in an archive. It has no time and no owner, so equal input gives equal bytes."""
    name = path.encode()
    if len(name) > 100 or not name.isascii():
        record = b" path=%s\n" % name
        length = len(record) + len(str(len(record) + len(str(len(record)))))  # It counts its own digits.
        fallback = path.encode("ascii", "replace")[:100].rstrip(b"/").decode()
        return pack("PaxHeader", 0o644, b"%d%s" % (length, record), _PAX) + pack(fallback, mode, data)
    numbers, rest, tail, padding = _fields(mode, len(data), kind)
    checksum = _checksum((adler32(name, 0) & 0xFFFF) + rest)
    return b"".join((name.ljust(100, b"\0"), numbers, checksum, tail, data, padding))


@lru_cache(maxsize=1 << 12)
def _fields(mode: int, size: int, kind: bytes) -> tuple[bytes, int, bytes, bytes]:
    """A header's numbers, its checksum less the name's share, what follows that, and the data's padding."""
    numbers = b"%07o\0%07o\0%07o\0%011o\0%011o\0" % (mode, 0, 0, size, 0)
    tail = (kind + bytes(100) + _USTAR + b"00").ljust(356, b"\0")
    return numbers, _sum(numbers) + _sum(tail) + 8 * ord(" "), tail, bytes(-size % BLOCK)


_checksum = cache(b"%06o\0 ".__mod__)
