"""A backup that has been read: a small index in memory, and the bodies in a private, unlinked file."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from restow.backup import transform_manifest
from restow.backup.layout import CARRIED_PATH, PREFERRED, folder_at
from restow.backup.tar import Member
from restow.model.errors import ItemError, RestowError
from restow.model.objects import TOO_DEEP, Obj, Ref, by_resource, loads, shape_fault
from restow.model.result import Notice
from restow.util.files import discard

MAX_ITEMS = 5_000_000
_APPLE_DOUBLE = b"\x00\x05\x16\x07"


class Copy(NamedTuple):
    """One file of the backup, in the spool."""

    offset: int
    size: int
    mode: int
    fault: str


@dataclass(slots=True)
class Entry:
    """An item's files: one for each API version that the backup has it in."""

    copy: Copy  # In the version that the source cluster preferred.
    rank: int  # The plain file outranks its twin, which outranks other versions.
    versions: dict[str, Copy] | None = None


class Backup:
    """A backup that has been read. It parses an item each time that it is asked for."""

    def __init__(self, name: str, label: str) -> None:
        self.name = name
        self.label = label  # What messages call it.
        self.sha256 = ""  # Of its tarball. For an unpacked one, of its files' paths and contents.
        self.taken: datetime | None = None
        self.seconds_to_read = 0.0
        self.entries: dict[Ref, Entry] = {}
        self.by_resource: dict[str, list[Ref]] = {}
        self.notes: dict[Ref, Obj] = {}
        self.options: Obj = {}
        self.applied: Obj = {}
        self.warnings: list[Notice] = []
        self.sidecar: Callable[[str], Any] = lambda file: None  # Parses a file beside the tarball.
        self._spool = tempfile.TemporaryFile(buffering=1 << 20)  # noqa: SIM115
        self._size = 0
        self._last = b"", Copy(0, 0, 0, "")

    def close(self) -> None:
        discard(self._spool)

    def read(self, members: Iterable[Member]) -> None:
        roots, strays, first_stray = set(), 0, ""
        for member in members:
            if member.data.startswith(_APPLE_DOUBLE):
                continue
            parent, _, file = member.path.rpartition("/")
            if (folder := folder_at(parent)) and file.endswith(".json") and file != ".json":
                roots.add(folder.root)
                self._add(Ref(folder.resource, folder.namespace, file[:-5]), folder.version, member)
            elif member.path.endswith(CARRIED_PATH):
                self.options, self.notes, self.applied = transform_manifest.decode(member.data, self.label)
            elif "resources/" in member.path and file != ".DS_Store":
                strays, first_stray = strays + 1, first_stray or member.path
        self._spool.flush()
        self._check({os.path.normpath(root) for root in roots})
        if strays:
            message = f"{strays} file(s) under resources/ are not where items go, such as {first_stray}"
            self.warnings.append(Notice("stray-files", message))
        self.by_resource = by_resource(self.entries)

    def _add(self, ref: Ref, version: str, member: Member) -> None:
        copy = self._store(member)
        rank = 2 if not version else 1 if version.endswith(PREFERRED) else 0
        if not (entry := self.entries.get(ref)):
            if len(self.entries) >= MAX_ITEMS:
                raise RestowError(f"{self.label} holds more than {MAX_ITEMS:,} items")
            entry = self.entries[ref] = Entry(copy, rank)
        elif rank >= entry.rank:
            entry.copy, entry.rank = copy, rank
        if rank == 0:
            entry.versions = {**(entry.versions or {}), version: copy}

    def _store(self, member: Member) -> Copy:
        data, copy = self._last
        if (data, copy.mode, copy.fault) != (member.data, member.mode, member.fault):  # Twins are neighbours.
            copy = Copy(self._size, len(member.data), member.mode, member.fault)
            self._size += self._spool.write(member.data)
            self._last = member.data, copy
        return copy

    def _check(self, roots: set[str]) -> None:
        if not self.entries:
            raise RestowError(f"{self.label} holds no items: a Velero backup has them under resources/")
        if len(roots) > 1:
            raise RestowError(f"{self.label} holds several backups; name one: {', '.join(sorted(roots))}")

    def load(self, ref: Ref, version: str = "") -> Obj:
        """Parses an item anew, which is cheaper than a deep copy."""
        entry = self.entries[ref]
        copy = entry.versions[version] if version and entry.versions else entry.copy
        try:
            body: Obj = {} if copy.fault else loads(os.pread(self._spool.fileno(), copy.size, copy.offset))
            fault = copy.fault or shape_fault(body)
        except ValueError as error:
            invalid = f"it is not valid JSON (at character {getattr(error, 'pos', 0)})"
            fault = TOO_DEEP if "depth" in str(error) else invalid
        if fault:
            raise ItemError("undecodable", f"its file in the backup cannot be used: {fault}")
        metadata = body["metadata"]
        elsewhere = ref.namespace and metadata.get("namespace") not in (ref.namespace, None, "")
        if elsewhere or (metadata["name"] != ref.name and _portable(metadata["name"]) != _portable(ref.name)):
            raise misfiled(ref, body)
        return body

    def find(self, ref: Ref) -> Obj | None:
        """An item's body, if it is there and readable."""
        try:
            return self.load(ref) if ref in self.entries else None
        except ItemError:
            return None


def misfiled(ref: Ref, body: Obj) -> ItemError:
    place = "/".join(filter(None, (body["metadata"].get("namespace"), body["metadata"]["name"])))
    return ItemError(
        "misfiled", f"it is filed as {ref}, but is the {body['apiVersion']} {body['kind']} {place}"
    )


def _portable(name: str) -> str:
    """Windows has no colon in a file's name, so unpacking a backup there changes those."""
    return re.sub("[:\uf03a]", "_", name)
