"""Stores, services and restores that stop half-way, for the tests of the service and the controller."""

import atexit
import gc
import hashlib
import json
import subprocess
import tempfile
import threading
import urllib.request
from contextlib import contextmanager

import restow
from restow.cli.command import signature_of
from restow.cli.commands.serve import ServeOptions, serve
from restow.service import Client
from restow.service.server import Service
from restow.service.settings import Settings
from support.backups import write_backup
from support.clusters import eventually
from support.runs import COMMAND

_SOCKETS = tempfile.TemporaryDirectory(prefix="restow-tests-")
atexit.register(_SOCKETS.cleanup)


def socket_for(folder):
    """The address of the service in that folder, whose own path may be too long for a socket."""
    return f"unix:{_SOCKETS.name}/{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"


def thing(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def put_backup(store, name, objects, namespace, schedule="", day=1, phase="Completed"):
    folder = store / "backups" / name
    folder.mkdir(parents=True)
    write_backup(folder / f"{name}.tar.gz", objects, namespace)
    time = f"2025-01-{day:02}T00:00:00Z"
    manifest = {
        "apiVersion": "velero.io/v1",
        "kind": "Backup",
        "metadata": {"name": name, "labels": {"velero.io/schedule-name": schedule} if schedule else {}},
        "status": {"phase": phase, "startTimestamp": time, "completionTimestamp": time},
    }
    (folder / "velero-backup.json").write_text(json.dumps(manifest))
    return manifest


class Obstacle:
    """A restore of `objects` writes the Secrets, and then waits for a ConfigMap that is being deleted.

    Quotas can block writes, so they come after that.
    """

    FIRST = 5
    objects = (
        *(thing("Secret", f"first-{number}") for number in range(FIRST)),
        thing("ConfigMap", "obstacle"),
        *(thing("ResourceQuota", f"last-{number}") for number in range(5)),
    )
    names = sorted(obj["metadata"]["name"] for obj in objects)

    def __init__(self, cluster, namespace):
        self._cluster, self._namespace = cluster, namespace
        held = thing("ConfigMap", "obstacle")
        held["metadata"]["finalizers"] = ["example.com/hold"]
        cluster.create(held, namespace)
        cluster.call("DELETE", cluster.path("configmaps", namespace, "obstacle"))

    def reached(self, client, name):
        eventually(
            lambda: any(r.name == name and r.counts["created"] == self.FIRST for r in client.restores())
        )

    def clear(self):
        self._cluster.patch("configmaps", self._namespace, "obstacle", {"metadata": {"finalizers": None}})


@contextmanager
def serving(folder, cluster=None, **settings):
    """A service in this process, on the store and the state in that folder, and a client of it."""
    (folder / "store").mkdir(exist_ok=True)
    defaults = {
        "listen": socket_for(settings.get("state", folder)),
        "state": folder / "service",
        "stores": {"default": str(folder / "store")},
        "clusters": {"default": restow.Connection(kubeconfig=cluster.kubeconfig)} if cluster else {},
        "drain_timeout": 0,
    }
    gc.freeze()  # Or the collection after each restore would go through all that pytest holds.
    try:
        with (
            Service(Settings(**defaults | settings)) as service,
            Client(str(service.address)) as client,
        ):
            yield service, client
    finally:
        gc.unfreeze()


def samples_of(service):
    """Returns the value of each series on a service's page of metrics."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{service.metrics_address}/metrics") as page:
        pairs = (line.rpartition(" ") for line in page.read().decode().splitlines() if line[0] != "#")
    return {name: float(value) for name, _, value in pairs}


class Daemon:
    """`restow serve` or `restow controller` as a process. Each line of its log must be JSON."""

    def __init__(self, *arguments):
        self.lines = []
        self.process = subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
        self._reader = threading.Thread(target=lambda: self.lines.extend(self.process.stderr), daemon=True)
        self._reader.start()

    def logged(self, message):
        def find():
            assert self._reader.is_alive() or message in "".join(self.lines), "".join(self.lines)
            return next((line for line in map(json.loads, self.lines) if line["message"] == message), None)

        return eventually(find)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stderr.close()


def serve_command(folder, cluster, listen=None):
    places = "--state", folder / "service", "--store", folder / "store", "--kubeconfig", cluster.kubeconfig
    return "serve", "--listen", listen or socket_for(folder), *places


def serve_options(*arguments):
    """What `restow serve` makes of these arguments."""
    return signature_of(ServeOptions).call(serve.make_context("serve", list(map(str, arguments))).params)
