"""A small Velero installation, and the objects around it."""

import json
from functools import cache

from support.backups import locate
from support.clusters import KeptAlive, eventually, started

ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RESOURCES = {"cpuRequest": "250m", "cpuLimit": "1", "memoryRequest": "64Mi", "memoryLimit": "0"}


def thing(api_version, kind, name, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def need(key, operator, *values):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def entry(storage_class="", *expressions, **labels):
    selector = {"matchLabels": labels, "matchExpressions": list(expressions)}
    found = {"nodeSelector": {key: value for key, value in selector.items() if value}}
    return found | ({"storageClass": storage_class} if storage_class else {})


def affinity(*terms):
    terms = [{"matchExpressions": list(term)} for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}


def config_map(name, values):
    return thing("v1", "ConfigMap", name, data={key: json.dumps(value) for key, value in values.items()})


def agent_config(*entries, **settings):
    return config_map("movers", {"settings.json": {"loadAffinity": list(entries), **settings}})


def _workload(kind, name, version, args, labels, pod):
    container = {"name": name, "image": f"registry.example/velero:{version}", "args": args}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], **pod}}
    return thing("apps/v1", kind, name, spec={"selector": {"matchLabels": labels}, "template": template})


def node_agent(*flags, version="v1.18.1", **pod):
    args = ["node-agent", "server", "--node-agent-configmap=movers", *flags]
    return _workload("DaemonSet", "node-agent", version, args, {"name": "node-agent"}, pod)


def server(*flags, version="v1.18.1", **pod):
    args = ["server", "--repo-maintenance-job-configmap=upkeep", *flags]
    deployment = _workload("Deployment", "velero", version, args, {"deploy": "velero"}, pod)
    deployment["spec"]["replicas"] = 0
    return deployment


def location(name="default", **spec):
    return thing("velero.io/v1", "BackupStorageLocation", name, spec=spec)


def repository(namespace="shop", location="default", name="", spec=None, **status):
    own = {"volumeNamespace": namespace, "backupStorageLocation": location, "repositoryType": "kopia"}
    fields = {"spec": own | (spec or {}), "status": {"phase": "Ready", **status}}
    return thing("velero.io/v1", "BackupRepository", name or f"{namespace}-repo", **fields)


def storage_class(name, mode="Immediate", **fields):
    fields |= {"provisioner": "disks.example", "volumeBindingMode": mode}
    return thing("storage.k8s.io/v1", "StorageClass", name, **fields)


def volume(name, storage_class, *terms, **spec):
    spec |= {
        "storageClassName": storage_class,
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteMany"],
        "csi": {"driver": "disks.example", "volumeHandle": name},
    }
    if terms:
        spec["nodeAffinity"] = {"required": affinity(*terms)["nodeAffinity"][REQUIRED]}
    return thing("v1", "PersistentVolume", name, spec=spec)


def claim(name, storage_class, metadata=None, **spec):
    spec |= {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    return thing(
        "v1", "PersistentVolumeClaim", name, metadata, spec=spec | {"storageClassName": storage_class}
    )


def pod(name, metadata=None, **spec):
    containers = [{"name": "main", "image": "registry.example/velero"}]
    return thing("v1", "Pod", name, metadata, spec={"containers": containers, **spec})


def started_with_veleros_kinds(**options):
    for plain in started("1.34", **options):
        cluster = KeptAlive(plain.kubeconfig)
        _define_veleros_kinds(cluster)
        cluster.path = cache(cluster.path)  # It asks the server each time. The kinds stay as they are now.
        yield cluster


def _define_veleros_kinds(cluster):
    """As Velero's are in what matters here: the status is an ordinary field."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    kinds = {
        "backuprepositories": ("BackupRepository", "v1"),
        "backupstoragelocations": ("BackupStorageLocation", "v1"),
        "datauploads": ("DataUpload", "v2alpha1"),
        "datadownloads": ("DataDownload", "v2alpha1"),
    }
    for plural, (kind, version) in kinds.items():
        spec = {
            "group": "velero.io",
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        cluster.create(
            thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.velero.io", spec=spec)
        )
    paths = [f"/apis/velero.io/{version}/{plural}" for plural, (_, version) in kinds.items()]
    eventually(lambda: all(cluster.call("GET", path)[0] == 200 for path in paths))


def install(cluster, namespace, *objects):
    for obj in objects:
        if obj["apiVersion"].startswith("velero.io/"):
            cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            plural = locate(obj, namespace)[0].partition(".")[0]
            status, reply = cluster.call(
                "POST", f"/apis/{obj['apiVersion']}/namespaces/{namespace}/{plural}", obj
            )
            assert status == 201, reply
        else:
            cluster.create(obj, namespace)


def set_status(cluster, resource, namespace, name, **status):
    path = cluster.path(resource, namespace, name) + "/status"
    code, reply = cluster.call("PATCH", path, {"status": status})
    assert code == 200, reply
