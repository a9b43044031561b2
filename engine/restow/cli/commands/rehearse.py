"""Restoring into a throwaway control plane."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import restow
from restow.cli import options
from restow.cli.options import FILE, Command, spec_from, switch
from restow.cli.shared import console_for, run_options
from restow.cli.store_options import backup_options, origin_of


@click.command(cls=Command)
@backup_options
@options.version_option
@click.option("--binaries", type=FILE, metavar="DIR", help="Take etcd and kube-apiserver from here.")
@switch("--controllers", help="Run kube-controller-manager too.")
@switch("--keep", help="Leave the control plane up, to look around with kubectl.")
@click.option("--stop", type=FILE, metavar="KUBECONFIG", help="Remove a control plane that was kept.")
@run_options
def rehearse(backup: str | None, stop: Path | None, **given: Any) -> int:
    """Restore a backup into a throwaway local control plane."""
    if stop and (backup or given["store"]):
        raise click.UsageError("give either a BACKUP or --stop")
    if stop:
        from restow.rehearsal import stop_kept

        stop_kept(stop)
        return 0
    plane = {key: given[key] for key in ("target_version", "binaries", "controllers", "keep")}
    return console_for(backup or "", given).follow(
        partial(restow.rehearse, origin_of(backup, given).source, spec_from(given), **plane)
    )


COMMANDS = [rehearse]
