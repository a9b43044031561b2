"""The quick way to a file: batches of items in a plain loop, in this process or in several.

A batch qualifies if its actions are stateless. So it may be run anywhere, ahead of its turn, and again.
Whatever is unusual about it, such as a collision or a wait, sends the whole batch to the scheduler.
"""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import islice
from threading import Event
from typing import Any, NamedTuple

from restow.kinds import CRDS
from restow.model.errors import ItemError, ItemSkipped
from restow.model.objects import Ref, dumps
from restow.model.result import Outcome, Verdict
from restow.run.chain import Chain, ItemProgress, plain_verdict
from restow.run.context import RunContext
from restow.run.ledger import Ledger
from restow.run.pipeline import Trace, make_item
from restow.run.target import BatchTarget
from restow.sdk import Item, NotYet
from restow.util.cancellation import cancellable, check_cancelled
from restow.util.processes import from_forks

# The batches do not depend on `jobs`, so neither does the output.
MAX_ITEMS, MAX_BYTES = 256, 64 << 20
WORTH_FORKING = 2_000  # Items.
# A fork's own copies of the index's pages only grow. So where that is large, forks are replaced now and then.
LARGE_INDEX, BATCHES_PER_FORKING = 250_000, 100

Batch = list[Ref]


class _Done(NamedTuple):
    """A batch that has been through its actions."""

    verdicts: list[Verdict]
    output: Any
    mapped: dict[str, set[Any]]  # What a fork has added to the context's sets.


class Batches:
    """Runs the stages of a plan whose target is a file."""

    def __init__(
        self, chain: Chain, context: RunContext, target: BatchTarget, ledger: Ledger, cancel: Event, jobs: int
    ) -> None:
        self._chain, self._context, self._target, self._ledger = chain, context, target, ledger
        self._cancel, self._jobs = cancel, jobs
        backup, plan = context.backup, context.plan
        self._length = min(MAX_ITEMS, MAX_BYTES // max(1, backup.spool.largest())) or 1
        self._special = {*backup.notes, *plan.item_warnings, *plan.versions, *plan.stand_ins}
        self._from_forks = self._attempts_in_forks()

    def run(self, refs: list[Ref], schedule: Callable[[Batch], None], is_idle: Callable[[], bool]) -> None:
        """Takes each stage in turn. `schedule` is the general way, and `is_idle` says that it has no item."""
        self._target.put_output(self._target.take_output())  # Items that had waited for this stage.
        for batch in self._cut(refs):
            if self._qualifies(batch):
                ahead = next(self._from_forks, None)
                if is_idle() and (self._accept(batch, ahead) or self._accept(batch, self._attempt(batch))):
                    continue
            schedule(batch)
            self._target.put_output(self._target.take_output())

    def close(self) -> None:
        self._from_forks.close()

    def _cut(self, refs: list[Ref]) -> Iterator[Batch]:
        start = 0
        while batch := refs[start : start + self._length]:
            if batch[0].resource != batch[-1].resource:
                batch = [ref for ref in batch if ref.resource == batch[0].resource]
            start += len(batch)
            yield batch

    def _qualifies(self, batch: Batch) -> bool:
        """Tells whether a batch may take the shortcut. CRDs may not, so forks know which have failed."""
        return batch[0].resource != CRDS and self._chain.pipeline.is_stateless(batch[0].resource)

    def _attempts_in_forks(self) -> Generator[_Done | None, None, None]:
        plan = self._context.plan
        if self._jobs > 1 and len(plan.selected) >= WORTH_FORKING:
            every = (batch for stage in plan.stages for batch in self._cut(stage.refs))
            batches = filter(self._qualifies, every)
            most = BATCHES_PER_FORKING if len(self._context.backup.entries) > LARGE_INDEX else None
            while some := [*islice(batches, most)]:
                shares = (some[first :: self._jobs] for first in range(min(self._jobs, len(some))))
                works = [map(self._attempt_in_fork, share) for share in shares]
                yield from from_forks(works, [None] * len(some), self._cancel)

    def _attempt_in_fork(self, batch: Batch) -> _Done | None:
        """Tries a batch in a fork, and gives up if an action asks what became of other items."""
        context = self._context
        for members in context.mapped.values():
            members.clear()
        done = self._attempt(batch)
        return done._replace(mapped=context.mapped) if done and not context.asked_about else None

    def _attempt(self, batch: Batch) -> _Done | None:
        """Changes nothing but the sets of `Context.mapped`."""
        context = self._context
        warnings, remarks = len(context.warnings), len(context.remarks)
        context.asked_about.clear()
        try:
            with cancellable(self._cancel):
                check_cancelled()
                verdicts = [*map(self._verdict, batch)]
        except (Exception, SystemExit):
            verdicts = []
        output = self._target.take_output()
        is_usual = verdicts and (len(context.warnings), len(context.remarks)) == (warnings, remarks)
        del context.warnings[warnings:], context.remarks[remarks:]
        is_informed = context.asked_about.isdisjoint(batch)  # The batch's own results are not out yet.
        return _Done(verdicts, output, {}) if is_usual and is_informed else None

    def _verdict(self, ref: Ref) -> Verdict:
        """Copies an object that all of its actions ignore. Any other runs from the first that does not."""
        backup = self._context.backup
        if ref in self._special:
            return self._run(ref)
        try:
            saved = backup.load(ref)
            self._chain.check_filing(ref, saved)
            text = dumps(saved, sort_keys=True)
        except ItemError:
            return self._run(ref)
        first = self._chain.pipeline.first_to_act(ref, saved, text)
        if first is None and self._target.copy(ref, saved, text):
            return plain_verdict(Outcome.WRITTEN, "", (), saved["apiVersion"], saved["kind"])
        return self._run(ref, make_item(ref, partial(backup.load, ref), saved), first)

    def _run(self, ref: Ref, item: Item | None = None, first_to_act: int | None = 0) -> Verdict:
        check_cancelled()
        progress = ItemProgress(ref, item, Trace(ignored_by=first_to_act or 0))
        try:
            if not item or first_to_act is not None:
                item = self._chain.run(progress, item, stateless=True)
            if item.needs:
                raise NotYet("needs", "")
            for condition in item.conditions:
                condition()
            progress.written = self._target.write(item)
        except NotYet:
            raise
        except (ItemError, ItemSkipped) as ending:
            progress.ending = ending.with_traceback(None)  # Which would hold the item in a cycle.
        return self._chain.verdict(progress)

    def _accept(self, batch: Batch, done: _Done | None) -> bool:
        is_untouched = self._ledger.by_ref.keys().isdisjoint(batch)  # An item may have needed one earlier.
        if not (done and is_untouched) or self._cancel.is_set() or not self._target.put_output(done.output):
            return False
        for key, added in done.mapped.items():
            self._context.mapped.setdefault(key, set()).update(added)
        self._ledger.record_all(batch, done.verdicts)
        return True
