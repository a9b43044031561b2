"""Writing a backup out, with no cluster."""

import sys
from functools import partial
from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.options import Command, spec_from
from restow.cli.shared import console_for, run_options, source_of


@click.command(cls=Command)
@click.argument("backup")
@click.option("--output", "-o", required=True, metavar="OUT", help="A .tar.gz, a folder, a .yaml file, or -.")
@options.version_option
@run_options
def transform(backup: str, output: str, target_version: str, **given: Any) -> int:
    """Write a backup out as another backup, or as YAML for kubectl."""
    run = partial(
        restow.transform, source_of(backup), sys.stdout.buffer if output == "-" else output, spec_from(given)
    )
    console = console_for(backup, given, output, stdout_is_taken=output == "-")
    return console.follow(partial(run, target_version=target_version))


COMMANDS = [transform]
