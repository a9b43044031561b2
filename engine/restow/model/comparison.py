"""What `diff` and `history` find."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from restow.model.codes import Level, level_of
from restow.model.objects import Obj, Ref, loads, timestamp
from restow.model.result import Notice

NOT_COMPARED = "not-compared"
ChangeType = Literal["added", "removed", "changed"]


@dataclass(frozen=True, slots=True)
class Difference:
    """One object that was added, removed or changed. It holds no value of a Secret."""

    resource: str
    namespace: str
    name: str
    change: ChangeType
    patch: tuple[Obj, ...] = ()  # RFC 6902. It turns the old object into the new one.
    old_json: bytes = field(default=b"null", repr=False)  # JSON takes a fifth of the memory that dicts do.
    new_json: bytes = field(default=b"null", repr=False)

    @property
    def ref(self) -> Ref:
        return Ref(self.resource, self.namespace, self.name)

    @property
    def old(self) -> Obj | None:
        found: Obj | None = loads(self.old_json)
        return found

    @property
    def new(self) -> Obj | None:
        """Returns the new object. An ignored field is left out, or is as `old` has it."""
        found: Obj | None = loads(self.new_json)
        return found

    def to_json(self) -> Obj:
        patch = {"patch": list(self.patch)} if self.change == "changed" else {}
        return {**self.ref._asdict(), "change": self.change, **patch}


@dataclass(slots=True)
class Comparison:
    """The differences between a backup and another backup, or a cluster."""

    old: str
    new: str
    differences: list[Difference] = field(default_factory=list)
    compared: int = 0  # The objects that the filters selected, on either side.
    warnings: list[Notice] = field(default_factory=list)
    allowed: tuple[str, ...] = ()  # The codes that count as notes.

    @property
    def counts(self) -> Counter[ChangeType]:
        return Counter(difference.change for difference in self.differences)

    @property
    def complete(self) -> bool:
        """Tells whether everything could be read. If not, there may be more differences."""
        return all(warning.code != NOT_COMPARED for warning in self.warnings)

    @property
    def exit_status(self) -> int:
        if not self.complete and NOT_COMPARED not in self.allowed:
            return 2
        falls_short = any(level_of(code, self.allowed) is not Level.NOTE for code, _ in self.warnings)
        return int(bool(self.differences) or falls_short)


@dataclass(frozen=True, slots=True)
class Revision:
    """What one backup says of an object."""

    backup: str
    started: datetime | None
    change: ChangeType | Literal["unchanged", "absent", "not-covered", "unreadable"]
    difference: Difference | None = None  # From the last backup before it that could tell.
    message: str = ""

    @property
    def has_object(self) -> bool:
        return self.change in ("added", "changed", "unchanged")

    def to_json(self) -> Obj:
        return {
            "backup": self.backup,
            "started": self.started and timestamp(self.started),
            **(self.difference.to_json() if self.difference else {"change": self.change}),
            **({"message": self.message} if self.message else {}),
        }


@dataclass(frozen=True, slots=True)
class ObjectHistory:
    """One object in each backup of a store, oldest first."""

    ref: Ref
    revisions: list[Revision]
    hint: str = ""  # Offers a name that may have been meant, in case no backup has the object.

    @property
    def last_backup(self) -> str | None:
        """Returns the newest backup that has the object."""
        return next((each.backup for each in reversed(self.revisions) if each.has_object), None)
