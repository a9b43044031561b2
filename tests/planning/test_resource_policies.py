"""Velero's resource policy: filters by namespace and kind."""

import pytest
import yaml

import restow
from support import objects as o

BACKUP = [
    *(o.namespace(name) for name in ("shop", "shop-eu", "blog")),
    o.config_map("settings", labels={"tier": "web"}),
    o.config_map("settings-old"),
    o.config_map("prices", namespace="shop-eu", labels={"tier": "db"}),
    o.config_map("posts", namespace="blog"),
    o.account("robot"),
    o.claim("data", {"volumeName": "disk", "storageClassName": "fast"}),
    o.volume("disk", {"claimRef": {"namespace": "shop", "name": "data"}}),
    o.storage_class("fast"),
    o.storage_class("slow"),
]
WEB, DB = ({"matchLabels": {"tier": tier}} for tier in ("web", "db"))


def policy(namespaces, *filters):
    return {"namespaces": namespaces.split(), "resourceFilters": list(filters)}


def within(*policies):
    return {"namespacedFilterPolicies": list(policies)}


def cluster_wide(*filters):
    return {"clusterScopedFilterPolicy": {"resourceFilters": list(filters)}}


@pytest.mark.parametrize(
    ("options", "left_out"),
    [
        (within(policy("shop", {"kinds": ["ConfigMap"]})), "robot data"),
        (
            within(policy("shop", {"kinds": ["cm"], "names": ["set*"], "excludedNames": ["*-old"]}, {})),
            "settings-old",
        ),
        (
            within(policy("shop*", {"kinds": ["*"], "orLabelSelectors": [WEB, DB, {}]})),
            "settings-old robot data",
        ),
        (within(policy("shop", {"labelSelector": WEB}, {"kinds": ["ServiceAccount"]})), "settings-old data"),
        # The very name wins over a glob, and otherwise the first glob does.
        (within(policy("s*", {"kinds": ["sa"]}), policy("shop", {}), policy("sh*", {})), "prices"),
        (within(policy("shop", {})) | {"labelSelector": DB}, "posts blog slow"),
        (within(policy("shop", {"kinds": ["cm", "sa", "pvc"]})) | {"excludedResources": ["sa"]}, "robot"),
        (cluster_wide({"kinds": ["StorageClass"], "names": ["fast"]}), "slow"),
        (cluster_wide({"kinds": ["sc"], "names": ["slow"]}), ""),  # The PVC needs its class.
        (cluster_wide({"kinds": ["sc"], "excludedNames": ["fast"]}), "fast"),
    ],
)
def test_a_policy_selects_as_in_velero(transformed, options, left_out):
    run = transformed(BACKUP, **options)
    assert {each.name for each in run.results if each.outcome == "excluded"} == {*left_out.split()}


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        (within(policy("shpo", {"kinds": ["cm"]})), "shop"),
        (within(policy("shop", {"kinds": ["ConfigMpa"]})), "configmaps"),
        (within(policy("shop", {"kinds": ["cm"], "excludedNames": ["setings-old"]})), "settings-old"),
    ],
)
def test_a_typo_stops_the_run(transformed, options, meant):
    with pytest.raises(restow.RestowError, match=f"did you mean '{meant}'"):
        transformed(BACKUP, **options)


def test_two_spellings_of_a_kind_are_refused(transformed):
    with pytest.raises(restow.RestowError, match="two filters for configmaps"):
        transformed(BACKUP, **within(policy("shop", {"kinds": ["cm"]}, {"kinds": ["ConfigMap"]})))


@pytest.fixture
def spec_with(tmp_path):
    """Reads a Restore that names a policy, and that policy's ConfigMap, from one file."""

    def read(fields):
        named = {"resourcePolicy": {"kind": "configmap", "name": "some"}}
        config_map = o.config_map("some", data={"policy.yaml": yaml.safe_dump({"version": "v1"} | fields)})
        restore = o.obj("velero.io/v1", "Restore", "one", spec=named)
        (path := tmp_path / "restore.yaml").write_text(yaml.safe_dump_all([restore, config_map]))
        return restow.read_spec(path)

    return read


def test_a_restore_s_policy_may_be_in_the_same_file(spec_with, transformed):
    spec = spec_with(within(policy("shop", {"kinds": ["pvc", "cm"]})) | {"volumePolicies": []})
    assert transformed(BACKUP, **spec.model_dump(exclude_unset=True)).outcome("robot") == "excluded: policy"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": "v2"}, "version"),
        ({"volumePolicies": [{"action": {"type": "skip"}}]}, "volumePolicies: only a backup takes that"),
        ({"namespacedFilterPolicy": []}, "did you mean 'namespacedFilterPolicies'"),
        (within(policy("", {})), "namespaces is empty"),
        (within(policy("shop")), "resourceFilters is empty"),
        (within(policy("shop", {}), policy("shop", {})), "the namespace 'shop' is given twice"),
        (within(policy("shop", {}, {"kinds": ["*"]})), r"the kind '\*' is given twice"),
        (within(policy("shop", {"names": ["a"]})), "names and excludedNames need kinds"),
        (within(policy("shop", {"labelSelector": WEB, "orLabelSelectors": [DB]})), "not both"),
        (cluster_wide({"labelSelector": WEB}), "must name its kinds"),
    ],
)
def test_what_velero_refuses_is_refused(spec_with, fields, cause):
    with pytest.raises(restow.RestowError, match=cause):
        spec_with(fields)


def test_a_policy_that_is_nowhere_is_not_passed_over(transformed):
    with pytest.raises(restow.RestowError, match=r"resourcePolicy: .*some is not in the file or the target"):
        transformed(BACKUP, resource_policy={"name": "some"})
