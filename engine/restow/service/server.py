"""Puts the service together, and takes it down in order."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from threading import Event
from time import monotonic
from typing import Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from restow.service import probes
from restow.service.addresses import Address
from restow.service.gate import Gate
from restow.service.handlers import Handlers
from restow.service.listener import Listener
from restow.service.metrics import Metrics
from restow.service.places import Places
from restow.service.restores import Restores
from restow.service.settings import Settings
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

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._health = health.HealthServicer()
        self.hurry = Event()

    def __enter__(self) -> Self:
        settings, metrics = self._settings, Metrics()
        listener, places = Listener(settings), Places(settings)
        with ExitStack() as stack:
            state = stack.enter_context(closing(State(settings.state)))
            self._restores = Restores(settings, state, places, metrics)
            self._handlers = Handlers(settings, state, places, self._restores)
            if settings.metrics:
                self.metrics_address = stack.enter_context(self._pages(metrics))
                stack.enter_context(metrics.collecting(places))
            self._server = self._make_server(Gate(settings, metrics))
            self.address = listener.bind(self._server)
            self._server.start()
            stack.callback(self._drain)
            self._restores.begin()
            log.info(
                "listening", extra={"address": str(self.address), "metrics": str(self.metrics_address or "")}
            )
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

    def _make_server(self, gate: Gate) -> grpc.Server:
        server = grpc.server(
            ThreadPoolExecutor(gate.threads),
            interceptors=[gate],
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
