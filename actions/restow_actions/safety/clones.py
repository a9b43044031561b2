"""What a clone must not share with its original: addresses, host names and GitOps marks."""

import re
from collections.abc import Iterator
from functools import cache, partial

from restow.sdk import Action, Context, Item, Obj, Order, Ref, kinds
from restow.sdk.diff import listing
from restow.sdk.paths import dig, find, pointer, remove, steps_of
from restow_actions.relatives import destination_of

_INGRESSES, _GATEWAYS = "ingresses.networking.k8s.io", "gateways.gateway.networking.k8s.io"
SOURCE_NAMESPACE = "sourceNamespace"  # A note: where an item was before a mapping moved it.


def _annotations(*keys: str) -> tuple[str, ...]:
    return tuple(pointer(("metadata", "annotations", key)) for key in keys)


_DNS_RECORD = _annotations(*(f"external-dns.alpha.kubernetes.io/{key}hostname" for key in ("", "internal-")))

# Fields that ask for one particular address, load balancer or DNS record.
PINNED_ADDRESSES = {
    kinds.SERVICES: (
        "spec/loadBalancerIP",
        "spec/externalIPs",
        *_DNS_RECORD,
        *_annotations(
            "metallb.io/loadBalancerIPs",
            "metallb.universe.tf/loadBalancerIPs",
            "kube-vip.io/loadbalancerIPs",
            "lbipam.cilium.io/ips",
            "io.cilium/lb-ipam-ips",
            "networking.gke.io/load-balancer-ip-addresses",
            "kubernetes.digitalocean.com/load-balancer-id",
            "loadbalancer.openstack.org/load-balancer-id",
            "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-id",
            "service.beta.kubernetes.io/aws-load-balancer-name",
            "service.beta.kubernetes.io/aws-load-balancer-eip-allocations",
            "service.beta.kubernetes.io/aws-load-balancer-private-ipv4-addresses",
            "service.beta.kubernetes.io/azure-load-balancer-ipv4",
            "service.beta.kubernetes.io/azure-load-balancer-ipv6",
            "service.beta.kubernetes.io/azure-pip-name",
            "service.beta.kubernetes.io/azure-dns-label-name",
        ),
    ),
    _INGRESSES: (
        *_DNS_RECORD,
        *_annotations(
            "kubernetes.io/ingress.global-static-ip-name",
            "kubernetes.io/ingress.regional-static-ip-name",
            "alb.ingress.kubernetes.io/load-balancer-name",
        ),
    ),
    _GATEWAYS: ("spec/addresses", *_DNS_RECORD),
}
HOST_NAMES = {
    _INGRESSES: "spec/rules/*/host",
    _GATEWAYS: "spec/listeners/*/hostname",
    **{f"{kind}routes.gateway.networking.k8s.io": "spec/hostnames/*" for kind in ("http", "grpc", "tls")},
    "routes.route.openshift.io": "spec/host",
    "httpproxies.projectcontour.io": "spec/virtualhost/fqdn",
    "virtualservices.networking.istio.io": "spec/hosts/*",
}

# The labels and annotations by which a tool knows its objects, and prunes those that Git does not have.
GITOPS_MARKS = {
    "Argo CD": (
        "argocd.argoproj.io/instance",
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/installation-id",
    ),
    "Flux": tuple(
        f"{tool}.toolkit.fluxcd.io/{key}" for tool in ("kustomize", "helm") for key in ("name", "namespace")
    ),
}
_INSTANCE = "app.kubernetes.io/instance"  # Argo CD's mark before 3.0, but selectors use it too.


class AddressInUse(Action):
    """Takes from a clone the pinned addresses that a live object has, and warns of shared host names."""

    name = "address-in-use"
    order = Order.CHECK
    resources = tuple({*PINNED_ADDRESSES, *HOST_NAMES})
    restore_only = True

    def idle(self, context: Context) -> str | None:
        return None if context.online else "the target is not a cluster"

    def prepare(self, context: Context) -> None:
        self._live = cache(partial(context.live_list))

    def apply(self, item: Item, context: Context) -> None:
        if SOURCE_NAMESPACE not in item.notes:
            return
        paths = PINNED_ADDRESSES.get(item.resource, ())
        for path in paths:
            for taken, holder in self._rivals(item, _words(item.body, path), paths, context):
                remove(item.body, path)
                item.warn("address-in-use", f"it loses {steps_of(path)[-1]}, as {holder} has {taken}")
        if path := HOST_NAMES.get(item.resource, ""):
            hosts = {host for host in _words(item.body, path) if "." in host}
            for taken, holder in self._rivals(item, hosts, (path,), context):
                advice = "so it may get some of that traffic. A rule can give it another host"
                item.warn("host-in-use", f"{holder} also serves {taken}, {advice}")

    def _rivals(
        self, item: Item, wanted: set[str], paths: tuple[str, ...], context: Context
    ) -> Iterator[tuple[str, str]]:
        """What a live object in another namespace has of these values, and that object's name."""
        if not wanted:
            return
        original = Ref(item.resource, item.notes[SOURCE_NAMESPACE], item.ref.name)
        home = destination_of(item, context).namespace
        for live in self._live(item.resource) or filter(None, [context.live(original)]):
            held = {word for path in (*paths, "status/loadBalancer/ingress") for word in _words(live, path)}
            if live["metadata"]["namespace"] != home and (taken := sorted(wanted & held)):
                yield (
                    listing(taken),
                    "{kind} {namespace}/{name}".format(kind=live["kind"], **live["metadata"]),
                )
                return


def _words(obj: Obj, path: str) -> set[str]:
    """The addresses or names in a field, which may be a list, or text with commas."""
    values = [value for below in ("", "/*", "/*/value", "/*/ip") for value in find(obj, path + below)]
    return {word for value in values if isinstance(value, str) for word in re.findall(r"[^,\s]+", value)}


class GitOpsTracking(Action):
    """Takes from a clone the marks by which Argo CD or Flux would take it for the original, and prune it."""

    name = "gitops-tracking"
    order = Order.MAP + 10

    def idle(self, context: Context) -> str | None:
        return None if context.spec.namespace_mapping else "no namespace is mapped"

    def prepare(self, context: Context) -> None:
        self._applications = find(context.live_list("applications.argoproj.io"), "*/metadata/name")

    def apply(self, item: Item, context: Context) -> None:
        home = item.ref.name if item.resource == kinds.NAMESPACES else item.ref.namespace
        if context.spec.target_namespace(home) == home:
            return
        tracked = False
        for tool, keys in GITOPS_MARKS.items():
            if dropped := [
                key for key in keys for marks in (item.labels, item.annotations) if marks.pop(key, 0)
            ]:
                tracked = True
                item.warn("gitops-untracked", f"it loses {listing(dropped)}, or {tool} could prune it")
        owned = dig(item.held, "metadata", "ownerReferences")
        if not tracked and not owned and (application := item.labels.get(_INSTANCE)) in self._applications:
            advice = f"If Argo CD tracks by label, change {_INSTANCE} with a rule"
            item.warn("gitops-tracked", f"Argo CD's Application {application} may prune it. {advice}")
