"""The record of a restore's writes, from which `rollback` takes it back.

A journal is JSON Lines: a header, an entry ahead of each write and another after it, and a last line that
says that the run ended. So it is right wherever the process dies. It holds names and digests, and the old
objects are in the undo file.
"""

import fcntl
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from errno import ENOSPC
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple

from restow.kube.client import Reply
from restow.kube.errors import ApiError
from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, Ref, dumps
from restow.targets.cluster.edits import fingerprint
from restow.velero.restore import label_value

if TYPE_CHECKING:
    from restow.targets.cluster.sharing.writer import SharedJournal

FORMAT_VERSION = 2
SUFFIX = ".journal"
HOME_SUFFIX = ".shared"  # Beside a journal, the file that names the namespace of its copy in the cluster.
END = {"op": "end"}

# The first three come ahead of a write. `refused` takes a `create` back, and `undone` all that came before.
Operation = Literal[
    "create", "update", "delete", "written", "refused", "undone",
    # `volumes restore` begins to `swap` a PVC's volume or to write `files` into it, and has `finished`.
    # It is about to `stop` an object, and has `started` it again. A rollback is about to put `files-back`.
    "swap", "files", "finished", "stop", "started", "files-back",
]  # fmt: skip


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
    """Appends to a journal's file, which is locked from `open` to `close`. Until then it does nothing."""

    def __init__(self, shared: "SharedJournal | None" = None) -> None:
        self.shared = shared
        self.fault: OSError | None = None  # After one, nothing more is recorded.
        self.has_entries = False
        self._path = Path()
        self._file: IO[bytes] | None = None

    def open(self, folder: Path, header: Header) -> None:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(SUFFIX, f"{label_value(header.restore)}-", folder)
        except OSError as error:
            self.fault = error
            return
        self._path, self._file = Path(name), os.fdopen(descriptor, "ab", buffering=0)
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        header = header._replace(started=datetime.now(UTC).isoformat(timespec="microseconds"))
        if (line := self._append({"formatVersion": FORMAT_VERSION, **header._asdict()})) and self.shared:
            self.shared.begin(self._path, line)

    def open_or_refuse(self, folder: Path, header: Header) -> None:
        self.open(folder, header)
        if self.fault:
            self.close()
            message = f"no journal can be kept in {folder} ({self.fault.strerror})"
            raise RestowError(f"nothing was written, as {message}. Give another --undo-dir")

    def announce(self, operation: Operation, ref: Ref, **details: Any) -> None:
        """Records a write that is about to be made. Raises ItemError if it cannot, and so prevents it."""
        self.check()
        self.record(operation, ref, **details)
        self.check()

    def check(self) -> None:
        if self.shared:
            self.shared.check()
        if self.fault:
            message = f"it was not written, as the journal cannot be: {self.fault.strerror}"
            raise ItemError("journal-failed", f"{message}. Make room, or give another --undo-dir")

    def record(self, operation: Operation, ref: Ref, **details: Any) -> None:
        if line := self._append(entry := {"op": operation, "ref": [*ref], **details}):
            self.has_entries = True
            if self.shared:
                self.shared.record(self._path, entry, line)

    def written(self, ref: Ref, obj: Obj) -> None:
        if self._file:
            details = {"apiVersion": obj["apiVersion"], "finalizers": obj["metadata"].get("finalizers", [])}
            self.record("written", ref, **details, **fingerprint(obj)._asdict())

    def around(self, ref: Ref, send: Callable[[], Reply], creates: bool) -> Reply:
        """Makes one write and records it. An update was announced already, when the old object was saved."""
        if creates and ref.name:
            self.announce("create", ref)
        elif creates:  # With generateName, only the reply has the name.
            self.check()
        try:
            reply = send()
        except ApiError as error:
            if creates and ref.name and 400 <= error.status < 500 and not error.maybe_applied:
                self.record("refused", ref)
            raise
        self.written(ref._replace(name=reply.body["metadata"]["name"]), reply.body)
        return reply

    def close(self) -> None:
        """Ends the journal, and removes it if it has no entries."""
        if self._file and not self._file.closed:
            if (line := self._append(END)) and self.shared:
                self.shared.end(self._path, line)
            for path in () if self.has_entries else (self._path, self._path.with_suffix(HOME_SUFFIX)):
                path.unlink(missing_ok=True)
            self._file.close()

    def _append(self, entry: Obj) -> bytes:
        """Appends one line, and returns it if it could. O_APPEND keeps lines whole, so it needs no lock."""
        if not self._file or self.fault:
            return b""
        line = dumps(entry) + b"\n"
        try:
            with suppress(ValueError):  # It is closed: this worker has outlived its run.
                if self._file.write(line) < len(line):
                    raise OSError(ENOSPC, os.strerror(ENOSPC))
        except OSError as error:
            self.fault = error
        return b"" if self.fault else line
