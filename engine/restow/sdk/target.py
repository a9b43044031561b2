"""The contract between the code that runs a restore and the place that its items go to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref
from restow.model.plan import Plan
from restow.model.result import Change, Outcome, Result
from restow.sdk.catalog import Catalog
from restow.sdk.context import Context
from restow.sdk.item import Item


class Due(IntEnum):
    """What has to wait for a piece of work."""

    STAGE = 0  # The next stage.
    GATES = 1  # The stage of things that can block writes.
    END = 2  # Only the end of the restore.


class NotYet(ItemError):
    """Try again; past the time limit, this is the failure. No worker sleeps on it."""

    def __init__(
        self, reason: str, message: str, *, at_end: bool = False, patience: float | None = None
    ) -> None:
        super().__init__(reason, message)
        self.at_end = at_end  # What it waits for may come with a later stage.
        self.patience = patience  # Seconds, if not the restore's resource timeout.


@dataclass(frozen=True, slots=True)
class Task:
    """Work after a write, which holds its item's result open. `poll` raises NotYet until it is done."""

    poll: Callable[[], None]
    due: Due = Due.GATES
    after: Sequence[Ref] = ()  # Items whose writes must have ended first.
    warning: str = ""  # With a code here, a failure is a warning and the item stands.


@dataclass(slots=True)
class Written:
    outcome: Outcome
    destination: Ref
    reason: str = ""
    message: str = ""
    tasks: list[Task] = field(default_factory=list)
    changes: Sequence[Change] = ()  # From the live object to the backup's.


class Run(Context, Protocol):
    """What a target may know beyond what actions do."""

    plan: Plan
    backup_name: str
    resuming: bool  # It carries on a run of the same name, whose objects count as its own.

    def result(self, ref: Ref) -> Result | None:
        """An item's result, once it has one."""

    def selected_as(self, ref: Ref) -> Ref | None:
        """The selected item that is this object, under whichever group the backup has it."""

    def file_mode(self, ref: Ref) -> int: ...


class Target(ABC):
    catalog: Catalog
    facts: dict[str, str]  # For people to check before the first write.
    run: Run
    online = False
    keeps_backup = False  # Its output is restored later, so actions for restore time stay out.
    has_backends = False  # Whether restored workloads start, so that waiting for them makes sense.
    workers = 0  # No workers means that items are written inline, in order.

    def begin(self, run: Run) -> None:
        """Called once the run is confirmed, before the first write."""
        self.run = run

    @abstractmethod
    def write(self, item: Item) -> Written:
        """Raises ItemError for this item, or RestowError if no item can be written."""

    def end(self, whole: bool) -> None:  # noqa: B027
        """Called last, whatever happened. `whole` is false after an interruption or an error."""

    def live(self, ref: Ref) -> Obj | None:
        return None

    def live_list(self, resource: str, namespace: str, selector: str, limit: int) -> list[Obj] | None:
        return None
