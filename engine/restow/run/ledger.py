"""The one place that gives results, once per item."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from restow.model.objects import Ref
from restow.model.plan import Plan
from restow.model.result import Outcome, Result


class Ledger:
    def __init__(
        self, plan: Plan, by_ref: dict[Ref, Result], on_result: Callable[[Result], None] | None
    ) -> None:
        self._stand_ins = plan.stand_ins
        self._on_result = on_result
        self._unnoted: dict[str, Ref] = {}  # Stand-ins that were made, by the namespace that needed them.
        self.by_ref = by_ref  # Workers read it.
        self.results: list[Result] = []

    def preload(self, results: Iterable[Result]) -> None:
        """Takes over from a run that was cut off. Nobody is told of these again."""
        for result in results:
            self.by_ref[result.ref] = result
            self.results.append(result)

    def record(self, result: Result) -> None:
        ref = result.ref
        assert ref not in self.by_ref, f"a second result for {ref}"
        if made := self._unnoted.pop(result.namespace, None):
            result = replace(result, made=(made, *result.made))
        self.by_ref[ref] = result
        if ref not in self._stand_ins:
            self.results.append(result)
            if self._on_result:
                self._on_result(result)
        elif result.outcome in (Outcome.CREATED, Outcome.WRITTEN):
            # The backup has no such item, so there is no line for it. The first item inside tells of it.
            self._unnoted[ref.name] = result.destination or ref
