"""Runs a plan's stages. One thread owns all of this state; workers only run steps."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from math import isinf
from threading import Event
from time import monotonic

from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Ref
from restow.run.batches import Batches
from restow.run.chain import Chain, ItemProgress
from restow.run.context import RunContext
from restow.run.ledger import Ledger
from restow.run.pipeline import explained
from restow.run.steps import Next, Step, StepQueue, Workers
from restow.run.target import BatchTarget
from restow.sdk.task import Due, NotYet

log = logging.getLogger("restow")

FIRST_PAUSE = 0.05
HEARTBEAT = 0.1  # How soon a cancellation is seen.
GRACE = 5.0  # How long requests under way get to end after one.
QUIET_WAIT, REMINDER = 10.0, 30.0  # When a wait is worth a line, and when its progress is worth another.
POLL_SHARE = 8  # While writes are left, polls get one worker in so many.
AWAIT_DATA, AWAIT_READINESS = "wait for data and hooks", "wait for readiness"  # Stages.


class Scheduler:
    """Decides which step runs next, when to try one again, and when an item is done."""

    def __init__(
        self, chain: Chain, context: RunContext, ledger: Ledger, cancel: Event, suspend: Event, jobs: int = 1
    ) -> None:
        self._chain, self._context, self._ledger, self._cancel = chain, context, ledger, cancel
        self._suspend = suspend
        self._plan, self._target = context.plan, context.target
        self._batches: Batches | None = None
        if isinstance(context.target, BatchTarget) and context.mode.preview:
            self._batches = Batches(chain, context, context.target, ledger, cancel, jobs)
        self._workers = Workers(self._target.workers, self._attempt)
        self._queue = StepQueue()
        self._polling = 0  # The polls that workers have.
        self._postponed: list[Step] = []  # Until their `due` is reached.
        self._parked: dict[Ref, list[Step]] = defaultdict(list)  # Until that item's write has ended.
        self._active = dict.fromkeys(Due, 0)  # Ready, running or sleeping.
        self._reached = Due.STAGE
        self._open: dict[Ref, ItemProgress] = {}
        self._writing: dict[Ref, Step] = {}  # The open items whose write has not ended.
        self._logged_waits: dict[str, tuple[float, str]] = {}  # When and in which words, by their reason.
        self._stopping = False
        self.seconds: dict[str, float] = defaultdict(float)  # By stage.

    def run(self) -> None:
        """Ends with a result for every selected item, even when cancelled."""
        try:
            self._run_stages()
        except BaseException:
            # A file is not left half written, and a second Ctrl-C is from someone who will not wait.
            if self._target.workers and not self._cancel.is_set():
                self._wind_down()
            raise
        else:
            if self._cancel.is_set():
                self._wind_down()
        finally:
            self._stopping = True
            self._workers.close()
            if self._batches:
                self._batches.close()

    def _run_stages(self) -> None:
        for stage in self._plan.stages:
            if stage.blocks_writes:
                with self._timing(AWAIT_DATA):
                    self._reach(Due.GATES)
            resources = {stage.refs[0].resource, stage.refs[-1].resource}
            with self._timing(resources.pop() if len(resources) == 1 else "other resources"):
                if self._batches:
                    self._batches.run(stage.refs, self._run_items, lambda: not self._open)
                else:
                    self._run_items(stage.refs)
        with self._timing(AWAIT_DATA):
            self._reach(Due.END)
        with self._timing(AWAIT_READINESS if self._context.spec.wait else AWAIT_DATA):
            self._reach(Due.AFTERWARDS)

    def _run_items(self, refs: list[Ref]) -> None:
        self._drive(self._begin(ref) for ref in refs if not self._has_begun(ref))

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        started = monotonic()
        yield
        self.seconds[stage] += monotonic() - started

    def _has_begun(self, ref: Ref) -> bool:
        return ref in self._open or ref in self._ledger.by_ref

    def _begin(self, ref: Ref) -> Step:
        progress = self._open[ref] = ItemProgress(ref)
        step = self._writing[ref] = Step(progress)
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
            self._queue.wake(monotonic())
            while not self._workers.full and (step := self._next(pending)):
                self._submit(step)
            if not self._workers.full and not any(self._active[due] for due in Due if due <= self._reached):
                return
            if step := self._collect():
                self._settle(step)

    def _next(self, pending: Iterator[Step]) -> Step | None:
        """Polls keep a small share of the workers, or a long stage would hold up every hook."""
        share = max(1, self._target.workers // POLL_SHARE)
        if self._queue.polls and (self._polling < share or self._reached >= Due.END):
            return self._queue.polls.popleft()
        if self._queue.writes:
            return self._queue.writes.popleft()
        if step := next(pending, None):
            self._active[step.due] += 1
        return step

    def _submit(self, step: Step) -> None:
        self._polling += step.is_poll
        self._workers.submit(step)

    def _collect(self) -> Step | None:
        step = self._workers.collect(max(0, min(self._queue.next_wake - monotonic(), HEARTBEAT)))
        self._polling -= bool(step and step.is_poll)
        return step

    def _attempt(self, step: Step) -> None:
        """Runs a step on a worker, and stores how it ended."""
        try:
            if self._is_cut_off(step):
                raise NotYet("interrupted", "")
            step.ended = step.attempt(self._chain, self._target, self._cancel)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and not self._target.workers:  # It is the user's own.
                raise
            step.ended = error

    def _is_cut_off(self, step: Step) -> bool:
        """Tells whether a cancellation stops the step. Only work that cleans up goes on."""
        if not (self._stopping or self._cancel.is_set()):
            return False
        return not (step.cancelling or step.progress.ref in self._target.half_written)

    def _settle(self, step: Step) -> None:
        self._active[step.due] -= 1
        ended = step.ended
        if isinstance(ended, RestowError):
            raise ended
        if ended is Next.BRING_NEEDS:
            self._bring_needs(step)
        elif not isinstance(ended, NotYet) or not (self._is_cut_off(step) or self._retry(step, ended)):
            if isinstance(ended, BaseException):
                self._note(step, ended)
            self._close(step)

    def _note(self, step: Step, error: BaseException) -> None:
        progress = step.progress
        if not isinstance(error, ItemError | ItemSkipped):
            cause = explained(error, progress.ref)
            error = ItemError("unexpected-error", f"it could not be handled: {cause}")
        lenient = step.task.warning if step.task and error.reason != "interrupted" else ""
        if progress.item and (code := "not-cancelled" if step.cancelling else lenient):
            progress.item.warn(code, str(error))
        elif not isinstance(progress.ending, ItemError):
            progress.ending = error

    def _close(self, step: Step) -> None:
        progress = step.progress
        if not step.task:
            self._after_write(progress)
        elif isinstance(step.ended, NotYet) and step.task.cancel and not step.cancelling:
            step.cancelling = True
            self._enqueue(step)
        else:
            progress.tasks.remove(step.task)
        if not progress.tasks:
            self._ledger.record(progress.ref, self._chain.verdict(self._open.pop(progress.ref)))

    def _after_write(self, progress: ItemProgress) -> None:
        del self._writing[progress.ref]
        if progress.item and not self._context.mode.preview:
            progress.tasks += progress.item.tasks
        if progress.written:
            progress.tasks += progress.written.tasks
        failed = isinstance(progress.ending, ItemError)
        for task in progress.tasks:
            self._enqueue(Step(progress, task, task.due, [] if failed else [*task.after], cancelling=failed))
        for step in self._parked.pop(progress.ref, ()):
            self._enqueue(step)

    def _bring_needs(self, step: Step) -> None:
        """Starts what an action asked for, out of its turn, and parks the item until that is written."""
        item = step.progress.item
        assert item
        needs, item.needs = item.needs, []
        for need in needs:
            if not (refs := self._plan.bring(need, need in item._must_include)):
                item.warn("need-missing", f"it needs {need}, which is not in the backup or is filtered out")
            for position, ref in enumerate(refs):
                if not self._has_begun(ref):
                    begun = self._begin(ref)
                    begun.after = refs[:position]
                    self._enqueue(begun)
            step.after += (ref for ref in refs[-1:] if not self._waits_for(ref, item.ref))
        self._enqueue(step)

    def _waits_for(self, ref: Ref, other: Ref) -> bool:
        """Tells whether an item waits for another, so that two never wait for each other."""
        step = self._writing.get(ref)
        return ref == other or bool(step and any(self._waits_for(before, other) for before in step.after))

    def _enqueue(self, step: Step) -> None:
        while step.after and not self._is_unwritten(step.after[-1]):
            step.after.pop()
        if step.after:
            self._parked[step.after[-1]].append(step)
        elif step.due == Due.AFTERWARDS and self._reached < Due.AFTERWARDS:
            self._postponed.append(step)
        else:
            self._active[step.due] += 1
            self._queue.writes.append(step)

    def _is_unwritten(self, ref: Ref) -> bool:
        return ref in self._writing or (ref in self._plan.selected and not self._has_begun(ref))

    def _retry(self, step: Step, error: NotYet) -> bool:
        if error.at_end and self._reached == Due.STAGE and step.due <= Due.GATES:
            step.due, step.waiting_since = Due.GATES, {}
            self._postponed.append(step)
            return True
        now = monotonic()
        waited = now - step.waiting_since.setdefault(error.reason, now)
        if (left := self._timeout_of(step, error) - waited) <= 0:
            return False
        if waited > QUIET_WAIT:
            self._tell_of_wait(step, error, left)
        self._queue.sleep(step, now + min(FIRST_PAUSE + waited / 4, error.interval, left))
        self._active[step.due] += 1
        return True

    def _tell_of_wait(self, step: Step, error: NotYet, left: float) -> None:
        logged_at, logged = self._logged_waits.get(error.reason, (0.0, None))
        if logged is None or (error.progress != logged and monotonic() - logged_at >= REMINDER):
            self._logged_waits[error.reason] = monotonic(), error.progress
            limit = "" if isinf(left) or error.progress else f" up to {left:.0f} s more"
            log.info("Waiting%s for %s: %s", limit, step.progress.ref, error.progress or error.reason)

    def _timeout_of(self, step: Step, error: NotYet) -> float:
        if self._context.mode.preview and (
            error.at_end or step.due >= Due.END
        ):  # No workload will ever start.
            return 0
        if step.task and isinstance(step.progress.ending, ItemError):  # Another task has failed the item.
            return 0
        return self._context.spec.resource_timeout if error.timeout is None else error.timeout

    def _wind_down(self) -> None:
        """Ends a cancelled run: lets writes finish, cancels the tasks, and marks the other items."""
        self._stopping = True
        self._target.stop()
        self._finish_writes()
        if not self._context.mode.preview and not self._suspend.is_set():
            self._cancel_tasks()
        for ref in sorted(self._plan.selected - self._ledger.by_ref.keys()):
            progress = self._open.get(ref) or ItemProgress(ref)
            state = "after it was written, with work left" if progress.written else "before it was done"
            if not isinstance(progress.ending, ItemError):
                progress.ending = ItemError("interrupted", f"interrupted {state}; run the same command again")
            self._ledger.record(ref, self._chain.verdict(progress))

    def _finish_writes(self) -> None:
        """Requests under way get a moment to end. A half-written object gets its whole time limit."""
        deadline, half_written = monotonic() + GRACE, self._target.half_written
        unfinished = {ref for ref in self._writing if ref in half_written}
        if unfinished:
            log.info("Stopping once %d object(s) that are being recreated are back", len(unfinished))
        while unfinished or (self._workers.busy and monotonic() < deadline):
            self._queue.wake(monotonic())
            while self._queue.writes:
                if (step := self._queue.writes.popleft()).progress.ref in unfinished:
                    self._submit(step)
            if done := self._collect():
                self._settle(done)
                if done.progress.ref not in half_written or done.progress.ref not in self._writing:
                    unfinished.discard(done.progress.ref)

    def _cancel_tasks(self) -> None:
        for progress in self._open.values():
            unstarted = progress.item.tasks if progress.item and progress.ref in self._writing else []
            for task in progress.tasks + unstarted:
                if task.cancel:
                    self._submit(Step(progress, task, cancelling=True))
        deadline = monotonic() + GRACE
        while self._workers.busy and monotonic() < deadline:
            if (step := self._collect()) and step.cancelling and isinstance(step.ended, BaseException):
                self._note(step, step.ended)
