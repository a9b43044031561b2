"""Chooses the target for a transform's output, and runs the transform."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import IO

from restow.backup.opening import Source, open_backup
from restow.model.errors import RestowError
from restow.model.result import Summary
from restow.model.spec import RestoreSpec
from restow.run.runner import RunOptions
from restow.run.target import Target
from restow.run.wiring import PathName, execute
from restow.targets.kustomize import KustomizeTarget
from restow.targets.manifests import FileTarget, FolderTarget, StreamTarget
from restow.targets.offline import parse_version
from restow.targets.tarball import TarballTarget
from restow.util.files import is_within


def output_target(
    backup: Source,
    output: PathName | IO[bytes],
    target_version: str,
    layout: str | None = None,
    with_secrets: bool = False,
    compress_level: int | None = None,
) -> Target:
    """Returns the target that writes `output`, in the form that its name or the layout asks for."""
    if layout not in (None, "kustomize"):
        raise RestowError(f"there is no layout {layout!r}: the only one is kustomize")
    if with_secrets and not layout:
        raise RestowError("--with-secrets needs --layout kustomize: other outputs always have Secrets")
    if compress_level is not None and not str(output).endswith((".tar.gz", ".tgz")):
        raise RestowError("--compress-level is for an output that ends in .tar.gz or .tgz")
    version = parse_version(target_version)
    is_file = str(output).endswith((".gz", ".tgz", ".tar", ".yaml", ".yml"))
    if layout and (is_file or not isinstance(output, str | PathLike)):
        raise RestowError("--layout kustomize writes a folder: give one to --output (-o)")
    if not isinstance(output, str | PathLike):
        return StreamTarget(output, version)
    path = Path(output)
    if isinstance(backup, str | PathLike) and is_within(path, Path(backup)):
        raise RestowError(f"the output {path} would overwrite or alter the backup itself: name another")
    if layout:
        return KustomizeTarget(path, version, with_secrets)
    if path.name.endswith((".tar.gz", ".tgz", ".tar")):
        return TarballTarget(path, version, level=compress_level)
    return (FileTarget if path.suffix in (".yaml", ".yml") else FolderTarget)(path, version)


def transform_into(
    target: Target, backup: Source, spec: RestoreSpec | None, options: RunOptions, redact: bool = False
) -> Summary:
    """Opens a backup and writes it, or a redacted copy of it, to a file target."""
    if redact and ((spec and spec.rules) or options.actions or options.plugin_dir):
        raise RestowError(
            "rules, actions and plugins could put credentials back: transform first, then --redact the result"
        )
    with open_backup(backup, options.jobs) as opened:
        if not redact:
            return execute(opened, spec, target, options)
        from restow.backup.redaction import redacted

        with redacted(opened) as (copy, listing):
            return execute(copy, spec, target, replace(options, actions=[listing]))
