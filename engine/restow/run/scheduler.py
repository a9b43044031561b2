"""Runs a plan's stages. One thread owns all of this state; workers only run steps."""

import heapq
import logging
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import count
from math import isinf
from threading import Event
from time import monotonic

from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Ref
from restow.run.chain import Chain, Passage
from restow.run.context import RunContext
from restow.run.ledger import Ledger
from restow.run.steps import Next, Step
from restow.run.workers import Workers
from restow.sdk.task import Due, NotYet

log = logging.getLogger("restow")

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
HEARTBEAT = 0.1  # How soon a cancellation is seen.
GRACE = 5.0  # How long requests under way get to end after one.
QUIET_WAIT = 10.0  # A longer wait is worth a line.


class Scheduler:
    def __init__(
        self, chain: Chain, context: RunContext, ledger: Ledger, cancel: Event, suspend: Event
    ) -> None:
        self._chain, self._context, self._ledger, self._cancel = chain, context, ledger, cancel
        self._suspend = suspend
        self._plan, self._target = context.plan, context.target
        self._workers = Workers(self._target.workers, self._attempt)
        self._ready: deque[Step] = deque()
        self._sleeping: list[tuple[float, int, Step]] = []  # A heap, by the time to wake.
        self._postponed: list[Step] = []  # Until their `due` is reached.
        self._parked: dict[Ref, list[Step]] = defaultdict(list)  # Until that item's write has ended.
        self._active = dict.fromkeys(Due, 0)  # Ready, running or sleeping.
        self._reached = Due.STAGE
        self._open: dict[Ref, Passage] = {}
        self._writing: dict[Ref, Step] = {}  # The open items whose write has not ended.
        self._serial = count()
        self._waits_told: set[str] = set()

    def run(self) -> None:
        """Ends with a result for every selected item, even when cancelled."""
        try:
            for stage in self._plan.stages:
                if stage.blocks_writes:
                    self._reach(Due.GATES)
                self._drive(self._begin(ref) for ref in stage.refs if not self._has_begun(ref))
            self._reach(Due.END)
            self._reach(Due.AFTERWARDS)
            if self._cancel.is_set():
                self._wind_down()
        finally:
            self._workers.close()

    def _has_begun(self, ref: Ref) -> bool:
        return ref in self._open or ref in self._ledger.by_ref

    def _begin(self, ref: Ref) -> Step:
        passage = self._open[ref] = Passage(ref)
        step = self._writing[ref] = Step(passage)
        return step

    def _reach(self, due: Due) -> None:
        self._reached = due
        postponed, self._postponed = self._postponed, []
        for step in postponed:
            self._enqueue(step)
        self._drive(iter(()))

    def _drive(self, pending: Iterator[Step]) -> None:
        """Runs these steps, and others that come up, until nothing that is due is left."""
        while not self._cancel.is_set():
            while self._sleeping and self._sleeping[0][0] <= monotonic():
                self._ready.append(heapq.heappop(self._sleeping)[2])
            while not self._workers.full and (step := self._next(pending)):
                self._workers.submit(step)
            if not self._workers.full and not any(self._active[due] for due in Due if due <= self._reached):
                return
            if step := self._workers.collect(self._time_to_wait() if self._sleeping else HEARTBEAT):
                self._settle(step)

    def _time_to_wait(self) -> float:
        return max(0, min(self._sleeping[0][0] - monotonic(), HEARTBEAT))

    def _next(self, pending: Iterator[Step]) -> Step | None:
        if self._ready:
            return self._ready.popleft()
        if step := next(pending, None):
            self._active[step.due] += 1
        return step

    def _attempt(self, step: Step) -> None:
        """On a worker."""
        try:
            if self._cancel.is_set() and not step.cancelling:
                raise NotYet("interrupted", "")
            step.ended = step.attempt(self._chain, self._target)
        except Exception as error:
            step.ended = error

    def _settle(self, step: Step) -> None:
        self._active[step.due] -= 1
        ended = step.ended
        if isinstance(ended, RestowError):
            raise ended
        if ended is Next.BRING_NEEDS:
            self._bring_needs(step)
        elif not isinstance(ended, NotYet) or not (self._cancel.is_set() or self._retry(step, ended)):
            if isinstance(ended, Exception):
                self._note(step, ended)
            self._close(step)

    def _note(self, step: Step, error: Exception) -> None:
        passage = step.passage
        if not isinstance(error, ItemError | ItemSkipped):
            log.debug("while restoring %s", passage.ref, exc_info=error)
            error = ItemError("unexpected-error", f"it could not be handled: {error!r}")
        lenient = step.task.warning if step.task and error.reason != "interrupted" else ""
        if passage.item and (code := "not-cancelled" if step.cancelling else lenient):
            passage.item.warn(code, str(error))
        elif not isinstance(passage.ending, ItemError):
            passage.ending = error

    def _close(self, step: Step) -> None:
        passage = step.passage
        if not step.task:
            self._after_write(passage)
        elif isinstance(step.ended, NotYet) and step.task.cancel and not step.cancelling:
            step.cancelling = True
            self._enqueue(step)
        else:
            passage.tasks.remove(step.task)
        if not passage.tasks:
            self._ledger.record(self._chain.result(self._open.pop(passage.ref)))

    def _after_write(self, passage: Passage) -> None:
        del self._writing[passage.ref]
        if passage.item and not self._context.preview:
            passage.tasks += passage.item.tasks
        if passage.written:
            passage.tasks += passage.written.tasks
        failed = isinstance(passage.ending, ItemError)
        for task in passage.tasks:
            self._enqueue(Step(passage, task, task.due, [] if failed else [*task.after], cancelling=failed))
        for step in self._parked.pop(passage.ref, ()):
            self._enqueue(step)

    def _bring_needs(self, step: Step) -> None:
        """Starts what an action asked for, out of its turn, and parks the item until that is written."""
        item = step.passage.item
        assert item
        needs, item.needs = item.needs, []
        for need in needs:
            if not (refs := self._plan.bring(need)):
                item.warn("need-missing", f"it needs {need}, which is not in the backup or is filtered out")
            for position, ref in enumerate(refs):
                if not self._has_begun(ref):
                    begun = self._begin(ref)
                    begun.after = refs[:position]
                    self._enqueue(begun)
            step.after += (ref for ref in refs[-1:] if not self._waits_for(ref, item.ref))
        self._enqueue(step)

    def _waits_for(self, ref: Ref, other: Ref) -> bool:
        """Two items that need each other must not wait for each other."""
        step = self._writing.get(ref)
        return ref == other or bool(step and any(self._waits_for(before, other) for before in step.after))

    def _enqueue(self, step: Step) -> None:
        if awaited := next(filter(self._is_unwritten, step.after), None):
            self._parked[awaited].append(step)
        elif step.due == Due.AFTERWARDS and self._reached < Due.AFTERWARDS:
            self._postponed.append(step)
        else:
            self._active[step.due] += 1
            self._ready.append(step)

    def _is_unwritten(self, ref: Ref) -> bool:
        return ref in self._writing or (ref in self._plan.selected and not self._has_begun(ref))

    def _retry(self, step: Step, error: NotYet) -> bool:
        if error.at_end and self._reached == Due.STAGE and step.due <= Due.GATES:
            step.due, step.waiting_since = Due.GATES, None
            self._postponed.append(step)
            return True
        now = monotonic()
        step.waiting_since = step.waiting_since or now
        waited = now - step.waiting_since
        if (left := self._patience(step, error) - waited) <= 0:
            return False
        if waited > QUIET_WAIT and error.reason not in self._waits_told:
            self._waits_told.add(error.reason)
            limit = "" if isinf(left) else f" up to {left:.0f} s more"  # Or the task keeps its own time.
            log.info("Waiting%s for %s: %s", limit, step.passage.ref, error.progress or error.reason)
        pause = min(FIRST_PAUSE + waited / 4, LONGEST_PAUSE, left)
        heapq.heappush(self._sleeping, (now + pause, next(self._serial), step))
        self._active[step.due] += 1
        return True

    def _patience(self, step: Step, error: NotYet) -> float:
        if self._context.preview and (error.at_end or step.due >= Due.END):  # No workload will ever start.
            return 0
        if step.task and isinstance(step.passage.ending, ItemError):  # Another task has failed the item.
            return 0
        return self._context.spec.resource_timeout if error.patience is None else error.patience

    def _wind_down(self) -> None:
        """After a cancellation: what is under way may end, tasks are cancelled, and the rest is marked."""
        for step in self._collected():
            self._settle(step)
        for passage in self._open.values():
            unstarted = passage.item.tasks if passage.item and passage.ref in self._writing else []
            for task in passage.tasks + unstarted:
                if task.cancel and not self._context.preview and not self._suspend.is_set():
                    self._workers.submit(Step(passage, task, cancelling=True))
        for step in self._collected():
            if isinstance(step.ended, Exception) and step.cancelling:
                self._note(step, step.ended)
        for ref in sorted(self._plan.selected - self._ledger.by_ref.keys()):
            passage = self._open.get(ref) or Passage(ref)
            state = "after it was written, with work left" if passage.written else "before it was done"
            if not isinstance(passage.ending, ItemError):
                passage.ending = ItemError("interrupted", f"interrupted {state}; run the same command again")
            self._ledger.record(self._chain.result(passage))

    def _collected(self) -> Iterable[Step]:
        deadline = monotonic() + GRACE
        while self._workers.busy and (step := self._workers.collect(max(0, deadline - monotonic()))):
            yield step
