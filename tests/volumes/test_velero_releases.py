"""What differs between the releases of Velero that took a backup and that the target runs."""

from threading import Event

import pytest

from support.objects import workload
from support.volumes import DOWNLOADS, POD_RESTORES, Saved, name_of

pytestmark = pytest.mark.slow

OF_1_16 = ("pod", "volume", "snapshotID", "backupStorageLocation", "repoIdentifier", "sourceNamespace")


def runs(target, tag):
    target.add(workload("Deployment", "velero", pod={"image": f"registry.example/velero:{tag}"}))


def moved_by(mover, ns, **fields):
    saved = Saved("moved", ns)
    saved.upload["spec"] |= {"datamover": mover, **fields}
    return saved


def test_what_velero_fs_saved_is_asked_for_in_a_way_that_every_agent_takes(target, ns):
    assert target.restore(moved_by("velero-fs", ns), "moved").outcome("data") == "created"
    assert "datamover" not in target.requests(DOWNLOADS)[0]["spec"]


@pytest.mark.parametrize("mover", ["velero-fs", "velero-block"])
def test_each_of_velero_s_movers_needs_the_node_agent(target, ns, mover):
    target.remove("daemonsets.apps", "node-agent")
    result = target.restore(moved_by(mover, ns), mover="velero").result("data")
    assert ("has no DaemonSet node-agent" in result.message, target.claim()) == (True, None)


def test_the_block_mover_is_told_the_file_system(target, ns):
    runs(target, "v1.19.0")
    target.restore(moved_by("velero-block", ns, sourceFSType="xfs"), "moved")
    spec = target.requests(DOWNLOADS)[0]["spec"]
    assert (spec["datamover"], spec["targetVolume"]["fsType"]) == ("velero-block", "xfs")


@pytest.mark.parametrize("tag", ["v1.18.2", "nightly"])
def test_nothing_waits_for_a_block_mover_that_the_target_lacks(target, ns, declare, tag):
    declare(DOWNLOADS, "nodeOS", "targetVolume/pvc")
    runs(target, tag)
    result = target.restore(moved_by("velero-block", ns)).result("data")
    assert ("v1.18 and older do not have" in result.message, target.claim()) == (True, None)


def test_the_crds_tell_that_a_build_of_main_has_no_restic(target, ns, declare):
    declare(DOWNLOADS, "nodeOS", "targetVolume/fsType")
    runs(target, "main")
    saved = Saved("files", ns)
    saved.record["spec"] |= {"uploaderType": "restic", "repoIdentifier": "s3:store.example/restic/shop"}
    assert "no longer has restic" in target.restore(saved, mover="velero").result("data").message


@pytest.mark.parametrize(
    ("shared", "expected"),
    [
        ({"fsGroup": 5}, (1000, None, True)),
        ({"runAsUser": 999, "runAsGroup": 0}, (999, 0, True)),
        ({"runAsUser": 0}, (0, None, None)),
    ],
)
def test_the_wait_container_runs_as_the_pod_s_user(target, ns, shared, expected):
    saved = Saved("files", ns)
    saved.pod["spec"]["securityContext"] = shared
    target.restore(saved, "files")
    context = target.cluster.get("pods", ns, "db")["spec"]["initContainers"][0]["securityContext"]
    assert tuple(map(context.get, ("runAsUser", "runAsGroup", "runAsNonRoot"))) == expected
    assert context["capabilities"] == {"drop": ["ALL"]}


@pytest.mark.parametrize(("phase", "is_left"), [("New", False), ("InProgress", True)])
def test_a_request_that_cannot_be_cancelled_is_deleted_or_reported(target, ns, declare, phase, is_left):
    def interrupt():
        for request in () if cancel.is_set() else target.requests(POD_RESTORES):
            target.cluster.patch(POD_RESTORES, target.velero, name_of(request), {"status": {"phase": phase}})
            cancel.set()

    declare(POD_RESTORES, *OF_1_16)
    cancel = Event()
    run = target.restore(Saved("files", ns), interrupt, options={"cancel": cancel})
    assert bool(target.requests(POD_RESTORES)) == is_left
    assert ("not-cancelled" in [code for code, _ in run.summary.warnings]) == is_left
