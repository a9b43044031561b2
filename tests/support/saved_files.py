"""A store whose backups have real kopia data of our own, for restores on the test node."""

import restow
from support import objects as o
from support.node_settings import SHELL_IMAGE
from support.repositories import OWN_PASSWORD, edit, fill, mounted, tree, unpack_sample, write_volumes
from support.runs import Run

CLAIMS = "persistentvolumeclaims"
CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "runAsUser": 999,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def container(mounts, **fields):
    mounted = [{"name": name, "mountPath": f"/{name}"} for name in mounts]
    return {"name": "main", "image": SHELL_IMAGE, "volumeMounts": mounted, **fields}


class SavedFiles:
    """`monday` and `tuesday` are the trees that the snapshots of those names hold."""

    def __init__(self, folder):
        self.store, self.password_file = folder / "store", folder / "password"
        self.snapshots = unpack_sample("files", self.store)
        self.password_file.write_text(OWN_PASSWORD)
        self.monday = tree(fill(folder / "files"), whole_seconds=True)
        self.tuesday = tree(edit(folder / "files"), whole_seconds=True)

    def stateful_set(
        self, name, days=("monday",), storage_class="local", size="1Gi", scratch=False, others=(), **pod
    ):
        """Writes a backup of the StatefulSet `db`, with one Pod for each day, and returns its name."""
        wants = {"storageClassName": storage_class, "resources": {"requests": {"storage": size}}}
        template = {"metadata": {"name": "data"}, "spec": o.claim(spec=wants)["spec"]}
        pod["containers"] = [container(["data", "cache"] if scratch else ["data"], **pod.pop("main", {}))]
        pod |= {"volumes": [{"name": "cache", "emptyDir": {}}], "terminationGracePeriodSeconds": 1}
        spec = {"replicas": len(days), "volumeClaimTemplates": [template], "podManagementPolicy": "Parallel"}
        controller = o.workload("StatefulSet", "db", spec, pod)
        objects, records = [controller, *others], []
        for number, day in enumerate(days):
            own, claim = f"db-{number}", f"data-db-{number}"
            volumes = [*pod["volumes"], {"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
            if scratch:
                controller["spec"]["updateStrategy"] = {"type": "OnDelete"}  # The Pod has no revision.
                records += mounted("kopia", self.snapshots["notes"], own, "cache", "")[1]
            owned = {"labels": {"app": "db"}, "ownerReferences": o.owned_by(controller)}
            objects += [o.pod(own, pod | {"volumes": volumes}, **owned), o.claim(claim, wants)]
            records += mounted("kopia", self.snapshots[day], own, "data", claim)[1]
        write_volumes(self.store, name, (objects, records))
        return name

    def restore(self, node, backup, namespace, options=None, **spec):
        defaults = {"name": namespace, "helper_image": SHELL_IMAGE, "resource_timeout": 120}
        spec = restow.RestoreSpec(namespace_mapping={"shop": namespace}, **defaults | spec)
        keywords = {"password": OWN_PASSWORD, "connection": restow.Connection(kubeconfig=node.kubeconfig)}
        return Run(restow.restore(self.backup(backup), spec, **keywords | (options or {})))

    def backup(self, name):
        return restow.Store.open(self.store).backup(name)

    def flags(self, node, backup):
        """Returns the flags with which a command finds the backup, its password and the node."""
        return (
            *("--store", self.store, "--from-backup", backup, "--repo-password-file", self.password_file),
            *("--helper-image", SHELL_IMAGE, "--kubeconfig", node.kubeconfig, "--yes"),
        )


def helpers_in(node, namespace):
    return [
        pod for pod in node.list("pods", namespace) if "restow.io/helper" in pod["metadata"].get("labels", ())
    ]
