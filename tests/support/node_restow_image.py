"""An image like the Dockerfile's, made from this Python, its packages and the source as it is now."""

import compileall
import os
import re
import sys
import sysconfig
import tomllib
from importlib.metadata import distribution
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement

from support.node_images import libraries_of
from support.runs import ROOT

RESTOW_IMAGE = "restow.test/restow:source"
_USER, _HOME, _PACKAGES = 65532, "/var/lib/restow", "/opt/restow/lib"
CONFIG = {
    "Entrypoint": ["restow"],
    "Cmd": ["--help"],
    "User": f"{_USER}:{_USER}",
    "WorkingDir": _HOME,
    "Env": ["PATH=/opt/restow/bin:/bin", f"HOME={_HOME}", f"PYTHONPATH={_PACKAGES}", "LANG=C.UTF-8"],
}

# restow uses none of these large parts. Of AWS's services, it needs only S3 and those for credentials.
_UNUSED_FOLDERS = re.compile(
    r"(site-packages|test|idlelib|tkinter|turtledemo|lib2to3|ensurepip|distutils|pydoc_data|config-[^/]*"
    r"|rattler|kubernetes/aio|botocore/data/(?!s3/|sts/|sso|signin/)[^/]*)/"
)
_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")


def files(scratch):
    """Returns the image's files by their paths in it. It writes a few of them into the folder `scratch`."""
    python = Path(sys.executable).resolve()
    (script := scratch / "restow").write_text(
        f"#!{python}\nfrom restow.cli import main\nraise SystemExit(main())\n"
    )
    script.chmod(0o755)
    (home := scratch / "home").mkdir()
    os.chown(home, _USER, _USER)
    found = {str(python): python, "/opt/restow/bin/restow": script, _HOME: home}
    found |= _standard_library() | _packages() | _source()
    if _CERTIFICATES.is_file():
        found[str(_CERTIFICATES)] = _CERTIFICATES
    return found | libraries_of(python, *(path for path in found.values() if path.suffix == ".so"))


def _standard_library():
    root, found = Path(sysconfig.get_path("stdlib")), {}
    for entry in root.iterdir():
        if not _UNUSED_FOLDERS.match(f"{entry.name}/"):
            paths = entry.rglob("*") if entry.is_dir() else [entry]
            found |= {str(path): path for path in paths if path.is_file() and ".opt-" not in path.name}
    return found


def _packages():
    """The venv's record of what restow requires may be older than pyproject.toml."""
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    installed = Path(sysconfig.get_path("purelib"))
    files = [
        str(file) for name in {"restow", *_with_dependencies(wanted)} for file in distribution(name).files
    ]
    files += [cache_from_source(file) for file in files if file.endswith(".py")]  # uv records no bytecode.
    return {
        f"{_PACKAGES}/{file}": installed / file
        for file in files
        if not file.startswith("..") and not _UNUSED_FOLDERS.match(file) and (installed / file).is_file()
    }


def _with_dependencies(requirements, extras=()):
    names = set()
    for needed in map(Requirement, requirements):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            names |= {
                needed.name,
                *_with_dependencies(distribution(needed.name).requires or (), needed.extras),
            }
    return names


def _source():
    packages = ROOT / "engine/restow", ROOT / "actions/restow_actions"
    for package in packages:
        compileall.compile_dir(package, quiet=1)  # Or else every Pod would compile it again.
    return {f"{_PACKAGES}/{package.name}": package for package in packages}
