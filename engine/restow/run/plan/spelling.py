"""Checks the names in the options against those in a backup, so that a typo cannot change what is done."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter

from restow.backup.archive import Backup
from restow.kinds import BUILT_IN, CRDS, NAMESPACES, NEVER_RESTORED
from restow.kinds.catalog import Catalog
from restow.kinds.paths import dig
from restow.kinds.profiles import profiles_of
from restow.model.errors import suggestion
from restow.model.objects import Ref
from restow.model.result import Notice
from restow.model.selectors import LabelSelector
from restow.model.spec import RestoreSpec, StatusFilter
from restow.util.globs import glob_matcher, is_literal
from restow.util.typos import near_miss

MAX_SUGGESTIONS = 10  # Each compares a pattern with every namespace.
_WORD = re.compile(r"[^\W_]{3,}")


class Spelling:
    """Finds typos in options. Give `namespaces` and `resources` if the backups have more than was read."""

    def __init__(
        self,
        catalog: Catalog,
        *backups: Backup,
        namespaces: Collection[str] = (),
        resources: Collection[str] = (),
    ) -> None:
        self._catalog, self._backups, self._given_namespaces = catalog, backups, namespaces
        self._resources = {*resources, *(name for backup in backups for name in backup.by_resource)}

    def check(self, spec: RestoreSpec) -> list[Notice]:
        """Warns of entries that match nothing, except for excludes. A near miss is a bad request."""
        status = spec.restore_status or StatusFilter.empty()
        other_resources = (*status.included_resources, *status.excluded_resources)
        return [
            *self._included_namespaces(spec.included_namespaces),
            *self._namespace_patterns(spec.excluded_namespaces),
            *self._mapped_namespaces(spec.namespace_mapping),
            *self._resource_patterns(spec.included_resources, wanted=True),
            *self._resource_patterns(spec.excluded_resources),
            *self._resource_patterns((*other_resources, *spec.existing_resource_policies)),
            *self._name_patterns(spec.included_names, wanted=True),
            *self._name_patterns(spec.excluded_names),
            *self._excluded_labels(spec.selectors),
            *self._policies(spec),
            *self._profiled_resources(spec),
        ]

    @cached_property
    def _namespaces(self) -> set[str]:
        used = (map(itemgetter(1), backup.entries) for backup in self._backups)
        saved = (ref.name for ref in self._refs([NAMESPACES]))
        return {*self._given_namespaces, *chain(*used), *saved} - {""}

    def _refs(self, resources: Iterable[str]) -> Iterator[Ref]:
        lists = (backup.by_resource.get(name, ()) for name in resources for backup in self._backups)
        return chain.from_iterable(lists)

    def _included_namespaces(self, patterns: Sequence[str]) -> Iterator[Notice]:
        absent = (name for name in filter(is_literal, patterns) if name not in self._namespaces)
        for count, name in enumerate(absent):
            hint = suggestion(name, self._namespaces - {*patterns}) if count < MAX_SUGGESTIONS else ""
            yield Notice("namespace-absent", f"the backup has no namespace {name!r}{hint}")
        globs = [each for each in patterns if not is_literal(each)]
        yield from self._namespace_patterns(globs, wanted=True)

    def _namespace_patterns(self, patterns: Sequence[str], wanted: bool = False) -> Iterator[Notice]:
        if patterns := [each for each in patterns if each != "*"]:
            yield from _check("namespace", patterns, self._namespaces, wanted)

    def _mapped_namespaces(self, mapping: dict[str, str]) -> Iterator[Notice]:
        absent = sorted(mapping.keys() - self._namespaces) if mapping else []
        for name in absent:
            unmapped = self._namespaces - {*mapping, *mapping.values()}
            message = f"the mapped namespace {name!r} is not in the backup"
            # If no entry applies, all would be written over the originals. So any likeness is too much.
            if meant := near_miss(name, unmapped, in_series=len(absent) == len(mapping)):
                yield _typo(message, meant)
            elif len(absent) == len(mapping) and mapping[name] in self._namespaces:  # The sides are swapped.
                yield _typo(message, f"{mapping[name]}:{name}")
            else:
                yield Notice("pattern-unmatched", message)

    def _resource_patterns(self, patterns: Sequence[str], wanted: bool = False) -> Iterator[Notice]:
        covered = self._catalog.resource_filter(patterns)
        for pattern in patterns:
            if not self._resources_of(pattern):
                message = f"no resource in the backup matches {pattern!r}"
                if meant := self._resource_meant(pattern, covered):
                    yield _typo(message, meant)
                elif wanted:
                    yield Notice("pattern-unmatched", message)

    def _policies(self, spec: RestoreSpec) -> Iterator[Notice]:
        """Checks a resource policy. With its namespace misspelt, it would let everything through."""
        namespaced = spec.namespaced_filter_policies
        yield from self._namespace_patterns([name for policy in namespaced for name in policy.namespaces])
        for policy in filter(None, (*namespaced, spec.cluster_scoped_filter_policy)):
            for each in policy.resource_filters:
                yield from self._resource_patterns(each.kinds)
                yield from self._excluded_labels(each.selectors)
                resources = [name for kind in each.kinds for name in self._resources_of(kind)]
                names = {*map(itemgetter(2), self._refs(resources))}
                yield from _check("name", (*each.names, *each.excluded_names), names, wanted=False)

    def _profiled_resources(self, spec: RestoreSpec) -> Iterator[Notice]:
        """Checks the resources in a user's profiles, which apply only under their exact names."""
        own = dict(profiles_of(spec.profiles).own_resources())
        real = {*BUILT_IN, *self._resources, *(api.resource for api in self._catalog.resources())}
        for name in own.keys() - real - {crd.name for crd in self._refs([CRDS])}:
            others = self._resources - own.keys()
            if meant := near_miss(name, others) or min(
                others.intersection(self._resources_of(name)), default=""
            ):
                yield _typo(f"{own[name]}: the backup has no {name}", meant)

    def _resources_of(self, pattern: str) -> list[str]:
        return [*filter(self._catalog.resource_filter([pattern]), self._resources)]

    def _resource_meant(self, pattern: str, covered: Callable[[str], bool]) -> str:
        """Returns the resource that a typo meant. A real one is no typo, even if the backup lacks it."""
        served = (api.resource for api in self._catalog.resources())
        real = chain(BUILT_IN, NEVER_RESTORED, served, (crd.name for crd in self._refs([CRDS])))
        if is_literal(pattern) and any(map(self._catalog.resource_filter([pattern]), real)):
            return ""
        names = {name: resource for name, resource in self._resource_names.items() if not covered(resource)}
        meant = _meant(pattern.lower(), names)
        return names.get(meant, meant)

    @cached_property
    def _resource_names(self) -> dict[str, str]:
        """Returns what people may call each resource, rightly or not, such as `route` or `pods.v1`."""
        names: dict[str, str] = {}
        for backup in self._backups:
            for resource, (first, *_) in sorted(backup.by_resource.items()):
                (plural, *group), body = resource.split("."), backup.find(first) or {}
                version, kind = str(body.get("apiVersion")).rpartition("/")[2], str(body.get("kind", plural))
                api = self._catalog.known(str(body.get("apiVersion")), kind)
                short = [name for name in (api.short_names if api else ()) if len(name) > 3]
                tails = [*(group[:length] for length in range(len(group) + 1)), [version, *group]]
                for head in (plural, kind.lower(), *short):
                    for tail in tails if group else [*tails, ["core"]]:
                        names.setdefault(".".join((head, *tail)), resource)
        return names | {resource: resource for resource in self._resources}

    def _name_patterns(self, patterns: Sequence[str], wanted: bool = False) -> Iterator[Notice]:
        by_resource: dict[str, list[str]] = {}
        for resource, _, name in (pattern.rpartition("/") for pattern in patterns):
            by_resource.setdefault(resource, []).append(name)
        for resource, own in by_resource.items():
            if not (resources := self._resources_of(resource or "*")):
                yield from self._resource_patterns([resource], wanted)
                continue
            names = {*map(itemgetter(2), self._refs(resources))}
            yield from _check(f"name of {resource}" if resource else "name", own, names, wanted)

    def _excluded_labels(self, selectors: Iterable[LabelSelector]) -> Iterator[Notice]:
        """Checks the labels that selectors exclude, since a misspelt `tier!=db` holds for everything."""
        for rule in (rule for selector in selectors for rule in selector.exclusions):
            own = [f"{rule.key}={value}" for value in rule.values] or [rule.key]
            labels = {f"{key}={value}" if rule.values else key for key, value in self._labels}
            yield from _check("label", own, labels, wanted=False)

    @cached_property
    def _labels(self) -> set[tuple[str, str]]:
        found = (
            dig(backup.find(ref), "metadata", "labels") for backup in self._backups for ref in backup.entries
        )
        return {(key, str(labels[key])) for labels in found if isinstance(labels, dict) for key in labels}


def _typo(message: str, meant: str) -> Notice:
    return Notice("near-miss", f"{message}; did you mean {meant!r}?")


def _check(subject: str, patterns: Sequence[str], names: set[str], wanted: bool) -> Iterator[Notice]:
    """Yields a notice for each pattern that misses. Names that another one matches are not offered."""
    if names.issuperset(patterns):
        return
    matched = {each: _matches(each, names) for each in patterns}
    others = names.difference(*matched.values())
    for pattern, own in matched.items():
        message = f"no {subject} in the backup matches {'a part of ' if own else ''}{pattern!r}"
        if (not own or "{" in pattern) and (meant := _meant(pattern, others, names)):
            yield _typo(message, meant)
        elif wanted and not own:
            yield Notice("pattern-unmatched", message)


def _matches(pattern: str, names: set[str]) -> set[str]:
    return names & {pattern} if is_literal(pattern) else {*filter(glob_matcher([pattern]), names)}


def _meant(pattern: str, names: Collection[str], right: Collection[str] = ()) -> str:
    """Returns the name that was meant, or the glob with one word mended, unless a `right` name has it."""
    if is_literal(pattern):
        return near_miss(pattern, names)
    for word in _WORD.finditer(pattern):
        if not any(word[0] in name for name in right):
            meant = near_miss(word[0], {*_WORD.findall(" ".join(names))})
            mended = pattern[: word.start()] + meant + pattern[word.end() :]
            if meant and any(map(glob_matcher([mended]), names)):
                return mended
    return ""
