"""Group snapshots, with a real driver and snapshot controller."""

import pytest

from restow import kinds
from support import hostpath
from support.clusters import eventually
from support.node import SHELL_IMAGE
from support.objects import claim, obj, pod
from support.velero import PATIENCE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

GROUP_API, CLAIMS = "groupsnapshot.storage.k8s.io/v1", ("left", "right")
ON_HOSTPATH = {"storageClassName": "hostpath", "resources": {"requests": {"storage": "10Mi"}}}


def start_pod(node, namespace):
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in CLAIMS]
    made = pod("db", {"image": SHELL_IMAGE, "volumes": volumes})
    made["spec"]["containers"][0]["volumeMounts"] = [
        {"name": name, "mountPath": f"/{name}"} for name in CLAIMS
    ]
    node.create(made, namespace)
    eventually(lambda: node.is_ready(namespace, "db"), PATIENCE, pause=0.2)


def ready_group(node, namespace):
    def if_ready():
        group = node.get(kinds.GROUP_SNAPSHOTS, namespace, "both")
        members = [
            each for each in node.list(kinds.SNAPSHOTS, namespace) if each.get("status", {}).get("readyToUse")
        ]
        return group.get("status", {}).get("readyToUse") and len(members) >= len(CLAIMS) and group

    group = eventually(if_ready, PATIENCE, pause=0.2)
    return group, node.get(kinds.GROUP_CONTENTS, "", group["status"]["boundVolumeGroupSnapshotContentName"])


def as_saved(node, namespace):
    """The PVCs, each annotated with its member as Velero does it, and the members with their contents."""
    for snapshot in node.list(kinds.SNAPSHOTS, namespace):
        pvc = node.get(kinds.CLAIMS, namespace, snapshot["spec"]["source"]["persistentVolumeClaimName"])
        pvc["metadata"]["annotations"]["velero.io/volume-snapshot-name"] = snapshot["metadata"]["name"]
        content = node.get(kinds.SNAPSHOT_CONTENTS, "", snapshot["status"]["boundVolumeSnapshotContentName"])
        yield from (pvc, snapshot, content)


def test_a_group_and_its_members_come_back_once_their_objects_are_gone(node, csi_driver, restored, ns):
    if not node.get(kinds.CRDS, "", kinds.GROUP_CONTENTS):
        pytest.skip("it needs the v1 CRDs of group snapshots in $RESTOW_TEST_CSI")
    node.create(
        obj(GROUP_API, "VolumeGroupSnapshotClass", ns, driver=hostpath.DRIVER, deletionPolicy="Retain")
    )
    for name in CLAIMS:
        node.create(claim(name, ON_HOSTPATH, labels={"app": "db"}), ns)
    start_pod(node, ns)
    node.exec(ns, "db", "echo one >/left/file; echo two >/right/file")
    spec = {"volumeGroupSnapshotClassName": ns, "source": {"selector": {"matchLabels": {"app": "db"}}}}
    node.create(obj(GROUP_API, "VolumeGroupSnapshot", "both", spec=spec), ns)
    (group, content), members = ready_group(node, ns), list(as_saved(node, ns))
    node.kubectl("delete", "namespace", ns, f"--timeout={PATIENCE}s")
    node.kubectl("delete", kinds.GROUP_CONTENTS, content["metadata"]["name"], f"--timeout={PATIENCE}s")

    run = restored(
        members, into=node, namespace_mapping={ns: (home := f"{ns}-pvcs")}, resource_timeout=PATIENCE
    )
    assert [run.outcome(name) for name in CLAIMS] == ["created"] * 2
    start_pod(node, home)
    assert node.exec(home, "db", "cat /left/file /right/file") == "one\ntwo\n"
    assert all(
        each["status"]["volumeGroupSnapshotName"].startswith("stub-")
        for each in node.list(kinds.SNAPSHOTS, home)
    )
    assert node.list(kinds.GROUP_CONTENTS) == []

    assert restored([group, content], into=node, namespace_mapping={ns: home}).outcome("both") == "created"
    new = ready_group(node, home)[1]
    assert new["status"]["volumeGroupSnapshotHandle"] == content["status"]["volumeGroupSnapshotHandle"]
    node.kubectl("delete", "namespace", home, f"--timeout={PATIENCE}s")
