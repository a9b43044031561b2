"""Looking into a backup."""

from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.options import Command, spec_from
from restow.cli.shared import show
from restow.cli.store_options import backup_options, origin_of


@click.command(cls=Command)
@backup_options
@options.version_option
@options.format_option
@options.spec_options(*options.SELECTION, *options.CHANGES)
def inspect(backup: str | None, target_version: str, format: str, **given: Any) -> int:
    """Show what a backup holds, and what would be converted or dropped."""
    from restow.report.inspection import inspection_lines

    found = restow.inspect(origin_of(backup, given).source, spec_from(given), target_version=target_version)
    return show(found.to_json() if format == "json" else None, inspection_lines(found))


COMMANDS = [inspect]
