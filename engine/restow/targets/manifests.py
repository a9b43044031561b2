"""Writes YAML that is ready for kubectl, in restore order: to a stream, or to a folder."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from restow.kinds.paths import find
from restow.model.errors import RestowError
from restow.model.result import Outcome
from restow.run.target import Run, Written
from restow.sdk import Item
from restow.targets.offline import OfflineTarget, Output
from restow.util.files import Draft, close_durably, discard, entries_of, open_private, writing
from restow.util.yaml_text import to_yaml
from restow.velero.restore import stamp

_FILE_NAME = re.compile(r"\d{4}-[-\w.]+\.yaml")


class StreamTarget(OfflineTarget):
    """Writes YAML documents, one after the other."""

    def __init__(
        self, stream: IO[bytes] | None, version: tuple[int, int], name: str = "standard output"
    ) -> None:
        super().__init__(name, version)
        self._stream = stream

    def write(self, item: Item) -> Written:
        destination = self.place(item)
        if self.run.spec.name:  # A name made up from the time would differ from run to run.
            stamp(item.body, self.run.backup_name, self.run.spec.name)
        if owners := find(item.held, "metadata/ownerReferences/*"):
            names = ", ".join(f"{owner.get('kind')} {owner.get('name')}" for owner in owners)
            message = f"it is no longer owned by {names}: YAML cannot know an owner's new UID"
            self.findings_of(item).warn("owner-dropped", message)
        self._output.parts.append((destination.resource, b"---\n" + to_yaml(item.body)))
        return Written(Outcome.WRITTEN, destination)

    def _emit(self, output: Output) -> None:
        with writing(self.destination.output):
            for resource, data in output.parts:
                self._stream_for(resource).write(data)

    def end(self, whole: bool) -> None:
        super().end(whole)
        if whole and self._stream:
            with writing(self.destination.output):
                self._stream.flush()

    def _stream_for(self, resource: str) -> IO[bytes]:
        assert self._stream
        return self._stream


class FileTarget(StreamTarget):
    """Writes one file, which appears whole or not at all."""

    def __init__(self, path: Path, version: tuple[int, int], name: str = "") -> None:
        super().__init__(None, version, name or str(path))
        self._path, self._cleanup = path, ExitStack()
        with writing(path):
            if path.exists() and not self._may_replace(path):
                raise RestowError(f"{path} is there, and is not an earlier output: name another place")

    def begin(self, run: Run) -> None:
        super().begin(run)
        self._draft = self._cleanup.enter_context(closing(Draft(self._path)))
        self._cleanup.callback(lambda: discard(self._stream))
        with writing(self._path):
            self._open(self._draft.path)

    def end(self, whole: bool) -> None:
        with self._cleanup:
            super().end(whole)
            if whole:
                with writing(self._path):
                    self._close_file()
                self._draft.publish()

    def _may_replace(self, path: Path) -> bool:
        return path.is_file()

    def _open(self, path: Path) -> None:
        self._stream = open_private(path)

    def _close_file(self) -> None:
        if self._stream:
            close_durably(self._stream)


class FolderTarget(FileTarget):
    """Writes a numbered file for each resource, since kubectl reads a folder in the order of its names."""

    _resource, _files = "", 0

    def _may_replace(self, path: Path) -> bool:
        return path.is_dir() and all(_FILE_NAME.fullmatch(entry.name) for entry in entries_of(path))

    def _open(self, path: Path) -> None:
        path.mkdir(0o700)

    def _stream_for(self, resource: str) -> IO[bytes]:
        if resource != self._resource or not self._stream:
            self._close_file()
            self._resource, self._files = resource, self._files + 1
            name = re.sub(r"[^-\w.]", "_", resource, flags=re.ASCII)[:200]
            self._stream = open_private(self._draft.path / f"{self._files:04}-{name}.yaml")
        return self._stream
