"""The interface that a storage back end implements (list, read, write, delete), and its errors."""

from collections.abc import Sequence
from typing import IO, NamedTuple, Protocol

from restow.model.errors import RestowError


class NotFound(RestowError):
    """There is no such backup or location, or the schedule has no usable backup."""


class StoreUnavailable(RestowError):
    """The store did not answer, or refused the request. It may work later."""


class AccessDenied(StoreUnavailable):
    """The credentials do not have that right."""


class Listing(NamedTuple):
    """The names right below one folder."""

    folders: list[str]
    files: list[str]


class Backend(Protocol):
    """A folder or a bucket. Keys are relative to the store's prefix. Any call may raise StoreUnavailable."""

    @property
    def writable(self) -> bool: ...

    def list(self, folder: str) -> Listing:
        """Returns the names right below a folder, which need not exist."""

    def sizes(self, folder: str) -> dict[str, int]:
        """Returns the size of each file at any depth below a folder, by its path from there."""

    def read(self, key: str, start: int, end: int) -> bytes | memoryview | None:
        """Returns the bytes from `start` up to `end`, or None if the file is not there."""

    def open(self, key: str) -> IO[bytes] | None:
        """Opens a file for reading. Returns None if it is not there."""

    def put(self, key: str, content: IO[bytes]) -> None:
        """Writes a file, which appears whole or not at all."""

    def create(self, key: str, content: bytes) -> bool:
        """Writes a new file, or returns False if it is there already. Of two callers at once, one wins."""

    def delete(self, keys: Sequence[str]) -> None:
        """Deletes files. Those that are not there count as deleted."""
