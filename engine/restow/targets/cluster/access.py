"""The cluster as tasks see it."""

from collections.abc import Sequence
from dataclasses import dataclass

from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref
from restow.sdk.apis import Api
from restow.sdk.catalog import Catalog


@dataclass(frozen=True)
class Access:
    client: Client
    catalog: Catalog

    def get(self, ref: Ref) -> Obj | None:
        api = self.catalog.best(ref.resource)
        return self.client.get(api.path(ref.namespace, ref.name)) if api else None

    def create(self, obj: Obj) -> Obj:
        if not (api := self.catalog.served(obj["apiVersion"], obj["kind"])):
            raise ItemError("not-served", f"the cluster does not serve {obj['apiVersion']} {obj['kind']}")
        namespace = obj["metadata"].get("namespace", "")
        try:
            return self.client.request("POST", api.path(namespace), obj).body
        except ApiError as error:
            if error.kind != "AlreadyExists":
                raise
        return self.client.request("GET", api.path(namespace, obj["metadata"]["name"])).body

    def patch(self, ref: Ref, patch: Obj) -> Obj:
        return self.client.request("PATCH", self._api(ref).path(ref.namespace, ref.name), patch).body

    def delete(self, ref: Ref) -> None:
        try:
            self.client.request("DELETE", self._api(ref).path(ref.namespace, ref.name))
        except ApiError as error:
            if error.status != 404:
                raise

    def exec(self, pod: Ref, container: str, command: Sequence[str], timeout: float) -> None:
        from restow.kube.exec import run  # Few restores need a websocket.

        run(self.client, pod, container, command, timeout)

    def _api(self, ref: Ref) -> Api:
        if not (api := self.catalog.best(ref.resource)):
            raise ItemError("not-served", f"the cluster does not serve {ref.resource}")
        return api
