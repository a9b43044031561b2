"""The action within the engine, and what it does with the backup's instances and the held metadata."""

import pytest

from crds.definitions import copied, crd_of, create, schema_of, uninstall, version_of, with_spec
from restow_actions.crds.action import convert
from restow_actions.crds.layout import V1, V1BETA1, follow_version

TAGS = {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"}
DESCRIBED = with_spec({"type": "object", "properties": {"since": {"type": "string"}, "tags": TAGS}})


def dial(group, **spec):
    return {"apiVersion": f"{group}/v1", "kind": "Dial", "metadata": {"name": "one"}, "spec": spec}


@pytest.mark.parametrize(("target", "expected"), [("1.15", V1BETA1), ("1.21", V1BETA1), ("1.22", V1)])
def test_the_targets_version_decides_the_api(target, expected, transformed):
    run = transformed([crd_of(version="v1")], target_version=target)
    assert run.object("dials.example.test")["apiVersion"] == expected


def test_an_instance_keeps_the_nulls_and_duplicates_that_an_old_server_let_in(restored, cluster, ns):
    group = f"{ns}.test"
    instance = dial(group, since=None, tags=["a", "a"], more={"serial": 2**53 + 1})
    run = restored([crd_of(group, scope="Namespaced", versions=[version_of(DESCRIBED)]), instance])
    assert cluster.get(f"dials.{group}", ns, "one")["spec"] == instance["spec"]
    assert [warning.message for warning in run.result(f"dials.{group}").warnings] == [
        "v1: dropped x-kubernetes-list-type, since the backup holds duplicates, at .spec.tags",
        "v1: null is allowed, since the backup holds one, at .spec.since",
    ]


def test_instances_that_fit_loosen_nothing():
    crd = crd_of(versions=[version_of(DESCRIBED)])
    assert convert(crd, instances=lambda: [dial("example.test", since="now", tags=["a", "b"])]) == []
    assert schema_of(crd)["properties"]["spec"]["properties"] == DESCRIBED["properties"]["spec"]["properties"]


def test_managers_own_what_they_would_have_through_the_other_version(old_cluster, ns):
    webhook = {"strategy": "Webhook", "webhookClientConfig": {"service": {"namespace": "a", "name": "b"}}}
    validation = {"openAPIV3Schema": DESCRIBED}
    beta = crd_of(f"{ns}.test", version="v1", validation=validation, conversion=webhook)
    beta["spec"]["preserveUnknownFields"] = False
    v1 = copied(beta)
    convert(v1)
    by_beta, by_v1 = (create(old_cluster, crd)[1]["metadata"]["managedFields"] for crd in (beta, v1))

    (up,) = follow_version(copied(by_beta), v1)
    assert up["apiVersion"] == V1
    assert outline(up) == outline(by_v1[0])
    (down,) = follow_version(copied(by_v1), beta)
    assert down["apiVersion"] == V1BETA1
    assert outline(down) == outline(by_beta[0]) - {"f:preserveUnknownFields"}


def outline(entry):
    spec = entry["fieldsV1"]["f:spec"]
    return {*spec, *spec["f:conversion"]} - {"."}


def test_a_manager_that_wrote_through_both_versions_gets_one_entry():
    def entry(version, field):
        return {
            "manager": "a",
            "operation": "Update",
            "apiVersion": version,
            "fieldsV1": {"f:spec": {field: {}}},
        }

    entries = [entry(V1BETA1, "f:validation"), entry(V1, "f:scope")]
    (merged,) = follow_version(entries, crd_of(api_version=V1))
    assert merged["fieldsV1"] == {"f:spec": {"f:versions": {}, "f:scope": {}}}


def test_managers_of_the_removed_version_survive_a_restore(restored, cluster, ns):
    crd = crd_of(f"{ns}.test", version="v1")
    fields = {"fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:version": {}}}}
    crd["metadata"]["managedFields"] = [
        {"manager": "helm", "operation": "Update", "apiVersion": V1BETA1, **fields}
    ]
    restored([crd])
    live = cluster.get("customresourcedefinitions.apiextensions.k8s.io", "", f"dials.{ns}.test")
    uninstall(cluster, crd)
    owned = {entry["manager"]: entry["fieldsV1"] for entry in live["metadata"]["managedFields"]}
    assert owned["helm"] == {"f:spec": {"f:versions": {}}}
