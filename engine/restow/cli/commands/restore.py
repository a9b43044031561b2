"""Restoring into a cluster."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import restow
from restow.cli import options
from restow.cli.options import FILE, Command, spec_from, switch
from restow.cli.remote import run_on_server, server_options
from restow.cli.shared import console_for, run_options, yes_option
from restow.cli.store_options import backup_options, origin_of

if TYPE_CHECKING:
    from restow import RestoreSpec, Summary


@click.command(cls=Command)
@backup_options
@options.connection_options
@yes_option
@switch("--dry-run", help="Get the server's verdict on each item, and write nothing.")
@click.option("--undo-dir", type=FILE, metavar="DIR", help="Where to save live objects before changing them.")
@run_options
@server_options
def restore(backup: str | None, yes: bool, **given: Any) -> int:
    """Restore a backup into a cluster."""
    from restow.cli.console import NOBODY_TO_ASK

    on_terminal = sys.stdin.isatty() or (backup == "-" and sys.stderr.isatty())
    asks = not (yes or given["dry_run"])
    question = "Restore into this cluster?" if asks and on_terminal else ""
    notice = NOBODY_TO_ASK if asks and not on_terminal else ""
    spec = spec_from(given)
    run = run_on_server(spec) or _run_here(backup, spec, given)
    return console_for(backup or "", given, question=question, notice=notice).follow(run)


def _run_here(backup: str | None, spec: "RestoreSpec", given: dict[str, Any]) -> Callable[..., "Summary"]:
    origin = origin_of(backup, given)
    run = partial(restow.restore, origin.source, spec, connection=options.connection_from(given))
    return partial(origin.filing(run, spec), dry_run=given["dry_run"], undo_dir=given["undo_dir"])


COMMANDS = [restore]
