"""What the commands print: the lines before and after a run, an inspection, the list of actions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from textwrap import wrap

from restow.kinds import NAMESPACES
from restow.model.errors import listing
from restow.model.inspection import ActionInfo, Inspection, ProfileInfo
from restow.model.objects import Ref, timestamp
from restow.model.result import PROVIDER_UNKNOWN, Notice, Outcome, Preview, Result, Summary, warning_rank
from restow.report.text import age_text, counted, more_lines, section, shorten, table, tally, warning_lines
from restow.report.verdict import in_target, verdict_lines

FAILURES_SHOWN, WARNINGS_SHOWN = 10, 2  # Of each cause.
NAMESPACES_SHOWN = 10


def preview_lines(preview: Preview) -> list[str]:
    items = f"{preview.selected:,} selected in {counted(preview.namespaces, 'namespace')}"
    items += f", {preview.excluded:,} excluded" if preview.excluded else ""
    facts = {**preview.target, "Backup": preview.backup, "Restore": preview.name, "Items": items}
    lines = table((f"{label}:", value) for label, value in facts.items() if value)
    if preview.at_stake:
        lines += ["Volume data at stake:", *(f"  {line}" for line in preview.at_stake)]
    return lines + warning_lines(preview.warnings)


def summary_lines(summary: Summary, command: Sequence[str] = (), verbose: bool = False) -> Iterator[str]:
    """Yields what is printed after a run. The verdict comes last, so that it stays on the screen."""
    if verbose:
        yield from _detail_lines(summary)
    yield from verdict_lines(summary, command)


def _detail_lines(summary: Summary) -> Iterator[str]:
    if facts := provenance_facts(summary):
        yield from ("", *table((f"{label}:", shorten(value, 600)) for label, value in facts.items()))
        yield from _stage_lines(summary.stages)
    yield from _namespace_lines(summary)
    notable = summary._notable()
    if skips := Counter(result.reason for result in notable if result.outcome == Outcome.SKIPPED):
        yield from ("", f"Skipped: {tally(dict(skips.most_common()))}")
    late = [warning for warning in summary.warnings if warning not in summary.preview.warnings]
    yield from _problem_lines(notable, late, FAILURES_SHOWN)
    yield from (remark for remark in summary.remarks if remark.startswith(PROVIDER_UNKNOWN))


def provenance_facts(summary: Summary) -> dict[str, str]:
    """Returns the facts that an auditor asks for, such as the backup's age and checksum, by label."""
    if not (run := summary.provenance):
        return {}
    taken = "unknown (no velero-backup.json gives the time)"
    if run.backup_taken:
        taken = f"{timestamp(run.backup_taken)}, {age_text(run.backup_age or 0)} before this run"
    facts = {
        "Backup taken": taken,
        "Backup SHA-256": run.backup_sha256,
        "Cluster UID": run.cluster_uid,
        "Options used": json.dumps(run.options, ensure_ascii=False) if run.options else "the defaults",
        "restow version": run.version,
        "Total time": f"{summary.total_seconds:.1f} s",
    }
    return {label: value for label, value in facts.items() if value}


def _stage_lines(stages: dict[str, float]) -> list[str]:
    """Returns a line for each slow stage, and one for all the others."""
    slow = {name: took for name, took in stages.items() if took >= 0.1}
    rest = [took for name, took in stages.items() if name not in slow]
    rows = slow | ({counted(len(rest), "quicker stage"): sum(rest)} if slow and rest else {})
    return [f"  {took:6.1f} s  {name}" for name, took in rows.items()]


def _namespace_lines(summary: Summary) -> Iterator[str]:
    """Yields the totals of each namespace. Those with the most failures come first."""
    touched = [pair for pair in summary.counts_by_namespace.items() if pair[1].keys() != {Outcome.EXCLUDED}]
    touched.sort(key=lambda pair: -pair[1][Outcome.FAILED])
    if len(touched) > 1:
        rows = (
            (in_target(Ref(NAMESPACES, "", name), summary).name or "(cluster)", tally(counts, Outcome))
            for name, counts in touched[:NAMESPACES_SHOWN]
        )
        yield from section("By namespace:", table(rows, indent="  "))
        yield from more_lines(len(touched), NAMESPACES_SHOWN, "  ")


def _problem_lines(results: list[Result], of_the_run: list[Notice], most_warnings: int) -> Iterator[str]:
    """Yields the warnings of the items, those of the run, and then the failures."""
    warned = _by_code((code, f"{r.ref}: {message}") for r in results for code, message in r.warnings)
    failed = _by_code((r.reason, f"{r.ref}: {r.message}") for r in results if r.outcome == Outcome.FAILED)
    warned.sort(key=lambda group: warning_rank(group[0]))
    yield from section("Warnings:", _group_lines(warned, most_warnings, width=220))
    yield from warning_lines(sorted(of_the_run, key=lambda warning: warning_rank(warning.code)))
    yield from section("Failed:", _group_lines(failed, FAILURES_SHOWN, width=600))


def _by_code(entries: Iterable[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    return [(code, [text for _, text in group]) for code, group in groupby(sorted(entries), itemgetter(0))]


def _group_lines(groups: list[tuple[str, list[str]]], most: int, width: int) -> Iterator[str]:
    for code, texts in groups:
        shown = 1 if code == "interrupted" else most
        yield f"  {code} ({len(texts):,})"
        yield from (f"    {shorten(text, width)}" for text in texts[:shown])
        yield from more_lines(len(texts), shown, "    ", "--results")


def rollback_plan_lines(summary: Summary) -> list[str]:
    """Returns what the dry run of a rollback would do to each object."""
    verbs = {"deleted": "Would delete", "updated": "Would put back", "created": "Would create again"}
    planned = (each for each in summary.results if each.outcome in verbs)
    return [f"{verbs[each.outcome]} {each.ref}{each.message and f' ({each.message})'}" for each in planned]


def inspection_lines(found: Inspection) -> Iterator[str]:
    items, namespaces = counted(len(found.results), "item"), counted(len(found.namespaces), "namespace")
    yield f"{found.backup}: {items} in {namespaces}"
    yield from _count_lines("Resources", [(count, name) for name, count in found.resources.items()])
    yield from _count_lines("Namespaces", [(count, name) for name, count in found.namespaces.items()])
    converted = defaultdict(list)
    for ref, old, new in found.converted:
        converted[ref.resource, f"{old} -> {new}" if old != new else f"within {old}"].append(ref.name)
    rows = [(len(names), *key, listing(names, most=2)) for key, names in sorted(converted.items())]
    yield from _count_lines(f"Converted for Kubernetes {found.target_version}", rows)
    dropped = Counter((r.reason, r.resource) for r in found.results if r.outcome == Outcome.SKIPPED)
    dropped_rows = [(count, resource, why) for (why, resource), count in sorted(dropped.items())]
    yield from _count_lines("Dropped", dropped_rows)
    for line in _problem_lines(found.results, found.warnings, WARNINGS_SHOWN):
        yield line.replace("--results FILE", "--output json")


def _count_lines(title: str, rows: Sequence[tuple[object, ...]]) -> list[str]:
    return section(f"{title}:", table((f"{count:>6}", *rest) for count, *rest in rows))


def action_lines(actions: list[ActionInfo]) -> list[str]:
    rows = ((a.order, a.name, a.origin, _scope(a), "yes" if a.runs else f"no: {a.why_not}") for a in actions)
    return table(rows, "ORDER", "NAME", "ORIGIN", "SCOPE", "RUNS")


def profile_lines(profiles: list[ProfileInfo]) -> list[str]:
    rows = ((p.name, p.kind, p.origin, ", ".join(p.sources) or "-") for p in profiles)
    return table(rows, "NAME", "KIND", "ORIGIN", "SOURCES")


def profile_names(profiles: list[ProfileInfo]) -> Iterator[str]:
    """Yields a paragraph of names for the built-in profiles, and one for each of the user's files."""
    for origin, group in groupby(profiles, lambda profile: profile.origin):
        names = ", ".join(dict.fromkeys(profile.name for profile in group))
        yield from ("", *wrap(f"Profiles from {origin}: {names}", 110, break_on_hyphens=False))


def _scope(action: ActionInfo) -> str:
    plurals = list(dict.fromkeys(resource.partition(".")[0] for resource in action.resources))
    limits = {"in": ", ".join(action.namespaces), "with": action.selector, "on": ", ".join(action.providers)}
    extras = (f"{word} {limit}" for word, limit in limits.items() if limit)
    return " ".join((listing(plurals, most=2) or "everything", *extras))
