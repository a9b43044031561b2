"""Puts the service together, opens its port, and takes it down in order."""

import logging
import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from threading import Event
from time import monotonic
from typing import Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from restow.model.errors import RestowError
from restow.service import probes, sockets
from restow.service.addresses import Address, read_bearer, read_pem
from restow.service.handlers import Handlers
from restow.service.interceptor import Interceptor
from restow.service.metrics import Metrics
from restow.service.restores import RestoreQueue
from restow.service.settings import Registry, Settings
from restow.service.state import State
from restow.v1 import restow_pb2, restow_pb2_grpc

log = logging.getLogger("restow")

NAME = restow_pb2.DESCRIPTOR.services_by_name["RestowService"].full_name
MAX_CALLS = 1_024  # With those that wait for a thread.
LAST_CALLS = 2.0  # Seconds that calls get to end, once the restores have stopped.

_OPTIONS = {
    "grpc.max_receive_message_length": 8 << 20,  # An API server takes 3 MiB.
    "grpc.so_reuseport": 0,  # Or a second service would share the port, and get half of the calls.
    "grpc.keepalive_time_ms": 60_000,  # Frees the streams of callers that have vanished.
    "grpc.http2.max_pings_without_data": 0,
    "grpc.http2.min_ping_interval_without_data_ms": 10_000,
}


class Service:
    """Serves while it is entered. Leaving drains it, and setting `hurry` cuts that short."""

    address: Address
    metrics_address: Address | None = None

    def __init__(self, settings: Settings, hurry: Event | None = None) -> None:
        self._settings = settings
        self._health = health.HealthServicer()
        self.hurry = hurry or Event()

    def __enter__(self) -> Self:
        settings, metrics = self._settings, Metrics()
        listener, registry = Listener(settings), Registry(settings)
        with ExitStack() as stack:
            state = stack.enter_context(closing(State(settings.state)))
            stack.enter_context(listener.reserve())
            self._restores = RestoreQueue(settings, state, registry, metrics)
            self._handlers = Handlers(settings, state, registry, self._restores)
            if settings.metrics:
                self.metrics_address = stack.enter_context(self._pages(metrics))
                stack.enter_context(metrics.collecting(settings, registry))
            self._server = self._make_server(Interceptor(settings, metrics))
            self.address = listener.bind(self._server)
            self._server.start()
            stack.callback(self._drain)
            self._restores.begin()
            addresses = {"address": str(self.address), "metrics": str(self.metrics_address or "")}
            log.info("listening", extra=addresses)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        log.info("stopped")

    def _pages(self, metrics: Metrics) -> AbstractContextManager[Address]:
        pages = {
            "/metrics": metrics.page,
            "/healthz": probes.probe(lambda: ""),
            "/readyz": probes.probe(lambda: "draining" if self._restores.draining else ""),
        }
        return probes.serving(self._settings.metrics, pages)

    def _make_server(self, interceptor: Interceptor) -> grpc.Server:
        server = grpc.server(
            ThreadPoolExecutor(interceptor.threads),
            interceptors=[interceptor],
            options=list(_OPTIONS.items()),
            maximum_concurrent_rpcs=MAX_CALLS,
        )
        restow_pb2_grpc.add_RestowServiceServicer_to_server(self._handlers, server)  # type: ignore[no-untyped-call]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        reflection.enable_server_reflection([NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        self._health.set(NAME, health_pb2.HealthCheckResponse.SERVING)
        return server

    def _drain(self) -> None:
        log.info("draining")
        deadline = monotonic() + self._settings.drain_timeout
        self._restores.draining = True
        self._health.enter_graceful_shutdown()
        self._restores.drain(lambda: self.hurry.is_set() or monotonic() >= deadline)
        self._handlers.closing.set()
        self._server.stop(LAST_CALLS).wait()


class Listener:
    """Opens the gRPC port, and refuses settings with which strangers could call it."""

    def __init__(self, settings: Settings) -> None:
        self._address = Address.parse(settings.listen)
        self._tls = _tls(settings)
        if settings.token:
            read_bearer(settings.token)
        authenticates = bool(settings.client_ca or settings.token)
        if not self._address.local and not (self._tls and authenticates):
            raise RestowError(
                f"{self._address} can be reached from other machines, and the service acts as a cluster's "
                "administrator. Give --tls-cert and --tls-key, and --tls-client-ca or --token-file; or "
                "leave out --listen to use a private Unix socket"
            )
        if not (self._address.socket or authenticates):
            raise RestowError(
                f"{self._address} can be reached by every user of this machine, and the service acts as a "
                "cluster's administrator. Give --token-file, or --tls-client-ca with --tls-cert and "
                "--tls-key; or leave out --listen to use a private Unix socket"
            )

    def reserve(self) -> AbstractContextManager[None]:
        return sockets.reserving(self._address.socket) if self._address.socket else nullcontext()

    def bind(self, server: grpc.Server) -> Address:
        address = self._address
        mask = os.umask(0o177) if address.socket else None  # Only its owner may use the socket.
        try:
            tls, where = self._tls, address.target
            port = server.add_secure_port(where, tls) if tls else server.add_insecure_port(where)
        except RuntimeError:
            raise RestowError(f"cannot listen on {address}: it is in use, or is not ours to use") from None
        finally:
            if mask is not None:
                os.umask(mask)
        return address._replace(port=port)


def _tls(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, authority = map(read_pem, (settings.tls_cert, settings.tls_key, settings.client_ca))
    if not (cert or key or authority):
        return None
    if not (cert and key):
        raise RestowError("TLS needs both --tls-cert and --tls-key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(str(settings.tls_cert), settings.tls_key, "")
    except ssl.SSLError:
        message = f"{settings.tls_key} is not the unencrypted key of a certificate in {settings.tls_cert}"
        raise RestowError(message) from None
    return grpc.ssl_server_credentials([(key, cert)], authority, require_client_auth=bool(authority))
