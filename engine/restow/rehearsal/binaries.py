"""Finds the control plane's programs: in a folder of the user's, or in the cache."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from restow.model.errors import RestowError
from restow.rehearsal import cache, versions
from restow.rehearsal.versions import Version


@dataclass(frozen=True)
class Binaries:
    version: Version
    etcd: Path
    api_server: Path
    controller_manager: Path | None


def from_cache(wanted: Version, *, controllers: bool) -> Binaries:
    versions.refuse_unguarded(wanted)
    version, kubernetes, etcd = cache.provide(wanted)
    return Binaries(
        version,
        _program(etcd, "etcd"),
        _program(kubernetes, "kube-apiserver"),
        _program(kubernetes, "kube-controller-manager") if controllers else None,
    )


def from_folder(folder: Path, *, controllers: bool) -> Binaries:
    etcd, api_server = _program(folder, "etcd"), _program(folder, "kube-apiserver")
    controller_manager = _program(folder, "kube-controller-manager") if controllers else None
    version = _version_of(api_server)
    versions.refuse_unguarded(version)
    return Binaries(version, etcd, api_server, controller_manager)


def _program(folder: Path, name: str) -> Path:
    for path in (folder / name, folder / "bin" / name):
        if path.is_file():
            if not os.access(path, os.X_OK):
                raise RestowError(f"{path} is not executable")
            return path.absolute()
    raise RestowError(f"{name} is neither in {folder} nor in {folder / 'bin'}")


def _version_of(api_server: Path) -> Version:
    try:
        said = subprocess.run(
            [api_server, "--version"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=60,
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RestowError(f"cannot run {api_server}: {error}") from error
    if found := re.search(r"Kubernetes v([0-9]+\.[0-9]+\.[0-9]+)", said):
        return versions.parse(found[1])
    raise RestowError(f"{api_server} --version names no Kubernetes version: {said.strip()[:200]!r}")
