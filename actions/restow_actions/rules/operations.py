"""The operations of a JSON patch (RFC 6902), and `regexReplace`."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from restow.model.documents import Model
from restow.model.errors import suggestion
from restow.model.objects import dumps
from restow.sdk import Obj
from restow_actions.rules import schema
from restow_actions.rules.drafts import PatchError, marked
from restow_actions.rules.places import Place, locate, split
from restow_actions.rules.regexes import compile_regex, replacer
from restow_actions.rules.scalars import Unquoted
from restow_actions.rules.values import equals, from_text, typed

_NAMES = ("add", "remove", "replace", "move", "copy", "test", "regexReplace")


def _pointer(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError(f"{path!r} is not a path such as /spec/replicas")
    return path


def _regex(pattern: str) -> str:
    compile_regex(pattern)
    return pattern


Pointer = Annotated[str, AfterValidator(_pointer)]
Regex = Annotated[str, AfterValidator(_regex)]


class Match(Model):
    path: Pointer
    value: Any = ""

    def holds(self, places: list[Place]) -> bool:
        return bool(places) and all(
            place.holder is not None and equals(self.value, place.value, place.steps) for place in places
        )


class Operation(Match):
    operation: str
    source: str = Field(default="", alias="from")
    pattern: Regex = ""

    @field_validator("operation")
    @classmethod
    def _known(cls, operation: str) -> str:
        for name in _NAMES:
            if name.lower() == operation.lower():
                return name
        hint = suggestion(operation, _NAMES) or f"; use one of {', '.join(_NAMES)}"
        raise ValueError(f"unknown operation {operation!r}{hint}")

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.operation in ("move", "copy") and not self.source.startswith("/"):
            raise ValueError(f"{self.operation} needs 'from', a path such as /spec/replicas")
        if self.operation == "move" and self.path.startswith(f"{self.source}/"):
            raise ValueError(f"{self.source} cannot be moved into itself")
        if bool(self.pattern) != (self.operation == "regexReplace"):
            raise ValueError(f"{self.operation} {'takes no' if self.pattern else 'needs a'} 'pattern'")
        if self.pattern:
            if not isinstance(self.value, str):
                raise ValueError("regexReplace needs text as its 'value'")
            replacer(self.pattern, self.value)
        return self

    @property
    def is_wild(self) -> bool:
        return "*" in split(self.path)

    def passes(self, draft: Obj, root: schema.Field) -> bool:
        """The outcome of a `test`."""
        places = locate(draft, root, self.path)
        for place in places:
            if not (self.is_wild or place.exists or isinstance(place.holder, dict)):
                raise PatchError(place.steps, "cannot be tested, as it leads nowhere; use conditions.matches")
        return self.holds(places)

    def apply(self, draft: Obj, root: schema.Field) -> bool:
        """Edits `draft`, and tells whether it found anything to edit."""
        if self.operation in ("add", "move", "copy"):
            return self._add(draft, root)
        places = locate(draft, root, self.path, wild=(list, dict) if self.pattern else (list,))
        if self.is_wild:
            places = [place for place in places if place.exists]
        if self.pattern:
            return sum(map(self._substitute, places)) > 0
        for place in reversed(places):  # So that a removal shifts no later place.
            if self.operation == "remove":
                place.remove()
            else:
                place.replace(marked(self._value_for(place, place.value)))
        return bool(places)

    def _add(self, draft: Obj, root: schema.Field) -> bool:
        taken = None if self.operation == "add" else self._take(draft, root)
        places = locate(draft, root, self.path)
        if self.operation == "move" and not places:
            raise PatchError(split(self.path), "leads nowhere, so the moved value would be lost")
        for place in reversed(places):
            old = place.value if isinstance(place.holder, dict) else None
            place.add(
                marked(self._value_for(place, old) if self.operation == "add" else _fitted(taken, place))
            )
        return bool(places)

    def _take(self, draft: Obj, root: schema.Field) -> Any:
        places = locate(draft, root, self.source, wild=())
        if not places or not places[0].exists:
            raise PatchError(split(self.source), "does not exist")
        value = places[0].value
        if self.operation == "move":
            places[0].remove()
        return value

    def _value_for(self, place: Place, old: Any) -> Any:
        # A field can be null, but a label or an argument cannot: there, the word is text.
        if self.value == "null" and place.field is place.schema.element and place.field.type == "string":
            return "null"
        return from_text(self.value, place.field, old, place.steps)

    def _substitute(self, place: Place) -> bool:
        if not isinstance(old := place.value, str):
            raise PatchError(place.steps, "is not a string" if place.exists else "does not exist")
        replace = replacer(self.pattern, self.value)
        new = _within_base64(replace, old) if place.field.type == "bytes" else replace(old)
        if new is not None:
            place.replace(marked(new))
        return new is not None


def _within_base64(replace: Callable[[str], str | None], encoded: str) -> str | None:
    try:
        text = replace(b64decode(encoded).decode())
    except ValueError:  # Binary data has no text to replace.
        return None
    return text and b64encode(text.encode()).decode()


def _fitted(value: Any, place: Place) -> Any:
    """A number that is copied into a label becomes text, and the other way round."""
    if isinstance(value, dict | list | None) or place.field.type == "any":
        return value
    return typed(
        value if isinstance(value, str) else Unquoted(dumps(value).decode()), place.field, None, place.steps
    )
