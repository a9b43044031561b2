"""The commands that run a restore: into a cluster, into a local control plane, or into files."""

import sys
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import restow
from restow.cli.command import FILE, Options, argument, cli, complete_path, option, switch, typed_flag
from restow.cli.commands.volumes import RepositoryOptions
from restow.cli.options import (
    DEFAULT_JOBS,
    JOBS,
    MOVER_IMAGE,
    TARGET_VERSION,
    YES,
    ConnectionOptions,
    ExtensionOptions,
    ResultOptions,
    SafetyOptions,
    ServerOptions,
    comma_list,
)
from restow.cli.spec_options import SPEC_FLAGS, SpecOptions, spec_options
from restow.cli.store_options import BackupOptions
from restow.cli.terminal import NO_TERMINAL, ask, say
from restow.model.result import Preview, Summary

if TYPE_CHECKING:
    from restow import RestoreSpec, Store
    from restow.backup.opening import Source
    from restow.service.client import StartKeywords


class _Run(Options):
    """The options of every run."""

    spec: SpecOptions = spec_options(*SPEC_FLAGS)
    extensions: ExtensionOptions
    results: ResultOptions


@cli.command()
def restore(
    backup: BackupOptions,
    safety: SafetyOptions,
    options: _Run,
    repository: RepositoryOptions,
    cluster: ConnectionOptions,
    server: ServerOptions,
    mover_image: str = MOVER_IMAGE,
) -> int:
    """Restore a backup into a cluster.

    Examples:
      restow restore backup.tar.gz --context dr --dry-run --diff
      restow restore backup.tar.gz --include-namespaces shop --namespace-mappings shop:stage
      restow restore --store s3://velero/prod --from-schedule nightly --max-age 26h --wait
      restow restore --server --from-backup before-upgrade
    """
    spec = options.spec.read()
    _check_server_flags(server, cluster)
    files = [backup.backup, cluster.kubeconfig, repository.password_file, *options.spec.paths]
    console = options.results.console(files, **safety.questions("Restore into this cluster?", backup.backup))
    if server.server:
        run = _restore_on_server(server, spec, _request(backup, options.spec, server, safety.dry_run))
    else:
        source, store = backup.open(options.spec.files, cluster.connection)
        run = partial(_restore_here, source, store, spec, connection=cluster.connection, jobs=DEFAULT_JOBS)
        run = partial(run, dry_run=safety.dry_run, undo_dir=safety.undo_dir, **options.extensions.keywords())
        run = partial(
            run, password=repository.password, restic=repository.restic, on_transfer=console.on_transfer
        )
        run = partial(run, mover_image=mover_image)
    return console.follow(run, spec)


def _restore_here(source: "Source", store: "Store | None", spec: "RestoreSpec", **keywords: Any) -> Summary:
    """Runs the restore in this process, and then uploads Velero's result files to the backup's store."""
    summary = restow.restore(source, spec, **keywords)
    if store and not keywords.get("dry_run"):
        from restow.publishing.result_files import file_restore

        file_restore(summary, spec, lambda: store)
    return summary


def _restore_on_server(
    server: ServerOptions, spec: "RestoreSpec", request: "StartKeywords"
) -> Callable[..., Summary]:
    from restow.service import remote

    def run(**callbacks: Any) -> Summary:
        with server.client(timeout=spec.resource_timeout + 60) as client:
            return remote.restore(client, spec, request, **callbacks)

    return run


def _check_server_flags(server: ServerOptions, cluster: ConnectionOptions) -> None:
    if server.server == "":  # As an unset variable leaves it. The restore must not run here instead.
        raise restow.RestowError("--server is empty. For the default socket, give it no value")
    if not server.server:
        if flag := typed_flag(*vars(server)):
            raise restow.RestowError(f"{flag} needs --server")
    elif typed_flag("action_files"):
        raise restow.RestowError("--action cannot be used with --server: a service runs no code from callers")
    elif flag := typed_flag(
        *vars(cluster), "undo_dir", "plugin_dir", "password_file", "restic", "mover_image"
    ):
        raise restow.RestowError(f"{flag} is the service's to set, not the caller's")


def _request(
    backup: BackupOptions, spec: SpecOptions, server: ServerOptions, dry_run: bool
) -> "StartKeywords":
    if path := backup.backup:
        raise restow.RestowError(f"a service cannot read {path}: name one of its backups with --from-backup")
    if not (backup.names_a_backup or spec.files):
        raise restow.RestowError("--server needs --from-backup or --from-schedule")
    name, schedule = backup.backup_and_schedule(spec.files)
    return {
        "backup": name,
        "schedule": schedule,
        "allow_partially_failed": backup.allow_partially_failed,
        "max_age": None if backup.max_age is None else timedelta(seconds=backup.max_age),
        "store": backup.store or "",
        "cluster": server.cluster,
        "dry_run": dry_run,
    }


@cli.command()
def resume(
    cluster: ConnectionOptions,
    name: str = argument(default=""),
    name_flag: str | None = option("--name NAME", "The same as the argument."),
    namespaces: tuple[str, ...] = comma_list("--include-namespaces -n NAMES", "Only in these."),
    allow: tuple[str, ...] = comma_list("--allow CODES", "Take these codes for notes."),
    timeout: str | None = option("--resource-timeout 10m", "How long a hook waits for its Pod to start."),
    yes: bool = YES,
) -> int:
    """Start what a --paused restore held back: that of NAME, or of all.

    It then runs the exec hooks that the restore left.

    Examples:
      restow resume shop-to-stage
      restow resume --context dr --include-namespaces stage --yes
    """
    from restow.report.summary import preview_lines, summary_lines

    def confirm(preview: Preview) -> bool:
        say(preview_lines(preview))
        if not (yes or sys.stdin.isatty()):
            say([NO_TERMINAL])
            return True
        return yes or ask("Start these workloads?")

    run = partial(restow.resume, name_flag or name, connection=cluster.connection, confirm=confirm)
    say(summary_lines(summary := run(namespaces=namespaces, allow=allow, resource_timeout=timeout)))
    return summary.exit_status


class _ControlPlane(Options, heading="Control plane"):
    target_version: str = TARGET_VERSION
    like: Path | None = option(
        "--like KUBECONFIG", "Copy this cluster's version, CRDs, classes, quotas and policies.", type=FILE
    )
    binaries: Path | None = option("--binaries DIR", "Take etcd and kube-apiserver from here.")
    controllers: bool = switch("--controllers", "Run kube-controller-manager too.")
    keep: bool = switch("--keep", "Leave the control plane up, to look around with kubectl.")
    stop: Path | None = option("--stop KUBECONFIG", "Remove a control plane that was kept.", type=FILE)
    verify_volumes: bool = switch(
        "--verify-volumes",
        "Read the data of each volume from --store, and fail what is damaged.",
        heading="Volume data",
    )


@cli.command()
def rehearse(
    backup: BackupOptions, plane: _ControlPlane, repository: RepositoryOptions, options: _Run
) -> int:
    """Restore a backup into a throwaway local control plane.

    Examples:
      restow rehearse backup.tar.gz --target-version 1.34 --report rehearsal.html
      restow rehearse backup.tar.gz --like dr.kubeconfig --baseline last.jsonl --junit junit.xml
      restow rehearse backup.tar.gz --controllers --keep
    """
    if plane.stop:
        from restow.rehearsal import stop_kept

        if backup.backup or backup.store:
            raise click.UsageError("give either a BACKUP or --stop")
        stop_kept(plane.stop)
        return 0
    keywords: dict[str, Any] = {"target_version": plane.target_version}
    if plane.like:
        if typed_flag("target_version"):
            raise click.UsageError("give either --like or --target-version")
        keywords = {"like": restow.Connection(kubeconfig=plane.like)}
    console = options.results.console([backup.backup, plane.like, *options.spec.paths])
    source, _ = backup.open(options.spec.files)
    if plane.verify_volumes:
        keywords["verify_volumes"] = repository.keywords(
            backup, None, options.spec.values["velero_namespace"]
        )
    spec = options.spec.read()
    run = partial(restow.rehearse, source, spec, **keywords, **options.extensions.keywords())
    return console.follow(
        partial(run, binaries=plane.binaries, controllers=plane.controllers, keep=plane.keep), spec
    )


class _Destination(Options, heading="Destination"):
    output: str = option(
        "--output -o OUT",
        "A .tar.gz, a folder, a .yaml file, or -.",
        default="",
        shell_complete=complete_path,
    )
    layout: Literal["kustomize"] | None = option(
        "--layout kustomize",
        "Make the folder one for git: a file per object.",
        type=click.Choice(["kustomize"]),
    )
    with_secrets: bool = switch("--with-secrets", "Put Secrets in that folder too.")
    redact: bool = switch(
        "--redact", "Replace Secrets' values, and free text such as env values and arguments."
    )
    publish: str | None = option("--publish NAME", "In place of -o: make it a new backup in the store.")
    to_store: str | None = option("--to-store STORE", "Publish there, not in --store.")
    share_volume_data: bool = switch(
        "--share-volume-data", "Publish though deleting either backup destroys the volume data of both."
    )
    compress_level: int | None = option(
        "--compress-level 1-9", "As in gzip. Slower than the default, and smaller.", type=int
    )
    target_version: str = TARGET_VERSION
    jobs: int = JOBS

    def __post_init__(self) -> None:
        if bool(self.output) == bool(self.publish):
            raise click.UsageError("give either --output (-o) or --publish")
        if self.publish and self.redact:
            raise click.UsageError(
                "--redact needs --output (-o): a published backup has unredacted files beside it"
            )
        if self.publish and (self.layout or self.with_secrets or self.compress_level is not None):
            raise click.UsageError("--layout, --with-secrets and --compress-level need --output (-o)")
        if self.output and (self.to_store or self.share_volume_data):
            raise click.UsageError("--to-store and --share-volume-data need --publish")


@cli.command()
def transform(to: _Destination, backup: BackupOptions, options: _Run) -> int:
    """Write a backup out as another backup, or as YAML for kubectl.

    Examples:
      restow transform backup.tar.gz -o manifests/ --include-namespaces shop
      restow transform backup.tar.gz -o stage.tar.gz -f migration.yaml --diff
      restow transform backup.tar.gz -o - --action my_action.py -v
      restow transform --store s3://velero/prod --from-backup old --publish old-for-1-34
    """
    if to.publish and options.results.baseline:
        raise click.UsageError("--baseline cannot be used with --publish, which any failure stops")
    if to.publish and backup.backup and not (backup.store or to.to_store):
        raise click.UsageError("--publish needs --to-store, or a backup from --store")
    spec, (source, store) = options.spec.read(), backup.open(options.spec.files)
    if to.publish:
        store = restow.Store.open(to.to_store) if to.to_store else store
        assert store
        run = partial(store.publish, source, to.publish, spec, share_volume_data=to.share_volume_data)
    else:
        output = sys.stdout.buffer if to.output == "-" else to.output
        run = partial(restow.transform, source, output, spec, redact=to.redact, layout=to.layout)
        run = partial(run, with_secrets=to.with_secrets, compress_level=to.compress_level)
    files = [backup.backup, to.output, *options.spec.paths]
    console = options.results.console(files, stdout_is_taken=to.output == "-")
    keywords = options.extensions.keywords()
    return console.follow(partial(run, target_version=to.target_version, jobs=to.jobs, **keywords), spec)
