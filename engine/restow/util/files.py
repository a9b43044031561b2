"""Output files. They may hold Secrets, so only their owner can read them."""

import os
import shutil
import sys
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from restow.model.errors import RestowError


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Turns an OSError into a RestowError that names the output."""
    try:
        yield
    except OSError as error:
        raise write_error(name, error) from error


def write_error(name: object, error: OSError) -> RestowError:
    return RestowError(f"cannot write {name}: {error.strerror or error}")


def open_private(path: Path, flags: int = os.O_TRUNC) -> IO[bytes]:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)
    if path.is_file():  # It may be older than this run. It may also be a pipe or a device.
        os.fchmod(descriptor, 0o600)
    return os.fdopen(descriptor, "wb")


def write_private(path: Path, data: bytes) -> None:
    with open_private(path) as file:
        file.write(data)


class Draft:
    """A file or folder that takes its place whole, or not at all. Write it at `path`."""

    def __init__(self, destination: Path) -> None:
        self.destination = destination.resolve()  # Through a link, not over it.
        with writing(destination):
            self.destination.parent.mkdir(parents=True, exist_ok=True)
            self._folder = Path(tempfile.mkdtemp(prefix=".restow-", dir=self.destination.parent))
        self.path = self._folder / "new"

    def publish(self) -> None:
        with writing(self.destination):
            if self.path.is_dir() and self.destination.is_dir():
                self.destination.rename(self._folder / "old")
            self.path.replace(self.destination)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def close_durably(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
    file.close()


def discard(*files: IO[bytes] | None) -> None:
    """Closes files whose content no longer matters, as on a full disk."""
    for file in filter(None, files):
        with suppress(OSError, ValueError):
            file.close()


def write_whole(path: Path, data: bytes) -> None:
    with closing(Draft(path)) as draft:
        with writing(path):
            write_private(draft.path, data)
        draft.publish()


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise RestowError(f"cannot write {path}: it is there, and is not a file")
    Draft(path).close()


def check_distinct(outputs: Iterable[Path | None], others: Iterable[str | Path | None]) -> None:
    """Raises RestowError if an output is the same file as another, or as one of `others`. `-` is no file."""
    taken = {_identity(Path(name).resolve()) for name in others if name and str(name) != "-"}
    for path in (path for path in outputs if path and str(path) != "-"):
        if (identity := _identity(path.resolve())) in taken:
            raise RestowError(f"{path} is named twice, and writing it would destroy the other")
        taken.add(identity)


def is_within(path: Path, folder: Path) -> bool:
    """Tells whether `path` is `folder` or lies below it, however the two are spelt."""
    path = path.resolve()
    return _identity(folder.resolve()) in map(_identity, (path, *path.parents))


def _identity(path: Path) -> Hashable:
    """Is equal for all names of one file, as where case is ignored. The file need not exist yet."""
    try:
        status = path.stat()
    except OSError:
        return _identity(path.parent), path.name.casefold() if sys.platform == "darwin" else path.name
    return status.st_dev, status.st_ino or path  # Some network file systems number no files.


def entries_of(folder: Path) -> list[Path]:
    """Returns what is in a folder, except the notes that macOS leaves in each one that it shows."""
    return [entry for entry in folder.iterdir() if entry.name != ".DS_Store"]
