"""Takes one Restore a step further. It keeps nothing, so any replica can take the next step."""

import logging
from collections.abc import Iterator

from grpc import StatusCode

from restow.controller import specs, status
from restow.controller.objects import Objects, Origin
from restow.kinds.paths import dig
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.model.spec import RestoreSpec
from restow.service import Client, ServiceError
from restow.service.messages import has_ended
from restow.util.syntax import go_duration
from restow.v1 import restow_pb2 as pb

log = logging.getLogger("restow")

FINALIZER = "restores.velero.io/external-resources-finalizer"
_DEFAULT_LIMIT = go_duration(RestoreSpec().item_operation_timeout)

# The service's verdicts on a request. After its other answers, the same request may yet work.
_REFUSALS = (
    StatusCode.INVALID_ARGUMENT,
    StatusCode.NOT_FOUND,
    StatusCode.FAILED_PRECONDITION,
    StatusCode.ALREADY_EXISTS,
)


def is_settled(restore: Obj) -> bool:
    if restore["metadata"].get("deletionTimestamp") or FINALIZER not in _finalizers(restore):
        return False
    return not (
        status.is_new(restore) or status.is_under_way(restore) or status.was_failed_by_velero(restore)
    )


class Reconciler:
    """Here a `restore` is Velero's object, and a `run` is what the service has under its name."""

    def __init__(self, objects: Objects, service: Client, cluster: str) -> None:
        self._objects, self._service, self._cluster = objects, service, cluster
        self._ours = f"velero:{cluster}/{objects.namespace}/"  # And the UID: the owner of a run.

    def runs(self) -> Iterator[str]:
        """Their Restores may have gone unseen, if somebody took the finalizer off."""
        return (run.name for run in self._service.restores() if run.owner.startswith(self._ours))

    def reconcile(self, name: str) -> bool:
        """Whether it is done, until the object changes."""
        restore = self._objects.restore(name)
        if (
            restore
            and not restore["metadata"].get("deletionTimestamp")
            and FINALIZER not in _finalizers(restore)
        ):
            restore = self._set_finalizers(restore, [*_finalizers(restore), FINALIZER])
        run = self._run(name)
        if run and run.owner.startswith(self._ours) and not (restore and _belongs(run, restore)):
            self._discard(run)  # Its Restore is gone, and a namesake may be waiting.
            return False
        if not restore:
            return True
        if restore["metadata"].get("deletionTimestamp"):
            return self._finalize(restore, run)
        if is_settled(restore):
            return True
        if run and _belongs(run, restore):
            return self._report(restore, run)
        if status.is_new(restore):
            return self._start(restore)
        if status.is_under_way(restore):
            self._set_status(restore, status.lost())
        return True

    def _start(self, restore: Obj) -> bool:
        """The service hears first. So a Restore that is InProgress always had a run, and never gets two."""
        try:
            spec = self._objects.with_modifiers(specs.spec_of(restore))
            origin = self._objects.origin(restore)
            run = self._service.start(
                spec,
                backup=origin.backup,
                schedule="" if origin.backup else origin.schedule,
                store=origin.store,
                cluster=self._cluster,
                owner=self._ours + spec.uid,
            )
        except RestowError as error:
            if isinstance(error, ServiceError) and error.code not in _REFUSALS:
                raise
            self._set_status(restore, status.invalid(str(error)))
            return True
        return self._report(restore, run)

    def _report(self, restore: Obj, run: pb.Restore) -> bool:
        summarised = has_ended(run) and run.state != pb.STATE_FAILED
        new = status.of_run(run, self._service.wait(run.name) if summarised else None)
        if any(dig(restore, "status", key) != value for key, value in new.items()):
            self._set_status(
                restore, new, self._completed_spec(restore, run) if status.is_new(restore) else {}
            )
        return has_ended(run)

    def _completed_spec(self, restore: Obj, run: pb.Restore) -> Obj:
        """Velero finds the result files by way of the backup's name, and shows the limit that it finds."""
        schedule = dig(restore, "spec", "scheduleName") or self._objects.origin(restore).schedule
        limit = dig(restore, "spec", "itemOperationTimeout")
        return {
            "backupName": run.backup,
            "scheduleName": schedule or None,
            "itemOperationTimeout": _DEFAULT_LIMIT if limit in (None, "0s") else limit,
        }

    def _finalize(self, restore: Obj, run: pb.Restore | None) -> bool:
        if run and _belongs(run, restore):
            if not self._discard(run):
                return False
        elif not run and FINALIZER in _finalizers(restore):
            self._remove_old_files(restore)
        if FINALIZER in _finalizers(restore):
            self._set_finalizers(restore, [name for name in _finalizers(restore) if name != FINALIZER])
        return True

    def _remove_old_files(self, restore: Obj) -> None:
        """Those of a restore that Velero ran, or that the service has forgotten."""
        backup = dig(restore, "spec", "backupName")
        origin = self._objects.origin(restore) if backup and isinstance(backup, str) else Origin("", "", "")
        try:
            if origin.store:
                self._service.delete(restore["metadata"]["name"], origin.store)
        except ServiceError as error:
            if error.code not in _REFUSALS:
                raise
            log.warning("result files stay in the store", extra={"error": str(error)})

    def _discard(self, run: pb.Restore) -> bool:
        """Whether it is gone."""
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

    def _set_status(self, restore: Obj, new: Obj, spec: Obj | None = None) -> None:
        self._objects.patch(restore, {"status": new, **({"spec": spec} if spec else {})})
        if new["phase"] != dig(restore, "status", "phase"):
            log.info("phase changed", extra={"phase": new["phase"]})


def _belongs(run: pb.Restore, restore: Obj) -> bool:
    return run.owner.endswith(f"/{restore['metadata']['uid']}")


def _finalizers(restore: Obj) -> list[str]:
    return restore["metadata"].get("finalizers") or []
