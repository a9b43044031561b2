"""Comparing JSON values. As in Kubernetes, a null is no value."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from restow.kinds.paths import pointer

Steps = tuple[str | int, ...]


def differences(before: Any, after: Any, at: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yields the pointer and both sides of each place where two values differ."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            if (old := before.get(key)) != (new := after.get(key)):
                yield from differences(old, new, at + _step(key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{at}/{index}")
    else:
        yield at, before, after


@lru_cache(maxsize=4096)
def _step(key: str) -> str:
    return pointer([key])


def missing(sent: Any, kept: Any, steps: Steps = ()) -> Iterator[tuple[str, Any]]:
    """Yields the pointer and value of each field that `sent` has and `kept` lacks."""
    if sent == kept or sent is None:
        return
    if kept is None:
        yield pointer(steps), sent
    elif isinstance(sent, dict) and isinstance(kept, dict):
        for key, value in sent.items():
            yield from missing(value, kept.get(key), (*steps, key))
    elif isinstance(sent, list) and isinstance(kept, list):
        for index, element, counterpart in counterparts(sent, kept):
            yield from missing(element, counterpart, (*steps, index))


def counterparts(ours: list[Any], theirs: list[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Pairs the elements of two lists by name where they have one, since admission may add some."""
    named = {_name(element): element for element in theirs}
    by_name = len(named) == len(theirs)
    for index, element in enumerate(ours):
        if by_name and _name(element) and _name(element) in named:
            yield index, element, named[_name(element)]
        elif len(ours) == len(theirs):
            yield index, element, theirs[index]


def _name(element: Any) -> str:
    return str(element.get("name") or "") if isinstance(element, dict) else ""


def is_zero(value: Any) -> bool:
    """Tells whether Go would leave the value out of a built-in object."""
    return all(map(is_zero, value.values())) if isinstance(value, dict) else not value
