"""Runs drills, and tells whether a cluster is the same afterwards."""

import restow
from support.runs import Run

_OF_A_DRILL = (
    *("namespaces", "persistentvolumes", "persistentvolumeclaims", "secrets", "configmaps", "jobs.batch"),
    *(
        "leases.coordination.k8s.io",
        "storageclasses.storage.k8s.io",
        "customresourcedefinitions.apiextensions.k8s.io",
    ),
)


def run_drill(backup, cluster, spec=None, **keywords):
    spec = restow.RestoreSpec(**{"resource_timeout": 120, **(spec or {})})
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    return Run(restow.drill(backup, spec, connection=connection, **keywords))


def inventory(cluster, *more):
    """Returns the objects of each kind that a drill may make. Other tests' may go, so compare with <=."""
    return {
        (resource, each["metadata"].get("namespace"), each["metadata"]["name"])
        for resource in (*_OF_A_DRILL, *more)
        for each in cluster.list(resource)
        if not each["metadata"].get("namespace", "").startswith("kube-")
    }


def check(*command, target="statefulsets/db", name="it works", **fields):
    return {"name": name, "target": target, "command": list(command), **fields}
