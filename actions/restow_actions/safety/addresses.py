"""What a clone must not share with its original: addresses, load balancers and hosts."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from restow import kinds
from restow.kinds.paths import pointer, steps_of
from restow.kinds.profiles import Profiles
from restow.model.errors import listing
from restow.model.notes import Notes
from restow.sdk import Context, Item, Obj, Ref, dig, find, remove
from restow_actions.mappings.fields import FieldMapper
from restow_actions.related import destination_of
from restow_actions.safety import ClusterCheck
from restow_actions.safety.hosts import park_catch_all, parked
from restow_actions.safety.originals import SOURCE_GONE, is_clone

_HOST_IN_USE = "host-in-use"
_PINS = {"addresses", "address_annotations", "load_balancer_ids", "dns_annotations"}
_GATEWAYS = "gateways.gateway.networking.k8s.io"


def with_addresses(profiles: Profiles) -> tuple[str, ...]:
    """Returns the resources that can ask for one particular address, load balancer or host name."""
    found = profiles.having(
        lambda facts: facts.fields.host or facts.fields.tls_host or _PINS & facts.clone.model_fields_set
    )
    return tuple(each for each in found if each != "*")  # What any kind may have adds no kind.


def _annotations(keys: Iterable[str], holder: tuple[str, ...] = ("metadata",)) -> list[str]:
    return [pointer((*holder, "annotations", key)) for key in keys]


class AddressInUse(ClusterCheck):
    """Takes from a clone the pinned addresses and the host names that a live object has."""

    name = "address-in-use"

    def configure(self, context: Context) -> None:
        self.resources = with_addresses(context.profiles)

    def prepare(self, context: Context) -> None:
        self._profiles, self._live = context.profiles, cache(context.live_list)
        self._hosts, self._all_hosts = FieldMapper("host", context), FieldMapper("host", context, "tls host")

    def apply(self, item: Item, context: Context) -> None:
        if Notes(item.notes).source_namespace:
            self._drop_taken_addresses(item, context)
            self._give_up_taken_hosts(item, context)
        if item.resource == kinds.SERVICES and SOURCE_GONE not in context.spec.allow:
            self._leave_source_load_balancer(item, context)

    def _pinning_paths(self, resource: str) -> list[str]:
        """Returns the fields that ask for an address. A Gateway hands annotations down to its Service."""
        own, of_services = (self._profiles.of(each).clone for each in (resource, kinds.SERVICES))
        keys = *own.dns_annotations, *own.load_balancer_ids, *own.address_annotations
        handed_down = (*of_services.load_balancer_ids, *of_services.address_annotations)
        below = _annotations(handed_down, ("spec", "infrastructure")) if resource == _GATEWAYS else []
        return [*own.addresses, *_annotations(keys), *below]

    def _drop_taken_addresses(self, item: Item, context: Context) -> None:
        for path in self._pinning_paths(item.resource):
            wanted = _words(item.body, path)
            if wanted and context.drill:
                remove(item.body, path)
                continue
            for live, held in self._holders(item, path, context) if wanted else ():
                if taken := sorted(wanted & held):
                    remove(item.body, path)
                    message = f"it loses {steps_of(path)[-1]}, as {_name(live)} has {listing(taken)}"
                    item.warn("address-in-use", message)
                    break

    def _holders(self, item: Item, path: str, context: Context) -> Iterator[tuple[Obj, set[str]]]:
        """Yields live objects with their addresses. external-dns makes records for the hosts of any kind."""
        is_record = path in _annotations(self._profiles.of(item.resource).clone.dns_annotations)
        for resource in self.resources if is_record else (item.resource,):
            paths = *self._pinning_paths(resource), "status/loadBalancer/ingress"
            for live in self._other_objects(item, resource, context):
                hosts = self._hosts.names(resource, live) if is_record else set()
                yield live, hosts | _words(live, *paths)

    def _leave_source_load_balancer(self, item: Item, context: Context) -> None:
        for key in filter(item.annotations.get, self._profiles.of(kinds.SERVICES).clone.load_balancer_ids):
            own = context.peek(destination_of(item, context)) or {}
            services = self._live(kinds.SERVICES) or [own]
            if given := dig(own, "metadata", "annotations", key):  # It keeps the load balancer that it has.
                item.annotations[key] = given
            elif all(dig(live, "metadata", "annotations", key) != item.annotations[key] for live in services):
                del item.annotations[key]
                why = f"it loses {key} and gets a new load balancer, as the source may still use that one"
                item.warn(
                    "target-group-shared", f"{why}. If the source is gone, --allow {SOURCE_GONE} keeps it"
                )

    def _give_up_taken_hosts(self, item: Item, context: Context) -> None:
        taken, namespace = self._taken_hosts(item, context), destination_of(item, context).namespace
        advice = "--host-mappings gives it its own"
        if _HOST_IN_USE in context.spec.allow or not is_clone(item, context):
            if served := sorted(taken.keys() & self._hosts.names(item.resource, item.body)):
                why = f"{taken[served[0]]} also serves {listing(served)}, so it may get some of that traffic"
                item.warn(_HOST_IN_USE, f"{why}. {advice}")
            return
        self._all_hosts.map(item, lambda host: parked(host, namespace) if host in taken else host)
        if hosts := sorted(taken):
            Notes(item.notes).disarmed = True
            why = f"{taken[hosts[0]]} serves {listing(hosts)}"
            item.warn(_HOST_IN_USE, f"it has {parked(hosts[0], namespace)} instead, as {why}. {advice}")
        if host := park_catch_all(item, namespace):
            why = "it would have taken requests for any host, as the original does"
            item.warn(_HOST_IN_USE, f"it serves only {host}, as {why}. A rule can give it another host")

    def _taken_hosts(self, item: Item, context: Context) -> dict[str, str]:
        """Returns those of the item's hosts that a live object serves, each with that object."""
        hosts = {host for host in self._all_hosts.names(item.resource, item.body) if "." in host}
        if context.drill:  # A name of one of its Services is its own.
            return {
                host: "the original" for host in hosts if context.drill.namespaces.isdisjoint(host.split("."))
            }
        taken = {
            host: _name(live)
            for resource in (self._hosts.resources if hosts else ())
            for live in self._other_objects(item, resource, context)
            for host in hosts & self._hosts.names(resource, live)
        }
        original = Ref(item.resource, Notes(item.notes).source_namespace, item.ref.name)
        if hosts and not context.peek(original) and not context.lacks(original):  # It cannot be read.
            return (
                dict.fromkeys(hosts & self._all_hosts.names(item.resource, item.original()), str(original))
                | taken
            )
        return taken

    def _other_objects(self, item: Item, resource: str, context: Context) -> Iterator[Obj]:
        """Yields the live objects of a resource, less the clone's own, or only the original if it must."""
        original = Ref(resource, Notes(item.notes).source_namespace, item.ref.name)
        destination = destination_of(item, context).namespace
        for live in self._live(resource) or filter(None, [context.peek(original)]):
            namespace, name = live["metadata"].get("namespace"), live["metadata"]["name"]
            is_saved = name == item.metadata["name"] or context.saved(Ref(resource, item.ref.namespace, name))
            if not (namespace == destination and is_saved):
                yield live


def _name(obj: Obj) -> str:
    return f"{obj['kind']} {Ref('', obj['metadata'].get('namespace', ''), obj['metadata']['name'])}"


def _words(obj: Obj, *paths: str) -> set[str]:
    """Returns the addresses or names in a field, which may be a list, or text with commas or JSON."""
    forms = ("", "/*", "/*/value", "/*/ip")
    values = [value for path in paths for below in forms for value in find(obj, path + below)]
    text = " ".join(value for value in values if isinstance(value, str))
    return {word.lower().rstrip(".") for word in re.findall(r'[^,\s"\[\]]+', text)}
