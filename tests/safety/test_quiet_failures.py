"""What would come back to no use gets a warning, and what is fine gets none."""

import re

import pytest

import restow
from support import objects as o
from support.runs import invoke, run_restore

CLASSES = "storageclasses.storage.k8s.io"


def on_nodes(key, operator, *values):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def test_a_volume_that_no_node_can_mount_says_why(restored, has, ns):
    has("nodes", o.obj("v1", "Node", ns, labels={"zone": "b"}))
    drivers = [{"name": "disks.example", "nodeID": ns}]
    has("csinodes.storage.k8s.io", o.obj("storage.k8s.io/v1", "CSINode", ns, spec={"drivers": drivers}))
    has("csidrivers.storage.k8s.io", o.obj("storage.k8s.io/v1", "CSIDriver", "idle.example", spec={}))
    cases = {
        "idle": ({"csi": {"driver": "idle.example", "volumeHandle": ns}}, "the CSI driver idle.example"),
        "fine": (on_nodes("zone", "NotIn", "a"), ""),
        "far": (on_nodes("zone", "In", "a", "c"), "it needs zone In (a, c)"),
        "foreign": ({"csi": {"driver": "gone.example", "volumeHandle": ns}}, "the CSI driver gone.example"),
        "old": (
            {"csi": None, "glusterfs": {"endpoints": "g", "path": "p"}},
            "no glusterfs plugin since 1.26",
        ),
    }
    run = restored([o.volume(f"{ns}-{name}", spec) for name, (spec, _) in cases.items()], dry_run=True)
    for name, (_, cause) in cases.items():
        expected = {"old": "volume-type-removed", "foreign": "driver-missing"}.get(name, "volume-unmountable")
        told = [text for code, text in run.result(f"{ns}-{name}").warnings if code == expected]
        assert [cause in text for text in told] == [True] * bool(cause), name
    assert {each.ref.name for each in run.summary.shortfalls} == {f"{ns}-old", f"{ns}-foreign"}


def test_a_claim_that_can_never_bind_says_why(restored, has, ns):
    has(CLASSES, o.storage_class(ns, provisioner="kubernetes.io/no-provisioner"))
    has("persistentvolumes", o.volume(ns, {"storageClassName": ns}, labels={"use": ns}))
    large = {"resources": {"requests": {"storage": "6Gi"}}}
    cases = {
        "named": ({"volumeName": ns, "storageClassName": ns}, ""),
        "selected": ({"selector": {"matchLabels": {"use": ns}}, "storageClassName": ns}, ""),
        "large": ({"volumeName": ns, "storageClassName": ns, **large}, "has only 5Gi"),
        "shared": ({"volumeName": ns, "accessModes": ["ReadWriteMany"]}, "lacks an access mode"),
        "classy": ({"volumeName": ns, "storageClassName": ""}, "another StorageClass"),
        "absent": ({"volumeName": f"{ns}-gone"}, f"no PersistentVolume {ns}-gone"),
        "picky": ({"selector": {"matchLabels": {"use": "none"}}}, "has a selector"),
        "static": ({"storageClassName": ns, **large}, "has no provisioner"),
    }
    run = restored([o.claim(name, spec, status={"phase": "Pending"}) for name, (spec, _) in cases.items()])
    for name, (_, cause) in cases.items():
        told = [(code, cause in text) for code, text in run.result(name).warnings]
        assert told == [("claim-pending", True)] * bool(cause), name


def test_one_free_volume_serves_one_claim_and_a_released_one_serves_none(restored, has, ns):
    has(CLASSES, o.storage_class(ns, provisioner="kubernetes.io/no-provisioner"))
    old = {"claimRef": {"namespace": ns, "name": "a", "uid": "old"}}
    for name, spec in (("free", {}), ("released", old)):
        has("persistentvolumes", o.volume(f"{ns}-{name}", {"storageClassName": ns, **spec}))
    run = restored([o.claim(name, {"storageClassName": ns}) for name in "ab"])
    assert (sorted(map(run.codes, "ab")), run.summary.exit_status) == ([[], ["claim-unbindable"]], 1)


def test_a_claim_that_is_pending_beside_its_released_volume_gets_it(restored, cluster, has, ns):
    volume = o.volume(ns, {"claimRef": {"namespace": ns, "name": "data", "uid": "old"}})
    has("persistentvolumes", volume)
    cluster.create(claim := o.claim(spec={"volumeName": ns}), ns)
    assert restored([volume, claim]).outcome("data") == "unchanged"
    assert "uid" not in cluster.get("persistentvolumes", "", ns)["spec"]["claimRef"]


@pytest.mark.parametrize(
    ("status", "path"),
    [
        ({"externalId": "b-1042"}, "/status/externalId"),
        ({"projectID": 7}, "/status/projectID"),
        ({"atProvider": {"arns": ["arn:aws:s3:::photos"]}}, "/status/atProvider/arns/0"),
        ({"id": 3}, "/status/id"),
        ({"serviceAccount": "robot@cloud.example"}, "/status/serviceAccount"),
        ({"currentKeyArn": "arn:key"}, "/status/currentKeyArn"),
        ({"phase": "Succeeded"}, "/status/phase"),
        ({"conditions": [{"type": "Ready", "id": "x"}], "observedGeneration": 4, "ready": "3/3"}, ""),
        ({"phase": "Running", "replicas": 3, "lastSyncTime": "2024-01-01T00:00:00Z", "name": "knob"}, ""),
    ],
    ids=str,
)
def test_facts_that_only_a_status_holds_are_named(transformed, status, path):
    objects = [o.widget("a.example", status=status)]
    told = [(code, path in text) for code, text in transformed(objects).result("knob").warnings]
    assert told == [("status-dropped", True)] * bool(path)
    asked = transformed(objects, restore_status={"includedResources": "widgets"})
    assert (asked.codes("knob"), asked.object("knob")["status"]) == ([], status)


@pytest.mark.parametrize("subresource", [True, False])
def test_update_brings_back_a_status_that_was_asked_for(backup_of, cluster, tmp_path, ns, subresource):
    group = f"{ns}.example"

    def restore(status, **options):
        backup = backup_of([o.crd(group, status=subresource), o.widget(group, status=status)], ns)
        return run_restore(backup, cluster, restore_status={"includedResources": "widgets"}, **options)

    def live_status():
        return cluster.get(f"widgets.{group}", ns, "knob")["status"]

    restore({"id": "live", "extra": "x"})
    assert (restore({"id": "saved"}).outcome("knob"), live_status()["id"]) == ("unchanged", "live")
    run = restore({"id": "saved"}, existing_resource_policy="update")
    assert (run.outcome("knob"), live_status()) == ("updated", {"id": "saved"})
    assert restore({"id": "saved"}, existing_resource_policy="update").outcome("knob") == "unchanged"
    undo = re.search(r"restow (restore .*)", "\n".join(run.summary.remarks))[1].split()
    assert invoke(*undo, "--kubeconfig", cluster.kubeconfig).returncode == 0
    assert live_status() == {"id": "live", "extra": "x"}


def test_a_misspelt_fail_on_is_refused_and_an_unknown_one_is_pointed_out(transformed):
    with pytest.raises(restow.RestowError, match="did you mean 'claim-empty'"):
        transformed([o.claim()], fail_on="claim-emty")
    assert [code for code, _ in transformed([o.claim()], fail_on="zebra").summary.warnings] == [
        "option-ignored"
    ]
    assert transformed([o.claim()], fail_on="claim-empty,any").summary.warnings == []
