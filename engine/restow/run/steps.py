"""The pieces of an item's work that run on a worker."""

from dataclasses import dataclass, field
from enum import Enum, auto

from restow.model.objects import Ref
from restow.run.chain import Chain, Passage
from restow.sdk.target import Target
from restow.sdk.task import Due, Task


class Next(Enum):
    """What the scheduler is to do with a step that raised nothing."""

    DONE = auto()
    BRING_NEEDS = auto()


@dataclass(slots=True)
class Step:
    """An item's write, or one of its tasks."""

    passage: Passage
    task: Task | None = None
    due: Due = Due.STAGE
    after: list[Ref] = field(default_factory=list)  # Items whose writes must have ended first.
    cancelling: bool = False  # Only the task's cancellation is left to do.
    waiting_since: float | None = None
    ended: Next | Exception = Next.DONE

    def attempt(self, chain: Chain, target: Target) -> Next:
        if not self.task:
            return self._write(chain, target)
        work = self.task.cancel if self.cancelling else self.task.poll
        if work:
            work()
        return Next.DONE

    def _write(self, chain: Chain, target: Target) -> Next:
        """Actions run once, however often the write is tried."""
        item = self.passage.item or chain.run(self.passage)
        if item.needs:
            return Next.BRING_NEEDS
        while item.conditions:
            item.conditions[0]()
            del item.conditions[0]
        self.passage.written = target.write(item)
        return Next.DONE
