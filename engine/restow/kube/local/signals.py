"""Keeps Ctrl-C from landing between the start of a process and the note that it runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Python's signal handlers, which may raise, until the block ends."""
    arrived: list[int] = []
    try:
        with ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():  # Handlers run in no other.
                for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                    if callable(handler := signal.getsignal(number)):
                        restore.callback(signal.signal, number, handler)
                        signal.signal(number, lambda received, _: arrived.append(received))
            yield
    finally:
        for received in arrived:
            signal.raise_signal(received)
