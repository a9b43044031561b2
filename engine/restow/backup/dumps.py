"""Reads a dump as a backup: any YAML and JSON files of objects that are not in Velero's layout."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from restow.backup import archive, sources
from restow.backup.archive import Backup, Spool
from restow.backup.layout import is_manifest
from restow.backup.manifest_files import Contents, read_objects
from restow.backup.tar import Member
from restow.backup.unrendered import Unrendered
from restow.kinds import SERVICES
from restow.kinds.apis import LATEST
from restow.kinds.catalog import Catalog, apis_defined_by
from restow.model.errors import RestowError, listing
from restow.model.notes import Notes
from restow.model.objects import Obj, Ref, group_of, loads, qualified
from restow.model.result import Notice
from restow.util.cancellation import check_cancelled
from restow.util.processes import from_forks

WORTH_FORKING = 1 << 20  # The size of the files to parse.
_MOST_FAULTS = 20
_COMPRESSED = "it is compressed: decompress it, or give it by itself"
# What macOS, git and Rancher's operator keep for themselves.
_BOOKKEEPING = re.compile(r"(^|/)(\.DS_Store$|\.git/|filters/filters\.json$)")


class _File(NamedTuple):
    path: str
    number: int  # In the spool.


class _Copy(NamedTuple):
    """One occurrence of an object."""

    place: str
    api_version: str
    kind: str
    namespace: str
    name: str
    number: int  # In the spool.


class Dump:
    """Collects the files that are not Velero's items. If there are no others, `read` makes items of them."""

    def __init__(self, backup: Backup, jobs: int) -> None:
        self._backup, self._jobs, self._spool = backup, jobs, Spool()
        self._files: list[_File] = []
        self._other_files: list[str] = []
        self._size = 0  # Of the spool.
        self._copies: list[_Copy] = []
        self._catalog = Catalog((), LATEST)
        self._unknown: set[tuple[str, str]] = set()  # The apiVersions and kinds whose scope nothing tells.
        self._notices: list[Notice] = []  # Those about where the objects go.

    def close(self) -> None:
        self._spool.close()

    def keep(self, member: Member) -> None:
        path, _, data, fault = member
        if _BOOKKEEPING.search(path):
            return
        if path.endswith((".gz", ".xz")) and is_manifest(path[:-3]):
            data, fault = b"", _COMPRESSED
        if not path or is_manifest(path) or fault in (_COMPRESSED, sources.LINK_TO_FOLDER):
            name = posixpath.normpath(path) if path else self._backup.label
            self._files.append(_File(name, self._store(data, fault)))
        else:
            self._other_files.append(posixpath.normpath(path))
        if len(self._files) + len(self._other_files) > archive.MAX_ITEMS:
            raise RestowError(f"{self._backup.label} holds more than {archive.MAX_ITEMS:,} files")

    def _store(self, data: bytes, fault: str = "") -> int:
        self._size += len(data)
        if self._size > sources.MAX_INFLATED_SIZE:
            raise sources.inflates_too_far(self._backup.label)
        return self._spool.add(0, data, fault)

    def note_unread(self) -> None:
        """Tells the user of a Velero backup that the YAML files beside its items do not count."""
        if paths := [path for path, _ in self._files if path.endswith((".yaml", ".yml"))]:
            message = f"it is a Velero backup, so its YAML files were not read: {listing(paths, 3)}"
            self._backup.warnings.append(Notice("stray-files", message))

    def read(self) -> None:
        """Fills the backup with the objects of the files."""
        backup, paths = self._backup, [path for path, _ in self._files]
        if sources.MANIFEST in map(posixpath.basename, paths):
            advice = "Give the backup's .tar.gz, or the folder that has it"
            raise RestowError(f"{backup.label} has Velero's record of a backup, but not its items. {advice}")
        self._spool.flush()
        unrendered = Unrendered(paths, self._spool.read)
        problems = [*unrendered.notices()]
        faults, empty = self._take_objects(unrendered)
        problems += _unread(faults)
        if not self._copies:
            raise self._has_no_objects(problems)
        backup.warnings += (*problems, *self._without_objects(empty))
        backup.is_dump, backup.fit_to = True, self._fit_to
        self._file_objects()

    def _take_objects(self, unrendered: Unrendered) -> tuple[list[str], list[str]]:
        """Spools the files' objects. Returns the faults, and the files that hold nothing."""
        files = sorted(file for file in self._files if not unrendered.is_recipe(file.path))
        faults, empty, is_collected = [], [], _collectors_output([path for path, _ in files])
        with closing(self._in_parallel(files)) as parsed:
            for (path, _), contents in zip(files, parsed, strict=True):
                own_faults = contents.faults if contents.objects or not is_collected(path) else []
                faults += own_faults
                if not contents.objects:
                    empty += [] if own_faults else [path]
                elif unrendered.is_left_out(path):
                    faults.append(f"{path}: no kustomization lists it")
                else:
                    self._copies += (_Copy(*each[:-1], self._store(each.data)) for each in contents.objects)
                if len(self._copies) > archive.MAX_ITEMS:
                    raise self._backup.too_many()
        self._spool.flush()
        return faults, empty

    def _in_parallel(self, files: Sequence[_File]) -> Generator[Contents, None, None]:
        jobs = min(self._jobs, len(files))
        if jobs < 2 or self._size < WORTH_FORKING:
            return self._parsed(files)
        return from_forks([self._parsed(files[n::jobs]) for n in range(jobs)], instead=self._parsed(files))

    def _parsed(self, files: Sequence[_File]) -> Generator[Contents, None, None]:
        for path, number in files:
            check_cancelled()
            fault = self._spool.faults.get(number)
            yield (
                Contents([], [f"{path}: {fault}"])
                if fault
                else read_objects(_short(path), self._spool.read(number))
            )

    def _has_no_objects(self, problems: list[Notice]) -> RestowError:
        label = self._backup.label
        if problems:
            return RestowError("\n  ".join((f"cannot read {label}:", *(each.message for each in problems))))
        if archives := [path for path in self._other_files if path.endswith(sources.ARCHIVES)]:
            return RestowError(f"{label} holds no items, but archives. Give one: {listing(archives, 3)}")
        return RestowError(f"{label} is not a Velero backup or a dump. It holds no items")

    def _without_objects(self, empty: list[str]) -> Iterator[Notice]:
        for paths, what in (empty, "hold no objects"), (self._other_files, "are not named as YAML or JSON"):
            if paths:
                yield Notice(
                    "no-objects", f"{len(paths)} file(s) {what}: {_short(listing(sorted(paths), 3))}"
                )

    def _fit_to(self, target: Catalog) -> None:
        """Files the objects anew if the target knows a kind that the dump does not define."""
        if apis := [api for each in self._unknown if (api := target.known(*each))]:
            self._catalog.define(apis)
            self._backup.clear()
            self._file_objects()

    def _file_objects(self) -> None:
        backup, catalog = self._backup, self._catalog
        for copy in self._copies:
            if copy.kind == "CustomResourceDefinition":
                apis = apis_defined_by(loads(self._spool.read(copy.number)))
                catalog.define(api for api in apis if re.fullmatch(r"\w[-\w.]*", api.resource))
        by_ref: dict[Ref, list[_Copy]] = defaultdict(list)
        for copy in self._copies:
            by_ref[catalog.place_of(copy.api_version, copy.kind, copy.namespace, copy.name)].append(copy)
        for ref, copies in by_ref.items():
            check_cancelled()
            self._file(ref, copies)
        backup.seal()
        self._unknown = {each[1:3] for each in self._copies if not catalog.known(each.api_version, each.kind)}
        others = [notice for notice in backup.warnings if notice not in self._notices]
        self._notices = [*self._placement_notices(by_ref)]
        backup.warnings = others + self._notices

    def _file(self, ref: Ref, copies: list[_Copy]) -> None:
        backup, bodies = self._backup, [self._body(ref, copy) for copy in copies]
        backup.add(ref, body := max(bodies, key=_revision))
        if rivals := [n for n, other in enumerate(bodies) if not _stands_for(body, other)]:
            backup.conflicts[ref] = f"{copies[bodies.index(body)].place} and {copies[rivals[0]].place}"
        if ref.namespace and not all(copy.namespace for copy in copies):
            backup.without_namespace.add(ref)
        if ref.resource == SERVICES and not body["metadata"].keys() & {"uid", "managedFields"}:
            Notes(backup.notes.setdefault(ref, {})).authored = True

    def _body(self, ref: Ref, copy: _Copy) -> Obj:
        body: Obj = loads(self._spool.read(copy.number))
        body["metadata"]["namespace"] = ref.namespace
        if not ref.namespace:
            del body["metadata"]["namespace"]
        return body

    def _placement_notices(self, by_ref: dict[Ref, list[_Copy]]) -> Iterator[Notice]:
        backup = self._backup
        if twice := [ref for ref, copies in by_ref.items() if copies[1:] and ref not in backup.conflicts]:
            first, second = (copy.place for copy in by_ref[twice[0]][:2])
            example = f"such as {twice[0]} in {first} and {second}"
            yield Notice("given-twice", f"{len(twice)} object(s) are there twice and count once, {example}")
        if count := len(backup.without_namespace):
            message = f"{count} object(s) name no namespace, and count as in default"
            yield Notice("namespace-assumed", f"{message}. --namespace-mappings default:NAME moves them")
        if names := sorted({qualified(kind, group_of(version)) for version, kind in self._unknown}):
            message = "these kinds have no CRD here, so only objects that name a namespace get one"
            yield Notice("kind-unknown", f"{message}: {listing(names, 5)}")


def _collectors_output(paths: list[str]) -> Callable[[str], bool]:
    """Returns a test for the files of a troubleshoot.sh bundle that are not about the cluster's objects."""
    marks = (path for path in paths if f"/{path}".endswith("/cluster-resources/resources.json"))
    roots = tuple(mark.removesuffix("cluster-resources/resources.json") for mark in marks)
    return lambda path: path.startswith(roots) and "cluster-resources/" not in path


def _short(path: str) -> str:
    """Abbreviates the folder that a must-gather names after its image's digest."""
    return re.sub(r"[^/ ]*-sha256-[0-9a-f]{64}/", ".../", path)


def _unread(faults: list[str]) -> Iterator[Notice]:
    yield from (Notice("file-unread", fault) for fault in faults[:_MOST_FAULTS])
    if rest := faults[_MOST_FAULTS:]:
        yield Notice("file-unread", f"{len(rest)} more files or objects could not be read")


def _revision(body: Obj) -> tuple[int, str]:
    """Sorts as the number in the resourceVersion does."""
    version = str(body["metadata"].get("resourceVersion") or "")
    return len(version), version


def _stands_for(chosen: Obj, other: Obj) -> bool:
    """Tells whether another copy is equal, or is the same live object earlier or in another API version."""
    uid = chosen["metadata"].get("uid")
    is_same = bool(uid) and uid == other["metadata"].get("uid")
    is_earlier = (0, "") < _revision(other) < _revision(chosen)
    return chosen == other or (is_same and (is_earlier or chosen["apiVersion"] != other["apiVersion"]))
