"""Spreads work over forks of this process, which have its index and its actions as they are."""

import gc
import signal
import sys
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import cycle
from multiprocessing import get_context
from multiprocessing.connection import Connection
from threading import Event
from typing import Any, TypeVar

from restow.model.errors import RestowError

T = TypeVar("T")

HEARTBEAT = 0.1  # How soon a cancellation is seen.
CAN_FORK = sys.platform == "linux"  # On macOS, the system's own libraries can crash a fork.


def from_forks(
    works: Sequence[Iterable[T]], instead: Iterable[T], cancel: Event | None = None
) -> Generator[T, None, None]:
    """Runs each iterable in a fork, and yields from them in turn, until one ends or `cancel` is set.

    A fork that is ahead blocks on its pipe, so little waits in memory. It ends once nobody reads that.
    If no fork can start, this yields what is in `instead`.
    """
    if not CAN_FORK:
        yield from instead
        return
    forking = get_context("fork")
    with ExitStack() as stack:
        pipes: list[Connection] = []
        for work in works:
            ours, theirs = forking.Pipe()
            pipes.append(stack.enter_context(ours))
            try:
                with theirs:
                    (fork := forking.Process(target=_serve, args=(work, theirs, pipes), daemon=True)).start()
            except OSError:  # Too many processes, or a standard output that Python could not flush first.
                stack.close()
                yield from instead
                return
            stack.callback(fork.join)
            stack.callback(fork.kill)
        for pipe in cycle(pipes):
            if isinstance(found := _receive(pipe, cancel or Event()), StopIteration):
                return
            if isinstance(found, Exception):
                raise found
            yield found


def _receive(pipe: Connection, cancel: Event) -> Any:
    try:
        while not cancel.is_set():
            if pipe.poll(HEARTBEAT):
                return pipe.recv()
    except (EOFError, OSError):
        raise RestowError("a worker process has died, perhaps for lack of memory") from None
    return StopIteration()


def _serve(work: Iterable[Any], pipe: Connection, others: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is for the parent.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # The progress bar's would need its thread.
    gc.freeze()  # A collection would write to every page that is shared with the parent.
    for other in others:
        other.close()
    with suppress(ConnectionError):
        try:
            for each in work:
                pipe.send(each)
            pipe.send(StopIteration())
        except (RestowError, OSError) as error:
            pipe.send(error)
