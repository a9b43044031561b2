"""What the parts of a cluster target share, and the writes that all of them make."""

from dataclasses import dataclass

from restow.kube.client import Client
from restow.model.objects import Obj, Ref
from restow.sdk import Item
from restow.sdk.apis import Api
from restow.sdk.catalog import Catalog
from restow.sdk.kinds import RESTORE_LABEL
from restow.sdk.labels import label_value, stamp
from restow.sdk.paths import dig
from restow.sdk.target import Run
from restow.targets.cluster.owners import OUR_MANAGER, creating_manager
from restow.targets.cluster.polling import PollCache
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
    polls: PollCache
    run: Run
    undo: UndoFile
    dry_run: bool

    def create(self, item: Item, api: Api, *, trial: bool = False) -> Obj:
        _, namespace, _ = destination_of(api, item.body)
        return self._write("POST", api.path(namespace), item, api, item.body, creating_manager(item), trial)

    def update(self, item: Item, api: Api, body: Obj) -> Obj:
        _, namespace, name = destination_of(api, body)
        return self._write("PUT", api.path(namespace, name), item, api, body, OUR_MANAGER, trial=False)

    def is_ours(self, live: Obj | None) -> bool:
        return bool(dig(live, "metadata", "labels", RESTORE_LABEL) == label_value(self.run.spec.name))

    def save_for_undo(self, objects: dict[Ref, Obj]) -> None:
        if not self.dry_run:
            self.undo.save(objects)

    def _write(
        self, method: str, path: str, item: Item, api: Api, body: Obj, manager: str, trial: bool
    ) -> Obj:
        stamp(body, self.run.backup_name, self.run.spec.name)
        query = {"fieldManager": manager, **({"dryRun": "All"} if trial or self.dry_run else {})}
        reply = self.client.request(method, path, body, query)
        report_pruning(item, body, reply)
        if item.tasks and "dryRun" not in query:
            self.polls.note_write(api, *destination_of(api, body)[1:], reply.body)
        return reply.body
