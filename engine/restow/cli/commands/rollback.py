"""The commands that take a restore back, and that look after what was kept for that."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import restow
from restow.cli.command import Options, argument, cli, option, switch
from restow.cli.options import YES, ClusterOptions, ConnectionOptions, comma_list, duration
from restow.cli.spec_options import ALLOW
from restow.cli.terminal import ask, say, show
from restow.model.objects import timestamp
from restow.report.text import table

if TYPE_CHECKING:
    from restow.targets.cluster.history import JournalInfo


class _Rollback(Options, heading="Taking it back"):
    yes: bool = YES
    dry_run: bool = switch("--dry-run", "Say what would become of each object, and change nothing.")
    force: bool = switch("--force", "Also take back what someone has edited or replaced since.")
    partial: bool = switch("--partial", "If an opt-in is missing, take back the rest all the same.")
    allow: tuple[str, ...] = comma_list(
        "--allow WHAT",
        "Take a code for a note, or opt in: delete-claims, delete-volumes, "
        "delete-snapshots, delete-namespaces, delete-crds.",
    )
    timeout: float = duration("--resource-timeout 10m", "For all deletions together.", "10m")

    def question(self) -> str:
        """Returns what to ask first, if anything. It raises an error if there is no terminal to ask on."""
        if self.yes or self.dry_run:
            return ""
        if not sys.stdin.isatty():
            raise click.UsageError("there is no terminal to ask on: give --yes, or --dry-run to look first")
        return "Take this restore back?"

    def keywords(self, **more: Any) -> dict[str, Any]:
        return dict(more, dry_run=self.dry_run, force=self.force, partial=self.partial, allow=self.allow)


class _Journals(Options, heading="Journals"):
    undo_dir: Path | None = option("--undo-dir DIR", "Where they are, if the restore was given that.")
    namespace: str = option(
        "--namespace -n NAME",
        "Where the cluster has them, if the restore could not use kube-system.",
        default="",
    )
    prune: float | None = duration("--prune 720h", "Delete the older ones, with their undo files.")

    def ask(
        self, function: Callable[..., list["JournalInfo"]], cluster: ClusterOptions
    ) -> list["JournalInfo"]:
        """Calls it for this machine and the cluster. Unless a flag names that, it may be out of reach."""
        try:
            return function(undo_dir=self.undo_dir, connection=cluster.connection, namespace=self.namespace)
        except restow.RestowError as error:
            if cluster.is_named or self.namespace:
                raise
            found = function(undo_dir=self.undo_dir)
            say([f"Warning: these are this machine's journals alone: {error}"])
            return found


@cli.command()
def rollback(
    options: _Rollback,
    journals: _Journals,
    cluster: ConnectionOptions,
    name: str = argument(default=""),
    results: Path | None = option(
        "--results FILE", "A JSON line per object. - is stdout.", heading="Taking it back"
    ),
) -> int:
    """Take a restore back. With no NAME, list those that can be.

    The cluster has a copy of each journal, so the restore may have run on another machine.

    Examples:
      restow rollback
      restow rollback nightly-20260301020000 --context dr --dry-run
      restow rollback shop-to-stage --allow delete-claims --yes
      restow rollback --prune 720h
    """
    from restow.cli.console import Console
    from restow.report.summary import rollback_plan_lines

    if journals.prune is not None:
        if name:
            raise click.UsageError("give either a NAME or --prune")
        age = timedelta(seconds=journals.prune)
        pruned = journals.ask(partial(restow.prune_journals, age, dry_run=options.dry_run), cluster)
        return show(_journal_lines(pruned) or ["No journal is that old."])
    if not name:
        found = journals.ask(restow.journals, cluster)
        return show(_journal_lines(found) or ["There is no restore to take back."])

    def run(diff: bool, **callbacks: Any) -> "restow.Summary":
        keywords = (
            options.keywords(resource_timeout=options.timeout, namespace=journals.namespace) | callbacks
        )
        summary = restow.rollback(name, connection=cluster.connection, undo_dir=journals.undo_dir, **keywords)
        if options.dry_run:
            summary.remarks[:0] = rollback_plan_lines(summary)
        return summary

    return Console(results=results, question=options.question()).follow(run)


def _journal_lines(journals: list["JournalInfo"]) -> list[str]:
    def row(j: "JournalInfo") -> tuple[object, ...]:
        state = "yes" if j.has_ended else "no", j.shared_in or "-"
        return j.name, j.backup, timestamp(j.started), j.context, j.created, j.changed, *state

    columns = "NAME", "BACKUP", "STARTED", "CONTEXT", "CREATED", "CHANGED", "ENDED", "COPY"
    lines = table(map(row, journals), *columns)
    if files := [f"  {path}" for journal in journals for path in journal.saved]:
        lines += ["", "These files hold saved objects, which may be Secrets:", *files]
    return lines


@cli.command()
def rollback_job(
    options: _Rollback,
    cluster: ClusterOptions,
    name: str = argument(),
    namespace: str = option("--namespace -n velero", "Where the Restore is.", default="velero"),
) -> int:
    """Take back a Velero Restore that ran as a Job.

    The rollback runs in a Pod, which mounts the PVC that the Job left. --resource-timeout is also how long
    that Pod may take to start.

    Examples:
      restow rollback-job nightly-20260301020000 --dry-run
      restow rollback-job shop-to-stage --context dr --allow delete-claims --yes
    """
    from restow.controller.job_rollback import RollbackPod
    from restow.kube.client import Client
    from restow.kube.errors import reading_the_cluster
    from restow.v1.restow_pb2 import RollbackRequest

    question, timeout = options.question(), timedelta(seconds=options.timeout)
    request = RollbackRequest(name=name, **options.keywords(resource_timeout=timeout))
    with closing(Client(cluster.connection)) as client, reading_the_cluster():
        pod = RollbackPod(client, namespace, request)
        say([f"The Restore is {namespace}/{name}, in the context {client.context} at {client.server}."])
        if question and not ask(question):
            raise restow.RestowError("not confirmed; nothing was changed")
        status, output = pod.run(start_timeout=options.timeout)
    say(output)
    return status


class _Deletion(Options, heading="Deleting"):
    delete: bool = switch("--delete", "Delete those of the restore NAME, with their data.")
    yes: bool = YES


@cli.command()
def kept_volumes(
    options: _Deletion,
    cluster: ConnectionOptions,
    name: str = argument(default=""),
    allow: tuple[str, ...] = ALLOW,
) -> int:
    """List or delete the volumes of replaced PVCs.

    Examples:
      restow kept-volumes
      restow kept-volumes shop-again --delete
    """
    from restow.cli.console import Console

    if not options.delete:
        found = restow.kept_volumes(name, connection=cluster.connection)
        rows = ((v.name, v.restore, "/".join(v.claim[1:]), v.size, v.reclaim_policy, v.phase) for v in found)
        lines = table(rows, "VOLUME", "RESTORE", "PVC", "SIZE", "OLD POLICY", "PHASE")
        return show(lines or ["No volume is kept."])
    if not (options.yes or sys.stdin.isatty()):
        raise click.UsageError("there is no terminal to ask on: give --yes")

    def run(confirm: Any, **_: Any) -> "restow.Summary":
        summary = restow.delete_kept_volumes(name, connection=cluster.connection, confirm=confirm)
        return replace(summary, allowed=allow)

    return Console(question="" if options.yes else "Delete these volumes and their data for good?").follow(
        run
    )
