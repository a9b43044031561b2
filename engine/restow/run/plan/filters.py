"""The user's filters."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import groupby, repeat
from operator import itemgetter

from restow.backup.archive import Backup
from restow.kinds import NAMESPACES
from restow.kinds.catalog import Catalog
from restow.kinds.paths import dig
from restow.model.objects import Ref
from restow.model.selectors import LabelSelector
from restow.model.spec import RestoreSpec
from restow.run.plan.policies import Policies
from restow.util.globs import glob_matcher, matches_any

MESSAGES = {
    "namespace": "left out by the namespace filters",
    "resource": "left out by the resource filters",
    "cluster-scope": "cluster-scoped, and no restored item needs it; see --include-cluster-resources",
    "name": "left out by the name filters",
    "labels": "its labels do not match the selector",
    "policy": "left out by the resource policy",
}


def namespace_of(ref: Ref) -> str:
    """Returns an item's namespace. To the filters, a Namespace is in itself."""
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
        self._selectors, self._policies = spec.selectors, Policies(spec, catalog)
        every_namespace = "*" in (spec.included_namespaces or "*") and not spec.excluded_namespaces
        cluster_scope = spec.include_cluster_resources
        self._cluster_scope = every_namespace if cluster_scope is None else cluster_scope
        lists = spec.included_resources, spec.excluded_resources, spec.included_names, spec.excluded_names
        self._admits_all = (
            every_namespace and self._cluster_scope and not any((*lists, self._selectors, self._policies))
        )

    def objections(self) -> dict[Ref, str]:
        """Maps each item that a filter leaves out to that filter's key in MESSAGES."""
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
        if self._policies and (self._policies.filter_for(*ref[:2]) or self._policies.leaves_out(*ref[:2])):
            return "" if self._policy_passes(ref) else "policy"
        return "" if self._labels_pass(ref, self._selectors) else "labels"

    def _policy_passes(self, ref: Ref) -> bool:
        """Tells whether the policy selects an item. Its selectors take the place of the restore's."""
        own = self._policies.filter_for(*ref[:2])
        if not own or self._policy_bars_name(ref) or not matches_any(own.names or ("*",), ref.name):
            return False
        return self._labels_pass(ref, own.selectors)

    def _policy_bars_name(self, ref: Ref) -> bool:
        own = self._policies.filter_for(*ref[:2]) if self._policies else None
        return bool(own and matches_any(own.excluded_names, ref.name))

    def bars_name(self, ref: Ref) -> bool:
        """Tells whether the user has excluded an item by its name, which nothing overrides."""
        return self._bars_name(ref) or self._policy_bars_name(ref)

    def admits_needed(self, ref: Ref, vital: bool) -> bool:
        """Tells whether a needed item may come. Labels never bar it, and a vital one needs no include."""
        if ref.namespace and not self._admits_namespace(ref.namespace):
            return False
        if not ref.namespace and self._spec.include_cluster_resources is False:
            return False
        if self._bars_resource(ref.resource) or self.bars_name(ref):
            return False
        return vital or self._wants_resource(ref.resource)

    def bars_labels(self, ref: Ref) -> bool:
        """Tells whether the selectors exclude an item in so many words, as `tier!=db` does."""
        selectors = own.selectors if (own := self._policies.filter_for(*ref[:2])) else self._selectors
        labels = dig(self._backup.find(ref), "metadata", "labels") or {} if selectors else {}
        barred = [any(not rule.holds(labels) for rule in each.exclusions) for each in selectors]
        return bool(barred) and all(barred)

    def _name_filter(self, patterns: Iterable[str]) -> Callable[[Ref], bool]:
        """Returns a matcher for patterns of the form `name`, or `resource/name` as in kubectl."""
        pairs = [pattern.rpartition("/")[::2] for pattern in patterns]

        @cache
        def names_in(resource: str) -> Callable[[str], bool]:
            return glob_matcher(name for of, name in pairs if not of or self._resource_filter(of)(resource))

        return lambda ref: bool(pairs) and names_in(ref.resource)(ref.name)

    def _labels_pass(self, ref: Ref, selectors: tuple[LabelSelector, ...]) -> bool:
        # An unreadable item may well have matched, so it goes on, to fail where people see it.
        if not selectors or not (body := self._backup.find(ref)):
            return True
        return any(selector.matches(body["metadata"].get("labels")) for selector in selectors)
