"""Writes and reads Velero's tarballs with the standard library alone."""

import copy
import io
import json
import tarfile

CLUSTER_SCOPED = {
    "APIService", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding", "CSIDriver", "CSINode",
    "CustomResourceDefinition", "FlowSchema", "IngressClass", "IPAddress", "MutatingWebhookConfiguration",
    "Namespace", "Node", "PersistentVolume", "PodSecurityPolicy", "PriorityClass",
    "PriorityLevelConfiguration", "RuntimeClass", "ServiceCIDR", "StorageClass", "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration", "VolumeAttachment",
    "VolumeGroupSnapshotClass", "VolumeGroupSnapshotContent", "VolumeSnapshotClass", "VolumeSnapshotContent",
}  # fmt: skip


def locate(obj, default_namespace):
    """An object's resource, namespace and name."""
    kind, group = obj["kind"].lower(), obj["apiVersion"].rpartition("/")[0]
    if kind != "endpoints":
        stem = kind[:-1] + "ie" if kind.endswith(("cy", "ry")) else kind + "e" if kind.endswith("s") else kind
        kind = stem + "s"
    namespace = "" if obj["kind"] in CLUSTER_SCOPED else obj["metadata"].get("namespace", default_namespace)
    return f"{kind}.{group}".rstrip("."), namespace, obj["metadata"]["name"]


def files_of(objects, namespace="shop"):
    """The files of a backup in format 1.1.0, by path."""
    files = {"metadata/version": b"1.1.0\n"}
    for obj in map(copy.deepcopy, objects):
        resource, ns, name = locate(obj, namespace)
        if ns:
            obj["metadata"]["namespace"] = ns
        place = f"namespaces/{ns}" if ns else "cluster"
        for folder in (obj["apiVersion"].rpartition("/")[2] + "-preferredversion/", ""):
            files[f"resources/{resource}/{folder}{place}/{name}.json"] = json.dumps(obj).encode()
    return files


def write_tar(path, files, mode="w:gz", **options):
    with tarfile.open(path, mode, **options) as tar:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode = len(data), 0o755
            tar.addfile(info, io.BytesIO(data))
    return path


def write_backup(path, objects, namespace="shop"):
    return write_tar(path, files_of(objects, namespace))


def read_tar(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}
