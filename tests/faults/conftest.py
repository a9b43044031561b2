import json
import re

import pytest

from support import objects as o
from support.backups import write_backup
from support.runs import run_restore

RESOURCES = (
    "configmaps",
    "secrets",
    "serviceaccounts",
    "services",
    "deployments.apps",
    "replicasets.apps",
    "widgets.faults.example",
)
ASSIGNED = ("uid", "resourceVersion", "creationTimestamp", "generation", "time", "clusterIP", "clusterIPs")


class Drill:
    """One backup, and what a clean restore of it leaves in a namespace."""

    def __init__(self, folder, cluster):
        self.objects = [o.crd("faults.example"), o.namespace("shop")]
        for name in ("a", "b", "c", "d"):
            owner = o.workload(name=name)
            child = o.workload("ReplicaSet", f"{name}-1", ownerReferences=o.owned_by(owner))
            plain = (
                o.config_map(name),
                o.secret(name),
                o.account(name),
                o.service(name),
                o.widget("faults.example", name),
            )
            self.objects += [owner, child, *plain]
        self.backup, self.cluster = write_backup(folder / "drill.tar.gz", self.objects), cluster
        self.restore(cluster, "faults-clean")
        self.clean = self.state("faults-clean")
        assert [len(found) for found in self.clean] == [4] * len(RESOURCES)

    def restore(self, through, namespace, **options):
        return run_restore(
            self.backup, through, name="drill", namespace_mapping={"shop": namespace}, **options
        )

    def arguments(self, through, namespace):
        return [
            "restore",
            self.backup,
            "--kubeconfig",
            through.kubeconfig,
            "--name=drill",
            f"--namespace-mappings=shop:{namespace}",
        ]

    def state(self, namespace):
        """Owners appear by name, and only if their UID is the live one."""
        found = [self.cluster.list(resource, namespace) for resource in RESOURCES]
        text = json.dumps(found).replace(f'"{namespace}"', '"NS"')
        for live in (live for objects in found for live in objects):
            text = text.replace(live["metadata"]["uid"], live["metadata"]["name"])
        assert not re.search(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}", text), "a stale UID"
        return json.loads(
            text, object_hook=lambda value: {k: v for k, v in value.items() if k not in ASSIGNED}
        )


@pytest.fixture(scope="session")
def drill(tmp_path_factory, cluster):
    return Drill(tmp_path_factory.mktemp("drill"), cluster)
