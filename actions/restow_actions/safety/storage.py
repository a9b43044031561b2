"""PersistentVolumes that must not come back, and volumes and claims that would come back to no use."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from restow.sdk import Context, Item, LabelSelector, Obj, Ref, dig, find, kinds, parse_quantity
from restow_actions.related import claim_of, destination_of, gets_volume_data
from restow_actions.safety import ClusterCheck
from restow_actions.safety.guards import has_nodes, is_default_class

# The fields that name a disk, by the volume's type, and the CSI driver that has taken that type over.
_DISKS = {
    "awsElasticBlockStore": ("ebs.csi.aws.com", "volumeID"),
    "gcePersistentDisk": ("pd.csi.storage.gke.io", "pdName"),
    "azureDisk": ("disk.csi.azure.com", "diskURI"),
    "cinder": ("cinder.csi.openstack.org", "volumeID"),
    "vsphereVolume": ("csi.vsphere.vmware.com", "volumePath"),
    "portworxVolume": ("pxd.portworx.com", "volumeID"),
    "rbd": ("rbd", "pool", "image"),
    "iscsi": ("iscsi", "targetPortal", "iqn", "lun"),
    "fc": ("fc", "targetWWNs", "lun", "wwids"),
    "local": ("local", "path"),
}
# An in-tree volume names these disks by the last part of the handle that CSI has.
_NAMED_BY_LAST_PART = ("ebs.csi.aws.com", "pd.csi.storage.gke.io")

# The first release of Kubernetes that cannot mount each type.
_REMOVED_TYPES = {"scaleIO": 22, "flocker": 25, "quobyte": 25, "storageos": 25, "glusterfs": 26}
_REMOVED_TYPES |= {"cephfs": 31, "rbd": 31}


class VolumeInUse(ClusterCheck):
    """Keeps a live volume with its claim, and a disk that a live volume uses from getting a second one."""

    name = "volume-in-use"
    resources = (kinds.VOLUMES,)

    def prepare(self, context: Context) -> None:
        live = context.live_list(kinds.VOLUMES) if context.saved_refs(kinds.VOLUMES) else None
        self._users: dict[tuple[str, ...], list[Obj]] = {}
        for volume in live or ():
            self._users.setdefault(_disk_of(volume), []).append(volume)

    def apply(self, item: Item, context: Context) -> None:
        if gets_volume_data(item, context):  # It gets a new disk.
            return
        live = context.live(destination_of(item, context))
        if (holder := claim_of(live)) and holder != claim_of(item.body):
            item.skip("volume-in-use", f"the live volume belongs to {holder}, and stays with it")
        disk = _disk_of(item.body)
        for other in self._users.get(disk, ()) if disk and not live else ():
            name = other["metadata"]["name"]
            shared_before = _disk_of(context.saved(Ref(kinds.VOLUMES, "", name))) == disk
            if not shared_before and _is_same_disk(item.body, other):
                advice = f"Delete that, or give --disable-actions {self.name} to have both"
                item.fail("disk-in-use", f"the live PersistentVolume {name} uses the same disk. {advice}")


def _disk_of(volume: Obj | None) -> tuple[str, ...]:
    """The driver, and the disk's name there. Empty for a type that is made for sharing, such as NFS."""
    spec = dig(volume, "spec") or {}
    if csi := spec.get("csi"):
        driver, name = csi.get("driver"), str(csi.get("volumeHandle"))
    elif kind := next(filter(spec.get, _DISKS), None):
        driver, *fields = _DISKS[kind]
        name = " ".join(str(spec[kind].get(field)) for field in fields)
    else:
        return ()
    if driver == "local":
        return driver, name, str(spec.get("nodeAffinity"))
    name = name.rpartition("/")[2] if driver in _NAMED_BY_LAST_PART else name
    return driver, name.lower() if driver == "disk.csi.azure.com" else name


def _is_same_disk(one: Obj, other: Obj) -> bool:
    """Disks of one name may be in different zones, and a file share is meant to have several volumes."""
    handles = {dig(volume, "spec", "csi", "volumeHandle") for volume in (one, other)} - {None}
    places = {re.sub(r"^projects/[^/]+/", "", handle).lower() for handle in handles}
    monitors = [{*find(volume, "spec/rbd/monitors/*")} for volume in (one, other)]
    modes = {*find([one, other], "*/spec/accessModes/*")}
    is_share = "ReadWriteMany" in modes and "Block" not in find([one, other], "*/spec/volumeMode")
    in_one_place = len(places) < 2 and not (any(monitors) and monitors[0].isdisjoint(monitors[1]))
    return in_one_place and not is_share and modes != {"ReadOnlyMany"}


class UnusableStorage(ClusterCheck):
    """Warns of a volume that no node can mount, and of a claim that can never bind."""

    name = "unusable-storage"
    resources = (kinds.VOLUMES, kinds.CLAIMS)

    def prepare(self, context: Context) -> None:
        self._context, self._live = context, cache(context.live_list)
        self._taken: dict[str, Ref] = {}  # The free volumes that claims of this restore will get.
        self._restored: dict[str, Obj] = {}  # The volumes as the actions left them.

    def apply(self, item: Item, context: Context) -> None:
        if item.resource == kinds.VOLUMES:
            self._restored[item.metadata["name"]] = item.body
            for why in self._why_not_mountable(item.body):
                item.warn("volume-unmountable", f"no node can mount it: {why}")
        elif not gets_volume_data(item, context):  # That is waited for until it binds.
            live = context.live(ref := destination_of(item, context))
            if dig(live, "status", "phase") != "Bound" and (why := self._why_not_bindable(item, ref)):
                item.warn("claim-unbindable", f"it will stay Pending: {why}")

    def _why_not_mountable(self, volume: Obj) -> Iterator[str]:
        for kind, minor in _REMOVED_TYPES.items():
            if kind in volume["spec"] and self._context.version >= (1, minor):
                yield f"Kubernetes has had no {kind} plugin since 1.{minor}"
        if (driver := dig(volume, "spec", "csi", "driver")) and self._lacks_driver(driver):
            yield f"none has the CSI driver {driver}"
        terms = find(volume, "spec/nodeAffinity/required/nodeSelectorTerms/*")
        nodes = terms and self._live("nodes")
        if nodes and not any(_selects(term, node) for term in terms for node in nodes):
            wanted = " or ".join(" and ".join(map(_in_words, _requirements(term))) for term in terms)
            yield f"it needs {wanted}; see --node-mappings and --zone-mappings"

    def _lacks_driver(self, driver: str) -> bool:
        """Only kubelets' own reports count, and the restore may bring the driver."""
        registered = self._live("csinodes.storage.k8s.io")
        coming = self._context.restores(Ref("csidrivers.storage.k8s.io", "", driver))
        return bool(registered) and not coming and driver not in find(registered, "*/spec/drivers/*/name")

    def _why_not_bindable(self, item: Item, ref: Ref) -> str:
        name = dig(item.body, "spec", "volumeName")
        why_not_provisioned = "" if name else self._why_not_provisioned(item)
        if not (name or why_not_provisioned) or (live := self._live(kinds.VOLUMES)) is None:
            return ""
        volumes = self._restored | {volume["metadata"]["name"]: volume for volume in live}
        if name and name not in volumes:
            coming = self._context.restores(Ref(kinds.VOLUMES, "", name))
            return "" if coming else f"the target has no PersistentVolume {name}"
        if name:
            misfit = _misfit(volumes[name], item.body, ref)
            return misfit and f"its PersistentVolume {name} {misfit}"
        selector = LabelSelector.model_validate(dig(item.body, "spec", "selector") or {})
        candidates = (v for v in volumes.values() if selector.matches(v["metadata"].get("labels")))
        uid = dig(self._context.live(ref), "metadata", "uid")
        for volume in sorted(candidates, key=lambda volume: not claim_of(volume)):
            is_free = dig(volume, "spec", "claimRef", "uid") in (None, uid)
            fits = is_free and not _misfit(volume, item.body, ref)
            if fits and self._taken.setdefault(volume["metadata"]["name"], ref) == ref:
                return ""
        return f"no free PersistentVolume fits it, and {why_not_provisioned}"

    def _why_not_provisioned(self, item: Item) -> str:
        """A class that is missing has a warning of its own."""
        name, classes = kinds.storage_class_of(item.body), self._live(kinds.STORAGE_CLASSES)
        if any((dig(item.body, "spec", "selector") or {}).values()):
            return "no provisioner serves a claim that has a selector"
        if not name and dig(item.body, "spec", "storageClassName") == "":
            return "it asks for no StorageClass"
        if classes is None:
            return ""
        saved = filter(self._context.restores, self._context.saved_refs(kinds.STORAGE_CLASSES))
        classes = [*classes, *filter(None, map(self._context.saved, saved))]
        if not name:
            has_default = any(is_default_class(kinds.STORAGE_CLASSES, each) for each in classes)
            return "" if has_default or not has_nodes(self._context) else "there is no default StorageClass"
        provisioner = next(
            (each.get("provisioner", "") for each in classes if each["metadata"]["name"] == name), ""
        )
        if provisioner == "kubernetes.io/no-provisioner":
            return f"the StorageClass {name} has no provisioner"
        if self._context.version >= (1, _REMOVED_TYPES.get(provisioner.removeprefix("kubernetes.io/"), 999)):
            return f"Kubernetes no longer has the provisioner {provisioner}"
        is_missing = ".csi" in provisioner and "/" not in provisioner and self._lacks_driver(provisioner)
        return f"no node has the CSI driver {provisioner}" if is_missing else ""


def _misfit(volume: Obj, claim: Obj, ref: Ref) -> str:
    """Why Kubernetes would not bind the two. It checks nothing of a volume that is reserved for the claim."""
    offer, wish = volume["spec"], claim["spec"]
    if holder := claim_of(volume):
        return "" if holder == ref else f"is reserved for {holder}"
    if "storageClassName" in wish and kinds.storage_class_of(volume) != kinds.storage_class_of(claim):
        return "is of another StorageClass"
    if offer.get("volumeMode", "Filesystem") != wish.get("volumeMode", "Filesystem"):
        return "has another volumeMode"
    if not {*find(wish, "accessModes/*")} <= {*find(offer, "accessModes/*")}:
        return "lacks an access mode that it asks for"
    size, wanted = dig(offer, "capacity", "storage"), dig(wish, "resources", "requests", "storage")
    return f"has only {size}" if size and wanted and parse_quantity(size) < parse_quantity(wanted) else ""


def _requirements(term: Obj) -> list[Obj]:
    return find(term, "matchExpressions/*") + find(term, "matchFields/*")


def _selects(term: Obj, node: Obj) -> bool:
    labels = (node["metadata"].get("labels") or {}) | {"metadata.name": node["metadata"]["name"]}
    return all(_holds(each, labels.get(each.get("key"))) for each in _requirements(term))


def _holds(requirement: Obj, value: Any) -> bool:
    """A comparison of numbers is taken to hold wherever the label is."""
    operator = requirement.get("operator")
    found = value in requirement["values"] if operator in ("In", "NotIn") else value is not None
    return found != (operator in ("NotIn", "DoesNotExist"))


def _in_words(requirement: Obj) -> str:
    values = ", ".join(requirement.get("values") or ())
    return f"{requirement.get('key')} {requirement.get('operator')} ({values})".removesuffix(" ()")
