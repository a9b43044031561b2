"""What a drill adds to the last screen and to the report."""

from collections.abc import Iterator

from restow.kinds import CLAIMS
from restow.model.drill import CheckResult, DrillResult
from restow.model.errors import listing
from restow.model.result import Outcome, Summary
from restow.report.text import age_text, counted, section, table
from restow.velero.volume_data import VolumeData

_FROM_THE_STORE = str(VolumeData("files")), str(VolumeData("moved"))
_OUTPUT_LINES = 10  # Of one check, on the terminal.


def drill_facts(summary: Summary) -> dict[str, str]:
    """Returns what the drill has measured, and how far its proof goes, by label."""
    if not (drill := summary.drill):
        return {}
    age = summary.provenance.backup_age if summary.provenance else None
    phases = ", ".join(f"{took:.1f} s to {phase}" for phase, took in drill.phases.items())
    total = "never" if drill.recovery_seconds is None else f"{drill.recovery_seconds:.1f} s"
    enforced = (
        f"{drill.policy_agent} enforces"
        if drill.policy_agent
        else "restow cannot tell that this cluster enforces"
    )
    facts = {
        "Backup's age": "unknown" if age is None else age_text(age),
        "Ready after": f"{total} ({phases})",
        "Namespaces": ", ".join(drill.namespaces.values()) + (" (removed)" if drill.removed else ""),
        "Network": f"{enforced} the drill's NetworkPolicy",
        "Checks": _checks_text(drill, summary),
        "Not proven": _unproven_text(summary),
    }
    return {label: text for label, text in facts.items() if text}


def _checks_text(drill: DrillResult, summary: Summary) -> str:
    if names := {each.name for each in drill.checks}:
        return f"{len(names - {each.name for each in summary.failed_checks})} of {len(names)} passed"
    if summary.exit_status:
        return "none were given"
    if not drill.containers:
        return "none were given, and no Pod runs, so this proves only that it can be restored"
    has_files = any(each.source in _FROM_THE_STORE for each in summary.volumes)
    data = ", and that the files read from the store match their checksums" if has_files else ""
    return f"none were given, so this proves only that the application became ready{data}"


def _unproven_text(summary: Summary) -> str:
    claims = [each for each in summary.results if each.resource == CLAIMS and each.outcome == Outcome.CREATED]
    filled = {each.claim for each in summary.volumes}
    names = [
        each.name
        for each in claims
        if each.destination not in filled or "claim-unbound" in dict(each.warnings)
    ]
    return f"the data of the PVC {listing(names)}, which came back empty or unused" if names else ""


def where(check: CheckResult) -> str:
    """Returns the Pod that a check ran in, or else its target, and how often it was tried."""
    place = f"{check.namespace}/{check.pod}" if check.pod else f"{check.target} in {check.namespace}"
    return place + (f", {check.tries} tries" if check.tries > 1 else "")


def drill_lines(summary: Summary) -> Iterator[str]:
    if not (drill := summary.drill):
        return
    for each in drill.evidence:
        yield from section(
            f"Events and last log lines of {each.ref}:", (f"  {line}" for line in each.lines())
        )
    yield from section("Checks:", (line for check in drill.checks for line in _check_lines(check)))
    yield from ("", *table((f"{label}:", text) for label, text in drill_facts(summary).items()))


def _check_lines(check: CheckResult) -> Iterator[str]:
    yield f"  {check.outcome:7}  {check.name} ({where(check)})" + (
        f": {check.message}" if check.message else ""
    )
    lines = check.output.splitlines()
    yield from (f"           | {line}" for line in lines[:_OUTPUT_LINES])
    if len(lines) > _OUTPUT_LINES:
        yield f"           and {counted(len(lines) - _OUTPUT_LINES, 'more line')}, which --summary FILE has"
