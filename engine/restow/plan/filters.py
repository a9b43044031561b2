"""The user's filters."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby, repeat
from operator import itemgetter

from restow.backup.archive import Backup
from restow.kinds import NAMESPACES
from restow.kinds.catalog import Catalog
from restow.model.errors import suggestion
from restow.model.objects import Ref
from restow.model.spec import RestoreSpec
from restow.util.globs import glob_matcher

MESSAGES = {
    "namespace": "left out by the namespace filters",
    "resource": "left out by the resource filters",
    "cluster-scope": "cluster-scoped, and no restored item needs it; see --include-cluster-resources",
    "name": "left out by the name filters",
    "labels": "its labels do not match the selector",
}
MAX_SUGGESTIONS = 10  # Each compares a pattern with every namespace.


def namespace_of(ref: Ref) -> str:
    """To the filters, a Namespace is in itself."""
    return ref.name if ref.resource == NAMESPACES else ref.namespace


class Filters:
    def __init__(self, spec: RestoreSpec, backup: Backup, catalog: Catalog) -> None:
        self._spec, self._backup = spec, backup
        self._resource_filter = cache(lambda pattern: catalog.resource_filter([pattern]))
        self._wants_resource = catalog.resource_filter(spec.included_resources or ["*"])
        self._bars_resource = catalog.resource_filter(spec.excluded_resources)
        wanted, unwanted = map(glob_matcher, (spec.included_namespaces or ["*"], spec.excluded_namespaces))
        self._admits_namespace = cache(lambda namespace: wanted(namespace) and not unwanted(namespace))
        self._wants_name = self._name_filter(spec.included_names)
        self._bars_name = self._name_filter(spec.excluded_names)
        self._selectors = [spec.label_selector] if spec.label_selector else [*spec.or_label_selectors]
        every_namespace = "*" in (spec.included_namespaces or "*") and not spec.excluded_namespaces
        cluster_scope = spec.include_cluster_resources
        self._cluster_scope = every_namespace if cluster_scope is None else cluster_scope
        lists = spec.included_resources, spec.excluded_resources, spec.included_names, spec.excluded_names
        self._admits_all = every_namespace and self._cluster_scope and not any((*lists, self._selectors))

    def objections(self) -> dict[Ref, str]:
        """Each item that a filter leaves out, with that filter's key in MESSAGES."""
        found: dict[Ref, str] = {}
        for resource, refs in () if self._admits_all else self._backup.by_resource.items():
            is_barred = self._bars_resource(resource) or not self._wants_resource(resource)
            for namespace, members in groupby(refs, itemgetter(2 if resource == NAMESPACES else 1)):
                if why := self._objection_to_all(namespace, is_barred):
                    found.update(zip(members, repeat(why)))
                else:
                    found.update((ref, why) for ref in members if (why := self._objection(ref)))
        return found

    def _objection_to_all(self, namespace: str, is_barred: bool) -> str:
        if namespace and not self._admits_namespace(namespace):
            return "namespace"
        return "resource" if is_barred else "" if namespace or self._cluster_scope else "cluster-scope"

    def _objection(self, ref: Ref) -> str:
        if self._bars_name(ref) or (self._spec.included_names and not self._wants_name(ref)):
            return "name"
        return "" if self._labels_pass(ref) else "labels"

    def admits_needed(self, ref: Ref, vital: bool) -> bool:
        """What an item needs comes whatever its labels are. If the item cannot exist without it, it comes
        whatever resources were asked for. Only an explicit exclusion holds it back."""
        if ref.namespace and not self._admits_namespace(ref.namespace):
            return False
        if not ref.namespace and self._spec.include_cluster_resources is False:
            return False
        if self._bars_resource(ref.resource) or self._bars_name(ref):
            return False
        return vital or self._wants_resource(ref.resource)

    def idle_patterns(self) -> Iterator[str]:
        """A message for each include pattern that matches nothing, which is usually a typing error."""
        spec, refs, resources = self._spec, self._backup.entries, self._backup.by_resource
        namespaces = {*map(itemgetter(1), refs)} - {""} | {ref.name for ref in resources.get(NAMESPACES, ())}
        idle = (each for each in spec.included_namespaces if each != "*" and each not in namespaces)
        unmatched = (each for each in idle if not any(map(glob_matcher([each]), namespaces)))
        for count, pattern in enumerate(unmatched):
            hint = suggestion(pattern, namespaces) if count < MAX_SUGGESTIONS else ""
            yield f"no namespace in the backup matches {pattern!r}{hint}"
        for pattern in spec.included_resources:
            if not any(map(self._resource_filter(pattern), resources)):
                plurals = (resource.partition(".")[0] for resource in resources)
                yield f"no resource in the backup matches {pattern!r}{suggestion(pattern, plurals)}"
        names = {*map(itemgetter(2), refs)} if spec.included_names else set()
        unsure = [each for each in spec.included_names if each not in names]
        named = list(filter(self._wants_name, refs)) if unsure else []
        for pattern in unsure:
            if not any(map(self._name_filter([pattern]), named)):
                yield f"no name in the backup matches {pattern!r}"
        for source in sorted(spec.namespace_mapping.keys() - namespaces):
            yield f"the mapped namespace {source!r} is not in the backup"

    def _name_filter(self, patterns: Iterable[str]) -> Callable[[Ref], bool]:
        """A pattern is `name`, or `resource/name` as kubectl has it."""
        pairs = [pattern.rpartition("/")[::2] for pattern in patterns]

        @cache
        def names_in(resource: str) -> Callable[[str], bool]:
            return glob_matcher(name for of, name in pairs if not of or self._resource_filter(of)(resource))

        return lambda ref: bool(pairs) and names_in(ref.resource)(ref.name)

    def _labels_pass(self, ref: Ref) -> bool:
        # An unreadable item may well have matched, so it goes on, to fail where people see it.
        if not self._selectors or not (body := self._backup.find(ref)):
            return True
        return any(selector.matches(body["metadata"].get("labels")) for selector in self._selectors)
