"""A proxy on loopback that stands between the engine and a test's API server, and misbehaves."""

import json
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from support.clusters import write_kubeconfig


class Exchange(BaseHTTPRequestHandler):
    """One request. A fault takes it, and calls `forward`, `answer` or `reset`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # The client may have been killed.
            super().handle()

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        self.server.fault(self)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def forward(self):
        return self.server.cluster.call(self.command, self.path, self.body, self.headers["Content-Type"])

    def answer(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def pass_on(self):
        self.answer(*self.forward())

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def faulty(cluster, folder, fault, user=None):
    """Gives something with a `kubeconfig` that leads through the proxy."""
    with _Server(("127.0.0.1", 0), Exchange) as server:
        server.cluster, server.fault = cluster, fault
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = {"server": f"http://127.0.0.1:{server.server_port}"}
        try:
            yield SimpleNamespace(
                kubeconfig=write_kubeconfig(folder / "proxied", address, user or {"token": "unused"})
            )
        finally:
            server.shutdown()
