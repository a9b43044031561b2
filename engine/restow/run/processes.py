"""Spreads work over forks of this process, which have its index and its actions as they are."""

import gc
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from threading import Event
from typing import Any, TypeVar

from restow.model.errors import RestowError

In = TypeVar("In")
Out = TypeVar("Out")

HEARTBEAT = 0.1  # How soon a cancellation is seen.


def in_processes(
    work: Callable[[In], Out], inputs: Sequence[In], count: int, cancel: Event
) -> Iterator[Out | None]:
    """The result for each input, in order. Once `cancel` is set, that is None.

    A fork that is ahead blocks on its pipe, so few results wait in memory. It ends once nobody reads that.
    """
    forking, count = multiprocessing.get_context("fork"), min(count, len(inputs))
    with ExitStack() as stack:
        pipes: list[Connection] = []
        for number in range(count):
            ours, theirs = forking.Pipe()
            pipes.append(stack.enter_context(ours))
            fork = forking.Process(target=_serve, args=(work, inputs[number::count], theirs, pipes))
            with theirs:
                fork.start()
            stack.callback(fork.join)
            stack.callback(fork.kill)
        for number in range(len(inputs)):
            yield _receive(pipes[number % count], cancel)


def _receive(pipe: Connection, cancel: Event) -> Any:
    try:
        while not cancel.is_set():
            if pipe.poll(HEARTBEAT):
                return pipe.recv()
    except (EOFError, OSError):
        raise RestowError("a worker process has died, perhaps for lack of memory: try --jobs 1") from None
    return None


def _serve(
    work: Callable[[In], Out], inputs: Sequence[In], pipe: Connection, others: list[Connection]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is for the parent.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # The progress bar's would need its thread.
    gc.freeze()  # A collection would write to every page that is shared with the parent.
    for other in others:
        other.close()
    with suppress(ConnectionError):
        for each in inputs:
            pipe.send(work(each))
