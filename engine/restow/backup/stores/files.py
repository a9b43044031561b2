"""The little that is asked of a folder or a bucket."""

from collections.abc import Sequence
from typing import IO, NamedTuple, Protocol


class Listing(NamedTuple):
    folders: list[str]
    files: list[str]


class Files(Protocol):
    """Keys are relative to the store's prefix. Every method may raise StoreUnavailable."""

    @property
    def writable(self) -> bool: ...

    def list(self, folder: str) -> Listing:
        """The names right below a folder, which need not exist."""

    def open(self, key: str) -> IO[bytes] | None:
        """None if it is not there."""

    def put(self, key: str, content: IO[bytes]) -> None:
        """The file appears whole or not at all."""

    def create(self, key: str, content: bytes) -> bool:
        """False if it is there already. Of two callers at once, one wins."""

    def delete(self, keys: Sequence[str]) -> None:
        """Those that are not there count as deleted."""
