"""Ending a paused restore."""

import sys
from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.options import Command
from restow.cli.shared import yes_option


@click.command(cls=Command)
@click.argument("name", required=False, default="")
@click.option("--name", "named", metavar="NAME", help="The same as the argument.")
@click.option(
    "--include-namespaces", "-n", "namespaces", multiple=True, metavar="NAMES", help="Only in these."
)
@options.connection_options
@yes_option
def resume(name: str, named: str | None, namespaces: tuple[str, ...], yes: bool, **given: Any) -> int:
    """Start what a --paused restore held back: that of NAME, or of all."""
    from restow.cli.console import NOBODY_TO_ASK, ask, say
    from restow.report.summary import preview_lines, summary_lines
    from restow.util.syntax import split_list

    def confirm(preview: "restow.Preview") -> bool:
        say([*preview_lines(preview), *([] if yes or sys.stdin.isatty() else [NOBODY_TO_ASK])])
        return yes or not sys.stdin.isatty() or ask("Start these workloads?")

    where, connection = split_list(",".join(namespaces)), options.connection_from(given)
    summary = restow.resume(named or name, namespaces=where, connection=connection, confirm=confirm)
    say(summary_lines(summary))
    return summary.exit_status


COMMANDS = [resume]
