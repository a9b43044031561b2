"""Small valid objects. Keywords are top-level fields, but for those of metadata."""

import base64
from uuid import NAMESPACE_URL, uuid5

RBAC = "rbac.authorization.k8s.io"
_METADATA = ("namespace", "labels", "annotations", "finalizers", "ownerReferences", "managedFields")


def obj(api_version, kind, name, **fields):
    metadata = {key: fields.pop(key) for key in _METADATA if key in fields}
    uid = str(uuid5(NAMESPACE_URL, f"{kind}/{metadata.get('namespace')}/{name}"))
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "uid": uid, **metadata},
        **fields,
    }


def owned_by(owner, controller=True):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": controller}
    return [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]


def namespace(name, **fields):
    return obj("v1", "Namespace", name, **fields)


def config_map(name="settings", data=None, **fields):
    return obj("v1", "ConfigMap", name, data=data or {"colour": "teal"}, **fields)


def secret(name="login", value="hunter2-hunter2", **fields):
    return obj("v1", "Secret", name, data={"password": base64.b64encode(value.encode()).decode()}, **fields)


def account(name="robot", **fields):
    return obj("v1", "ServiceAccount", name, **fields)


def pod_spec(image="registry.example/app:1", **spec):
    return {"containers": [{"name": "main", "image": image}], **spec}


def pod(name="web-1", spec=None, **fields):
    return obj("v1", "Pod", name, spec=pod_spec(**spec or {}), **fields)


def workload(kind="Deployment", name="web", spec=None, pod=None, selector=None, **fields):
    labels = selector or {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(**pod or {})}
    spec = {"selector": {"matchLabels": labels}, "template": template, **(spec or {})}
    return obj("apps/v1", kind, name, spec=spec, **fields)


def job(name="report", spec=None, **fields):
    template = {"spec": pod_spec(restartPolicy="Never")}
    return obj("batch/v1", "Job", name, spec={"template": template, **(spec or {})}, **fields)


def cron_job(name="nightly", **spec):
    return obj(
        "batch/v1",
        "CronJob",
        name,
        spec={"schedule": "0 3 1 1 *", "jobTemplate": {"spec": job()["spec"]}, **spec},
    )


def service(name="web", spec=None, **fields):
    return obj(
        "v1", "Service", name, spec={"ports": [{"name": "http", "port": 80}], **(spec or {})}, **fields
    )


def claim(name="data", spec=None, **fields):
    wants = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}
    return obj("v1", "PersistentVolumeClaim", name, spec=wants | (spec or {}), **fields)


def volume(name="disk", spec=None, **fields):
    offers = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "5Gi"},
        "persistentVolumeReclaimPolicy": "Retain",
        "csi": {"driver": "disks.example", "volumeHandle": name},
    }
    return obj("v1", "PersistentVolume", name, spec=offers | (spec or {}), **fields)


def storage_class(name="fast", **fields):
    return obj("storage.k8s.io/v1", "StorageClass", name, **{"provisioner": "disks.example", **fields})


def binding(name, *subjects, kind="ClusterRoleBinding", role="view", **fields):
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return obj(f"{RBAC}/v1", kind, name, roleRef=role, subjects=list(subjects), **fields)


def subject(namespace, name="robot"):
    return {"kind": "ServiceAccount", "namespace": namespace, "name": name}


def crd(group, schema=None, status=False, **names):
    """Defines the kind Widget."""
    schema = schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"plural": "widgets", "singular": "widget", "kind": "Widget", **names}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": names,
        "versions": [version | ({"subresources": {"status": {}}} if status else {})],
    }
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{names['plural']}.{group}", spec=spec)


def widget(group, name="knob", **fields):
    return obj(f"{group}/v1", "Widget", name, **{"spec": {"size": 3}, **fields})


def webhook(name, namespace, resources=("configmaps",)):
    """Refuses every write of these resources in one namespace, as its backend is not there."""
    hook = {
        "name": "guard.shop.example",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": namespace, "name": "guard"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [
            {
                "apiGroups": ["*"],
                "apiVersions": ["*"],
                "operations": ["*"],
                "resources": list(resources),
                "scope": "Namespaced",
            }
        ],
    }
    return obj("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook])
