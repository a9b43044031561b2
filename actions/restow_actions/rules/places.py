"""Where a JSON pointer leads. In a list, `*` is every element, and a negative index counts from the end."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from restow_actions.rules.drafts import PatchError, Steps, unmarked
from restow_actions.rules.schema import UNKNOWN, Field

_INDEX = re.compile(r"[-+]?[0-9]{1,18}")


class Place(NamedTuple):
    """The spot for a value, which may be empty. Where the path breaks off early, it has no holder."""

    holder: Any
    schema: Field  # The holder's.
    steps: Steps

    @property
    def field(self) -> Field:
        return UNKNOWN if self.holder is None else self.schema[self.steps[-1]]

    @property
    def exists(self) -> bool:
        if isinstance(self.holder, list):
            return self._index(len(self.holder)) is not None
        return isinstance(self.holder, dict) and self.steps[-1] in self.holder

    @property
    def value(self) -> Any:
        return unmarked(self.holder[self.key]) if self.exists else None

    @property
    def key(self) -> Any:
        """The key or index of a value that has to be there."""
        if not self.exists:
            raise PatchError(self.steps, "does not exist")
        return int(self.steps[-1]) if isinstance(self.holder, list) else self.steps[-1]

    def add(self, value: Any) -> None:
        if isinstance(self.holder, dict):
            self.holder[self.steps[-1]] = value
        elif not isinstance(self.holder, list):
            raise PatchError(
                self.steps, "cannot be added, as its parent does not exist; a merge patch makes both"
            )
        elif (
            index := len(self.holder) if self.steps[-1] == "-" else self._index(len(self.holder) + 1)
        ) is None:
            raise PatchError(self.steps, f"is not a position in a list of {len(self.holder)}")
        else:
            self.holder.insert(index, value)

    def replace(self, value: Any) -> None:
        self.holder[self.key] = value

    def remove(self) -> Any:
        key = self.key
        return self.holder.pop(key)

    def _index(self, size: int) -> int | None:
        step = str(self.steps[-1])
        return int(step) % size if _INDEX.fullmatch(step) and -size <= int(step) < size else None


def split(path: str) -> tuple[str, ...]:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:])


def locate(root: Any, schema: Field, path: str, wild: tuple[type, ...] = (list,)) -> list[Place]:
    """The places at `path`: one, unless a `*` meets a container of a `wild` type, or nothing."""
    return list(_walk(root, schema, (), split(path), wild))


def _walk(holder: Any, schema: Field, done: Steps, ahead: Steps, wild: tuple[type, ...]) -> Iterator[Place]:
    step, rest = ahead[0], ahead[1:]
    if not isinstance(holder, dict | list):
        if "*" not in ahead:
            yield Place(None, schema, (*done, *ahead))
        return
    every = holder if isinstance(holder, dict) else range(len(holder))
    for key in every if step == "*" and isinstance(holder, wild) else [step]:
        place = Place(holder, schema, (*done, key))
        if rest:
            yield from _walk(
                holder[place.key] if place.exists else None, place.field, place.steps, rest, wild
            )
        else:
            yield place
