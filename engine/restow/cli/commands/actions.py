"""Listing the actions."""

from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.options import Command, spec_from
from restow.cli.shared import show


@click.command(cls=Command)
@options.version_option
@options.format_option
@options.connection_options
@options.plugin_option
@options.spec_options(*options.CHANGES)
def actions(target_version: str, format: str, **given: Any) -> int:
    """List the actions in order, and whether each would run.

    With --kubeconfig or --context, that cluster's provider and ConfigMaps count.
    """
    from restow.report.inspection import action_lines

    connection = options.connection_from(given) if given["kubeconfig"] or given["context"] else None
    found = restow.actions(
        spec_from(given), connection=connection, target_version=target_version, plugin_dir=given["plugin_dir"]
    )
    return show([action.to_json() for action in found] if format == "json" else None, action_lines(found))


COMMANDS = [actions]
