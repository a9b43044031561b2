"""Removes what killed drills have left, while another drill runs."""

from collections.abc import Iterator
from threading import Event, Thread

from restow.drills.leases import DrillLease, abandoned
from restow.drills.removal import LEFT, remove
from restow.kube.client import Client
from restow.kube.errors import ApiError


class Sweep:
    """Works on a thread that does not hold up the end of the process."""

    def __init__(self, client: Client, earlier: list[DrillLease], cancel: Event) -> None:
        self._client, self._earlier, self._cancel = client, earlier, cancel
        self._remarks: list[str] = []
        self._thread = Thread(target=lambda: self._remarks.extend(self._sweep()), daemon=True)
        self._thread.start()

    def remarks(self) -> list[str]:
        """Waits for the end, unless the drill is cancelled, and returns what became of the earlier drills."""
        while self._thread.is_alive() and not self._cancel.is_set():
            self._thread.join(0.1)
        return [*self._remarks]

    def _sweep(self) -> Iterator[str]:
        for kept in (each for each in self._earlier if each.is_kept):
            yield f"An earlier drill was kept. To remove it: restow drill --remove {kept.drill}"
        suspects = [each for each in self._earlier if not each.is_kept]
        try:
            for lease in abandoned(self._client, suspects, self._cancel):
                if LEFT not in dict(notes := remove(self._client, lease)):
                    yield f"What the unfinished {lease.drill} had left was removed."
                yield from (f"Of the unfinished {lease.drill}, {text}." for _, text in notes)
        except ApiError as error:
            yield f"Earlier drills may have left something: {error}"
