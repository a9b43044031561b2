"""The least that each job can take: no selection, no actions, no results. Each returns seconds."""

import io
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import orjson
import urllib3
from isal import igzip

from support.backups import locate


@contextmanager
def stopwatch():
    watch, started = SimpleNamespace(), time.monotonic()
    yield watch
    watch.seconds = time.monotonic() - started


def _files(backup):
    """Each file's blocks, and its object unless it is a twin."""
    with io.BufferedReader(igzip.open(backup), 1 << 20) as stream:
        while any(header := stream.read(512)):
            size = int(header[124:135], 8)
            body = stream.read(size + -size % 512)
            wanted = header.startswith(b"resources/") and b"-preferredversion" not in header
            yield header + body, orjson.loads(body[:size]) if wanted else None


def offline(backup):
    """Inflates, parses and dumps each object once, and deflates."""
    with (
        stopwatch() as watch,
        tempfile.TemporaryFile() as file,
        io.BufferedWriter(igzip.open(file, "wb", compresslevel=1), 1 << 20) as output,
    ):
        for blocks, obj in _files(backup):
            orjson.dumps(obj)
            output.write(blocks)
    return watch.seconds


def _creatable(backup):
    """Cluster-scoped objects, then built-in ones, then custom ones."""
    stages = [], [], []
    for obj in (obj for _, obj in _files(backup) if obj):
        obj["metadata"] = {k: v for k, v in obj["metadata"].items() if k in ("name", "namespace", "labels")}
        obj.pop("status", None)
        for key in ("clusterIP", "clusterIPs"):
            obj.get("spec", {}).pop(key, None)
        stages[("namespace" in obj["metadata"]) + obj["kind"].startswith("Widget")].append(obj)
    return stages


def live(backup, cluster):
    """POSTs each object once, 32 at a time. Reading the backup is not timed."""
    headers = {"Authorization": f"Bearer {cluster.token}", "Content-Type": "application/json"}
    pool, stages = (
        urllib3.PoolManager(maxsize=32, ssl_context=cluster.tls, headers=headers),
        _creatable(backup),
    )

    def post(obj):
        resource, namespace, _ = locate(obj, "")
        root = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
        path = f"{root}{namespace and '/namespaces/'}{namespace}/{resource.partition('.')[0]}"
        reply = pool.request("POST", cluster.server + path, body=orjson.dumps(obj))
        assert reply.status == 201, reply.data

    with stopwatch() as watch, ThreadPoolExecutor(32) as threads:
        for stage in stages:
            list(threads.map(post, stage))
    return watch.seconds


def kubectl(backup, cluster):
    """A peer: the same objects through `kubectl create`."""
    first, built_in, custom = _creatable(backup)
    with stopwatch() as watch, tempfile.TemporaryDirectory() as cache:
        command = [
            "kubectl",
            "--kubeconfig",
            cluster.kubeconfig,
            "--cache-dir",
            cache,
            "create",
            "--validate=false",
            "-f-",
        ]
        for stage in (first, built_in + custom):
            subprocess.run(
                command, input=b"\n".join(map(orjson.dumps, stage)), stdout=subprocess.DEVNULL, check=True
            )
    return watch.seconds


def jq(backup):
    """A peer: the two mappings as a pipeline, which does not even write a tarball."""
    program = (
        '(objects | select(.metadata.namespace == "team-0") | .metadata.namespace) = "new"'
        ' | (objects | .spec.template.spec.containers[]?.image) |= sub("^old.example:5000"; "new.example")'
    )
    pipeline = (
        'tar -xzOf "$0" --exclude="*-preferredversion" --exclude=metadata | jq -c "$1" | gzip -1 >/dev/null'
    )
    with stopwatch() as watch:
        subprocess.run(["bash", "-o", "pipefail", "-c", pipeline, backup, program], check=True)
    return watch.seconds
