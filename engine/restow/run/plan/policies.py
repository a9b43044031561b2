"""Finds the filter that a resource policy has for an item."""

from collections.abc import Callable
from functools import cache

from restow.kinds.catalog import Catalog
from restow.model.errors import RestowError
from restow.model.filter_policies import FilterPolicy, ResourceFilter
from restow.model.spec import RestoreSpec
from restow.util.globs import matches_any


class Policies:
    def __init__(self, spec: RestoreSpec, catalog: Catalog) -> None:
        self._namespaced, self._cluster = spec.namespaced_filter_policies, spec.cluster_scoped_filter_policy
        self._kinds: Callable[[tuple[str, ...]], Callable[[str], bool]] = cache(catalog.resource_filter)
        self.filter_for = cache(self._filter_for)

    def __bool__(self) -> bool:
        return bool(self._namespaced or self._cluster)

    def leaves_out(self, resource: str, namespace: str) -> bool:
        """Tells whether the namespace has a policy, and that has no filter for the resource."""
        return bool(namespace and not self.filter_for(resource, namespace) and self._policy_for(namespace))

    def _filter_for(self, resource: str, namespace: str) -> ResourceFilter | None:
        filters = policy.resource_filters if (policy := self._policy_for(namespace)) else ()
        named = [each for each in filters if not each.is_catch_all and self._kinds(each.kinds)(resource)]
        if len(named) > 1:
            raise RestowError(f"the resource policy has two filters for {resource}; keep one")
        return next(iter(named or [each for each in filters if each.is_catch_all]), None)

    def _policy_for(self, namespace: str) -> FilterPolicy | None:
        """Returns the policy that has the very name, or else the first with a glob that matches."""
        if not namespace:
            return self._cluster
        exact = [each for each in self._namespaced if namespace in each.namespaces]
        matching = (each for each in self._namespaced if matches_any(each.namespaces, namespace))
        return next(iter(exact or matching), None)
