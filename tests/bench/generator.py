"""A backup of any size: 20 CRDs, then applications of ten objects each, ten to a namespace."""

import base64
import random
import uuid

import orjson
from isal import igzip

from restow.backup import tar
from support import objects as o
from support.backups import locate

GROUP, KINDS = "bench.example", 20
REGISTRY = "old.example:5000"


def generated(items):
    dice = random.Random(1)
    for obj in _objects(items, dice):
        obj["metadata"] |= {
            "resourceVersion": str(dice.randrange(10**7)),
            "creationTimestamp": "2026-03-01T04:00:00Z",
        }
        yield obj


def a_day_later(items, recreated):
    """A tenth of the Deployments are scaled and a hundredth of the Secrets gone. The other Deployments
    have a new status. If `recreated`, each object also has the new UID and the labels that a restore gives.
    """
    for obj in generated(items):
        metadata = obj["metadata"]
        if recreated:
            metadata["uid"] = metadata["uid"][::-1]
            metadata["labels"] = metadata.get("labels", {}) | {"velero.io/restore-name": "again"}
        if obj["kind"] == "Deployment":
            obj["status"]["observedGeneration"] += 1
            obj["spec"]["replicas"] += metadata["name"].endswith("0")
        if not (obj["kind"] == "Secret" and int(metadata["name"].removeprefix("app-")) % 100 == 0):
            yield obj


def write_backup(path, objects):
    with igzip.open(path, "wb", compresslevel=2) as file:
        file.write(tar.pack("metadata/version", 0o755, b"1.1.0\n"))
        for obj in objects:
            resource, namespace, name = locate(obj, "")
            place = f"namespaces/{namespace}" if namespace else "cluster"
            data = orjson.dumps(obj, option=orjson.OPT_SORT_KEYS)
            for folder in ("", "v1-preferredversion/"):
                file.write(tar.pack(f"resources/{resource}/{folder}{place}/{name}.json", 0o755, data))
        file.write(tar.END)
    return path


def as_saved_from(cluster, items):
    """The generated objects as a real backup has them, once `cluster` has created them.

    They have its defaults and its record of their creator's fields. A second manager has labelled a tenth.
    """
    dice, listings = random.Random(1), {}
    for obj in generated(items):
        resource, namespace, name = locate(obj, "")
        if resource not in listings:
            listings[resource] = {live["metadata"]["name"]: live for live in cluster.list(resource)}
        live = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **listings[resource][name]}
        if dice.random() < 0.1:
            patch = {"metadata": {"labels": {"edited": "yes"}}}
            live = cluster.patch(resource, namespace, f"{name}?fieldManager=kubectl-label", patch)
        yield live


def _objects(items, dice):
    spec = {"type": "object", "properties": {"size": {"type": "integer"}}}
    for number in range(KINDS):
        names = {"plural": f"widget{number}s", "singular": f"widget{number}", "kind": f"Widget{number}"}
        yield o.crd(GROUP, {"type": "object", "properties": {"spec": spec}}, **names)
    for number in range(items // 10):
        if number % 10 == 0:
            yield o.namespace(f"team-{number // 10}", status={"phase": "Active"})
        yield from _application(number, dice)


def _application(number, dice):
    name, namespace = f"app-{number}", f"team-{number // 10}"
    home = {"namespace": namespace, "labels": {"app": name, "team": namespace, "tier": "backend"}}
    yield o.account(name, **home)
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch"]}]
    yield o.obj(f"{o.RBAC}/v1", "Role", name, rules=rules, **home)
    role = {"apiGroup": o.RBAC, "kind": "Role", "name": name}
    yield o.obj(
        f"{o.RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[o.subject(namespace, name)], **home
    )
    yield o.obj(
        "v1",
        "Secret",
        name,
        type="Opaque",
        data={"key": base64.b64encode(dice.randbytes(96)).decode()},
        **home,
    )
    for use in ("settings", "flags"):
        yield o.config_map(
            f"{name}-{use}",
            {f"option.{n}": f"set to {dice.randbytes(6).hex()} in {name}" for n in range(25)},
            **home,
        )
    ports = [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080}]
    address = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
    yield o.service(
        name, {"type": "ClusterIP", "clusterIP": address, "selector": {"app": name}, "ports": ports}, **home
    )
    pod = {"serviceAccountName": name, "containers": [_container(name, namespace, dice)]}
    owner = o.workload("Deployment", name, {"replicas": 0}, pod, status={"observedGeneration": 2}, **home)
    owner["metadata"]["uid"] = str(uuid.UUID(int=dice.getrandbits(128)))
    yield owner
    yield o.workload(
        "ReplicaSet",
        f"{name}-7c4",
        {"replicas": 0},
        pod,
        {"app": name},
        ownerReferences=o.owned_by(owner),
        **home,
    )
    yield o.obj(f"{GROUP}/v1", f"Widget{number % KINDS}", name, spec={"size": number}, **home)


def _container(name, namespace, dice):
    return {
        "name": "main",
        "image": f"{REGISTRY}/{namespace}/{name}:1.4",
        "env": [{"name": f"OPTION_{n}", "value": dice.randbytes(4).hex()} for n in range(12)],
        "envFrom": [{"configMapRef": {"name": f"{name}-settings"}}, {"secretRef": {"name": name}}],
        "ports": [{"containerPort": 8080, "protocol": "TCP"}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        "resources": {"limits": {"memory": "256Mi"}, "requests": {"cpu": "100m", "memory": "128Mi"}},
    }
