"""Removes what killed drills have left, while another drill runs."""

from collections.abc import Iterator
from threading import Event, Thread

from restow.drills.leases import DrillLease, abandoned
from restow.drills.removal import LEFT, remove
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.result import Notice


class Sweep:
    """Frees the killed drills' room at once, on a thread that does not hold up the end of the process."""

    def __init__(self, client: Client, earlier: list[DrillLease], cancel: Event) -> None:
        self._client, self._earlier, self._cancel = client, earlier, cancel
        self._swept: list[tuple[DrillLease, list[Notice]]] = []
        self._remarks = [
            f"An earlier drill was kept. To remove it: restow drill --remove {each.drill}"
            for each in earlier
            if each.is_kept
        ]
        self._thread = Thread(target=self._free_their_room, daemon=True)
        self._thread.start()

    def finish(self) -> Iterator[str]:
        """Removes their CRDs and classes, which this drill may have used. Yields what became of each."""
        while self._thread.is_alive() and not self._cancel.is_set():
            self._thread.join(0.1)
        yield from self._remarks
        for lease, notes in () if self._cancel.is_set() else self._swept:
            notes = notes if LEFT in dict(notes) else [*dict.fromkeys(notes + remove(self._client, lease))]
            if LEFT not in dict(notes):
                yield f"What the unfinished {lease.drill} had left was removed."
            yield from (f"Of the unfinished {lease.drill}, {text}." for _, text in notes)

    def _free_their_room(self) -> None:
        suspects = [each for each in self._earlier if not each.is_kept]
        try:
            for lease in abandoned(self._client, suspects, self._cancel):
                self._swept.append((lease, remove(self._client, lease, wholly=False)))
        except (ApiError, RestowError) as error:
            self._remarks.append(f"Earlier drills may have left something: {error}")
