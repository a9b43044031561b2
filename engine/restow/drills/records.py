"""The ConfigMap in which a drill records how it ended, for the service's metrics."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import time

from restow import kinds
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.result import Summary
from restow.model.spec import Connection
from restow.nodeagent.sources import APIS

_CONFIG_MAPS = APIS["configmaps"]
LABEL = "restow.io/drill-record"
# By the key of a record: the name of its metric, and what that means.
METRICS = {
    "ended": ("restow_drill_last_run_timestamp_seconds", "When the last drill ended."),
    "passed": ("restow_drill_last_run_passed", "Whether the last drill passed."),
    "lastSuccess": ("restow_drill_last_success_timestamp_seconds", "When a drill last passed."),
    "recoverySeconds": ("restow_drill_recovery_seconds", "Its time until the application was ready."),
}


def write_record(client: Client, namespace: str, name: str, summary: Summary | None) -> None:
    """Records the drill. One that has failed leaves the figures of the last success as they are."""
    figures = {"ended": time(), "passed": 0}
    if summary and summary.drill and not summary.exit_status:
        figures |= {
            "passed": 1,
            "lastSuccess": time(),
            "recoverySeconds": summary.drill.recovery_seconds or 0,
        }
    metadata = {
        "name": f"restow-drill-record-{name}",
        "labels": {LABEL: name, kinds.EXCLUDE_FROM_BACKUP: "true"},
    }
    record = {"metadata": metadata, "data": {key: f"{value:.1f}" for key, value in figures.items()}}
    path = _CONFIG_MAPS.path(namespace)
    try:
        client.request("PATCH", f"{path}/{metadata['name']}", record)
    except ApiError as error:
        if error.status != 404:
            raise
        client.request("POST", path, record)


@contextmanager
def recording_errors(connection: Connection, namespace: str, name: str) -> Iterator[None]:
    """Records a drill that cannot start, as with a backup that is too old, as one that has failed."""
    try:
        yield
    except RestowError:
        if name:
            with suppress(ApiError, RestowError), closing(Client(connection)) as client:
                write_record(client, namespace, name, None)
        raise


def recorded(client: Client, namespace: str) -> Iterator[tuple[str, str, float]]:
    """Yields each figure with its key and the name of its drill."""
    for record in client.list(_CONFIG_MAPS, namespace, LABEL):
        for key in METRICS.keys() & record.get("data", {}).keys():
            with suppress(ValueError):
                yield key, record["metadata"]["labels"][LABEL], float(record["data"][key])
