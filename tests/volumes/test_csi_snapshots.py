import pytest

from support.backups import write_backup
from support.volumes import CLAIMS, CONTENTS, DRIVER, SNAPSHOTS, Saved, name_of, snapshot_pair


def pair_in(target, namespace):
    [snapshot] = target.cluster.list(SNAPSHOTS, namespace)
    return snapshot, target.cluster.get(CONTENTS, "", snapshot["spec"]["source"]["volumeSnapshotContentName"])


def test_a_mapped_claim_gets_a_static_snapshot_that_retains_the_original(target, ns):
    home = f"{ns}-copy"
    filters = {"included_resources": "pvc", "include_cluster_resources": False}
    run = target.restore(Saved("csi", ns), "csi", namespace_mapping={ns: home}, **filters)
    assert run.outcome("data") == "created"
    snapshot, content = pair_in(target, home)
    assert target.claim(namespace=home)["spec"]["dataSource"]["name"] == name_of(snapshot)
    assert content["spec"].pop("volumeSnapshotRef")["namespace"] == home
    assert content["spec"] == {
        "deletionPolicy": "Retain",
        "driver": DRIVER,
        "source": {"snapshotHandle": "snap-1"},
        "volumeSnapshotClassName": "snaps",
    }


@pytest.mark.parametrize(
    ("where", "size", "request_"),
    [
        ("snapshot", "8Gi", "8Gi"),
        ("content", 6 * 2**30 + 1, "6442450945"),
        ("annotation", "10Gi", "10Gi"),
        ("volumeinfo", 2**40, "1Ti"),
        ("snapshot", "5G", "5Gi"),
        ("annotation", "large", "5Gi"),
    ],
)
def test_a_claim_is_raised_to_the_size_of_its_snapshot(target, ns, where, size, request_):
    saved = Saved("csi", ns)
    snapshot, content = saved.objects[2:]
    holder, key = {
        "snapshot": (snapshot["status"], "restoreSize"),
        "content": (content["status"], "restoreSize"),
        "annotation": (
            snapshot["metadata"].setdefault("annotations", {}),
            "velero.io/csi-volumesnapshot-restore-size",
        ),
        "volumeinfo": (saved.info.setdefault("csiSnapshotInfo", {}), "size"),
    }[where]
    holder[key] = size
    run = target.restore(saved, "csi")
    assert target.claim()["spec"]["resources"]["requests"]["storage"] == request_
    assert run.codes("data") == ([] if request_ == "5Gi" else ["disk-size-raised"])


def test_snapshots_of_one_name_in_two_namespaces_stay_apart(target, ns):
    saved, twin = Saved("csi", ns), Saved("csi", f"{ns}-copy")
    twin.claim["metadata"]["namespace"] = twin.ns
    snapshot, content = twin.objects[2:]
    content["metadata"]["name"] = snapshot["status"]["boundVolumeSnapshotContentName"] = "other"
    content["status"]["snapshotHandle"] = "snap-2"
    saved.objects += twin.objects
    assert target.restore(saved, "csi").summary.exit_status == 0
    handles = [pair_in(target, each)[1]["spec"]["source"]["snapshotHandle"] for each in (ns, twin.ns)]
    assert handles == ["snap-1", "snap-2"]


def test_a_snapshot_that_people_made_keeps_its_name(target, ns, tmp_path):
    backup = write_backup(tmp_path / "b.tar.gz", snapshot_pair("before-upgrade", ns))
    run = target.restore(backup, "csi")
    assert (run.outcome("before-upgrade"), run.outcome("content-of-before-upgrade")) == (
        "created",
        "skipped: made-anew",
    )
    assert pair_in(target, ns)[1]["spec"]["source"] == {"snapshotHandle": "snap-1"}
    assert target.restore(backup, name="later").outcome("before-upgrade") == "unchanged"


def test_a_content_that_outlived_its_snapshot_binds_the_next(target, ns):
    folder = target.write(Saved("csi", ns))
    target.restore(folder, "csi")
    target.remove(SNAPSHOTS, name_of(pair_in(target, ns)[0]), ns)
    target.remove(CLAIMS, "data", ns)
    assert target.restore(folder, "csi").outcome("data") == "created"


def test_a_ready_snapshot_that_is_never_provisioned_from_times_out(target, ns):
    folder = target.write(Saved("csi", ns))
    target.restore(folder, resource_timeout=0)
    target.cluster.patch(
        SNAPSHOTS, ns, f"{name_of(pair_in(target, ns)[0])}/status", {"status": {"readyToUse": True}}
    )
    result = target.restore(folder, resource_timeout=0.1).result("data")
    assert (result.reason, "it was not bound" in result.message) == ("data-timeout", True)
    assert target.restore(folder, name="later").outcome("data") == "failed: data-not-restored"


def test_a_claim_that_binds_only_for_a_pod_is_not_waited_for_when_none_comes(target, ns):
    def make_ready():
        for snapshot in target.cluster.list(SNAPSHOTS, ns):
            target.cluster.patch(
                SNAPSHOTS, ns, f"{name_of(snapshot)}/status", {"status": {"readyToUse": True}}
            )

    run = target.restore(Saved("csi", ns, storage_class="lazy"), make_ready)
    assert (run.outcome("data"), run.codes("data")) == ("created", ["claim-unbound"])


@pytest.mark.parametrize(
    ("storage_class", "cause"),
    [("foreign", "its class is of tapes.example"), ("gone", "no StorageClass gone")],
)
def test_a_class_that_cannot_read_the_snapshot_fails_the_claim_before_it_is_made(
    target, ns, storage_class, cause
):
    result = target.restore(Saved("csi", ns, storage_class=storage_class)).result("data")
    assert (result.reason, cause in result.message, target.claim()) == ("data-not-restored", True, None)


def test_a_snapshot_that_was_never_taken_is_still_a_request_for_one(target, ns, tmp_path):
    request, _ = snapshot_pair("soon", ns)
    del request["status"]
    run = target.restore(write_backup(tmp_path / "b.tar.gz", [request]))
    assert (run.outcome("soon"), run.codes("soon")) == ("created", ["snapshot-untaken"])
    assert target.cluster.get(SNAPSHOTS, ns, "soon")["spec"] == request["spec"]
