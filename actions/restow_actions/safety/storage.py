"""PersistentVolumes that must not come back, and volumes and claims that would come back to no use."""

import re
from collections.abc import Iterator
from functools import cache, partial

from restow import kinds
from restow.model.selectors import LabelSelector
from restow.sdk import Context, Item, Obj, Ref, dig, find, parse_quantity
from restow_actions.related import destination_of, gets_volume_data, in_target, refuse
from restow_actions.safety import ClusterCheck
from restow_actions.safety.disks import disk_of, is_same_disk

# The first release of Kubernetes that cannot mount each type.
_REMOVED_TYPES = {"scaleIO": 22, "flocker": 25, "quobyte": 25, "storageos": 25, "glusterfs": 26}
_REMOVED_TYPES |= {"cephfs": 31, "rbd": 31}

# By in-tree type: its provisioner, its CSI driver, and the first release that cannot do without that driver.
_MIGRATED_TYPES = {
    "awsElasticBlockStore": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com", 25),
    "gcePersistentDisk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", 25),
    "azureDisk": ("kubernetes.io/azure-disk", "disk.csi.azure.com", 24),
    "azureFile": ("kubernetes.io/azure-file", "file.csi.azure.com", 26),
    "cinder": ("kubernetes.io/cinder", "cinder.csi.openstack.org", 24),
    "vsphereVolume": ("kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com", 26),
    "portworxVolume": ("kubernetes.io/portworx-volume", "pxd.portworx.com", 33),
}
# A provisioner need not be a CSI driver. These names show that it is one.
_CSI_DRIVER = re.compile(r"[^/]*\bcsi[^/]*")
_ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
_DRIVERS = "csidrivers.storage.k8s.io"
_FOR_NOW = " now"
_STATIC = "it asks for no StorageClass", "has no provisioner", "there is no default StorageClass"


class VolumeInUse(ClusterCheck):
    """Keeps a live volume with its claim, and a disk that a live volume uses from getting a second one."""

    name = "volume-in-use"
    resources = (kinds.VOLUMES,)

    def prepare(self, context: Context) -> None:
        self._live = context.live_list(kinds.VOLUMES) if context.saved_refs(kinds.VOLUMES) else []
        self._disk_of = partial(disk_of, drivers=context.profiles.drivers)
        self._users: dict[tuple[str, ...], list[Obj]] = {}
        for volume in self._live or ():
            self._users.setdefault(self._disk_of(volume), []).append(volume)

    def apply(self, item: Item, context: Context) -> None:
        if gets_volume_data(item, context):  # It gets a new disk.
            return
        live = context.live(destination_of(item, context))
        if (holder := kinds.claim_of(live)) and holder != kinds.claim_of(item.body):
            item.skip("volume-in-use", f"the live volume belongs to {holder}, and stays with it")
        if (disk := self._disk_of(item.body)) and not live and self._live is None:
            item.fail(
                "forbidden", "the target's PersistentVolumes cannot be listed, and one may use its disk"
            )
        for other in self._users.get(disk, ()) if disk and not live else ():
            name = other["metadata"]["name"]
            shared_before = self._disk_of(context.saved(Ref(kinds.VOLUMES, "", name))) == disk
            if not shared_before and is_same_disk(item.body, other, disk[0]):
                advice = f"Delete that, or give --disable-actions {self.name} to have both"
                item.fail("disk-in-use", f"the live PersistentVolume {name} uses the same disk. {advice}")


class UnusableStorage(ClusterCheck):
    """Warns of a volume that no node can mount, and fails a PVC that can never bind."""

    name = "unusable-storage"
    resources = (kinds.VOLUMES, kinds.CLAIMS)

    def prepare(self, context: Context) -> None:
        self._context, self._live = context, cache(context.live_list)
        self._taken: dict[str, Ref] = {}  # The free volumes that claims of this restore will get.
        self._restored: dict[str, Obj] = {}  # The volumes as the actions left them.

    def apply(self, item: Item, context: Context) -> None:
        if item.resource == kinds.VOLUMES:
            self._restored[item.metadata["name"]] = item.body
            for kind, minor in _REMOVED_TYPES.items():
                if kind in item.body["spec"] and context.version >= (1, minor):
                    item.warn("volume-type-removed", f"Kubernetes has had no {kind} plugin since 1.{minor}")
            for code, why in self._why_not_mountable(item.body):
                item.warn(code, f"no node can mount it: {why}")
        elif not gets_volume_data(item, context):  # That is waited for until it binds.
            live = context.peek(ref := destination_of(item, context))
            if dig(live, "status", "phase") != "Bound" and (why := self._why_not_bindable(item, ref)):
                self._report(item, why, context)

    def _report(self, item: Item, why: str, context: Context) -> None:
        # A node that is yet to come may bring a driver or a zone, and a rehearsal lacks them all. A PVC that
        # was Pending in the backup is no worse off than it was.
        if why.endswith(_FOR_NOW) or context.mode.rehearsal or dig(item.held, "status", "phase") == "Pending":
            item.warn("claim-pending", f"it will stay Pending: {why}")
        elif why.endswith(_STATIC):  # Whoever makes the volume has mended it.
            item.warn("claim-unbindable", f"it will stay Pending: {why}")
        else:
            refuse(item, "claim-unbindable", f"it would stay Pending: {why}", context)

    def _why_not_mountable(self, volume: Obj) -> Iterator[tuple[str, str]]:
        drivers = find(volume, "spec/csi/driver") or map(self._migrated_to, volume["spec"])
        for driver in filter(self._lacks_driver, filter(None, drivers)):
            code = "volume-unmountable" if self._may_get_driver(driver) else "driver-missing"
            yield code, f"none has the CSI driver {driver}"
        if wanted := self._unmet_placement(volume):
            yield "volume-unmountable", f"it needs {wanted}; see --node-mappings and --zone-mappings"
        for use in ("nodeStage", "nodePublish", "controllerPublish"):
            if secret := dig(volume, "spec", "csi", f"{use}SecretRef"):
                ref = Ref(kinds.SECRETS, secret.get("namespace", ""), secret.get("name", ""))
                if self._lacks_secret(ref):
                    yield "volume-unmountable", f"its driver needs {ref}, which is neither live nor restored"

    def _migrated_to(self, name: str) -> str:
        """Returns the CSI driver that serves an in-tree type or provisioner in the target, if one does."""
        for kind, (provisioner, driver, minor) in _MIGRATED_TYPES.items():
            if name in (kind, provisioner) and self._context.version >= (1, minor):
                return driver
        return ""

    def _unmet_placement(self, volume: Obj) -> str:
        terms, zones = find(volume, "spec/nodeAffinity/required/nodeSelectorTerms/*"), _zones_of(volume)
        if not (nodes := (terms or zones) and self._live("nodes")):
            return ""
        if terms and not any(kinds.nodes.term_matches(term, node) for term in terms for node in nodes):
            return " or ".join(" and ".join(map(_in_words, kinds.nodes.requirements(term))) for term in terms)
        # The scheduler also goes by a volume's zone label, on nodes that have one.
        if zones and all(found and found.isdisjoint(zones) for found in map(_zones_of, nodes)):
            return f"the zone {' or '.join(sorted(zones))}"
        return ""

    def _lacks_secret(self, ref: Ref) -> bool:
        """Tells whether a driver's Secret is missing. A target without nodes has no drivers to need it."""
        context = self._context
        if not self._live("nodes") or not context.lacks(ref):
            return False
        namesakes = (saved for saved in context.saved_refs(kinds.SECRETS) if saved.name == ref.name)
        is_coming = any(in_target(saved, context) == ref and context.restores(saved) for saved in namesakes)
        return not is_coming and self._live(kinds.SECRETS, ref.namespace, limit=1) is not None

    def _lacks_driver(self, driver: str) -> bool:
        """Tells whether no kubelet reports the driver, and the restore does not bring it."""
        registered = self._live("csinodes.storage.k8s.io")
        coming = self._context.restores(Ref(_DRIVERS, "", driver))
        return bool(registered) and not coming and driver not in find(registered, "*/spec/drivers/*/name")

    def _may_get_driver(self, driver: str) -> bool:
        """Tells whether the driver may be installed, so that a node which is yet to come would run it."""
        return self._context.mode.rehearsal or not self._context.lacks(Ref(_DRIVERS, "", driver))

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
            misfit = _misfit(volumes[name], self._as_admitted(item.body), ref)
            return misfit and f"its PersistentVolume {name} {misfit}"
        selector = LabelSelector.model_validate(dig(item.body, "spec", "selector") or {})
        candidates = (v for v in volumes.values() if selector.matches(v["metadata"].get("labels")))
        uid = dig(self._context.peek(ref), "metadata", "uid")
        for volume in sorted(candidates, key=lambda volume: not kinds.claim_of(volume)):
            is_free = dig(volume, "spec", "claimRef", "uid") in (None, uid)
            fits = is_free and not _misfit(volume, item.body, ref)
            if fits and self._taken.setdefault(volume["metadata"]["name"], ref) == ref:
                return ""
        return f"no free PersistentVolume fits it, and {why_not_provisioned}"

    def _as_admitted(self, claim: Obj) -> Obj:
        """Returns a PVC as admitted: one without a class gets the default, even if it names a volume."""
        if "storageClassName" in claim["spec"] or kinds.storage_class_of(claim):
            return claim
        classes = self._live(kinds.STORAGE_CLASSES) or ()
        names = [
            each["metadata"]["name"]
            for each in classes
            if kinds.is_default_class(kinds.STORAGE_CLASSES, each)
        ]
        return claim | {"spec": claim["spec"] | {"storageClassName": names[0]}} if len(names) == 1 else claim

    def _why_not_provisioned(self, item: Item) -> str:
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
            has_default = any(kinds.is_default_class(kinds.STORAGE_CLASSES, each) for each in classes)
            return "" if has_default or not self._live("nodes") else "there is no default StorageClass"
        missing = (
            ""
            if self._context.mode.rehearsal
            else f"the target has no StorageClass {name}; see --storage-class-mappings"
        )
        return next(
            (self._why_useless(each) for each in classes if each["metadata"]["name"] == name), missing
        )

    def _why_useless(self, storage_class: Obj) -> str:
        name, provisioner = storage_class["metadata"]["name"], storage_class.get("provisioner", "")
        if provisioner == "kubernetes.io/no-provisioner":
            return f"the StorageClass {name} has no provisioner"
        if self._context.version >= (1, _REMOVED_TYPES.get(provisioner.removeprefix("kubernetes.io/"), 999)):
            return f"Kubernetes no longer has the provisioner {provisioner}"
        is_csi = _CSI_DRIVER.fullmatch(provisioner) or provisioner in self._context.profiles.drivers.csi
        driver = provisioner if is_csi else self._migrated_to(provisioner)
        if driver and self._lacks_driver(driver):
            return f"no node has the CSI driver {driver}{_FOR_NOW if self._may_get_driver(driver) else ''}"
        topologies = find(storage_class, "allowedTopologies/*")
        nodes = topologies and self._live("nodes")
        if nodes and not any(_is_in(topology, node) for topology in topologies for node in nodes):
            return f"no node is in the allowedTopologies of the StorageClass {name}{_FOR_NOW}"
        return ""


def _zones_of(obj: Obj) -> set[str]:
    labels = obj["metadata"].get("labels") or {}
    return {zone for key in _ZONE_LABELS if labels.get(key) for zone in labels[key].split("__")}


def _is_in(topology: Obj, node: Obj) -> bool:
    """Tells whether a node is in a topology. Either zone key will do, as Kubernetes translates them."""
    labels = node["metadata"].get("labels") or {}
    for each in find(topology, "matchLabelExpressions/*"):
        found = _zones_of(node) if each.get("key") in _ZONE_LABELS else {labels.get(each.get("key"))}
        if found.isdisjoint(each.get("values") or ()):
            return False
    return True


def _misfit(volume: Obj, claim: Obj, ref: Ref) -> str:
    """Returns why Kubernetes would not bind the two. It checks nothing if each names the other."""
    offer, wish = volume["spec"], claim["spec"]
    if (holder := kinds.claim_of(volume)) and holder != ref:
        return f"is reserved for {holder}"
    if holder and wish.get("volumeName"):
        return ""
    if offer.get("volumeMode", "Filesystem") != wish.get("volumeMode", "Filesystem"):
        return "has another volumeMode"
    if not {*find(wish, "accessModes/*")} <= {*find(offer, "accessModes/*")}:
        return "lacks an access mode that it asks for"
    is_other_class = kinds.storage_class_of(volume) != kinds.storage_class_of(claim)
    if is_other_class and "storageClassName" in wish and not holder:
        return "is of another StorageClass"
    size, wanted = dig(offer, "capacity", "storage"), dig(wish, "resources", "requests", "storage")
    return f"has only {size}" if size and wanted and parse_quantity(size) < parse_quantity(wanted) else ""


def _in_words(requirement: Obj) -> str:
    values = ", ".join(requirement.get("values") or ())
    return f"{requirement.get('key')} {requirement.get('operator')} ({values})".removesuffix(" ()")
