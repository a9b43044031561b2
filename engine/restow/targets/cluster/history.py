"""Reads the journals of a restore, and tells what it did to each object."""

import fcntl
import glob
import shutil
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter, ValidationError

from restow.backup.opening import open_backup
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, dumps, loads
from restow.targets.cluster.edits import Fingerprint
from restow.targets.cluster.journal import END, FORMAT_VERSION, HOME_SUFFIX, SUFFIX, Header, Operation
from restow.util.files import write_private
from restow.velero.restore import label_value

SYSTEM = "kube-system"  # The home of a journal's copy, unless the account has no rights there.
_RANDOM = "-????????"  # What follows the restore's name in that of a file.


class JournalEntry(BaseModel):
    """One line of a journal."""

    op: Operation
    ref: Ref
    uid: str = ""
    api_version: str = Field("", alias="apiVersion")
    saved_in: str = Field("", alias="savedIn", pattern=r"^[\w.-]*$")
    status: bool = False
    finalizers: set[str] | None = None
    found_finalizers: set[str] | None = Field(None, alias="foundFinalizers")
    digests: dict[str, str] = {}
    time: str = ""
    managers: list[str] = []
    paused: bool = False
    version: str = ""
    patch: Obj = {}  # What stops the object, and what undoes that.
    undo: Obj = {}
    volume: str = ""  # A PVC's new volume, once that has its data.
    image: str = ""  # That of the helper Pod which wrote files.


@dataclass
class JournaledObject:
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
        """Returns whether a later run found another object under this name, which is to be put back."""
        return uid not in self.uids and bool(self.written or not self.saved_in)

    def note(self, entry: JournalEntry) -> None:
        self.uids |= {entry.uid} - {""}
        self.deleted |= entry.op == "delete"
        self.with_status |= entry.status
        self.api_version = entry.api_version or self.api_version
        if entry.found_finalizers is not None:
            self.found_finalizers = entry.found_finalizers - self.finalizers
        if entry.finalizers is not None:
            self.finalizers = entry.finalizers
        self.finalizers = self.finalizers - self.found_finalizers
        if entry.op == "written":
            self.written = Fingerprint(*(getattr(entry, key) for key in Fingerprint._fields))
        elif entry.op != "create":  # That may yet be refused, as the object is there already.
            self.written = None


@dataclass
class JournalContents:
    """What the journals of a restore say."""

    changes: dict[Ref, JournaledObject] = field(
        default_factory=dict
    )  # Not yet taken back, by their first writes.
    undone: set[Ref] = field(default_factory=set)
    undo_files: set[Path] = field(default_factory=set)
    damage: list[str] = field(default_factory=list)  # Where each line is that cannot be read.
    is_cut: bool = False  # A journal lacks its last line, and so perhaps others.
    has_ended: bool = True  # The latest journal has its last line.
    # What a run that was cut off may have created, though the copy of its journal lags. Each with the time
    # at which that run began.
    planned: dict[Ref, str] = field(default_factory=dict)
    # The rest is of `volumes restore`, by PVC or by workload.
    swapped: set[Ref] = field(default_factory=set)  # Or about to be.
    files: dict[Ref, list[JournalEntry]] = field(default_factory=dict)
    unfinished: dict[Ref, JournalEntry] = field(default_factory=dict)
    stopped: dict[Ref, JournalEntry] = field(default_factory=dict)  # Not yet started again.
    pauses: dict[Ref, Obj] = field(default_factory=dict)  # Every patch that has ever stopped one.

    @property
    def is_spent(self) -> bool:
        """Tells whether a rollback has nothing left to do."""
        return not (self.changes or self.files or self.unfinished or self.stopped or self.damage)

    def note(self, entry: JournalEntry, journal: Path) -> None:
        ref, changes = entry.ref, self.changes
        if entry.op in ("swap", "files", "files-back", "finished", "stop", "started"):
            self._note_of_volumes(entry, journal)
        elif entry.op == "undone" or (entry.op == "refused" and changes.get(ref) == JournaledObject()):
            for by_ref in (changes, self.files, self.unfinished):
                by_ref.pop(ref, None)
            self.swapped.discard(ref)
            self.undone.add(ref)
        elif entry.op != "refused":
            saved_in = journal.with_name(entry.saved_in) if entry.saved_in else None
            if saved_in:
                self.undo_files.add(saved_in)
                if ref in changes and changes[ref].is_other_than(entry.uid):
                    del changes[ref]
            changes.setdefault(ref, JournaledObject(saved_in)).note(entry)

    def note_plan(self, refs: Iterable[Ref], began: str) -> None:
        anew = [ref for ref in refs if ref not in self.planned or ref in self.undone]
        self.planned |= dict.fromkeys(anew, began)
        self.undone -= {*anew}

    def _note_of_volumes(self, entry: JournalEntry, journal: Path) -> None:
        ref = entry.ref
        if entry.saved_in:
            self.undo_files |= {*journal.parent.glob(f"{glob.escape(Path(entry.saved_in).stem)}.*")}
            entry.saved_in = str(journal.absolute().with_name(entry.saved_in))
        if entry.op == "stop":
            self.stopped[ref], self.pauses[ref] = entry, entry.patch
        elif entry.op in ("started", "finished"):
            (self.stopped if entry.op == "started" else self.unfinished).pop(ref, None)
        else:
            self.unfinished[ref] = entry
        if entry.op == "swap":
            self.swapped.add(ref)
        elif entry.op == "files":
            self.files.setdefault(ref, []).append(entry)


@dataclass(frozen=True)
class JournalInfo:
    """A restore that `rollback` can take back, or of which it has saved objects."""

    name: str
    backup: str
    started: datetime  # Its latest run.
    context: str
    server: str
    created: int
    changed: int
    saved: tuple[Path, ...] = ()  # Its undo files, and the copies that its rollbacks have made.
    has_ended: bool = True  # False if its latest run still goes on, or was killed.
    shared_in: str = ""  # The namespace in which the cluster has a copy of its journal, if that was seen.


class JournalFile(NamedTuple):
    header: Header  # With no server if it is damaged. Then the file's name tells the restore's.
    path: Path
    home: str = ""  # The namespace of its copy in the cluster.
    # Of a copy: what its run may create, and when that began by the server's clock.
    planned: tuple[Ref, ...] = ()
    began: str = ""


@dataclass
class RestoreJournals:
    """The journals of one restore into one cluster, oldest first."""

    files: list[JournalFile]
    folder: Path  # This machine's. A journal that is elsewhere was fetched from the cluster.

    @property
    def header(self) -> Header:
        return self.files[-1].header

    @property
    def home(self) -> str:
        return next((file.home for file in self.files if file.home), "")

    @property
    def own_files(self) -> list[JournalFile]:
        return [file for file in self.files if file.path.parent == self.folder]

    def takes(self, file: JournalFile) -> bool:
        """Tells whether a journal is of this restore. Two namespaces may each have one of the same name."""
        is_namesake = self.header.restore == file.header.restore and self.header.is_of_cluster(file.header)
        return is_namesake and (file.path.parent == self.folder or file.home == (self.home or SYSTEM))

    @cached_property
    def record(self) -> JournalContents:
        record = JournalContents()
        for header, path, _, planned, began in self.files:
            *lines, rest = path.read_bytes().split(b"\n")  # A full disk may have cut the last one.
            is_ended = not rest and lines[-1:] == [dumps(END)]
            record.is_cut |= not is_ended
            record.has_ended = is_ended
            record.note_plan(() if is_ended else planned, began)
            record.damage += [] if header.server else [f"line 1 of {path}"]
            for number, line in enumerate(lines[1 : -1 if is_ended else None], 2):
                try:
                    record.note(JournalEntry.model_validate_json(line), path)
                except ValueError:
                    record.damage.append(f"line {number} of {path}")
        return record

    def saved_objects(self) -> dict[Ref, Obj]:
        """Returns the old objects. It reads all now, to find a missing undo file before any deletion."""
        by_file, objects = defaultdict(list), {}
        for ref, change in self.record.changes.items():
            if change.saved_in:
                by_file[change.saved_in].append(ref)
        for path, refs in by_file.items():
            if path.parent != self.folder and not path.exists():
                raise self._lacks(path, refs[0])
            with open_backup(path) as undo:
                for ref in refs:
                    if not (saved := undo.find(ref)):
                        raise self._lacks(path, ref)
                    objects[ref] = saved
        return objects

    def _lacks(self, undo_file: Path, ref: Ref) -> RestowError:
        if undo_file.parent == self.folder:
            return RestowError(f"the undo file {undo_file} lacks {ref}")
        return RestowError(
            f"the old {ref} is encrypted with a Secret in {ref.namespace or 'default'} that has gone, or "
            "that this account may not read. The machine that ran the restore can still take it back"
        )

    def saved_without_entry(self) -> dict[Ref, Path]:
        """Returns the objects that an undo file has, but whose line in the journal is damaged."""
        name = glob.escape(label_value(self.header.restore))
        found: dict[Ref, Path] = {}
        for path in self.folder.glob(f"{name}{_RANDOM}.tar.gz") if self.record.damage else ():
            with open_backup(path) as undo:
                found |= dict.fromkeys(undo.entries, path)
        saved = {ref for ref, change in self.record.changes.items() if change.saved_in}
        return {ref: path for ref, path in found.items() if ref not in saved | self.record.undone}

    @property
    def copies_folder(self) -> Path:
        """The folder in which a rollback saves what no backup has."""
        return self.folder / self.files[0].path.with_suffix(".rollback").name

    def keep_journals(self) -> None:
        """Puts the fetched journals among this machine's own, which outlast a rollback."""
        for file in self.files:
            if file not in self.own_files:
                write_private(self.folder / file.path.name, file.path.read_bytes())
                note_home(self.folder / file.path.name, file.home)

    def info(self) -> JournalInfo:
        """Returns what `restow rollback` lists of this restore."""
        restore, backup, _, server, context, started = self.header
        created = sum(not change.saved_in for change in self.record.changes.values())
        volumes = self.record.files.keys() | self.record.unfinished.keys() | self.record.stopped.keys()
        counts = created, len(self.record.changes.keys() | volumes) - created
        files = (*self.record.undo_files, *self.copies_folder.glob("*"))
        saved = tuple(sorted(path for path in files if path.is_relative_to(self.folder) and path.exists()))
        where = datetime.fromisoformat(started), context, server
        return JournalInfo(restore, backup, *where, *counts, saved, self.record.has_ended)

    def delete_spent_undo_files(self) -> None:
        """Deletes the undo files whose objects have all been put back."""
        needed = {change.saved_in for change in self.record.changes.values()}
        is_needed = self.record.damage or self.record.files or self.record.stopped
        for path in () if is_needed else self.record.undo_files - needed:
            path.unlink(missing_ok=True)

    def delete(self) -> None:
        """Deletes all files of the restore. The journals go last, as only they name the undo files."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self.copies_folder)
        journals = (file.path.with_suffix(suffix) for file in self.files for suffix in (HOME_SUFFIX, SUFFIX))
        for path in (*self.record.undo_files, *journals):
            path.unlink(missing_ok=True)

    def is_running(self) -> bool:
        for _, path, *_ in self.files:
            with path.open("rb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        return False


def histories(folder: Path, copies: Iterable[JournalFile] = ()) -> list[RestoreJournals]:
    """Returns the journals of every restore, the latest first. Of `copies`, those count that folder lacks."""
    own = sorted(_journal_files(folder), key=lambda file: file.header.started, reverse=True)
    names = {file.path.name for file in own}
    found: list[RestoreJournals] = []
    for file in (*own, *(each for each in copies if each.path.name not in names)):
        if history := next((each for each in found if each.takes(file)), None):
            insort(history.files, file, key=lambda file: file.header.started)
        else:
            found.append(RestoreJournals([file], folder))
    return sorted(found, key=lambda history: history.header.started, reverse=True)


def _journal_files(folder: Path) -> Iterator[JournalFile]:
    """Yields the journals in a folder, except one that was cut off within its first line."""
    for path in folder.glob(f"*{SUFFIX}"):
        # A run that wrote nothing removes its journal.
        with suppress(FileNotFoundError), path.open("rb") as file:
            header, has_more = header_in(file.readline(), path), file.read(1)
            if header or has_more:
                changed = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(timespec="microseconds")
                header = header or Header(path.stem[: -len(_RANDOM)], "", "", "", "", changed)
                yield JournalFile(header, path, _home_of(path))


def note_home(journal: Path, home: str) -> None:
    """Notes the namespace that has a journal's copy. The empty string says that none has."""
    with suppress(OSError):
        if home:
            write_private(journal.with_suffix(HOME_SUFFIX), home.encode())
        else:
            journal.with_suffix(HOME_SUFFIX).unlink()


def _home_of(journal: Path) -> str:
    with suppress(FileNotFoundError):
        return journal.with_suffix(HOME_SUFFIX).read_text()
    return ""


def header_in(line: bytes, path: Path) -> Header | None:
    with suppress(ValidationError, ValueError, LookupError, TypeError, OverflowError):
        fields = loads(line)
        if fields["formatVersion"] > FORMAT_VERSION:
            raise RestowError(f"{path} was written by a newer restow: upgrade to read it")
        TypeAdapter(AwareDatetime).validate_python(datetime.fromisoformat(fields["started"])).astimezone(UTC)
        return TypeAdapter(Header).validate_python([fields[key] for key in Header._fields])
    return None
