"""The command that drafts an options file."""

from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.store_options import backup_options, origin_of


@click.command(cls=options.Command)
@backup_options
@options.cluster_group
@options.spec_options(*options.SELECTION, *(flag for flag in options.ACTIONS if flag.key == "provider"))
def suggest(backup: str | None, **given: Any) -> int:
    """Compare a backup with a cluster, and print an options file for -f.

    The file says what the cluster lacks, and has the likeliest mapping for each. The cluster is only read.

    Examples:
      restow suggest backup.tar.gz --kubeconfig target.yaml
      restow suggest backup.tar.gz --context dr --include-namespaces shop
    """
    source, connection = origin_of(backup, given).source, options.connection_from(given)
    click.echo(restow.suggest(source, options.spec_from(given), connection=connection), nl=False)
    return 0


COMMANDS = [suggest]
