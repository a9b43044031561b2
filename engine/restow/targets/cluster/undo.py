"""Saves live objects before they are changed or deleted, as a backup that restow can restore."""

import gzip
import os
import shlex
import tempfile
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from restow.backup import tar, transform_manifest
from restow.backup.layout import CARRIED_PATH, FORMAT, pack_item
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref
from restow.model.spec import RestoreSpec
from restow.velero.restore import label_value

if TYPE_CHECKING:
    from restow.targets.cluster.sharing.writer import SharedJournal

_END = gzip.compress(tar.END, mtime=0)


def undo_folder(chosen: str | os.PathLike[str] | None) -> Path:
    """Returns the folder in which undo files and journals are kept."""
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(chosen) if chosen else Path(state, "restow/undo").expanduser()


def _start(restore: str) -> bytes:
    """Returns the first members of an undo file. Its Services go back with the addresses that they had."""
    as_they_were = RestoreSpec(preserve_node_ports=True, preserve_cluster_ips=True)
    manifest = transform_manifest.encode(as_they_were, {}, {}, undo_of=restore)
    return FORMAT + tar.pack(CARRIED_PATH, 0o644, manifest or b"")


def whole_file(restore: str, items: bytes) -> bytes:
    """Returns an undo file with these packed items."""
    return gzip.compress(_start(label_value(restore)) + items, 1, mtime=0) + _END


class UndoFile:
    """Writes an undo file as gzip members that end with tar's end mark, so it is whole after every save."""

    def __init__(self, folder: Path, restore_name: str, shared: "SharedJournal | None" = None) -> None:
        self._folder, self._shared = folder, shared
        self._restore = label_value(restore_name)
        self._lock = Lock()
        self._size = 0
        self.path: Path | None = None
        self.saved: set[Ref] = set()

    def save(self, objects: dict[Ref, Obj], again: bool = False) -> None:
        """Adds objects to the file. It keeps the first state of each, unless that is saved `again`."""
        with self._lock:
            items = {
                ref: pack_item(ref, obj) for ref, obj in objects.items() if again or ref not in self.saved
            }
            data = b"".join(items.values())
            try:
                if data:
                    self._append(
                        gzip.compress(data if self._size else _start(self._restore) + data, 1, mtime=0)
                    )
            except OSError as error:
                message = f"it was left as it is, since no copy could be saved in {self._folder}"
                raise ItemError("undo-failed", f"{message}: {error.strerror}. See --undo-dir") from error
            self.saved |= objects.keys()
            if self._shared and self.path:
                for ref, item in items.items():
                    self._shared.save(self.path, ref.namespace, item)

    def command(self, spec: RestoreSpec) -> str:
        """Returns the command that restores the file. What was recreated may need to be recreated again."""
        general = "recreate" if spec.existing_resource_policy == "recreate" else "update"
        by_kind = (
            f"{kind}:{policy}" for kind, policy in spec.existing_resource_policies.items() if policy != "none"
        )
        flags = ["--allow", ",".join(spec.allow)] if spec.allow else []
        status = spec.restore_status and ",".join(spec.restore_status.included_resources or "*")
        flags += ["--status-include-resources", status] if status else []
        policy = "--existing-resource-policy", ",".join((general, *by_kind))
        return shlex.join(["restow", "restore", str(self.path), *policy, *flags, "--velero-namespace="])

    def _append(self, member: bytes) -> None:
        if not self.path:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(".tar.gz", f"{self._restore}-", self._folder)
            os.close(descriptor)
            self.path = Path(name)
        with self.path.open("r+b", buffering=0) as file:
            try:
                if os.pwrite(file.fileno(), member + _END, self._size) < len(member + _END):
                    raise OSError(0, "the disk is full")
                os.fsync(file.fileno())
                self._size += len(member)
            except OSError:
                os.pwrite(file.fileno(), _END, self._size)
                file.truncate(self._size + len(_END))
                raise
