"""An object while rules work on it. What they write is marked, and so can be found wherever it ends up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from restow.sdk.paths import pointer

Steps = tuple[str | int, ...]


class PatchError(Exception):
    """A patch does not fit an object. The message names a path and never a value, which may be secret."""

    def __init__(self, steps: Steps, problem: str) -> None:
        super().__init__(f"{pointer(steps) or 'the object'} {problem}")


@dataclass(frozen=True, slots=True)
class Written:
    """A scalar that a rule set, even if to the value that it had."""

    value: Any


def copied(value: Any) -> Any:
    return _map_leaves(value, lambda leaf: leaf)


def marked(value: Any) -> Any:
    return _map_leaves(value, lambda leaf: leaf if isinstance(leaf, Written | None) else Written(leaf))


def unmarked(value: Any) -> Any:
    return _map_leaves(value, lambda leaf: leaf.value if isinstance(leaf, Written) else leaf)


def marks(value: Any, steps: Steps = ()) -> Iterator[str]:
    """The JSON pointer of each written scalar."""
    if isinstance(value, Written):
        yield pointer(steps)
    elif isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from marks(child, (*steps, step))


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_leaves(child, change) for key, child in value.items()}
    if isinstance(value, list):
        return [_map_leaves(child, change) for child in value]
    return change(value)
