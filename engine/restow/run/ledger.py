"""The one place that gives results, once per item."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import fields, make_dataclass, replace
from itertools import starmap
from operator import add
from typing import Any

from restow.model.objects import Ref
from restow.model.result import Outcome, Result
from restow.run.context import RunContext

# A frozen dataclass takes three times as long to fill in. This one has the same slots, and then becomes one.
_Unfrozen = make_dataclass(
    "_Unfrozen", [(each.name, each.type, each.default) for each in fields(Result)], slots=True
)


class Ledger:
    """Records each item's result, and hands it to the caller."""

    def __init__(self, context: RunContext, on_result: Callable[[Result], None] | None) -> None:
        self._context, self._stand_ins = context, context.plan.stand_ins
        self._on_result = on_result
        self._unnoted: dict[str, Ref] = {}  # Stand-ins that were made, by the namespace that needed them.
        self.by_ref = context.results  # Workers read it.
        self.results: list[Result] = []

    def preload(self, results: Iterable[Result]) -> None:
        """Takes over from a run that was cut off. Nobody is told of these again."""
        for result in results:
            self.by_ref[result.ref] = result
            self.results.append(result)

    def record(self, result: Result, ref: Ref | None = None) -> None:
        """Give the item's `ref` if it is at hand, and no second one is kept."""
        ref = ref or result.ref
        assert ref not in self.by_ref, f"a second result for {ref}"
        if made := self._unnoted.pop(result.namespace, None):
            result = replace(result, made=(made, *result.made))
        self.by_ref[ref] = result
        if ref not in self._stand_ins:
            self.results.append(result)
            self._tell(result)
        elif result.outcome in (Outcome.CREATED, Outcome.WRITTEN):
            # The backup has no such item, so there is no line for it. The first item inside tells of it.
            self._unnoted[ref.name] = result.destination or ref

    def record_all(self, refs: Collection[Ref], verdicts: Iterable[tuple[Any, ...]]) -> None:
        """Each verdict has the fields of a Result that follow the item's name."""
        results = [*starmap(_Unfrozen, map(add, refs, verdicts))]
        for result in results:
            result.__class__ = Result
        if self._unnoted or not self._stand_ins.isdisjoint(refs):
            for ref, result in zip(refs, results, strict=True):
                self.record(result, ref)
            return
        assert self.by_ref.keys().isdisjoint(refs), "a second result"
        self.by_ref.update(zip(refs, results, strict=True))
        self.results += results
        for result in results if self._on_result else ():
            self._tell(result)

    def _tell(self, result: Result) -> None:
        """A caller that cannot take a result must not leave the cluster half restored."""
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
