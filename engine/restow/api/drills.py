"""Drills, which prove that an application comes back from its backup."""

import re
from collections.abc import Callable, Iterable
from typing import Unpack

from restow.api.runs import RunKeywords
from restow.backup.opening import Source
from restow.drills.checks import Checks, read_checks
from restow.drills.run import DrillOptions, remove_named, run_drill
from restow.model.errors import RestowError
from restow.model.result import Notice, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.run.runner import MoverJobs, RunOptions
from restow.run.wiring import PathName
from restow.util.syntax import split_list


def drill(
    backup: Source,
    spec: RestoreSpec | None = None,
    *,
    checks: Checks | None = None,
    check_timeout: float = 60,
    allow_traffic: str | Iterable[str] = (),
    keep: bool = False,
    record: str = "",
    connection: Connection | None = None,
    password: str | None = None,
    restic: PathName | None = None,
    on_transfer: Callable[[str, int, int], None] | None = None,
    mover_image: str = "",
    **keywords: Unpack[RunKeywords],
) -> Summary:
    """Restores a backup into scratch namespaces, waits until it is ready, checks it, and removes it.

    `checks` is a checks file, or a list of its entries as dicts. `Summary.drill` has what they found.
    `allow_traffic` names namespaces, IP ranges or `kube-apiserver`, which the drill's Pods may then talk to.
    `record` is the name under which the service's metrics show the outcome. The rest is as in `restore`.
    """
    if not re.fullmatch(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?", record):
        raise RestowError(f"--record takes a name of lower-case letters, digits and '-', not {record!r}")
    peers = split_list(allow_traffic) if isinstance(allow_traffic, str) else allow_traffic
    own = DrillOptions([] if checks is None else read_checks(checks), check_timeout, (*peers,), keep, record)
    jobs = MoverJobs(image=mover_image)
    options = RunOptions(
        **keywords, password=password, restic=restic, on_transfer=on_transfer, mover_jobs=jobs
    )
    return run_drill(backup, spec or RestoreSpec(), connection or Connection(), options, own)


def remove_drill(name: str, *, connection: Connection | None = None) -> list[Notice]:
    """Removes a drill that was kept or killed. Returns a warning for each thing that is still there."""
    return remove_named(name, connection or Connection())
