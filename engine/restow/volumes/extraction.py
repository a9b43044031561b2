"""Extracts volumes into a folder, or one file into a stream."""

from collections.abc import Callable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import IO

from restow.model.errors import RestowError
from restow.stores.backend import Backend
from restow.stores.folder import FolderBackend
from restow.util.files import is_within, writing
from restow.volumes.kopia import Kopia
from restow.volumes.reading import Progress, Repositories, counting, no_such_path, volume_path
from restow.volumes.repository import Contents, Damaged, VolumeFile
from restow.volumes.saved import Volume, named
from restow.volumes.second_process import may_fork, shared_contents
from restow.volumes.selection import Selection
from restow.volumes.writer import Extraction, Writer


def extract(
    repositories: Repositories,
    volumes: list[Volume],
    name: str,
    path: str,
    output: str | PathLike[str] | IO[bytes],
    on_progress: Progress | None,
) -> list[Extraction]:
    """Extracts a path of the named volume. Without a name, it extracts every volume."""
    chosen, path = [named(volumes, name)] if name else volumes, volume_path(path)
    if not name and (path or not isinstance(output, str | PathLike)):
        raise RestowError("name the volume and the path of the file")
    if name and chosen[0].elsewhere:
        raise RestowError(f"{chosen[0].name} has no files to read: {chosen[0].elsewhere}")
    advance = counting(on_progress, [] if path else chosen)
    if not isinstance(output, str | PathLike):
        return [_stream(repositories, chosen[0], path, output)]
    _keep_out_of_the_store(repositories.files, Path(output), chosen)
    return [_extract(repositories, each, path, Path(output), advance) for each in chosen]


def _keep_out_of_the_store(files: Backend, output: Path, volumes: list[Volume]) -> None:
    if isinstance(files, FolderBackend):
        for place in (output.resolve() / volume.name for volume in volumes):
            if is_within(place, files.root) or is_within(files.root, place):
                raise RestowError(
                    f"{place} and the store overlap, and nothing is written there: name another"
                )


def _extract(
    repositories: Repositories, volume: Volume, path: str, output: Path, advance: Callable[[int], None]
) -> Extraction:
    result = Extraction(volume.name)
    if not volume.fault and (volume.elsewhere or not volume.snapshot):
        if path:
            raise no_such_path(volume, path)
        if volume.elsewhere and not volume.left_out:
            result.fail(volume.elsewhere, volume.unread_code)
        else:
            result.skipped.append(volume.elsewhere or "the volume was empty")
        return result
    try:
        with closing(_contents(repositories, volume, path, output, result, advance)) as contents:
            if not Writer(result, advance).write(contents, output):
                raise no_such_path(volume, path)
    except Damaged as error:
        result.fail(str(error))
    return result


def _contents(
    repositories: Repositories,
    volume: Volume,
    path: str,
    output: Path,
    result: Extraction,
    advance: Callable[[int], None],
) -> Contents:
    repository = repositories.of(volume)
    is_local = isinstance(repositories.files, FolderBackend)  # A bucket's client does not survive a fork.
    if is_local and not path and isinstance(repository, Kopia) and may_fork():  # noqa: SIM102
        if half := repository.folders_of_small_files(volume.snapshot)[1::2]:
            return shared_contents(repository, volume.snapshot, half, output, result, advance)
    return repository.contents(volume.snapshot, path)


def _stream(repositories: Repositories, volume: Volume, path: str, output: IO[bytes]) -> Extraction:
    with closing(Selection(repositories, volume, [path]).contents()) as contents:
        file, data = next(contents) if path else (VolumeFile("", "dir"), iter(()))
        if file.type != "file":
            what = f"a link to {file.target!r}" if file.type == "link" else "not a file"
            raise RestowError(f"only one file can go to a stream, and {path or volume.name!r} is {what}")
        for chunk in data:
            with writing("the output"):
                output.write(chunk)
    return Extraction(volume.name, files=1, size=file.size)
