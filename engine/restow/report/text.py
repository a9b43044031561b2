"""The helpers that all text goes through: escapes, tables, counts, warnings, and an item's changes."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, zip_longest
from typing import Any

from restow.model.objects import dumps
from restow.model.result import Change, Notice, Result
from restow.util.escapes import escape_unprintable, printable_json

Line = tuple[str, str]  # A style, which is a key of COLOURS or empty, and the text.
COLOURS = {"added": "green", "removed": "red", "changed": "yellow", "hunk": "cyan", "title": "reset"}

LONGEST_VALUE = 600
LEAD_IN = 60  # What a cut value keeps of the text before its first difference.


def printable(text: str) -> str:
    """Escapes what could hide, turn or forge text. Names and messages come from backups and servers."""
    return text if text.isprintable() else escape_unprintable(text).replace("\n", r"\n")


def json_line(value: Any) -> bytes:
    return printable_json(dumps(value).decode()).encode() + b"\n"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def cut(text: str, most: int, start: int = 0) -> str:
    """Returns at most `most` characters from `start`, and says how many are missing on each side."""
    rest = len(text) - start - most
    head = f"[{counted(start, 'character')} cut] …" if start else ""
    tail = f"… [{counted(rest, 'character')} cut]" if rest > 0 else ""
    return head + text[start : start + most] + tail


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def age_text(seconds: float) -> str:
    hours, minutes = divmod(max(0, int(seconds)) // 60, 60)
    return f"{hours // 24:,} d {hours % 24} h" if hours >= 48 else f"{hours} h {minutes} min"


def tally(counts: Mapping[Any, int], order: Iterable[Any] | None = None) -> str:
    """Returns text such as `3 created, 1 failed`. It leaves out what has the count 0."""
    return ", ".join(f"{counts[key]:,} {key}" for key in order or counts if counts[key])


def warning_lines(warnings: Iterable[Notice]) -> list[str]:
    return [f"Warning ({code}): {message}" for code, message in warnings]


def more_lines(total: int, shown: int, indent: str, flag: str = "") -> Iterator[str]:
    """Yields a line that says how many entries are left out, if any. `flag` writes a file that has them."""
    if total > shown:
        yield f"{indent}and {total - shown:,} more" + (f"; {flag} FILE has them all" if flag else "")


def section(title: str, lines: Iterable[str]) -> list[str]:
    """Returns the lines under a blank line and their title, or nothing if there are none."""
    return ["", title, *found] if (found := list(lines)) else []


def table(rows: Iterable[Sequence[object]], *headings: str, indent: str = "") -> list[str]:
    """Returns the rows in aligned columns. A table without rows has no headings either."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    if cells and headings:
        cells.insert(0, list(headings))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def diff_lines(result: Result) -> Iterator[str]:
    if not result.changes and not result.destination:
        return
    yield f"{result.ref}{f' -> {result.destination}' if result.destination else ''} ({result.outcome})"
    for author, changes in groupby(result.changes, key=lambda change: change.by):
        yield "  live object (-) against the backup's (+):" if author == "live" else f"  {author}:"
        for change in changes:
            for sign, text in zip("-+", sides(change), strict=True):
                if text:
                    yield f"    {sign} {change.path}: {text}"


def sides(change: Change) -> list[str]:
    """Returns both values as JSON, or empty if absent. Long ones are cut around their first difference."""
    values = change.before, change.after
    texts = [
        "" if value is None else printable_json(json.dumps(value, ensure_ascii=False)) for value in values
    ]
    common = next((index for index, (old, new) in enumerate(zip_longest(*texts)) if old != new), 0)
    start = common - LEAD_IN if common > LONGEST_VALUE // 2 and max(map(len, texts)) > LONGEST_VALUE else 0
    return [cut(text, LONGEST_VALUE, start) for text in texts]
