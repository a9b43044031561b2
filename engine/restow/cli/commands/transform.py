"""Writing a backup out, with no cluster."""

import sys
from functools import partial
from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.options import Command, spec_from, switch
from restow.cli.shared import console_for, run_options
from restow.cli.store_options import backup_options, open_store, origin_of


@click.command(cls=Command)
@click.option("--output", "-o", metavar="OUT", help="A .tar.gz, a folder, a .yaml file, or -.")
@click.option("--publish", metavar="NAME", help="In place of -o: make it a new backup in the store.")
@click.option("--to-store", metavar="STORE", help="Publish there, not in --store.")
@switch("--share-volume-data", help="Publish though deleting either backup destroys the volume data of both.")
@backup_options
@options.version_option
@run_options
def transform(backup: str | None, output: str | None, publish: str | None, **given: Any) -> int:
    """Write a backup out as another backup, or as YAML for kubectl."""
    _check_usage(output, publish, given)
    spec, origin = spec_from(given), origin_of(backup, given)
    if publish:
        store = open_store(given["to_store"], given) if given["to_store"] else origin.store
        assert store
        run = partial(
            store.publish, origin.source, publish, spec, share_volume_data=given["share_volume_data"]
        )
    else:
        assert output
        run = partial(restow.transform, origin.source, sys.stdout.buffer if output == "-" else output, spec)
    console = console_for(backup or "", given, output or "-", stdout_is_taken=output == "-")
    return console.follow(partial(run, target_version=given["target_version"]))


def _check_usage(output: str | None, publish: str | None, given: dict[str, Any]) -> None:
    if bool(output) == bool(publish):
        raise click.UsageError("give either --output (-o) or --publish")
    if publish and not (given["store"] or given["to_store"]):
        raise click.UsageError("--publish needs --to-store, or a backup from --store")
    if not publish and (given["to_store"] or given["share_volume_data"]):
        raise click.UsageError("--to-store and --share-volume-data need --publish")


COMMANDS = [transform]
