"""Restores, transforms and rehearses. Each raises RestowError if it cannot start, and then writes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from threading import Event
from typing import IO, TYPE_CHECKING, Literal, TypedDict, Unpack

from restow.backup.opening import Source
from restow.kinds.apis import LATEST
from restow.model.result import Preview, Result, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.run.runner import MoverJobs, RunOptions
from restow.run.wiring import PathName, execute
from restow.sdk import Action

if TYPE_CHECKING:
    from restow.api.volumes import RepositoryKeywords

DEFAULT_VERSION = "{}.{}".format(*LATEST)


class RunKeywords(TypedDict, total=False):
    """Every run takes these keywords."""

    confirm: Callable[[Preview], bool]  # Is shown the preview before the first write. False stops the run.
    on_result: Callable[[Result], None]  # Called once per item, on the caller's thread, as it ends.
    cancel: Event  # Set it to stop. Items that were not done end as failed, with the reason `interrupted`.
    suspend: Event  # Set it before `cancel` to leave data transfers running, for a later run to carry on.
    plugin_dir: PathName | None  # A folder of Velero plugins to run.
    actions: Sequence[Action]  # Actions to run beside the installed ones.
    jobs: int  # Processes to use. With more than one, the caller's is forked. The outcome is the same.
    diff: bool  # Fill in each result's `changes`.


def restore(
    backup: Source,
    spec: RestoreSpec | None = None,
    *,
    connection: Connection | None = None,
    dry_run: bool = False,
    undo_dir: PathName | None = None,
    done: Sequence[Result] | None = None,
    password: str | None = None,
    restic: PathName | None = None,
    on_transfer: Callable[[str, int, int], None] | None = None,
    mover_image: str = "",
    share_journal: bool = True,
    **keywords: Unpack[RunKeywords],
) -> Summary:
    """Restores a backup into a cluster.

    A spec without a name carries on an unfinished restore of the backup, if its namespaces have one.
    To leave out what a restore that was cut off has done, give its name, and its results so far as `done`.
    restow's own mover opens repositories with `password`, and calls `on_transfer` on its threads with a
    volume's name, its bytes that are done, and their total. Its Jobs run `mover_image`.
    With `share_journal` false, the cluster gets no copy of the journal, no Lease and no Restore object.
    """
    from restow.publishing.restore_object import run_and_list
    from restow.targets.cluster.restore import prepare_restore  # A transform starts sooner without it.

    options = RunOptions(**keywords, done=done, password=password, restic=restic, on_transfer=on_transfer)
    options = replace(options, mover_jobs=MoverJobs(image=mover_image), share_journal=share_journal)
    with prepare_restore(backup, spec, connection or Connection(), options, dry_run, undo_dir) as prepared:
        return run_and_list(prepared, spec or RestoreSpec())


def transform(
    backup: Source,
    output: PathName | IO[bytes],
    spec: RestoreSpec | None = None,
    *,
    target_version: str = DEFAULT_VERSION,
    redact: bool = False,
    layout: Literal["kustomize"] | None = None,
    with_secrets: bool = False,
    compress_level: int | None = None,
    **keywords: Unpack[RunKeywords],
) -> Summary:
    """Writes a backup as a tarball (.tar.gz, .tgz, .tar), as YAML (a .yaml file, a stream) or as a folder.

    `redact` replaces the values of Secrets, and all free text that a rehearsal does not need.
    The `layout` kustomize makes the folder one for git. It has no Secrets, unless `with_secrets` is set.
    `compress_level` is gzip's, from 1 to 9. Without it, a tarball is written sooner and is larger.
    """
    from restow.targets.outputs import output_target, transform_into  # A restore starts sooner without it.

    target = output_target(backup, output, target_version, layout, with_secrets, compress_level)
    return transform_into(target, backup, spec, RunOptions(**keywords), redact)


def rehearse(
    backup: Source,
    spec: RestoreSpec | None = None,
    *,
    target_version: str = DEFAULT_VERSION,
    binaries: PathName | None = None,
    controllers: bool = False,
    keep: bool = False,
    like: Connection | None = None,
    verify_volumes: "bool | RepositoryKeywords" = False,
    **keywords: Unpack[RunKeywords],
) -> Summary:
    """Restores a backup into a throwaway local control plane. With `keep`, see `Summary.kubeconfig`.

    `like` is a cluster, only read, whose version, CRDs, classes, quotas and policies the control plane gets.
    `verify_volumes` also reads the volumes' data. It is True, or a dict of keywords for `verify_volumes()`.
    """
    from restow.api.volumes import repositories_of
    from restow.rehearsal.run import run_rehearsal
    from restow.volumes.verified_run import execute_verified

    reading: RepositoryKeywords = {} if isinstance(verify_volumes, bool) else verify_volumes
    return run_rehearsal(
        backup,
        spec or RestoreSpec(),
        RunOptions(**keywords),
        execute if verify_volumes is False else partial(execute_verified, repositories_of(backup, reading)),
        target_version=target_version,
        binaries=binaries,
        controllers=controllers,
        keep=keep,
        like=like,
    )
