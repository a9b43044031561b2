"""Elects one replica through a Lease."""

import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from time import monotonic
from uuid import uuid4

from restow.kube.client import Client, Reply
from restow.kube.errors import ApiError
from restow.kube.lease import Lease
from restow.model.objects import Obj

log = logging.getLogger("restow")

NAME = "restow-controller"


class Election:
    """Acquires and renews the Lease."""

    def __init__(self, client: Client, namespace: str, duration: float) -> None:
        self.identity = f"{socket.gethostname()}_{uuid4().hex[:8]}"
        self.fault = "the Lease has not been read yet"
        self._client, self._namespace, self._duration = client, namespace, duration
        self._lease = Lease(self._send, namespace, NAME, self.identity, duration)
        self._leads_until = 0.0

    @property
    def leading(self) -> bool:
        """Tells whether we hold the Lease. It turns false well before another replica may take over."""
        return monotonic() < self._leads_until

    def run(self, stop: Event, on_elected: Callable[[], None]) -> None:
        led = False
        while not stop.is_set():
            if led and not self.leading:
                log.warning("no longer leading", extra={"identity": self.identity})
                led = False
            self._try_once()
            if self.leading and not led:
                log.info("leading", extra={"identity": self.identity})
                led = True
                on_elected()
            stop.wait(self._duration / 7)

    def resign(self) -> None:
        """Releases the Lease, so that the next leader need not wait for it to expire."""
        self._leads_until = 0.0
        with suppress(ApiError):
            self._lease.release()

    def _try_once(self) -> None:
        started, fault = monotonic(), ""
        try:
            leads = self._lease.acquire_or_renew(self._lease.read())
            self._leads_until = started + self._duration * 2 / 3 if leads else 0.0
        except ApiError as error:
            if error.status != 409:  # Else another replica was quicker.
                fault = f"cannot use the Lease {self._namespace}/{NAME}: {error}"
        if fault and fault != self.fault:
            log.warning("%s", fault)
        self.fault = fault

    def _send(self, method: str, path: str, body: Obj | None) -> Reply:
        return self._client.request_once(method, path, body, timeout=self._duration / 3)
