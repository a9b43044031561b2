"""The short forms that flags are written in (lists, pairs, Go durations), and field types that take them."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from restow.util.globs import compile_glob

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_SPAN = r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)"


def split_list(text: str) -> list[str]:
    """Splits at commas, but not those inside a glob's braces or a selector's parentheses."""
    parts, start, depth = [], 0, 0
    for mark in re.finditer(r"[,{}()]", text):
        depth = max(0, depth + (mark[0] in "{(") - (mark[0] in "})"))
        if mark[0] == "," and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def split_pairs(text: str, separator: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for entry in split_list(text):
        sides = [side.strip() for side in entry.split(separator)]
        if len(sides) != 2 or not all(sides):
            raise ValueError(f"{entry!r} is not of the form old{separator}new")
        if pairs.setdefault(sides[0], sides[1]) != sides[1]:
            raise ValueError(f"{sides[0]!r} is mapped to both {pairs[sides[0]]!r} and {sides[1]!r}")
    return pairs


def parse_duration(text: str) -> float:
    """Seconds in a duration such as `90s` or `1h30m`."""
    if text != "0" and not re.fullmatch(f"(?:{_SPAN})+", text):
        raise ValueError(f"{text!r} is not a duration such as 30s, 10m or 1h30m")
    seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_SPAN, text))
    if seconds >= 2**63 / 1e9:  # Go's limit, and that of a thread's wait.
        raise ValueError(f"{text!r} is longer than the 292 years that a duration can be")
    return seconds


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
