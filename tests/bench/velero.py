"""A Velero binary as a peer: its server, beside a MinIO, with its rate limit lifted."""

import json
import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bench.floors import stopwatch
from support import objects as o
from support.clusters import eventually
from support.minio import started_minio

CONFINE = "unshare -rn sh -c 'ip link set lo up && make bench ARGS=...'"


def check_confined():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit(
            f"Velero's server opens port 8080 on every interface. Give it loopback alone: {CONFINE}"
        )


def restore(binary, plugins, backup, cluster, far):
    """The seconds from a Restore's creation to its completion. Velero reaches the cluster as `far`."""
    with contextmanager(started_minio)() as minio, tempfile.TemporaryDirectory() as scratch:
        _install(binary, backup, cluster, minio)
        with _server(binary, plugins, far, minio, Path(scratch)):
            eventually(lambda: cluster.get("backups.velero.io", "velero", "bench"), 180)
            with stopwatch() as watch:
                cluster.create(
                    o.obj("velero.io/v1", "Restore", "bench", spec={"backupName": "bench"}), "velero"
                )
                status = eventually(lambda: _ended(cluster), 3600, pause=0.5)
    assert status["phase"] == "Completed", status
    return watch.seconds


def _ended(cluster):
    status = cluster.get("restores.velero.io", "velero", "bench").get("status", {})
    return status.get("phase") in ("Completed", "PartiallyFailed", "Failed", "FailedValidation") and status


def _install(binary, backup, cluster, minio):
    listing = subprocess.check_output(
        [binary, "install", "--crds-only", "--dry-run", "-o", "json", "--kubeconfig", cluster.kubeconfig]
    )
    for definition in json.loads(listing)["items"]:
        cluster.create(definition)
    eventually(lambda: cluster.call("GET", "/apis/velero.io/v1/backupstoragelocations")[0] == 200)
    for obj in (*minio.location("bench", default=True, backupSyncPeriod="2s"), o.workload(name="velero")):
        cluster.create(obj, "velero")
    status = {"phase": "Completed", "version": 1, "formatVersion": "1.1.0"}
    manifest = o.obj("velero.io/v1", "Backup", "bench", namespace="velero", spec={}, status=status)
    minio.client("bench").put("backups/bench/bench.tar.gz", backup.read_bytes())
    minio.client("bench").put("backups/bench/velero-backup.json", json.dumps(manifest).encode())


@contextmanager
def _server(binary, plugins, cluster, minio, scratch):
    environment = {
        "PATH": os.defpath,
        "VELERO_NAMESPACE": "velero",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_SHARED_CREDENTIALS_FILE": minio.credentials_file,
        **dict.fromkeys(("HOME", "TMPDIR", "VELERO_SCRATCH_DIR"), scratch),
    }
    flags = [
        f"--kubeconfig={cluster.kubeconfig}",
        f"--plugin-dir={plugins}",
        "--client-qps=100000",
        "--client-burst=100000",
        "--metrics-address=127.0.0.1:0",
        "--profiler-address=127.0.0.1:0",
    ]
    with subprocess.Popen(
        [binary, "server", *flags], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            yield
        finally:
            server.terminate()
