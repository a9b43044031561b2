"""Reads and writes tar for backups. `tarfile` takes ten times as long, and accepts a truncated archive."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import IO
from zlib import adler32

from restow.util.cancellation import check_cancelled

BLOCK = 512
END = bytes(2 * BLOCK)
MAX_FILE_SIZE = 32 << 20  # The API server takes 3 MiB, which pretty-printing may multiply.

_FILE, _DIRECTORY = b"0\x007", b"5"
_PAX, _EXTENDED, _IGNORED = b"x", b"xL", b"gKV"
_HEADER = struct.Struct("100s36s12x8sc100x6s82xB166x")  # Of the prefix, only the first byte.
_USTAR = b"ustar\0"
_SUM_WRAPS = 65521
_NO_HEADER = bytes(BLOCK)


class TarError(Exception):
    """The archive is truncated or corrupt."""


class TooLarge(Exception):
    """The archive inflates past the reader's limit."""


# A file of an archive or a folder: its path, its mode, its data, and why there is no data.
Member = tuple[str, int, bytes, str]

NOT_A_FILE = "it is a link or a device, and those are never followed"


def too_large(limit: int) -> str:
    why = ", far more than an API server accepts" if limit == MAX_FILE_SIZE else ". Split it"
    return f"it is larger than {limit >> 20} MiB{why}"


def is_header(block: bytes) -> bool:
    return _parse(block) is not None


def _parse(header: bytes) -> tuple[bytes, int, int, bytes] | None:
    """Returns the path, mode, size and kind in a header, or None if the block is no header."""
    try:
        name, numbers, checksum, kind, magic, has_prefix = _HEADER.unpack(header)
        if _expected_sum(checksum) != _sum(header):
            return None
        mode, size, _ = _mode_and_size(numbers)
        return _prefixed(name, header) if has_prefix and magic == _USTAR else _text(name), mode, size, kind
    except (struct.error, ValueError):
        return None


def _prefixed(name: bytes, header: bytes) -> bytes:
    return _text(header[345:500]) + b"/" + _text(name)


def read_members(
    stream: io.BufferedReader,
    header: bytes,
    max_bytes: int,
    size_limit: Callable[[str], int] = lambda path: MAX_FILE_SIZE,
) -> Iterator[Member]:
    """Yields every member but directories. `header` is the first block, which the caller has read."""
    overrides: dict[bytes, bytes] = {}
    while header != _NO_HEADER:
        check_cancelled()
        if not (fields := _parse(header)):
            raise TarError("it ends too early" if len(header) < BLOCK else "a file's header is damaged")
        path, mode, size, kind = fields
        if overrides:
            path, size = overrides.get(b"path") or path, int(overrides.get(b"size", size))
        if (max_bytes := max_bytes - size - BLOCK) < 0:
            raise TooLarge
        name = path.decode(errors="replace")
        limit = size_limit(name) if size > MAX_FILE_SIZE and kind in _FILE else MAX_FILE_SIZE
        data = _read_body(stream, size, limit)
        if kind in _EXTENDED:
            overrides |= _overrides(kind, data)
        elif kind not in _IGNORED:
            if kind != _DIRECTORY:
                fault = NOT_A_FILE if kind not in _FILE else too_large(limit) if data is None else ""
                yield name, mode, data or b"", fault
            overrides = {}
            members, length = _ordinary_files(stream.peek(BLOCK)[:max_bytes])
            max_bytes -= len(stream.read(length))
            yield from members
        header = stream.read(BLOCK)
    _check_rest(stream, max_bytes)


def _ordinary_files(blocks: bytes) -> tuple[list[Member], int]:
    """Returns the whole, sound files that these bytes begin with, and their length. It is the hot loop."""
    members, start, unpack = [], 0, _HEADER.unpack
    with suppress(struct.error, ValueError):
        while True:
            header = blocks[start : (body := start + BLOCK)]
            name, numbers, checksum, kind, magic, has_prefix = unpack(header)
            mode, size, padded = _mode_and_size(numbers)
            is_sound = kind == b"0" and _expected_sum(checksum) == adler32(header, 0) & 0xFFFF
            if not is_sound or body + padded > len(blocks):
                break
            path = _prefixed(name, header) if has_prefix and magic == _USTAR else name.partition(b"\0")[0]
            members.append((path.decode(), mode, blocks[body : body + size], ""))
            start = body + padded
    return members, start


def _check_rest(stream: IO[bytes], max_bytes: int) -> None:
    """Reads to the very end, where gzip keeps its checksum. A zeroed header must not pass for the end."""
    while rest := stream.read(1 << 20):
        check_cancelled()
        if rest.strip(b"\0") or (max_bytes := max_bytes - len(rest)) < 0:
            raise TarError("there is more data after its end mark")


def _read_body(stream: IO[bytes], size: int, limit: int) -> bytes | None:
    padded = size + -size % BLOCK
    if size <= limit:
        return _read_exactly(stream, padded)[:size]
    for start in range(0, padded, MAX_FILE_SIZE):
        check_cancelled()
        _read_exactly(stream, min(MAX_FILE_SIZE, padded - start))
    return None


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise TarError("it ends too early")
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
    """Returns what `_sum` gives for a sound header. A checksum counts its own eight bytes as spaces."""
    return (_number(checksum) + _sum(checksum) - 256) % _SUM_WRAPS


@lru_cache(maxsize=1 << 14)
def _mode_and_size(numbers: bytes) -> tuple[int, int, int]:
    """Returns the mode, the size, and the size with its padding."""
    size = _number(numbers[24:])
    return _number(numbers[:8]) & 0o777, size, size + -size % BLOCK


def _number(field: bytes) -> int:
    number = int.from_bytes(field[1:]) if field[0] == 0x80 else int(field.strip(b"\0 ") or b"0", 8)
    if number < 0:
        raise ValueError
    return number


def _sum(data: bytes) -> int:
    """Adds up bytes several times faster than `sum`. The result wraps round, but not for up to 256 bytes."""
    return adler32(data, 0) & 0xFFFF


def pack(path: str, mode: int, data: bytes, kind: bytes = b"0") -> bytes:
    """Returns one file as an archive has it. It has no time or owner, so equal input gives equal bytes."""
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
    """Returns a header's numbers, its checksum without the name, its tail, and the data's padding."""
    numbers = b"%07o\0%07o\0%07o\0%011o\0%011o\0" % (mode, 0, 0, size, 0)
    tail = (kind + bytes(100) + _USTAR + b"00").ljust(356, b"\0")
    return numbers, _sum(numbers) + _sum(tail) + 8 * ord(" "), tail, bytes(-size % BLOCK)


_checksum = cache(b"%06o\0 ".__mod__)
