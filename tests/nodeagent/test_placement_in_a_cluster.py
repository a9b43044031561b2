"""Nodes without kubelets, in a control plane of their own: other tests count on there being none."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from nodeagent.samples import (
    HOST,
    ZONE,
    affinity,
    agent_config,
    claim,
    entry,
    install,
    location,
    need,
    node_agent,
    pod,
    set_status,
    started_with_veleros_kinds,
    storage_class,
    thing,
    volume,
)
from nodeagent.scheduling import NODES, OS, SPOT, random_case, scheduled, scheduler, trials
from restow import RestowError
from restow.util.documents import Document
from support.clusters import eventually
from support.runs import run_restore
from support.volumes import DOWNLOADS, Saved, Storage, repeating


@pytest.fixture(scope="module")
def cluster():
    for own in started_with_veleros_kinds():
        for name, (labels, spec) in NODES.items():
            labels = {HOST: name, OS: "linux"} | labels
            status = {"capacity": {"pods": "9999"}, "conditions": [{"type": "Ready", "status": "True"}]}
            own.create(thing("v1", "Node", name, {"labels": labels}, status=status))
            own.patch("nodes", "", name, {"spec": {"taints": None} | spec})  # It is born not ready.
        install(
            own, "", storage_class("ssd"), storage_class("hdd"), storage_class("late", "WaitForFirstConsumer")
        )
        yield own


@pytest.fixture
def velero(cluster, ns):
    """Installs a node agent whose pods run on the given nodes."""

    def installed(*objects, on=NODES, agent=None):
        install(cluster, ns, agent or node_agent(), *objects)
        for node in on:
            cluster.create(pod(f"agent-{node}", {"labels": {"role": "node-agent"}}, nodeName=node), ns)
            set_status(cluster, "pods", ns, f"agent-{node}", phase="Running")

    return installed


@pytest.fixture
def placement(cli, cluster, ns):
    where = (f"--kubeconfig={cluster.kubeconfig}", f"--velero-namespace={ns}")
    return lambda *flags: cli("placement", *where, "-ojson", *flags)


def reasons(report):
    [placement] = report["placements"]
    return {node["name"]: [reason["code"] for reason in node["reasons"]] for node in placement["nodes"]}


def test_each_node_that_does_not_qualify_has_its_reasons(velero, placement, ns):
    disk = volume(ns, "late", [need(ZONE, "In", "east")], claimRef={"namespace": "shop", "name": ns})
    velero(agent_config(entry(pool="fast")), disk, on=NODES.keys() - {"plain"})
    said = placement(f"--volume=shop/{ns}")
    assert said.status == 0
    assert reasons(said.json) == {
        "east-1": [],
        "east-2": ["selector"],
        "west-1": ["topology"],
        "plain": ["selector", "topology", "no-node-agent"],
        "spot": ["selector", "topology", "taint"],
        "tainted": ["taint"],
        "cordoned": ["topology", "cordoned"],
        "windows": ["os"],
    }


def test_it_exits_with_1_when_no_node_qualifies(velero, placement):
    velero(agent_config(entry("ssd", **{ZONE: "north"})))
    said = placement("--storage-class=ssd", "-otext")
    assert said.status == 1
    assert "Nodes that qualify: 0 of 8" in said.stdout
    assert f"east-1    the selector needs {ZONE} In [north] (it has 'east')" in said.stdout
    assert placement("--storage-class=late").status == 0
    assert placement().status == 1
    assert placement("--allow=no-node-qualifies").status == 0


def test_a_file_is_tried_in_place_of_the_clusters_own_settings(velero, placement, config):
    velero(agent_config(entry(pool="none")), on=["east-2"])
    said = placement("--storage-class=ssd", *config({"loadAffinity": [entry(pool="slow")]}))
    assert [name for name, codes in reasons(said.json).items() if not codes] == ["east-2"]


def test_names_that_the_cluster_lacks_are_warnings(velero, placement):
    velero(agent_config(entry("sdd", pool="fast"), priorityClassName="low"), on=["east-1"])
    said = placement("--storage-class=ssd")
    assert said.codes == ["node-agent-missing", "priority-class-missing", "storage-class-missing"]
    assert said.status == 0


def test_a_class_limits_its_movers_to_the_zones_that_it_serves(velero, placement, ns):
    zones = [{"matchLabelExpressions": [{"key": ZONE, "values": ["west"]}]}]
    velero(storage_class(ns, allowedTopologies=zones))
    said = placement(f"--storage-class={ns}")
    assert (reasons(said.json)["east-1"], reasons(said.json)["west-1"]) == (["topology"], [])
    assert said.codes == ["config-missing"]


def test_a_fast_clone_keeps_off_the_node_that_its_volume_is_attached_to(velero, placement, ns):
    clones = {"ssd": {"annotations": {"csi.vsphere.volume/fast-provisioning": "true"}}}
    spec = {"attacher": "disks.example", "nodeName": "east-1", "source": {"persistentVolumeName": ns}}
    attachment = thing("storage.k8s.io/v1", "VolumeAttachment", ns, spec=spec)
    velero(agent_config(backupPVC=clones), volume(ns, "ssd"), attachment)
    found = reasons(placement(f"--volume={ns}").json)
    assert (found["east-1"], found["east-2"]) == (["selector"], [])


def transfer(kind, name, phase="Accepted", **spec):
    accepted = f"{datetime.now(UTC) - timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    return thing(
        "velero.io/v2alpha1", kind, name, spec=spec, status={"phase": phase, "acceptedTimestamp": accepted}
    )


def test_a_waiting_mover_is_shown_with_its_pod_its_events_and_its_time(velero, placement, cluster, ns):
    moving = transfer("DataUpload", "moving", "InProgress")
    velero(transfer("DataDownload", "stuck"), moving, agent=node_agent("--data-mover-prepare-timeout", "3h"))
    made = cluster.create(pod("stuck", affinity=affinity([need(ZONE, "In", "north")])), ns)
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/8 nodes"}
    set_status(cluster, "pods", ns, "stuck", conditions=[condition])
    about = {"kind": "Pod", "namespace": ns, "name": "stuck", "uid": made["metadata"]["uid"]}
    for name, kind, uid in (
        ("own", "Warning", about["uid"]),
        ("calm", "Normal", about["uid"]),
        ("old", "Warning", "1"),
    ):
        fields = {
            "involvedObject": about | {"uid": uid},
            "type": kind,
            "reason": "FailedScheduling",
            "message": name,
        }
        cluster.create(thing("v1", "Event", name, **fields), ns)

    said = placement("--storage-class=ssd")
    [waiting] = said.json["waiting"]
    assert said.status == 1
    assert waiting["cause"]["code"] == "no-node-qualifies"
    assert f"{ZONE} In [north]" in waiting["cause"]["message"]
    assert waiting["pod"] == {"phase": "Pending", "node": None, "conditions": [condition]}
    assert waiting["events"] == [{"kind": "Pod", "reason": "FailedScheduling", "message": "own"}]
    assert 3600 < waiting["secondsLeft"] <= 7200
    assert "Condition: PodScheduled=False, Unschedulable, 0/8 nodes" in placement("-otext").stdout


def test_the_time_of_acceptance_is_found_where_velero_1_15_keeps_it(velero, placement):
    old = transfer("DataUpload", "old")
    old["metadata"]["annotations"] = {"velero.io/accepted-at": old["status"].pop("acceptedTimestamp")}
    velero(old, on=[])
    assert [each["secondsLeft"] for each in placement().json["waiting"]] == [0]


def test_a_request_for_another_vendors_mover_is_not_diagnosed(velero, placement):
    velero(*(transfer("DataUpload", mover, datamover=mover) for mover in ("velero", "other")), on=[])
    assert [each["name"] for each in placement().json["waiting"]] == ["velero"]


def test_each_way_of_waiting_has_its_cause(velero, placement, cluster, ns):
    both = affinity([need(OS, "NotIn", "windows"), need(OS, "In", "windows")])
    pods = {
        "affinity-contradicts": {"affinity": both},
        "claim-unbound": {},
        "image-pull": {"nodeName": "east-1"},
        "no-node-agent": {"nodeName": "plain"},
        "pod-failed": {"nodeName": "east-1"},
        "pod-starting": {"nodeName": "east-1"},
        "unscheduled": {},
    }
    downloads = [
        transfer("DataDownload", name, targetVolume={"namespace": ns, "pvc": f"for-{name}"})
        for name in ("claim-missing", "no-consumer")
    ]
    uploads = [transfer("DataUpload", name) for name in (*pods, "pod-missing")]
    claims = claim("claim-unbound", "ssd"), claim("for-no-consumer", "late")
    velero(*downloads, *uploads, *claims, *(pod(name, **spec) for name, spec in pods.items()), on=["east-1"])
    set_status(cluster, "pods", ns, "pod-failed", phase="Failed")
    container = {"name": "main", "state": {"waiting": {"reason": "ErrImageNeverPull"}}}
    set_status(cluster, "pods", ns, "image-pull", containerStatuses=[container])

    waiting = placement("--storage-class=ssd").json["waiting"]
    names = [each["metadata"]["name"] for each in downloads + uploads]
    assert {each["name"]: each["cause"]["code"] for each in waiting} == {name: name for name in names}
    assert {each["secondsLeft"] for each in waiting} == {0}


def moved_claim(ns, storage_class="ssd", **status):
    marks = {"annotations": {"velero.io/data-upload-name": "velero/upload"}}
    spec = {"sourceNamespace": ns, "sourcePVC": "data", "backupStorageLocation": "default"}
    status = {"phase": "Completed", "snapshotID": "k1"} | status
    upload = thing(
        "velero.io/v2alpha1", "DataUpload", "upload", {"namespace": "velero"}, spec=spec, status=status
    )
    return [claim("data", storage_class, marks), upload]


@pytest.fixture
def foreseen(restored, ns):
    """What a dry run that may go ahead says of the movers."""

    def run(objects, allow="", **options):
        options["allow"] = f"no-node-qualifies,precondition-missing,{allow}"  # There is no location.
        warnings = restored(objects, dry_run=True, velero_namespace=ns, **options).summary.warnings
        return [each.code for each in warnings if each.code in ("no-node-qualifies", "placement-unchecked")]

    return run


def test_a_restore_whose_movers_fit_no_node_writes_nothing(velero, restored, cluster, ns):
    velero(agent_config(entry("ssd", **{ZONE: "north"})))
    objects = [*moved_claim(ns), thing("v1", "ConfigMap", "first")]
    for dry_run in True, False:
        with pytest.raises(RestowError, match=rf"claim {ns}/data \(storage class ssd\).*In \[north\]"):
            restored(objects, velero_namespace=ns, dry_run=dry_run)
    assert not cluster.get("configmaps", ns, "first")


@pytest.mark.parametrize(
    ("mover", "is_velero_s"), [("velero-fs", True), ("velero-block", True), ("tapes.example", False)]
)
def test_each_of_velero_s_own_movers_is_checked_and_diagnosed(
    velero, foreseen, placement, ns, mover, is_velero_s
):
    velero(agent_config(entry("ssd", **{ZONE: "north"})), transfer("DataUpload", "stuck", datamover=mover))
    pvc, upload = moved_claim(ns)
    upload["spec"]["datamover"] = mover
    assert foreseen([pvc, upload]) == ["no-node-qualifies"] * is_velero_s
    assert len(placement("--storage-class=ssd").json["waiting"]) == is_velero_s


def test_a_target_without_a_node_agent_is_told_of_the_flag(restored, ns):
    with pytest.raises(RestowError, match="namespace elsewhere has no node agent: see --velero-namespace"):
        restored(moved_claim(ns), velero_namespace="elsewhere")


def ruling(storage_class):
    patch = {"operation": "replace", "path": "/spec/storageClassName", "value": storage_class}
    rule = {"conditions": {"groupResource": "persistentvolumeclaims"}, "patches": [patch]}
    return [Document(source="rules", text=json.dumps({"version": "v1", "resourceModifierRules": [rule]}))]


@pytest.fixture
def moved(velero, cluster, ns, tmp_path):
    """Really restores a claim of a class. No mover can fill an `ssd`."""

    def run(storage_class, rules):
        velero(agent_config(entry("ssd", pool="none")), location(), on=["east-1"])
        backup = Saved("moved", ns, storage_class=storage_class).write(tmp_path)
        with repeating(Storage(cluster, ns, [ns]).moved):
            return run_restore(backup, cluster, velero_namespace=ns, rules=rules, item_operation_timeout=60)

    return run


def test_a_rule_may_give_a_claim_a_class_whose_mover_has_a_node(moved, cluster, ns):
    run = moved("ssd", ruling("hdd"))
    assert run.outcome("data") == "created"
    assert [each["status"]["phase"] for each in cluster.list(DOWNLOADS, ns)] == ["Completed"]
    assert [each.code for each in run.summary.warnings] == ["node-agent-missing"]


def test_a_claim_fails_unwritten_if_a_rule_leaves_its_mover_no_node(moved, cluster, ns):
    assert moved("hdd", ruling("ssd")).outcome("data") == "failed: no-node-qualifies"
    assert (cluster.list("persistentvolumeclaims", ns), cluster.list(DOWNLOADS, ns)) == ([], [])


def test_rules_do_not_lift_the_refusal_if_no_class_has_a_node(velero, foreseen, ns):
    velero(on=[])
    assert foreseen(moved_claim(ns), rules=ruling("hdd")) == ["no-node-qualifies"]


def test_the_check_goes_by_the_class_that_a_claim_will_have(velero, foreseen, ns):
    velero(agent_config(entry("ssd", pool="none"), entry(pool="fast")))
    assert foreseen(moved_claim(ns, "old")) == []
    assert foreseen(moved_claim(ns, "old"), storage_class_mapping="old:ssd") == ["no-node-qualifies"]


def test_only_claims_that_a_mover_will_fill_are_checked(velero, foreseen, cluster, ns):
    velero(agent_config(entry(pool="none")))
    objects = [*moved_claim(ns), claim("empty", "ssd")]
    assert foreseen(objects) == ["no-node-qualifies"]
    assert foreseen(objects, excluded_names="data") == []
    assert foreseen(objects, restore_volumes=False) == []
    assert foreseen(objects, disabled_actions="check-placement") == []
    assert foreseen(objects, disabled_actions="volume-data") == []
    assert foreseen(moved_claim(ns, phase="Failed")) == []
    cluster.create(claim("data", "ssd"), ns)
    assert foreseen(objects) == []
    anew = {"allow": "delete-claims", "existing_resource_policies": "pvc:recreate"}
    assert foreseen(objects, **anew) == ["no-node-qualifies"]


def test_a_windows_volume_needs_an_agent_on_a_windows_node(velero, foreseen, ns):
    velero(on=["east-1"])
    assert foreseen(moved_claim(ns)) == []
    assert foreseen(moved_claim(ns, nodeOS="windows")) == ["no-node-qualifies"]


def test_settings_that_come_with_the_restore_are_checked_as_mapped(foreseen, ns):
    objects = [*moved_claim(ns), node_agent(), agent_config(entry(**{ZONE: "north"}))]
    assert foreseen(objects) == ["no-node-qualifies"]
    assert foreseen(objects, zone_mapping="north:east") == []


def test_settings_that_cannot_be_read_stop_no_restore(velero, foreseen, ns):
    velero(agent_config() | {"data": {"settings.json": "{"}})
    assert foreseen(moved_claim(ns)) == ["placement-unchecked"]


@pytest.mark.slow
def test_a_real_scheduler_agrees_on_random_selectors_and_topologies(velero, placement, cluster, ns, tmp_path):
    dice = random.Random(6)
    cases = {f"case-{number}": random_case(dice) for number in range(25)}
    entries = [entry(name, *expressions, **labels) for name, (labels, expressions, _) in cases.items()]
    velero(agent_config(*entries), agent=node_agent(tolerations=[SPOT, {"key": "db", "operator": "Exists"}]))
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    for name, (_, _, terms) in cases.items():
        late = storage_class(name, "WaitForFirstConsumer")
        install(cluster, ns, late, volume(name, name, *terms), claim(name, name, bound, volumeName=name))

    expected = {}
    for each in placement("--volume=case-*").json["placements"]:
        qualifies = {node["name"]: node["qualifies"] for node in each["nodes"]}
        for node, trial in trials(each["volume"], each["affinity"], *cases[each["volume"]][:2]):
            assert cluster.call("POST", f"/api/v1/namespaces/{ns}/pods", trial)[0] == 201
            expected[trial["metadata"]["name"]] = qualifies[node]
    with scheduler(cluster, tmp_path):
        assert eventually(lambda: scheduled(cluster, ns), seconds=300, pause=1) == expected
    assert len(expected) == len(cases) * len(NODES) * 2
    assert 0.1 < sum(expected.values()) / len(expected) < 0.9
