"""A Service's addresses and ports, and webhooks that were made through v1beta1."""

from contextlib import suppress
from functools import cache, partial
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from itertools import takewhile

from restow import kinds
from restow.kinds.paths import slots
from restow.model.notes import Notes
from restow.sdk import Action, Context, Item, Obj, Ref, Role, dig, find, remove
from restow_actions.related import destination_of

Network = IPv4Network | IPv6Network

_NODE_PORTS = ("spec/ports/*/nodePort", "spec/healthCheckNodePort")


class ServiceCleanup(Action):
    """Drops the addresses, IP families and node ports that the source assigned. Chosen ones stay."""

    name = "service"
    role = Role.CLEAN
    resources = (kinds.SERVICES,)
    restore_only = True
    stateless = True

    def prepare(self, context: Context) -> None:
        self._in_target = cache(partial(ClusterIps, context))

    def apply(self, item: Item, context: Context) -> None:
        addresses, is_authored = _cluster_ips(item.body), Notes(item.notes).authored
        if addresses and "None" not in addresses and not context.spec.preserve_cluster_ips:
            chosen = addresses if is_authored else addresses[: kinds.chosen_cluster_ips(item.original())]
            free = [*takewhile(lambda address: self._may_keep(address, item, context), chosen)]
            remove(item.body, "spec/clusterIP", "spec/clusterIPs")
            if free:
                item.body["spec"] |= {"clusterIP": free[0]} | ({"clusterIPs": free} if free[1:] else {})
        if dig(item.body, "spec", "ipFamilies") and not (context.spec.preserve_cluster_ips or is_authored):
            _drop_assigned_families(item)
        ports = [slot for path in _NODE_PORTS for slot in slots(item.body, path)]
        if ports and not context.spec.preserve_node_ports:
            written = {holder[key] for holder, key in ports if is_authored}
            kept = self._free_for_it(written or kinds.chosen_node_ports(item.original()), item, context)
            for holder, key in ports:
                if holder[key] not in kept:
                    del holder[key]

    def _may_keep(self, address: str, item: Item, context: Context) -> bool:
        there = destination_of(item, context)
        if not context.mode.online:
            why = "only a cluster can tell that it is free; see --preserve-cluster-ips"
        elif live := _cluster_ips(context.peek(there)):
            why = "" if address in live else "the live Service has another"
        else:
            why = self._in_target().reserve(address, there)
        if why:
            item.warn("cluster-ip-changed", f"it loses its chosen address {address}: {why}")
        return not why

    def _free_for_it(self, chosen: set[int], item: Item, context: Context) -> set[int]:
        """Returns the chosen node ports, less those that a clone's live original has."""
        destination = context.spec.target_namespace(item.ref.namespace)
        source = (
            item.ref.namespace if destination != item.ref.namespace else Notes(item.notes).source_namespace
        )
        original = context.peek(item.ref._replace(namespace=source)) if chosen and source else None
        if taken := chosen & {port for path in _NODE_PORTS for port in find(original, path)}:
            numbers = ", ".join(map(str, sorted(taken)))
            item.warn(
                "node-port-changed",
                f"the original in {source} has the node port {numbers}, so it gets another",
            )
        return chosen - taken


def _drop_assigned_families(service: Item) -> None:
    """Drops the IP families that nobody chose, since the target may have others."""
    original, spec = service.original(), service.body["spec"]
    if not kinds.was_chosen(original, "ipFamilies"):
        del spec["ipFamilies"]
    if spec.get("ipFamilyPolicy") == "SingleStack" and not kinds.was_chosen(original, "ipFamilyPolicy"):
        del spec["ipFamilyPolicy"]


def _cluster_ips(service: Obj | None) -> list[str]:
    """Returns a Service's cluster IPs, the primary one first."""
    both = find(service, "spec/clusterIP") + find(service, "spec/clusterIPs/*")
    return [*dict.fromkeys(filter(None, both))]


class ClusterIps:
    """Tracks the target's free cluster IPs. It only reads, so a dry run gets the same answers."""

    def __init__(self, context: Context) -> None:
        services = context.live_list(kinds.SERVICES)
        self._is_known = services is not None
        self._holders = {
            ip_address(address): Ref(kinds.SERVICES, live["metadata"]["namespace"], live["metadata"]["name"])
            for live in services or ()
            for address in _cluster_ips(live)
            if address != "None"
        }
        self._ranges = _declared_ranges(context) or self._ranges_in_use()

    def reserve(self, address: str, service: Ref) -> str:
        """Reserves an address for a Service, or returns why the Service cannot have it."""
        if not self._is_known:
            return "this account cannot list Services to see that it is free"
        with suppress(ValueError):
            ip = ip_address(address)
            if ip in self._holders or any(
                ip in each and ip not in (each[0], each[-1]) for each in self._ranges
            ):
                holder = self._holders.setdefault(ip, service)
                return "" if holder == service else f"{holder} has it"
        return "it is not known to be in the target's range"

    def _ranges_in_use(self) -> list[Network]:
        """Guesses each family's range, as the smallest network that holds all live addresses."""
        ranges: dict[int, Network] = {}
        for ip in self._holders:
            network = ranges.get(ip.version) or ip_network(ip)
            while ip not in network:
                network = network.supernet()
            ranges[ip.version] = network
        return [*ranges.values()]


def _declared_ranges(context: Context) -> list[Network]:
    declared = context.live_list("servicecidrs.networking.k8s.io") or ()
    lasting = [each for each in declared if not dig(each, "metadata", "deletionTimestamp")]
    return [*map(ip_network, find(lasting, "*/spec/cidrs/*"))]


class Webhook(Action):
    """Gives webhooks the unique names and the sideEffects that v1 demands."""

    name = "webhook"
    role = Role.CLEAN
    resources = kinds.WEBHOOK_CONFIGURATIONS
    stateless = True

    def apply(self, item: Item, context: Context) -> None:
        if item.body["apiVersion"] != "admissionregistration.k8s.io/v1":
            return
        names = set()
        for number, webhook in enumerate(find(item.body, "webhooks/*"), start=1):
            name, effects = webhook.get("name"), webhook.get("sideEffects")
            if effects not in ("None", "NoneOnDryRun"):
                webhook["sideEffects"] = "None"
                message = f"{name} had sideEffects {effects or 'unset'}, which v1 refuses"
                item.warn("side-effects-changed", f"{message}. With None, dry runs will call it")
            if name in names:
                webhook["name"] = f"{number}.{name}"
                item.warn(
                    "webhook-renamed", f"v1 refuses a second webhook called {name}: it is {webhook['name']}"
                )
            names.add(name)
