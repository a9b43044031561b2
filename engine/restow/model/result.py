"""What became of each item, and of a run as a whole."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from restow.model.codes import Level, all_codes, level_of
from restow.model.drill import CheckResult, DrillResult
from restow.model.objects import Obj, Ref, timestamp


class Outcome(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    DELETED = "deleted"  # Only by a rollback.
    WRITTEN = "written"
    EXCLUDED = "excluded"
    SKIPPED = "skipped"
    FAILED = "failed"


NOT_DONE = Outcome.SKIPPED, Outcome.FAILED
PROVIDER_UNKNOWN = "The provider is unknown (see --provider)"  # How a remark begins that only -v shows.
Verdict = tuple[Any, ...]  # The fields of a Result that follow the item's name. Many items can share one.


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


@dataclass(slots=True)
class Findings:
    """What a target found out about an item, whether or not it could write it."""

    warnings: list[Notice] = field(default_factory=list)
    changes: Sequence[Change] = ()  # From the live object to the item.

    def warn(self, code: str, message: str) -> None:
        if (notice := Notice(code, message)) not in self.warnings:
            self.warnings.append(notice)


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
    cause: Ref | None = None  # The item whose failure this one follows from.

    @property
    def ref(self) -> Ref:
        return Ref(self.resource, self.namespace, self.name)

    def shortfalls(self, allowed: tuple[str, ...]) -> list["Shortfall"]:
        level = level_of(self.reason, allowed, failed=self.outcome == Outcome.FAILED)
        if self.outcome in NOT_DONE and level is not Level.NOTE:
            return [Shortfall(self.ref, self.reason, self.message, self.cause)]
        warnings = {code: text for code, text in self.warnings if level_of(code, allowed) is not Level.NOTE}
        return [Shortfall(self.ref, code, text) for code, text in warnings.items()]

    def to_json(self) -> Obj:
        optional = {
            "apiVersion": self.api_version,
            "kind": self.kind,
            "destination": self.destination and self.destination._asdict(),
            "cause": self.cause and self.cause._asdict(),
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
    at_stake: tuple[str, ...] = ()  # The live PVCs and volumes that it may delete or replace, one line each.


class Shortfall(NamedTuple):
    """One reason for which a run is incomplete."""

    ref: Ref | None  # None if it is of the run as a whole.
    code: str
    message: str
    cause: Ref | None = None


class RestoredVolume(NamedTuple):
    """A PVC that has come back with its data."""

    claim: Ref  # In the target.
    source: str  # Such as "a CSI snapshot".
    size: int = 0  # In bytes, if the backup says.


class Regression(NamedTuple):
    """Something that is worse than in a baseline."""

    ref: Ref
    kind: str  # failure, warning or missing.
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Provenance:
    """The record of which backup went into which cluster, when and how."""

    version: str  # Of restow.
    started: datetime
    backup_sha256: str
    backup_taken: datetime | None  # A bare tarball does not say.
    cluster_uid: str  # That of its namespace kube-system.
    options: Obj  # Those that are set, less whatever may hold a secret.
    volume_data_tried: bool

    @property
    def backup_age(self) -> float | None:
        """Returns the backup's age in seconds, when the run started."""
        return (self.started - self.backup_taken).total_seconds() if self.backup_taken else None

    def to_json(self) -> Obj:
        return {
            "restowVersion": self.version,
            "started": timestamp(self.started),
            "backupSha256": self.backup_sha256,
            "backupTaken": self.backup_taken and timestamp(self.backup_taken),
            "backupAgeSeconds": None if self.backup_age is None else round(self.backup_age),
            "clusterUid": self.cluster_uid or None,
            "options": self.options,
            "volumeDataTried": self.volume_data_tried,
        }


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
    provenance: Provenance | None = None
    stages: dict[str, float] = field(default_factory=dict)  # The seconds of each, in order.
    regressions: list[Regression] | None = None  # Once a baseline has judged the run.
    allowed: tuple[str, ...] = ()  # The codes that count as notes in this run.
    volumes: list[RestoredVolume] = field(default_factory=list)
    drill: DrillResult | None = None

    @property
    def counts(self) -> Counter[Outcome]:
        counts: Counter[Outcome] = Counter()
        for (_, outcome), count in self._tally().items():
            counts[outcome] += count
        return counts

    @property
    def total_seconds(self) -> float:
        """Returns the time of the whole run. `seconds` leaves out what precedes the first write."""
        return sum(self.stages.values()) or self.seconds

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        shortfalls = self.shortfalls
        if self.regressions is not None:  # A results file does not hold those of the run as a whole.
            shortfalls = [each for each in shortfalls if not each.ref]
        return 1 if shortfalls or self.regressions or self.fatal_warnings or self.failed_checks else 0

    @property
    def failed_checks(self) -> list[CheckResult]:
        """Returns a drill's checks that failed or did not run. Nothing can allow one."""
        return [each for each in self.drill.checks if each.outcome != "passed"] if self.drill else []

    @property
    def shortfalls(self) -> list[Shortfall]:
        """Returns all that is certainly lost or cannot work, less what the user has allowed."""
        of_the_run = [Shortfall(None, *each) for each in self.warnings if not self.is_note(each.code)]
        return of_the_run + [each for result in self._notable() for each in result.shortfalls(self.allowed)]

    def is_note(self, code: str, failed: bool = False) -> bool:
        return level_of(code, self.allowed, failed=failed) is Level.NOTE

    @property
    def counts_by_namespace(self) -> dict[str, Counter[Outcome]]:
        """Counts the outcomes by namespace in the backup, which is empty at cluster scope."""
        counts: dict[str, Counter[Outcome]] = defaultdict(Counter)
        for (namespace, outcome), count in self._tally().items():
            counts[namespace][outcome] = count
        return dict(sorted(counts.items()))

    def _tally(self) -> Counter[tuple[str, Outcome]]:
        return Counter(map(attrgetter("namespace", "outcome"), self.results))

    def _notable(self) -> list[Result]:
        """Returns the results that have a warning, were skipped or have failed."""
        return [result for result in self.results if result.warnings or result.outcome in NOT_DONE]

    def to_json(self) -> Obj:
        """Returns what --summary writes, which is everything but the results themselves."""
        of_items = Counter(code for result in self._notable() for code, _ in result.warnings)
        return {
            "name": self.preview.name,
            "backup": self.preview.backup,
            "target": self.preview.target,
            **(self.provenance.to_json() if self.provenance else {}),
            "exitStatus": self.exit_status,
            "interrupted": self.interrupted,
            "incomplete": list(map(_as_json, self.shortfalls)),
            "volumes": list(map(_as_json, self.volumes)),
            "seconds": round(self.total_seconds, 3),
            "stages": [{"name": name, "seconds": round(took, 3)} for name, took in self.stages.items()],
            "totals": _by_name(self.counts),
            "namespaces": {name: _by_name(counts) for name, counts in self.counts_by_namespace.items()},
            "itemWarnings": [
                {"code": code, "count": of_items[code]} for code in sorted(sorted(of_items), key=warning_rank)
            ],
            "warnings": [warning._asdict() for warning in self.warnings],
            "fatalWarnings": self.fatal_warnings,
            "remarks": self.remarks,
            "regressions": None if self.regressions is None else list(map(_as_json, self.regressions)),
            **({"drill": self.drill.to_json()} if self.drill else {}),
        }


def _as_json(record: Shortfall | RestoredVolume | Regression) -> Obj:
    return {key: each._asdict() if isinstance(each, Ref) else each for key, each in record._asdict().items()}


def _by_name(counts: Counter[Outcome]) -> dict[str, int]:
    return {outcome.value: counts[outcome] for outcome in Outcome if counts[outcome]}


def warning_rank(code: str) -> int:
    """Returns a sort key that puts the codes which most need reading first."""
    known = all_codes().get(code)
    return [*Level].index(known.level if known else Level.NOTE) * 2 + bool(known and not known.remedy)
