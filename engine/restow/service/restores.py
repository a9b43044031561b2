"""Queues restores and runs a few at a time."""

import gc
import logging
from collections.abc import Callable
from threading import Condition, Thread

from grpc import StatusCode

from restow.service import messages
from restow.service.errors import ServiceError
from restow.service.job import Job, mark_ended, tell_of_end
from restow.service.metrics import Metrics
from restow.service.places import Places
from restow.service.requests import check_same
from restow.service.settings import Settings
from restow.service.state import Record, State
from restow.v1 import restow_pb2 as pb

log = logging.getLogger("restow")

MAX_QUEUED = 1_000
WIND_DOWN = 8.0  # Seconds for suspended restores to hear back from the requests that they have made.


class Restores:
    def __init__(self, settings: Settings, state: State, places: Places, metrics: Metrics) -> None:
        self._settings, self._state, self._places, self._metrics = settings, state, places, metrics
        self._changed = Condition()
        self._queued = [record.id for record in state.unfinished()]
        self._running: dict[int, Job] = {}
        self.draining = False
        metrics.unfinished.labels("queued").set_function(lambda: len(self._queued))
        metrics.unfinished.labels("running").set_function(lambda: len(self._running))

    def begin(self) -> None:
        """Takes up what the last service left."""
        with self._changed:
            self._state.prune(self._settings.keep)
            for id in self._queued:
                self._state.update(id, lambda restore: setattr(restore, "state", pb.STATE_QUEUED))
            self._fill()

    def find(self, name: str) -> Record:
        if not (record := self._state.named(name)):
            raise ServiceError(StatusCode.NOT_FOUND, f"there is no restore {name!r}")
        return record

    def add(self, new: Record) -> pb.Restore:
        with self._changed:
            if found := self._state.named(new.restore.name):  # Another call was quicker.
                check_same(found, new.request)
                return found.restore
            if self.draining:
                raise ServiceError(StatusCode.UNAVAILABLE, "the service is stopping")
            if len(self._queued) >= MAX_QUEUED:
                raise ServiceError(StatusCode.RESOURCE_EXHAUSTED, f"{MAX_QUEUED:,} restores are waiting")
            new.restore.state = pb.STATE_QUEUED
            new.restore.create_time.GetCurrentTime()
            self._queued.append(self._state.add(new.request, new.restore).id)
            log.info("restore queued", extra={"restore": new.restore.name, "owner": new.restore.owner})
            self._fill()
        return new.restore

    def cancel(self, name: str) -> pb.Restore:
        """One that has begun must run once more, to give each item its result."""
        with self._changed:
            id, _, restore = self.find(name)
            unstarted = id in self._queued and not messages.has_begun(restore)

            def request(restore: pb.Restore) -> None:
                restore.cancel_requested |= not messages.has_ended(restore)
                if unstarted:
                    mark_ended(restore, pb.STATE_CANCELLED)

            restore = self._state.update(id, request)
            if unstarted:
                self._queued.remove(id)
                tell_of_end(restore, self._metrics)
                self._state.prune(self._settings.keep)
            elif job := self._running.get(id):
                job.cancel()
            self._fill()
            return restore

    def drain(self, enough: Callable[[], bool]) -> None:
        """Lets the running ones end until that has taken long enough, and suspends the rest."""
        with self._changed:
            self.draining = True
            while self._running and not enough():
                self._changed.wait(0.1)
            for job in self._running.values():
                job.suspend()
            self._changed.wait_for(lambda: not self._running, WIND_DOWN)

    def _fill(self) -> None:
        """A cancelled one has next to nothing left to do, so it does not wait for its turn."""
        for id in [] if self.draining else list(self._queued):
            record = self._state.get(id)
            assert record
            if len(self._running) < self._settings.max_restores or record.restore.cancel_requested:
                self._queued.remove(id)
                job = self._running[id] = Job(record, self._state, self._places, self._metrics)
                Thread(target=self._run, args=(id, job), daemon=True).start()

    def _run(self, id: int, job: Job) -> None:
        try:
            job.run()
        finally:
            with self._changed:
                del self._running[id]
                self._changed.notify_all()
                self._fill()
                self._state.prune(self._settings.keep)
            gc.collect()  # A run's parts refer to each other, and hold an index of the whole backup.
