"""One self-contained page about a comparison, in the style of a run's report."""

from itertools import islice

from restow.model.comparison import Comparison
from restow.report.comparison import CHANGES, hunk_lines, in_order, verdict
from restow.report.html import page

MOST_LINES = 400  # Of one object.


def render(found: Comparison) -> str:
    counts = found.counts
    return page(
        "comparison",
        {"lines": lambda difference: list(islice(hunk_lines(difference), MOST_LINES + 1))},
        found=found,
        verdict=verdict(found),
        totals={change: counts[change] for change in CHANGES if counts[change]},
        differences=in_order(found),
        most_lines=MOST_LINES,
    )
