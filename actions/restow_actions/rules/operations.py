"""The operations of a JSON patch (RFC 6902), and `regexReplace` with Go's syntax."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from restow.model.objects import dumps
from restow.sdk import Obj
from restow.util import documents, globs
from restow.util.regexes import Regex, compile_regex
from restow_actions.rules import schema
from restow_actions.rules.embedded import Embedded
from restow_actions.rules.pointers import PatchError, PointerLocation, fans_out, locate, marked, split
from restow_actions.rules.values import Unquoted, equals, from_text, typed

_REFERENCE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
_NAMES = ("add", "remove", "replace", "move", "copy", "test", "regexReplace")

Charge = Callable[[int], None]  # Takes the bytes that an operation adds, and raises if they are too many.
Replacer = Callable[[str, Charge], str | None]


def replacer(pattern: str, template: str) -> Replacer:
    """Returns a function that replaces every match in a text, and gives None if there is none."""
    regex = compile_regex(pattern)
    groups = {str(number): number for number in range(regex.groups + 1)} | dict(regex.groupindex)
    if any(
        not dollar and (braced or bare) not in groups for dollar, braced, bare in _REFERENCE.findall(template)
    ):
        # Go would put nothing there, and reads `$1_old` as the group `1_old`.
        raise ValueError(
            "value refers to a group that pattern lacks; write ${1}x for $1 then x, and $$ for $"
        )

    literal_size = len(_REFERENCE.sub("", template))

    def expand(match: Any, charge: Charge) -> str:
        def group(reference: re.Match[str]) -> str:
            charge(len(text := reference[1] or match[groups[reference[2] or reference[3]]] or ""))
            return text

        charge(literal_size - (match.end() - match.start()))
        return _REFERENCE.sub(group, template)

    def replace(text: str, charge: Charge) -> str | None:
        pieces: list[str] = []
        done = 0
        for match in regex.finditer(text):
            documents.check_cancelled()  # Each search may read all the rest, so together they can take hours.
            if match.end() > done or not pieces:  # Go passes over an empty match right after another.
                pieces += [text[done : match.start()], expand(match, charge)]
                done = match.end()
        return "".join(pieces) + text[done:] if pieces else None

    return replace


def _pointer(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError(f"{path!r} is not a path such as /spec/replicas")
    return path


Pointer = Annotated[str, AfterValidator(_pointer)]


class Match(documents.Model):
    """A test that the field at `path` has `value`, or that it exists."""

    path: Pointer
    inside: Pointer | None = None  # A path within the YAML or JSON text at `path`.
    glob: bool = False  # Asked for, as a key may have any character.
    value: Any = ""
    exists: bool | None = None

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.exists is not None and "value" in self.model_fields_set:
            raise ValueError("give either 'value' or 'exists'")
        for step in split(self.path + (self.inside or "")) if self.glob else ():
            globs.compile_glob(step)
        return self

    @property
    def is_wild(self) -> bool:
        return fans_out(split(self.path + (self.inside or "")), self.glob)

    def holds(self, obj: Obj) -> bool:
        locations = locate(obj, schema.UNKNOWN, self.path, glob=self.glob)
        if self.inside:
            found = (each.value for each in self._documents(obj, strict=False))
            locations = [
                at for each in found for at in locate(each, schema.UNKNOWN, self.inside, glob=self.glob)
            ]
        if self.exists is not None:
            return any(location.exists for location in locations) == self.exists
        return bool(locations) and all(
            location.parent is not None and equals(self.value, location.value, location.steps)
            for location in locations
        )

    def _documents(self, obj: Obj, strict: bool) -> Iterator[Embedded]:
        for location in locate(obj, schema.UNKNOWN, self.path, wild=(list, dict), glob=self.glob):
            try:
                yield Embedded(obj, location)
            except PatchError:
                if strict:
                    raise


class Operation(Match):
    """One operation of a JSON Patch, as a rule file spells it."""

    operation: str
    source: str = Field(default="", alias="from")
    pattern: Regex = ""

    @field_validator("operation")
    @classmethod
    def _known(cls, operation: str) -> str:
        for name in _NAMES:
            if name.lower() == operation.lower():
                return name
        hint = documents.suggestion(operation, _NAMES) or f"; use one of {', '.join(_NAMES)}"
        raise ValueError(f"unknown operation {operation!r}{hint}")

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.operation in ("move", "copy") and not self.source.startswith("/"):
            raise ValueError(f"{self.operation} needs 'from', a path such as /spec/replicas")
        if self.operation == "move" and (self.inside or self.path).startswith(f"{self.source}/"):
            raise ValueError(f"{self.source} cannot be moved into itself")
        if self.exists is not None and self.operation != "test":
            raise ValueError(f"{self.operation} takes no 'exists'")
        if bool(self.pattern) != (self.operation == "regexReplace"):
            raise ValueError(f"{self.operation} {'takes no' if self.pattern else 'needs a'} 'pattern'")
        if self.pattern:
            if not isinstance(self.value, str):
                raise ValueError("regexReplace needs text as its 'value'")
            replacer(self.pattern, self.value)
        return self

    @cached_property
    def _replace(self) -> Replacer:
        return replacer(self.pattern, self.value)

    def passes(self, obj: Obj, root: schema.Schema) -> bool:
        """Tells whether a `test` passes."""
        needs_a_parent = not (self.is_wild or self.inside) and self.exists is None
        for location in locate(obj, root, self.path) if needs_a_parent else ():
            if not (location.exists or isinstance(location.parent, dict)):
                raise PatchError(
                    location.steps, "cannot be tested, as it leads nowhere; use conditions.matches"
                )
        return self.holds(obj)

    def apply(self, obj: Obj, root: schema.Schema, charge: Charge) -> bool:
        """Edits `obj`, and tells whether it found anything to edit."""
        if not self.inside:
            return self._edit(obj, root, self.path, charge)
        edited = False
        for document in self._documents(obj, strict=not fans_out(split(self.path), self.glob)):
            try:
                is_changed = self._edit(document.value, schema.UNKNOWN, self.inside, charge)
            except PatchError as error:
                raise PatchError(split(self.path), f"holds a document in which {error}") from None
            if is_changed:
                document.save()
            edited |= is_changed
        return edited

    def _edit(self, obj: Obj, root: schema.Schema, path: str, charge: Charge) -> bool:
        if self.operation in ("add", "move", "copy"):
            return self._add(obj, root, path, charge)
        locations = locate(obj, root, path, (list, dict) if self.pattern else (list,), self.glob)
        if self.is_wild:
            locations = [location for location in locations if location.exists]
        if self.pattern:
            return sum(self._substitute(location, charge) for location in locations) > 0
        for location in reversed(locations):  # So that a removal shifts no later location.
            if self.operation == "remove":
                location.remove()
            else:
                charge(len(dumps(value := self._value_for(location, location.value))))
                location.replace(marked(value))
        return bool(locations)

    def _add(self, obj: Obj, root: schema.Schema, path: str, charge: Charge) -> bool:
        taken = None if self.operation == "add" else self._take(obj, root)
        locations = locate(obj, root, path, glob=self.glob)
        if self.operation == "move" and not locations:
            raise PatchError(split(path), "leads nowhere, so the moved value would be lost")
        for location in reversed(locations):
            old = location.value if isinstance(location.parent, dict) else None
            value = self._value_for(location, old) if self.operation == "add" else _fitted(taken, location)
            charge(len(dumps(value)))
            location.add(marked(value))
        return bool(locations)

    def _take(self, obj: Obj, root: schema.Schema) -> Any:
        locations = locate(obj, root, self.source, wild=())
        if not locations or not locations[0].exists:
            raise PatchError(split(self.source), "does not exist")
        value = locations[0].value
        if self.operation == "move":
            locations[0].remove()
        return value

    def _value_for(self, location: PointerLocation, old: Any) -> Any:
        # A field can be null, but a label or an argument cannot: there, the word is text.
        if (
            self.value == "null"
            and location.field is location.schema.element
            and location.field.type == "string"
        ):
            return "null"
        return from_text(self.value, location.field, old, location.steps)

    def _substitute(self, location: PointerLocation, charge: Charge) -> bool:
        if not isinstance(old := location.value, str):
            raise PatchError(location.steps, "is not a string" if location.exists else "does not exist")
        replace = _within_base64(self._replace) if location.field.type == "bytes" else self._replace
        new = replace(old, charge)
        if new is not None:
            location.replace(marked(new))
        return new is not None


def _within_base64(replace: Replacer) -> Replacer:
    def replace_within(encoded: str, charge: Charge) -> str | None:
        try:
            text = replace(b64decode(encoded).decode(), charge)
        except ValueError:  # Binary data has no text to replace.
            return None
        return text and b64encode(text.encode()).decode()

    return replace_within


def _fitted(value: Any, location: PointerLocation) -> Any:
    """Returns a copied value in its new field's type. A number that goes into a label becomes text."""
    if isinstance(value, dict | list | None) or location.field.type == "any":
        return value
    text = value if isinstance(value, str) else Unquoted(dumps(value).decode())
    return typed(text, location.field, None, location.steps)
