"""Writes a backup's folder as Velero lays it out in a store."""

import gzip
import json
from datetime import UTC, datetime, timedelta

from support.backups import write_backup

SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "1"}}


def write_stored(store, name, objects=(SETTINGS,), namespace="shop", sidecars=None, spec=None, **facts):
    """`facts` are the schedule, the age in hours, and fields of the status."""
    folder = store / "backups" / name
    folder.mkdir(parents=True)
    write_backup(folder / f"{name}.tar.gz", objects, namespace)
    started = datetime.now(UTC) - timedelta(hours=facts.pop("age", 1))
    labels = {"velero.io/schedule-name": schedule} if (schedule := facts.pop("schedule", "")) else {}
    manifest = {
        "apiVersion": "velero.io/v1",
        "kind": "Backup",
        "metadata": {"name": name, "namespace": "velero", "uid": f"uid-of-{name}", "labels": labels},
        "spec": {"ttl": "720h0m0s", "storageLocation": "default", **(spec or {})},
        "status": {
            "phase": "Completed",
            "startTimestamp": f"{started:%Y-%m-%dT%H:%M:%SZ}",
            "expiration": f"{started + timedelta(days=30):%Y-%m-%dT%H:%M:%SZ}",
            "progress": {"itemsBackedUp": len(objects)},
            **facts,
        },
    }
    (folder / "velero-backup.json").write_text(json.dumps(manifest))
    for sidecar, records in (sidecars or {}).items():
        (folder / f"{name}-{sidecar}.json.gz").write_bytes(gzip.compress(json.dumps(records).encode()))
    return folder


def unzipped(data):
    return json.loads(gzip.decompress(data))
