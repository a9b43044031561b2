"""Answers questions about resources and clouds, from all the profiles of a run."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, reduce
from typing import Any, TypeVar, cast

from restow.kinds import resources as kinds
from restow.kinds.catalog import full_names
from restow.kinds.paths import dig, find, pointer, steps_of
from restow.kinds.profiles import loader
from restow.kinds.profiles.cloud_schema import Cloud
from restow.kinds.profiles.schema import Profile, ResourceProfile, Section, Skip, SkipReason
from restow.kinds.references import REFERENCES, Reference, references, references_of_pods
from restow.model.inspection import ProfileInfo
from restow.model.objects import Obj, Ref
from restow.util.documents import Document
from restow.util.globs import expand_braces, is_literal, matches, matches_any

T = TypeVar("T")

BUILT_IN_ORIGIN = "restow"
_NOTHING_KNOWN = ResourceProfile.empty()
_SKIP_MESSAGES = {
    "not-in-drill": "{} would act on it outside the drill",
    "completed": "it had ended, and would run again",
    "generated": "{} makes its own",
    "source-cluster": "each cluster makes its own",
    "cluster-config": "each {} cluster has its own",
}


@lru_cache(maxsize=16)
def profiles_of(files: tuple[Document, ...] = ()) -> "Profiles":
    """Returns the built-in profiles with those of a user's files. Raises RestowError for a mistake."""
    own = [(each, file.source) for file in files for each in loader.read(file)]
    return Profiles([*((each, BUILT_IN_ORIGIN) for each in loader.built_in()), *own])


class Profiles:
    """Where several profiles speak of one resource or cloud, their facts add up."""

    def __init__(self, documents: list[tuple[Profile | Cloud, str]]) -> None:
        self.documents = documents  # Each with its origin.
        self.projects = [each for each, _ in documents if isinstance(each, Profile)]
        self._entries = [
            (pattern, facts, origin)
            for each, origin in documents
            if isinstance(each, Profile)
            for pattern, facts in _entries_of(each)
        ]
        self.clouds: dict[str, Cloud] = {}
        for cloud in (each for each, _ in documents if isinstance(each, Cloud)):
            name = self.provider(cloud.metadata.name)
            self.clouds[name] = _merged(self.clouds.get(name, cloud), cloud)
        self.pod_template = reduce(_merged, (each.pod_template for each in self.projects))
        self.drivers = reduce(_merged, (each.drivers for each in self.projects))
        self.helper_pods = reduce(_merged, (each.helper_pods for each in self.projects))
        self.drills = reduce(_merged, (each.drills for each in self.projects))
        self.field_managers = reduce(_merged, (each.field_managers for each in self.projects))
        self.public_annotations = tuple(key for each in self.projects for key in each.public_annotations)
        self.of, self._references = cache(self._of), cache(self._references_of)
        self.tracking_keys = cache(self._tracking_keys)
        self.skip_rules = lru_cache(maxsize=1 << 14)(self._skip_rules)

    def listed(self) -> list[ProfileInfo]:
        return [
            ProfileInfo(
                each.metadata.name,
                each.kind,
                each.metadata.title,
                origin,
                tuple(each.resources) if isinstance(each, Profile) else (),
                tuple(f"{source.url} {source.version}" for source in each.metadata.sources),
            )
            for each, origin in self.documents
        ]

    def _of(self, resource: str) -> ResourceProfile:
        """Returns all that is known of a resource, which is named under its current group."""
        known = _NOTHING_KNOWN
        for pattern, facts, origin in self._entries:
            if matches(pattern, resource):
                if origin != BUILT_IN_ORIGIN and resource in loader.HOLD_DATA:
                    facts = facts.model_copy(update={"skip": ()})
                if facts.status == "restore":  # It wins, as `rebuilt` would lose that status unseen.
                    known = known.model_copy(update={"status": facts.status})
                known = _merged(known, facts)
        return known

    def having(self, test: Callable[[ResourceProfile], Any]) -> tuple[str, ...]:
        """Returns the resources, or the globs on them, of which a profile says something."""
        return tuple(dict.fromkeys(pattern for pattern, facts, _ in self._entries if test(facts)))

    def own_resources(self) -> Iterator[tuple[str, str]]:
        """Yields each resource that a user's profile names in full, with that profile's file."""
        for document, origin in self.documents:
            if origin != BUILT_IN_ORIGIN and isinstance(document, Profile):
                yield from ((name, origin) for name, _ in _entries_of(document) if is_literal(name))

    def resources_with_references(self) -> tuple[str, ...]:
        return *REFERENCES, *self.having(lambda facts: facts.references or facts.pod_templates)

    def skipped_as(self, reason: SkipReason) -> tuple[str, ...]:
        return self.having(lambda facts: any(rule.reason == reason for rule in facts.skip))

    def _skip_rules(self, reason: SkipReason, resource: str, namespace: str) -> list[Skip]:
        rules = (rule for rule in self.of(resource).skip if rule.reason == reason)
        return [rule for rule in rules if not rule.when or any(each.admits(namespace) for each in rule.when)]

    def why_skipped(self, reason: SkipReason, resource: str, namespace: str, obj: Obj) -> str:
        """Returns the message of the first rule that leaves an object out for this reason, if any does."""
        for rule in self.skip_rules(reason, resource, namespace):
            if rule.holds(obj, namespace):
                return rule.message
        return ""

    def is_in_every_namespace(self, ref: Ref) -> bool:
        """Tells whether each cluster makes an object of that name for itself, such as kube-root-ca.crt."""
        named = {"metadata": {"name": ref.name}}
        is_default = (ref.resource, ref.name) == (kinds.SERVICE_ACCOUNTS, "default")
        return is_default or bool(self.why_skipped("source-cluster", ref.resource, ref.namespace, named))

    def pod_templates(self, resource: str) -> tuple[str, ...]:
        """Returns the paths of a resource's Pod templates. A Pod is its own."""
        own = (kinds.POD_SPECS[resource].removesuffix("spec"),) if resource in kinds.POD_SPECS else ()
        return *own, *self.of(resource).pod_templates

    def scale_targets(self, resource: str, obj: Obj | None) -> list[Obj]:
        """Returns the references by which an autoscaler names its workload."""
        found = (each for path in self.of(resource).scale_target for each in find(obj, path))
        return [each for each in found if isinstance(each, dict)]

    def _tracking_keys(self, resource: str) -> list[tuple[str, tuple[str, ...]]]:
        """Returns each GitOps tool's title, with the labels and annotations by which it knows an object."""
        return [
            (project.metadata.title, facts.clone.tracking)
            for project in self.projects
            for key, facts in project.resources.items()
            if facts.clone.tracking and matches_any(_names_in(key), resource)
        ]

    def has_references(self, resource: str) -> bool:
        return any(row.strength != "mention" for row in self._references(resource))

    def references_to(self, named: str, resource: str) -> list[Reference]:
        """Returns the fields of `resource` that name an object of the resource `named`."""
        return [row for row in self._references(resource) if row.resource == named]

    def references(self, resource: str, namespace: str, obj: Obj | None) -> Iterator[tuple[Ref, Reference]]:
        """Yields each object that this one names, with the field that does."""
        return references(self._references(resource), namespace, obj)

    def _references_of(self, resource: str) -> list[Reference]:
        facts, rows = self.of(resource), [*REFERENCES.get(resource, ())]
        for template in facts.pod_templates:
            rows += references_of_pods(f"{template}/spec")
        for named, paths in facts.references.items():
            for *holder, key in map(steps_of, paths):
                rows.append(Reference(pointer(holder), key, full_names(named)[0]))
        return rows

    def provider(self, spelling: str) -> str:
        """Returns a cloud's name, given that, an alias, or the provider of a BackupStorageLocation."""
        name = spelling.lower().removeprefix("velero.io/")
        for each, cloud in self.clouds.items():  # The built-in ones come first, and so keep their names.
            if name in (each, *map(str.lower, cloud.aliases)):
                return each
        return name

    def clouds_with(self, topic: Callable[[Cloud], tuple[str, ...]], *names: str) -> set[str]:
        """Returns the clouds in whose list of drivers, labels or the like one of the names is."""
        return {name for name, cloud in self.clouds.items() if matches_any(topic(cloud), *names)}

    def cloud_of_target(self, given: str, list_of: Callable[[str], list[Obj] | None]) -> str:
        """Returns the cloud that the user has named, or else the one that a live cluster shows."""

        def own(resource: str) -> list[Obj]:
            """What a restore brought tells of the source cluster. So may a volume that no label shows."""
            found = list_of(resource) if resource not in (kinds.VOLUMES, kinds.SNAPSHOT_CLASSES) else None
            return [obj for obj in found or () if not dig(obj, "metadata", "labels", kinds.RESTORE_LABEL)]

        return self.provider(given) or self.detect_cloud(own)

    def detect_cloud(self, objects_of: Callable[[str], Iterable[Obj | None]]) -> str:
        """Returns the one cloud that a cluster's nodes show, or else its storage. Empty if there is none."""

        def values(resource: str, path: str) -> list[str]:
            return [value for value in find([*objects_of(resource)], f"*/{path}") if isinstance(value, str)]

        found = self.clouds_with(lambda cloud: cloud.node_ids, *values("nodes", "spec/providerID"))
        if not found:
            drivers = [
                name for resource, path in kinds.DRIVER_FIELDS.items() for name in values(resource, path)
            ]
            found = self.clouds_with(lambda cloud: cloud.drivers, *drivers)
        # A user's cloud may be built on a known one, and must not leave the guards without any.
        found = found & {each.metadata.name for each in loader.built_in()} or found
        return found.pop() if len(found) == 1 else ""


def _entries_of(project: Profile) -> Iterator[tuple[str, ResourceProfile]]:
    for key, facts in project.resources.items():
        skip = tuple(_with_message(rule, project.metadata.title) for rule in facts.skip)
        facts = facts.model_copy(update={"skip": skip}) if skip else facts
        yield from ((name, facts) for name in _names_in(key))


def _names_in(key: str) -> tuple[str, ...]:
    return tuple(name for each in expand_braces(key) for name in full_names(each))


def _with_message(rule: Skip, title: str) -> Skip:
    return rule.model_copy(update={"message": rule.message or _SKIP_MESSAGES[rule.reason].format(title)})


def _merged(first: T, second: T) -> T:
    """Adds a later profile's facts to an earlier one's. It takes nothing away, and changes no value."""
    merged: Any = first
    if isinstance(first, Section) and isinstance(second, Section):
        pairs = ((key, getattr(first, key), getattr(second, key)) for key in second.model_fields_set)
        added = {key: _merged(old, new) if old else new for key, old, new in pairs}
        merged = first.model_copy(update=added) if added else first
    elif isinstance(first, dict) and isinstance(second, dict):
        merged = first | {
            key: _merged(first[key], second[key]) if key in first else second[key] for key in second
        }
    elif isinstance(first, tuple) and isinstance(second, tuple):
        merged = (*first, *(each for each in second if each not in first))
    return cast(T, merged)
