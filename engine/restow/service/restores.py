"""Checks requests for restores, queues them, runs a few at a time, and rolls them back."""

import gc
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Condition, Thread
from typing import Any

from grpc import StatusCode

import restow
from restow.api.items import ItemTransformer
from restow.model.errors import RestowError
from restow.model.objects import loads
from restow.model.result import Summary
from restow.model.spec import RestoreSpec
from restow.service import messages
from restow.service.messages import ServiceError
from restow.service.metrics import Metrics
from restow.service.runner import RestoreRunner, mark_ended, report_end
from restow.service.settings import Registry, Settings, backend_errors
from restow.service.state import Record, State
from restow.stores.catalog import checked_name
from restow.targets.cluster.history import histories
from restow.util.documents import validate
from restow.v1 import restow_pb2 as pb

log = logging.getLogger("restow")

MAX_QUEUED = 1_000
WIND_DOWN = 8.0  # Seconds for suspended restores to hear back from the requests that they have made.
MAX_OWNER = 1_000  # A page of restores must fit in one message.


class RestoreQueue:
    def __init__(self, settings: Settings, state: State, registry: Registry, metrics: Metrics) -> None:
        self._settings, self._state, self._registry, self._metrics = settings, state, registry, metrics
        self._changed = Condition()
        self._queued = [record.id for record in state.unfinished()]
        self._running: dict[int, RestoreRunner] = {}
        self._held: set[int] = set()
        self.draining = False
        metrics.unfinished.labels("queued").set_function(lambda: len(self._queued))
        metrics.unfinished.labels("running").set_function(lambda: len(self._running))

    def begin(self) -> None:
        """Starts the restores that the last service left unfinished."""
        with self._changed:
            self._prune()
            for id in self._queued:
                self._state.update(id, lambda restore: setattr(restore, "state", pb.STATE_QUEUED))
            self._start_queued()

    def find(self, name: str) -> Record:
        if not (record := self._state.named(name)):
            raise ServiceError(StatusCode.NOT_FOUND, f"there is no restore {name!r}")
        return record

    @contextmanager
    def hold(self, name: str) -> Iterator[Record]:
        """Reserves an ended restore for one caller to roll back or delete. Meanwhile it is not pruned."""
        with self._changed:
            record = self.find(name)
            if not messages.has_ended(record.restore):
                raise ServiceError(StatusCode.FAILED_PRECONDITION, f"{name} has not ended: cancel it first")
            self._check_free(record)
            self._held.add(record.id)
        try:
            yield record
        finally:
            with self._changed:
                self._held.remove(record.id)

    def _check_free(self, record: Record) -> None:
        if record.id in self._held:
            message = f"{record.restore.name} is being rolled back or deleted"
            raise ServiceError(StatusCode.FAILED_PRECONDITION, message)

    def started_by(self, request: pb.StartRestoreRequest, rerun: bool) -> Record | None:
        """Returns the restore that the same request has started before, or None if one is to start."""
        found = self._state.named(request.name)
        if not found or (rerun and _may_rerun(found.restore, request)):
            return None
        _check_same(found, request)
        return found

    def add(self, new: Record, rerun: bool) -> pb.Restore:
        with self._changed:
            if found := self.started_by(new.request, rerun):  # Another call was quicker.
                return found.restore
            if earlier := self._state.named(new.restore.name):
                self._check_free(earlier)
            if self.draining:
                raise ServiceError(StatusCode.UNAVAILABLE, "the service is stopping")
            if len(self._queued) >= MAX_QUEUED:
                raise ServiceError(StatusCode.RESOURCE_EXHAUSTED, f"{MAX_QUEUED:,} restores are waiting")
            new.restore.state = pb.STATE_QUEUED
            new.restore.create_time.GetCurrentTime()
            self._queued.append(self._state.add(new.request, new.restore, earlier))
            log.info("restore queued", extra={"restore": new.restore.name, "owner": new.restore.owner})
            self._start_queued()
        return new.restore

    def cancel(self, name: str) -> pb.Restore:
        """Cancels a restore. One that has begun runs once more, to give each item its result."""
        with self._changed:
            id, _, restore = self.find(name)
            if messages.has_ended(restore):
                return restore
            if runner := self._running.get(id):
                runner.cancel()  # The writes stop first, whatever becomes of the saving.
            unstarted = id in self._queued and not messages.has_begun(restore)
            end = partial(mark_ended, state=pb.STATE_CANCELLED) if unstarted else None
            restore = self._state.cancel(id, end)
            if unstarted and messages.has_ended(restore):
                self._queued.remove(id)
                report_end(restore, self._metrics)
                self._prune()
            self._start_queued()
            return restore

    def drain(self, is_overdue: Callable[[], bool]) -> None:
        """Waits for the running restores until `is_overdue` is true, and then suspends the rest."""
        with self._changed:
            self.draining = True
            while self._running and not is_overdue():
                self._changed.wait(0.1)
            for runner in self._running.values():
                runner.suspend()
            self._changed.wait_for(lambda: not self._running, WIND_DOWN)

    def _prune(self) -> None:
        with suppress(sqlite3.Error):  # On a full disk, the next restore to end tries again.
            self._state.prune(self._settings.keep, self._held)

    def _start_queued(self) -> None:
        """Starts queued restores up to the limit. A cancelled one has little to do, so it never waits."""
        for id in [] if self.draining else list(self._queued):
            record = self._state.get(id)
            assert record
            if len(self._running) < self._settings.max_restores or record.restore.cancel_requested:
                self._queued.remove(id)
                runner = self._running[id] = RestoreRunner(record, self._state, self._registry, self._metrics)
                Thread(target=self._run, args=(id, runner), daemon=True).start()

    def _run(self, id: int, runner: RestoreRunner) -> None:
        try:
            runner.run()
        finally:
            with self._changed:
                del self._running[id]
                self._changed.notify_all()
                self._start_queued()
                self._prune()
            gc.collect()  # A run's parts refer to each other, and hold an index of the whole backup.


def normalize_request(received: pb.StartRestoreRequest, registry: Registry) -> pb.StartRestoreRequest:
    """Checks a request, and returns it as it is stored and compared, with its defaults filled in."""
    if not received.name:
        raise RestowError("give the restore a name")
    if not (received.backup or received.schedule):
        raise RestowError("name a backup or a schedule")
    if received.max_age.ToNanoseconds() < 0:
        raise RestowError("the maximum age cannot be negative")
    if len(received.owner) > MAX_OWNER:
        raise RestowError(f"the owner may have {MAX_OWNER:,} characters")
    if received.backup:
        checked_name(received.backup)
    if received.HasField("volumes"):
        messages.unpack_volumes(received.volumes)  # So that the caller hears of a mistake at once.
    request = pb.StartRestoreRequest()
    request.CopyFrom(received)
    request.store, request.cluster = (
        registry.store_name(received.store),
        registry.cluster_name(received.cluster),
    )
    request.spec = messages.pack_spec(_spec_of(received))
    request.preview_only = request.rerun = request.find_name = False
    return request


def _spec_of(request: pb.StartRestoreRequest) -> RestoreSpec:
    spec = messages.unpack_spec(request.spec)
    if spec.name not in ("", request.name):
        raise RestowError(f"the request is called {request.name!r}, but its spec {spec.name!r}")
    if spec.rules or spec.profiles:  # So that the caller hears of a mistake in one at once.
        ItemTransformer(RestoreSpec(rules=spec.rules, profiles=spec.profiles))
    return validate(RestoreSpec, {"name": checked_name(request.name)}, "").over(spec)


def resolve_backup(request: pb.StartRestoreRequest, registry: Registry) -> Record:
    """Returns a new record with its backup chosen, so that a schedule's later backups change nothing."""
    max_age = request.max_age.ToNanoseconds() / 1e9 if request.HasField("max_age") else None
    with backend_errors():
        store = registry.store(request.store)
        if not request.schedule:
            backup = store.backup(request.backup, max_age=max_age)
        else:
            partial = request.allow_partially_failed
            backup = store.latest(request.schedule, allow_partially_failed=partial, max_age=max_age)
        if request.backup not in ("", backup.name):
            raise RestowError(f"the backup of {request.schedule} is now {backup.name}, not {request.backup}")
    restore = pb.Restore(
        name=request.name,
        owner=request.owner,
        store=request.store,
        cluster=request.cluster,
        backup=backup.name,
        dry_run=request.dry_run,
        summary=pb.Summary(warnings=[*messages.pack_warnings(backup.warnings), *request.warnings]),
    )
    return Record(0, request, restore)


def _may_rerun(restore: pb.Restore, request: pb.StartRestoreRequest) -> bool:
    """Tells whether the request may replace an incomplete restore. A dry run never may."""
    is_same = (restore.owner, restore.cluster) == (request.owner, request.cluster)
    is_incomplete = messages.has_ended(restore) and restore.state != pb.STATE_COMPLETED
    return is_same and is_incomplete and not request.dry_run


def _check_same(found: Record, request: pb.StartRestoreRequest) -> None:
    then, now = (_fields(each, found.restore.backup) for each in (found.request, request))
    if differing := [name for name in then if then[name] != now[name]]:
        message = f"there is a restore {request.name!r} already, with another {' and '.join(differing)}"
        raise ServiceError(StatusCode.ALREADY_EXISTS, message)


def _fields(request: pb.StartRestoreRequest, backup: str) -> dict[str, object]:
    fields = {field.name: getattr(request, field.name) for field in request.DESCRIPTOR.fields}
    return fields | {"backup": request.backup or backup, "spec": loads(request.spec.encode())}


def rollback_keywords(request: pb.RollbackRequest) -> dict[str, Any]:
    """Checks a request, and returns the fields that it sets as keywords of `restow.rollback`."""
    keywords = {field.name: value for field, value in request.ListFields() if field.name != "name"}
    options: dict[str, Any] = {"allow": tuple(request.allow)}
    if request.HasField("resource_timeout"):
        options["resource_timeout"] = request.resource_timeout.ToNanoseconds() / 1e9
    spec = validate(RestoreSpec, options, "")
    return keywords | {name: getattr(spec, name) for name in options}


def roll_back(state: State, registry: Registry, record: Record | None, **keywords: Any) -> Summary:
    """Rolls a stored restore back, in the cluster that it went into."""
    if not (record and histories(folder := state.undo_dir(record.id))):
        raise RestowError("the service has no record that the restore wrote anything")
    connection = registry.cluster(record.restore.cluster)
    keywords |= {"undo_dir": folder, "share_journal": False}
    return restow.rollback(record.restore.name, connection=connection, **keywords)
