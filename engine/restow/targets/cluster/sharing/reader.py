"""Finds the copies of journals in a cluster, and lays them out as the files that they were made from."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from restow import kinds
from restow.backup.opening import open_backup
from restow.kube.errors import tolerating, unless_closed
from restow.kube.reader import Reader
from restow.model.errors import RestowError
from restow.model.objects import Ref, loads
from restow.targets.cluster.history import (
    SYSTEM,
    JournalEntry,
    JournalFile,
    JournalInfo,
    RestoreJournals,
    header_in,
    histories,
)
from restow.targets.cluster.journal import SUFFIX, Header
from restow.targets.cluster.sharing.lock import RestoreLock
from restow.targets.cluster.sharing.storage import PLAN, SECRETS, Frame, Stream, find_streams, overreach
from restow.targets.cluster.undo import whole_file
from restow.util.files import write_private
from restow.velero.restore import RESTORES, label_value

_FILE_NAME = re.compile(r"[\w.-]{1,63}-\w{8}\.(journal|plan|tar\.gz|files|json)", re.ASCII)

log = logging.getLogger("restow")


class SharedJournals:
    """The copies in one cluster. Their files are in a private, temporary folder until `close`."""

    def __init__(self, reader: Reader, here: Header, folder: Path) -> None:
        """`here` names the cluster, and `folder` has this machine's own journals."""
        self._reader, self._here, self._folder = reader, here, folder
        self._stack = ExitStack()
        self._runs: dict[str, tuple[Stream, list[Frame], list[JournalFile]]] = {}  # By their folders.

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def _scratch(self) -> str:
        return self._stack.enter_context(TemporaryDirectory(prefix="restow-"))

    def fetch(self, restore: str = "", namespaces: Collection[str] = ()) -> None:
        """Reads the copies of one restore, or of all. `namespaces` help an account that cannot list all."""
        own = [each for each in histories(self._folder) if not restore or each.header.restore == restore]
        places = {SYSTEM, *namespaces, *(file.home for each in own for file in each.files)} - {""}
        if not (restore and own):  # Or its journals tell where its copies are.
            places |= {"", self._reader.client.namespace}
        self._runs = {}
        for stream in find_streams(self._reader, places, restore):
            folder = Path(self._scratch, f"{stream.home}.{stream.run}")
            folder.mkdir(exist_ok=True)
            frames, has_gap = stream.read()
            try:
                self._runs[str(folder)] = stream, frames, [*self._journals(stream, frames, has_gap, folder)]
            except (ValueError, TypeError, RestowError) as error:
                if restore and stream.home == SYSTEM:
                    raise RestowError(f"cannot read the journal of {restore} in {SYSTEM}: {error}") from error
                log.warning("A journal in the namespace %s is ignored: %s", stream.home, error)

    def histories(self) -> list[RestoreJournals]:
        """Returns this machine's journals together with those that were fetched, the latest first."""
        return histories(self._folder, [file for _, _, files in self._runs.values() for file in files])

    def info(self, history: RestoreJournals) -> JournalInfo:
        return replace(history.info(), shared_in=history.home if self.has_copy_of(history) else "")

    def has_copy_of(self, history: RestoreJournals) -> bool:
        return any(self._runs_of(history))

    def without_withdrawn(self, history: RestoreJournals) -> RestoreJournals:
        """Leaves out the journals whose copies have gone: someone has taken those runs back."""
        copied = {file.path.name for _, _, files in self._runs.values() for file in files}
        return replace(
            history, files=[file for file in history.files if not file.home or file.path.name in copied]
        )

    def decrypt(self, history: RestoreJournals) -> None:
        """Writes out what other machines have saved for a restore, if the account can read the keys."""
        for folder, stream, frames in self._runs_of(history):
            if not any(file.path.parent == folder for file in history.files):
                continue
            keys, files = {}, defaultdict(list)
            for namespace in {frame.key_in for frame in frames} - {""}:
                with unless_closed():
                    keys[namespace] = stream.key(self._reader, namespace)
            for frame in (each for each in frames if each.key_in in keys):
                with suppress(ValueError):  # Whatever needs the file says that it is missing.
                    content = frame.content(keys[frame.key_in])
                    files[frame.file].append(content)
            for name, pieces in files.items():
                self._write_saved(folder / name, b"".join(pieces), stream.home, history.header.restore)

    def delete(self, history: RestoreJournals) -> None:
        """Deletes all that the cluster has of a restore. The journals go last, as only they name the keys."""
        client = self._reader.client
        if history.header.is_of_cluster(self._here) and history.home in ("", SYSTEM):
            selector = f"{kinds.JOURNAL}={label_value(history.header.restore)}"
            for restore in [*self._reader.readable(RESTORES.resource, [""], selector)]:
                with tolerating(404), tolerating(403):
                    client.request("DELETE", RESTORES.path_of(restore))
        for _, stream, frames in self._runs_of(history):
            keys = [stream.key_path(each) for each in {frame.key_in for frame in frames} - {""}]
            parts = sorted(stream.parts, key=lambda part: "0" in (part.get("data") or {}))
            for path in (*keys, *map(SECRETS.path_of, parts)):
                with tolerating(404):
                    client.request("DELETE", path)

    def delete_if_idle(self, history: RestoreJournals) -> bool:
        """Does as `delete`, or returns False if someone is at work on the restore."""
        with ExitStack() as stack:
            try:
                if self.has_copy_of(history):
                    lock = RestoreLock(self._reader.client, history.home, history.header.restore, Event())
                    stack.callback(lock.close)
            except RestowError:
                return False
            self.delete(history)
            return True

    def _runs_of(self, history: RestoreJournals) -> Iterator[tuple[Path, Stream, list[Frame]]]:
        names = {file.path.name for file in history.files}
        for folder, (stream, frames, files) in self._runs.items():
            if stream.home == history.home and any(file.path.name in names for file in files):
                yield Path(folder), stream, frames

    def _journals(
        self, stream: Stream, frames: list[Frame], has_gap: bool, folder: Path
    ) -> Iterator[JournalFile]:
        """Writes out a run's journals. Raises ValueError for a copy that no run of restow would write."""
        files: dict[str, bytes] = defaultdict(bytes)
        for frame in frames:
            _check_frame(frame, stream.home)
            files[frame.file] += b"" if frame.key_in else frame.content()
        for path in (folder / name for name in [*files] if name.endswith(SUFFIX)):
            first, *lines = files[path.name].split(b"\n")
            if not (header := header_in(first, path)):
                raise ValueError(f"line 1 of {path.name} is damaged")
            plan = b"" if has_gap else files[path.stem + PLAN]  # What is missing may be a deletion.
            planned = tuple(Ref(*map(str, each)) for each in loads(plan or b"[]"))
            if stream.home != SYSTEM:
                self._check_entries(lines, planned, stream.home)
            if not (header.cluster and self._here.cluster) or header.cluster == self._here.cluster:
                write_private(path, files[path.name])
                header = header._replace(cluster=self._here.cluster, server=self._here.server)
                yield JournalFile(header, path, stream.home, planned, stream.began)

    def _check_entries(self, lines: list[bytes], planned: Collection[Ref], home: str) -> None:
        entries = [JournalEntry(op="create", ref=ref) for ref in planned]
        for line in lines:
            with suppress(ValueError):  # Nothing follows from such a line.
                entries.append(JournalEntry.model_validate_json(line))
        for entry in entries:
            for why in overreach(entry, home, self._reader):
                raise ValueError(why)
            suffix = ".files" if entry.op == "files" else ".tar.gz"  # By which `_write_saved` checks it.
            if entry.saved_in and not (
                _FILE_NAME.fullmatch(entry.saved_in) and entry.saved_in.endswith(suffix)
            ):
                raise ValueError(f"it names the file {entry.saved_in!r}")

    def _write_saved(self, path: Path, data: bytes, home: str, restore: str) -> None:
        is_undo_file = path.name.endswith(".tar.gz")
        write_private(path, whole_file(restore, data) if is_undo_file else data)
        if is_undo_file and home != SYSTEM:
            with open_backup(path) as undo:
                for ref in undo.entries:
                    obj = undo.load(ref)
                    api = self._reader.kind(obj["apiVersion"], obj["kind"])
                    if api and api.ref_of(obj) != ref:
                        raise RestowError(f"the journal in {home} has another object in the place of {ref}")


def _check_frame(frame: Frame, home: str) -> None:
    is_in_the_clear = frame.file.endswith((SUFFIX, PLAN))
    if not _FILE_NAME.fullmatch(frame.file) or is_in_the_clear == bool(frame.key_in):
        raise ValueError(f"it has a file called {frame.file!r}")
    if home != SYSTEM and frame.key_in not in ("", home):
        raise ValueError(f"it has objects of the namespace {frame.key_in!r}")
