"""Lets one process at a time, on whichever machine, work on a restore."""

import fcntl
import getpass
import logging
import re
import socket
import tempfile
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from threading import Event, Lock, Thread
from time import time

from restow.kube.client import Client
from restow.kube.errors import ApiError, tolerating
from restow.kube.lease import Lease
from restow.model.errors import ItemError, RestowError
from restow.velero.restore import label_value

DURATION = 15.0  # How long a colleague waits for a process that has died.
_RENEWAL = 2.0  # And so how long it takes to tell that one is alive.
_POLL = 0.2

log = logging.getLogger("restow")


class RestoreLock:
    """Holds the Lease of a restore until `close`. If someone takes it over, it sets `cancel`."""

    def __init__(self, client: Client, namespace: str, restore: str, cancel: Event) -> None:
        """Takes the Lease. Raises RestowError if a live process has it, and ApiError if it is refused."""
        self._restore, self._cancel, token = restore, cancel, token_hex(8)
        name = f"restow-{sha256(label_value(restore).encode()).hexdigest()[:16]}"
        self._lease = Lease(client.request, namespace, name, f"{_whoami()}/{token}", DURATION)
        self._closed, self._renewing, self._is_lost = Event(), Lock(), False
        with ExitStack() as stack:
            with suppress(OSError):
                stack.callback(_sign_of_life(token).unlink, missing_ok=True)
                fcntl.flock(stack.enter_context(_sign_of_life(token).open("x")), fcntl.LOCK_EX)
            self._acquire()
            self._stack = stack.pop_all()
        self._renewed = time()
        Thread(target=self._keep, daemon=True).start()

    def check(self) -> None:
        """Raises ItemError if the Lease is lost. It may be after a long silence, as when a laptop slept."""
        if time() - self._renewed > DURATION / 2:
            self._renew()
        if self._is_lost:
            raise ItemError("interrupted", "someone else has taken this restore over")

    @property
    def is_lost(self) -> bool:
        return self._is_lost

    def close(self) -> None:
        self._closed.set()
        with self._renewing, self._stack, suppress(ItemError):
            self._lease.delete()

    def _acquire(self) -> None:
        first = None
        while True:
            lease = self._lease.read()
            spec = lease["spec"] if lease else {}
            who, _, token = spec.get("holderIdentity", "").rpartition("/")
            if (is_alive := _is_alive_here(token)) is False:
                spec["holderIdentity"] = ""
            with tolerating(409):
                if self._lease.acquire_or_renew(lease):
                    return
            if who and (is_alive or spec != (first or spec)):
                raise RestowError(
                    f"the restore {self._restore}, or a rollback of it, is still running: {who}"
                )
            if who and not first:
                log.info("Waiting up to %gs to see whether %s is still at work on it.", DURATION, who)
                first = spec
            if self._cancel.wait(_POLL):
                raise RestowError("interrupted; nothing was changed")

    def _keep(self) -> None:
        while not (self._closed.wait(_RENEWAL) or self._is_lost):
            self._renew()

    def _renew(self) -> None:
        with self._renewing, suppress(ItemError):  # While the server is silent, nobody takes it over either.
            if self._closed.is_set() or self._is_lost or 0 <= time() - self._renewed < _RENEWAL / 2:
                return
            began, lease = time(), self._lease.read()
            has_only_gone = not lease and time() - self._renewed < DURATION  # As with its namespace.
            if has_only_gone or self._lease.is_ours(lease):
                with suppress(ApiError):
                    self._lease.acquire_or_renew(lease)
                self._renewed = began
            else:
                log.warning("Stopping, as someone else has taken the restore %s over.", self._restore)
                self._is_lost = True
                self._cancel.set()


def _whoami() -> str:
    with suppress(OSError, KeyError):  # A container's user may have no name.
        return f"{getpass.getuser()}@{socket.gethostname()}"
    return socket.gethostname()


def _sign_of_life(token: str) -> Path:
    """Returns the file that a holder keeps locked. On its machine, nobody has to wait for the Lease."""
    return Path(tempfile.gettempdir(), f"restow-{token}.lock")


def _is_alive_here(token: str) -> bool | None:
    """Tells whether a holder's process runs. None if it is not of this machine."""
    if not re.fullmatch(r"[0-9a-f]{16}", token):
        return None
    try:
        with _sign_of_life(token).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    with suppress(OSError):
        _sign_of_life(token).unlink()
    return False
