"""What a run will do, settled before its first write."""

from collections.abc import Callable
from dataclasses import dataclass, field

from restow.model.objects import Ref
from restow.model.result import Notice, Result


@dataclass(frozen=True, slots=True)
class Stage:
    """Items that may be written at once."""

    refs: list[Ref]
    blocks_writes: bool = False  # Once these are in, other writes may be refused, so all others go first.


@dataclass(slots=True)
class Plan:
    stages: list[Stage]
    selected: set[Ref]
    left_out: list[Result]  # Items that need no action or write to have their result.
    versions: dict[Ref, str]  # Those to read in another version than the backup's preferred one.
    stand_ins: set[Ref]  # Namespaces that items need and the backup lacks. They are in the stages too.
    # Selects an item that an action needs. Gives what must be written for it, itself last; or nothing.
    bring: Callable[[Ref], list[Ref]] = lambda ref: []
    needed: set[Ref] = field(default_factory=set)  # Those selected only because others need them.
    item_warnings: dict[Ref, list[Notice]] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
