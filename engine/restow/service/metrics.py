"""Collects the service's Prometheus metrics."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from threading import Event, Thread

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from restow.drills.records import METRICS, recorded
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.result import Outcome
from restow.model.spec import Connection
from restow.service.settings import Registry, Settings

log = logging.getLogger("restow")

LIST_EVERY = 300.0  # Seconds. A listing reads the manifest of each backup.
_RESTORE_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 14400)
_CALL_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.items = Counter("restow_items", "Items of restores.", ["outcome"], registry=registry)
        self.restores = Counter("restow_restores", "Restores that have ended.", ["state"], registry=registry)
        self.unfinished = Gauge(
            "restow_unfinished_restores", "Restores at hand.", ["state"], registry=registry
        )
        self.restore_seconds = Histogram(
            "restow_restore_duration_seconds",
            "From start to end.",
            buckets=_RESTORE_SECONDS,
            registry=registry,
        )
        self.retries = Counter(
            "restow_retries", "Requests and restores tried again.", ["of"], registry=registry
        )
        self.calls = Counter("restow_calls", "gRPC calls.", ["method", "code"], registry=registry)
        self.call_seconds = Histogram(
            "restow_call_duration_seconds",
            "gRPC calls.",
            ["method"],
            buckets=_CALL_SECONDS,
            registry=registry,
        )
        self._last_backup = Gauge(
            "restow_backup_last_successful_timestamp_seconds",
            "When the schedule's newest Completed backup ended.",
            ["store", "schedule"],
            registry=registry,
        )
        self._store_up = Gauge(
            "restow_store_up", "Whether its last listing worked.", ["store"], registry=registry
        )
        self._drills = {
            key: Gauge(name, meaning, ["drill"], registry=registry)
            for key, (name, meaning) in METRICS.items()
        }
        self._schedules: dict[str, set[str]] = {}
        for outcome in Outcome:  # A series that starts above zero hides its first increase.
            self.items.labels(outcome.value)
        for of in ("request", "restore"):
            self.retries.labels(of)

    def page(self) -> tuple[int, bytes]:
        return 200, generate_latest(self._registry)

    @contextmanager
    def collecting(self, settings: Settings, registry: Registry) -> Iterator[None]:
        """Counts retried requests, and reads the stores and drills' records, while the block lasts."""
        stop, retries = Event(), logging.getLogger("restow.retries")

        def count(_: logging.LogRecord) -> bool:
            self.retries.labels("request").inc()
            return logging.getLogger("restow.requests").isEnabledFor(logging.DEBUG)  # Shown only with -vv.

        def poll(read: Callable[..., None], *arguments: object) -> None:
            while not stop.is_set():
                read(*arguments)
                stop.wait(LIST_EVERY)

        retries.setLevel(logging.DEBUG)
        retries.addFilter(count)
        for store in registry.stores:
            Thread(target=poll, args=(self._list_backups, registry, store), daemon=True).start()
        if (home := settings.velero_cluster) in settings.clusters.values():
            Thread(target=poll, args=(self._read_drills, home, settings.mover_namespace), daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            retries.removeFilter(count)

    def _read_drills(self, cluster: Connection, namespace: str) -> None:
        try:
            with closing(Client(cluster)) as client:
                figures = [*recorded(client, namespace)]
        except (ApiError, RestowError) as error:  # The old figures stay, and their age raises the alert.
            log.warning("cannot read the records of drills", extra={"error": str(error)})
            return
        for gauge in self._drills.values():
            gauge.clear()
        for key, drill, value in figures:
            self._drills[key].labels(drill).set(value)

    def _list_backups(self, registry: Registry, store: str) -> None:
        try:
            backups = registry.store(store).backups()
        except RestowError as error:
            log.warning("cannot list a store", extra={"store": store, "error": str(error)})
            self._store_up.labels(store).set(0)
            return
        newest: dict[str, float] = {}
        for backup in backups:
            time = backup.completed or backup.started
            if backup.schedule and backup.phase == "Completed" and time:
                newest[backup.schedule] = max(time.timestamp(), newest.get(backup.schedule, 0))
        for schedule in self._schedules.get(store, set()) - newest.keys():
            self._last_backup.remove(store, schedule)
        for schedule, timestamp in newest.items():
            self._last_backup.labels(store, schedule).set(timestamp)
        self._schedules[store] = set(newest)
        self._store_up.labels(store).set(1)
