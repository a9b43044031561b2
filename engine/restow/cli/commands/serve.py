"""The long-running commands: the gRPC service and the Restore controller."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import click
from cloup import option_group

import restow
from restow.cli import options
from restow.cli.options import FILE, Command, connection_from
from restow.cli.remote import client_from, on_signals, server_options
from restow.cli.store_options import seconds

if TYPE_CHECKING:
    from restow.service.settings import Settings


@click.command(cls=Command)
@option_group(
    "Service",
    click.option(
        "--listen",
        default="127.0.0.1:50051",
        metavar="ADDRESS",
        help="HOST:PORT or unix:PATH.",
        show_default=True,
    ),
    click.option(
        "--state", type=FILE, metavar="DIR", help="Where restores are kept. Else under $XDG_STATE_HOME."
    ),
    click.option(
        "--store", "stores", multiple=True, metavar="[NAME=]LOCATION", help="A store for callers to use."
    ),
    click.option(
        "--cluster", "clusters", multiple=True, metavar="[NAME=]CONTEXT", help="A context for callers to use."
    ),
)
@option_group(
    "Authentication",
    click.option("--tls-cert", type=FILE, metavar="FILE", help="The service's certificate."),
    click.option("--tls-key", type=FILE, metavar="FILE", help="Its key."),
    click.option(
        "--tls-client-ca",
        "client_ca",
        type=FILE,
        metavar="FILE",
        help="Callers need a certificate from this CA.",
    ),
    click.option("--token-file", "token", type=FILE, metavar="FILE", help="Callers need this bearer token."),
)
@options.connection_options
@options.plugin_option
@click.option("--metrics", default="", metavar="[HOST:]PORT", help="Serve /metrics, /healthz and /readyz.")
@click.option("--max-restores", type=click.IntRange(1), default=4, metavar="4", help="Restores at once.")
@click.option(
    "--keep", type=click.IntRange(1), default=200, metavar="200", help="Ended restores to remember."
)
@click.option(
    "--drain-timeout",
    default="15s",
    callback=seconds,
    metavar="15s",
    help="How long restores may go on after SIGTERM.",
)
def serve(**given: Any) -> int:
    """Serve restores and transforms over gRPC.

    Examples:
      restow serve --store bsl://velero/default --state /var/lib/restow
      restow serve --listen unix:/run/restow.sock --store ./backups --cluster dr --metrics 9090
    """
    from restow.service.logs import log_as_json
    from restow.service.server import Service, limit_malloc_arenas

    limit_malloc_arenas()
    service, stop = Service(_settings(given)), Event()
    log_as_json()
    on_signals(stop, service.hurry)
    with service:
        stop.wait()
    return 0


def _settings(given: dict[str, Any]) -> "Settings":
    from restow.api.stores import Store
    from restow.service.settings import DEFAULT, Settings

    def name_of(location: str) -> str:
        store = Store.open(location, connection=home)
        return DEFAULT if store.name == store.label else store.name

    home = options.connection_from(given)
    stores = _named("--store", given["stores"], name_of)
    contexts = _named("--cluster", given["clusters"], str)
    clusters = {name: replace(home, context=context) for name, context in contexts.items()}
    if home.context or (not clusters and (stores or home.kubeconfig)):
        clusters = {DEFAULT: home} | clusters
    state = given["state"] or Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "restow", "service")
    given = given | {"state": state.expanduser(), "stores": stores, "clusters": clusters, "home": home}
    return Settings(**{name: given[name] for name in given.keys() & Settings.__dataclass_fields__})


def _named(flag: str, values: tuple[str, ...], name_of: Callable[[str], str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for value in values:
        found = re.fullmatch(r"(\w[-\w.]*)=(.*)", value)
        name, value = found.groups() if found else (name_of(value), value)
        if not value:
            raise restow.RestowError(f"{flag} {name}= names nothing")
        if name in named:
            raise restow.RestowError(f"two of {flag} are called {name!r}: tell them apart, as in NAME=...")
        named[name] = value
    return named


@click.command(cls=Command)
@server_options
@click.option("--namespace", "-n", default="velero", metavar="velero", help="Where the Restores are.")
@options.cluster_group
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

    Examples:
      restow controller --server 127.0.0.1:50051 --namespace velero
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


COMMANDS = [serve, controller]
