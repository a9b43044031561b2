"""The record of a restore's writes, from which `rollback` takes it back.

A journal is JSON Lines: a header, and then an entry ahead of each write and another after it. So it is
right wherever the process dies. It holds names and digests, and the old objects are in the undo file.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from errno import ENOSPC
from pathlib import Path
from threading import Lock
from typing import IO, Any, Literal, NamedTuple

from restow.kube.client import Reply
from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, dumps, loads
from restow.targets.cluster.edits import Fingerprint, fingerprint
from restow.velero.restore import label_value

FORMAT_VERSION = 1
SUFFIX = ".journal"

# The first three come ahead of a write. `refused` takes a `create` back, and `undone` all that came before.
Operation = Literal["create", "update", "delete", "written", "refused", "undone"]


class Header(NamedTuple):
    """Which restore a journal is of, and which cluster it went into."""

    restore: str
    backup: str
    cluster: str  # The UID of kube-system, if the account could read that.
    server: str
    context: str
    started: str = ""

    def is_of_cluster(self, other: "Header") -> bool:
        has_uids = self.cluster and other.cluster
        return self.cluster == other.cluster if has_uids else self.server == other.server


class Journal:
    """Its file is made at the first write, and is locked while the run lasts."""

    def __init__(self, folder: Path | None, header: Header, on_fault: Callable[[OSError], None]) -> None:
        """Without a folder it records nothing. After a fault, the run goes on without it."""
        self._folder, self._header, self._on_fault = folder, header, on_fault
        self._lock = Lock()
        self._file: IO[bytes] | None = None

    @property
    def is_kept(self) -> bool:
        return bool(self._file and self._folder)

    def record(self, operation: Operation, ref: Ref, **details: Any) -> None:
        """The system appends each line whole. A lock around that would have all workers queue for it."""
        try:
            if self._folder and (file := self._file or self._open()):
                _append(file, {"op": operation, "ref": [*ref], **details})
        except OSError as error:
            self._folder = None
            self._on_fault(error)

    def written(self, ref: Ref, obj: Obj) -> None:
        if self._folder:
            details = {"apiVersion": obj["apiVersion"], "finalizers": obj["metadata"].get("finalizers", [])}
            self.record("written", ref, **details, **fingerprint(obj)._asdict())

    def around(self, ref: Ref, send: Callable[[], Reply], creates: bool) -> Reply:
        """Makes one write. An update has its entry already, from when the old object was saved."""
        if creates := creates and bool(ref.name):  # With generateName, only the reply has the name.
            self.record("create", ref)
        try:
            reply = send()
        except ApiError as error:
            if creates and 400 <= error.status < 500 and not error.maybe_applied:
                self.record("refused", ref)
            raise
        self.written(ref._replace(name=reply.body["metadata"]["name"]), reply.body)
        return reply

    def close(self) -> None:
        with self._lock:
            self._folder = None
            if self._file:
                self._file.close()

    def _open(self) -> IO[bytes] | None:
        with self._lock:
            if self._folder and not self._file:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                prefix = f"{label_value(self._header.restore)}-"
                descriptor, _ = tempfile.mkstemp(SUFFIX, prefix, self._folder)
                file = os.fdopen(descriptor, "ab", buffering=0)
                fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
                fcntl.flock(file, fcntl.LOCK_EX)
                header = self._header._replace(started=datetime.now(UTC).isoformat(timespec="microseconds"))
                _append(file, {"formatVersion": FORMAT_VERSION, **header._asdict()})
                self._file = file
            return self._file


def _append(file: IO[bytes], entry: Obj) -> None:
    line = dumps(entry) + b"\n"
    with suppress(ValueError):  # It is closed: this worker has outlived its run.
        if file.write(line) < len(line):
            raise OSError(ENOSPC, os.strerror(ENOSPC))


@dataclass
class Change:
    """All that the runs of one restore did to one object."""

    saved_in: Path | None = None  # The undo file with the object as it was. None if the restore created it.
    uids: set[str] = field(default_factory=set)  # Those that it has had in the restore's hands.
    deleted: bool = False
    written: Fingerprint | None = None  # None if the last write's end was not recorded.
    api_version: str = ""
    with_status: bool = False
    finalizers: set[str] = field(default_factory=set)  # Those that the restore added.
    found_finalizers: set[str] = field(default_factory=set)  # Those that others had given it by then.

    def is_other_than(self, uid: str) -> bool:
        """Whether a later run found someone else's object under this name. That one is to be put back."""
        return uid not in self.uids and bool(self.written or not self.saved_in)


@dataclass
class History:
    """The journals of one restore into one cluster, oldest first."""

    header: Header  # The latest.
    paths: list[Path] = field(default_factory=list)

    def changes(self, *, strict: bool = True) -> dict[Ref, Change]:
        """What has not been taken back, in the order of the first writes.

        Unless it is `strict`, this passes over damaged lines.
        """
        changes: dict[Ref, Change] = {}
        for path, entry in self._entries(strict):
            ref = Ref(*entry["ref"])
            if entry["op"] == "undone" or (entry["op"] == "refused" and changes.get(ref) == Change()):
                changes.pop(ref, None)
            elif entry["op"] != "refused":
                saved_in = path.with_name(entry["savedIn"]) if "savedIn" in entry else None
                if saved_in and ref in changes and changes[ref].is_other_than(entry["uid"]):
                    del changes[ref]
                _note(changes.setdefault(ref, Change(saved_in)), entry)
        return changes

    def delete(self) -> None:
        """The journals go last, as only they name the undo files."""
        entries = self._entries(strict=False)
        saved = {path.with_name(entry["savedIn"]) for path, entry in entries if "savedIn" in entry}
        with suppress(FileNotFoundError):
            shutil.rmtree(self.rollback_folder)
        for path in (*saved, *self.paths):
            path.unlink(missing_ok=True)

    @property
    def rollback_folder(self) -> Path:
        """Where a rollback keeps its own undo files."""
        return self.paths[0].with_suffix(".rollback")

    def is_running(self) -> bool:
        for path in self.paths:
            with path.open("rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        return False

    def _entries(self, strict: bool) -> Iterator[tuple[Path, Obj]]:
        for path in self.paths:
            for line in path.read_bytes().split(b"\n")[1:-1]:  # A full disk may have cut the last one.
                try:
                    yield path, loads(line)
                except ValueError:
                    if strict:
                        raise RestowError(f"the journal {path} is damaged") from None


def _note(change: Change, entry: Obj) -> None:
    change.uids |= {entry["uid"]} if "uid" in entry else set()
    change.deleted |= entry["op"] == "delete"
    change.with_status |= entry.get("status", False)
    change.api_version = entry.get("apiVersion", change.api_version)
    if "foundFinalizers" in entry:
        change.found_finalizers = {*entry["foundFinalizers"]} - change.finalizers
    change.finalizers = {*entry.get("finalizers", change.finalizers)} - change.found_finalizers
    if entry["op"] == "written":
        change.written = Fingerprint(*(entry[key] for key in Fingerprint._fields))
    elif entry["op"] != "create":  # That may yet be refused, as the object is there already.
        change.written = None


def histories(folder: Path) -> list[History]:
    """Of every restore that has a journal in the folder, the latest first."""
    found: list[History] = []
    headers = ((header, path) for path in folder.glob(f"*{SUFFIX}") if (header := _header_of(path)))
    for header, path in sorted(headers, key=lambda pair: pair[0].started, reverse=True):
        same = (each for each in found if each.header.restore == header.restore)
        if not (history := next((each for each in same if each.header.is_of_cluster(header)), None)):
            found.append(history := History(header))
        history.paths.insert(0, path)
    return found


def _header_of(path: Path) -> Header | None:
    """None for a file whose first write was cut off, and which therefore records nothing."""
    with path.open("rb") as file, suppress(ValueError, LookupError, TypeError):
        fields = loads(file.readline())
        if fields["formatVersion"] > FORMAT_VERSION:
            raise RestowError(f"{path} was written by a newer restow: upgrade to read it")
        return Header(*(fields[key] for key in Header._fields))
    return None
