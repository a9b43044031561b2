"""Finds the containers that fail just after their start. Without a probe, they count as ready until then."""

from collections.abc import Collection, Iterator
from threading import Event
from time import monotonic

from restow import kinds
from restow.kinds.paths import dig, find
from restow.kube.jobs import is_terminating
from restow.kube.reader import Reader
from restow.model.objects import Obj, Ref

STEADY = 5.0  # Seconds for which the application must stay up.


class CrashWatch:
    """Compares the containers with how they were when the application became ready. Raises ApiError."""

    def __init__(self, reader: Reader, namespaces: Collection[str]) -> None:
        self._reader, self._namespaces = reader, namespaces
        self._restarts = {(pod, status["name"]): status["restartCount"] for pod, status in self._statuses()}
        self.containers = len(self._restarts)
        self._until = monotonic() + STEADY

    def crashed(self, cancel: Event) -> dict[Ref, str]:
        """Waits out the rest of STEADY, and returns each Pod with a container that has failed since."""
        if self._restarts:
            cancel.wait(self._until - monotonic())
        return {
            pod: status["name"]
            for pod, status in self._statuses()
            if status["restartCount"] > self._restarts.get((pod, status["name"]), 0)
            or dig(status, "state", "terminated", "exitCode")
            or dig(status, "state", "waiting", "reason") == "CrashLoopBackOff"
        }

    def _statuses(self) -> Iterator[tuple[Ref, Obj]]:
        """Yields those of the Pods that are meant to keep running."""
        for namespace in self._namespaces:
            for pod in self._reader.objects_of(kinds.PODS, namespace):
                if pod["spec"].get("restartPolicy") == "Always" and not is_terminating(pod):
                    ref = Ref(kinds.PODS, namespace, pod["metadata"]["name"])
                    yield from ((ref, status) for status in find(pod, "status/containerStatuses/*"))
