"""What the parts of a cluster target share, and the writes that all of them make."""

from dataclasses import dataclass

from restow.kube.client import Client
from restow.model.objects import Obj, Ref
from restow.sdk import Item
from restow.sdk.apis import Api
from restow.sdk.catalog import BUILT_IN, Catalog
from restow.sdk.labels import stamp
from restow.sdk.target import Run
from restow.targets.cluster.owners import OUR_MANAGER, creating_manager
from restow.targets.cluster.pruning import report_pruning
from restow.targets.cluster.undo import UndoFile
from restow.targets.cluster.view import ClusterView


def destination_of(api: Api, body: Obj) -> Ref:
    return Ref(api.resource, body["metadata"].get("namespace", ""), body["metadata"]["name"])


@dataclass(frozen=True)
class Session:
    client: Client
    catalog: Catalog
    view: ClusterView
    run: Run
    undo: UndoFile
    dry_run: bool

    def create(self, item: Item, api: Api, *, trial: bool = False) -> Obj:
        _, namespace, _ = destination_of(api, item.body)
        created = self._write("POST", api.path(namespace), item, item.body, creating_manager(item), trial)
        if (
            item.held.get("status")
            and "status" not in created
            and not api.has_status
            and api.resource not in BUILT_IN
        ):
            message = "its CRD stores the status like any other field, and it was left out"
            item.warn("status-dropped", f"{message}; see --status-include-resources")
        return created

    def update(self, item: Item, api: Api, body: Obj) -> Obj:
        _, namespace, name = destination_of(api, body)
        return self._write("PUT", api.path(namespace, name), item, body, OUR_MANAGER, trial=False)

    def save_for_undo(self, objects: dict[Ref, Obj]) -> None:
        if not self.dry_run:
            self.undo.save(objects)

    def _write(self, method: str, path: str, item: Item, body: Obj, manager: str, trial: bool) -> Obj:
        stamp(body, self.run.backup_name, self.run.spec.name)
        query = {"fieldManager": manager, **({"dryRun": "All"} if trial or self.dry_run else {})}
        reply = self.client.request(method, path, body, query)
        report_pruning(item, body, reply)
        return reply.body
