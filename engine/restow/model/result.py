"""What became of each item, and of a run as a whole."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from restow.model.objects import Obj, Ref


class Outcome(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    DELETED = "deleted"  # Only by a rollback.
    WRITTEN = "written"
    EXCLUDED = "excluded"
    SKIPPED = "skipped"
    FAILED = "failed"


class Notice(NamedTuple):
    """A warning. The code is stable; the message is for people."""

    code: str
    message: str


class Change(NamedTuple):
    """One value that an action changed, or (`by` is `live`) that differs from the live object's."""

    by: str
    path: str
    before: Any  # None where there was no value.
    after: Any


class Operation(NamedTuple):
    """An exec hook (`action` is `hooks`, and `id` is its place), or a plugin's operation."""

    action: str
    id: str
    succeeded: bool


@dataclass(frozen=True, slots=True)
class Result:
    resource: str
    namespace: str
    name: str
    outcome: Outcome
    reason: str = ""
    message: str = ""
    warnings: tuple[Notice, ...] = ()
    actions: tuple[str, ...] = ()  # Those that changed the item, warned of it or ended it.
    destination: Ref | None = None  # Where it went, if that is not where it came from.
    made: tuple[Ref, ...] = ()  # Objects that the backup lacks, made on this item's behalf.
    changes: tuple[Change, ...] = ()  # Only when a diff was asked for.
    api_version: str = ""  # As written. Empty, like the kind, for an item that was never read.
    kind: str = ""
    operations: tuple[Operation, ...] = ()

    @property
    def ref(self) -> Ref:
        return Ref(self.resource, self.namespace, self.name)

    def to_json(self) -> Obj:
        optional = {
            "apiVersion": self.api_version,
            "kind": self.kind,
            "destination": self.destination and self.destination._asdict(),
            "made": [ref._asdict() for ref in self.made],
            "changes": [change._asdict() for change in self.changes],
            "operations": [operation._asdict() for operation in self.operations],
        }
        return {
            **self.ref._asdict(),
            "outcome": self.outcome.value,
            "reason": self.reason,
            "message": self.message,
            "warnings": [warning._asdict() for warning in self.warnings],
            "actions": list(self.actions),
            **{key: value for key, value in optional.items() if value},
        }


@dataclass(frozen=True, slots=True)
class Preview:
    """What a run is about to do, known before its first write."""

    name: str
    backup: str
    target: dict[str, str]  # Facts such as the context and the server, by label.
    selected: int
    excluded: int
    namespaces: int
    warnings: tuple[Notice, ...] = ()


@dataclass(slots=True)
class Summary:
    """How a run ended."""

    preview: Preview
    results: list[Result]
    warnings: list[Notice] = field(default_factory=list)  # Of the run as a whole.
    remarks: list[str] = field(default_factory=list)
    fatal_warnings: list[str] = field(default_factory=list)  # The codes of `fail_on` that came up.
    interrupted: bool = False
    seconds: float = 0.0
    kubeconfig: Path | None = None  # Of a rehearsal that was kept.

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(result.outcome for result in self.results)

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        return 1 if self.fatal_warnings or self.counts[Outcome.FAILED] else 0
