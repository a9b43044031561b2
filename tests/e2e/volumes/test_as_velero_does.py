"""What Velero has gained since 1.18.0, tried beside the real one."""

import os

import pytest
import yaml

from restow.kinds import CRDS
from support import objects as o
from support.clusters import eventually
from support.node import SHELL_IMAGE
from support.velero import NAMESPACE, PATIENCE, finish

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_a_pod_starts_on_a_volume_that_only_its_user_may_enter(velero, home):
    node, source = velero.node, f"{home}-source"
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = o.pod("db", {"image": SHELL_IMAGE, "volumes": volumes, "securityContext": {"runAsUser": 999}})
    pod["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    for each in (o.claim(spec={"storageClassName": "local"}), pod):
        node.create(each, source)
    eventually(lambda: node.is_ready(source, "db"), PATIENCE, pause=0.2)
    node.exec(source, "db", "echo rows >/data/table")
    folder = node.folder_of(source, "data")
    owner = (folder / "table").stat()
    os.chown(folder, owner.st_uid, owner.st_gid)
    folder.chmod(0o700)
    velero.back_up(source, source, defaultVolumesToFsBackup=True)
    node.kubectl("delete", "namespace", source, "--wait=false")

    finish(velero.start_restow(source, f"--namespace-mappings={source}:{home}", "--wait"))
    assert node.exec(home, "db", "stat -c '%a %u' /data; cat /data/table", "main") == "700 999\nrows\n"


def test_a_resource_policy_selects_what_it_does_in_velero(velero, home, tmp_path):
    def restored(namespace):
        found = (
            each
            for resource in ("configmaps", "secrets", "serviceaccounts")
            for each in node.list(resource, namespace)
        )
        return {each["metadata"]["name"] for each in found} - {"default", "kube-root-ca.crt"}

    node, source = velero.node, f"{home}-source"
    if "resourcePolicy" not in str(node.get(CRDS, "", "restores.velero.io")):
        pytest.skip("this Velero's Restore has no resourcePolicy")
    web, chosen = {"tier": "web"}, {"chosen": "yes"}
    maps = o.config_map("app"), o.config_map("app-old"), o.config_map("other", labels=chosen)
    secrets = o.obj("v1", "Secret", "web", labels=web), o.obj("v1", "Secret", "db", labels=chosen)
    for each in (*maps, *secrets, o.account("robot", labels=chosen)):
        node.create(each, source)
    velero.back_up(source, source)
    filters = [
        {"kinds": ["ConfigMap"], "names": ["app*"], "excludedNames": ["*-old"]},
        {"kinds": ["secrets"], "labelSelector": {"matchLabels": web}},
    ]
    policies = [
        {"namespaces": [f"{home}-*"], "resourceFilters": [{}]},
        {"namespaces": [source], "resourceFilters": filters},
    ]
    text = yaml.safe_dump({"version": "v1", "namespacedFilterPolicies": policies})
    node.create(o.config_map(home, data={"policy": text}), NAMESPACE)
    spec = {"resourcePolicy": {"kind": "configmap", "name": home}, "labelSelector": {"matchLabels": chosen}}

    velero.restore(source, namespaceMapping={source: f"{home}-velero"}, **spec)
    (options := tmp_path / "options.yaml").write_text(
        yaml.safe_dump(spec | {"namespaceMapping": {source: home}})
    )
    finish(velero.start_restow(source, "-f", options))
    assert restored(home) == restored(f"{home}-velero") == {"app", "web"}
