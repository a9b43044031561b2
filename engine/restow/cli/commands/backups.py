"""What a store holds."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from restow.cli import options
from restow.cli.options import FILE, Command
from restow.cli.shared import show
from restow.cli.store_options import STORE_HELP, open_store

if TYPE_CHECKING:
    from restow.api.stores import BackupInfo

_COLUMNS = ("name", "phase", "schedule", "started", "expires", "items", "errors", "warnings")


@click.command(cls=Command)
@click.option("--store", required=True, metavar="STORE", help=STORE_HELP)
@click.option(
    "--kubeconfig", type=FILE, metavar="FILE", help="The cluster that has the location or its Secrets."
)
@click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
@options.identity_options
@options.format_option
def backups(store: str, format: str, **given: Any) -> int:
    """List the backups in a store, newest first."""
    from restow.cli.console import say

    opened = open_store(store, given)
    found = opened.backups()
    show([info.to_json() for info in found] if format == "json" else None, _lines(found))
    say(f"Warning: {info.name}: {info.fault}" for info in found if info.fault)
    if not found:
        say([f"{opened.label} holds no backups."])
    return 0


def _lines(found: list["BackupInfo"]) -> Iterator[str]:
    from restow.report.text import table

    rows = ([info.to_json()[column] for column in _COLUMNS] for info in found)
    cells = [["-" if value in (None, "") else value for value in row] for row in rows]
    if cells:
        yield from table([[column.upper() for column in _COLUMNS], *cells])


COMMANDS = [backups]
