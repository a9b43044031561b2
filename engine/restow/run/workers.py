"""A bounded pool for the I/O of a restore."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")


class Workers(Generic[T]):
    """Runs `work` on each thing submitted, and hands the thing back. With no threads, it runs inline.

    The threads are daemons, unlike an executor's, so a request that hangs cannot keep an interrupted
    process alive.
    """

    def __init__(self, count: int, work: Callable[[T], None]) -> None:
        self._count, self._work = count, work
        self._todo: SimpleQueue[T | None] = SimpleQueue()
        self._done: SimpleQueue[T] = SimpleQueue()
        self._threads, self._room = 0, max(1, 2 * count)
        self.busy = 0

    @property
    def full(self) -> bool:
        """A short queue keeps the threads fed while the scheduler is at work."""
        return self.busy >= self._room

    def submit(self, thing: T) -> None:
        self.busy += 1
        if not self._count:
            self._work(thing)
            self._done.put(thing)
            return
        self._todo.put(thing)
        if self._threads < min(self._count, self.busy):
            self._threads += 1
            Thread(target=self._serve, daemon=True).start()

    def collect(self, timeout: float) -> T | None:
        try:
            thing = self._done.get(timeout=timeout)
        except Empty:
            return None
        self.busy -= 1
        return thing

    def close(self) -> None:
        for _ in range(self._threads):
            self._todo.put(None)

    def _serve(self) -> None:
        while (thing := self._todo.get()) is not None:
            self._work(thing)
            self._done.put(thing)
