"""The cluster as tasks see it."""

from collections.abc import Sequence
from dataclasses import dataclass

from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref
from restow.sdk.apis import Api
from restow.sdk.catalog import Catalog
from restow.targets.cluster.polling import PollCache


@dataclass(frozen=True)
class Access:
    client: Client
    catalog: Catalog
    polls: PollCache

    def get(self, ref: Ref) -> Obj | None:
        api = self.catalog.best(ref.resource)
        return self.polls.get(api, ref.namespace, ref.name) if api else None

    def create(self, obj: Obj) -> Obj:
        if not (api := self.catalog.served(obj["apiVersion"], obj["kind"])):
            raise ItemError("not-served", f"the cluster does not serve {obj['apiVersion']} {obj['kind']}")
        namespace = obj["metadata"].get("namespace", "")
        try:
            made = self.client.request("POST", api.path(namespace), obj).body
        except ApiError as error:
            if error.kind != "AlreadyExists":
                raise
            made = self.client.request("GET", api.path(namespace, obj["metadata"]["name"])).body
        self.polls.note_write(api, namespace, made["metadata"]["name"], made)
        return made

    def patch(self, ref: Ref, patch: Obj) -> Obj:
        api = self._api(ref)
        patched = self.client.request("PATCH", api.path(ref.namespace, ref.name), patch).body
        self.polls.note_write(api, ref.namespace, ref.name, patched)
        return patched

    def delete(self, ref: Ref) -> None:
        api = self._api(ref)
        try:
            self.client.request("DELETE", api.path(ref.namespace, ref.name))
        except ApiError as error:
            if error.status != 404:
                raise
        self.polls.note_write(api, ref.namespace, ref.name, None)

    def exec(self, pod: Ref, container: str, command: Sequence[str], timeout: float) -> None:
        from restow.kube.exec import run  # Few restores need a websocket.

        run(self.client, pod, container, command, timeout)

    def _api(self, ref: Ref) -> Api:
        if not (api := self.catalog.best(ref.resource)):
            raise ItemError("not-served", f"the cluster does not serve {ref.resource}")
        return api
