"""Fixtures for the tests on a real node."""

import os
from pathlib import Path

import pytest

from support import hostpath
from support.node import running_node
from support.node_sandbox import Unavailable
from support.saved_files import SavedFiles
from support.velero import Velero

CSI = os.environ.get("RESTOW_TEST_CSI")


@pytest.fixture(scope="session")
def node():
    """A cluster with a real node. All tests share it, so each uses names of its own."""
    try:
        with running_node() as running:
            yield running
    except Unavailable as reason:
        pytest.skip(f"this machine cannot run the test node: {reason}")


@pytest.fixture
def two_nodes(node):
    """The same cluster as `node`, with a second kubelet for the length of one slow test.

    `node` is in `zone-a`, and `node-2` in `zone-b`. Both have every image, and their Pods reach each other.
    """
    with node.second_node():
        yield node


@pytest.fixture(scope="session")
def velero_programs(pytestconfig):
    """The Velero binary and the folder of plugins that the user named."""
    named = [pytestconfig.getoption(option) for option in ("--velero", "--velero-plugins")]
    if not all(named):
        pytest.skip("it needs Velero: make e2e ARGS='--velero=BINARY --velero-plugins=FOLDER'")
    return [path.resolve(strict=True) for path in named]


@pytest.fixture(scope="session")
def velero(velero_programs, node):
    binary, plugins = velero_programs
    if not binary.with_name("velero-restore-helper").is_file():
        pytest.skip(f"it needs velero-restore-helper beside {binary}")
    if CSI:
        hostpath.install(node, Path(CSI).resolve(strict=True))
    return Velero(node, binary, plugins, csi=bool(CSI))


@pytest.fixture(scope="session")
def csi_driver():
    if not CSI:
        programs = ", ".join(hostpath.PROGRAMS)
        pytest.skip(f"it needs $RESTOW_TEST_CSI to name a folder with the snapshot CRDs and {programs}")


@pytest.fixture(scope="session")
def saved(node, tmp_path_factory):
    """A store with kopia data. Each test writes a backup of its own into it."""
    return SavedFiles(tmp_path_factory.mktemp("saved"))
