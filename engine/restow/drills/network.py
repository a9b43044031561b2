"""The NetworkPolicy that confines a drill, and whether the cluster enforces it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from ipaddress import ip_network

from restow import kinds
from restow.kinds.paths import dig, find
from restow.kinds.profiles import Profiles
from restow.kube.errors import unless_closed
from restow.kube.reader import Reader
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.util.globs import matches_any

API_SERVER = "kube-apiserver"
_NAME = "kubernetes.io/metadata.name"


def policy_spec(reader: Reader, drill: str, more_peers: Iterable[str]) -> Obj:
    """Lets traffic flow between the drill's namespaces and with `more_peers`, and out to DNS."""
    peers = [_namespaces(kinds.DRILL, drill), *(peer for word in more_peers for peer in _peers(reader, word))]
    # A node's DNS cache is no Pod, so any address may be a resolver. OpenShift's listen on another port.
    dns = [{"ports": _ports(53)}, {"to": [_namespaces(_NAME, "openshift-dns")], "ports": _ports(5353)}]
    return {
        "podSelector": {},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": peers}],
        "egress": [{"to": peers}, *dns],
    }


def _peers(reader: Reader, word: str) -> list[Obj]:
    if word == API_SERVER:  # A policy sees the addresses behind a Service.
        slices = reader.objects_of(
            "endpointslices.discovery.k8s.io", "default", "kubernetes.io/service-name=kubernetes"
        )
        if addresses := find(slices, "*/endpoints/*/addresses/*"):
            return [peer for address in addresses for peer in _peers(reader, address)]
        raise RestowError(f"--allow-traffic: the cluster does not show the address of {word}, so give that")
    with suppress(ValueError):
        return [{"ipBlock": {"cidr": str(ip_network(word, strict=False))}}]
    if "/" in word or not reader.find(Ref(kinds.NAMESPACES, "", word)):
        raise RestowError(f"--allow-traffic: {word!r} is not {API_SERVER}, an IP range or a live namespace")
    return [_namespaces(_NAME, word)]


def _namespaces(label: str, value: str) -> Obj:
    return {"namespaceSelector": {"matchLabels": {label: value}}}


def _ports(number: int) -> list[Obj]:
    return [{"protocol": protocol, "port": number} for protocol in ("UDP", "TCP")]


def policy_agent(reader: Reader, profiles: Profiles) -> str:
    """Returns a running DaemonSet that is known to enforce NetworkPolicies, or the empty string."""
    with unless_closed():
        for each in reader.objects_of("daemonsets.apps"):
            namespace, name = each["metadata"]["namespace"], each["metadata"]["name"]
            ready, wanted = (dig(each, "status", key) for key in ("numberReady", "desiredNumberScheduled"))
            if ready and ready == wanted and matches_any(profiles.drills.policy_agents, name):
                return f"{namespace}/{name}"
    return ""


def other_policies(reader: Reader, namespaces: Collection[str]) -> Iterator[Notice]:
    """Yields a note for each policy that an operator has added, since policies add up."""
    for policy in reader.readable(kinds.NETWORK_POLICIES, namespaces, f"!{kinds.DRILL}"):
        if (namespace := policy["metadata"]["namespace"]) in namespaces:
            name = policy["metadata"]["name"]
            yield Notice(
                "not-confined",
                f"something made the NetworkPolicy {namespace}/{name}, which may let more through",
            )
