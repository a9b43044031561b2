"""Zones and nodes, wherever an object selects or records them."""

import re
from collections.abc import Iterator
from functools import partial

from restow.model.volume_data import NOTE
from restow.sdk import Context, Item, Obj, kinds
from restow.sdk.paths import dig, find, pointer, rewrite
from restow.sdk.zones import relocate, zone_for_disk, zones_of
from restow_actions.mappings.base import Mapping

_NODE_TERMS = (
    "affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/*",
    "affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution/*/preference",
)
_TERMS = {
    **{resource: [f"{spec}/{term}" for term in _NODE_TERMS] for resource, spec in kinds.POD_SPECS.items()},
    kinds.VOLUMES: ["spec/nodeAffinity/required/nodeSelectorTerms/*"],
    kinds.STORAGE_CLASSES: ["allowedTopologies/*"],
}
_LABEL_MAPS = {
    **{resource: f"{spec}/nodeSelector" for resource, spec in kinds.POD_SPECS.items()},
    kinds.VOLUMES: "metadata/labels",
    kinds.STORAGE_CLASSES: "parameters",
    kinds.CLAIMS: "spec/selector/matchLabels",
}
_DISKS = (
    "csi/volumeHandle", "awsElasticBlockStore/volumeID", "azureDisk/diskURI", "cinder/volumeID",
    "gcePersistentDisk/pdName",
)  # fmt: skip
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class _TopologyMapping(Mapping):
    resources = tuple(_LABEL_MAPS)
    keys: re.Pattern[str]

    def apply(self, item: Item, context: Context) -> None:
        for labels in find(item.body, _LABEL_MAPS[item.resource]):
            for key in filter(self.keys.fullmatch, labels):
                # Volumes list several zones with `__`, and classes with commas.
                labels[key] = "".join(map(self.rename, re.split(r"(__|, ?)", labels[key])))
        for requirement in _requirements(item):
            if self.keys.fullmatch(requirement.get("key", "")) and requirement.get("values"):
                requirement["values"] = list(dict.fromkeys(map(self.rename, requirement["values"])))


def _requirements(item: Item) -> Iterator[Obj]:
    for term in _TERMS.get(item.resource, ()):
        for kind in ("matchExpressions", "matchFields", "matchLabelExpressions"):
            yield from find(item.body, f"{term}/{kind}/*")


class ZoneMapping(_TopologyMapping):
    """Changes zones in node selectors, affinities, volumes and storage classes."""

    name = "map-zones"
    subject = "zone"
    keys = re.compile(kinds.ZONE_KEYS)

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.zone_mapping

    def apply(self, item: Item, context: Context) -> None:
        before = zones_of(item.body) if item.resource == kinds.VOLUMES else []
        super().apply(item, context)
        if not before or {*before} == {*zones_of(item.body)}:
            return
        data = item.notes.get(NOTE) if context.spec.restore_volumes else None
        if dig(data, "method") == "native":  # Its disk will be made there, by restow or by Velero.
            zone = zone_for_disk(item.body, dig(data, "details", "zone") or "", self.renames)
            rewrite(item.body, "spec/csi/volumeHandle", lambda handle: relocate(handle, zone))
        elif not data and dig(item.body, "spec", "persistentVolumeReclaimPolicy") != "Delete":
            item.conditions.append(partial(_warn_if_same_disk, item, _disk_of(item.body), before))


def _disk_of(volume: Obj) -> str:
    return next((disk for path in _DISKS for disk in find(volume, f"spec/{path}")), "")


def _warn_if_same_disk(item: Item, disk: str, zones: list[str]) -> None:
    """Runs after the rules. A handle is never guessed: that name in the new zone may be another disk's."""
    if disk and disk == _disk_of(item.body) and {*zones} != {*(mapped := zones_of(item.body))}:
        message = (
            f"it now asks for nodes in {', '.join(mapped)}, but its disk {disk} stays in {', '.join(zones)}"
        )
        item.warn("disk-not-moved", f"{message}. Copy the disk there, and set the copy's ID with a rule")


class NodeMapping(_TopologyMapping):
    """Changes node names in selectors, affinities, pod templates, local volumes and claims."""

    name = "map-nodes"
    subject = "node"
    keys = re.compile(kinds.NODE_KEYS)

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.node_mapping

    def apply(self, item: Item, context: Context) -> None:
        super().apply(item, context)
        if item.resource in kinds.POD_SPECS:
            rewrite(item.body, f"{kinds.POD_SPECS[item.resource]}/nodeName", self.rename)
        # Clean-up drops a claim's node, here and in the restore of a tarball, unless it is mapped.
        node = (
            dig(item.original(), "metadata", "annotations", _SELECTED_NODE)
            if item.resource == kinds.CLAIMS
            else None
        )
        if node in self.renames:
            item.metadata["annotations"] = item.annotations | {_SELECTED_NODE: self.rename(node)}
            item.notes["ruled"] = sorted(
                {*item.notes.get("ruled", ()), pointer(("metadata", "annotations", _SELECTED_NODE))}
            )
