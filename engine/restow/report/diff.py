"""An item's changes as text."""

import json
from collections.abc import Iterator
from itertools import groupby, zip_longest

from restow.model.result import Change, Result
from restow.report.text import cut

LONGEST_VALUE = 600
LEAD_IN = 60  # What a cut value keeps of the text before its first difference.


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
    """Both values as JSON, or empty where there is none. Long ones are cut around their first difference."""
    values = change.before, change.after
    texts = ["" if value is None else json.dumps(value, ensure_ascii=False) for value in values]
    alike = next((index for index, (old, new) in enumerate(zip_longest(*texts)) if old != new), 0)
    start = alike - LEAD_IN if alike > LONGEST_VALUE // 2 and max(map(len, texts)) > LONGEST_VALUE else 0
    return [cut(text, LONGEST_VALUE, start) for text in texts]
