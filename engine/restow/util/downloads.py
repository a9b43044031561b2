"""Fetches programs from conda-forge into a cache. A release there is a folder that appears whole."""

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
from pathlib import Path
from typing import Any, NamedTuple

from restow.model.errors import RestowError

log = logging.getLogger("restow")


class Package(NamedTuple):
    """A package of conda-forge that needs none of those that conda would install beside it."""

    name: str
    programs: tuple[str, ...]  # What is kept of it.
    version: str = ""  # A release, or the start of one, such as 1.34. The newest that fits is taken.
    oldest: tuple[int, ...] = ()  # An error suggests no release before this one.

    def newest(self, releases: Iterable[str]) -> str | None:
        fitting = (each for each in releases if not self.version or f"{each}.".startswith(f"{self.version}."))
        return max(filter(_numbers, fitting), key=_numbers, default=None)


def provide(*packages: Package, remedy: str) -> list[Path]:
    """Returns the folder of each package, which is named after its release, and fetches those it lacks.

    `remedy` ends the error if a package cannot be fetched.
    """
    try:
        if not all(map(_cached, packages)):
            with _sole_workspace() as workspace:  # Whoever held it before may have fetched them.
                _fetch([package for package in packages if not _cached(package)], workspace, remedy)
    except OSError as error:
        raise RestowError(f"cannot use the cache {cache_root()}: {error}. $RESTOW_CACHE moves it") from error
    return [cache_root() / package.name / str(_cached(package)) for package in packages]


def cache_root() -> Path:
    if chosen := os.environ.get("RESTOW_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "restow").absolute()


def _numbers(release: str) -> tuple[int, ...]:
    """Returns the numbers of a final release, and none for any other."""
    return tuple(map(int, release.split("."))) if re.fullmatch(r"[0-9]+(\.[0-9]+){2,}", release) else ()


def _cached(package: Package) -> str | None:
    folders = cache_root().glob(f"{package.name}/*")
    return package.newest(f.name for f in folders if all((f / name).is_file() for name in package.programs))


@contextmanager
def _sole_workspace() -> Iterator[Path]:
    """Gives an empty folder beside the releases, for one process at a time."""
    cache_root().mkdir(parents=True, exist_ok=True)
    with (cache_root() / "fetch.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for abandoned in cache_root().glob("fetch-*.partial"):
            shutil.rmtree(abandoned, ignore_errors=True)
        workspace = cache_root() / f"fetch-{os.getpid()}.partial"
        try:
            workspace.mkdir()
            yield workspace
        finally:
            shutil.rmtree(workspace, ignore_errors=True)


def _fetch(packages: list[Package], workspace: Path, remedy: str) -> None:
    if not packages:
        return
    names = [package.name for package in packages]
    try:
        offers = _conda("offers", str(workspace), *names)
        for package, release in [(package, _choose(package, offers[package.name])) for package in packages]:
            offer, unpacked = offers[package.name][release], workspace / package.name
            log.info("Downloading %s %s from conda-forge into %s", package.name, release, cache_root())
            _conda("unpack", offer["url"], offer["sha256"], str(unpacked))
            _publish(unpacked, package.programs, cache_root() / package.name / release)
    except RestowError as error:
        raise RestowError(f"cannot fetch {' and '.join(names)} from conda-forge: {error}. {remedy}") from None


def _choose(package: Package, offered: Iterable[str]) -> str:
    if release := package.newest(offered):
        return release
    usable = sorted((each for each in offered if _numbers(each) >= (package.oldest or (0,))), key=_numbers)
    wanted = f"{package.name} {package.version}".strip()
    raise RestowError(f"it has no {wanted} for this platform; it has {', '.join(usable) or 'none'}")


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
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("conda.py"), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        start_new_session=True,
    )
    if done.returncode:
        raise RestowError(" ".join(done.stderr.split()) or f"exit status {done.returncode}")
    return json.loads(done.stdout)
