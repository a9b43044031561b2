"""The command that proves a backup by running its application."""

from functools import partial
from pathlib import Path

import click

import restow
from restow.cli.command import Options, cli, option, switch
from restow.cli.commands.volumes import RepositoryOptions
from restow.cli.options import (
    DEFAULT_JOBS,
    MOVER_IMAGE,
    YES,
    ConnectionOptions,
    ExtensionOptions,
    ReportOptions,
    asking,
    comma_list,
    duration,
)
from restow.cli.spec_options import DRILL_FLAGS, SpecOptions, spec_options
from restow.cli.store_options import BackupOptions
from restow.cli.terminal import exit_status, say
from restow.report.text import warning_lines


class _Drill(Options, heading="The drill"):
    checks: Path | None = option("--checks FILE", "Commands that must succeed in the restored Pods.")
    check_timeout: float = duration("--check-timeout 1m", "How long a check is retried.", "1m")
    allow_traffic: tuple[str, ...] = comma_list(
        "--allow-traffic PEERS", "Let its Pods talk to these namespaces, IP ranges or kube-apiserver."
    )
    keep: bool = switch("--keep", "Leave its namespaces and volumes, for a look.")
    record: str = option("--record NAME", "Record the outcome under this name, for the metrics.", default="")


@cli.command()
def drill(
    own: _Drill,
    backup: BackupOptions,
    repository: RepositoryOptions,
    cluster: ConnectionOptions,
    extensions: ExtensionOptions,
    reports: ReportOptions,
    options: SpecOptions = spec_options(*DRILL_FLAGS),
    remove: str | None = option("--remove DRILL", "Only remove a drill that was kept.", heading="The drill"),
    yes: bool = YES,
    mover_image: str = MOVER_IMAGE,
) -> int:
    """Restore a backup into scratch namespaces, check the application, and remove it again.

    Examples:
      restow drill --store s3://velero/prod --from-schedule nightly --max-age 26h --checks checks.yaml
      restow drill --store s3://velero/prod --from-backup B --include-namespaces shop --keep
      restow drill --remove drill-3f9a1c
    """
    from restow.drills.records import recording_errors

    if remove is not None:
        if backup.backup or backup.names_a_backup:
            raise click.UsageError("give either a backup or --remove")
        left = restow.remove_drill(remove, connection=cluster.connection)
        say(warning_lines(left) or [f"{remove} was removed."])
        return exit_status((), warnings=dict(left))
    spec = options.read()
    files = [backup.backup, own.checks, cluster.kubeconfig, repository.password_file, *options.paths]
    console = reports.console(files, **{} if yes else asking("Drill in this cluster?", backup.backup))
    run = partial(restow.drill, spec=spec, **vars(own), **extensions.keywords(), jobs=DEFAULT_JOBS)
    run = partial(run, password=repository.password, restic=repository.restic, mover_image=mover_image)
    run = partial(run, connection=cluster.connection, on_transfer=console.on_transfer)
    with recording_errors(cluster.connection, spec.velero_namespace, own.record):
        return console.follow(partial(run, backup.open(options.files, cluster.connection)[0]))
