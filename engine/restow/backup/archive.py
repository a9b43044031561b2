"""A backup that has been read: a small index in memory, and the bodies in a private, unlinked file."""

import os
import re
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache, partial
from operator import sub
from typing import Any

from restow.backup import transform_manifest
from restow.backup.layout import CARRIED_PATH, PREFERRED, ItemFolder, folder_at
from restow.backup.sources import MANIFEST
from restow.backup.tar import Member
from restow.kinds.catalog import Catalog
from restow.kinds.paths import dig
from restow.model.errors import ItemError, RestowError
from restow.model.objects import TOO_DEEP, Obj, Ref, dumps, loads, shape_fault
from restow.model.result import Notice
from restow.util.files import discard
from restow.util.limits import MAX_VALUES, has_too_many_values

MAX_ITEMS = 5_000_000
_FILES_PER_ITEM = 4  # Few items have more, so reading stops there.
_TOO_MANY_VALUES = f"it holds more than {MAX_VALUES:,} values, far more than an API server accepts"
UNUSABLE = "its file in the backup cannot be used: "
_APPLE_DOUBLE = b"\x00\x05\x16\x07"

# An item may have several files. The last one of the highest rank stands for it.
_UNWANTED, _OTHER_VERSION, _TWIN, _PLAIN = range(4)

Wanted = Callable[[ItemFolder], bool]


class Spool:
    """Keeps a backup's files in one private, unlinked file, by number. A million take 10 MB of memory."""

    def __init__(self) -> None:
        self.modes = array("H")
        self.faults: dict[int, str] = {}  # Why a file has no data.
        self._offsets = array("Q", [0])
        self._file = tempfile.TemporaryFile(buffering=1 << 20)  # noqa: SIM115
        self._descriptor = self._file.fileno()

    def add(self, mode: int, data: bytes, fault: str) -> int:
        number = len(self.modes)
        self.modes.append(mode)
        self._offsets.append(self._offsets[number] + self._file.write(data))
        if fault:
            self.faults[number] = fault
        return number

    def flush(self) -> None:
        self._file.flush()

    def largest(self) -> int:
        return max(map(sub, self._offsets[1:], self._offsets), default=0)

    def read(self, number: int) -> bytes:
        start = self._offsets[number]
        return os.pread(self._descriptor, self._offsets[number + 1] - start, start)

    def close(self) -> None:
        self._descriptor = -1  # Another file may get its number.
        discard(self._file)


class Backup:
    """A backup that has been read. It parses an item each time that it is asked for."""

    def __init__(self, name: str, label: str, wanted: Wanted | None = None) -> None:
        """Starts an empty backup. With `wanted`, it keeps only the items of the folders that it accepts."""
        self.name = name
        self.label = label  # What messages call it.
        self.sha256 = ""  # Of its tarball. For an unpacked one, of its files' paths and contents.
        self.taken: datetime | None = None
        self.seconds_to_read = 0.0
        self.spool = Spool()
        self.entries: dict[Ref, int] = {}  # Each item's file, in the version that its cluster preferred.
        self.versions: dict[Ref, dict[str, int]] = {}  # Its files in other versions.
        self.by_resource: dict[str, list[Ref]] = {}
        self.notes: dict[Ref, Obj] = {}
        self.options: Obj = {}
        self.applied: Obj = {}
        self.undo_of = ""
        self.warnings: list[Notice] = []
        self.allowed: tuple[str, ...] = ()  # The codes that whoever chose this backup has accepted.
        self.sidecar: Callable[[str], Any] = lambda file: None  # Parses a file beside the tarball.
        self.is_dump = False
        self.fit_to: Callable[[Catalog], None] = lambda target: None  # Teaches a dump the target's kinds.
        self.conflicts: dict[Ref, str] = {}  # Where a dump has two different objects of one name.
        self.without_namespace: set[Ref] = set()  # A dump's items that are in `default` for lack of one.
        self._wanted = wanted
        self._files: dict[str, array[int]] = defaultdict(partial(array, "L"))  # By resource.
        self._namespaces: list[str] = []  # Of each file, as are the names and the ranks.
        self._names: list[str] = []
        self._ranks = bytearray()
        self._roots: set[str] = set()

    @classmethod
    def from_objects(cls, name: str, label: str, objects: dict[Ref, Obj]) -> "Backup":
        backup = cls(name, label)
        for ref, obj in objects.items():
            backup.add(ref, obj)
        backup.seal()
        return backup

    @property
    def manifest(self) -> Any:
        """The velero-backup.json beside the tarball. None if there is none, or if it is another backup's."""
        manifest = self.sidecar(MANIFEST)
        return manifest if dig(manifest, "metadata", "name") == self.name else None

    def close(self) -> None:
        self.spool.close()

    def clear(self) -> None:
        """Forgets the items, so that they can be added anew."""
        self.spool.close()
        self.spool = Spool()
        self.entries, self.by_resource, self.conflicts, self.without_namespace = {}, {}, {}, set()

    def read(self, members: Iterable[Member], other: Callable[[Member], None]) -> None:
        """Takes the items that are in Velero's layout, and gives each of the other files to `other`."""
        strays, first_stray = 0, ""
        folder_of, name_in = lru_cache(1024)(self._folder_of), lru_cache(1 << 14)(_name_in)
        for path, mode, data, fault in members:
            parent, _, file = path.rpartition("/")
            if data[:4] == _APPLE_DOUBLE:
                continue
            if (folder := folder_of(parent)) and (name := name_in(file)):
                resource, namespace, version, rank = folder
                if rank != _UNWANTED:
                    self._add((resource, namespace, name), version, rank, mode, data, fault)
            elif path.endswith(CARRIED_PATH):
                carried = transform_manifest.decode(data, fault, self.name, self.label)
                self.options, self.notes, self.applied, self.undo_of = carried
            else:
                other((path, mode, data, fault))
                if "resources/" in path and file != ".DS_Store":
                    strays, first_stray = strays + 1, first_stray or path
        self.seal()
        self._check()
        if strays and self.entries:
            message = f"{strays} file(s) under resources/ are not where items go, such as {first_stray}"
            self.warnings.append(Notice("stray-files", message))

    def add(self, ref: Ref, obj: Obj, version: str = "", mode: int = 0o600) -> None:
        """Adds an object that comes from no file, or another version of one. Call `seal` after the last."""
        self._add(ref, version, _OTHER_VERSION if version else _PLAIN, mode, dumps(obj), "")

    def add_unusable(self, ref: Ref, version: str, fault: str) -> None:
        """Adds an item that has no content, and that fails with `fault` when it is loaded."""
        self._add(ref, version, _OTHER_VERSION if version else _PLAIN, 0, b"", fault)

    def seal(self) -> None:
        """Makes the index. Each resource's part lies together in memory, so forks copy few pages."""
        self.spool.flush()
        namespaces, names, ranks = self._namespaces, self._names, self._ranks
        for resource in sorted(self._files):
            # Text sorts much faster than tuples do.
            numbers = sorted(self._files[resource], key=lambda n: f"{namespaces[n]}\0{names[n]}\0{ranks[n]}")
            entries = {Ref(resource, namespaces[n], names[n]): n for n in numbers}
            self.entries |= entries
            self.by_resource[resource] = [*entries]
        for each in (self._files, namespaces, names, ranks):
            each.clear()

    def _folder_of(self, path: str) -> tuple[str, str, str, int] | None:
        """Returns the resource, namespace, version and rank of the files in a folder of items."""
        if not (folder := folder_at(path)):
            return None
        root, resource, version, namespace = folder
        is_first = root not in self._roots  # It stays, so that the backup does not pass for an empty one.
        self._roots.add(root)
        if self._wanted and not self._wanted(folder) and not is_first:
            return resource, namespace, version, _UNWANTED
        rank = _PLAIN if not version else _TWIN if version.endswith(PREFERRED) else _OTHER_VERSION
        return resource, namespace, version, rank

    def _add(
        self, ref: tuple[str, str, str], version: str, rank: int, mode: int, data: bytes, fault: str
    ) -> None:
        resource, namespace, name = ref
        if has_too_many_values(data):
            data, fault = b"", _TOO_MANY_VALUES
        number = self.spool.add(mode, data, fault)
        self._files[resource].append(number)
        self._namespaces.append(namespace)
        self._names.append(name)
        self._ranks.append(rank)
        if rank == _OTHER_VERSION:
            self.versions.setdefault(Ref(*ref), {})[version] = number
        if number >= _FILES_PER_ITEM * MAX_ITEMS:
            raise self.too_many()

    def too_many(self) -> RestowError:
        return RestowError(f"{self.label} holds more than {MAX_ITEMS:,} items")

    def _check(self) -> None:
        if len(self.entries) > MAX_ITEMS:
            raise self.too_many()
        if len(roots := {os.path.normpath(root) for root in self._roots}) > 1:
            raise RestowError(f"{self.label} holds several backups; name one: {', '.join(sorted(roots))}")

    def data(self, ref: Ref) -> bytes | None:
        """Returns an item's file as it is, or None if it is unusable or the item has several versions."""
        number = self.entries[ref]
        is_plain = not (number in self.spool.faults or ref in self.versions or ref in self.conflicts)
        return self.spool.read(number) if is_plain else None

    def load(self, ref: Ref, version: str = "") -> Obj:
        """Parses an item anew, which is cheaper than a deep copy."""
        if ref in self.conflicts:
            raise ItemError("copies-differ", f"it is there twice, and differs: {self.conflicts[ref]}")
        number = self.versions[ref][version] if version else self.entries[ref]
        fault = self.spool.faults.get(number)
        try:
            body: Obj = {} if fault else loads(self.spool.read(number))
            fault = fault or shape_fault(body)
        except ValueError as error:
            invalid = f"it is not valid JSON (at character {getattr(error, 'pos', 0)})"
            fault = TOO_DEEP if "depth" in str(error) else invalid
        if fault:
            raise ItemError("undecodable", f"{UNUSABLE}{fault}")
        metadata, (_, namespace, name) = body["metadata"], ref
        elsewhere = namespace and metadata.get("namespace") not in (namespace, None, "")
        if elsewhere or (metadata["name"] != name and _portable(metadata["name"]) != _portable(name)):
            raise misfiled(ref, body)
        return body

    def find(self, ref: Ref) -> Obj | None:
        """Returns an item's body, or None if it is absent or unreadable."""
        try:
            return self.load(ref) if ref in self.entries else None
        except ItemError:
            return None


def _name_in(file: str) -> str:
    """Returns the item's name in a file's name, or the empty string. A cache lets namesakes share it."""
    return file[:-5] if file.endswith(".json") else ""


def misfiled(ref: Ref, body: Obj) -> ItemError:
    place = "/".join(filter(None, (body["metadata"].get("namespace"), body["metadata"]["name"])))
    return ItemError(
        "misfiled", f"it is filed as {ref}, but is the {body['apiVersion']} {body['kind']} {place}"
    )


def _portable(name: str) -> str:
    """Returns a name with `_` for each colon, since unpacking a backup on Windows changes those."""
    return re.sub("[:\uf03a]", "_", name)
