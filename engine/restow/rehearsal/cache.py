"""Programs from conda-forge, fetched once. A release is a folder, which appears whole or not at all."""

import fcntl
import json
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from restow.model.errors import RestowError
from restow.rehearsal import extra, versions
from restow.rehearsal.versions import Version

KUBERNETES, ETCD = "kubernetes-server", "etcd"

# What is kept of each package. These need none of the packages that conda would install beside them.
# A rehearsal runs no scheduler. The tests of `placement` do.
PROGRAMS = {KUBERNETES: ("kube-apiserver", "kube-controller-manager", "kube-scheduler"), ETCD: ("etcd",)}

log = logging.getLogger("restow")


def provide(wanted: Version) -> tuple[Version, Path, Path]:
    """The newest cached patch of `wanted`, its folder and etcd's, fetching whichever is missing."""
    needs = {KUBERNETES: wanted, ETCD: ()}
    try:
        if _missing(needs):
            with _sole_workspace() as workspace:
                _fetch(_missing(needs), workspace)  # Whoever held the lock before may have done it.
    except OSError as error:
        raise RestowError(f"cannot use the cache {_root()}: {error}. $RESTOW_CACHE moves it") from error
    version, etcd = max(_cached(KUBERNETES, wanted)), max(_cached(ETCD, ()))
    return version, _folder(KUBERNETES, version), _folder(ETCD, etcd)


def _root() -> Path:
    if chosen := os.environ.get("RESTOW_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "restow").absolute()


def _folder(package: str, version: Version) -> Path:
    return _root() / package / versions.spell(version)


def _cached(package: str, wanted: Version) -> list[Version]:
    whole = (
        folder.name
        for folder in _root().glob(f"{package}/*")
        if all((folder / program).is_file() for program in PROGRAMS[package])
    )
    return versions.releases(whole, within=wanted)


def _missing(needs: dict[str, Version]) -> dict[str, Version]:
    return {package: wanted for package, wanted in needs.items() if not _cached(package, wanted)}


@contextmanager
def _sole_workspace() -> Iterator[Path]:
    """An empty folder beside the releases, for one process at a time."""
    _root().mkdir(parents=True, exist_ok=True)
    with (_root() / "fetch.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for abandoned in _root().glob("fetch-*.partial"):
            shutil.rmtree(abandoned, ignore_errors=True)
        workspace = _root() / f"fetch-{os.getpid()}.partial"
        try:
            workspace.mkdir()
            yield workspace
        finally:
            shutil.rmtree(workspace, ignore_errors=True)


def _fetch(needs: dict[str, Version], workspace: Path) -> None:
    if not needs:
        return
    offers = _conda("offers", str(workspace), *needs)
    chosen = {package: _choose(package, wanted, offers[package]) for package, wanted in needs.items()}
    for package, version in chosen.items():
        offer = offers[package][versions.spell(version)]
        log.info("Downloading %s %s from conda-forge into %s", package, versions.spell(version), _root())
        _conda("unpack", offer["url"], offer["sha256"], str(workspace / package))
        _publish(workspace / package, PROGRAMS[package], _folder(package, version))


def _choose(package: str, wanted: Version, offered: dict[str, Any]) -> Version:
    if matching := versions.releases(offered, within=wanted):
        return max(matching)
    usable = [versions.spell(version) for version in versions.releases(offered) if version >= versions.OLDEST]
    release = f"{package} {versions.spell(wanted)}".strip()
    raise RestowError(
        f"conda-forge has no {release} for this platform; it has {', '.join(usable) or 'none'}. "
        "--binaries takes the programs from a folder"
    )


def _publish(unpacked: Path, programs: tuple[str, ...], folder: Path) -> None:
    ready = unpacked / "ready"
    ready.mkdir()
    for program in programs:
        with (unpacked / "bin" / program).rename(ready / program).open("rb") as file:
            os.fsync(file.fileno())
    folder.parent.mkdir(exist_ok=True)
    shutil.rmtree(folder, ignore_errors=True)  # A release that has lost a program.
    ready.rename(folder)


def _conda(*arguments: str) -> Any:
    extra.require("rattler", "py-rattler")
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("conda.py"), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        start_new_session=True,
    )
    if done.returncode:
        cause = " ".join(done.stderr.split()) or f"exit status {done.returncode}"
        raise RestowError(
            f"cannot fetch the control plane from conda-forge: {cause}. "
            "Without a network, --binaries takes the programs from a folder"
        )
    return json.loads(done.stdout)
