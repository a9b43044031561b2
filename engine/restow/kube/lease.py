"""Takes and renews a Lease, by client-go's rules."""

from collections.abc import Callable
from datetime import UTC, datetime
from math import ceil
from time import monotonic

from restow.kinds.apis import Api
from restow.kube.client import Reply
from restow.kube.errors import tolerating
from restow.model.objects import Obj

LEASES = Api("leases.coordination.k8s.io", "coordination.k8s.io/v1", "Lease", namespaced=True)


class Lease:
    """One Lease. Clocks differ, so it counts as expired when we have seen it unchanged for its duration."""

    def __init__(
        self,
        send: Callable[[str, str, Obj | None], Reply],
        namespace: str,
        name: str,
        identity: str,
        duration: float,
    ) -> None:
        self._send, self._namespace, self._name = send, namespace, name
        self._identity, self._duration = identity, duration
        self._path = LEASES.path(namespace, name)
        self._seen: tuple[Obj | None, float] = None, 0.0

    def read(self) -> Obj | None:
        with tolerating(404):
            return {"spec": {}} | self._send("GET", self._path, None).body
        return None

    def is_ours(self, lease: Obj | None) -> bool:
        return bool(lease and lease["spec"].get("holderIdentity") == self._identity)

    def acquire_or_renew(self, lease: Obj | None) -> bool:
        """Takes the Lease as it was read, unless another holds it. The status 409 means one was quicker."""
        old = lease["spec"] if lease else {}
        if old != self._seen[0]:
            self._seen = old, monotonic()
        holder, now = old.get("holderIdentity"), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec = old | {"renewTime": now, "leaseDurationSeconds": ceil(self._duration)}
        if holder != self._identity:
            if holder and monotonic() - self._seen[1] < old.get("leaseDurationSeconds", self._duration):
                return False
            transitions = old.get("leaseTransitions", 0) + bool(lease)
            spec |= {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        if lease:  # It has a resourceVersion, so of two such writes one fails.
            self._send("PUT", self._path, lease | {"spec": spec})
        else:
            self._send("POST", LEASES.path(self._namespace), {"metadata": {"name": self._name}, "spec": spec})
        return True

    def release(self) -> None:
        """Frees the Lease if it is ours, so that the next holder need not wait for it to expire."""
        if (lease := self.read()) and self.is_ours(lease):
            self._send("PUT", self._path, lease | {"spec": lease["spec"] | {"holderIdentity": ""}})

    def delete(self) -> None:
        """Deletes the Lease if it is ours."""
        if (lease := self.read()) and self.is_ours(lease):
            version = {"resourceVersion": lease["metadata"]["resourceVersion"]}
            self._send("DELETE", self._path, {"preconditions": version})
