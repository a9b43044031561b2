"""There are no nodes. So a proxy before the real API server answers `exec`, and a thread starts Pods."""

import base64
import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

import restow
from support.clusters import KeptAlive, write_kubeconfig
from support.runs import Run
from support.shortcuts import remember_what_is_served
from support.volumes import repeating

HANDSHAKE = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455
STDOUT, STATUS = b"\x01", b"\x03"


class Proxy(BaseHTTPRequestHandler):
    """A command's first word says what becomes of it: false, hang, drop, release, or else success."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle_request(self):
        if urlsplit(self.path).path.endswith("/exec"):
            return self.execute()
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.cluster.call(self.command, self.path, json.loads(data) if data else None)
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    do_GET = do_POST = do_PATCH = handle_request

    def execute(self):
        address, self.close_connection = urlsplit(self.path), True
        query = parse_qs(address.query)
        self.server.ran.append((address.path.split("/")[-2], *query["container"], query["command"]))
        key = hashlib.sha1(self.headers["Sec-WebSocket-Key"].encode() + HANDSHAKE).digest()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(key).decode())
        self.send_header("Sec-WebSocket-Protocol", self.headers["Sec-WebSocket-Protocol"])
        self.end_headers()
        self.frame(STDOUT + b"the password is hunter2")
        match query["command"][0]:
            case "drop":
                return
            case "hang":
                self.server.released.wait()
            case "release":
                self.server.released.set()
        failure = {"status": "Failure", "details": {"causes": [{"reason": "ExitCode", "message": "3"}]}}
        self.frame(
            STATUS + json.dumps(failure if query["command"][0] == "false" else {"status": "Success"}).encode()
        )

    def frame(self, data):
        with suppress(OSError):  # The client may have given up.
            self.wfile.write(bytes([0x82, len(data)]) + data)

    def log_message(self, *_):
        pass


@pytest.fixture
def node(cluster):
    """Its `ran` lists each command, after its Pod and container."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.cluster, server.ran, server.released = KeptAlive(cluster.kubeconfig), [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def hooked(node, ns, backup_of, tmp_path, monkeypatch):
    """Restores Pods. `status` gives each the status that a node would."""
    remember_what_is_served(monkeypatch)
    cluster, address = node.cluster, {"server": f"http://127.0.0.1:{node.server_port}"}
    kubeconfig = write_kubeconfig(tmp_path / "proxied", address, {"token": "unused"})

    def run(objects, status, concurrency=2, **fields):
        def start_pods():
            for pod in cluster.list("pods", ns):
                if "containerStatuses" not in pod["status"] and (wanted := status(pod)):
                    cluster.patch("pods", ns, f"{pod['metadata']['name']}/status", {"status": wanted})

        spec = restow.RestoreSpec(**{"resource_timeout": 30, **fields})
        connection = restow.Connection(kubeconfig=kubeconfig, concurrency=concurrency)
        with repeating(start_pods):
            return Run(restow.restore(backup_of(objects, ns), spec, connection=connection))

    return run
