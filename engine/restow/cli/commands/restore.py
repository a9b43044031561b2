"""Restoring into a cluster."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.options import FILE, Command, spec_from, switch
from restow.cli.shared import console_for, run_options, source_of, yes_option


@click.command(cls=Command)
@click.argument("backup")
@options.connection_options
@yes_option
@switch("--dry-run", help="Get the server's verdict on each item, and write nothing.")
@click.option("--undo-dir", type=FILE, metavar="DIR", help="Where to save live objects before changing them.")
@run_options
def restore(backup: str, yes: bool, dry_run: bool, undo_dir: Path | None, **given: Any) -> int:
    """Restore a backup into a cluster."""
    on_terminal = sys.stdin.isatty() or (backup == "-" and sys.stderr.isatty())
    question = "Restore into this cluster?" if on_terminal and not (yes or dry_run) else ""
    run = partial(
        restow.restore, source_of(backup), spec_from(given), connection=options.connection_from(given)
    )
    return console_for(backup, given, question=question).follow(
        partial(run, dry_run=dry_run, undo_dir=undo_dir)
    )


COMMANDS = [restore]
