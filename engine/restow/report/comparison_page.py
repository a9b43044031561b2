"""One self-contained page about a comparison, in the style of a run's report."""

from datetime import UTC, datetime
from itertools import islice

from jinja2 import Environment, StrictUndefined

from restow.model.comparison import Comparison
from restow.report.comparison import CHANGES, hunk_lines, in_order, verdict
from restow.report.html import _as_text, _asset, _digest
from restow.report.text import counted

MOST_LINES = 400  # Of one object.


def render(found: Comparison) -> str:
    environment = Environment(
        autoescape=True, finalize=_as_text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(counted=counted, number="{:,}".format, digest=_digest)
    environment.filters["lines"] = lambda difference: list(islice(hunk_lines(difference), MOST_LINES + 1))
    counts = found.counts
    return environment.from_string(_asset("comparison.html")).render(
        found=found,
        verdict=verdict(found),
        now=datetime.now(UTC),
        totals={change: counts[change] for change in CHANGES if counts[change]},
        differences=in_order(found),
        most_lines=MOST_LINES,
        style=_asset("report.css") + _asset("comparison.css"),
        script=_asset("report.js"),
    )
