"""Kubernetes 1.35 to 1.37, as the source of k8s.io/api has them. No server has confirmed these."""

import pytest

from restow.api.runs import DEFAULT_VERSION
from restow.sdk.testing import run_action
from restow_actions.convert.action import ConvertApi
from restow_actions.convert.versions import best_version, convert
from support.objects import obj

ADMISSION = "admissionregistration.k8s.io"


def test_the_default_target_is_one_that_can_be_rehearsed():
    assert DEFAULT_VERSION == "1.34"


@pytest.mark.parametrize("version", ["v1alpha1", "v1beta1"])
@pytest.mark.parametrize("kind", ["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"])
def test_mutating_policies_are_served_from_1_36(kind, version):
    policy = obj(f"{ADMISSION}/{version}", kind, "it", spec={})
    assert run_action(ConvertApi(), policy, target_version="1.35").warnings == ["not-served"]
    run = run_action(ConvertApi(), policy, target_version="1.36")
    assert (run.body["apiVersion"], run.warnings) == (f"{ADMISSION}/v1", [])


def test_a_migration_loses_the_fields_that_its_beta_lacks():
    spec = {"resource": {"group": "apps", "version": "v1", "resource": "deployments"}, "continueToken": "x"}
    migration = obj("storagemigration.k8s.io/v1alpha1", "StorageVersionMigration", "it", spec=spec)
    version = best_version(migration["apiVersion"], migration["kind"], lambda api, _: api.endswith("v1beta1"))
    convert(migration, version, pytest.fail)
    assert migration["spec"] == {"resource": {"group": "apps", "resource": "deployments"}}


@pytest.mark.parametrize(
    ("field", "release", "outcome"),
    [
        ("deviceClassName", "1.34", "written"),
        ("deviceClassName", "1.35", "failed"),
        ("driver", "1.35", "written"),
    ],
)
def test_a_taint_never_spreads_to_more_devices(field, release, outcome):
    rule = obj("resource.k8s.io/v1alpha3", "DeviceTaintRule", "it", spec={"deviceSelector": {field: "gpu"}})
    assert run_action(ConvertApi(), rule, target_version=release).result.outcome == outcome


@pytest.mark.parametrize(
    ("group", "kind", "beta"),
    [
        ("certificates.k8s.io", "ClusterTrustBundle", "v1beta1"),
        ("certificates.k8s.io", "PodCertificateRequest", "v1beta1"),
        ("resource.k8s.io", "DeviceTaintRule", "v1beta2"),
        ("storagemigration.k8s.io", "StorageVersionMigration", "v1beta1"),
    ],
)
def test_four_kinds_are_served_from_1_37(group, kind, beta):
    assert run_action(ConvertApi(), obj(f"{group}/v1", kind, "it"), target_version="1.36").warnings == [
        "not-served"
    ]
    for version in ("v1", beta):
        run = run_action(ConvertApi(), obj(f"{group}/{version}", kind, "it"), target_version="1.37")
        assert (run.body["apiVersion"], run.warnings) == (f"{group}/v1", [])


def test_a_kubelet_s_request_for_a_pod_s_certificate_stays_behind(transformed):
    request = obj("certificates.k8s.io/v1", "PodCertificateRequest", "it", spec={"podUID": "old"})
    assert transformed([request], target_version="1.37").outcome("it") == "skipped: source-cluster"


@pytest.mark.parametrize(("release", "code"), [("1.37", "not-served"), ("1.38", "api-unknown")])
def test_past_the_table_it_is_unknown_what_is_served(transformed, release, code):
    later = obj("lifecycle.k8s.io/v1", "EvictionRequest", "later")
    gone = obj("batch/v1beta1", "CronJob", "gone", spec={})
    run = transformed([later, gone], target_version=release, disabled_actions="convert-api")
    assert (run.codes("later"), run.codes("gone")) == ([code], ["not-served"])
    is_past = code == "api-unknown"
    assert ("is unknown whether Kubernetes 1.38 serves" in run.result("later").warnings[0].message) == is_past
    assert any("table of APIs ends at 1.37" in remark for remark in run.summary.remarks) == is_past
