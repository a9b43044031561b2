"""What `inspect` and `actions` print."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from restow.model.errors import listing
from restow.model.inspection import ActionInfo, Inspection
from restow.model.result import Outcome
from restow.report.summary import failure_lines, warning_lines
from restow.report.text import counted, table


def inspection_lines(found: Inspection) -> Iterator[str]:
    items, namespaces = counted(len(found.results), "item"), counted(len(found.namespaces), "namespace")
    yield f"{found.backup}: {items} in {namespaces}"
    yield from _section("Resources", [(count, name) for name, count in found.resources.items()])
    yield from _section("Namespaces", [(count, name) for name, count in found.namespaces.items()])
    converted = defaultdict(list)
    for ref, old, new in found.converted:
        converted[ref.resource, f"{old} -> {new}" if old != new else f"within {old}"].append(ref.name)
    rows = [(len(names), *key, listing(names, most=2)) for key, names in sorted(converted.items())]
    yield from _section(f"Converted for Kubernetes {found.target_version}", rows)
    dropped = Counter((r.reason, r.resource) for r in found.results if r.outcome == Outcome.SKIPPED)
    yield from _section(
        "Dropped", [(count, resource, why) for (why, resource), count in sorted(dropped.items())]
    )
    for line in (*warning_lines(found.results, found.warnings), *failure_lines(found.results)):
        yield line.replace("--results FILE", "--output json")


def _section(title: str, rows: Sequence[tuple[object, ...]]) -> Iterator[str]:
    if rows:
        yield from ("", f"{title}:", *table(((f"{count:>6}", *rest) for count, *rest in rows)))


def action_lines(actions: list[ActionInfo]) -> list[str]:
    rows = ((a.order, a.name, a.origin, _scope(a), "yes" if a.runs else f"no: {a.why_not}") for a in actions)
    return table([("ORDER", "NAME", "ORIGIN", "SCOPE", "RUNS"), *rows])


def _scope(action: ActionInfo) -> str:
    plurals = list(dict.fromkeys(resource.partition(".")[0] for resource in action.resources))
    limits = {
        "in": action.namespaces,
        "with": (action.selector,) * bool(action.selector),
        "on": action.providers,
    }
    extras = (f"{word} {', '.join(values)}" for word, values in limits.items() if values)
    return " ".join((listing(plurals, most=2) or "everything", *extras))
