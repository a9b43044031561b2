"""Velero's real CRDs take the objects that restow writes elsewhere than to a cluster."""

import json

import pytest

import restow
from restow.velero.restore import restore_object
from support.objects import obj
from support.stores import unzipped
from support.volumes import Saved

pytestmark = pytest.mark.slow


@pytest.fixture
def faults(velero_programs, pytestconfig):
    return pytestconfig.pluginmanager.get_plugin("velero-crds").faults


@pytest.mark.parametrize(
    ("fields", "whole", "fault"),
    [
        ({"status": {"progres": {}}}, False, 'unknown field "status.progres"'),
        ({"status": {"warning": None}}, False, 'unknown field "status.warning"'),
        ({"status": {"phase": "Done"}}, False, "status.phase: Unsupported value"),
        ({"status": {"errors": "1"}}, False, "must be of type integer"),
        ({"spec": {"resourceModifier": {"kind": "configmap"}}}, True, "name: Required value"),
    ],
)
def test_the_check_finds_a_fault(faults, fields, whole, fault):
    assert fault in " ".join(faults(obj("velero.io/v1", "Restore", "one", **fields), whole))


def test_the_restore_that_a_plugin_is_given(faults):
    hook = {"exec": {"command": ["true"], "execTimeout": "1m", "waitTimeout": "2m", "waitForReady": True}}
    spec = restow.RestoreSpec(
        name="one",
        included_namespaces="shop",
        excluded_resources="secrets",
        include_cluster_resources=True,
        or_label_selectors="a=b or c",
        namespace_mapping="shop:copy",
        preserve_node_ports=True,
        restore_volumes=False,
        restore_status={"includedResources": ["pods"]},
        existing_resource_policy="update",
        hooks={"resources": [{"name": "warm", "labelSelector": "a=b", "postHooks": [hook]}]},
        item_operation_timeout="1h",
        uploader_config={"writeSparseFiles": True, "parallelFilesDownload": 2},
    )
    assert faults(restore_object(spec, "nightly")) == []


def test_the_backup_and_the_pod_volume_backups_of_a_published_copy(faults, tmp_path):
    saved = Saved("files", "shop")
    saved.record["spec"] |= {"node": "node", "repoIdentifier": ""}  # As in those that Velero writes.
    original = saved.write(tmp_path)
    restow.Store.open(tmp_path).publish(original, "copy", share_volume_data=True)
    folder = tmp_path / "backups/copy"
    [record] = unzipped((folder / "copy-podvolumebackups.json.gz").read_bytes())
    assert (faults(json.loads((folder / "velero-backup.json").read_text())), faults(record)) == ([], [])
