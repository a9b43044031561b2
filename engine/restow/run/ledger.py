"""The one place that gives results, once per item."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from restow.model.objects import Ref
from restow.model.result import Outcome, Result
from restow.run.context import RunContext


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

    def record(self, result: Result) -> None:
        ref = result.ref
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
