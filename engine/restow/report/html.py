"""Self-contained pages about a run and about a comparison. Their markup, style and script are in page/."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from importlib.resources import files
from itertools import islice
from typing import Any

from jinja2 import Environment, StrictUndefined

from restow.model.comparison import Comparison
from restow.model.objects import Ref
from restow.model.result import Outcome, Summary, warning_rank
from restow.report.comparison import CHANGES, comparison_headline, hunk_lines, in_order
from restow.report.drill_text import drill_facts, where
from restow.report.summary import provenance_facts
from restow.report.text import counted, cut, printable, sides, tally
from restow.report.verdict import causes_of, headline
from restow.util.units import size_text

LONGEST_TEXT = 2000
MOST_CHANGES = 200  # Of one item.
MOST_LINES = 400  # Of one object in a comparison.

# What needs a look comes first.
_ORDER = sorted(Outcome, key=lambda outcome: (outcome != Outcome.FAILED, outcome == Outcome.EXCLUDED))


def render(summary: Summary) -> str:
    results = sorted(summary.results, key=lambda result: (_ORDER.index(result.outcome), result.ref))
    counts = summary.counts
    warnings = _grouped(
        (code, r.ref, message) for r in results for code, message in r.warnings if summary.is_note(code)
    )
    worse = ((f"{each.kind}: {each.code}", each.ref, each.message) for each in summary.regressions or ())
    return _page(
        "report",
        {"size": size_text, "sides": sides, "where": where, "totals": lambda counts: tally(counts, Outcome)},
        summary=summary,
        preview=summary.preview,
        totals={outcome.value: counts[outcome] for outcome in _ORDER if counts[outcome]},
        run_warnings=list(dict.fromkeys((*summary.preview.warnings, *summary.warnings))),
        verdict=headline(summary),
        shortfalls=causes_of(summary),
        warnings={code: warnings[code] for code in sorted(warnings, key=warning_rank)},
        regressions=_grouped(worse),
        provenance=drill_facts(summary) | provenance_facts(summary),
        results=results,
        most_changes=MOST_CHANGES,
    )


def render_comparison(found: Comparison) -> str:
    counts = found.counts
    return _page(
        "comparison",
        {"lines": lambda difference: list(islice(hunk_lines(difference), MOST_LINES + 1))},
        found=found,
        verdict=comparison_headline(found),
        totals={change: counts[change] for change in CHANGES if counts[change]},
        differences=in_order(found),
        most_lines=MOST_LINES,
    )


def _page(name: str, filters: dict[str, Callable[..., Any]], /, **values: Any) -> str:
    """Fills in page/NAME.html, with the report's style and script, and any style of its own."""
    environment = Environment(
        autoescape=True, finalize=_as_text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(filters, counted=counted, number="{:,}".format, digest=_digest)
    style = "".join(_asset(f"{each}.css") for each in dict.fromkeys(("report", name)))
    return environment.from_string(_asset(f"{name}.html")).render(
        values, now=datetime.now(UTC), style=style, script=_asset("report.js")
    )


def _asset(name: str) -> str:
    return (files("restow.report") / "page" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _grouped(entries: Iterable[tuple[str, Ref, str]]) -> dict[str, list[tuple[Ref, str]]]:
    """Groups items and their messages by cause, with the commonest cause first."""
    groups = defaultdict(list)
    for cause, ref, message in entries:
        groups[cause].append((ref, message))
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


def _as_text(value: Any) -> Any:
    """Makes a value printable, and cuts it. All that a template prints passes here, and is then escaped."""
    if hasattr(value, "__html__"):
        return value
    return printable(cut(str(value), LONGEST_TEXT))
