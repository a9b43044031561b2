"""The rules that Velero's server applies to each restore that has none of its own."""

import pytest

from restow.util.documents import Document
from support import objects as o

RULES = """
version: v1
resourceModifierRules:
- conditions: {groupResource: configmaps}
  patches: [{operation: replace, path: /data/by, value: %s}]
"""


@pytest.fixture
def velero(cluster, ns):
    server = o.workload("Deployment", "release-velero")
    flag = ["server", "--default-resource-modifier-configmap", "house"]
    server["spec"]["template"]["spec"]["containers"][0]["args"] = flag
    return cluster.create(server, f"{ns}-velero")["metadata"]["namespace"]


@pytest.mark.parametrize(
    ("options", "by"),
    [
        ({}, "default"),
        ({"skip_default_resource_modifier": True}, "backup"),
        ({"rules": [Document(source="own", text=RULES % "own")]}, "own"),
    ],
)
def test_they_apply_unless_the_restore_declines_or_has_its_own(restored, cluster, ns, velero, options, by):
    cluster.create(o.config_map("house", data={"rules": RULES % "default"}), velero)
    run = restored([o.config_map("it", data={"by": "backup"})], velero_namespace=velero, **options)
    assert cluster.get("configmaps", ns, "it")["data"] == {"by": by}
    assert (f"{velero}/house" in run.summary.preview.target.get("Rules", "")) == (by == "default")


def test_a_restore_says_if_they_do_not_exist(restored, velero):
    run = restored([o.config_map("it")], velero_namespace=velero)
    assert (run.outcome("it"), [code for code, _ in run.summary.warnings]) == ("created", ["config-missing"])
