"""Small objects for rules to work on."""


def config_map(name="app", data=None, **metadata):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, **metadata},
        "data": data or {},
    }


def secret(**data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": data}


def deployment():
    containers = [
        {
            "name": "api",
            "image": "example.test/api:1",
            "args": ["a", "b", "c"],
            "env": [{"name": "MODE", "value": "live"}, {"name": "ZONE", "value": "east"}],
            "ports": [{"containerPort": 53, "protocol": "TCP"}, {"containerPort": 80, "protocol": "TCP"}],
            "resources": {"limits": {"cpu": "1"}},
        },
        {"name": "proxy", "image": "example.test/proxy:1"},
        {"name": "logs", "image": "example.test/logs:1"},
    ]
    pod = {
        "containers": containers,
        "nodeSelector": {"disk": "ssd"},
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "labels": {"tier": "2"}, "annotations": {"owner": "blue"}},
        "spec": {
            "replicas": 9,
            "selector": {"matchLabels": {"app": "web"}},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "10%"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod},
        },
    }


def containers_of(obj):
    return obj["spec"]["template"]["spec"]["containers"]


def ingress(name, rules, **spec):
    metadata, spec = {"name": name}, {"rules": rules, **spec}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec}


def claim(name, storage_class="slow", **metadata):
    metadata, spec = {"name": name, **metadata}, {"storageClassName": storage_class}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def widget(group="example.test", **spec):
    return {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "gizmo"}, "spec": spec}


def widget_crd(group="example.test", **properties):
    spec = {"type": "object", "properties": properties, "x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
