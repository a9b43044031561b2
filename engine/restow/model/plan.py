"""What a run will do, where and with which options: all that is settled before its first write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from restow.model.objects import Ref
from restow.model.result import Notice, Outcome
from restow.model.spec import RestoreSpec


class Mode(Enum):
    """What a target makes of the items."""

    RESTORE = auto()  # The only one that changes anything outside, and runs tasks.
    DRY_RUN = auto()
    REHEARSAL = auto()
    MANIFESTS = auto()
    TARBALL = auto()  # It is restored later, so the actions for restore time stay out.

    def __init__(self, _: int) -> None:
        self.online = self.name in ("RESTORE", "DRY_RUN", "REHEARSAL")  # The target is a cluster.
        self.preview = self.name != "RESTORE"  # Nothing outside may be changed.
        self.rehearsal = self.name == "REHEARSAL"  # The cluster lacks much that the real one will have.


class Destination(NamedTuple):
    """The output or the cluster that the items go to."""

    version: str  # Of Kubernetes.
    output: str = ""
    context: str = ""
    server: str = ""
    acting_as: str = ""
    like: str = ""  # The cluster that a rehearsal's control plane is modelled on.
    namespace: str = ""  # The context's own.


class Origin(Enum):
    """The source of an option."""

    CALLER = auto()  # A flag, a file or a program.
    BACKUP = auto()  # The transform that wrote the backup.
    CLUSTER = auto()  # Velero's ConfigMaps in the target, or the name of a restore that is unfinished there.


@dataclass(frozen=True)
class ResolvedOptions:
    """The options of a run, from all of their sources."""

    spec: RestoreSpec
    provider: str
    origins: Mapping[str, Origin]  # By the field of the spec. One that has its default is absent.
    config_maps: tuple[str, ...] | None  # Those that gave mappings. None if they could not be listed.
    warnings: tuple[Notice, ...]
    # The ConfigMap with the default rules of the target's Velero, if they apply. None if that is unknown.
    default_rules: str | None = ""


@dataclass(frozen=True, slots=True)
class Stage:
    """Items that may be written at once."""

    refs: list[Ref]
    blocks_writes: bool = False  # Once these are in, other writes may be refused, so all others go first.


@dataclass(slots=True)
class Plan:
    """The items that are restored, and their order."""

    stages: list[Stage] = field(default_factory=list)
    selected: set[Ref] = field(default_factory=set)
    # The outcome, reason and message of those that need no action to have their result.
    left_out: dict[Ref, tuple[Outcome, str, str]] = field(default_factory=dict)
    versions: dict[Ref, str] = field(default_factory=dict)  # To read in another than the preferred one.
    stand_ins: set[Ref] = field(default_factory=set)  # Namespaces that items need and the backup lacks.
    # Selects an item that an action needs. Gives what must be written for it, itself last; or nothing.
    # The flag takes it past the filters for namespaces and resources.
    bring: Callable[[Ref, bool], list[Ref]] = lambda ref, must_include: []
    needed: set[Ref] = field(default_factory=set)  # Those selected only because others need them.
    item_warnings: dict[Ref, list[Notice]] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
