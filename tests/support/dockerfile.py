"""Builds the Dockerfile with buildah, in the test node's network, on bases made from Debian's packages."""

import shutil
import subprocess
import sys
import tomllib

import pytest

from restow.util.downloads import cache_root
from support.runs import ROOT

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_BASE = "localhost/base"

# In place of the python images, which no registry can be asked for. The build finds its wheels in the base.
_BASE_FILE = """
FROM scratch
ADD debian.tar /
COPY wheels /wheels
ENV PATH=/usr/sbin:/usr/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"it needs {' and '.join(missing)}")


class Builder:
    """Keeps its images in `folder`."""

    def __init__(self, node, folder):
        require("buildah", "mmdebstrap", "dpkg")
        self._node, self._folder = node, folder
        self.native = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()

    def buildah(self, *arguments):
        storage = f"--root={self._folder}/storage", f"--runroot={self._folder}/run", "--storage-driver=vfs"
        return self._node.run("buildah", *storage, *arguments).stdout.strip()

    def build(self, architectures, *flags):
        (base := self._folder / "base").mkdir(parents=True)
        (base / "Dockerfile").write_text(_BASE_FILE)
        for architecture in architectures:
            _download_wheels(base / "wheels", MACHINES[architecture])
        build = "build", "--isolation=chroot", "--pull=false"
        for architecture in architectures:
            shutil.copy(_debian(architecture, architecture == self.native), base / "debian.tar")
            self.buildah(*build, f"--platform=linux/{architecture}", f"--manifest={_BASE}", base)
        bases = [f"--build-arg={stage}_BASE={_BASE}" for stage in ("BUILD", "RUN", "PLUGIN")]
        bases.append(f"--build-arg=BUILDPLATFORM=linux/{self.native}")  # buildah 1.28 has none for FROM.
        self.buildah(*build, *bases, *(f"--platform=linux/{each}" for each in architectures), *flags, ROOT)


def _debian(architecture, is_native):
    """Debian with Python. Another architecture's is only unpacked, as installing would run its programs."""
    variant = "apt" if is_native else "extract"
    archive = cache_root() / "debian-python" / f"bookworm-{architecture}-{variant}.tar"
    if not archive.is_file():
        archive.parent.mkdir(exist_ok=True)
        partial = archive.with_name("partial.tar")
        packages = "--include=python3-pip,python3-venv,python-is-python3,ca-certificates,libstdc++6"
        flags = f"--variant={variant}", f"--architectures={architecture}", packages
        subprocess.run(["mmdebstrap", *flags, "bookworm", partial], check=True)
        partial.rename(archive)
    return archive


def _download_wheels(folder, machine):
    manifest = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = manifest["project"]["dependencies"] + manifest["build-system"]["requires"]
    platforms = [
        f"--platform=manylinux{glibc}_{machine}" for glibc in (2014, *(f"_2_{n}" for n in range(17, 37)))
    ]
    pip = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "--python-version=3.11"]
    subprocess.run([*pip, *platforms, "-c", ROOT / "requirements.txt", "-d", folder, *wanted], check=True)
