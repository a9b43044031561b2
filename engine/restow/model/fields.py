"""Types of field that also take the text of a flag."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from restow.model.globs import compile_glob
from restow.model.syntax import parse_duration, split_list


def from_text(parse: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _glob(pattern: str) -> str:
    compile_glob(pattern)
    return pattern


def go_duration(seconds: float) -> str:
    return f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"


Globs = Annotated[tuple[Annotated[str, AfterValidator(_glob)], ...], from_text(split_list)]
Name = Annotated[str, Field(min_length=1)]
# In seconds. In JSON it is text, as Velero's plugins expect.
Duration = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False),
    from_text(parse_duration),
    PlainSerializer(go_duration, when_used="json"),
]
