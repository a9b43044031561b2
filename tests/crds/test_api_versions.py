"""Which API version a CRD goes through, and what moves on the way."""

import json
from base64 import b64encode

import pytest

from crds.definitions import (
    ANYTHING,
    accepts,
    copied,
    crd_of,
    create,
    schema_of,
    stored,
    uninstall,
    version_of,
    with_spec,
)
from restow.model.errors import ItemError
from restow_actions.crds.action import APPROVAL, convert
from restow_actions.crds.layout import V1, V1BETA1

BOTH = [V1, V1BETA1]
SOUND = with_spec({"type": "object", "properties": {"level": {"type": "integer"}}})
LOOSE = {"properties": {"spec": {"required": ["level"]}}}
DEFAULTED = with_spec({"type": "integer", "default": 1})
COLUMN = {"name": "Level", "type": "integer", "JSONPath": ".spec.level"}
SCALE = {"scale": {"specReplicasPath": ".spec.level", "statusReplicasPath": ".status.level"}}
WEBHOOK = {"strategy": "Webhook", "webhookClientConfig": {"service": {"namespace": "a", "name": "b"}}}
LAYOUTS = {
    "one version": {"version": "v1", "validation": {"openAPIV3Schema": SOUND}, "scope": None},
    "shared": {
        "versions": [version_of(None, "v2"), version_of(None)],
        "validation": {"openAPIV3Schema": SOUND},
        "subresources": {"status": {}, **SCALE},
        "additionalPrinterColumns": [COLUMN],
    },
    "per version": {
        "versions": [
            version_of(SOUND, subresources=SCALE, additionalPrinterColumns=[COLUMN]),
            version_of(ANYTHING, "v2", subresources={"status": {}}, deprecated=True),
        ]
    },
    "webhook": {"versions": [version_of(SOUND), version_of(ANYTHING, "v2")], "conversion": WEBHOOK},
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_both_directions_agree_with_the_servers_own_conversion(layout, old_cluster, ns):
    written = crd_of(f"{ns}.test", preserveUnknownFields=False, **layout)
    up = copied(written)
    assert convert(up) == []
    ours = stored(old_cluster, up)["spec"]
    assert create(old_cluster, written, query="")[0] == 201
    v1, beta = (
        old_cluster.call("GET", f"/apis/{version}/customresourcedefinitions/dials.{ns}.test")[1]
        for version in BOTH
    )
    uninstall(old_cluster, written)
    assert ours == v1["spec"]
    assert convert(v1, [V1BETA1]) == []
    assert (v1["apiVersion"], v1["spec"]) == (V1BETA1, beta["spec"])


@pytest.mark.parametrize("label", BOTH)
@pytest.mark.parametrize(
    ("schema", "flag"),
    [(None, {}), (LOOSE, {}), (SOUND, {"preserveUnknownFields": True})],
    ids=["no schema", "not structural", "preserving"],
)
def test_an_old_crd_in_v1s_layout_goes_through_v1beta1_as_it_is(label, schema, flag, old_cluster):
    column = {"name": "Level", "type": "integer", "jsonPath": ".spec.level"}
    versions = [version_of(schema, name, additionalPrinterColumns=[column]) for name in ("v1", "v2")]
    crd = crd_of("old.k8s.io", label, versions=versions, **flag)
    assert convert(crd, BOTH) == []
    reply = stored(old_cluster, crd)
    assert (reply["apiVersion"], reply["spec"]["preserveUnknownFields"]) == (V1BETA1, True)
    assert reply["spec"].get("validation", {}).get("openAPIV3Schema") == schema
    assert reply["spec"]["additionalPrinterColumns"] == [COLUMN]


@pytest.mark.parametrize("served", [[V1], BOTH])
def test_a_sound_v1_crd_is_left_alone_and_its_instances_are_not_read(served):
    crd = crd_of(api_version=V1, versions=[version_of(SOUND), version_of(DEFAULTED, "v2")])
    before = json.dumps(crd)
    assert convert(crd, served, instances=lambda: pytest.fail("the instances were read")) == []
    assert json.dumps(crd) == before


def test_a_crd_that_pruned_still_does_but_for_an_unserved_version_without_a_schema(cluster):
    crd = crd_of(
        preserveUnknownFields=False, versions=[version_of(SOUND), version_of(None, "v2", served=False)]
    )
    convert(crd)
    reply = stored(cluster, crd)
    assert [schema_of(reply, 0), schema_of(reply, 1)] == [SOUND, ANYTHING]


@pytest.mark.parametrize(
    "spec",
    [
        {"versions": [version_of(DEFAULTED)], "preserveUnknownFields": False},
        {"versions": [version_of(SOUND)], "conversion": WEBHOOK},
        {"versions": [version_of({**LOOSE, "x-kubernetes-preserve-unknown-fields": True})]},
    ],
    ids=["defaults", "preserving with a webhook", "extensions without structure"],
)
@pytest.mark.parametrize("served", [BOTH, [V1BETA1]], ids=["both", "beta"])
def test_what_v1beta1_returns_but_will_not_create_is_migrated(spec, served, old_cluster):
    crd = crd_of(**spec)
    assert not accepts(old_cluster, crd)
    convert(crd, served)
    assert stored(old_cluster, crd)["apiVersion"] == served[0]


def test_a_target_without_v1_costs_the_defaults():
    crd = crd_of(api_version=V1, versions=[version_of(DEFAULTED)])
    (notice,) = convert(crd, [V1BETA1])
    assert notice.message == "v1: dropped a default, which v1beta1 does not take, at .spec"
    assert crd["spec"]["preserveUnknownFields"] is False


@pytest.mark.parametrize(
    ("group", "given", "expected"),
    [
        ("a.k8s.io", None, "unapproved, restored from a backup"),
        ("kubernetes.io", "ask Ada", "unapproved, ask Ada"),
        ("a.k8s.io", "https://example.test/1", "https://example.test/1"),
        ("a.k8s.io", "unapproved", "unapproved"),
        ("a.x-k8s.io", None, None),
    ],
)
def test_a_protected_group_gets_the_approval_annotation(group, given, expected, cluster):
    crd = crd_of(group, V1, versions=[version_of(SOUND)])
    crd["metadata"]["annotations"] = given and {APPROVAL: given}
    assert [notice.code for notice in convert(crd)] == ["crd-unapproved"] * (given != expected)
    assert stored(cluster, crd)["metadata"].get("annotations", {}).get(APPROVAL) == expected


@pytest.mark.parametrize(("text", "is_kept"), [(b"\n", False), (b"-----BEGIN CERTIFICATE-----\n", True)])
def test_only_a_placeholder_for_the_webhooks_ca_is_dropped(text, is_kept):
    crd = crd_of(versions=[version_of(SOUND)], conversion=WEBHOOK)
    crd["spec"]["conversion"]["webhookClientConfig"]["caBundle"] = b64encode(text).decode()
    assert [notice.code for notice in convert(crd)] == ([] if is_kept else ["crd-ca-dropped"])
    assert ("caBundle" in crd["spec"]["conversion"]["webhook"]["clientConfig"]) == is_kept


def test_an_empty_set_of_subresources_survives_a_second_conversion():
    crd = crd_of(version="v1", subresources={})
    convert(crd, [V1BETA1])
    assert crd["spec"]["subresources"] == {}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "spec.versions is missing"),
        ({"versions": ["v1"]}, r"spec.versions\[0\] is malformed"),
        ({"versions": [version_of(["object"])]}, "a schema at the root is malformed"),
        ({"versions": [version_of(with_spec({"properties": ["a"]}))]}, "properties at .spec is malformed"),
        ({"versions": [version_of(with_spec({"anyOf": ["a"]}))]}, "a schema at .spec is malformed"),
    ],
)
def test_a_malformed_crd_is_refused_with_the_place_of_the_fault(spec, message):
    with pytest.raises(ItemError, match=message) as caught:
        convert(crd_of(**spec))
    assert caught.value.reason == "invalid-crd"
