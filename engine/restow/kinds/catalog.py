"""The kinds that a run knows of, which of them the target serves, and the names that people call them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from restow.kinds.apis import ALL_APIS, SUCCESSORS, Api
from restow.kinds.paths import dig, find
from restow.model.objects import Obj, Ref, group_of, qualified
from restow.util.globs import matches_any

BUILT_IN = frozenset(api.resource for api in ALL_APIS)


def current(resource: str) -> str:
    """Returns a resource under the group that it has moved to, if it has."""
    return SUCCESSORS.get(resource, resource)


def full_names(name: str) -> list[str]:
    """Returns the built-in resources that kubectl knows by a name such as `Service`, or else that name."""
    if name in BUILT_IN or "." in name:
        return [name]
    found = {
        current(api.resource)
        for api in ALL_APIS
        if name.lower() in (api.resource.partition(".")[0], api.kind.lower(), *api.short_names)
    }
    return sorted(found) or [name]


def likely_resource(api_version: str, kind: str) -> str:
    """Guesses a kind's resource by the rules of English, for when there is no CRD to read."""
    stem = re.sub(r"(?<![aeo])y$", "ie", kind.lower())
    return qualified(re.sub(r"(s|x|ch|sh)$", r"\1e", stem) + "s", group_of(api_version))


def apis_defined_by(crd: Obj) -> Iterator[Api]:
    """Yields the served versions of a v1 or v1beta1 CRD."""
    spec = crd.get("spec")
    group, plural, kind = dig(spec, "group"), dig(spec, "names", "plural"), dig(spec, "names", "kind")
    if not all(isinstance(part, str) for part in (group, plural, kind)):
        return
    short_names = tuple(map(str, find(spec, "names/shortNames/*") + find(spec, "names/singular")))
    namespaced = dig(spec, "scope") != "Cluster"
    for version in find(spec, "versions/*") or [{"name": dig(spec, "version"), "served": True}]:
        if dig(version, "served"):
            api_version = f"{group}/{version.get('name')}"
            yield Api(qualified(plural, group), api_version, kind, namespaced, short_names)


def schema_in(crd: Obj | None, api_version: str) -> Any:
    """Returns the schema that a CRD gives one of its versions."""
    for version in find(crd, "spec/versions/*"):
        schema = dig(version, "schema", "openAPIV3Schema")
        if schema and api_version.endswith(f"/{version.get('name')}"):
            return schema
    return dig(crd, "spec", "validation", "openAPIV3Schema")  # Where v1beta1 has it.


class Catalog:
    """The APIs that the target serves, and those that are only known from the built-in table or a CRD."""

    def __init__(self, served: Iterable[Api], version: tuple[int, int]) -> None:
        self.version = version
        self._served: dict[tuple[str, str], Api] = {}
        self._versions: dict[str, list[Api]] = {}
        self._known = {(group_of(api.api_version), api.kind): api for api in ALL_APIS}
        self.serve(served)

    def serve(self, apis: Iterable[Api]) -> None:
        """Adds what the target serves. A resource's best version comes first."""
        for api in apis:
            if (api.api_version, api.kind) not in self._served:
                self._versions.setdefault(api.resource, []).append(api)
            self._served[api.api_version, api.kind] = self._known[group_of(api.api_version), api.kind] = api

    def define(self, apis: Iterable[Api]) -> None:
        """Adds kinds that the target may not serve yet."""
        for api in apis:
            self._known.setdefault((group_of(api.api_version), api.kind), api)

    def forget(self, resource: str) -> None:
        for api in self._versions.pop(resource, []):
            self._served.pop((api.api_version, api.kind), None)

    def served(self, api_version: str, kind: str) -> Api | None:
        return self._served.get((api_version, kind))

    def known(self, api_version: str, kind: str) -> Api | None:
        """Returns the kind's API in any version."""
        return self._known.get((group_of(api_version), kind))

    def knows(self, resource: str) -> bool:
        return any(api.resource == resource for api in list(self._known.values()))

    def guess_resource(self, api_version: str, kind: str) -> str:
        api = self.known(api_version, kind)
        return api.resource if api else likely_resource(api_version, kind)

    def place_of(self, api_version: str, kind: str, namespace: str, name: str) -> Ref:
        """Returns where an object goes. As in kubectl, a known kind's scope adds or drops a namespace."""
        if api := self.known(api_version, kind):
            namespace = (namespace or "default") if api.namespaced else ""
        return Ref(self.guess_resource(api_version, kind), namespace, name)

    def versions(self, resource: str) -> list[Api]:
        return self._versions.get(resource, [])

    def best(self, resource: str) -> Api | None:
        """Returns the version in which to read a resource, under whichever of its groups the target has."""
        older = [old for old, new in SUCCESSORS.items() if new == resource]
        names = current(resource), resource, *older
        return next((api for name in names for api in self.versions(name)), None)

    def resources(self) -> list[Api]:
        return [versions[0] for versions in list(self._versions.values())]

    def resource_filter(self, patterns: Sequence[str]) -> Callable[[str], bool]:
        """Returns a matcher. A moved resource's current name covers its old one, but not the reverse."""
        globs = tuple(pattern.lower() for pattern in patterns)
        names = self._names() if globs else {}
        resolved = {resource for glob in globs for resource in names.get(glob, ())}
        unknown = {glob for glob in globs if glob not in names}

        @cache
        def matches(resource: str) -> bool:
            spellings = resource, current(resource)
            by_plural = resource.partition(".")[0] in unknown  # For one whose CRD is nowhere to be seen.
            return by_plural or not resolved.isdisjoint(spellings) or matches_any(globs, *spellings)

        return matches

    def _names(self) -> dict[str, set[str]]:
        """Returns the resources for each name. As in kubectl, a built-in kind wins over a CRD."""
        built_in: dict[str, set[str]] = defaultdict(set)
        custom: dict[str, set[str]] = defaultdict(set)
        for api in list(self._known.values()):
            plural, _, group = api.resource.partition(".")
            for name in (plural, api.kind.lower(), *api.short_names):
                for spelling in (name, qualified(name, group)):
                    (built_in if api.resource in BUILT_IN else custom)[spelling].add(api.resource)
        return {**custom, **built_in}
