"""Runs a plan's stages. One thread owns all of this state; workers only run steps."""

import heapq
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from threading import Event
from time import monotonic

from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Ref
from restow.model.plan import Plan
from restow.run.chain import Chain, Passage
from restow.run.ledger import Ledger
from restow.run.workers import Workers
from restow.sdk.target import Due, NotYet, Target, Task

log = logging.getLogger("restow")

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
HEARTBEAT = 0.1  # How soon a cancellation is seen.
GRACE = 5.0  # How long requests under way get to end after one.
QUIET_WAIT = 10.0  # A longer wait is worth a line.


@dataclass(slots=True)
class Step:
    """An item's write, or one of its tasks."""

    passage: Passage
    task: Task | None = None
    due: Due = Due.STAGE
    error: Exception | None = None
    waiting_since: float | None = None


class Scheduler:
    def __init__(self, chain: Chain, target: Target, ledger: Ledger, timeout: float, cancel: Event) -> None:
        self._chain, self._target, self._ledger = chain, target, ledger
        self._timeout, self._cancel = timeout, cancel
        self._workers = Workers(target.workers, self._attempt)
        self._ready: deque[Step] = deque()
        self._sleeping: list[tuple[float, int, Step]] = []  # A heap, by the time to wake.
        self._postponed: list[Step] = []  # Until their `due` is reached.
        self._parked: dict[Ref, list[Step]] = defaultdict(list)  # Until that item's write has ended.
        self._active: Counter[Due] = Counter()  # Ready, running or sleeping.
        self._reached = Due.STAGE
        self._unwritten: set[Ref] = set()
        self._open: dict[Ref, Passage] = {}
        self._serial = count()
        self._waits_told: set[str] = set()

    def run(self, plan: Plan) -> None:
        """Ends with a result for every item, even when cancelled."""
        done = self._ledger.by_ref
        self._unwritten = {ref for stage in plan.stages for ref in stage.refs if ref not in done}
        try:
            for stage in plan.stages:
                if stage.blocks_writes:
                    self._reach(Due.GATES)
                self._drive(Step(Passage(ref)) for ref in stage.refs if ref not in done)
            self._reach(Due.END)
            self._wind_down(plan)
        finally:
            self._workers.close()

    def _reach(self, due: Due) -> None:
        self._reached = due
        postponed, self._postponed = self._postponed, []
        for step in postponed:
            self._enqueue(step)
        self._drive(())

    def _drive(self, steps: Iterable[Step]) -> None:
        """Runs these steps, and others that come up, until nothing that is due is left."""
        pending = iter(steps)
        while not self._cancel.is_set():
            while self._sleeping and self._sleeping[0][0] <= monotonic():
                self._ready.append(heapq.heappop(self._sleeping)[2])
            while not self._workers.full and (step := self._next(pending)):
                self._workers.submit(step)
            if not self._workers.full and not any(self._active[due] for due in Due if due <= self._reached):
                return
            alarm = self._sleeping[0][0] - monotonic() if self._sleeping else HEARTBEAT
            if step := self._workers.collect(max(0, min(alarm, HEARTBEAT))):
                self._settle(step)

    def _next(self, pending: Iterable[Step]) -> Step | None:
        if self._ready:
            return self._ready.popleft()
        for step in pending:
            self._open[step.passage.ref] = step.passage
            self._active[step.due] += 1
            return step
        return None

    def _attempt(self, step: Step) -> None:
        """On a worker. Actions run once, however often the write is tried."""
        passage, step.error = step.passage, None
        try:
            if self._cancel.is_set():
                raise NotYet("interrupted", "")
            if step.task:
                step.task.poll()
            else:
                passage.written = self._target.write(passage.item or self._chain.run(passage))
        except Exception as error:
            step.error = error

    def _settle(self, step: Step) -> None:
        self._active[step.due] -= 1
        error, passage = step.error, step.passage
        if isinstance(error, RestowError):
            raise error
        if isinstance(error, NotYet) and (self._cancel.is_set() or self._retry(step, error)):
            return
        if error:
            self._note(step, error)
        if step.task:
            passage.open_tasks -= 1
        else:
            self._after_write(passage)
        if not passage.open_tasks:
            self._ledger.record(self._chain.result(self._open.pop(passage.ref)))

    def _note(self, step: Step, error: Exception) -> None:
        passage = step.passage
        if not isinstance(error, ItemError | ItemSkipped):
            log.debug("while restoring %s", passage.ref, exc_info=error)
            error = ItemError("unexpected-error", f"it could not be handled: {error!r}")
        if step.task and step.task.warning and passage.item:
            passage.item.warn(step.task.warning, str(error))
        else:
            passage.ending = passage.ending or error

    def _after_write(self, passage: Passage) -> None:
        self._unwritten.discard(passage.ref)
        tasks = passage.written.tasks if passage.written else []
        passage.open_tasks = len(tasks)
        for step in [*(Step(passage, task, task.due) for task in tasks), *self._parked.pop(passage.ref, ())]:
            self._enqueue(step)

    def _enqueue(self, step: Step) -> None:
        awaited = [ref for ref in step.task.after if ref in self._unwritten] if step.task else []
        if awaited:
            self._parked[awaited[0]].append(step)
        elif step.due == Due.END and self._reached < Due.END:
            self._postponed.append(step)
        else:
            self._active[step.due] += 1
            self._ready.append(step)

    def _retry(self, step: Step, error: NotYet) -> bool:
        if error.at_end and self._reached == Due.STAGE:
            step.due, step.waiting_since = Due.GATES, None
            self._postponed.append(step)
            return True
        now = monotonic()
        step.waiting_since = step.waiting_since or now
        waited = now - step.waiting_since
        left = self._patience(step, error) - waited
        if left <= 0:
            return False
        if waited > QUIET_WAIT and error.reason not in self._waits_told:
            self._waits_told.add(error.reason)
            log.info("Waiting up to %.0f s more for %s: %s", left, step.passage.ref, error.reason)
        pause = min(FIRST_PAUSE + waited / 4, LONGEST_PAUSE, left)
        heapq.heappush(self._sleeping, (now + pause, next(self._serial), step))
        self._active[step.due] += 1
        return True

    def _patience(self, step: Step, error: NotYet) -> float:
        if (error.at_end or step.due == Due.END) and not self._target.has_backends:
            return 0
        return self._timeout if error.patience is None else error.patience

    def _wind_down(self, plan: Plan) -> None:
        """After a cancellation: what is under way may end, and the rest is marked as interrupted."""
        deadline = monotonic() + GRACE
        while self._workers.busy and (step := self._workers.collect(max(0, deadline - monotonic()))):
            self._settle(step)
        for ref in (ref for stage in plan.stages for ref in stage.refs if ref not in self._ledger.by_ref):
            passage = self._open.get(ref) or Passage(ref)
            state = "after it was written, with work left" if passage.written else "before it was done"
            passage.ending = ItemError("interrupted", f"interrupted {state}; run the same command again")
            self._ledger.record(self._chain.result(passage))
