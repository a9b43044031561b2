"""A restore that a service carries out, and the flags that say how to reach one."""

import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import click
from cloup import option_group

import restow
from restow.cli.options import FILE
from restow.cli.store_options import backup_and_schedule

if TYPE_CHECKING:
    from restow import Preview, RestoreSpec, Result, Summary
    from restow.service import Client
    from restow.service.client import Starting

log = logging.getLogger("restow")

server_options = option_group(
    "Remote service",
    click.option("--server", metavar="ADDRESS", help="The service to use: HOST:PORT or unix:PATH."),
    click.option("--cluster", metavar="NAME", help="Which of the service's clusters, if it has several."),
    click.option("--tls-ca", type=FILE, metavar="FILE", help="The CA of the service's certificate."),
    click.option("--tls-cert", type=FILE, metavar="FILE", help="Our certificate, for the service."),
    click.option("--tls-key", type=FILE, metavar="FILE", help="Its key."),
    click.option("--token-file", type=FILE, metavar="FILE", help="The service's bearer token."),
)

_CREDENTIALS = ("tls_ca", "tls_cert", "tls_key", "token_file")
_REMOTE_ONLY = ("cluster", *_CREDENTIALS)
_LOCAL_ONLY = ("kubeconfig", "context", "concurrency", "qps", "undo_dir", "plugin_dir")


def client_from(given: dict[str, Any], **how: float) -> "Client":
    from restow.service import Client

    keywords: dict[str, Any] = {name: given[name] for name in _CREDENTIALS} | how
    return Client(given["server"], **keywords)


def run_on_server(spec: "RestoreSpec") -> "Callable[..., Summary] | None":
    """What the console follows in place of a local restore, or None without `--server`."""
    context = click.get_current_context()
    given = context.params
    for name in _LOCAL_ONLY if given["server"] else _REMOTE_ONLY:
        if context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE:
            why = "is the service's to set, not the caller's" if given["server"] else "needs --server"
            raise restow.RestowError(f"--{name.replace('_', '-')} {why}")
    return partial(_restore, given, spec, _request(given)) if given["server"] else None


def _request(given: dict[str, Any]) -> "Starting":
    if backup := given["backup"]:
        raise restow.RestowError(
            f"a service cannot read {backup}: name one of its backups with --from-backup"
        )
    if not (given["from_backup"] or given["from_schedule"] or given["files"]):
        raise restow.RestowError("--server needs --from-backup or --from-schedule")
    (name, schedule), max_age = backup_and_schedule(given), given["max_age"]
    return {
        "backup": name,
        "schedule": "" if name else schedule,
        "allow_partially_failed": given["allow_partially_failed"] and not name,
        "max_age": None if max_age is None else timedelta(seconds=max_age),
        "store": given["store"] or "",
        "cluster": given["cluster"] or "",
        "dry_run": given["dry_run"],
    }


def _restore(
    given: dict[str, Any],
    spec: "RestoreSpec",
    request: "Starting",
    *,
    confirm: "Callable[[Preview], bool]",
    on_result: "Callable[[Result], None]",
    cancel: Event,
    diff: bool,
    plugin_dir: None,
) -> "Summary":
    from restow.service.messages import unpack_preview

    spec, request = _named(spec, request["backup"] or request["schedule"]), request | {"diff": diff}
    with client_from(given, timeout=spec.resource_timeout + 60) as client:
        found = client.start(spec, **request | {"preview_only": True})
        if found.HasField("create_time"):
            log.info("The service has this restore already. To restore again, give it another --name.")
        if not confirm(unpack_preview(found.summary.preview)):
            raise restow.RestowError("not confirmed; nothing was written")
        client.start(spec, **request | {"backup": found.backup})  # The very backup that was confirmed.
        ended = Event()
        Thread(target=_pass_on, args=(cancel, ended, partial(client.cancel, spec.name)), daemon=True).start()
        try:
            return client.wait(spec.name, on_result)
        finally:
            ended.set()
            if request["dry_run"]:  # Or the real restore would find its name taken.
                with suppress(restow.RestowError):
                    client.delete(spec.name)


def _named(spec: "RestoreSpec", source: str) -> "RestoreSpec":
    """As a local run names itself. Known before the first call, the name makes it safe to repeat."""
    from restow.velero.restore import default_restore_name

    return spec.model_copy(update={"name": spec.name or default_restore_name(source)})


def _pass_on(cancel: Event, ended: Event, tell_service: Callable[[], None]) -> None:
    while not ended.wait(0.1):
        if cancel.is_set():
            with suppress(restow.RestowError, ValueError):  # It is away, or the channel has just been closed.
                tell_service()
                return


def on_signals(*events: Event) -> None:
    """SIGTERM or Ctrl-C sets the first event, and each further one the next."""

    def handle(*_: object) -> None:
        next((event for event in events if not event.is_set()), events[-1]).set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
