"""What a drill tells the actions, and what it has found."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from restow.model.objects import Obj, Ref


class Confinement(NamedTuple):
    """Says that a restore is a drill's, and what its NetworkPolicy lets through."""

    namespaces: frozenset[str]  # The scratch ones.
    policy: Obj  # The spec of the NetworkPolicy in each.


class CheckResult(NamedTuple):
    """How one check ended in one Pod. Its texts have passed the filter for secrets."""

    name: str
    namespace: str  # As in the backup.
    target: str
    outcome: Literal["passed", "failed", "not-run"]
    message: str = ""  # Why it did not pass.
    pod: str = ""
    stdout: str = ""
    stderr: str = ""
    tries: int = 0
    seconds: float = 0.0

    @property
    def output(self) -> str:
        return "\n".join(filter(None, (self.stdout, self.stderr)))


class Evidence(NamedTuple):
    """What an object that has a part in a failure had to say, before it was removed."""

    ref: Ref
    events: list[str]
    logs: dict[str, list[str]]  # The last lines, by container.

    def lines(self) -> list[str]:
        logs = (f"{container}| {line}" for container, lines in self.logs.items() for line in lines)
        return [*self.events, *logs]


@dataclass(slots=True)
class DrillResult:
    """What a drill adds to the summary of its restore."""

    namespaces: dict[str, str]  # The scratch namespace of each one in the backup.
    policy_agent: str  # The DaemonSet that enforces NetworkPolicies, if one is known to.
    phases: dict[str, float] = field(default_factory=dict)  # The seconds of each, until it was ready.
    ready: bool = False  # Whether everything came back and became ready.
    containers: int = 0  # How many were running then.
    checks: list[CheckResult] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    removed: bool = False

    @property
    def recovery_seconds(self) -> float | None:
        """Returns the time until the application was ready, or None if it never was."""
        return sum(self.phases.values()) if self.ready else None

    def to_json(self) -> Obj:
        return {
            "namespaces": self.namespaces,
            "networkPolicyEnforcedBy": self.policy_agent or None,
            "recoverySeconds": self.recovery_seconds and round(self.recovery_seconds, 3),
            "phases": [{"name": name, "seconds": round(took, 3)} for name, took in self.phases.items()],
            "checks": [each._asdict() | {"seconds": round(each.seconds, 3)} for each in self.checks],
            "evidence": [each._asdict() | {"ref": each.ref._asdict()} for each in self.evidence],
            "removed": self.removed,
        }
