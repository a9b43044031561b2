"""Tells a cluster's cloud from its nodes or, failing those, its storage drivers."""

from collections.abc import Callable

from restow.kinds import RESTORE_LABEL
from restow.kinds.paths import dig, find
from restow.model.objects import Obj

# How a node's providerID or a storage driver's name begins or ends.
_MARKERS = {
    "aws": ("aws://", ".csi.aws.com", ".csi.eks.amazonaws.com", "kubernetes.io/aws-ebs"),
    "azure": ("azure://", ".csi.azure.com", "kubernetes.io/azure-"),
    "gcp": ("gce://", ".csi.storage.gke.io", "kubernetes.io/gce-pd"),
    "alibabacloud": ("alicloud://", ".csi.alibabacloud.com", "alicloud/", "alibabacloud.com/"),
    "digitalocean": ("digitalocean://", ".csi.digitalocean.com"),
    "ibm": ("ibm://", ".csi.ibm.io"),
    "openstack": ("openstack://", ".csi.openstack.org", "kubernetes.io/cinder"),
    "oracle": ("oci://", "ocid1.", ".csi.oraclecloud.com"),
    "vsphere": ("vsphere://", "csi.vsphere.vmware.com", "kubernetes.io/vsphere-volume"),
}
KNOWN = tuple(_MARKERS)
_ALIASES = {"alicloud": "alibabacloud", "aliyun": "alibabacloud", "gce": "gcp", "google": "gcp"}


def canonical(provider: str) -> str:
    """Takes a provider as a BackupStorageLocation spells it, too."""
    name = provider.lower().removeprefix("velero.io/")
    return _ALIASES.get(name, name)


def detect(listed: Callable[[str], list[Obj]]) -> str:
    """The one provider that the first telling evidence shows, else the empty string."""
    nodes = listed("nodes")
    # Alibaba Cloud's IDs have no scheme: they read REGION.INSTANCE.
    ids = [
        f"alicloud://{name}" if ".i-" in name and "/" not in name else name
        for name in find(nodes, "*/spec/providerID")
    ]
    found = _providers_in(ids) or _providers_in(
        find(_own(listed("csidrivers.storage.k8s.io")), "*/metadata/name")
        + find(_own(listed("storageclasses.storage.k8s.io")), "*/provisioner")
    )
    return found.pop() if len(found) == 1 else ""


def _own(objects: list[Obj]) -> list[Obj]:
    """What a restore brought tells of the source cluster."""
    return [obj for obj in objects if not dig(obj, "metadata", "labels", RESTORE_LABEL)]


def _providers_in(names: list[str]) -> set[str]:
    return {
        provider
        for provider, signs in _MARKERS.items()
        for name in names
        if name.startswith(signs) or name.endswith(signs)
    }
