"""Finds the control plane's programs: in a folder of the user's, or in a cache of conda-forge's packages.

A cached release is a folder, which appears whole or not at all.
"""

import fcntl
import json
import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from restow.model.errors import RestowError

Version = tuple[int, ...]  # (1, 34) is a minor, and (1, 34, 3) one of its patches.

# The first whose egress selector can send the API server's outgoing calls to a Unix socket.
OLDEST: Version = (1, 18)

KUBERNETES, ETCD = "kubernetes-server", "etcd"

# What is kept of each package. These need none of the packages that conda would install beside them.
# A rehearsal runs no scheduler. The tests of `placement` do.
PROGRAMS = {KUBERNETES: ("kube-apiserver", "kube-controller-manager", "kube-scheduler"), ETCD: ("etcd",)}

log = logging.getLogger("restow")


def parse_version(text: str) -> Version:
    if not re.fullmatch(r"v?[0-9]+(\.[0-9]+){1,2}", text):
        raise RestowError(f"{text!r} is not a Kubernetes version such as 1.34 or 1.34.3")
    return tuple(int(part) for part in text.removeprefix("v").split("."))


def spell(version: Version) -> str:
    return ".".join(map(str, version))


def _releases(names: Iterable[str], within: Version = ()) -> list[Version]:
    """Those of `names` that are final releases and start with `within`, oldest first."""
    found = (parse_version(name) for name in names if re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", name))
    return sorted(version for version in found if version[: len(within)] == within)


def _refuse_too_old(version: Version) -> None:
    if version < OLDEST:
        raise RestowError(
            f"Kubernetes {spell(version)} is too old to rehearse on: its API server cannot be kept from "
            f"calling the webhooks in a backup. Use {spell(OLDEST)} or newer"
        )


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
    return _root() / package / spell(version)


def _cached(package: str, wanted: Version) -> list[Version]:
    whole = (
        folder.name
        for folder in _root().glob(f"{package}/*")
        if all((folder / program).is_file() for program in PROGRAMS[package])
    )
    return _releases(whole, within=wanted)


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
        offer = offers[package][spell(version)]
        log.info("Downloading %s %s from conda-forge into %s", package, spell(version), _root())
        _conda("unpack", offer["url"], offer["sha256"], str(workspace / package))
        _publish(workspace / package, PROGRAMS[package], _folder(package, version))


def _choose(package: str, wanted: Version, offered: dict[str, Any]) -> Version:
    if matching := _releases(offered, within=wanted):
        return max(matching)
    usable = [spell(version) for version in _releases(offered) if version >= OLDEST]
    release = f"{package} {spell(wanted)}".strip()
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
    require("rattler", "py-rattler")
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


class Binaries(NamedTuple):
    """The programs of one control plane, and their Kubernetes version."""

    version: Version
    etcd: Path
    api_server: Path
    controller_manager: Path | None


def find_binaries(wanted: Version, folder: Path | None, *, controllers: bool) -> Binaries:
    """From the cache, or from a folder of the user's, in which case their own version counts."""
    if folder:
        etcd = _program(folder, "etcd")
        version = _version_of(_program(folder, "kube-apiserver"))
        _refuse_too_old(version)
    else:
        _refuse_too_old(wanted)
        version, folder, etcd_folder = provide(wanted)
        etcd = _program(etcd_folder, "etcd")
    controller_manager = _program(folder, "kube-controller-manager") if controllers else None
    return Binaries(version, etcd, _program(folder, "kube-apiserver"), controller_manager)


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
        return parse_version(found[1])
    raise RestowError(f"{api_server} --version names no Kubernetes version: {said.strip()[:200]!r}")


def require(module: str, package: str) -> None:
    """For the optional packages, which only a rehearsal needs."""
    if find_spec(module) is None:
        raise RestowError(f"a rehearsal needs the package {package}: pip install {package}")
