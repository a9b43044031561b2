"""Proxies on loopback that stand between the engine and a test's API server. Some misbehave."""

import json
import select
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler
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
def listening(handler, tls=None, **attributes):
    """A server on a port of its own. `tls` is its SSLContext."""
    with _Server(("127.0.0.1", 0), handler) as server:
        vars(server).update(attributes, address=f"127.0.0.1:{server.server_port}")
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def faulty(cluster, folder, fault, user=None):
    """Gives something with a `kubeconfig` that leads through the proxy."""
    with listening(Exchange, cluster=cluster, fault=fault) as server:
        address = {"server": f"http://{server.address}"}
        yield SimpleNamespace(
            kubeconfig=write_kubeconfig(folder / "proxied", address, user or {"token": "unused"})
        )


class _Tunnel(BaseRequestHandler):
    def handle(self):
        near = self.request
        if (greeting := near.recv(4096)).startswith(b"CONNECT"):
            while not greeting.endswith(b"\r\n\r\n"):
                greeting += near.recv(4096)
            agreement = b"HTTP/1.1 200 OK\r\n\r\n"
        else:  # SOCKS 5, with a password (RFC 1928 and 1929).
            for reply in (b"\x05\x02", b"\x01\x00"):
                near.sendall(reply)
                greeting += near.recv(4096)
            agreement = b"\x05\x00\x00\x01" + bytes(6)
        self.server.asked.append(greeting)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as far:
            near.sendall(agreement)
            other = {near: far, far: near}
            while data := (ready := select.select(other, (), ())[0][0]).recv(1 << 16):
                other[ready].sendall(data)


def tunnel(cluster, tls=None):
    """An HTTP or SOCKS proxy that leads to the cluster, whatever it is `asked` for."""
    return listening(_Tunnel, tls, asked=[], port=int(cluster.server.rpartition(":")[2]))
