"""Commits one restore's results in batches, so that its scheduler never waits for the disk."""

import logging
import sqlite3
from collections.abc import Callable
from threading import Event, Lock, Thread

from restow.model.result import Result
from restow.service.messages import pack_result
from restow.service.metrics import Metrics
from restow.service.state import State
from restow.v1 import restow_pb2 as pb

log = logging.getLogger("restow")

INTERVAL = 0.05
AFTER_FAULT = 1.0


class Journal:
    def __init__(self, state: State, id: int, metrics: Metrics, give_up: Event) -> None:
        self._state, self._id, self._metrics, self._give_up = state, id, metrics, give_up
        self._pending: list[pb.Result] = []
        self._committing, self._closed = Lock(), Event()
        Thread(target=self._keep_up, daemon=True).start()

    def add(self, result: Result) -> None:
        self._pending.append(pack_result(result))

    def commit(self, change: Callable[[pb.Restore], None] | None = None) -> pb.Restore | None:
        """Outlasts a full disk. None if the service is stopped first; the next one does that work again."""
        with self._committing:
            batch = self._pending[:]
            while not (restore := self._try(change, batch)):
                if self._give_up.wait(AFTER_FAULT):
                    return None
            del self._pending[: len(batch)]
        for result in batch:
            self._metrics.items.labels(result.outcome).inc()
        return restore

    def close(self) -> None:
        self._closed.set()
        if self._pending:
            self.commit()

    def _try(self, change: Callable[[pb.Restore], None] | None, batch: list[pb.Result]) -> pb.Restore | None:
        try:
            return self._state.update(self._id, change, batch)
        except sqlite3.Error as error:
            log.error("cannot save results", extra={"error": str(error)})
            return None

    def _keep_up(self) -> None:
        while not self._closed.wait(INTERVAL):
            if self._pending:
                self.commit()
