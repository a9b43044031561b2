"""The test node's storage classes, and the provisioner that gives their claims local volumes.

- `local`, the default, makes a volume at once on the first node, and does not enforce its size.
- `lazy` waits for the first consumer, and makes the volume on its node.
- `tight` makes a volume at once on the first node, in memory, that holds no more than the PVC requests.
"""

import os
import shutil

from restow.kinds.quantities import parse_quantity
from support.node_sandbox import ROOT_ID
from support.node_settings import NAME
from support.objects import obj, storage_class

PROVISIONER = "restow.test/local"
STORAGE_CLASS, LAZY_CLASS, TIGHT_CLASS = "local", "lazy", "tight"


def storage_classes():
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    return [
        storage_class(STORAGE_CLASS, provisioner=PROVISIONER, annotations=default),
        storage_class(LAZY_CLASS, provisioner=PROVISIONER, volumeBindingMode="WaitForFirstConsumer"),
        storage_class(TIGHT_CLASS, provisioner=PROVISIONER),
    ]


class Provisioner:
    """Each volume is a folder. One of TIGHT_CLASS has a tmpfs on it, which only the sandbox sees."""

    def __init__(self, cluster, sandbox):
        self._cluster, self._sandbox, self._folder = cluster, sandbox, sandbox.folder / "volumes"

    def reconcile(self):
        for claim in self._cluster.list("persistentvolumeclaims"):
            path = self._folder / f"pvc-{claim['metadata']['uid']}"
            if _wants_an_empty_volume(claim) and not path.exists():
                self._provision(claim, path)
        for volume in self._cluster.list("persistentvolumes"):
            path = self._folder / volume["metadata"]["name"]
            state = volume["status"].get("phase"), volume["spec"]["persistentVolumeReclaimPolicy"]
            if state == ("Released", "Delete") and path.is_dir():
                self._reclaim(path)

    def _provision(self, claim, path):
        path.mkdir()
        path.chmod(0o777)
        os.chown(path, ROOT_ID, ROOT_ID)
        if claim["spec"]["storageClassName"] == TIGHT_CLASS:
            size = int(parse_quantity(claim["spec"]["resources"]["requests"]["storage"]))
            self._sandbox.shell(f"mount -t tmpfs -o size={size},mode=777 tmpfs {path}")
        of_class = self._cluster.get("storageclasses.storage.k8s.io", "", claim["spec"]["storageClassName"])
        self._cluster.create(_local_volume(claim, path, (of_class or {}).get("reclaimPolicy", "Delete")))

    def _reclaim(self, path):
        if self._sandbox.seen_from_here(path).stat().st_dev != path.stat().st_dev:
            self._sandbox.shell(f"umount --lazy {path}")
        shutil.rmtree(path, ignore_errors=True)
        self._cluster.call("DELETE", self._cluster.path("persistentvolumes", "", path.name))


def _wants_an_empty_volume(claim):
    """With WaitForFirstConsumer, Kubernetes names the provisioner only once a node is selected."""
    asked = claim["metadata"].get("annotations", {}).get("volume.kubernetes.io/storage-provisioner")
    return asked == PROVISIONER and not claim["spec"].keys() & {"volumeName", "selector", "dataSource"}


def _local_volume(claim, path, policy):
    node = claim["metadata"]["annotations"].get("volume.kubernetes.io/selected-node", NAME)
    there = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    spec = {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "storageClassName": claim["spec"]["storageClassName"],
        "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
        "persistentVolumeReclaimPolicy": policy,
        "local": {"path": str(path)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [there]}]}},
    }
    annotations = {"pv.kubernetes.io/provisioned-by": PROVISIONER}
    return obj("v1", "PersistentVolume", path.name, annotations=annotations, spec=spec)
