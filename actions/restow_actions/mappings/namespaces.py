"""References to a mapped namespace. An item's own namespace is set after all actions, as in Velero."""

import re
from collections.abc import Callable
from typing import Any

from restow.model.objects import dumps
from restow.sdk import Action, Context, Item, Obj, Order, kinds
from restow.sdk.paths import dig, find, rewrite
from restow_actions.mappings.sharing import MOVED_SUBJECTS, POINTED_AT
from restow_actions.safety.clones import HOST_NAMES, PINNED_ADDRESSES, SOURCE_NAMESPACE

NAME_LABEL = "kubernetes.io/metadata.name"
_ACCOUNT = re.compile(r"^(system:serviceaccounts?:)([^:]+)")
_BINDINGS = (kinds.ROLE_BINDINGS, kinds.CLUSTER_ROLE_BINDINGS)
_CSI_SECRETS = ("controllerPublish", "controllerExpand", "nodeStage", "nodePublish", "nodeExpand")
_AFFINITY_TERMS = [
    f"affinity/{affinity}/{term}"
    for affinity in ("podAffinity", "podAntiAffinity")
    for term in (
        "requiredDuringSchedulingIgnoredDuringExecution/*",
        "preferredDuringSchedulingIgnoredDuringExecution/*/podAffinityTerm",
    )
]
_ROUTES = [f"{kind}routes.gateway.networking.k8s.io" for kind in ("http", "grpc", "tcp", "tls", "udp")]

# Where each kind has the name of a namespace.
REFERENCES: dict[str, list[str]] = {
    **{r: [f"{spec}/{term}/namespaces/*" for term in _AFFINITY_TERMS] for r, spec in kinds.POD_SPECS.items()},
    **{resource: ["subjects/*/namespace"] for resource in _BINDINGS},
    **{resource: ["webhooks/*/clientConfig/service/namespace"] for resource in kinds.WEBHOOK_CONFIGURATIONS},
    **{
        resource: ["spec/parentRefs/*/namespace", "spec/rules/*/backendRefs/*/namespace"]
        for resource in _ROUTES
    },
    kinds.NAMESPACES: ["metadata/name", f"metadata/labels/{NAME_LABEL.replace('/', '~1')}"],
    kinds.VOLUMES: [
        "spec/claimRef/namespace",
        *(f"spec/csi/{use}SecretRef/namespace" for use in _CSI_SECRETS),
    ],
    kinds.CLAIMS: ["spec/dataSourceRef/namespace"],
    kinds.STORAGE_CLASSES: [
        f"parameters/csi.storage.k8s.io~1{use}-secret-namespace"
        for use in (
            "provisioner",
            "controller-publish",
            "controller-expand",
            "node-stage",
            "node-publish",
            "node-expand",
        )
    ],
    kinds.INGRESS_CLASSES: ["spec/parameters/namespace"],
    kinds.API_SERVICES: ["spec/service/namespace"],
    kinds.CRDS: [
        "spec/conversion/webhook/clientConfig/service/namespace",
        "spec/conversion/webhookClientConfig/service/namespace",
    ],
    "endpoints": [
        "subsets/*/addresses/*/targetRef/namespace",
        "subsets/*/notReadyAddresses/*/targetRef/namespace",
    ],
    "endpointslices.discovery.k8s.io": ["endpoints/*/targetRef/namespace"],
    "flowschemas.flowcontrol.apiserver.k8s.io": [
        "spec/rules/*/subjects/*/serviceAccount/namespace",
        "spec/rules/*/resourceRules/*/namespaces/*",
    ],
    "validatingadmissionpolicybindings.admissionregistration.k8s.io": ["spec/paramRef/namespace"],
    "volumesnapshotcontents.snapshot.storage.k8s.io": ["spec/volumeSnapshotRef/namespace"],
    "gateways.gateway.networking.k8s.io": ["spec/listeners/*/tls/certificateRefs/*/namespace"],
    "referencegrants.gateway.networking.k8s.io": ["spec/from/*/namespace"],
    "servicemonitors.monitoring.coreos.com": ["spec/namespaceSelector/matchNames/*"],
    "podmonitors.monitoring.coreos.com": ["spec/namespaceSelector/matchNames/*"],
}
# Annotations that hold a namespace, or NAMESPACE/NAME.
_ANNOTATIONS = (
    "meta.helm.sh/release-namespace",
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
)


class NamespaceMapping(Action):
    """Points references at the namespaces that theirs were mapped to."""

    name = "map-namespaces"
    order = Order.MAP

    def idle(self, context: Context) -> str | None:
        return None if context.spec.namespace_mapping else "no namespace is mapped"

    def prepare(self, context: Context) -> None:
        self._mention = re.compile("|".join(context.spec.namespace_mapping).encode())

    def apply(self, item: Item, context: Context) -> None:
        text = dumps(item.body)
        if not self._mention.search(text):  # As most items of a large backup do not.
            return
        left: set[str] = set()

        def to(name: str) -> str:
            if (new := context.spec.target_namespace(name)) != name:
                left.add(name)
            return new

        _map_references(item, text, to)
        if context.spec.target_namespace(item.ref.namespace) != item.ref.namespace:
            item.notes.pop(MOVED_SUBJECTS, None)
            _note_move(item)
        elif left and item.resource not in (kinds.NAMESPACES, kinds.VOLUMES):
            item.notes[POINTED_AT] = sorted(left)


def _map_references(item: Item, text: bytes, to: Callable[[str], str]) -> None:
    subjects = (
        [dict(subject) for subject in find(item.body, "subjects/*")] if item.resource in _BINDINGS else []
    )
    for path in REFERENCES.get(item.resource, ()):
        rewrite(item.body, path, to)
    for key in _ANNOTATIONS:
        if key in item.annotations:
            namespace, slash, name = item.annotations[key].partition("/")
            item.annotations[key] = to(namespace) + slash + name
    if NAME_LABEL.encode() in text:
        _map_selectors(item.body, to)
    if subjects:
        _map_subjects(item, subjects, to)


def _map_selectors(value: Any, to: Callable[[str], str]) -> None:
    """Only namespaces have this label, so a selector on it is one of namespaces, in any kind."""
    if isinstance(value, dict):
        if isinstance(name := dig(value, "matchLabels", NAME_LABEL), str):
            value["matchLabels"][NAME_LABEL] = to(name)
        if value.get("key") == NAME_LABEL:
            rewrite(value, "values/*", to)
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _map_selectors(child, to)


def _map_subjects(item: Item, before: list[Obj], to: Callable[[str], str]) -> None:
    rewrite(
        item.body, "subjects/*/name", lambda name: _ACCOUNT.sub(lambda found: found[1] + to(found[2]), name)
    )
    moved = [index for index, subject in enumerate(item.body["subjects"]) if subject != before[index]]
    if moved:
        item.notes[MOVED_SUBJECTS] = [dict(item.body["subjects"][index]) for index in moved]


def _note_move(item: Item) -> None:
    if item.resource in PINNED_ADDRESSES or item.resource in HOST_NAMES:
        item.notes.setdefault(SOURCE_NAMESPACE, item.ref.namespace)
    if item.body.get("type") == "helm.sh/release.v1":
        item.warn("helm-release", f"Helm's record inside still names the namespace {item.ref.namespace}")
