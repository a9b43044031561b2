"""Velero's server and node agent: their workloads, their flags, and the ConfigMaps that those name."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from restow.kinds.paths import dig, find
from restow.model.errors import RestowError
from restow.model.objects import Obj, loads
from restow.nodeagent import versions
from restow.nodeagent.sources import (
    CONFIG_MAPS,
    DAEMON_SETS,
    DEPLOYMENTS,
    Source,
    Warn,
    name_of,
    namespace_of,
)
from restow.nodeagent.versions import MinVersion, Version
from restow.util.syntax import parse_duration

GLOBAL = "global"
REPOSITORY_KEY = re.compile(r"(.+-.+)-(kopia|restic)")
_COMMON_FIELDS = {"priorityclassname", "podlabels", "podannotations"}
# Those that no other program is likely to have.
_JOB_FIELDS = {"loadaffinity", "podresources", "keeplatestmaintenancejobs"}
_AGENT_FIELDS = {
    "loadaffinity",
    "loadconcurrency",
    "backuppvc",
    "restorepvc",
    "cachepvc",
    "privilegedfsbackup",
}

# The tolerations that Velero hands on to the pods that it makes.
_TOLERATED = ("kubernetes.azure.com/scalesetpriority", "CriticalAddonsOnly")


def fields_in(value: Any) -> set[str]:
    """The keys of a JSON object or its text, in lower case: Go matches them in any."""
    if isinstance(value, str) and value.lstrip().startswith("{"):  # Most ConfigMaps stop here.
        with suppress(ValueError):
            value = loads(value.encode())
    return {key.lower() for key in value} if isinstance(value, dict) else set()


def is_for_a_job(value: Any) -> bool:
    """A chart's values have a `global` with pod labels too, but among other things."""
    fields = fields_in(value)
    return bool(fields & _JOB_FIELDS) or set() < fields <= _COMMON_FIELDS


def _is_for_maintenance(data: Obj) -> bool:
    keys = [key for key in data if key.endswith((GLOBAL, "-kopia", "-restic"))]
    return any(is_for_a_job(data[key]) for key in keys if key == GLOBAL or REPOSITORY_KEY.fullmatch(key))


def _is_for_the_agent(data: Obj) -> bool:
    return (
        len(data) == 1 and bool(fields_in(*data.values()) & _AGENT_FIELDS) and not _is_for_maintenance(data)
    )


class VeleroRole(NamedTuple):
    title: str  # Of its ConfigMap.
    resource: str
    name: str  # That Velero's code knows the workload by.
    flag: str  # That names the ConfigMap.
    has_shape: Callable[[Obj], bool]  # Of a ConfigMap's data.

    def fits(self, config_map: Obj) -> bool:
        return isinstance(data := config_map.get("data"), dict) and self.has_shape(data)


AGENT = VeleroRole("node-agent", DAEMON_SETS, "node-agent", "node-agent-configmap", _is_for_the_agent)
SERVER = VeleroRole(
    "maintenance", DEPLOYMENTS, "velero", "repo-maintenance-job-configmap", _is_for_maintenance
)


@dataclass(frozen=True)
class Component:
    role: VeleroRole
    workload: Obj  # Empty where it is not to be found.
    stated: Version | None = None  # Wins over the image's tag.

    def __str__(self) -> str:
        return f"{self.workload.get('kind')} {namespace_of(self.workload)}/{name_of(self.workload)}"

    @property
    def template(self) -> Obj:
        return dig(self.workload, "spec", "template") or {}

    @property
    def container(self) -> Obj:
        return next(iter(find(self.template, "spec/containers/*")), {})

    @property
    def known_version(self) -> Version | None:
        return self.stated or versions.of_image(str(self.container.get("image")))

    @property
    def version(self) -> Version:
        return self.known_version or versions.NEWEST

    @property
    def config_name(self) -> str:
        fixed = self.role is AGENT and self.version < MinVersion.CONFIG_FLAGS
        return self.flag(self.role.flag) or ("node-agent-config" if fixed else "")

    def flag(self, name: str) -> str:
        """Its last value, with `$(VARIABLE)` filled in as the kubelet would where the value is plain."""
        line = " ".join(map(str, find(self.container, "command/*") + find(self.container, "args/*")))
        values = re.findall(rf"""(?<!\S)--{name}(?:=|\s+(?!--))["']?([^\s"']*)""", line)
        variables = {dig(entry, "name"): dig(entry, "value") for entry in find(self.container, "env/*")}
        return re.sub(
            r"\$\((\w+)\)", lambda found: str(variables.get(found[1]) or found[0]), ["", *values][-1]
        )

    def duration(self, flag: str) -> float:
        try:
            return parse_duration(self.flag(flag) or "0")
        except ValueError as error:
            raise RestowError(f"{self}: --{flag}: {error}") from None

    def allowed_tolerations(self) -> list[Obj]:
        first = {dig(each, "key"): each for each in reversed(find(self.template, "spec/tolerations/*"))}
        return [first[key] for key in _TOLERATED if key in first]


def components(source: Source, role: VeleroRole, namespace: str) -> list[Component]:
    """Known by name or by flag, with the one of Velero's own name first."""
    found = (Component(role, workload) for workload in source.list(role.resource, namespace))
    own = (each for each in found if name_of(each.workload) == role.name or each.flag(role.flag))
    return sorted(own, key=lambda each: name_of(each.workload) != role.name)


def component(source: Source, role: VeleroRole) -> Component:
    return next(iter(components(source, role, source.namespace)), Component(role, {}))


def config_map_of(source: Source, owner: Component, warn: Warn) -> Obj | None:
    """The one that the workload names. Without a workload to ask, the one that has the shape."""
    if name := owner.config_name:
        found = source.get(CONFIG_MAPS, source.namespace, name)
        if not found and owner.flag(owner.role.flag):
            warn("config-missing", f"{owner} names the ConfigMap {name}, which {source.label} lacks")
        return found
    shaped = list(filter(owner.role.fits, source.list(CONFIG_MAPS, source.namespace)))
    names = ", ".join(map(name_of, shaped))
    if shaped and owner.workload:
        warn(
            "config-unused", f"Velero does not read the ConfigMap {names}: {owner} has no --{owner.role.flag}"
        )
        return None
    if len(shaped) > 1:
        raise RestowError(
            f"{source.label} has several {owner.role.title} ConfigMaps ({names}): give --config"
        )
    return next(iter(shaped), None)
