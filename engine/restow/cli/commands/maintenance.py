"""The Jobs that maintain Velero's backup repositories."""

import json
from collections.abc import Iterator
from typing import Any

import click

import restow
from restow.cli import shared
from restow.cli.options import Command
from restow.cli.settings_options import (
    Report,
    backup_option,
    heading,
    inputs_from,
    settings_options,
    yaml_lines,
)

repository_argument = click.argument("repository", required=False)


@click.group()
def maintenance() -> None:
    """Show, render and run the Jobs that maintain Velero's backup repositories.

    REPOSITORY is a BackupRepository's name, or its key: NAMESPACE-LOCATION-TYPE.
    """


@maintenance.command(cls=Command)
@repository_argument
@backup_option
@settings_options
def show(repository: str | None, format: str, **given: Any) -> int:
    """Show each repository's settings, whether it is due, and its history."""
    from restow.datapath.installation import SERVER
    from restow.datapath.maintenance.repositories import Fleet

    with inputs_from(SERVER, given) as inputs:
        report = Fleet(inputs).report(repository)
    return shared.show(report if format == "json" else None, _lines(report))


@maintenance.command(cls=Command)
@repository_argument
@backup_option
@settings_options
def render(repository: str | None, format: str, **given: Any) -> int:
    """Print the Job that Velero would build for a repository, or a List with one for each."""
    from restow.datapath.installation import SERVER
    from restow.datapath.maintenance.jobs import job_for
    from restow.datapath.maintenance.repositories import Fleet

    with inputs_from(SERVER, given) as inputs:
        jobs = list(map(job_for, Fleet(inputs).choose(repository)))
    if not jobs:
        raise restow.RestowError(f"{inputs.world.label} has no BackupRepository to build a Job for")
    manifest = jobs[0] if len(jobs) == 1 else {"apiVersion": "v1", "kind": "List", "items": jobs}
    return shared.show(manifest if format == "json" else None, yaml_lines(manifest))


@maintenance.command(cls=Command)
@repository_argument
@click.option("--timeout", default="0", metavar="2h", help="How long to wait for each Job. Else no limit.")
@settings_options
def run(repository: str | None, timeout: str, format: str, **given: Any) -> int:
    """Maintain a repository now or, without one, all that are due."""
    from restow.cli.console import say
    from restow.datapath.installation import SERVER
    from restow.datapath.maintenance.repositories import Fleet
    from restow.datapath.maintenance.running import maintain
    from restow.report.text import table
    from restow.util.syntax import parse_duration

    try:
        seconds = parse_duration(timeout)
    except ValueError as error:
        raise restow.RestowError(f"--timeout: {error}") from None
    with inputs_from(SERVER, given, online=True) as inputs:
        results = maintain(Fleet(inputs), repository, seconds, lambda line: say([line]))
    lines = table((each["repository"], each["outcome"], each["message"] or each["job"]) for each in results)
    shared.show(inputs.report(results=results) if format == "json" else None, lines or ["No repositories."])
    accepted = ("succeeded",) if repository else ("succeeded", "skipped")
    return int(any(each["outcome"] not in accepted for each in results))


def _lines(report: Report) -> Iterator[str]:
    from restow.report.text import table

    yield heading(report)
    for each in report["keys"]:
        yield from ("", f"Key {each['key']}", *_settings_lines(each["settings"]))
    for each in report["repositories"]:
        yield from ("", f"{each['name']} (key {each['key']}): {_standing(each)}")
        yield f"  Last maintained: {each['lastMaintenanceTime'] or 'never'}"
        yield from _settings_lines(each["settings"])
        fields = ("startTimestamp", "result", "message")
        yield from ["  History:"] if each["history"] else []
        yield from table(([entry.get(field) or "" for field in fields] for entry in each["history"]), "    ")
    if not report["keys"] and not report["repositories"]:
        yield "No repositories."


def _standing(repository: Report) -> str:
    if repository["blocked"]:
        return f"not maintained, since {repository['blocked']['message']}"
    return "due" if repository["due"] else f"not due until {repository['nextMaintenanceTime']}"


def _settings_lines(settings: Report) -> list[str]:
    from restow.report.text import table

    def spelt(value: Any) -> str:
        return "none" if value in ("", {}, []) else value if isinstance(value, str) else json.dumps(value)

    rows = [(name, setting["source"], spelt(setting["value"])) for name, setting in settings.items()]
    return table([("SETTING", "FROM", "VALUE"), *rows], "  ")


COMMANDS = [maintenance]
