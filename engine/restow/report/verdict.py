"""The last screen of a run: whether it is complete, what is missing and why, and what to type next."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from restow.kinds import NAMESPACES
from restow.model.codes import all_codes
from restow.model.errors import listing
from restow.model.objects import Ref
from restow.model.result import PROVIDER_UNKNOWN, Outcome, Regression, Shortfall, Summary, warning_rank
from restow.report.drill_text import drill_lines
from restow.report.text import counted, more_lines, shorten, table, tally
from restow.util.units import size_text

CODES_SHOWN, OBJECTS_SHOWN, REGRESSIONS_SHOWN, VOLUMES_SHOWN = 4, 3, 12, 6
_NOT_TO_ACCEPT = {"not-started", "sidecars-missing"}  # With the latter, the data may well be in the store.
_SKIPS = {"exists": "left as they are", "edited": "left as they are", "not-started": "not started"}


class Cause(NamedTuple):
    """The shortfalls of one code that follow from no other, and those that follow from them."""

    code: str
    roots: list[Shortfall]
    consequences: list[Shortfall]

    @property
    def remedy(self) -> str:
        return known.remedy if (known := all_codes().get(self.code)) else ""


def causes_of(summary: Summary) -> list[Cause]:
    """Groups the shortfalls by their root cause. The causes with the most consequences come first."""
    shortfalls = sorted(summary.shortfalls, key=lambda each: each.ref or ())
    by_ref = {each.ref: each for each in shortfalls}
    causes: dict[str, Cause] = {}
    for each in shortfalls:
        root, seen = each, {each.ref}
        while root.cause and root.cause in by_ref and root.cause not in seen:
            seen.add(root.cause)
            root = by_ref[root.cause]
        cause = causes.setdefault(root.code, Cause(root.code, [], []))
        (cause.roots if root is each else cause.consequences).append(each)
    return sorted(
        causes.values(), key=lambda cause: (-len(cause.consequences), -len(cause.roots), cause.code)
    )


def headline(summary: Summary) -> str:
    """Returns a few words on how the run ended, which agree with its exit status."""
    if summary.interrupted:
        return "Interrupted"
    if summary.drill:
        return f"The drill {'failed' if summary.exit_status else 'passed'}"
    if summary.regressions:
        return f"Worse than the baseline: {counted(len(summary.regressions), 'regression')}"
    if not summary.exit_status:
        failed = summary.counts[Outcome.FAILED]
        complete = f"Complete, but for {counted(failed, 'allowed failure')}" if failed else "Complete"
        return complete if summary.regressions is None else "Nothing is worse than the baseline"
    if not (shortfalls := summary.shortfalls):
        return f"Failed on the warnings {', '.join(summary.fatal_warnings)}, as --fail-on asks"
    objects = len({each.ref for each in shortfalls} - {None})
    return f"Incomplete: {counted(objects, 'object')} affected" if objects else "Incomplete"


def verdict_lines(summary: Summary, command: Sequence[str] = ()) -> Iterator[str]:
    """Yields the last screen. `command` is what the user typed, if it may be typed again."""
    yield from drill_lines(summary)
    yield from ("", f"{headline(summary)}.")
    causes = [] if summary.regressions is not None else causes_of(summary)
    for cause in causes[:CODES_SHOWN]:
        yield from _cause_lines(cause, summary)
    if rest := causes[CODES_SHOWN:]:
        yield f"  Also {', '.join(f'{len(each.roots):,} {each.code}' for each in rest)}. -v shows them."
    if summary.regressions is not None:
        yield from _regression_lines(summary.regressions, summary.shortfalls)
    yield from _next_lines(causes, command, summary)
    yield from _volume_lines(summary)
    remarks = [remark for remark in summary.remarks if not remark.startswith(PROVIDER_UNKNOWN)]
    yield from ("", *_note_lines(summary), *remarks)
    ending = "Interrupted after" if summary.interrupted else "Finished in"
    yield f"{ending} {summary.total_seconds:.1f} s: {_totals(summary) or 'nothing to do'}."


def in_target(ref: Ref, summary: Summary) -> Ref:
    """Applies the namespace mapping to a name from the backup, since people look for it in the target."""
    mapping = summary.provenance.options.get("namespaceMapping", {}) if summary.provenance else {}
    field = "name" if ref.resource == NAMESPACES else "namespace"
    old = getattr(ref, field)
    return ref._replace(**{field: mapping.get(old, old)})


def _cause_lines(cause: Cause, summary: Summary) -> Iterator[str]:
    yield from ("", f"  {cause.code} ({len(cause.roots):,})")
    shown = 1 if cause.code in ("interrupted", "not-started") else OBJECTS_SHOWN
    for ref, _, message, _ in cause.roots[:shown]:
        yield f"    {shorten(f'{in_target(ref, summary)}: {message}' if ref else message, 600)}"
    yield from more_lines(len(cause.roots), shown, "    ", "--results")
    if names := sorted(str(in_target(each.ref, summary)) for each in cause.consequences if each.ref):
        yield f"    Not written because of that ({len(names):,}): {listing(names, most=2)}"
    if cause.remedy:
        yield f"    What to do: {cause.remedy}"


def _regression_lines(regressions: list[Regression], shortfalls: list[Shortfall]) -> Iterator[str]:
    for ref, kind, code, message in regressions[:REGRESSIONS_SHOWN]:
        yield f"  {kind}: {code}: {shorten(f'{ref}: {message}', 220)}"
    yield from more_lines(len(regressions), REGRESSIONS_SHOWN, "  ", "--summary")
    yield from (f"  {each.code}: {each.message}" for each in shortfalls if not each.ref)


def _next_lines(causes: list[Cause], command: Sequence[str], summary: Summary) -> Iterator[str]:
    """Yields the commands that run the restore again or accept its losses, where those can help."""
    lines, codes = [], [cause.code for cause in causes]
    if any("same command" in cause.remedy for cause in causes):
        lines.append(f"When that is mended: {shlex.join(command)}")
    is_final = _NOT_TO_ACCEPT.isdisjoint((*codes, *(code for code, _ in summary.warnings)))
    if codes and is_final and all(map(_can_be_accepted, codes)):
        lines.append(f"To accept it as it is: {shlex.join([*command, '--allow', ','.join(codes)])}")
    if lines and command and not summary.drill:
        yield from ("", *lines)


def _can_be_accepted(code: str) -> bool:
    """Tells whether to offer --allow for a code. For most failures, that would only hide them."""
    return code == "claim-empty" or (code in all_codes() and not all_codes()[code].fails)


def _volume_lines(summary: Summary) -> Iterator[str]:
    if not (volumes := summary.volumes):
        return
    total = sum(each.size for each in volumes)
    yield ""
    yield f"Volumes that came back: {len(volumes):,}" + (f", with {size_text(total)}" if total else "")
    largest = sorted(volumes, key=lambda each: (-each.size, each.claim))[:VOLUMES_SHOWN]
    rows = (
        (f"{v.claim.namespace}/{v.claim.name}", size_text(v.size) if v.size else "", f"from {v.source}")
        for v in largest
    )
    yield from table(rows, indent="  ")
    yield from more_lines(len(volumes), VOLUMES_SHOWN, "  ", "--summary")


def _note_lines(summary: Summary) -> Iterator[str]:
    notable = summary._notable()
    warnings = (*summary.warnings, *(warning for result in notable for warning in result.warnings))
    notes = Counter(code for code, _ in warnings if summary.is_note(code))
    if notes:
        yield f"Notes: {tally(notes, sorted(sorted(notes), key=warning_rank))}. -v shows them."


def _totals(summary: Summary) -> str:
    """Returns the count of each outcome. Harmless skips, such as Events, are called `not needed`."""
    totals = summary.counts
    counts = Counter[str]({outcome: totals[outcome] for outcome in Outcome if outcome != Outcome.SKIPPED})
    for result in (each for each in summary._notable() if each.outcome == Outcome.SKIPPED):
        is_derived = not result.warnings and summary.is_note(result.reason)
        counts[_SKIPS.get(result.reason, "not needed" if is_derived else "skipped")] += 1
    return tally(counts)
