"""Takes one Restore a step further, and writes its status. It keeps no state, so any replica can go on."""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime

from grpc import StatusCode

from restow.controller.specs import BackupSource, VeleroObjects, spec_of
from restow.kinds.paths import dig
from restow.kube.jobs import is_terminating
from restow.model.errors import RestowError
from restow.model.objects import Obj, timestamp
from restow.model.result import Outcome, Summary
from restow.model.spec import RestoreSpec
from restow.report.velero import counts, operation_counts
from restow.service import Client, ServiceError
from restow.service.messages import has_begun, has_ended, pack_warnings
from restow.service.state import VELERO_OWNER
from restow.util.syntax import go_duration
from restow.v1 import restow_pb2 as pb

log = logging.getLogger("restow")

FINALIZER = "restores.velero.io/external-resources-finalizer"
STORE = "restow.io/store"  # An annotation: where the result files are, once no service remembers the run.
_DEFAULT_LIMIT = go_duration(RestoreSpec().item_operation_timeout)
_LOST = "the service does not know this restore: its state was lost, or Velero began it"

# The service's verdicts on a request. After its other answers, the same request may yet work.
_REFUSALS = (
    StatusCode.INVALID_ARGUMENT,
    StatusCode.NOT_FOUND,
    StatusCode.FAILED_PRECONDITION,
    StatusCode.ALREADY_EXISTS,
)
_PHASES = {
    pb.STATE_COMPLETED: "Completed",
    pb.STATE_PARTIALLY_FAILED: "PartiallyFailed",
    pb.STATE_FAILED: "Failed",
    pb.STATE_CANCELLED: "Failed",
}


def is_settled(restore: Obj) -> bool:
    return not is_terminating(restore) and FINALIZER in _finalizers(restore) and has_final_phase(restore)


def has_final_phase(restore: Obj) -> bool:
    return not (is_new(restore) or is_in_progress(restore) or _was_failed_by_velero(restore))


class Reconciler:
    """Reconciles Restores. Here a `restore` is Velero's object, and a `run` is the service's record."""

    def __init__(
        self, objects: VeleroObjects, service: Client, cluster: str, defaults: RestoreSpec | None = None
    ) -> None:
        self._objects, self._service, self._cluster, self._defaults = objects, service, cluster, defaults
        self._owner_prefix = (
            f"{VELERO_OWNER}{cluster}/{objects.namespace}/"  # And the UID: the owner of a run.
        )

    def runs(self) -> Iterator[str]:
        """Yields the names of our runs. If a finalizer was removed, a run's Restore may be gone unnoticed."""
        return (run.name for run in self._service.restores() if run.owner.startswith(self._owner_prefix))

    def reconcile(self, name: str) -> bool:
        """Takes one step, and returns whether nothing is left to do until the object changes."""
        return self._step(name, self._objects.restore(name))

    def _step(self, name: str, restore: Obj | None) -> bool:
        if restore and not is_terminating(restore) and FINALIZER not in _finalizers(restore):
            restore = self._set_finalizers(restore, [*_finalizers(restore), FINALIZER])
        run = self._run(name)
        if run and run.owner.startswith(self._owner_prefix) and not (restore and _belongs(run, restore)):
            self._discard(run)  # Its Restore is gone, and a namesake may be waiting.
            return False
        if not restore:
            return True
        if is_terminating(restore):
            return self._finalize(restore, run)
        if is_settled(restore):
            return True
        if run and _belongs(run, restore):
            return self._report(restore, run)
        if is_new(restore):
            return self._validate_and_start(restore)
        if is_in_progress(restore):
            self._set_status(restore, failed(_LOST))
        return True

    def _validate_and_start(self, restore: Obj) -> bool:
        try:
            spec, source = (
                self._objects.with_config_maps(spec_of(restore)),
                self._objects.backup_source(restore),
            )
        except RestowError as error:
            return self._refuse(restore, error)
        return self._start(restore, spec, source)

    def _start(self, restore: Obj, spec: RestoreSpec, source: BackupSource) -> bool:
        """Starts the run before it sets the phase, so an InProgress Restore has had exactly one run."""
        try:
            run = self._service.start(
                spec.over(self._defaults) if self._defaults else spec,
                backup=source.backup,
                schedule="" if source.backup else source.schedule,
                store=source.store,
                cluster=self._cluster,
                owner=self._owner_prefix + spec.uid,
                warnings=pack_warnings(source.warnings),
            )
        except RestowError as error:
            if isinstance(error, ServiceError) and error.code not in _REFUSALS:
                raise
            return self._refuse(restore, error)
        return self._report(restore, run)

    def _refuse(self, restore: Obj, error: RestowError) -> bool:
        self._set_status(restore, {"phase": "FailedValidation", "validationErrors": str(error).splitlines()})
        return True

    def _report(self, restore: Obj, run: pb.Restore) -> bool:
        summarised = has_ended(run) and run.state != pb.STATE_FAILED
        status = _status_of(run, self._service.wait(run.name) if summarised else None)
        if any(dig(restore, "status", key) != value for key, value in status.items()):
            self._set_status(restore, status, self._filled_in(restore, run) if is_new(restore) else {})
        return has_ended(run)

    def _filled_in(self, restore: Obj, run: pb.Restore) -> Obj:
        """Returns a patch with the fields that Velero fills in. It needs them to find the result files."""
        schedule = dig(restore, "spec", "scheduleName") or self._objects.backup_source(restore).schedule
        limit = dig(restore, "spec", "itemOperationTimeout")
        spec = {
            "backupName": run.backup,
            "scheduleName": schedule or None,
            "itemOperationTimeout": _DEFAULT_LIMIT if limit in (None, "0s") else limit,
        }
        return {"spec": spec, "metadata": {"annotations": {STORE: run.store}}}

    def _finalize(self, restore: Obj, run: pb.Restore | None) -> bool:
        if run and _belongs(run, restore) and not self._discard(run):
            return False
        if FINALIZER in _finalizers(restore):
            if not run:
                self._remove_old_files(restore)
            self._set_finalizers(restore, [name for name in _finalizers(restore) if name != FINALIZER])
        return True

    def _remove_old_files(self, restore: Obj) -> None:
        """Deletes the result files of a restore that Velero ran, or that the service has forgotten."""
        store, backup = dig(restore, "metadata", "annotations", STORE), dig(restore, "spec", "backupName")
        if not store and backup and isinstance(backup, str):
            store = self._objects.backup_source(restore).store
        try:
            if store:
                self._service.delete(restore["metadata"]["name"], store)
        except ServiceError as error:
            if error.code not in _REFUSALS:
                raise
            log.warning("result files stay in the store", extra={"error": str(error)})

    def _discard(self, run: pb.Restore) -> bool:
        """Cancels or deletes a run, and returns whether it is gone."""
        if has_ended(run):
            self._service.delete(run.name)
        elif not run.cancel_requested:
            log.info("cancelling, as the Restore was deleted")
            self._service.cancel(run.name)
        return has_ended(run)

    def _run(self, name: str) -> pb.Restore | None:
        try:
            return self._service.get(name)
        except ServiceError as error:
            if error.code == StatusCode.NOT_FOUND:
                return None
            raise

    def _set_finalizers(self, restore: Obj, finalizers: list[str]) -> Obj:
        return self._objects.patch(restore, {"metadata": {"finalizers": finalizers}})

    def _set_status(self, restore: Obj, status: Obj, other_fields: Obj | None = None) -> Obj:
        patched = self._objects.patch(restore, {"status": status, **(other_fields or {})})
        if status["phase"] != dig(restore, "status", "phase"):
            log.info("phase changed", extra={"phase": status["phase"]})
        return patched


def _belongs(run: pb.Restore, restore: Obj) -> bool:
    return run.owner.endswith(f"/{restore['metadata']['uid']}")


def _finalizers(restore: Obj) -> list[str]:
    return restore["metadata"].get("finalizers") or []


def is_new(restore: Obj) -> bool:
    return dig(restore, "status", "phase") in (None, "", "New")


def is_in_progress(restore: Obj) -> bool:
    return bool(dig(restore, "status", "phase") == "InProgress")


def _was_failed_by_velero(restore: Obj) -> bool:
    """Tells whether Velero's server failed the Restore as it started.

    It fails whatever is InProgress, even with its restore controller off.
    """
    return str(dig(restore, "status", "failureReason")).startswith('found a restore with status "InProgress"')


def _status_of(run: pb.Restore, summary: Summary | None) -> Obj:
    """Returns a Restore's status as a merge patch. `summary` is given once the run has ended."""
    warnings, errors = counts(summary) if summary else (0, 0)
    cancelled = "the restore was cancelled in the service" if run.state == pb.STATE_CANCELLED else None
    return {
        "phase": _PHASES.get(run.state, "InProgress"),
        "startTimestamp": timestamp(run.create_time.ToDatetime(UTC)),
        "completionTimestamp": timestamp(run.end_time.ToDatetime(UTC)) if has_ended(run) else None,
        "failureReason": run.error or cancelled,
        "progress": _progress(run, summary) if has_begun(run) else None,
        "warnings": warnings or None,
        "errors": errors or None,
        **(operation_counts(summary) if summary else {}),
    }


def _progress(run: pb.Restore, summary: Summary | None) -> Obj:
    """Returns `status.progress`. Velero counts an item once it has dealt with it, whatever the outcome."""
    done = sum(count for outcome, count in run.counts.items() if outcome != Outcome.EXCLUDED)
    unreached = sum(result.reason == "interrupted" for result in summary.results) if summary else 0
    return {
        "totalItems": done if summary else max(done, run.summary.preview.selected),
        "itemsRestored": done - unreached,
    }


def failed(reason: str) -> Obj:
    return {"phase": "Failed", "failureReason": reason, "completionTimestamp": timestamp(datetime.now(UTC))}
