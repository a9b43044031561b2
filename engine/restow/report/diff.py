"""An item's changes as text."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from restow.model.result import Result
from restow.report.text import shorten

LONGEST_VALUE = 400


def diff_lines(result: Result) -> Iterator[str]:
    if not result.changes and not result.destination:
        return
    yield f"{result.ref}{f' -> {result.destination}' if result.destination else ''} ({result.outcome})"
    for author, changes in groupby(result.changes, key=lambda change: change.by):
        yield "  live object (-) against the backup's (+):" if author == "live" else f"  {author}:"
        for change in changes:
            for sign, value in (("-", change.before), ("+", change.after)):
                if value is not None:
                    yield f"    {sign} {change.path}: {_spell(value)}"


def _spell(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), LONGEST_VALUE)
