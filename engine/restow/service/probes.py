"""A few pages of plain HTTP, for the kubelet and Prometheus."""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread

from restow.model.errors import RestowError
from restow.service.addresses import Address

Page = Callable[[], tuple[int, bytes]]


def probe(fault: Callable[[], str]) -> Page:
    """Answers 503 and the fault, while there is one."""
    return lambda: (503, f"{found}\n".encode()) if (found := fault()) else (200, b"ok\n")


@contextmanager
def serving(where: str, pages: Mapping[str, Page]) -> Iterator[Address]:
    if (address := Address.parse(where)).socket:
        raise RestowError(f"{where} cannot be probed or scraped: give a PORT or HOST:PORT")

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            page = pages.get(self.path.partition("?")[0])
            status, body = page() if page else (404, f"try {', '.join(pages)}\n".encode())
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

    try:
        server = Server((address.host, address.port), Handler)
    except OSError as error:
        raise RestowError(f"cannot listen on {address}: {error.strerror}") from error
    with server:
        Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield address._replace(port=server.server_address[1])
        finally:
            server.shutdown()
