"""The Lease that stands for a drill from before its first write until all that it made has gone.

A running drill renews its Lease. Clocks differ, so a drill counts as killed once another has watched its
Lease stay unchanged.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from secrets import token_hex
from threading import Event, Thread

from restow import kinds
from restow.kinds.paths import dig
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.kube.reader import Live
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.nodeagent.sources import APIS
from restow.velero.restore import label_value

SILENCE = 20.0  # Seconds.
NAMESPACE = "default"  # Every cluster has it.
_LEASES = APIS["leases.coordination.k8s.io"]
_KEEP, _VELERO_NAMESPACE = "restow.io/keep", "restow.io/velero-namespace"


def new_name() -> str:
    return f"drill-{token_hex(3)}"


def scratch_namespace(drill: str, namespace: str) -> str:
    return label_value(f"{drill}-{namespace}")


class DrillLease(Live):
    """A drill's Lease, as it was read."""

    @property
    def drill(self) -> str:
        return self.ref.name.removeprefix("restow-")

    @property
    def is_kept(self) -> bool:
        return bool(dig(self.body, "metadata", "annotations", _KEEP))

    @property
    def velero_namespace(self) -> str:
        return str(dig(self.body, "metadata", "annotations", _VELERO_NAMESPACE) or "")

    def precedes(self, obj: Obj) -> bool:
        """Tells whether an object was made after the drill began. No older one can be the drill's."""
        return bool(obj["metadata"]["creationTimestamp"] >= self.body["metadata"]["creationTimestamp"])


def leases(client: Client) -> list[DrillLease]:
    found = (DrillLease.of(_LEASES, each) for each in client.list(_LEASES, NAMESPACE, kinds.DRILL))
    return [each for each in found if re.fullmatch("drill-[0-9a-f]{6}", each.drill)]


@contextmanager
def held(client: Client, drill: str, velero_namespace: str, keep: bool) -> Iterator[DrillLease]:
    """Creates a drill's Lease, and renews it until the block ends."""
    metadata = {
        "name": f"restow-{drill}",
        "labels": {kinds.DRILL: drill, kinds.EXCLUDE_FROM_BACKUP: "true"},
        "annotations": {_VELERO_NAMESPACE: velero_namespace} | ({_KEEP: "true"} if keep else {}),
    }
    try:
        created = client.request("POST", _LEASES.path(NAMESPACE), {"metadata": metadata}).body
    except ApiError as error:
        raise RestowError(f"nothing was written, as the drill's Lease cannot be: {error}") from error
    lease, stop = DrillLease.of(_LEASES, created), Event()
    Thread(target=_renew, args=(client, lease, stop), daemon=True).start()
    try:
        yield lease
    finally:
        stop.set()


def _renew(client: Client, lease: DrillLease, stop: Event) -> None:
    while not stop.wait(SILENCE / 10):
        with suppress(ApiError, RestowError):
            patch = {"spec": {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}}
            client.request_once("PATCH", lease.path, patch, timeout=SILENCE / 4)


def abandoned(client: Client, seen: list[DrillLease], cancel: Event) -> list[DrillLease]:
    """Returns those of the Leases that nobody renews. Finding out takes SILENCE."""
    if not seen or cancel.wait(SILENCE):
        return []
    return [each for each in leases(client) if any(each.preconditions == old.preconditions for old in seen)]
