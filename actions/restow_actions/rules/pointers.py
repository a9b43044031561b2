"""JSON pointers into the working copy of an object, in which each value that a rule wrote is marked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from restow.kinds.paths import pointer
from restow.util import documents, globs
from restow_actions.rules.schema import UNKNOWN, Schema

Steps = tuple[str | int, ...]
_INDEX = re.compile(r"[-+]?[0-9]{1,18}")


class PatchError(Exception):
    """A patch does not fit an object. The message names a path and never a value, which may be secret."""

    def __init__(self, steps: Steps, problem: str) -> None:
        super().__init__(f"{pointer(steps) or 'the object'} {problem}")


@dataclass(frozen=True, slots=True)
class RuleValue:
    """A scalar that a rule set, even if to the value that it had."""

    value: Any


def copied(value: Any, unmark: bool = False) -> Any:
    """Returns a deep copy. Most values are text, which takes no call."""
    if isinstance(value, dict):
        documents.check_cancelled()
        return {key: child if type(child) is str else copied(child, unmark) for key, child in value.items()}
    if isinstance(value, list):
        return [copied(child, unmark) for child in value]
    return value.value if unmark and isinstance(value, RuleValue) else value


def marked(value: Any) -> Any:
    if isinstance(value, dict):
        documents.check_cancelled()
        return {key: marked(child) for key, child in value.items()}
    if isinstance(value, list):
        return [*map(marked, value)]
    return value if isinstance(value, RuleValue | None) else RuleValue(value)


def unmarked(value: Any) -> Any:
    return copied(value, unmark=True)


def marked_paths(value: Any, steps: Steps = ()) -> Iterator[str]:
    """Yields the JSON pointer of each written scalar."""
    if isinstance(value, RuleValue):
        yield pointer(steps)
    elif isinstance(value, (dict, list)):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            if type(child) is not str:
                yield from marked_paths(child, (*steps, step))


class PointerLocation(NamedTuple):
    """The place that a JSON pointer leads to, set or not. If the path breaks off, it has no parent."""

    parent: Any
    schema: Schema  # The parent's.
    steps: Steps

    @property
    def field(self) -> Schema:
        return UNKNOWN if self.parent is None else self.schema[self.steps[-1]]

    @property
    def exists(self) -> bool:
        if isinstance(self.parent, list):
            return self._index(len(self.parent)) is not None
        return isinstance(self.parent, dict) and self.steps[-1] in self.parent

    @property
    def value(self) -> Any:
        return unmarked(self.parent[self.key]) if self.exists else None

    @property
    def key(self) -> Any:
        """Returns the key or index of a value that has to be there."""
        if not self.exists:
            raise PatchError(self.steps, "does not exist")
        return int(self.steps[-1]) if isinstance(self.parent, list) else self.steps[-1]

    def add(self, value: Any) -> None:
        if isinstance(self.parent, dict):
            self.parent[self.steps[-1]] = value
        elif not isinstance(self.parent, list):
            raise PatchError(
                self.steps, "cannot be added, as its parent does not exist; a merge patch makes both"
            )
        elif self.steps[-1] == "-":
            self.parent.append(value)
        elif (index := self._index(len(self.parent) + 1)) is None:
            raise PatchError(self.steps, f"is not a position in a list of {len(self.parent)}")
        else:
            self.parent.insert(index, value)

    def replace(self, value: Any) -> None:
        self.parent[self.key] = value

    def remove(self) -> None:
        del self.parent[self.key]

    def _index(self, size: int) -> int | None:
        step = str(self.steps[-1])
        return int(step) % size if _INDEX.fullmatch(step) and -size <= int(step) < size else None


def split(path: str) -> tuple[str, ...]:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:])


def _is_glob(step: str) -> bool:
    return not {*step}.isdisjoint("*?[{\\")


def fans_out(steps: Iterable[str], glob: bool) -> bool:
    """Tells whether a path may lead to several locations."""
    return any(step == "*" or (glob and _is_glob(step)) for step in steps)


def locate(
    root: Any, schema: Schema, path: str, wild: tuple[type, ...] = (list,), glob: bool = False
) -> list[PointerLocation]:
    """Returns the locations at `path`. A `*` is each child of a `wild` container, and -1 a list's last.

    With `glob`, a step that is a glob is each key of a map that it matches.
    """
    documents.check_cancelled()

    def keys(parent: Any, step: str) -> Iterable[str | int]:
        if glob and _is_glob(step) and isinstance(parent, dict):
            return [key for key in parent if globs.matches_any((step,), key)]
        if step == "*" and type(parent) in wild:
            return list(parent) if isinstance(parent, dict) else range(len(parent))
        return [step]

    def walk(parent: Any, schema: Schema, done: Steps, ahead: tuple[str, ...]) -> Iterator[PointerLocation]:
        if not isinstance(parent, dict | list):
            if not fans_out(ahead, glob):
                yield PointerLocation(None, schema, (*done, *ahead))
            return
        for key in keys(parent, ahead[0]):
            location = PointerLocation(parent, schema, (*done, key))
            if rest := ahead[1:]:
                child = parent[location.key] if location.exists else None
                yield from walk(child, location.field, location.steps, rest)
            else:
                yield location

    return list(walk(root, schema, (), split(path)))
