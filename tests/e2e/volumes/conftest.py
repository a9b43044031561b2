"""Fixtures for the tests beside a real Velero. All share one, so each uses a namespace of its own."""

import os
from pathlib import Path

import pytest

from support import hostpath
from support.velero import Application, Velero

CSI = os.environ.get("RESTOW_TEST_CSI")


@pytest.fixture(scope="session")
def velero(velero_programs, node):
    binary, plugins = velero_programs
    if not binary.with_name("velero-restore-helper").is_file():
        pytest.skip(f"it needs velero-restore-helper beside {binary}")
    if CSI:
        hostpath.install(node, Path(CSI).resolve(strict=True))
    return Velero(node, binary, plugins, csi=bool(CSI))


@pytest.fixture(scope="session")
def library(velero):
    """The application as the file-system backup `files` has it. Its namespace is gone."""
    application = Application(velero.node, "library")
    velero.back_up("files", "library", defaultVolumesToFsBackup=True)
    application.remove("library")
    return application


@pytest.fixture(scope="session")
def csi_driver():
    if not CSI:
        programs = ", ".join(hostpath.PROGRAMS)
        pytest.skip(f"it needs $RESTOW_TEST_CSI to name a folder with the snapshot CRDs and {programs}")


@pytest.fixture
def home(velero, ns):
    """A namespace to restore into, which is removed afterwards to spare the node."""
    yield ns
    velero.node.kubectl("delete", "namespace", ns, "--ignore-not-found", "--wait=false")
