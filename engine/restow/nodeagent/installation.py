"""Finds Velero's server and node agent, their versions and flags, and the ConfigMaps that those name."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from restow.kinds.paths import dig, find
from restow.model.errors import RestowError
from restow.model.objects import Obj, loads
from restow.nodeagent.sources import (
    CONFIG_MAPS,
    DAEMON_SETS,
    DEPLOYMENTS,
    ObjectSource,
    Warn,
    name_of,
    namespace_of,
)
from restow.util.syntax import parse_duration
from restow.velero.flags import flag_of

Version = tuple[int, int, int]

NEWEST: Version = (1, 19, 0)
_LAST_PATCH = 99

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
    "csisnapshotmetadataserviceconfigs",
}

# The tolerations that Velero hands on to the pods that it makes.
_TOLERATED = ("kubernetes.azure.com/scalesetpriority", "CriticalAddonsOnly")


class MinVersion:
    """Lists the release of Velero that each feature came with, according to its code."""

    MAINTENANCE_JOBS = LOAD_AFFINITY = (1, 14, 0)
    CONFIG_FLAGS = (1, 15, 0)
    ALLOW_LISTS = HISTORY = FULL_INTERVAL = WINDOWS = (1, 16, 0)
    PULL_SECRETS = (1, 16, 2)
    AFFINITY_BY_CLASS = MOVER_TOLERATIONS = SECURITY_CONTEXTS = PRIORITY = KEEP_IN_CONFIG = (1, 17, 0)
    JOB_TOLERATIONS = FAST_CLONES = (1, 17, 1)
    ONE_JOB_AFFINITY = POD_METADATA = (1, 18, 0)
    TOPOLOGY = EPHEMERAL_STORAGE = (1, 18, 1)
    LONG_HISTORY = KOPIA_ONLY = (1, 19, 0)


def parse_version(text: str) -> Version:
    if not (version := _leading_version(text)):
        raise RestowError(f"{text!r} is not a release of Velero from 1.10 on, such as 1.17 or 1.18.1")
    return version


def _version_of_image(image: str) -> Version | None:
    return _leading_version(image.partition("@")[0].rpartition("/")[2].partition(":")[2])


def format_version(version: Version) -> str:
    return ".".join(map(str, version[:2] if version[2] == _LAST_PATCH or version == NEWEST else version))


def _leading_version(tag: str) -> Version | None:
    """Returns the release that a tag starts with, or None.

    There was no node agent before 1.10, so a lower number is that of a product that bundles Velero.
    """
    found = re.match(r"v?1\.([1-9]\d)(?:\.(\d+))?(?![\d.])", tag)
    return (1, int(found[1]), int(found[2] or _LAST_PATCH)) if found else None


def fields_in(value: Any) -> set[str]:
    """Returns the keys of a JSON object or its text in lower case, since Go ignores their case."""
    if isinstance(value, str) and value.lstrip().startswith("{"):  # Most ConfigMaps stop here.
        with suppress(ValueError):
            value = loads(value.encode())
    return {key.lower() for key in value} if isinstance(value, dict) else set()


def is_for_a_job(value: Any) -> bool:
    """Tells whether a value holds a maintenance Job's settings.

    A Helm chart's `global` has Pod labels too, but among other fields.
    """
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
    """Describes how to recognise the server or the node agent, and its ConfigMap."""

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
    """Reads the version and flags of the server's Deployment or the node agent's DaemonSet."""

    role: VeleroRole
    workload: Obj  # Empty where it is not to be found.
    version_override: Version | None = None  # Wins over the image's tag.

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
        return self.version_override or _version_of_image(str(self.container.get("image")))

    @property
    def version(self) -> Version:
        return self.known_version or NEWEST

    @property
    def config_name(self) -> str:
        fixed = self.role is AGENT and self.version < MinVersion.CONFIG_FLAGS
        return self.flag(self.role.flag) or ("node-agent-config" if fixed else "")

    def flag(self, name: str) -> str:
        return flag_of(self.container, name)

    def duration(self, flag: str) -> float:
        try:
            return parse_duration(self.flag(flag) or "0")
        except ValueError as error:
            raise RestowError(f"{self}: --{flag}: {error}") from None

    def allowed_tolerations(self) -> list[Obj]:
        first = {dig(each, "key"): each for each in reversed(find(self.template, "spec/tolerations/*"))}
        return [first[key] for key in _TOLERATED if key in first]


def components(source: ObjectSource, role: VeleroRole, namespace: str) -> list[Component]:
    """Returns the workloads that have the role's name or its flag, with the one of that name first."""
    found = (Component(role, workload) for workload in source.list(role.resource, namespace))
    own = (each for each in found if name_of(each.workload) == role.name or each.flag(role.flag))
    return sorted(own, key=lambda each: name_of(each.workload) != role.name)


def component(source: ObjectSource, role: VeleroRole) -> Component:
    return next(iter(components(source, role, source.namespace)), Component(role, {}))


def config_map_of(source: ObjectSource, owner: Component, warn: Warn) -> Obj | None:
    """Returns the ConfigMap that the workload names or, without a workload, one with the right fields."""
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
