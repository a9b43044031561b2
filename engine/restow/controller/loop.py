"""Runs the controller's threads: one watches, one holds the Lease, and a few reconcile."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from threading import Condition, Event, Thread
from time import monotonic
from typing import Self

from restow.controller.election import Election
from restow.controller.job_template import JobOptions
from restow.controller.jobs import JobReconciler, Jobs, restore_of
from restow.controller.reconciler import Reconciler, is_in_progress, is_settled
from restow.controller.specs import JOBS, VeleroObjects
from restow.kube import client as kube
from restow.kube.errors import ApiError
from restow.kube.jobs import is_terminating
from restow.kube.watch import watch
from restow.model.errors import RestowError
from restow.model.spec import Connection, RestoreSpec
from restow.service import Client, probes
from restow.service.addresses import Address
from restow.service.logs import current_restore
from restow.velero.restore import RESTORES

log = logging.getLogger("restow")

WORKERS = 4
POLL = 0.5  # Seconds between two looks at a running restore, and so between two patches of its progress.
MAX_BACKOFF = 10.0  # After faults.
RESYNC_EVERY = 600.0
RESYNC = ""  # In the queue, in place of a name: look at everything.
ADMIT = "/"  # Likewise: start the Jobs that there is room for.


class Controller:
    """Watches and reconciles Restores for as long as its `with` block lasts."""

    health_address: Address | None = None

    def __init__(
        self,
        connection: Connection,
        service: Client,
        *,
        namespace: str = "velero",
        cluster: str = "",
        lease_duration: float = 15.0,
        health: str = "",
        jobs: JobOptions | None = None,
        defaults: RestoreSpec | None = None,
    ) -> None:
        self._stop, self._queue, self._health = Event(), WorkQueue(), health
        self._client = kube.Client(connection, self._stop)
        self._namespace = namespace
        parts = VeleroObjects(self._client, namespace), service, cluster
        self._jobs = Jobs(self._client, namespace, cluster, jobs) if jobs else None
        self._reconciler = JobReconciler(*parts, self._jobs) if self._jobs else Reconciler(*parts, defaults)
        self.election = Election(self._client, namespace, lease_duration)
        self._backoff: dict[str, float] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(closing(self._client))
            self._elector = _start(lambda: self.election.run(self._stop, lambda: self._queue.add(RESYNC)))
            self._workers = [_start(self._work) for _ in range(WORKERS)]
            watches = [self._watch, self._watch_jobs] if self._jobs else [self._watch]
            self._threads = [self._elector, *self._workers, *map(_start, watches)]
            stack.callback(self._shut_down)
            if self._health:
                faults = {"/healthz": self._health_fault, "/readyz": lambda: self.election.fault}
                pages = {path: probes.probe(fault) for path, fault in faults.items()}
                self.health_address = stack.enter_context(probes.serving(self._health, pages))
            fields = {"namespace": self._namespace, "health": str(self.health_address or "")}
            log.info("watching", extra=fields)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _health_fault(self) -> str:
        return "" if all(thread.is_alive() for thread in self._threads) else "a thread has died"

    def _shut_down(self) -> None:
        """Stops the threads and resigns. Restores go on in the service, and the next leader reports them."""
        self._stop.set()
        self._queue.close()
        deadline = monotonic() + 5
        for thread in (self._elector, *self._workers):
            thread.join(max(0, deadline - monotonic()))
        self.election.resign()

    def _watch(self) -> None:
        for event, restore in watch(self._client, RESTORES, self._namespace, self._stop):
            may_free_a_job = self._jobs and event == "MODIFIED"
            if event == "DELETED" or may_free_a_job or not is_settled(restore):
                # Our own patches come back as events, and must not set the pace.
                polled = is_in_progress(restore) and not is_terminating(restore)
                self._queue.add(restore["metadata"]["name"], POLL if polled else 0)

    def _watch_jobs(self) -> None:
        for _, job in watch(self._client, JOBS, self._namespace, self._stop):
            if name := restore_of(job):
                self._queue.add(name)
                self._queue.add(ADMIT, POLL)  # One list serves a burst of events.

    def _work(self) -> None:
        while (name := self._queue.take()) is not None:
            current_restore.set("" if name == ADMIT else name)
            if self.election.leading and (pause := self._attempt(name)) is not None:
                self._queue.add(name, pause)
            self._queue.done(name)

    def _attempt(self, name: str) -> float | None:
        """Reconciles, and returns the delay until the next attempt, if one is needed."""
        try:
            pause = self._handle(name)
        except Exception as error:
            if isinstance(error, ApiError) and error.status == 409:  # The object has changed meanwhile.
                return 0.1
            expected = isinstance(error, ApiError | RestowError)
            log.warning("will try again", extra={"error": str(error)}, exc_info=not expected)
            pause = self._backoff[name] = min(2 * self._backoff.get(name, 0.125), MAX_BACKOFF)
        else:
            self._backoff.pop(name, None)
        return pause

    def _handle(self, name: str) -> float | None:
        if name == RESYNC:
            return self._resync()
        if name == ADMIT and self._jobs:
            self._jobs.admit()
            return None
        return None if self._reconciler.reconcile(name) else POLL

    def _resync(self) -> float:
        """Queues the Restores that came while another replica led, and the runs of deleted ones."""
        restores = {obj["metadata"]["name"]: obj for obj in self._client.list(RESTORES, self._namespace)}
        for name, restore in restores.items():
            if not is_settled(restore):
                self._queue.add(name)
        for name in self._reconciler.runs():
            if name not in restores:
                self._queue.add(name)
        if self._jobs:
            for name in (*self._jobs.restores(), ADMIT):
                self._queue.add(name)
        return RESYNC_EVERY


def _start(work: Callable[[], None]) -> Thread:
    thread = Thread(target=work, daemon=True)
    thread.start()
    return thread


class WorkQueue:
    """Queues the Restores to reconcile. Each is in it once, and at most one worker has it."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._due: dict[str, float] = {}
        self._taken: set[str] = set()
        self._closed = False

    def add(self, name: str, delay: float = 0) -> None:
        with self._changed:
            when = monotonic() + delay
            self._due[name] = min(when, self._due.get(name, when))
            self._changed.notify_all()

    def take(self) -> str | None:
        """Waits for a name, which must be given back with `done`. Returns None once the queue is closed."""
        with self._changed:
            while not self._closed:
                name = min(self._due.keys() - self._taken, key=self._due.__getitem__, default=None)
                if name is not None and self._due[name] <= monotonic():
                    del self._due[name]
                    self._taken.add(name)
                    return name
                self._changed.wait(None if name is None else self._due[name] - monotonic())
        return None

    def done(self, name: str) -> None:
        with self._changed:
            self._taken.discard(name)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
