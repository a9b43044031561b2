"""Lets a long computation stop once nobody waits for it. Python cannot stop a thread from outside."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

from restow.model.errors import ItemError

_cancel: ContextVar[Event | None] = ContextVar("cancel", default=None)


@contextmanager
def cancellable(cancel: Event) -> Iterator[None]:
    token = _cancel.set(cancel)
    try:
        yield
    finally:
        _cancel.reset(token)


def check_cancelled() -> None:
    """Call it in each loop whose length the input decides."""
    if (cancel := _cancel.get()) and cancel.is_set():
        raise ItemError("interrupted", "interrupted before it was done; run the same command again")
