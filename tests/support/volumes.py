"""Backups with volume data, and a stand-in for what would move it: a CSI driver and Velero's node agent."""

import threading
from contextlib import contextmanager

from support.objects import claim, obj, pod, volume
from support.stores import write_stored

SNAPSHOT_API = "snapshot.storage.k8s.io/v1"
GROUP_API = "groupsnapshot.storage.k8s.io/v1beta2"
DRIVER = "disks.example"
SNAPSHOTS = "volumesnapshots.snapshot.storage.k8s.io"
CONTENTS = "volumesnapshotcontents.snapshot.storage.k8s.io"
DOWNLOADS = "datadownloads.velero.io"
POD_RESTORES = "podvolumerestores.velero.io"
CLAIMS, VOLUMES = "persistentvolumeclaims", "persistentvolumes"
ZONE = "topology.kubernetes.io/zone"


class Saved:
    """The claim `data` and its volume, which is named after the namespace, saved in one of the four ways."""

    def __init__(self, way, ns, failed=False, storage_class="fast"):
        self.ns, self._phase = ns, "Failed" if failed else "Completed"
        wants = {"volumeName": ns, "storageClassName": storage_class}
        self.claim = claim(spec=wants, annotations={}, status={"phase": "Bound"})
        offers = {
            "claimRef": {"namespace": ns, "name": "data", "uid": "old"},
            "persistentVolumeReclaimPolicy": "Delete" if way == "native" else "Retain",
            "storageClassName": storage_class,
        }
        self.volume = volume(ns, offers, labels={"tier": "gold", ZONE: "north"})
        settings = {
            "reclaimPolicy": offers["persistentVolumeReclaimPolicy"],
            "labels": self.volume["metadata"]["labels"],
        }
        self.info = {"pvcName": "data", "pvcNamespace": ns, "pvName": ns, "pvInfo": settings}
        self.objects, self.sidecars = [self.claim, self.volume], {"volumeinfo": [self.info]}
        self.spec = {"csiSnapshotTimeout": "7m0s"}
        getattr(self, f"_{way}")()

    def write(self, store):
        return write_stored(store, "nightly", self.objects, self.ns, self.sidecars, self.spec)

    def _csi(self):
        self.info["backupMethod"] = "CSISnapshot"
        self.claim["metadata"]["annotations"]["velero.io/volume-snapshot-name"] = "velero-data-x"
        self.objects += snapshot_pair("velero-data-x", self.ns, failed=self._phase == "Failed")

    def _moved(self):
        self.info |= {"backupMethod": "CSISnapshot", "snapshotDataMoved": True}
        self.spec["snapshotMoveData"] = True
        self.claim["metadata"]["annotations"]["velero.io/data-upload-name"] = "velero/up"
        spec = {"sourceNamespace": self.ns, "sourcePVC": "data", "backupStorageLocation": "default"}
        status = {**self._status(), "nodeOS": "linux"}
        self.upload = obj(
            "velero.io/v2alpha1", "DataUpload", "up", namespace="velero", spec=spec, status=status
        )
        self.objects.append(self.upload)

    def _files(self):
        self.info |= {"backupMethod": "PodVolumeBackup"}
        self.info["pvbInfo"] = {"podName": "db", "podNamespace": self.ns, "volumeName": "store"}
        mounts = [
            {"name": "store", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "scratch", "emptyDir": {}},
        ]
        self.pod = pod("db", {"volumes": mounts})
        self.objects.append(self.pod)
        self.sidecars["podvolumebackups"] = []
        self.record = self.save_files("store", {"velero.io/pvc-name": "data"})

    def save_files(self, name, annotations=None):
        spec = {
            "pod": {"kind": "Pod", "namespace": self.ns, "name": "db"},
            "volume": name,
            "uploaderType": "kopia",
            "backupStorageLocation": "default",
        }
        record = obj("velero.io/v1", "PodVolumeBackup", name, annotations=annotations or {}, spec=spec)
        record["status"] = self._status()
        self.sidecars["podvolumebackups"].append(record)
        return record

    def _native(self):
        self.info["backupMethod"] = "NativeSnapshot"
        spec = {
            "persistentVolumeName": self.ns,
            "location": "cloud",
            "volumeType": "ssd",
            "volumeAZ": "north",
        }
        status = {"providerSnapshotID": "snap-1", "phase": self._phase}
        self.record = {"spec": spec | {"volumeIOPS": 300}, "status": status}
        self.sidecars["volumesnapshots"] = [self.record]

    def _status(self):
        if self._phase == "Failed":
            return {"phase": "Failed", "message": "the disk was on fire"}
        return {"phase": "Completed", "snapshotID": "snap-1", "progress": {"totalBytes": 4096}}


def snapshot_pair(name, ns, failed=False, handle="snap-1"):
    content = f"content-of-{name}"
    state = (
        {"readyToUse": False, "error": {"message": "the disk was on fire"}}
        if failed
        else {"readyToUse": True}
    )
    taken = {"source": {"persistentVolumeClaimName": "data"}, "volumeSnapshotClassName": "old"}
    kept = {
        "deletionPolicy": "Delete",
        "driver": DRIVER,
        "source": {"volumeHandle": ns},
        "volumeSnapshotRef": {
            "apiVersion": SNAPSHOT_API,
            "kind": "VolumeSnapshot",
            "namespace": ns,
            "name": name,
        },
    }
    return [
        obj(
            SNAPSHOT_API,
            "VolumeSnapshot",
            name,
            namespace=ns,
            spec=taken,
            status=state | {"boundVolumeSnapshotContentName": content},
        ),
        obj(
            SNAPSHOT_API,
            "VolumeSnapshotContent",
            content,
            spec=kept,
            status=state | {"snapshotHandle": handle},
        ),
    ]


@contextmanager
def repeating(step):
    """Runs `step` again and again beside the test, which fails if that does."""
    stop, errors = threading.Event(), []

    def loop():
        try:
            while not stop.wait(0.03):
                step()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not errors


class Storage:
    """Serves the claims of some namespaces. It ends each request as `outcome` says: Completed or Failed."""

    def __init__(self, cluster, velero, namespaces, outcome="Completed"):
        self._cluster, self._velero, self._namespaces, self._outcome = cluster, velero, namespaces, outcome

    def csi(self):
        for ns in self._namespaces:
            for snapshot in self._cluster.list(SNAPSHOTS, ns):
                content = self._cluster.get(
                    CONTENTS, "", snapshot["spec"]["source"]["volumeSnapshotContentName"]
                )
                bound = content["spec"]["volumeSnapshotRef"]
                if "status" in snapshot or (bound["namespace"], bound["name"], bound.get("uid")) != (
                    ns,
                    name_of(snapshot),
                    None,
                ):
                    continue
                if self._outcome == "Failed":
                    self._set_status(SNAPSHOTS, snapshot, {"error": {"message": "out of luck"}})
                    continue
                self._cluster.patch(
                    CONTENTS,
                    "",
                    name_of(content),
                    {"spec": {"volumeSnapshotRef": {"uid": snapshot["metadata"]["uid"]}}},
                )
                self._set_status(SNAPSHOTS, snapshot, {"readyToUse": True})
                for each in self._cluster.list(CLAIMS, ns):
                    if each["spec"].get("dataSource", {}).get("name") == name_of(snapshot):
                        self.bind(ns, name_of(each))

    def moved(self):
        for download in self._new(DOWNLOADS):
            if self._outcome == "Completed":
                self.bind(
                    download["spec"]["targetVolume"]["namespace"], download["spec"]["targetVolume"]["pvc"]
                )
            self._end(DOWNLOADS, download)

    def provision(self):
        """A claim that waits for files gets its volume once its Pod is there, with or without an agent."""
        for ns in self._namespaces:
            for spec in (each["spec"] for each in self._cluster.list("pods", ns)):
                for each in spec.get("volumes", ()) if spec.get("initContainers") else ():
                    name = each.get("persistentVolumeClaim", {}).get("claimName")
                    if name and "data-pending" in str(self._cluster.get(CLAIMS, ns, name)):
                        self.bind(ns, name)

    def files(self):
        for request in self._new(POD_RESTORES):
            ns, name = (request["spec"]["pod"][key] for key in ("namespace", "name"))
            live = self._cluster.get("pods", ns, name)
            if (
                not live
                or live["metadata"]["uid"] != request["spec"]["pod"]["uid"]
                or live["status"]["phase"] == "Failed"
            ):
                continue
            spec = live["spec"]
            # The real agent writes this mark, and the Pod never starts unless it waits for the same.
            assert spec["initContainers"][0]["args"] == [request["metadata"]["ownerReferences"][0]["uid"]]
            self._end(POD_RESTORES, request)

    def native(self):
        """The plugin does it all."""

    def bind(self, ns, name):
        if "volumeName" in (bound := self._cluster.get(CLAIMS, ns, name))["spec"]:
            return
        new = volume(f"pvc-{bound['metadata']['uid']}", {"persistentVolumeReclaimPolicy": "Delete"})
        self._cluster.create(new | {"metadata": {"name": name_of(new), "labels": {"made-by": "driver"}}})
        self._cluster.patch(CLAIMS, ns, name, {"spec": {"volumeName": name_of(new)}})
        self._set_status(CLAIMS, bound, {"phase": "Bound"})

    def _new(self, resource):
        requests = self._cluster.list(resource, self._velero)
        return [
            each
            for each in requests
            if "phase" not in each.get("status", ()) and "cancel" not in each["spec"]
        ]

    def _end(self, resource, request):
        status = {"phase": self._outcome, "message": "out of luck" if self._outcome == "Failed" else ""}
        self._cluster.patch(resource, self._velero, name_of(request), {"status": status})

    def _set_status(self, resource, target, status):
        self._cluster.patch(
            resource, target["metadata"]["namespace"], f"{name_of(target)}/status", {"status": status}
        )


def name_of(found):
    return found["metadata"]["name"]
