from contextlib import ExitStack
from itertools import count

import pytest

import restow
from restow.kinds import CRDS
from support import fake_plugin
from support.backups import locate
from support.clusters import KeptAlive, eventually, started
from support.objects import obj, storage_class, workload
from support.runs import Run
from support.shortcuts import remember_what_is_served
from support.volumes import DRIVER, GROUP_API, SNAPSHOT_API, Storage, repeating

KINDS = {
    SNAPSHOT_API: ("VolumeSnapshot", "VolumeSnapshotContent", "VolumeSnapshotClass"),
    GROUP_API: ("VolumeGroupSnapshot", "VolumeGroupSnapshotContent"),
    "velero.io/v2alpha1": ("DataDownload",),
    "velero.io/v1": (
        "Backup",
        "BackupRepository",
        "BackupStorageLocation",
        "PodVolumeRestore",
        "Restore",
        "VolumeSnapshotLocation",
    ),
}
IMAGE = "registry.example:5000/velero/velero:v1.18.1"


def definition(api_version, kind):
    resource, namespaced, _ = locate(obj(api_version, kind, "x"), "any")
    (plural, _, group), schema = (
        resource.partition("."),
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    version = {"name": api_version.partition("/")[2], "served": True, "storage": True}
    version |= {
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}} if api_version in (SNAPSHOT_API, GROUP_API) else {},
    }
    spec = {"group": group, "scope": "Namespaced" if namespaced else "Cluster", "versions": [version]}
    spec["names"] = {"plural": plural, "kind": kind}
    marks = {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", resource, spec=spec, annotations=marks)


@pytest.fixture(scope="session")
def equipped():
    """A control plane with the kinds of Velero and of CSI snapshots, which other tests count on lacking."""
    for plain in started("1.34"):
        cluster = KeptAlive(plain.kubeconfig)
        for api_version, kinds in KINDS.items():
            _define(cluster, api_version, kinds)
        cluster.create(storage_class("fast"))
        cluster.create(storage_class("lazy", volumeBindingMode="WaitForFirstConsumer"))
        cluster.create(storage_class("foreign", provisioner="tapes.example"))
        cluster.create(obj(SNAPSHOT_API, "VolumeSnapshotClass", "snaps", driver=DRIVER))
        yield cluster


def _define(cluster, api_version, kinds):
    def all_served():
        status, found = cluster.call("GET", f"/apis/{api_version}")
        return status == 200 and {resource["kind"] for resource in found["resources"]} >= {*kinds}

    for kind in kinds:
        cluster.create(definition(api_version, kind))
    eventually(all_served)


class Target:
    """A cluster with a Velero of the test's own, in the namespace `velero`."""

    def __init__(self, cluster, ns, folder):
        self.cluster, self.ns, self.velero, self._folder = cluster, ns, f"{ns}-velero", folder
        self._stores, self.plugin_dir = (folder / f"store-{number}" for number in count()), None
        self.add(workload("DaemonSet", "node-agent", pod={"image": IMAGE}))
        self.add(obj("velero.io/v1", "BackupStorageLocation", "default", status={"phase": "Available"}))

    def add(self, thing):
        return self.cluster.create(thing, self.velero)

    def remove(self, resource, name, namespace=None):
        namespace = self.velero if namespace is None else namespace
        self.cluster.patch(resource, namespace, name, {"metadata": {"finalizers": None}})
        assert self.cluster.call("DELETE", self.cluster.path(resource, namespace, name))[0] == 200

    def install_plugin(self, name="velero.io/cloud", location=None, **settings):
        spec = {"provider": "cloud", "config": {"region": "arctic"}, **(location or {})}
        self.add(obj("velero.io/v1", "VolumeSnapshotLocation", "cloud", spec=spec))
        self.plugin_dir = self._folder / "plugins"
        return fake_plugin.install(self.plugin_dir, [("VolumeSnapshotter", name)], **settings)

    def write(self, saved):
        return saved.write(next(self._stores))

    def restore(self, saved, serve=None, outcome="Completed", options=None, provision=True, **spec):
        """`serve` is the way in which the stand-in works meanwhile, or any other function to repeat."""
        defaults = {"name": self.ns, "velero_namespace": self.velero, "resource_timeout": 30}
        defaults["allow"] = ["precondition-missing"]  # So that each PVC tells what it lacks.
        limits = {"item_operation_timeout": 30, "pod_volume_timeout": 30}
        storage = Storage(self.cluster, self.velero, (self.ns, f"{self.ns}-copy"), outcome)
        step = getattr(storage, serve) if isinstance(serve, str) else serve
        with ExitStack() as stack:
            for each in filter(None, (provision and storage.provision, step)):
                stack.enter_context(repeating(each))
            summary = restow.restore(
                self.write(saved) if hasattr(saved, "objects") else saved,
                restow.RestoreSpec(**defaults | limits | spec),
                connection=restow.Connection(kubeconfig=self.cluster.kubeconfig, concurrency=2),
                plugin_dir=self.plugin_dir,
                **options or {},
            )
        return Run(summary)

    def claim(self, name="data", namespace=None):
        return self.cluster.get("persistentvolumeclaims", namespace or self.ns, name)

    def volume(self, name=None):
        return self.cluster.get("persistentvolumes", "", name or self.claim()["spec"]["volumeName"])

    def requests(self, resource):
        return self.cluster.list(resource, self.velero)


@pytest.fixture
def target(equipped, ns, tmp_path, monkeypatch):
    remember_what_is_served(monkeypatch)
    return Target(equipped, ns, tmp_path)


@pytest.fixture
def declare(equipped):
    """Gives a CRD's spec only the fields named, such as `pod/name`, for one test. Others are then pruned."""
    before = {}

    def schema_of(paths):
        if "" in paths:
            return {"x-kubernetes-preserve-unknown-fields": True}
        steps = [path.partition("/") for path in paths]
        below = {name: [rest for first, _, rest in steps if first == name] for name, _, _ in steps}
        return {"type": "object", "properties": {name: schema_of(rest) for name, rest in below.items()}}

    def narrow(resource, *fields):
        [version] = before.setdefault(resource, equipped.get(CRDS, "", resource)["spec"]["versions"])
        schema = {"openAPIV3Schema": schema_of(["status", *(f"spec/{field}" for field in fields)])}
        equipped.patch(CRDS, "", resource, {"spec": {"versions": [version | {"schema": schema}]}})
        eventually(lambda: prunes(resource))

    def prunes(resource):
        kind = equipped.get(CRDS, "", resource)["spec"]["names"]["kind"]
        path = equipped.path(resource, "default")
        probe = obj("/".join(path.split("/")[2:4]), kind, "probe", other="field")
        return "other" not in equipped.call("POST", f"{path}?dryRun=All", probe)[1]

    yield narrow
    for resource, versions in before.items():
        equipped.patch(CRDS, "", resource, {"spec": {"versions": versions}})
        eventually(lambda resource=resource: not prunes(resource))
