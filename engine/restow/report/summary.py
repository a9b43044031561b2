"""The lines before and after a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from restow.model.plan import Destination, Mode, Origin, ResolvedOptions
from restow.model.result import Notice, Outcome, Preview, Result, Summary
from restow.model.spec import RestoreSpec
from restow.report.text import counted, shorten, table

FAILURES_SHOWN, WARNINGS_SHOWN = 10, 2  # Of each cause.


def target_facts(where: Destination, mode: Mode, options: ResolvedOptions | None = None) -> dict[str, str]:
    """What people check before the first write, by label."""
    if mode.online:
        facts = {"Context": where.context, "Server": f"{where.server} (Kubernetes {where.version})"}
    else:
        facts = {"Output": where.output, "Kubernetes": where.version}
    extras = {"Acting as": where.acting_as, "Mode": "dry run: nothing is written" * (mode is Mode.DRY_RUN)}
    extras |= _option_facts(options) if options else {}
    return facts | {label: value for label, value in extras.items() if value}


def _option_facts(options: ResolvedOptions) -> dict[str, str]:
    fields, origins = RestoreSpec.model_fields, options.origins
    carried = ", ".join(sorted(str(fields[name].alias) for name in origins if origins[name] is Origin.BACKUP))
    unfinished = f"this run carries on the restore {options.spec.name}. To start another, give --name"
    return {
        "Unfinished": unfinished if origins.get("name") is Origin.CLUSTER else "",
        "Options": carried and f"{carried}, from the transform that wrote the backup",
        "Mappings": f"from the target's ConfigMaps {', '.join(options.config_maps)}"
        * bool(options.config_maps),
        "Provider": options.provider,
    }


def preview_lines(preview: Preview) -> list[str]:
    items = f"{preview.selected:,} selected in {counted(preview.namespaces, 'namespace')}"
    items += f", {preview.excluded:,} excluded" if preview.excluded else ""
    facts = {**preview.target, "Backup": preview.backup, "Restore": preview.name, "Items": items}
    lines = table((f"{label}:", value) for label, value in facts.items() if value)
    return lines + [f"Warning ({code}): {message}" for code, message in preview.warnings]


def summary_lines(summary: Summary) -> Iterator[str]:
    yield from skip_lines(summary.results)
    late = [warning for warning in summary.warnings if warning not in summary.preview.warnings]
    yield from warning_lines(summary.results, late)
    yield from failure_lines(summary.results)
    if summary.remarks:
        yield from ("", *summary.remarks)
    counts = summary.counts
    totals = ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])
    yield ""
    ending = "Interrupted after" if summary.interrupted else "Finished in"
    yield f"{ending} {summary.seconds:.1f} s: {totals or 'nothing to do'}."
    if summary.fatal_warnings:
        yield f"Failing on the warnings {', '.join(summary.fatal_warnings)}, as --fail-on asks."


def skip_lines(results: list[Result]) -> Iterator[str]:
    reasons = Counter(result.reason for result in results if result.outcome == Outcome.SKIPPED)
    if reasons:
        yield from (
            "",
            "Skipped: " + ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common()),
        )


def warning_lines(results: list[Result], of_the_run: list[Notice]) -> Iterator[str]:
    of_items = ((code, f"{result.ref}: {message}") for result in results for code, message in result.warnings)
    yield from _grouped("Warnings", of_items, WARNINGS_SHOWN, width=220)
    for code, message in of_the_run:
        yield f"Warning ({code}): {message}"


def failure_lines(results: list[Result]) -> Iterator[str]:
    failed = ((r.reason, f"{r.ref}: {r.message}") for r in results if r.outcome == Outcome.FAILED)
    yield from _grouped("Failed", failed, FAILURES_SHOWN, width=600)


def _grouped(title: str, entries: Iterable[tuple[str, str]], most: int, width: int) -> Iterator[str]:
    groups = defaultdict(list)
    for cause, text in entries:
        groups[cause].append(text)
    if groups:
        yield from ("", f"{title}:")
    for cause, texts in sorted(groups.items()):
        shown = 1 if cause == "interrupted" else most
        yield f"  {cause} ({len(texts):,})"
        yield from (f"    {shorten(text, width)}" for text in sorted(texts)[:shown])
        if len(texts) > shown:
            yield f"    and {len(texts) - shown:,} more; --results FILE has them all"
