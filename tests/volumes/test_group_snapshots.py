"""CSI group snapshots. tests/e2e has them with a real driver."""

import pytest

from restow.kinds import GROUP_CONTENTS, GROUP_SNAPSHOTS
from support.backups import write_backup
from support.objects import obj
from support.volumes import CONTENTS, DRIVER, GROUP_API, SNAPSHOTS, Saved, Storage, name_of

HANDLE = "volumeGroupSnapshotHandle"


def group_pair(ns):
    source = {"selector": {"matchLabels": {"app": "db"}}}
    bound = {"boundVolumeGroupSnapshotContentName": ns}
    spec = {"deletionPolicy": "Delete", "driver": DRIVER, "source": {"volumeHandles": ["disk-1", "disk-2"]}}
    status = {HANDLE: "group-1", "volumeSnapshotInfoList": [{"snapshotHandle": each} for each in "ab"]}
    return [
        obj(GROUP_API, "VolumeGroupSnapshot", "both", spec={"source": source}, status=bound),
        obj(GROUP_API, "VolumeGroupSnapshotContent", ns, spec=spec, status=status),
    ]


def test_a_group_that_people_made_is_static_and_retains_the_original(target, ns, tmp_path):
    run = target.restore(write_backup(tmp_path / "b.tar.gz", group_pair(ns), ns))
    assert (run.outcome("both"), run.outcome(ns, GROUP_CONTENTS)) == ("created", "skipped: made-anew")
    [name] = target.cluster.get(GROUP_SNAPSHOTS, ns, "both")["spec"]["source"].values()
    assert target.cluster.get(GROUP_CONTENTS, "", name)["spec"] == {
        "deletionPolicy": "Retain",
        "driver": DRIVER,
        "source": {"groupSnapshotHandles": {HANDLE: "group-1", "volumeSnapshotHandles": ["a", "b"]}},
        "volumeGroupSnapshotRef": {"namespace": ns, "name": "both"},
    }


def test_a_group_without_its_content_is_not_taken_anew(target, ns, tmp_path):
    run = target.restore(write_backup(tmp_path / "b.tar.gz", group_pair(ns)[:1], ns))
    assert (run.outcome("both"), target.cluster.list(GROUP_SNAPSHOTS, ns)) == (
        "skipped: group-not-restored",
        [],
    )


@pytest.mark.slow
def test_a_member_has_a_stub_of_its_group_until_it_is_ready(target, ns):
    def stubs():
        return [each for each in cluster.list(GROUP_CONTENTS) if each.get("status", {}).get(HANDLE) == ns]

    def as_ceph_does():
        for snapshot in cluster.list(SNAPSHOTS, ns):
            content = snapshot["spec"]["source"]["volumeSnapshotContentName"]
            cluster.patch(CONTENTS, "", f"{content}/status", {"status": {HANDLE: ns}})
            for stub in () if seen else stubs():
                seen.append(stub["spec"])
                status = {
                    "readyToUse": True,
                    "volumeGroupSnapshotName": stub["spec"]["volumeGroupSnapshotRef"]["name"],
                }
                cluster.patch(SNAPSHOTS, ns, f"{name_of(snapshot)}/status", {"status": status})
                Storage(cluster, "", ()).bind(ns, "data")

    cluster, seen = target.cluster, []
    assert target.restore(Saved("csi", ns), as_ceph_does).outcome("data") == "created"
    [spec] = seen
    assert (spec["deletionPolicy"], stubs()) == ("Retain", [])
    assert spec["source"] == {"groupSnapshotHandles": {HANDLE: ns, "volumeSnapshotHandles": ["snap-1"]}}
