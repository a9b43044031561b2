"""Finds what the items of a backup expect a cluster to have."""

import re
from collections import defaultdict
from collections.abc import Iterator

from restow import kinds
from restow.kinds.paths import dig, find
from restow.model.notes import Notes
from restow.model.objects import Obj
from restow.sdk import Action, Context, Item, Order

ZONE, HOST, NODE_LABELS = "topology.kubernetes.io/zone", "kubernetes.io/hostname", "node labels"
NODES, DEVICES, DEFAULTS, APIS = "nodes", "devices", "defaults", "APIs"
DRIVERS, GATEWAY_CLASSES = "csidrivers.storage.k8s.io", "gatewayclasses.gateway.networking.k8s.io"
_REQUIRED = "affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms"
_CLASS_FIELDS = {kinds.PRIORITY_CLASSES: "priorityClassName", kinds.RUNTIME_CLASSES: "runtimeClassName"}

_Names = Iterator[tuple[str, str]]


class Survey(Action):
    """Records what the items name, under the names that they have in the backup."""

    name, order = "survey", Order.MAP - 1

    def prepare(self, context: Context) -> None:
        self.saved, self.selects, self.saved_refs = context.saved, context.selects, context.saved_refs
        self.users: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.shared_classes: set[str] = set()

    def apply(self, item: Item, context: Context) -> None:
        pod = kinds.pod_spec(item.resource, item.body) or {}
        for subject, name in (*self._storage(item, pod), *_routing(item), *_placement(item, pod)):
            if name:
                self.users[subject][name].add(str(item.ref))

    def _storage(self, item: Item, pod: Obj) -> _Names:
        data = Notes(item.notes).volume_data
        for path in kinds.CLAIM_TEMPLATES.get(item.resource, ()):
            for claim in find(item.body, path):
                yield kinds.STORAGE_CLASSES, (name := kinds.storage_class_of(claim))
                is_static = dig(claim, "spec", "volumeName") and not data
                if not (name or is_static) and dig(claim, "spec", "storageClassName") is None:
                    yield DEFAULTS, kinds.STORAGE_CLASSES
                if "ReadWriteMany" in find(claim, "spec/accessModes/*"):
                    self.shared_classes.add(name)
        own = find(item.body, "spec/csi/driver") if item.resource == kinds.VOLUMES else []
        yield from ((DRIVERS, driver) for driver in own + find(pod, "volumes/*/csi/driver"))
        if item.resource == kinds.CLAIMS and data.get("method") == "csi":
            yield APIS, kinds.SNAPSHOTS


def _routing(item: Item) -> _Names:
    if item.resource == kinds.INGRESSES:
        name = kinds.ingress_class_of(item.body)
        yield (kinds.INGRESS_CLASSES, name) if name else (DEFAULTS, kinds.INGRESS_CLASSES)
    if item.resource == "gateways.gateway.networking.k8s.io":
        yield GATEWAY_CLASSES, dig(item.body, "spec", "gatewayClassName")


def _placement(item: Item, pod: Obj) -> _Names:
    yield NODES, "any" if item.resource in kinds.PAUSABLE else ""
    yield from ((resource, pod.get(field, "")) for resource, field in _CLASS_FIELDS.items())
    limits = find(pod, "containers/*/resources/limits")
    yield from (
        (DEVICES, name) for each in limits for name in each or () if "/" in name and str(each[name]) != "0"
    )
    terms = find(pod, _REQUIRED) + find(item.body, "spec/nodeAffinity/required/nodeSelectorTerms")
    required = [each for each in find(terms, "*/*/matchExpressions/*") if each.get("operator") == "In"]
    labels = [(each.get("key", ""), value) for each in required for value in find(each, "values/*")]
    for key, value in (*(pod.get("nodeSelector") or {}).items(), *labels):
        if re.fullmatch(kinds.ZONE_KEYS, key):
            yield from ((ZONE, zone) for zone in value.split("__"))
        else:
            yield (HOST, value) if re.fullmatch(kinds.NODE_KEYS, key) else (NODE_LABELS, f"{key}={value}")
