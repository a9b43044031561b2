"""Where each kind names a namespace, an image, a storage class, a zone, a node or a host.

To have a mapping reach another field, add a row here.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, Literal, NamedTuple

from restow.sdk import Obj, dumps, kinds, loads, pointer, slots

FieldType = Literal["namespace", "image", "storage class", "zone", "node", "host", "ingress class"]


class Field(NamedTuple):
    path: str  # A `|` enters the JSON document in the text that the path has led to.
    keys: str = ""  # With this pattern, the path leads to labels or a requirement, whose key must match.
    part: str = ""  # With this pattern, its group is the name, in each place where it matches the text.


class Place(NamedTuple):
    """A field, and the object or part of one that its path starts from."""

    root: Any
    field: Field


def _annotation(key: str) -> str:
    return pointer(("metadata", "annotations", key))


def _in_pods(*fields: str | Field) -> dict[str, list[Field]]:
    rows = [Field(field) if isinstance(field, str) else field for field in fields]
    return {
        resource: [row._replace(path=f"{spec}/{row.path}") for row in rows]
        for resource, spec in kinds.POD_SPECS.items()
    }


def _in(resources: str | tuple[str, ...], *fields: str | Field) -> dict[str, list[Field]]:
    rows = [Field(field) if isinstance(field, str) else field for field in fields]
    return dict.fromkeys([resources] if isinstance(resources, str) else resources, rows)


def topology_fields(keys: str, *paths: str) -> list[Field]:
    """Volumes list several zones with `__`, and classes with commas."""
    return [Field(path, keys, r"((?:(?!__)[^,\s])+)(?:__)?") for path in paths]


def _topology(keys: str) -> list[dict[str, list[Field]]]:
    requirements = ("matchExpressions/*", "matchFields/*")
    terms = (f"{REQUIRED}/nodeSelectorTerms/*", f"{_PREFERRED}/*/preference")
    of_pods = (f"affinity/nodeAffinity/{term}/{each}" for term in terms for each in requirements)
    of_volumes = (f"spec/nodeAffinity/required/nodeSelectorTerms/*/{each}" for each in requirements)
    of_classes = ("parameters", "allowedTopologies/*/matchLabelExpressions/*")
    return [
        _in_pods(*topology_fields(keys, "nodeSelector", *of_pods)),
        _in(kinds.VOLUMES, *topology_fields(keys, "metadata/labels", *of_volumes)),
        _in(kinds.CLAIMS, *topology_fields(keys, "spec/selector/matchLabels")),
        _in(kinds.STORAGE_CLASSES, *topology_fields(keys, *of_classes)),
    ]


REQUIRED, _PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
POD_AFFINITY_TERMS = [
    f"affinity/{affinity}/{term}"
    for affinity in ("podAffinity", "podAntiAffinity")
    for term in (f"{REQUIRED}/*", f"{_PREFERRED}/*/podAffinityTerm")
]
_CSI_USES = ("controller-publish", "controller-expand", "node-stage", "node-publish", "node-expand")
_CSI_SECRETS = ("controllerPublish", "controllerExpand", "nodeStage", "nodePublish", "nodeExpand")
_TRAEFIK_ROUTES = tuple(
    f"ingressroute{kind}.traefik.{domain}" for kind in ("s", "tcps") for domain in ("io", "containo.us")
)
_GATEWAY = "gateway.networking.k8s.io"
_ROUTES = tuple(f"{kind}routes.{_GATEWAY}" for kind in ("http", "grpc", "tls", "tcp", "udp"))
_FILTERS = ("spec/rules/*/filters/*", "spec/rules/*/backendRefs/*/filters/*")
_APPLICATION = (
    "spec/destination/namespace",
    "spec/ignoreDifferences/*/namespace",
    *(
        f"spec/{source}/{tool}/namespace"
        for source in ("source", "sources/*", "sourceHydrator/drySource")
        for tool in ("helm", "kustomize")
    ),
)
_GENERATORS = (
    "list", "clusters", "git", "matrix", "merge", "scmProvider", "pullRequest", "plugin",
    "clusterDecisionResource",
)  # fmt: skip
_ACCOUNT_NAMESPACE = r"^system:serviceaccounts?:([^:]+)"
_BEFORE_SLASH = r"^([^/]+)"
_CLASS_FIELDS = ("spec/storageClassName", _annotation(kinds.STORAGE_CLASS_ANNOTATION))
_NETWORKS = "annotations/k8s.v1.cni.cncf.io~1networks|*/namespace"

# Each table is by resource, and `*` is every resource.
FIELDS: dict[FieldType, list[dict[str, list[Field]]]] = {
    "namespace": [
        _in("*", _annotation("meta.helm.sh/release-namespace")),
        _in("*", Field(_annotation("cert-manager.io/inject-ca-from"), part=_BEFORE_SLASH)),
        _in("*", Field(_annotation("cert-manager.io/inject-ca-from-secret"), part=_BEFORE_SLASH)),
        _in("*", _annotation("image.openshift.io/triggers") + "|*/from/namespace"),
        _in_pods(*(f"{term}/namespaces/*" for term in POD_AFFINITY_TERMS)),
        {
            r: [Field(f"{spec.removesuffix('spec')}metadata/{_NETWORKS}")]
            for r, spec in kinds.POD_SPECS.items()
        },
        _in(
            (kinds.ROLE_BINDINGS, kinds.CLUSTER_ROLE_BINDINGS),
            "subjects/*/namespace",
            Field("subjects/*/name", part=_ACCOUNT_NAMESPACE),
        ),
        _in(kinds.WEBHOOK_CONFIGURATIONS, "webhooks/*/clientConfig/service/namespace"),
        _in(kinds.NAMESPACES, "metadata/name", "metadata/labels/kubernetes.io~1metadata.name"),
        _in(kinds.VOLUMES, "spec/claimRef/namespace"),
        _in(kinds.VOLUMES, *(f"spec/csi/{use}SecretRef/namespace" for use in _CSI_SECRETS)),
        _in(kinds.CLAIMS, "spec/dataSourceRef/namespace"),
        _in(
            kinds.STORAGE_CLASSES,
            *(
                f"parameters/csi.storage.k8s.io~1{use}-secret-namespace"
                for use in ("provisioner", *_CSI_USES)
            ),
        ),
        _in(kinds.SNAPSHOT_CONTENTS, "spec/volumeSnapshotRef/namespace"),
        _in(kinds.INGRESS_CLASSES, "spec/parameters/namespace"),
        _in(kinds.API_SERVICES, "spec/service/namespace"),
        _in(kinds.CRDS, "spec/conversion/webhook/clientConfig/service/namespace"),
        _in(kinds.CRDS, "spec/conversion/webhookClientConfig/service/namespace"),
        _in("endpoints", "subsets/*/addresses/*/targetRef/namespace"),
        _in("endpoints", "subsets/*/notReadyAddresses/*/targetRef/namespace"),
        _in("endpointslices.discovery.k8s.io", "endpoints/*/targetRef/namespace"),
        _in(
            "flowschemas.flowcontrol.apiserver.k8s.io",
            "spec/rules/*/subjects/*/serviceAccount/namespace",
            "spec/rules/*/resourceRules/*/namespaces/*",
        ),
        _in("validatingadmissionpolicybindings.admissionregistration.k8s.io", "spec/paramRef/namespace"),
        _in(_ROUTES, "spec/parentRefs/*/namespace", "spec/rules/*/backendRefs/*/namespace"),
        _in(_ROUTES[:2], *(f"{filters}/requestMirror/backendRef/namespace" for filters in _FILTERS)),
        _in(_ROUTES[0], *(f"{filters}/externalAuth/backendRef/namespace" for filters in _FILTERS)),
        _in(
            f"gateways.{_GATEWAY}",
            "spec/listeners/*/tls/certificateRefs/*/namespace",
            "spec/tls/backend/clientCertificateRef/namespace",
            "spec/tls/frontend/default/validation/caCertificateRefs/*/namespace",
            "spec/tls/frontend/perPort/*/tls/validation/caCertificateRefs/*/namespace",
        ),
        _in(f"referencegrants.{_GATEWAY}", "spec/from/*/namespace"),
        _in(
            "securitycontextconstraints.security.openshift.io",
            *(Field(f"{who}/*", part=_ACCOUNT_NAMESPACE) for who in ("users", "groups")),
        ),
        _in("applications.argoproj.io", *_APPLICATION),
        _in(
            "applicationsets.argoproj.io",
            *(f"spec/template/{path}" for path in _APPLICATION),
            *(f"spec/generators/*/{each}/template/spec/destination/namespace" for each in _GENERATORS),
            "spec/generators/*/list/elements/*/namespace",
        ),
        _in(
            "appprojects.argoproj.io",
            *(f"spec/{key}/*/namespace" for key in ("destinations", "destinationServiceAccounts")),
            "spec/sourceNamespaces/*",
            "spec/syncWindows/*/namespaces/*",
        ),
        _in(kinds.FLUX_RECONCILERS[:2], "spec/targetNamespace", "spec/dependsOn/*/namespace"),
        _in(
            "kustomizations.kustomize.toolkit.fluxcd.io",
            *(f"spec/{key}/namespace" for key in ("sourceRef", "healthChecks/*", "ignore/*/target")),
        ),
        _in(
            "helmreleases.helm.toolkit.fluxcd.io",
            "spec/storageNamespace",
            *(f"spec/{key}/namespace" for key in ("chartRef", "chart/spec/sourceRef")),
            "spec/driftDetection/ignore/*/target/namespace",
            "spec/postRenderers/*/kustomize/patches/*/target/namespace",
        ),
        _in("imageupdateautomations.image.toolkit.fluxcd.io", "spec/sourceRef/namespace"),
        _in("alerts.notification.toolkit.fluxcd.io", "spec/eventSources/*/namespace"),
        _in("receivers.notification.toolkit.fluxcd.io", "spec/resources/*/namespace"),
        _in("imagepolicies.image.toolkit.fluxcd.io", "spec/imageRepositoryRef/namespace"),
        _in("servicemonitors.monitoring.coreos.com", "spec/namespaceSelector/matchNames/*"),
        _in("podmonitors.monitoring.coreos.com", "spec/namespaceSelector/matchNames/*"),
    ],
    "image": [_in_pods("containers/*/image", "initContainers/*/image", "volumes/*/image/reference")],
    "storage class": [
        _in(resource, *(f"{holder}/{field}" for holder in holders for field in _CLASS_FIELDS))
        for resource, holders in (kinds.CLAIM_TEMPLATES | {kinds.VOLUMES: ("",)}).items()
    ],
    "zone": _topology(kinds.ZONE_KEYS),
    "node": [*_topology(kinds.NODE_KEYS), _in_pods("nodeName")],
    "ingress class": [
        _in(
            "ingresses.networking.k8s.io", "spec/ingressClassName", _annotation("kubernetes.io/ingress.class")
        ),
        _in(
            ("issuers.cert-manager.io", "clusterissuers.cert-manager.io"),
            *(f"spec/acme/solvers/*/http01/ingress/{key}" for key in ("class", "ingressClassName")),
        ),
    ],
    "host": [
        _in("ingresses.networking.k8s.io", "spec/rules/*/host"),
        _in(f"gateways.{_GATEWAY}", "spec/listeners/*/hostname"),
        _in(_ROUTES[:3], "spec/hostnames/*"),
        _in("routes.route.openshift.io", "spec/host"),
        _in("httpproxies.projectcontour.io", "spec/virtualhost/fqdn"),
        _in("virtualservices.networking.istio.io", "spec/hosts/*"),
        _in("gateways.networking.istio.io", Field("spec/servers/*/hosts/*", part=r"([^/]+)$")),
        _in(("virtualservers.k8s.nginx.org", "transportservers.k8s.nginx.org"), "spec/host"),
        _in(_TRAEFIK_ROUTES, Field("spec/routes/*/match", part=r"(?:Host(?:SNI)?\(|`,\s*)`([^`/]+)(?=`)")),
    ],
}


def resources_with(field_type: FieldType) -> tuple[str, ...]:
    return tuple({resource: 0 for table in FIELDS[field_type] for resource in table})


def names_in(obj: Obj, resource: str, field_type: FieldType) -> set[str]:
    names: dict[str, str] = {}
    places = [Place(obj, field) for field in fields_of(resource, field_type)]
    map_places(places, lambda name: names.setdefault(name, name))
    return {*names}


@cache
def fields_of(resource: str, field_type: FieldType) -> list[Field]:
    return [field for table in FIELDS[field_type] for key in (resource, "*") for field in table.get(key, ())]


def map_places(places: list[Place], rename: Callable[[str], str]) -> None:
    """A value is mapped once, however many rows lead to it."""

    def in_place(found: re.Match[str]) -> str:
        before, after = found.string[found.start() : found.start(1)], found.string[found.end(1) : found.end()]
        return before + rename(found[1]) + after

    done: dict[tuple[int, Any, str], Any] = {}  # It keeps each holder alive, and so its ID unique.
    for root, field in places:
        path, _, inside = field.path.partition("|")
        for holder, key in _selected(root, path, field.keys) if field.keys else slots(root, path):
            if isinstance(text := holder[key], str) and (id(holder), key, inside) not in done:
                done[id(holder), key, inside] = holder
                if inside:
                    holder[key] = _map_embedded(text, field._replace(path=inside), rename)
                else:
                    holder[key] = re.sub(field.part, in_place, text) if field.part else text and rename(text)


def _selected(root: Any, path: str, keys: str) -> Iterator[tuple[Any, Any]]:
    for holder, key in slots(root, path):
        if not path.endswith("*"):
            yield from ((holder[key], label) for label in holder[key] or () if re.fullmatch(keys, label))
        elif re.fullmatch(keys, holder[key].get("key", "")) and holder[key].get("values"):
            yield from slots(holder[key], "values/*")
            holder[key]["values"] = list(dict.fromkeys(holder[key]["values"]))  # Two may have become one.


def _map_embedded(text: str, field: Field, rename: Callable[[str], str]) -> str:
    """Text that is not JSON, or in which nothing changes, stays exactly as it is."""
    with suppress(ValueError):
        before, document = loads(text.encode()), loads(text.encode())
        map_places([Place(document, field)], rename)
        return text if document == before else dumps(document).decode()
    return text
