"""Compares a backup with a cluster, and drafts the options for a restore."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from restow import kinds
from restow.backup.opening import Source, open_backup
from restow.kinds.paths import dig, find
from restow.kinds.profiles import Profiles, profiles_of
from restow.kube.client import Client
from restow.kube.errors import reading_the_cluster
from restow.model.errors import listing
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode
from restow.model.result import Outcome, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.report.text import printable
from restow.run.runner import RunOptions
from restow.run.wiring import execute
from restow.suggestions.survey import (
    APIS,
    DEFAULTS,
    DEVICES,
    DRIVERS,
    GATEWAY_CLASSES,
    HOST,
    NODE_LABELS,
    NODES,
    ZONE,
    Survey,
)
from restow.targets.cluster import ClusterTarget
from restow.targets.offline import NullTarget

_SHARED_STORAGE = re.compile("efs|fsx|file|nfs|cephfs|nas")
_FAST_STORAGE = re.compile(r"ssd|premium|fast|\bio[12]\b", re.IGNORECASE)
_INTERNAL_CLASS = re.compile(r"\b(internal|private|intranet)\b")
_CSI_NODES = "csinodes.storage.k8s.io"
_NOUNS = {
    kinds.STORAGE_CLASSES: "StorageClass",
    kinds.INGRESS_CLASSES: "IngressClass",
    kinds.PRIORITY_CLASSES: "PriorityClass",
    kinds.RUNTIME_CLASSES: "RuntimeClass",
    GATEWAY_CLASSES: "GatewayClass",
    ZONE: "zone",
    HOST: "node",
    NODE_LABELS: "node label",
}
_NEED_A_DECISION = ("cloud-identity", "cloud-load-balancer-class", "api-removed")


def suggest(backup: Source, spec: RestoreSpec | None = None, *, connection: Connection | None = None) -> str:
    """A commented options file: what the cluster lacks for this backup, and the likeliest mappings.

    It only reads the cluster. The filters of `spec` say which part of the backup counts.
    """
    spec, survey = spec or RestoreSpec(), Survey()
    with open_backup(backup) as opened, closing(Client(connection or Connection())) as client:
        with reading_the_cluster():
            target = ClusterTarget(client, Mode.DRY_RUN)
            draft = _Draft(survey, target, profiles := profiles_of(spec.profiles))
            provider = profiles.cloud_of_target(spec.provider, draft.live)
        offline = NullTarget(target.catalog.version)
        summary = execute(
            opened, RestoreSpec(provider=provider).over(spec), offline, RunOptions(actions=[survey])
        )
        with reading_the_cluster():
            return "".join(f"{line}\n" for line in draft.lines(summary, provider))


_Lack = tuple[str, str, str]  # Its words, and the subject and name under which the survey has its users.


class _Gap(NamedTuple):
    """A name that the target lacks, and what it has instead, the likeliest first."""

    name: str
    candidates: list[str]


class _Draft:
    def __init__(self, survey: Survey, target: ClusterTarget, profiles: Profiles) -> None:
        self._survey, self._target, self._profiles = survey, target, profiles
        self._listed = cache(lambda resource: target.live_list(resource, "", "", 0))
        self._unread: set[str] = set()
        self._unmapped: list[tuple[str, str]] = []  # The names that have no candidate, by their subjects.

    def live(self, resource: str) -> list[Obj]:
        if (found := self._listed(resource)) is None:
            self._unread.add(resource)
        return found or []

    def lines(self, summary: Summary, provider: str) -> Iterator[str]:
        unserved = self._unserved(summary)
        options = [
            *([f"provider: {json.dumps(provider)}"] if provider else []),
            *self._mapping("storageClassMapping", kinds.STORAGE_CLASSES, self._storage_classes()),
            *self._mapping("ingressClassMapping", kinds.INGRESS_CLASSES, self._ingress_classes(provider)),
            *self._mapping("zoneMapping", ZONE, self._spread(ZONE)),
            *self._mapping("nodeMapping", HOST, self._spread(HOST)),
            *self._mapping("labelMapping", NODE_LABELS, self._node_labels()),
        ]
        if converters := {self._converter_of(resource) for resource, _ in unserved} - {""}:
            options += ["", "# These convert kinds that the target does not serve."]
            options += [f"enabledActions: [{', '.join(sorted(converters))}]"]
        lacks, notes = [*self._lacks(summary, unserved, provider)], [*self._notes(summary)]
        yield _comment(f"Options for a restore into Kubernetes {self._target.destination.version}.")
        if lacks:
            yield "# The cluster lacks these, and no option makes up for them. Install them first:"
            yield from (_comment(f"- {lack}") for lack in lacks)
        if any(line.endswith("Mapping:") for line in options):
            yield _comment("Each mapping is a guess. Check it, and then give this file to -f.")
        elif not (lacks or options or self._unread):
            yield _comment("The cluster has all that was checked: nodes, classes, CSI drivers and APIs.")
        yield from options or ["namespaceMapping: {}  # Each object goes into its old namespace."]
        if notes:
            yield from ("", "# These need your decision:")
        yield from (_comment(f"- {note}") for note in notes)

    def _mapping(self, key: str, subject: str, found: Iterator[_Gap]) -> Iterator[str]:
        gaps = [*found]
        self._unmapped += [(subject, gap.name) for gap in gaps if not gap.candidates]
        if gaps := [gap for gap in gaps if gap.candidates]:
            yield from ("", f"{key}:")
        for name, (best, *others) in gaps:
            yield "  " + _comment(f"The target lacks {name}, which is used by {self._users(subject, name)}.")
            if others:
                yield "  " + _comment(f"It also has {listing(others)}.")
            yield f"  {json.dumps(name)}: {json.dumps(best)}"

    def _users(self, subject: str, name: str) -> str:
        return listing(sorted(self._survey.users[subject][name]), 3)

    def _lacks(self, summary: Summary, unserved: list[tuple[str, str]], provider: str) -> Iterator[str]:
        """Yields what has to be installed in the cluster, each with the items that need it."""
        written = {str(result.ref) for result in summary.results if result.outcome == Outcome.WRITTEN}
        for what, subject, name in (*self._nodes(), *self._classes(provider), *self._drivers()):
            if users := sorted(self._survey.users[subject][name] & written):
                yield f"{what}, for {listing(users, 3)}"
        for resource, version in unserved:
            if not self._converter_of(resource):
                yield f"The CRD or API of {resource} in {version}. Or exclude that resource"
        for resource in self._survey.users[APIS]:
            if not (
                self._target.catalog.best(resource) or self._survey.selects(Ref(kinds.CRDS, "", resource))
            ):
                yield f"The CRD and the controller of {resource}, for {self._users(APIS, resource)}"

    def _nodes(self) -> Iterator[_Lack]:
        users = self._survey.users
        if not users[NODES] or ((nodes := self.live("nodes")) == [] and "nodes" in self._unread):
            return
        if all(dig(node, "spec", "unschedulable") for node in nodes):
            yield "A node that is not cordoned" if nodes else "Nodes", NODES, "any"
        for name in sorted(users[DEVICES]):
            if all(dig(node, "status", "allocatable", name) in (None, "0") for node in nodes):
                yield f"A node with {name}", DEVICES, name

    def _classes(self, provider: str) -> Iterator[_Lack]:
        plain = kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, GATEWAY_CLASSES
        absent = [(each, name) for each in plain for name, _, comes in self._lacking(each) if not comes]
        for subject, name in (*self._unmapped, *absent):
            saved = self._survey.saved(Ref(subject, "", name)) if subject.endswith(".k8s.io") else None
            maker = dig(saved, "provisioner") or dig(saved, "spec", "controller")
            yield f"The {_NOUNS[subject]} {name}{f' of {maker}' if maker else ''}", subject, name
        cloud = self._profiles.clouds.get(provider)
        for resource in sorted(self._survey.users[DEFAULTS]):
            coming = map(self._survey.saved, filter(self._survey.selects, self._survey.saved_refs(resource)))
            classes = [*self.live(resource), *filter(None, coming)]
            is_built_in = resource == kinds.INGRESS_CLASSES and cloud and cloud.ingresses.built_in_classes
            has_default = is_built_in or any(kinds.is_default_class(resource, each) for each in classes)
            if not (has_default or resource in self._unread):
                yield f"A default {_NOUNS[resource]}", DEFAULTS, resource

    def _drivers(self) -> Iterator[_Lack]:
        """A driver need not have a CSIDriver object, but each node lists those that run on it."""
        for name, _, is_restored in self._lacking(DRIVERS):
            running = find(self.live(_CSI_NODES), "*/spec/drivers/*/name")
            if not (is_restored or name in running or _CSI_NODES in self._unread):
                yield f"The CSI driver {name}", DRIVERS, name

    def _by_name(self, resource: str) -> dict[str, Obj]:
        return {each["metadata"]["name"]: each for each in self.live(resource)}

    def _lacking(self, resource: str) -> Iterator[tuple[str, Obj, bool]]:
        """Each name that is not live, with the backup's object and whether that is restored."""
        names = self._survey.users[resource]
        for name in sorted(names.keys() - self._by_name(resource).keys()) if names else ():
            if resource not in self._unread:
                ref = Ref(resource, "", name)
                yield name, self._survey.saved(ref) or {}, self._survey.selects(ref)

    def _storage_classes(self) -> Iterator[_Gap]:
        live = self._by_name(kinds.STORAGE_CLASSES)
        drivers = {*find([*live.values()], "*/provisioner"), *self._by_name(DRIVERS)}
        for name, saved, is_restored in self._lacking(kinds.STORAGE_CLASSES):
            driver = saved.get("provisioner", "")
            comes_too = self._survey.selects(Ref(DRIVERS, "", driver))
            works = driver in (*drivers, "kubernetes.io/no-provisioner") or (
                comes_too and not self._profiles.clouds_with(lambda cloud: cloud.drivers, driver)
            )
            if is_restored and works:
                continue
            is_shared = name in self._survey.shared_classes or bool(_SHARED_STORAGE.search(driver))
            ranks = {
                other: (
                    each["provisioner"] == driver,
                    each["provisioner"] != "kubernetes.io/no-provisioner",
                    bool(_SHARED_STORAGE.search(each["provisioner"])) == is_shared,
                    _is_fast(other, each) == _is_fast(name, saved),
                    kinds.is_default_class(kinds.STORAGE_CLASSES, each),
                )
                for other, each in live.items()
            }
            yield _Gap(name, _ranked(name, ranks))

    def _ingress_classes(self, provider: str) -> Iterator[_Gap]:
        live, cloud = self._by_name(kinds.INGRESS_CLASSES), self._profiles.clouds.get(provider)
        objectless = cloud.ingresses.built_in_classes if cloud else ()
        for name, saved, is_restored in self._lacking(kinds.INGRESS_CLASSES):
            controller = dig(saved, "spec", "controller") or ""
            # Any other controller than a cloud's own comes with its class.
            is_a_clouds = self._profiles.clouds_with(lambda cloud: cloud.ingresses.controllers, controller)
            if (is_restored and not is_a_clouds) or name in objectless:
                continue
            is_internal = bool(_INTERNAL_CLASS.search(name))
            ranks: dict[str, tuple[bool, ...]] = {
                other: (
                    bool(_INTERNAL_CLASS.search(other)) == is_internal,
                    dig(each, "spec", "controller") == controller,
                    kinds.is_default_class(kinds.INGRESS_CLASSES, each),
                )
                for other, each in live.items()
            }
            for other in [each for each in objectless if bool(_INTERNAL_CLASS.search(each)) == is_internal][
                :1
            ]:
                ranks.setdefault(other, (True,))
            yield _Gap(name, _ranked(name, ranks))

    def _node_values(self, key: str) -> set[str]:
        return {value for node in self.live("nodes") if (value := dig(node, "metadata", "labels", key))}

    def _spread(self, key: str) -> Iterator[_Gap]:
        """What was apart stays apart, as far as the target has places."""
        places, used = self._node_values(key), self._survey.users[key]
        taken = {place: int(place in used) for place in places}
        for name in sorted(used.keys() - places) if self.live("nodes") else ():
            ranked = _ranked(name, {place: (-taken[place], place[-1] == name[-1]) for place in places})
            taken.update({place: taken[place] + 1 for place in ranked[:1]})
            yield _Gap(name, ranked)

    def _node_labels(self) -> Iterator[_Gap]:
        keys = dict.fromkeys(
            key for cloud in self._profiles.clouds.values() for key in cloud.node_pool_labels
        )
        pools = [f"{key}={value}" for key in keys for value in sorted(self._node_values(key))]
        for label in sorted(self._survey.users[NODE_LABELS]) if self.live("nodes") else ():
            key, _, value = label.partition("=")
            if not any(dig(node, "metadata", "labels", key) == value for node in self.live("nodes")):
                ranks = {pool: (_likeness(value, pool.partition("=")[2]),) for pool in pools}
                yield _Gap(label, _ranked(label, ranks) if key in keys else [])

    def _unserved(self, summary: Summary) -> list[tuple[str, str]]:
        """Resources and versions that the target does not serve, and whose CRD is not restored."""
        written = {
            (r.resource, r.api_version, r.kind) for r in summary.results if r.outcome == Outcome.WRITTEN
        }
        return sorted(
            (resource, version)
            for resource, version, kind in written
            if not self._target.catalog.served(version, kind)
            and not self._survey.selects(Ref(kinds.CRDS, "", resource))
        )

    def _converter_of(self, resource: str) -> str:
        return self._profiles.of(resource).converted_by

    def _notes(self, summary: Summary) -> Iterator[str]:
        resources = {result.resource for result in summary.results if result.outcome == Outcome.WRITTEN}
        new = (each for each in resources if not self._target.catalog.best(each))
        if groups := {
            each.partition(".")[2] for each in new if self._survey.selects(Ref(kinds.CRDS, "", each))
        }:
            names = listing(sorted(groups), 20)
            yield f"The backup brings the CRDs of {names}. Install their operators, unless it has those too."
        used = {result.namespace for result in summary.results if result.outcome == Outcome.WRITTEN}
        if both := sorted(used & self._by_name(kinds.NAMESPACES).keys()):
            yield f"These namespaces exist already: {listing(both)}. For a copy, add a namespaceMapping."
        for result in summary.results:
            yield from (f"{result.ref}: {text}" for code, text in result.warnings if code in _NEED_A_DECISION)
        if self._unread:
            yield f"Listing {listing(sorted(self._unread))} is forbidden, so those were not compared."
        elif not self.live("nodes") and any(self._survey.users[key] for key in (ZONE, HOST, NODE_LABELS)):
            yield "The target has no nodes, so zones and node selectors were not compared."


def _comment(text: str) -> str:
    """A name in a backup may hold a line break, which would end the comment."""
    return "# " + printable(text)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()


def _ranked(name: str, ranks: Mapping[str, tuple[float, ...]]) -> list[str]:
    """The highest rank first. Among equals, the name that is most alike."""
    return sorted(sorted(ranks), key=lambda other: (ranks[other], _likeness(name, other)), reverse=True)


def _is_fast(name: str, storage_class: Obj) -> bool:
    return bool(_FAST_STORAGE.search(f"{name} {dig(storage_class, 'parameters', 'type')}"))
