"""Writes a run as JUnit XML, for a CI system."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple
from xml.etree import ElementTree

from restow.kinds import PODS
from restow.model.objects import Ref
from restow.model.result import NOT_DONE, Notice, Outcome, Summary
from restow.report.drill_text import drill_facts
from restow.report.text import printable


class _Case(NamedTuple):
    suite: str
    group: str
    name: str
    verdict: str  # The element for its outcome: failure or skipped. One that has passed has none.
    lines: list[str]
    seconds: float | None = None


def junit_xml(summary: Summary) -> bytes:
    """Returns JUnit XML that agrees with the exit status: a suite per namespace, and a case per item."""
    root = ElementTree.Element("testsuites", name="restow", time=f"{summary.total_seconds:.3f}")
    suites: dict[str, ElementTree.Element] = {}
    for case in (*_drill_cases(summary), *_cases(summary)):
        if case.suite not in suites:
            suites[case.suite] = ElementTree.SubElement(root, "testsuite", name=printable(case.suite))
        _add_case(suites[case.suite], case)
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
        element.set("errors", "0")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _add_case(suite: ElementTree.Element, case: _Case) -> None:
    classname, text = printable(f"{case.suite}.{case.group}"), "\n".join(map(printable, case.lines))
    element = ElementTree.SubElement(suite, "testcase", classname=classname, name=printable(case.name))
    if case.seconds is not None:
        element.set("time", f"{case.seconds:.3f}")
    if case.verdict:
        ElementTree.SubElement(element, case.verdict, message=text.partition("\n")[0]).text = text
    elif text:
        ElementTree.SubElement(element, "system-out").text = text


def _drill_cases(summary: Summary) -> Iterator[_Case]:
    """Yields a case for the application's readiness, and one for each check in each Pod."""
    if not (drill := summary.drill):
        return
    evidence = {
        each.ref: [f"Events and last log lines of {each.ref}:", *each.lines()] for each in drill.evidence
    }
    for check in drill.checks:
        name = f"{check.name} ({check.pod})" if check.pod else check.name
        lines = [*filter(None, [check.message]), *check.output.splitlines()]
        verdict = "" if check.outcome == "passed" else "failure"
        lines += evidence.get(Ref(PODS, drill.namespaces[check.namespace], check.pod), ()) if verdict else ()
        yield _Case("(drill)", "checks", name, verdict, lines, check.seconds)
    lines = [f"{label}: {text}" for label, text in drill_facts(summary).items()]
    if not drill.ready:
        lines = ["it did not come back whole and ready", *lines, *chain(*evidence.values())]
    verdict = "" if drill.ready else "failure"
    yield _Case("(drill)", "restow", "the application is ready", verdict, lines, sum(drill.phases.values()))


def _lines(notes: Iterable[Notice]) -> list[str]:
    return [f"{code}: {message}" for code, message in dict.fromkeys(notes)]


def _cases(summary: Summary) -> Iterator[_Case]:
    notes = [Notice("interrupted", "the run was stopped")] if summary.interrupted else []
    notes += [Notice(code, "--fail-on names this warning") for code in summary.fatal_warnings]
    has_failed = notes or not all(summary.is_note(code) for code, _ in summary.warnings)
    verdict = "failure" if has_failed else ""
    yield _Case("(run)", "restow", "the run as a whole", verdict, _lines((*notes, *summary.warnings)))
    worse = defaultdict(list)
    for each in summary.regressions or ():
        worse[each.ref].append(Notice(each.code, each.message))
    for result in sorted(summary.results, key=lambda result: (result.namespace, result.ref)):
        failed, new = bool(result.shortfalls(summary.allowed)), worse.pop(result.ref, [])
        reason = [Notice(result.reason, result.message)] if result.reason else []
        notes = [*new, *reason, *result.warnings]
        if new or (failed and summary.regressions is None):
            verdict = "failure"
        elif failed:
            verdict, notes = "skipped", [Notice(result.reason, "it failed in the baseline too"), *notes]
        else:
            verdict = "skipped" if result.outcome in (*NOT_DONE, Outcome.EXCLUDED) else ""
        yield _Case(result.namespace or "(cluster)", result.resource, result.name, verdict, _lines(notes))
    for ref, notes in worse.items():
        yield _Case(ref.namespace, ref.resource, ref.name, "failure", _lines(notes))
