"""Builds CRDs, and asks a server what it makes of them and of their instances."""

import json
from concurrent.futures import ThreadPoolExecutor

from restow_actions.crds.layout import V1, V1BETA1
from support.clusters import eventually

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def copied(value):
    """Unlike deepcopy, this parts the values that appear twice, as reading a backup does."""
    return json.loads(json.dumps(value))


def crd_of(group="example.test", api_version=V1BETA1, **spec):
    names = {"kind": "Dial", "plural": "dials"}
    return {
        "apiVersion": api_version,
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"dials.{group}"},
        "spec": copied({"group": group, "scope": "Cluster", "names": names, **spec}),
    }


def version_of(schema, name="v1", **fields):
    described = {"schema": {"openAPIV3Schema": schema}} if schema else {}
    return {"name": name, "served": True, "storage": name == "v1", **described, **fields}


def schema_of(crd, index=0):
    return crd["spec"]["versions"][index]["schema"]["openAPIV3Schema"]


def with_spec(schema):
    return {"type": "object", "properties": {"spec": schema}}


def create(cluster, crd, query="?dryRun=All"):
    return cluster.call("POST", f"/apis/{crd['apiVersion']}/customresourcedefinitions{query}", crd)


def accepts(cluster, crd):
    return create(cluster, crd)[0] == 201


def stored(cluster, crd):
    """The CRD as the server would keep it."""
    status, reply = create(cluster, crd)
    assert status == 201, reply["message"]
    return reply


def install(cluster, crd):
    status, reply = create(cluster, crd, query="")
    assert status == 201, reply["message"]
    eventually(lambda: cluster.call("GET", f"/apis/{crd['spec']['group']}/v1/dials")[0] == 200)


def uninstall(cluster, crd):
    cluster.call("DELETE", f"/apis/{V1}/customresourcedefinitions/{crd['metadata']['name']}")


def kept(cluster, group, version, content):
    """What the server would keep of an instance's content. None if it is refused."""
    body = {"apiVersion": f"{group}/{version}", "kind": "Dial", "metadata": {"name": "abc"}, **content}
    status, reply = cluster.call("POST", f"/apis/{group}/{version}/dials?dryRun=All", body)
    assert status in (201, 400, 422), reply
    if status != 201:
        return None
    return {key: value for key, value in reply.items() if key not in ("apiVersion", "kind", "metadata")}


def at_once(function, arguments):
    """A new CRD holds each create for two seconds, so they go side by side."""
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(function, arguments))
