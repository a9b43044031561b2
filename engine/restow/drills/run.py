"""Runs a drill, from the first look at the cluster to the removal of what it has made."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from threading import Thread
from time import monotonic

from restow import kinds
from restow.backup.archive import Backup
from restow.backup.opening import Source, open_backup
from restow.drills import leases, network
from restow.drills.checking import Checker
from restow.drills.checks import Check, placed
from restow.drills.evidence import Witness
from restow.drills.records import write_record
from restow.drills.removal import Removal
from restow.drills.spec import drill_spec
from restow.kinds.profiles import profiles_of
from restow.kube.client import Client
from restow.kube.errors import ApiError, reading_the_cluster
from restow.kube.reader import Reader
from restow.model.drill import Confinement, DrillResult
from restow.model.errors import ItemError, RestowError, suggestion
from restow.model.objects import Ref
from restow.model.plan import Mode
from restow.model.result import Notice, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.run.hiding import filter_of
from restow.run.runner import PreparedRun, RunOptions, fatal_warnings
from restow.run.scheduler import AWAIT_DATA, AWAIT_READINESS
from restow.targets.cluster.restore import prepare_opened
from restow.targets.cluster.target import ClusterTarget

log = logging.getLogger("restow")

_UNENFORCED = (
    "restow finds no network plugin here that is known to enforce NetworkPolicies. "
    "Without one, the drill's Pods can reach all that the original's can"
)


@dataclass(frozen=True)
class DrillOptions:
    """What a drill takes beside the options of a restore."""

    checks: list[Check]
    check_timeout: float
    allow_traffic: tuple[str, ...]
    keep: bool
    record: str


def run_drill(
    source: Source, given: RestoreSpec, connection: Connection, options: RunOptions, own: DrillOptions
) -> Summary:
    with ExitStack() as stack:
        client = stack.enter_context(closing(Client(connection, options.cancel)))
        target = ClusterTarget(client, Mode.RESTORE)
        target.keeps_a_journal = False
        # Ctrl-C must not cut the clean-up's retries short, so that has a client of its own.
        reader = Reader(stack.enter_context(closing(Client(replace(connection, context=client.context)))))
        backup = stack.enter_context(open_backup(source, options.jobs))
        with reading_the_cluster():
            drill = _Drill(reader, backup, given, options, own)
        return drill.run(
            stack.enter_context(prepare_opened(backup, source, drill.spec, target, drill.options, connection))
        )


def remove_named(name: str, connection: Connection) -> list[Notice]:
    with closing(Client(connection)) as client, reading_the_cluster():
        reader = Reader(client)
        known = {each.drill: each for each in leases.leases(reader)}
        if name not in known:
            hint = suggestion(name, known) or (f"; it has {', '.join(known)}" if known else "")
            raise RestowError(f"the cluster has no drill called {name!r}{hint}")
        return _remove(reader, known[name])


class _Drill:
    """One drill. Making it only reads the cluster."""

    def __init__(
        self, reader: Reader, backup: Backup, given: RestoreSpec, options: RunOptions, own: DrillOptions
    ) -> None:
        self._reader, self._backup, self._own, self._cancel = reader, backup, own, options.cancel
        self._confirm, self._name = options.confirm, leases.new_name()
        self.spec, self._notes = drill_spec(given, self._name, backup, reader.catalog)
        mapping = self.spec.namespace_mapping
        self._checks = [placed(check, mapping) for check in own.checks]
        self._result = DrillResult(dict(mapping), network.policy_agent(reader, profiles_of(given.profiles)))
        self._notes += [] if self._result.policy_agent else [Notice("not-confined", _UNENFORCED)]
        self._earlier = leases.leases(reader)
        for resource in (kinds.NAMESPACES, kinds.VOLUMES):  # It makes nothing that it could not find again.
            reader.objects_of(resource, selector=kinds.DRILL)
        policy = network.policy_spec(reader, self._name, own.allow_traffic)
        confinement = Confinement(frozenset(mapping.values()), policy)
        jobs = replace(options.mover_jobs, namespace=self._mover_namespace())
        self.options = replace(options, confirm=None, drill=confinement, mover_jobs=jobs)

    def _mover_namespace(self) -> str:
        """Returns Velero's namespace if there is one. Otherwise the Jobs get one that goes with the drill."""
        name = self.spec.velero_namespace
        if name and self._reader.find(Ref(kinds.NAMESPACES, "", name)):
            return name
        if self._own.record:
            raise RestowError(
                f"--record needs the namespace {name!r}, which is missing: see --velero-namespace"
            )
        return name and leases.scratch_namespace(self._name, "-mover")

    def run(self, restore: PreparedRun) -> Summary:
        restore.preview = replace(restore.preview, warnings=(*restore.preview.warnings, *self._notes))
        if self._confirm and not self._confirm(restore.preview):
            raise RestowError("not confirmed; nothing was written")
        with ExitStack() as stack:
            try:
                lease = stack.enter_context(
                    leases.held(self._reader, self._name, self.spec.velero_namespace, self._own.keep)
                )
            except ApiError as error:
                raise RestowError(f"nothing was written, as the drill's Lease cannot be: {error}") from error
            sweep = _in_the_background(self._sweep)
            try:
                summary = self._prove(restore)
            except BaseException:
                if not (
                    self._own.keep or self._cancel.is_set()
                ):  # A second Ctrl-C is from someone who will not wait.
                    _remove(self._reader, lease)
                raise
            self._clean_up(summary, lease)
        summary.remarks += sweep.result()
        summary.fatal_warnings = fatal_warnings(summary, self.spec.fail_on)
        self._record(summary)
        return summary

    def _prove(self, restore: PreparedRun) -> Summary:
        summary, result = restore.run(), self._result
        summary.drill, result.phases = result, _phases(summary.stages)
        result.ready = not (summary.interrupted or any(each.ref for each in summary.shortfalls))
        summary.warnings += self._notes
        scratch = [*result.namespaces.values()]
        with _timing(summary, "run the checks"), closing(filter_of(self._backup)) as secrets:
            checker = Checker(self._reader, self.spec.target_namespace, self._cancel, self._own.check_timeout)
            checks = [each for check in self._checks for each in checker.run(check, retries=result.ready)]
            witness = Witness(self._reader, scratch, secrets)
            result.checks, summary.interrupted = [*map(witness.presentable, checks)], self._cancel.is_set()
            if summary.exit_status == 1:
                failed = {
                    Ref(kinds.PODS, result.namespaces[each.namespace], each.pod)
                    for each in summary.failed_checks
                }
                result.evidence = [*witness.evidence(failed)]
        with suppress(ApiError):
            summary.warnings += network.other_policies(self._reader, scratch)
        return summary

    def _clean_up(self, summary: Summary, lease: leases.DrillLease) -> None:
        if self._own.keep:
            summary.remarks.append(f"The drill was kept. To remove it: restow drill --remove {self._name}")
            return
        log.info("Removing the namespaces and volumes of %s", self._name)
        with _timing(summary, "clean up"):
            summary.warnings += (notes := _remove(self._reader, lease))
        self._result.removed = "drill-left" not in dict(notes)
        summary.remarks += [f"Note: {text}." for code, text in notes if code == "drill-spared"]

    def _sweep(self) -> list[str]:
        """Removes the drills that were killed, and returns remarks on them and on those that were kept."""
        remarks = [
            f"An earlier drill was kept. To remove it: restow drill --remove {each.drill}"
            for each in self._earlier
            if each.is_kept
        ]
        try:
            for lease in leases.abandoned(
                self._reader, [each for each in self._earlier if not each.is_kept], self._cancel
            ):
                notes = _remove(self._reader, lease)
                remarks += (
                    []
                    if "drill-left" in dict(notes)
                    else [f"What the unfinished {lease.drill} had left was removed."]
                )
                remarks += [f"Of the unfinished {lease.drill}, {text}." for _, text in notes]
        except ApiError as error:
            remarks.append(f"Earlier drills may have left something: {error}")
        return remarks

    def _record(self, summary: Summary) -> None:
        try:
            if self._own.record:
                write_record(self._reader.client, self.spec.velero_namespace, self._own.record, summary)
        except ApiError as error:
            summary.warnings.append(Notice("drill-not-recorded", f"its record could not be written: {error}"))


def _remove(reader: Reader, lease: leases.DrillLease) -> list[Notice]:
    try:
        return Removal(reader, lease).run()
    except ItemError as error:
        return [
            Notice(
                "drill-left",
                f"{error}. The next drill tries again, and so does `restow drill --remove {lease.drill}`",
            )
        ]


def _phases(stages: dict[str, float]) -> dict[str, float]:
    named = {
        "read the backup": "read the backup",
        AWAIT_DATA: "restore the data",
        AWAIT_READINESS: "become ready",
    }
    phases = dict.fromkeys(("read the backup", "write the objects", "restore the data", "become ready"), 0.0)
    for stage, seconds in stages.items():
        phases[named.get(stage, "write the objects")] += seconds
    return phases


@contextmanager
def _timing(summary: Summary, stage: str) -> Iterator[None]:
    began = monotonic()
    yield
    summary.stages[stage] = monotonic() - began


def _in_the_background(work: Callable[[], list[str]]) -> "Future[list[str]]":
    """Starts work on a thread that does not hold up the end of the process."""
    future: Future[list[str]] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
