"""The action as a whole, in the engine."""

import json

import pytest

FLOWCONTROL = "flowcontrol.apiserver.k8s.io"
OLD_BACKEND = {"backend": {"serviceName": "web", "servicePort": 80}}
NEW_BACKEND = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
SCALING = {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}


def thing(api_version, kind, metadata=(), **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "it", **dict(metadata)}, **fields}


def priority_level(version, **shares):
    spec = {"type": "Limited", "limited": {**shares, "limitResponse": {"type": "Reject"}}}
    return thing(f"{FLOWCONTROL}/{version}", "PriorityLevelConfiguration", spec=spec)


def managed(manager, api_version, fields):
    entry = {"manager": manager, "operation": "Update", "apiVersion": api_version}
    return {**entry, "fieldsType": "FieldsV1", "fieldsV1": fields}


@pytest.mark.parametrize(
    ("saved", "kind", "target", "written"),
    [
        ("extensions/v1beta1", "Ingress", "1.18", "extensions/v1beta1"),
        ("extensions/v1beta1", "Ingress", "1.22", "networking.k8s.io/v1"),
        ("networking.k8s.io/v1", "Ingress", "1.18", "networking.k8s.io/v1beta1"),
        ("extensions/v1beta1", "PodSecurityPolicy", "1.21", "policy/v1beta1"),
        ("batch/v1", "CronJob", "1.20", "batch/v1beta1"),
        ("batch/v2alpha1", "CronJob", "1.20", "batch/v1beta1"),
        ("autoscaling/v2beta1", "HorizontalPodAutoscaler", "1.25", "autoscaling/v2"),
        ("autoscaling/v2", "HorizontalPodAutoscaler", "1.21", "autoscaling/v2beta2"),
        (f"{FLOWCONTROL}/v1beta1", "PriorityLevelConfiguration", "1.26", f"{FLOWCONTROL}/v1beta3"),
        (f"{FLOWCONTROL}/v1", "PriorityLevelConfiguration", "1.25", f"{FLOWCONTROL}/v1beta2"),
    ],
)
def test_an_object_goes_to_the_best_version_that_the_target_serves(transformed, saved, kind, target, written):
    run = transformed([thing(saved, kind, spec={})], target_version=target)
    assert run.object("it")["apiVersion"] == written
    assert ("convert-api" in run.result("it").actions) == (saved != written)


def test_unknown_fields_survive(transformed):
    run = transformed([thing("extensions/v1beta1", "Ingress", spec={**OLD_BACKEND, "extra": 2**63 - 1})])
    assert run.object("it")["spec"] == {**NEW_BACKEND, "extra": 2**63 - 1}


def test_shares_are_renamed_on_the_way_to_an_intermediate_version(transformed):
    run = transformed([priority_level("v1beta1", assuredConcurrencyShares=7)], target_version="1.26")
    assert run.object("it")["spec"] == priority_level("v1beta3", nominalConcurrencyShares=7)["spec"]


def test_zero_shares_do_not_become_the_default_on_an_older_target(transformed):
    run = transformed([priority_level("v1", nominalConcurrencyShares=0)], target_version="1.25")
    assert run.object("it")["spec"]["limited"]["assuredConcurrencyShares"] == 1
    assert run.codes("it") == ["field-not-converted"]


@pytest.mark.parametrize(
    ("api_version", "kind", "replacement"),
    [
        ("policy/v1beta1", "PodSecurityPolicy", "Pod Security Admission"),
        ("extensions/v1beta1", "PodSecurityPolicy", "Pod Security Admission"),
        ("settings.k8s.io/v1alpha1", "PodPreset", "webhook"),
        ("resource.k8s.io/v1alpha2", "ResourceClaim", "current driver"),
    ],
)
def test_what_has_no_successor_is_skipped_with_a_warning(transformed, api_version, kind, replacement):
    run = transformed([thing(api_version, kind, spec={})])
    assert (run.outcome("it"), run.codes("it")) == ("skipped: api-removed", ["api-removed"])
    assert replacement in run.result("it").message


def test_a_kind_that_the_target_is_too_old_for_is_not_called_removed(restored, old_cluster):
    run = restored([thing("resource.k8s.io/v1", "ResourceClaim", spec={})], into=old_cluster)
    assert run.result("it").outcome == "failed"
    assert "api-removed" not in run.codes("it")


def test_an_unreadable_behavior_annotation_is_dropped_with_a_warning(transformed):
    annotations = {"annotations": {"autoscaling.alpha.kubernetes.io/behavior": "{"}}
    run = transformed([thing("autoscaling/v2beta1", "HorizontalPodAutoscaler", annotations, spec=SCALING)])
    assert (run.object("it")["spec"], run.codes("it")) == (SCALING, ["field-not-converted"])


def test_a_served_autoscaler_follows_its_targets_to_their_new_group(restored, cluster, ns):
    front = {"apiVersion": "extensions/v1beta1", "kind": "Ingress", "name": "front"}
    metrics = [{"type": "Object", "object": {"target": front, "metricName": "hits", "targetValue": "9"}}]
    annotations = {"annotations": {"autoscaling.alpha.kubernetes.io/metrics": json.dumps(metrics)}}
    spec = {**SCALING, "scaleTargetRef": {**SCALING["scaleTargetRef"], "apiVersion": "extensions/v1beta1"}}
    restored([thing("autoscaling/v1", "HorizontalPodAutoscaler", annotations, spec=spec)])
    live = cluster.get("horizontalpodautoscalers.autoscaling", ns, "it")["spec"]
    assert live["scaleTargetRef"] == SCALING["scaleTargetRef"]
    assert live["metrics"][0]["object"]["describedObject"]["apiVersion"] == "networking.k8s.io/v1"


def test_a_scale_target_without_a_group_gets_the_one_that_the_server_demands(restored):
    spec = {**SCALING, "scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    run = restored([thing("autoscaling/v1", "HorizontalPodAutoscaler", spec=spec)])
    assert (run.outcome("it"), run.codes("it")) == ("created", ["scale-target-completed"])


def test_a_reference_to_a_custom_kind_of_the_same_name_stays(transformed):
    spec = {
        **SCALING,
        "scaleTargetRef": {"apiVersion": "example.test/v1", "kind": "StatefulSet", "name": "db"},
    }
    run = transformed([thing("autoscaling/v2", "HorizontalPodAutoscaler", spec=spec)])
    assert run.object("it")["spec"] == spec


def test_a_restored_status_is_converted_too(restored, cluster, ns):
    current = {"type": "Resource", "resource": {"name": "cpu", "currentAverageValue": "5m"}}
    status = {"desiredReplicas": 1, "currentMetrics": [current]}
    autoscaler = thing("autoscaling/v2beta1", "HorizontalPodAutoscaler", spec=SCALING, status=status)
    restored([autoscaler], restore_status={"included_resources": ["*"]})
    [metric] = cluster.get("horizontalpodautoscalers.autoscaling", ns, "it")["status"]["currentMetrics"]
    assert metric["resource"] == {"name": "cpu", "current": {"averageValue": "5m"}}


@pytest.mark.parametrize(
    ("api_version", "spec"), [("extensions/v1beta1", OLD_BACKEND), ("networking.k8s.io/v1", NEW_BACKEND)]
)
def test_managers_keep_the_fields_that_they_wrote_in_removed_versions(
    restored, cluster, ns, api_version, spec
):
    entries = [
        managed("helm", "extensions/v1beta1", {"f:spec": {"f:backend": {".": {}, "f:serviceName": {}}}}),
        managed("helm", "networking.k8s.io/v1beta1", {"f:spec": {"f:backend": {"f:servicePort": {}}}}),
    ]
    restored([thing(api_version, "Ingress", {"managedFields": entries}, spec=spec)])
    live = cluster.get("ingresses.networking.k8s.io", ns, "it")["metadata"]["managedFields"]
    [entry] = [entry for entry in live if entry["manager"] == "helm"]
    assert entry["apiVersion"] == "networking.k8s.io/v1"
    assert entry["fieldsV1"] == {
        "f:spec": {"f:defaultBackend": {".": {}, "f:service": {"f:name": {}, "f:port": {}}}}
    }


def rule(groups, resources, **more):
    return {"apiGroups": groups, "resources": resources, "verbs": ["get"], **more}


@pytest.mark.parametrize(
    ("rules", "target", "warns"),
    [
        ([rule(["extensions"], ["ingresses/status"])], "1.34", True),
        ([rule(["extensions"], ["ingresses"])], "1.21", False),
        ([rule(["extensions", "apps"], ["deployments"])], "1.34", False),
        ([rule(["extensions"], ["deployments"]), rule(["apps"], ["*"])], "1.34", False),
        ([rule(["extensions"], ["podsecuritypolicies"])], "1.34", False),
        ([rule(["example.test"], ["ingresses"])], "1.34", False),
    ],
)
def test_a_role_that_grants_only_a_removed_group_is_reported_and_not_widened(
    transformed, rules, target, warns
):
    run = transformed([thing("rbac.authorization.k8s.io/v1", "Role", rules=rules)], target_version=target)
    assert run.codes("it") == ["rule-names-removed-api"] * warns
    assert run.object("it")["rules"] == rules


@pytest.mark.parametrize(
    ("versions", "warns"), [(["v1beta1"], True), (["v1beta1", "v1"], False), (["*"], False)]
)
def test_a_webhook_that_would_no_longer_be_called_is_reported(transformed, versions, warns):
    webhook = {"name": "check.example.test", "rules": [rule(["batch"], ["cronjobs"], apiVersions=versions)]}
    run = transformed(
        [thing("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhooks=[webhook])]
    )
    assert ("rule-names-removed-api" in run.codes("it")) == warns
