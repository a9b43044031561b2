"""Prepares a plan for a preview, runs it, and builds its summary."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from operator import itemgetter
from os import PathLike
from threading import Event
from time import monotonic
from typing import Protocol

from restow import kinds
from restow.kinds.paths import dig
from restow.kube import own_deployment
from restow.model.codes import all_codes, refuse_bad_requests
from restow.model.drill import Confinement
from restow.model.errors import RestowError, suggestion
from restow.model.notes import Notes
from restow.model.objects import Ref
from restow.model.plan import Destination
from restow.model.result import (
    NOT_DONE,
    Notice,
    Outcome,
    Preview,
    Provenance,
    RestoredVolume,
    Result,
    Summary,
)
from restow.run.chain import Chain
from restow.run.context import RunContext
from restow.run.ledger import Ledger
from restow.run.registry import RegisteredAction
from restow.run.scheduler import Scheduler
from restow.run.target import Target
from restow.sdk import Action
from restow.velero.volume_data import VolumeData

_WITHOUT_DATA = {"claim-empty", "data-not-restored", "driver-missing", "volume-type-removed"}


@dataclass(frozen=True)
class MoverJobs:
    """Says where the mover's Jobs run, and what. They get the store's credentials, so no spec has a say."""

    namespace: str | None = None  # None is the caller's --velero-namespace.
    image: str = ""  # Else that of the Deployment.
    deployment: str = own_deployment.NAME  # restow's own, in that namespace.
    by_default: bool = False  # Whether `--mover auto` takes Jobs over helper Pods.


@dataclass(frozen=True)
class RunOptions:
    """Holds the options with which a caller follows and steers a run."""

    confirm: Callable[[Preview], bool] | None = None
    on_result: Callable[[Result], None] | None = None
    cancel: Event = field(default_factory=Event)
    suspend: Event = field(default_factory=Event)
    diff: bool = False
    plugin_dir: str | PathLike[str] | None = None
    actions: Sequence[Action] = ()
    done: Sequence[Result] | None = None
    jobs: int = 1
    password: str | None = field(default=None, repr=False)  # Of the repositories.
    restic: str | PathLike[str] | None = None
    mover_jobs: MoverJobs = field(default_factory=MoverJobs)
    on_transfer: Callable[[str, int, int], None] | None = None
    share_journal: bool = True  # False leaves no copy of the journal, no Lease and no Restore in the cluster.
    drill: Confinement | None = None
    earlier_stages: Mapping[str, float] = field(default_factory=dict)  # The caller's own, in seconds.

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise RestowError(f"--jobs must be 1 or more, not {self.jobs}")


class Prepared(Protocol):
    """A run of any kind that has changed nothing yet."""

    preview: Preview
    destination: Destination
    target: Target

    def run(self) -> Summary:
        """Does it, unless the caller's `confirm` declines the preview."""


class PreparedRun:
    """Holds a run that is planned and has written nothing. Read `preview`, then call `run` or drop it.

    `facts` describe the target, and `began` is the monotonic time at which the planning began.
    """

    def __init__(
        self,
        context: RunContext,
        actions: list[RegisteredAction],
        options: RunOptions,
        facts: dict[str, str],
        provenance: Provenance | None = None,
        began: float | None = None,
    ) -> None:
        self._context, self._options, self._provenance = context, options, provenance
        began = began or monotonic()
        running = [each for each in actions if not each.off]
        others_may_warn = any(each.origin != "restow" for each in running)
        context.warnings += _check_fail_on(context.spec.fail_on, others_may_warn)
        context.prepare(each.action for each in running)
        self._chain = Chain(context, options.diff)
        refuse_bad_requests(context.warnings, context.spec.allow)
        self.preview, self.destination = _preview(context, facts), context.target.destination
        self.target, self._seconds_to_plan = context.target, monotonic() - began

    def run(self) -> Summary:
        """Writes the items and returns the summary, unless the caller's `confirm` declines the preview."""
        context, options, plan = self._context, self._options, self._context.plan
        if options.confirm and not options.confirm(self.preview):
            raise RestowError("not confirmed; nothing was written")
        started, whole = monotonic(), False
        ledger = Ledger(context, options.on_result)
        try:
            ledger.preload(options.done or ())
            context.target.begin(context)
            scheduler = Scheduler(self._chain, context, ledger, options.cancel, options.suspend, options.jobs)
            scheduler.run()
            # Last, since an action may have needed one after all.
            left_out = [*filterfalse(ledger.by_ref.__contains__, plan.left_out)]
            ledger.record_all(left_out, map(plan.left_out.__getitem__, left_out))
            if whole := not options.cancel.is_set():
                context.actions.finish()
        finally:
            context.target.end(whole)
        return self._summary(ledger, whole, started, scheduler.seconds)

    def _summary(self, ledger: Ledger, whole: bool, started: float, stages: Mapping[str, float]) -> Summary:
        """Builds the whole summary from the ledger's results and the times of the scheduler's stages."""
        spec, backup = self._context.spec, self._context.backup
        summary = ledger.summary(self.preview)
        summary.provenance, summary.interrupted = self._provenance, not whole
        summary.allowed = spec.allow + backup.allowed
        summary.volumes = [*_restored_volumes(self._context)]
        summary.fatal_warnings = fatal_warnings(summary, spec.fail_on)
        summary.seconds = monotonic() - started
        summary.stages = {
            **self._options.earlier_stages,
            "read the backup": backup.seconds_to_read,
            "plan": self._seconds_to_plan,
            **stages,
            "finish": summary.seconds - sum(stages.values()),
        }
        return summary


def _preview(context: RunContext, facts: dict[str, str]) -> Preview:
    plan, to = context.plan, context.spec.target_namespace
    excluded = [*map(itemgetter(0), plan.left_out.values())].count(Outcome.EXCLUDED)
    return Preview(
        name=context.spec.name,
        backup=context.backup.label,
        target=facts,
        selected=len(context.backup.entries) - excluded,
        excluded=excluded,
        namespaces=len({*map(to, {*map(itemgetter(1), plan.selected)})} - {""}),
        warnings=tuple(context.warnings),
        at_stake=tuple(context.target.at_stake(context)),
    )


def _restored_volumes(context: RunContext) -> Iterator[RestoredVolume]:
    """Yields the PVCs that got their data. An `unchanged` one counts only if this run moved the data."""
    is_real = context.spec.restore_volumes and not context.mode.preview
    for ref in context.saved_refs(kinds.CLAIMS) if is_real else ():
        result = context.result(ref)
        if not result or result.outcome in NOT_DONE or _lacks_data(result):
            continue
        is_new = result.outcome == Outcome.CREATED or result.reason == "recreated"
        claim, note = result.destination or ref, Notes(context.saved_notes(ref)).volume_data
        if note and (is_new or ref in context.filled_claims):
            data = VolumeData(**note)
            yield RestoredVolume(claim, str(data), int(data.details.get("size") or 0))
        elif is_new and (name := dig(context.saved(ref), "spec", "volumeName")):
            volume = context.result(Ref(kinds.VOLUMES, "", name))
            if not (volume and _lacks_data(volume)):
                yield RestoredVolume(claim, f"its volume {name}")


def _lacks_data(result: Result) -> bool:
    return any(code in _WITHOUT_DATA for code, _ in result.warnings)


def fatal_warnings(summary: Summary, codes: tuple[str, ...]) -> list[str]:
    if not codes:
        return []
    of_items = (warning for result in summary._notable() for warning in result.warnings)
    seen = {warning.code for warning in (*summary.warnings, *of_items)}
    return sorted(seen if "any" in codes else seen & {*codes})


def _check_fail_on(codes: tuple[str, ...], others_may_warn: bool) -> Iterator[Notice]:
    """Yields a warning for each unknown code in `--fail-on`, and raises for one that is surely a typo.

    `others_may_warn` says that actions from outside restow run, which have codes of their own.
    """
    for code in sorted({*codes} - all_codes().keys() - {"any"}):
        hint = suggestion(code, (*all_codes(), "any"), cutoff=0.8)
        message = f"--fail-on names {code!r}, which is not the code of any warning of restow{hint}"
        if hint and not others_may_warn:
            raise RestowError(message)
        if hint or not others_may_warn:
            yield Notice("option-ignored", message)
