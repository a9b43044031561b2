"""The items that a plugin's action asks for, by Velero's rules."""

from restow import kinds
from restow.kinds.apis import ALL_APIS
from restow.kinds.catalog import Catalog, current
from restow.model.selectors import LabelSelector
from restow.sdk import Context, Item
from restow.util.globs import compile_glob, matches_any
from restow.velero.pb.action_pb2 import ResourceSelector


class Scope:
    def __init__(self, selector: ResourceSelector, catalog: Catalog, context: Context) -> None:
        """Raises ValueError if the selector is malformed."""
        included = () if "*" in selector.included_resources else tuple(selector.included_resources)
        # In Velero, to exclude `*` is to exclude nothing.
        excluded = tuple(name for name in selector.excluded_resources if name != "*")
        self._excluded_namespaces = tuple(name for name in selector.excluded_namespaces if name != "*")
        self.namespaces = () if "*" in selector.included_namespaces else tuple(selector.included_namespaces)
        self.resources = _spelt_out(included, catalog, context)
        self.labels = selector.labels
        self._includes = context.resource_filter(included or ["*"])
        self._excludes = context.resource_filter(excluded)
        self._target_namespace = context.spec.target_namespace
        for pattern in (*included, *excluded, *self.namespaces, *self._excluded_namespaces):
            compile_glob(pattern)
        try:
            LabelSelector.model_validate(self.labels)
        except ValueError:
            raise ValueError(f"{self.labels!r} is not a label selector") from None

    def admits(self, item: Item) -> bool:
        """What `resources`, `namespaces` and `labels` cannot say. Velero shows plugins no Namespace."""
        resource, namespace = item.ref.resource, self._target_namespace(item.ref.namespace)
        if resource == kinds.NAMESPACES or self._excludes(resource) or not self._includes(resource):
            return False
        return not (
            matches_any(self._excluded_namespaces, namespace) if namespace else self._excluded_namespaces
        )


def _spelt_out(names: tuple[str, ...], catalog: Catalog, context: Context) -> tuple[str, ...]:
    """Short and singular names as the resources that they stand for."""
    known = {api.resource for api in (*ALL_APIS, *catalog.resources())}
    known |= {crd.name for crd in context.saved_refs(kinds.CRDS)}
    found: set[str] = set()
    for name in map(str.lower, names):
        resolved = {current(resource) for resource in filter(context.resource_filter([name]), known)}
        found |= resolved if resolved and "*" not in name else {name, *resolved}
        if not resolved and "." not in name:
            found.add(f"{name}.*")
    return tuple(sorted(found))
