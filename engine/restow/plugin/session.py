"""One of Velero's restores: its cluster, its settings, and its items on their way through ours."""

from collections.abc import Sequence
from functools import lru_cache

from restow.api.items import ItemTransformer
from restow.kinds.paths import dig, find
from restow.kube.client import Client
from restow.kube.discovery import apis_of, discover
from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, shape_fault
from restow.model.result import Result
from restow.model.spec import RestoreSpec
from restow.plugin import settings
from restow.targets.offline import NullTarget
from restow.util.documents import validate

# The references whose namespace Velero has mapped before a plugin sees them.
_MAPPED_BY_VELERO = ("subjects/*", "spec/claimRef", "spec/volumeSnapshotRef")


class Session:
    def __init__(self, plugin: str, arguments: Sequence[str]) -> None:
        connection, namespace = settings.velero_of(arguments)
        self._cluster = _Cluster(Client(connection))
        self._spec = settings.spec_from(self._cluster.config_maps(namespace, settings.selector_for(plugin)))
        self._transformer = lru_cache(maxsize=1)(self._new_transformer)

    def check(self) -> None:
        """Raises RestowError if the settings cannot be used."""
        self._transformer()

    def transform(self, item: Obj, saved: Obj, restore: Obj) -> tuple[Result, Obj | None]:
        if fault := shape_fault(item):
            raise RestowError(f"this is not a Kubernetes object: {fault}")
        mapping = dig(restore, "spec", "namespaceMapping") or {}
        if "map-namespaces" not in self._spec.disabled_actions:
            _unmap(item, saved, mapping)
        self._cluster.learn(item["apiVersion"], item["kind"])
        result, changed = self._transformer(*mapping.items()).transform(item, saved=saved)
        if changed and result.namespace:  # Velero moves the item itself, and finds its volumes' data by this.
            changed["metadata"]["namespace"] = result.namespace
        return result, changed

    def _new_transformer(self, *namespaces: tuple[str, str]) -> ItemTransformer:
        spec = validate(RestoreSpec, {"namespaceMapping": dict(namespaces)}, "the Restore").over(self._spec)
        return ItemTransformer(spec, target=self._cluster, only=settings.ACTIONS)


def _unmap(item: Obj, saved: Obj, mapping: dict[str, str]) -> None:
    """Or a swap of two namespaces would be made twice."""
    for path in _MAPPED_BY_VELERO:
        for now, before in zip(find(item, path), find(saved, path), strict=False):
            source = dig(before, "namespace")
            if isinstance(source, str) and source in mapping and dig(now, "namespace") == mapping[source]:
                now["namespace"] = source


class _Cluster(NullTarget):
    """It is only read. Velero does the writing."""

    def __init__(self, client: Client) -> None:
        catalog, _ = discover(client)
        super().__init__(catalog.version)
        self.catalog, self._client = catalog, client

    def config_maps(self, namespace: str, selector: str) -> list[Obj]:
        api = self.catalog.served("v1", "ConfigMap")
        assert api
        try:
            return list(self._client.list(api, namespace, selector))
        except ApiError as error:
            raise RestowError(f"cannot read the ConfigMaps of {namespace}: {error}") from error

    def learn(self, api_version: str, kind: str) -> None:
        """The restore's own CRDs came after discovery."""
        if not self.catalog.known(api_version, kind):
            self.catalog.serve(apis_of(self._client, api_version) or ())

    def live(self, ref: Ref) -> Obj | None:
        """Rules take the types of a custom kind's fields from its CRD."""
        api = self.catalog.best(ref.resource)
        return self._client.get(api.path(ref.namespace, ref.name)) if api else None
