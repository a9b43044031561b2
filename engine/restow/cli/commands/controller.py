"""Running the restore controller."""

from threading import Event
from typing import Any

import click

from restow.cli.options import FILE, Command, connection_from, identity_options
from restow.cli.remote import client_from, on_signals, server_options
from restow.cli.store_options import seconds


@click.command(cls=Command)
@server_options
@click.option("--namespace", "-n", default="velero", metavar="velero", help="Where the Restores are.")
@click.option(
    "--kubeconfig", type=FILE, metavar="FILE", help="Else $KUBECONFIG, ~/.kube/config or in-cluster."
)
@click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
@identity_options
@click.option("--health", default="", metavar="[HOST:]PORT", help="Serve /healthz and /readyz.")
@click.option(
    "--lease-duration",
    default="15s",
    callback=seconds,
    metavar="15s",
    help="How long a dead leader is waited for.",
)
def controller(namespace: str, health: str, lease_duration: float, **given: Any) -> int:
    """Carry out Velero's Restore objects through a service.

    Run it beside a Velero server that has --disable-controllers=restore.
    """
    from restow.controller.loop import Controller
    from restow.service.logs import log_as_json

    if not given["server"]:
        raise click.UsageError("name the service with --server")
    if lease_duration < 1:
        raise click.UsageError("--lease-duration must be at least 1s")
    connection, stop = connection_from(given), Event()
    with client_from(given, patience=0) as service:
        running = Controller(
            connection,
            service,
            namespace=namespace,
            cluster=given["cluster"] or "",
            lease_duration=lease_duration,
            health=health,
        )
        log_as_json()
        on_signals(stop)
        with running:
            stop.wait()
    return 0


COMMANDS = [controller]
