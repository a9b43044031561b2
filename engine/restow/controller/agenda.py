"""Which Restores to look at, and when."""

from threading import Condition
from time import monotonic


class Agenda:
    """A name is on it once, at its earliest time, and is with one worker at most."""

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
        """Waits for a name, which must be given back with `done`. None once it is closed."""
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
