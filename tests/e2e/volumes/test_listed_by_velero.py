"""A real Velero lists restow's restore, and never runs it."""

import pytest

from support import objects as o
from support.clusters import eventually
from support.rollbacks import next_machine
from support.velero import NAMESPACE, PATIENCE, finish

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

RESTORES = "restores.velero.io"


def test_velero_lists_a_restore_from_its_default_location(
    velero, velero_programs, node, home, monkeypatch, tmp_path
):
    next_machine(monkeypatch, tmp_path)
    node.create(o.config_map(), home)
    velero.back_up(home, home, includedResources=["configmaps"])
    node.kubectl("delete", "-n", home, "configmap/settings")
    location = "backupstoragelocations.velero.io", NAMESPACE, "default"
    credential = node.get(*location)["spec"]["credential"]
    node.patch(*location, {"spec": {"credential": None}})  # As `velero install --secret-file` leaves it.
    try:
        finish(velero.restow("restore", f"--from-backup={home}", f"--name={home}", "--yes"))
    finally:
        node.patch(*location, {"spec": {"credential": credential}})
    status = node.get(RESTORES, NAMESPACE, home)["status"]
    node.kubectl("delete", "-n", home, "configmap/settings")

    # The server gives every Restore its finalizer, just before it looks at the phase.
    eventually(lambda: node.get(RESTORES, NAMESPACE, home)["metadata"].get("finalizers"), PATIENCE)
    velero.restore(home, includedResources=["secrets"])  # It takes one at a time, so ours has had its turn.
    assert (node.get(RESTORES, NAMESPACE, home)["status"], node.get("configmaps", home, "settings")) == (
        status,
        None,
    )
    listed = node.run(velero_programs[0], "restore", "get", home, f"--namespace={NAMESPACE}").stdout
    assert listed.splitlines()[1].split()[:3] == [home, home, "Completed"]
