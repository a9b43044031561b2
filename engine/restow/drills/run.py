"""Runs a drill, from the first look at the cluster to the removal of what it has made."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from time import monotonic

from restow import kinds
from restow.backup.archive import Backup
from restow.backup.opening import Source, open_backup
from restow.drills import leases, network
from restow.drills.checking import Checker
from restow.drills.checks import Check, placed
from restow.drills.crashes import CrashWatch
from restow.drills.evidence import Witness
from restow.drills.records import write_record
from restow.drills.removal import LEFT, SPARED, remove
from restow.drills.spec import drill_spec
from restow.drills.sweep import Sweep
from restow.kinds.profiles import profiles_of
from restow.kube.client import Client
from restow.kube.errors import ApiError, reading_the_cluster
from restow.kube.reader import Reader
from restow.model.drill import Confinement, DrillResult
from restow.model.errors import RestowError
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

_PHASES = {  # By stage. Any other stage writes objects.
    "read the backup": "read the backup",
    "plan": "write the objects",
    AWAIT_DATA: "restore the data",
    AWAIT_READINESS: "become ready",
}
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
    with (
        closing(Client(connection, options.cancel)) as client,
        closing(Client(replace(connection, context=client.context))) as steady,
        open_backup(source, options.jobs) as backup,
    ):
        target = ClusterTarget(client, Mode.RESTORE)
        target.keeps_a_journal = False
        with reading_the_cluster():
            drill = _Drill(target.reader, steady, backup, given, options, own)
        with prepare_opened(backup, source, drill.spec, target, drill.options, connection) as restore:
            return drill.run(restore)


def remove_named(name: str, connection: Connection) -> list[Notice]:
    with closing(Client(connection)) as client, reading_the_cluster():
        known = {each.drill: each for each in leases.leases(client)}
        if name not in known:
            hint = f"; it has {', '.join(known)}" if known else ""
            raise RestowError(f"the cluster has no drill called {name!r}{hint}")
        return remove(client, known[name])


class _Drill:
    """One drill. Making it only reads the cluster."""

    def __init__(
        self,
        reader: Reader,
        steady: Client,
        backup: Backup,
        given: RestoreSpec,
        options: RunOptions,
        own: DrillOptions,
    ) -> None:
        """Takes as `steady` a client whose retries Ctrl-C does not cut short, for the clean-up."""
        self._steady = steady
        self._reader, self._backup, self._own, self._cancel = reader, backup, own, options.cancel
        self._confirm, self._name = options.confirm, leases.new_name()
        self.spec, self._notes = drill_spec(given, self._name, backup, reader.catalog)
        mapping = self.spec.namespace_mapping
        self._checks = [placed(check, mapping) for check in own.checks]
        self._result = DrillResult(dict(mapping), network.policy_agent(reader, profiles_of(given.profiles)))
        self._notes += [] if self._result.policy_agent else [Notice("not-confined", _UNENFORCED)]
        self._earlier = leases.leases(steady)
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
        with leases.held(self._steady, self._name, self.spec.velero_namespace, self._own.keep) as lease:
            sweep = Sweep(self._steady, self._earlier, self._cancel)
            try:
                self._judge(summary := restore.run())
            except BaseException:
                is_impatient = self._cancel.is_set()  # It is a second Ctrl-C.
                if not (self._own.keep or is_impatient):
                    remove(self._steady, lease)
                raise
            self._clean_up(summary, lease)
        summary.remarks += sweep.finish()
        summary.fatal_warnings = fatal_warnings(summary, self.spec.fail_on)
        self._record(summary)
        return summary

    def _judge(self, summary: Summary) -> None:
        """Runs the checks, and adds what they have found to the restore's summary."""
        summary.drill, summary.warnings = (result := self._result), [*summary.warnings, *self._notes]
        result.phases = _phases(summary.stages)
        result.ready = not (summary.interrupted or any(each.ref for each in summary.shortfalls))
        scratch = [*result.namespaces.values()]
        with _timing(summary, "run the checks"), self._watching(summary, scratch) as suspects:
            checker = Checker(self._reader, self.spec.target_namespace, self._cancel, self._own.check_timeout)
            checks = [each for check in self._checks for each in checker.run(check, retries=result.ready)]
        with closing(filter_of(self._backup)) as secrets:
            witness = Witness(self._reader, scratch, secrets)
            result.checks, summary.interrupted = [*map(witness.presentable, checks)], self._cancel.is_set()
            for check in summary.failed_checks:
                suspects.add(Ref(kinds.PODS, result.namespaces[check.namespace], check.pod))
            result.evidence = [*witness.evidence(suspects)] if summary.exit_status == 1 else []
        with suppress(ApiError):
            summary.warnings += network.other_policies(self._reader, scratch)

    @contextmanager
    def _watching(self, summary: Summary, scratch: list[str]) -> Iterator[set[Ref]]:
        """Fails a drill whose containers crash during the block, and then puts their Pods into the set."""
        with reading_the_cluster():
            watch = CrashWatch(self._reader, scratch) if self._result.ready else None
            self._result.containers = watch.containers if watch else 0
            yield (pods := set[Ref]())
            for pod, container in watch.crashed(self._cancel).items() if watch else ():
                summary.warnings.append(Notice("crashed", f"the container {container} of {pod} has failed"))
                pods.add(pod)
                self._result.ready = False

    def _clean_up(self, summary: Summary, lease: leases.DrillLease) -> None:
        if self._own.keep:
            summary.remarks.append(f"The drill was kept. To remove it: restow drill --remove {self._name}")
            return
        log.info("Removing the namespaces and volumes of %s", self._name)
        with _timing(summary, "clean up"):
            summary.warnings += (notes := remove(self._steady, lease))
        self._result.removed = LEFT not in dict(notes)
        summary.remarks += [f"Note: {text}." for code, text in notes if code == SPARED]

    def _record(self, summary: Summary) -> None:
        try:
            if self._own.record:
                write_record(self._steady, self.spec.velero_namespace, self._own.record, summary)
        except ApiError as error:
            summary.warnings.append(Notice("drill-not-recorded", f"its record could not be written: {error}"))


def _phases(stages: dict[str, float]) -> dict[str, float]:
    """Adds up the stages of a restore into the phases that a drill shows."""
    phases = dict.fromkeys(_PHASES.values(), 0.0)
    for stage, seconds in stages.items():
        phases[_PHASES.get(stage, _PHASES["plan"])] += seconds
    return phases


@contextmanager
def _timing(summary: Summary, stage: str) -> Iterator[None]:
    began = monotonic()
    yield
    summary.stages[stage] = monotonic() - began
