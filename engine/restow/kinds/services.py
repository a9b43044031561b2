"""Which of a Service's numbers someone chose, and which the source cluster assigned."""

from typing import Any

from restow.kinds.paths import dig, find
from restow.kinds.resources import LAST_APPLIED
from restow.model.objects import Obj, loads


def chosen_node_ports(service: Obj) -> set[int]:
    """Returns the node ports that someone chose, going by kubectl's annotation and managedFields."""
    spec = service.get("spec")
    if dig(spec, "type") not in ("NodePort", "LoadBalancer"):
        return set()
    applied = [port for port in find(_applied_spec(service), "ports/*") if _is_set(dig(port, "nodePort"))]
    managed = [
        _parsed(key.removeprefix("k:"))
        for ports in find(service, "metadata/managedFields/*/fieldsV1/f:spec/f:ports")
        for key in (ports if isinstance(ports, dict) else ())
        if dig(ports, key, "f:nodePort") is not None
    ]
    chosen = [
        dig(port, "nodePort")
        for port in find(spec, "ports/*")
        if any(_same_port(port, other) for other in applied)
        or {"port": dig(port, "port"), "protocol": dig(port, "protocol") or "TCP"} in managed
    ]
    if was_chosen(service, "healthCheckNodePort"):
        chosen.append(dig(spec, "healthCheckNodePort"))
    return {port for port in chosen if isinstance(port, int)}


def has_chosen_numbers(service: Obj) -> bool:
    is_headless = dig(service, "spec", "clusterIP") == "None"
    return bool(chosen_node_ports(service)) or (chosen_cluster_ips(service) > 0 and not is_headless)


def chosen_cluster_ips(service: Obj) -> int:
    """Returns how many of its addresses someone may have chosen, counted from the primary one."""
    return 2 if was_chosen(service, "clusterIPs") else int(was_chosen(service, "clusterIP"))


def was_chosen(service: Obj, field: str) -> bool:
    managed = find(service, f"metadata/managedFields/*/fieldsV1/f:spec/f:{field}")
    return bool(managed) or _is_set(dig(_applied_spec(service), field))


def _same_port(port: Any, applied: Obj) -> bool:
    if name := dig(port, "name"):
        return bool(name == applied.get("name"))
    return not applied.get("name") and str(dig(port, "nodePort")) == str(applied["nodePort"])


def _applied_spec(service: Obj) -> Any:
    return dig(_parsed(dig(service, "metadata", "annotations", LAST_APPLIED)), "spec")


def _parsed(text: Any) -> Any:
    """Parses JSON, or returns None if it is malformed."""
    try:
        return None if text is None else loads(str(text).encode())
    except ValueError:
        return None


def _is_set(value: Any) -> bool:
    return bool(value) and value != "0"
