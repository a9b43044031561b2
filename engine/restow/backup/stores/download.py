"""A download that carries on from where its connection dropped."""

import io
from collections.abc import Callable, Iterator
from typing import Any

from restow.backup.stores.errors import StoreUnavailable

TRIES = 3  # In a row, without a byte gained. Each has obstore's own retries within it.


class Download(io.RawIOBase):
    def __init__(self, rest: Callable[[int], Iterator[bytes]], size: int) -> None:
        """`rest` gives the file's chunks from an offset on."""
        self._chunks = _resuming(rest, size)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count


def _resuming(rest: Callable[[int], Iterator[bytes]], size: int) -> Iterator[bytes]:
    offset, tries = 0, 0
    while offset < size:
        tries += 1
        try:
            for chunk in filter(len, rest(offset)):
                offset, tries = offset + len(chunk), 0
                yield chunk
            fault = "the store ended its reply early"
        except StoreUnavailable as error:
            fault = str(error)
        if tries == TRIES:
            raise StoreUnavailable(f"{fault}. The download broke off after {offset:,} of {size:,} bytes")
