"""The tasks that come after a write."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from restow import kinds
from restow.kinds import readiness
from restow.kinds.apis import Api
from restow.kinds.paths import dig, find
from restow.kinds.pausing import joined_patches
from restow.kube.errors import ApiError, unless_closed
from restow.kube.reader import Live
from restow.model.errors import ItemError
from restow.model.notes import Notes
from restow.model.objects import Obj, Ref, loads
from restow.model.result import Outcome
from restow.run.target import Written
from restow.sdk import Item
from restow.sdk.task import Due, NotYet, Task
from restow.targets.cluster.api_resolver import ApiResolver
from restow.targets.cluster.dependents import Dependents, name_of
from restow.targets.cluster.edits import OUR_MANAGER
from restow.targets.cluster.owners import Owners, managers_are_right, saved_owners
from restow.targets.cluster.refusals import explain
from restow.targets.cluster.revival import replacing
from restow.targets.cluster.session import Session, creating_manager, saved_managers
from restow.velero.restore import label_value


@dataclass
class PostWriteTasks:
    """Makes the tasks that restore owners, field managers and status, and that wait for readiness."""

    session: Session
    resolver: ApiResolver
    owners: Owners
    dependents: Dependents

    def tasks(self, item: Item, api: Api, live: Obj, written: Written, new: bool) -> Iterator[Task]:
        """Yields the tasks for an item that was written. `new` says that this restore created the object."""
        left_alone = written.outcome == Outcome.SKIPPED
        if not left_alone and (metadata := self._metadata(item, live, written, new)):
            yield metadata
        if self.session.dry_run:
            return
        if written.reason != "recreated" and self._may_have_orphans(item):
            yield Task(lambda: self.dependents.adopt(live), Due.GATES, warning="owner-not-linked")
        if item.resource == kinds.CRDS and not left_alone:
            yield Task(lambda: self.resolver.await_crd(api, written.destination.name), Due.STAGE)
        if item.resource == kinds.CLAIMS and dig(live, "spec", "volumeName") and not left_alone:
            yield Task(lambda: self.session.volumes.settle(Live.of(api, live)), warning="volume-not-bound")
        wrote = written.outcome in (Outcome.CREATED, Outcome.UPDATED)
        lacks_status = not left_alone and not live.get("status") and self._is_from_this_backup(live)
        is_paused = not left_alone and dig(live, "metadata", "annotations", kinds.AWAITS_STATUS)
        if is_paused or ("status" in item.body and api.has_status and (wrote or lacks_status)):
            write_status = self._explained(item, lambda: self._write_status(item, live, written))
            try:
                write_status()  # At once, since a controller may be watching.
            except ItemError:
                yield Task(write_status, Due.GATES, warning="" if is_paused else "status-not-restored")
        if self.session.run.spec.wait and self._is_waited_for(item):
            yield Task(lambda: self._await_ready(item, written), Due.AFTERWARDS)

    def _may_have_orphans(self, item: Item) -> bool:
        """Returns whether a recreation, of the object or its CRD, may have left dependents unlinked."""
        spec, namespace = self.session.run.spec, Ref(kinds.NAMESPACES, "", item.metadata.get("namespace", ""))
        recreates = "recreate" in (spec.existing_resource_policy, *spec.existing_resource_policies.values())
        return recreates and namespace not in self.session.view.created

    def _is_from_this_backup(self, live: Obj) -> bool:
        """Returns whether it has this backup's label. An earlier run may have left it unfinished."""
        label = dig(live, "metadata", "labels", kinds.BACKUP_LABEL)
        return bool(label == label_value(self.session.run.backup_name))

    def _metadata(self, item: Item, live: Obj, written: Written, new: bool) -> Task | None:
        ours, kept = self._is_from_this_backup(live), find(live, "metadata/ownerReferences/*")
        is_ours_to_link = new or (not kept and (ours or written.outcome == Outcome.UPDATED))
        lacks_owners = bool(saved_owners(item) and is_ours_to_link)
        if self.session.undoing:  # It gets the owners that it had, and no others.
            lacks_owners, kept = {*map(name_of, kept)} != {*map(name_of, saved_owners(item))}, []
        writers = find(live, "metadata/managedFields/*/manager")
        untouched = ours and writers in ([OUR_MANAGER], [creating_manager(item)])
        managers = saved_managers(item) if new or (untouched and written.outcome == Outcome.UNCHANGED) else []
        lacks_managers = bool(managers) and not managers_are_right(item, live)
        if not (lacks_owners or lacks_managers):
            return None

        def link() -> None:
            links = self.owners.resolve(item)
            if self.session.dry_run or not (links or lacks_managers or self.session.undoing):
                return
            is_first_write = self._save_if_unwritten(live, written)
            patched = self.owners.patch(item, links, kept, managers)
            # The old managers hide which controllers have written since the creation.
            if patched and (new or is_first_write):
                self.session.journal.written(written.destination, patched)
            if patched and lacks_owners and (links or self.session.undoing) and is_first_write:
                written.outcome = Outcome.UPDATED

        code = "owner-not-linked" if saved_owners(item) or lacks_owners else "managed-fields-lost"
        return Task(self._explained(item, link), Due.GATES, after=self.owners.awaited(item), warning=code)

    def _save_if_unwritten(self, live: Obj, written: Written, status: bool = False) -> bool:
        """Saves an object for undo if the restore has not changed it yet, and returns whether it did."""
        if is_unwritten := written.outcome == Outcome.UNCHANGED:
            self.session.save_for_undo("update", {written.destination: live}, status)
        return is_unwritten

    def _write_status(self, item: Item, live: Obj, written: Written) -> None:
        api, namespace, name, uid = self.session.view.placed[item.ref]
        self._save_if_unwritten(live, written, status=True)
        path, request = api.path(namespace, name), self.session.client.request
        if api.has_status and "status" in item.body:
            status = replacing(live.get("status"), item.body["status"])
            request("PATCH", f"{path}/status", {"metadata": {"uid": uid}, "status": status})
        if undo := dig(live, "metadata", "annotations", kinds.AWAITS_STATUS):
            cleared = {"metadata": {"uid": uid, "annotations": {kinds.AWAITS_STATUS: None}}}
            patch = joined_patches(loads(undo.encode()), cleared)
            unpaused = request("PATCH", path, patch, {"fieldManager": creating_manager(item)}).body
            self.session.journal.written(written.destination, unpaused)

    def _is_waited_for(self, item: Item) -> bool:
        controlled = any(owner.get("controller") for owner in saved_owners(item))
        held_back = dig(item.metadata, "annotations", kinds.PAUSED) or Notes(item.notes).disarmed
        replaceable = controlled and item.resource in readiness.REPLACEABLE
        return bool(self._readiness(item)) and not held_back and not replaceable

    def _readiness(self, item: Item) -> readiness.Check | None:
        return readiness.check_for(item.resource, self.session.run.profiles, item.held)

    def _await_ready(self, item: Item, written: Written) -> None:
        api, namespace, name, _ = self.session.view.placed[item.ref]
        live = self.session.polls.get(api, namespace, name)
        if not live and kinds.traits_of(item.resource).self_deleting:
            return
        check = self._readiness(item)
        lacks = check(live, self._read) if live and check else "it has been deleted"
        if lacks:
            final = not live or lacks == "it has failed"
            message = f"it is in the cluster ({written.outcome}), but not ready: {lacks}"
            raise NotYet("not-ready", message, timeout=0 if final else None)

    def _read(self, resource: str, name: str) -> Obj | None:
        with unless_closed():
            return found.body if (found := self.session.reader.find(Ref(resource, "", name))) else None
        return None

    def _explained(self, item: Item, work: Callable[[], None]) -> Callable[[], None]:
        def poll() -> None:
            try:
                work()
            except ApiError as error:
                raise explain(error, item, self.session.view, self.session.run) from error

        return poll
