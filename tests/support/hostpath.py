"""The CSI hostpath driver, its sidecars and the snapshot controller, as processes on the test node."""

from restow import kinds
from support.clusters import eventually
from support.node_settings import NAME
from support.objects import obj, storage_class

DRIVER, SNAPSHOT_API = "hostpath.csi.k8s.io", "snapshot.storage.k8s.io/v1"
CLASSES = {"hostpath": "Immediate", "hostpath-lazy": "WaitForFirstConsumer"}
_SOCKET = "/var/lib/kubelet/plugins/hostpath/csi.sock"
_API, _CSI = "--kubeconfig=kubeconfig", f"--csi-address={_SOCKET}"
_GROUPS = "--feature-gates=CSIVolumeGroupSnapshot=true"  # Up to 8.6, it is off by default.
PROGRAMS = {
    "hostpathplugin": [f"--endpoint=unix://{_SOCKET}", f"--nodeid={NAME}", "--statedir=/var/lib/hostpath"],
    "csi-node-driver-registrar": [
        _CSI,
        f"--kubelet-registration-path={_SOCKET}",
        "--plugin-registration-path=/var/lib/kubelet/plugins_registry",
    ],
    "csi-provisioner": [_API, _CSI],
    "csi-snapshotter": [_API, _CSI],
    "snapshot-controller": [_API],
}


def install(node, folder):
    """`folder` holds the PROGRAMS, and the snapshot CRDs as YAML files."""
    for definitions in sorted(folder.glob("*.yaml")):
        node.kubectl("apply", "--server-side", "-f", definitions)
    node.kubectl("wait", "--for=condition=Established", "crd", "--all")
    node.create(obj("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"attachRequired": False}))
    node.sandbox.shell("mkdir -p /var/lib/kubelet/plugins/hostpath")
    with_groups = node.get(kinds.CRDS, "", kinds.GROUP_CONTENTS)
    for program, flags in PROGRAMS.items():
        node.sandbox.share(folder / program)
        gates = [_GROUPS] if with_groups and "snapshot" in program else []
        node.sandbox.start(program, program, *flags, *gates)
    for name, mode in CLASSES.items():
        node.create(storage_class(name, provisioner=DRIVER, volumeBindingMode=mode))
    marks = {"velero.io/csi-volumesnapshot-class": "true"}
    node.create(
        obj(
            SNAPSHOT_API,
            "VolumeSnapshotClass",
            "hostpath",
            labels=marks,
            driver=DRIVER,
            deletionPolicy="Delete",
        )
    )
    eventually(
        lambda: (
            node.sandbox.processes.check() or node.get("csinodes.storage.k8s.io", "", NAME)["spec"]["drivers"]
        )
    )
