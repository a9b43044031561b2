"""Where Velero's data movers may run."""

from collections.abc import Iterator
from typing import Any

import click

from restow.cli.options import Command
from restow.cli.settings_options import (
    Report,
    backup_option,
    heading,
    inputs_from,
    settings_options,
    yaml_lines,
)
from restow.cli.shared import show


@click.command(cls=Command)
@click.option("--storage-class", "classes", multiple=True, metavar="NAME", help="Else every storage class.")
@click.option(
    "--volume", "volumes", multiple=True, metavar="GLOB", help="Volumes, by NAME or NAMESPACE/CLAIM."
)
@backup_option
@settings_options
def placement(classes: tuple[str, ...], volumes: tuple[str, ...], format: str, **given: Any) -> int:
    """Show where Velero's data movers may run, and why those that wait do.

    With --config or --backup, no cluster is used unless --kubeconfig or --context names one.
    """
    from restow.datapath.installation import AGENT
    from restow.datapath.placement.survey import Survey, is_stuck

    with inputs_from(AGENT, given) as inputs:
        report = Survey(inputs).report(classes, volumes)
    show(report if format == "json" else None, _lines(report))
    return int(is_stuck(report))


def _lines(report: Report) -> Iterator[str]:
    yield heading(report)
    for each in report["placements"]:
        yield from ("", *_placement_lines(each))
    for each in report["waiting"]:
        yield from ("", *_waiting_lines(each))


def _placement_lines(placement: Report) -> Iterator[str]:
    from restow.report.text import table

    subject = f"Storage class {placement['storageClass']}" if placement["storageClass"] else "Any other class"
    subject = f"Volume {placement['volume']}" if placement["volume"] else subject
    entry = "no entry" if placement["entry"] is None else f"loadAffinity[{placement['entry']}]"
    yield f"{subject}, {' and '.join(f'{mover}s' for mover in placement['movers'])}: {entry}"
    if placement["note"]:
        yield f"  ({placement['note']})"
    yield from (
        yaml_lines({"affinity": placement["affinity"]}, "  ") if placement["affinity"] else ["  No affinity."]
    )
    if (nodes := placement["nodes"]) is not None:
        yield f"  Nodes that qualify: {sum(node['qualifies'] for node in nodes)} of {len(nodes)}"
        rows = (
            (node["name"], "; ".join(r["message"] for r in node["reasons"]) or "qualifies") for node in nodes
        )
        yield from table(rows, "    ")


def _waiting_lines(transfer: Report) -> Iterator[str]:
    left, pod = transfer["secondsLeft"], transfer["pod"]
    clock = (
        f"{left // 60}m{left % 60:02}s before" if left else "past" if left == 0 else "an unknown time before"
    )
    yield f"{transfer['kind']} {transfer['name']} waits in Accepted, {clock} the prepare timeout"
    yield f"  Cause ({transfer['cause']['code']}): {transfer['cause']['message']}"
    if pod:
        yield f"  Pod: {pod['phase']}, on {pod['node'] or 'no node'}"
        for each in pod["conditions"]:
            parts = (f"{each['type']}={each['status']}", each["reason"], each["message"])
            yield f"  Condition: {', '.join(filter(None, parts))}"
    for event in transfer["events"]:
        yield f"  {event['kind']} event: {event['reason']}, {event['message']}"


COMMANDS = [placement]
