"""Kubernetes 1.35 and 1.36, as the source of k8s.io/api has them. No server has confirmed these."""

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
