"""What becomes of a Restore object, from its creation to its deletion."""

import shutil

import pytest

from restow import RestoreSpec, RestowError
from restow.controller.reconciler import FINALIZER
from restow.controller.specs import spec_of
from restow.util.documents import Document
from restow.velero.options import ALLOW, POD_VOLUME_TIMEOUT
from support.clusters import eventually
from support.objects import workload
from support.services import put_backup, serving, thing
from support.stores import SETTINGS, unzipped

pytestmark = pytest.mark.e2e  # There, each status is checked against Velero's CRD.

# What Velero's client sends when nothing is asked for.
BLANKS = {"hooks": {}, "uploaderConfig": {}, "itemOperationTimeout": "0s", "includedNamespaces": ["*"]}
RULES = """
version: v1
resourceModifierRules:
- conditions: {groupResource: configmaps}
  patches: [{operation: replace, path: /data/a, value: patched}]
"""


def test_a_restore_object_brings_the_objects_back_and_completes(velero, controller, cluster, store, ns):
    put_backup(store, "b", [SETTINGS, thing("Secret", "left-out")], ns)
    velero.restore(
        "one", backupName="b", excludedResources=["secrets"], namespaceMapping={ns: f"{ns}-new"}, **BLANKS
    )
    status = velero.ended("one")

    assert status.pop("startTimestamp") <= status.pop("completionTimestamp")
    assert status == {
        "phase": "Completed",
        "progress": {"totalItems": 1, "itemsRestored": 1},
        "hookStatus": {},
    }
    restored = cluster.get("configmaps", f"{ns}-new", "settings")
    assert restored["metadata"]["labels"]["velero.io/restore-name"] == "one"
    listed = unzipped((store / "restores/one/restore-one-resource-list.json.gz").read_bytes())
    assert listed == {"v1/ConfigMap": [f"{ns}-new/settings(created)"]}


def test_failures_are_counted_as_in_the_result_files(velero, controller, store, ns):
    put_backup(store, "b", [SETTINGS, thing("Service", "broken", spec={"ports": [{"port": -1}]})], ns)
    velero.restore("partly", backupName="b")
    velero.restore("nothing", backupName="b", includedNamespaces=["absent"])

    status = velero.ended("partly")
    filed = unzipped((store / "restores/partly/restore-partly-results.gz").read_bytes())
    assert (status["phase"], status["errors"], len(filed["errors"]["namespaces"][ns])) == (
        "PartiallyFailed",
        1,
        1,
    )
    assert velero.ended("nothing")["phase"] == "Failed"
    assert "absent" in velero.status("nothing")["failureReason"]


def test_a_schedule_and_modifiers_come_from_the_store_and_the_cluster(velero, controller, cluster, store, ns):
    for day, phase in enumerate(("Completed", "Completed", "Failed"), 1):
        put_backup(store, f"b{day}", [SETTINGS], ns, schedule="nightly", day=day, phase=phase)
    cluster.create(thing("ConfigMap", "rules", data={"rules.yaml": RULES}), velero.namespace)
    velero.restore("one", scheduleName="nightly", resourceModifier={"kind": "ConfigMap", "name": "rules"})

    assert (velero.ended("one")["phase"], velero.status("one")["errors"]) == ("PartiallyFailed", 1)
    assert velero.get("one")["spec"]["backupName"] == "b2"
    assert cluster.get("configmaps", ns, "settings")["data"] == {"a": "patched"}


def test_backup_objects_choose_the_backup_and_its_store(tmp_path, velero, controlling, cluster, ns):
    for day in (1, 2):
        backup = put_backup(tmp_path / "far", f"b{day}", [SETTINGS], ns, schedule="nightly", day=day)
        if day == 1:  # Velero has not synced the other yet.
            velero.create(
                "Backup", "b1", {"storageLocation": "far"}, backup["metadata"], status=backup["status"]
            )
    completed = {"backupName": "b1", "scheduleName": "nightly", "itemOperationTimeout": "14400s"}
    stores = {"default": str(tmp_path / "store"), "far": str(tmp_path / "far")}
    with serving(tmp_path, cluster, stores=stores) as (service, _), controlling(service.address):
        velero.restore("by-schedule", scheduleName="nightly")
        velero.restore("by-name", backupName="b1")
        for name in ("by-schedule", "by-name"):
            assert velero.ended(name)["phase"] == "Completed"
            assert velero.get(name)["spec"] == completed


def test_a_failed_backup_object_makes_a_restore_incomplete_unless_allowed(velero, controller, store, ns):
    backup = put_backup(store, "b1", [SETTINGS], ns, schedule="nightly", day=1)
    labels = {"labels": backup["metadata"]["labels"]}
    velero.create("Backup", "b1", {}, labels, status=backup["status"])
    velero.create("Backup", "b2", {}, labels, status={"phase": "FailedValidation"})
    phases = {
        "": "PartiallyFailed",
        "claim-empty, newer-backups-failed": "Completed",
        "newer-backup-failed": "FailedValidation",
        "delete-claims": "FailedValidation",
    }
    for number, (words, phase) in enumerate(phases.items()):
        velero.create("Restore", f"r{number}", {"scheduleName": "nightly"}, {"annotations": {ALLOW: words}})
        assert velero.ended(f"r{number}")["phase"] == phase


def test_what_would_not_be_honoured_fails_validation_by_name(velero, controller, service, cluster, store, ns):
    put_backup(store, "b", [SETTINGS], ns)
    cluster.create(thing("ConfigMap", "bad", data={"r": RULES.replace("replace", "melt")}), velero.namespace)
    cases = {
        "futureField": {"futureField": False},
        "allow": {"allow": ["delete-namespaces"]},
        "futureKnob": {"uploaderConfig": {"futureKnob": 1}},
        "existingResourcePolicy": {"existingResourcePolicy": "recreate"},
        "includedResources": {"includedResources": ["nodes"]},
        "hooks.resources[0].postHooks[0].exec": {"hooks": {"resources": [{"postHooks": [{"exec": {}}]}]}},
        "either backupName or scheduleName": {"scheduleName": "nightly"},
        "has no backup 'absent'": {"backupName": "absent"},
        "resourceModifier": {"resourceModifier": {"kind": "ConfigMap", "name": "absent"}},
        "resourcePolicy": {"resourcePolicy": {"kind": "configmap", "name": "absent"}},
        "'50%' is not the name": {"backupName": "50%"},
        "a/b does not exist": {"resourceModifier": {"kind": "ConfigMap", "name": "a/b"}},
        "50% does not exist": {"resourceModifier": {"kind": "ConfigMap", "name": "50%"}},
        "hooks.resources[0]: only Pods": {"hooks": {"resources": [{"excludedResources": ["pods"]}]}},
        "hooks.resources[1]: only Pods": {"hooks": {"resources": [{}, {"includedResources": ["jobs"]}]}},
        "melt": {"resourceModifier": {"kind": "ConfigMap", "name": "bad"}},
    }
    for number, spec in enumerate(cases.values()):
        velero.restore(f"r{number}", **{"backupName": "b"} | spec)
    for number, words in enumerate(cases):
        status = velero.ended(f"r{number}")
        assert status["phase"] == "FailedValidation"
        assert words in "\n".join(status["validationErrors"])
        velero.delete(f"r{number}")
    assert list(service.restores()) == []
    eventually(lambda: not cluster.list("restores.velero.io", velero.namespace))


@pytest.mark.slow
def test_a_restore_takes_a_resource_policy_and_velero_s_default_rules(velero, controller, cluster, store, ns):
    put_backup(store, "b", [SETTINGS, thing("Secret", "left-out")], ns)
    policy = (
        f"{{version: v1, namespacedFilterPolicies: [{{namespaces: [{ns}], resourceFilters: [kinds: [cm]]}}]}}"
    )
    server = workload("Deployment", "velero", pod={"image": "velero"})
    server["spec"]["template"]["spec"]["containers"][0]["args"] = [
        "--default-resource-modifier-configmap=rules"
    ]
    for each in (
        server,
        thing("ConfigMap", "rules", data={"r": RULES}),
        thing("ConfigMap", "some", data={"p": policy}),
    ):
        cluster.create(each, velero.namespace)
    for name, skips, value in (("ruled", False, "patched"), ("plain", True, SETTINGS["data"]["a"])):
        fields = {
            "resourcePolicy": {"kind": "configmap", "name": "some"},
            "skipDefaultResourceModifier": skips,
        }
        velero.restore(name, backupName="b", namespaceMapping={ns: (home := f"{ns}-{name}")}, **fields)
        assert velero.ended(name)["phase"] == "Completed"
        assert cluster.get("configmaps", home, SETTINGS["metadata"]["name"])["data"]["a"] == value
        assert not cluster.get("secrets", home, "left-out")


def test_hooks_limits_and_the_uid_reach_the_engine(velero, controller, store, ns, monkeypatch):
    def note(backup, spec, **_):
        given.append(spec)
        raise RestowError("noted")

    given = []
    monkeypatch.setattr("restow.service.runner.prepare_restore", note)
    put_backup(store, "b", [SETTINGS], ns)
    fields = {
        "hooks": {
            "resources": [{"includedResources": ["po"], "postHooks": [{"exec": {"command": ["true"]}}]}]
        },
        "itemOperationTimeout": "1h30m0s",
        "uploaderConfig": {"writeSparseFiles": True, "parallelFilesDownload": 3},
    }
    annotated = {"annotations": {POD_VOLUME_TIMEOUT: "5m"}}
    uid = velero.create("Restore", "one", {"backupName": "b", **fields}, annotated)["metadata"]["uid"]
    velero.ended("one")

    ours = {"name": "one", "uid": uid, "velero_namespace": velero.namespace, "pod_volume_timeout": 300}
    assert given == [RestoreSpec(**fields, **ours)]


def test_every_fault_of_a_spec_is_told_at_once():
    metadata = {"name": "one", "namespace": "velero", "uid": "u"}
    with pytest.raises(RestowError) as caught:
        spec_of({"metadata": metadata, "spec": {"wait": True, "blank": {}, "restorePVs": "perhaps"}})
    assert [line.split(": ")[1] for line in str(caught.value).splitlines()] == [
        "give either backupName or scheduleName",
        "wait",
        "restorePVs",
    ]


def test_deleting_a_restore_cancels_it_and_frees_its_name(
    velero, controller, service, cluster, store, ns, obstacle
):
    velero.restore("one", backupName="held")
    velero.half_way("one")
    assert velero.get("one")["metadata"]["finalizers"] == [FINALIZER]
    velero.delete("one")
    eventually(lambda: not velero.get("one"))

    assert list(service.restores()) == []
    assert list(store.glob("restores/one/*")) == []
    assert cluster.list("resourcequotas", ns) == []

    obstacle.clear()
    velero.restore("one", backupName="held")
    assert velero.ended("one")["phase"] == "Completed"


def test_a_restore_can_be_deleted_after_its_store_was(velero, controller, service, store, ns):
    put_backup(store, "b", [SETTINGS], ns)
    velero.restore("one", backupName="b")
    velero.ended("one")
    shutil.rmtree(store)
    velero.delete("one")
    eventually(lambda: not velero.get("one"))
    assert list(service.restores()) == []


def test_a_restore_that_lost_its_finalizer_unseen_is_cancelled_too(velero, service, controlling, obstacle):
    with controlling(service.address):
        velero.restore("one", backupName="held")
        velero.half_way("one")
    velero.patch("one", {"metadata": {"finalizers": None}})
    velero.delete("one")
    assert service.get("one").cancel_requested is False
    with controlling(service.address):
        assert eventually(lambda: not list(service.restores()))


def test_somebody_elses_restore_of_that_name_is_left_alone(velero, controller, service, obstacle):
    service.start(RestoreSpec(name="one"), backup="held")
    velero.restore("one", backupName="held")
    assert "there is a restore 'one' already" in velero.ended("one")["validationErrors"][0]
    velero.delete("one")
    eventually(lambda: not velero.get("one"))
    assert service.get("one").cancel_requested is False


def test_a_restore_that_the_service_does_not_know_is_failed_and_never_run_twice(velero, controller, service):
    velero.create("Restore", "one", {"backupName": "b"}, status={"phase": "InProgress"})
    assert "does not know this restore" in velero.ended("one")["failureReason"]
    assert list(service.restores()) == []


def test_the_controllers_profile_applies_to_every_restore(velero, service, controlling, cluster, store, ns):
    text = "{apiVersion: restow.io/v1, kind: Profile, resources: {configmaps: {drop: {fields: data/a}}}}"
    put_backup(store, "b", [thing("ConfigMap", "settings", data={"a": "1", "b": "2"})], ns)
    with controlling(service.address, defaults=RestoreSpec(profiles=[Document(source="own", text=text)])):
        velero.restore("one", backupName="b")
        assert velero.ended("one")["phase"] == "Completed"
    assert cluster.get("configmaps", ns, "settings")["data"] == {"b": "2"}
