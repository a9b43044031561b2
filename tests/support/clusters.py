"""A plain client for a test's control plane, independent of the engine's own."""

import base64
import json
import ssl
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

import urllib3
import yaml

from restow.rehearsal import ControlPlane, settings
from support import shortcuts
from support.backups import locate


class Cluster:
    def __init__(self, kubeconfig, plane=None):
        self.plane = plane
        self.kubeconfig = Path(kubeconfig)
        config = yaml.safe_load(self.kubeconfig.read_text())
        server = config["clusters"][0]["cluster"]
        self.server, self.token = server["server"], config["users"][0]["user"]["token"]
        authority = base64.b64decode(server.get("certificate-authority-data", "")).decode()
        self.tls = ssl.create_default_context(
            cafile=server.get("certificate-authority"), cadata=authority or None
        )
        # A handshake for each request would cost the server and the test more than the request does.
        self.pool = urllib3.PoolManager(maxsize=16, ssl_context=self.tls, retries=False, timeout=60)

    def call(self, method, path, body=None, content_type=None):
        """The status and the parsed reply. A PATCH is a merge patch unless said otherwise."""
        content_type = content_type or f"application/{'merge-patch+' if method == 'PATCH' else ''}json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        reply = self.pool.request(method, self.server + path, body=data, headers=headers)
        return reply.status, reply.json() if reply.data.startswith(b"{") else reply.data.decode()

    def is_up(self):
        try:
            return self.call("GET", "/readyz")[0] == 200
        except urllib3.exceptions.HTTPError:
            return False

    def path(self, resource, namespace="", name=""):
        plural, _, group = resource.partition(".")
        root = "/api/v1"
        if group:
            status, found = self.call("GET", f"/apis/{group}")
            root = f"/apis/{group}/{found['preferredVersion']['version'] if status == 200 else 'v1'}"
            root = "/apis/velero.io/v2alpha1" if group == "velero.io" and plural.startswith("data") else root
        return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", plural, name)))

    def get(self, resource, namespace, name):
        status, found = self.call("GET", self.path(resource, namespace, name))
        return found if status == 200 else None

    def list(self, resource, namespace=""):
        return self.call("GET", self.path(resource, namespace))[1]["items"]

    def patch(self, resource, namespace, name, patch):
        status, found = self.call("PATCH", self.path(resource, namespace, name), patch)
        assert status == 200, found
        return found

    def create(self, obj, namespace=""):
        """Creates an object, and its namespace if need be."""
        resource, namespace, _ = locate(obj, namespace)
        if namespace:
            self.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        status, found = self.call("POST", self.path(resource, namespace), obj)
        assert status == 201, found
        return found


class KeptAlive(Cluster):
    """For tests that poll. It asks for the version of each group only once."""

    def __init__(self, kubeconfig):
        super().__init__(kubeconfig)
        self.path = cache(self.path)


def write_kubeconfig(path, server, user):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": user}],
    }
    path.write_text(json.dumps(config))
    return path


def started(version, **options):
    plane = ControlPlane(version, **options)
    # On a busy machine, Go's spare threads and frequent collections only take time from the tests.
    thrifty = settings.environment() | {"GOMAXPROCS": "1", "GOGC": "300"}
    with patch.object(settings, "environment", lambda: thrifty):
        plane.start()
    with plane:
        cluster = Cluster(plane.kubeconfig, plane)
        with shortcuts.remembering(cluster.server, plane.version):
            yield cluster


def eventually(check, seconds=60, pause=0.05):
    """The first true value of `check`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value
