"""Writes a backup again, as one that both Velero and restow can restore."""

from pathlib import Path
from typing import IO

from restow.backup import gzips, tar, transform_manifest
from restow.backup.layout import CARRIED_PATH, FORMAT, pack_item
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode
from restow.model.result import Outcome
from restow.run.target import Run, Written
from restow.sdk import Item
from restow.targets.offline import OfflineTarget
from restow.util.files import Draft, close_durably, discard, open_private, write_error, writing


class TarballTarget(OfflineTarget):
    def __init__(self, path: Path, version: tuple[int, int], shown_as: str = "") -> None:
        super().__init__(shown_as or str(path), version, Mode.TARBALL)
        if path.exists() and not path.is_file():
            raise RestowError(f"cannot write {path}: it is there, and is not a file")
        self._path = path
        self._notes: dict[Ref, Obj] = {}
        self._draft: Draft | None = None
        self._file: IO[bytes] | None = None
        self._stream: IO[bytes] | None = None

    def begin(self, run: Run) -> None:
        super().begin(run)
        self._draft = Draft(self._path)
        with writing(self._path):
            self._file = open_private(self._draft.path)
            self._stream = self._file if self._path.suffix == ".tar" else gzips.deflating(self._file)
        self._append(FORMAT)

    def write(self, item: Item) -> Written:
        destination = self.place(item)
        # The later restore decides by these: who owns what, which Job is done, which claim was bound.
        self._append(pack_item(destination, item.whole(), self.run.file_mode(item.ref)))
        if item.notes:
            self._notes[destination] = item.notes
        return Written(Outcome.WRITTEN, destination)

    def end(self, whole: bool) -> None:
        try:
            if whole:
                self._publish()
        finally:
            discard(self._stream, self._file)
            if self._draft:
                self._draft.close()

    def _publish(self) -> None:
        assert self._draft and self._file and self._stream
        if data := transform_manifest.encode(self.run.spec, self._notes, self.run.applied):
            self._append(tar.pack(CARRIED_PATH, 0o644, data))
        self._append(tar.END)
        with writing(self._path):
            if self._stream is not self._file:
                self._stream.close()
            close_durably(self._file)
        self._draft.publish()

    def _append(self, data: bytes) -> None:
        assert self._stream
        try:
            self._stream.write(data)
        except OSError as error:
            raise write_error(self._path, error) from error
