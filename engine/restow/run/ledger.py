"""The one place that gives results, once per item."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields, replace
from functools import cached_property
from itertools import starmap
from operator import add, attrgetter, itemgetter
from typing import Any

from restow.model.objects import Ref
from restow.model.result import NOT_DONE, Outcome, Preview, Result, Summary, Verdict
from restow.run.context import RunContext

_verdict_of = attrgetter(*[each.name for each in fields(Result)][len(Ref._fields) :])


class Ledger:
    """Records each item's result, and hands it to the caller."""

    def __init__(self, context: RunContext, on_result: Callable[[Result], None] | None) -> None:
        self._context, self._stand_ins = context, context.plan.stand_ins
        self._on_result = on_result
        self._unnoted: dict[str, Ref] = {}  # Stand-ins that were made, by the namespace that needed them.
        self.by_ref = context.verdicts  # Workers read it.

    def preload(self, results: Iterable[Result]) -> None:
        """Takes over from a run that was cut off. Nobody is told of these again."""
        self.by_ref.update((result.ref, _verdict_of(result)) for result in results)

    def record(self, ref: Ref, verdict: Verdict) -> None:
        assert ref not in self.by_ref, f"a second result for {ref}"
        result = Result(*ref, *verdict)
        if made := self._unnoted.pop(ref.namespace, None):
            verdict = _verdict_of(result := replace(result, made=(made, *result.made)))
        self.by_ref[ref] = verdict
        if ref not in self._stand_ins:
            self._tell(result)
        elif result.outcome in (Outcome.CREATED, Outcome.WRITTEN):
            # The backup has no such item, so there is no line for it. The first item inside tells of it.
            self._unnoted[ref.name] = result.destination or ref

    def record_all(self, refs: Collection[Ref], verdicts: Iterable[Verdict]) -> None:
        """Records the results of many items, none of which may have one yet."""
        if self._on_result or self._unnoted or not self._stand_ins.isdisjoint(refs):
            for ref, verdict in zip(refs, verdicts, strict=True):
                self.record(ref, verdict)
        else:
            self.by_ref.update(zip(refs, verdicts, strict=True))

    def summary(self, preview: Preview) -> Summary:
        """Ends the ledger."""
        for ref in self._stand_ins:
            self.by_ref.pop(ref, None)
        summary = _LazySummary(preview, [], self._context.warnings, self._context.remarks)
        summary.defer(self.by_ref)
        return summary

    def _tell(self, result: Result) -> None:
        """Passes a result to the caller, whose errors must not leave the cluster half restored."""
        try:
            if self._on_result:
                self._on_result(result)
        except SystemExit:
            self._on_result = None  # Or it would end the winding down too.
            raise
        except Exception as error:
            if all(warning.code != "on-result-failed" for warning in self._context.warnings):
                message = f"on_result raised {type(error).__name__} for {result.ref}: {error}"
                self._context.warn("on-result-failed", f"{message}. The summary has every result")


class _LazySummary(Summary):
    """Builds `results` when they are first read. They would take a third of a large run's memory."""

    _verdicts: dict[Ref, Verdict] | None = None

    def defer(self, verdicts: dict[Ref, Verdict]) -> None:
        places, outcomes = map(itemgetter(1), verdicts), map(itemgetter(0), verdicts.values())
        self._verdicts, self._tallied = verdicts, Counter(zip(places, outcomes, strict=True))
        del self.results

    def __getattr__(self, name: str) -> Any:
        if name != "results" or self._verdicts is None:
            raise AttributeError(name)
        self.results = [*starmap(Result, starmap(add, self._verdicts.items()))]
        return self.results

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "results":
            self._verdicts = None

    def _tally(self) -> Counter[tuple[str, Outcome]]:
        return super()._tally() if self._verdicts is None else self._tallied

    def _notable(self) -> list[Result]:
        return super()._notable() if self._verdicts is None else [*self._notable_results]

    @cached_property
    def _notable_results(self) -> list[Result]:
        # A verdict begins with the outcome, the reason, the message and any warnings.
        verdicts = (self._verdicts or {}).items()
        return [Result(*ref, *each) for ref, each in verdicts if each[0] in NOT_DONE or any(each[3:4])]
