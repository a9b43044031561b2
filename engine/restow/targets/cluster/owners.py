"""Gives a restored object back its owners, under their new UIDs, and its field managers."""

from restow.kinds import BACKUP_LABEL, RESTORE_LABEL
from restow.kinds.catalog import BUILT_IN
from restow.kinds.diff import missing
from restow.kinds.paths import dig, find, pointer
from restow.kube.errors import ApiError
from restow.model.objects import Obj, Ref, dumps, loads
from restow.sdk import Item
from restow.targets.cluster.edits import OUR_MANAGER
from restow.targets.cluster.session import Session, saved_managers
from restow.targets.cluster.view import Placed

_OUR_LABELS = f"f:{BACKUP_LABEL}", f"f:{RESTORE_LABEL}"
_OUR_FIELDS = tuple(pointer([label]) for label in _OUR_LABELS)
_OWNERS = "/f:metadata/f:ownerReferences/"  # They are keyed by their UIDs, which are new.


def saved_owners(item: Item) -> list[Obj]:
    return [owner for owner in find(item.held, "metadata/ownerReferences/*") if isinstance(owner, dict)]


def managers_are_right(item: Item, created: Obj) -> bool:
    saved, live = saved_managers(item), find(created, "metadata/managedFields/*")
    if not saved or not len(saved) == len(live) == 1:
        return not saved
    if any(saved[0].get(key) != live[0].get(key) for key in ("manager", "operation", "subresource")):
        return False
    gained = missing(live[0].get("fieldsV1"), saved[0].get("fieldsV1"))
    return all(
        path.endswith(_OUR_FIELDS) or path.startswith(_OWNERS) or _only_our_labels(path, fields)
        for path, fields in gained
    )


def _only_our_labels(path: str, fields: Obj) -> bool:
    labels = fields.get("f:labels", {}) if path == "/f:metadata" and len(fields) == 1 else fields
    return path.startswith("/f:metadata") and labels.keys() == {".", *_OUR_LABELS}


class Owners:
    """Finds the new UIDs of an item's owners, and patches the references in."""

    def __init__(self, session: Session) -> None:
        self._session, self._view, self._run = session, session.view, session.run

    def awaited(self, item: Item) -> list[Ref]:
        """Returns the item's owners that this restore will write."""
        refs = (self._in_backup(item, owner) for owner in saved_owners(item))
        return [selected for ref in refs if ref and (selected := self._run.selected_as(ref))]

    def bring_first(self, item: Item) -> bool:
        """Has the item's next try wait for its owners, and name them. False if that would change nothing.

        Kubernetes' own controllers are never brought first, as they would make their own dependents.
        """
        owners = [ref for owner in saved_owners(item) if (ref := self._in_backup(item, owner))]
        if "ownerReferences" in item.metadata or all(ref.resource in BUILT_IN for ref in owners):
            return False
        item.metadata["ownerReferences"] = []
        item.needs += self.awaited(item)
        item.conditions.append(lambda: item.metadata.update(ownerReferences=[*self.resolve(item).values()]))
        return True

    def resolve(self, item: Item) -> dict[str, Obj]:
        """Returns the new ownerReference for each old UID. A stale one would get the item deleted."""
        links = {}
        for owner in saved_owners(item):
            if placed := self._locate(item, owner):
                new = {"apiVersion": placed.api.api_version, "name": placed.name, "uid": placed.uid}
                links[str(owner.get("uid"))] = owner | new
            else:
                message = f"its owner {owner.get('kind')} {owner.get('name')} is not in the cluster"
                self._session.warn(item, "owner-missing", f"{message}, so it was restored without that owner")
        return links

    def patch(self, item: Item, links: dict[str, Obj], kept: list[Obj], managers: list[Obj]) -> Obj | None:
        """Sets the owners and field managers. Only the UID must match, as controllers may write too."""
        api, namespace, name, uid = self._view.placed[item.ref]
        metadata: Obj = {"uid": uid}
        if links or self._session.undoing:
            by_uid = {owner["uid"]: owner for owner in [*kept, *links.values()]}
            metadata["ownerReferences"] = list(by_uid.values())
        if managers:
            metadata["managedFields"] = _with_new_uids(managers, links)
        path, query = api.path(namespace, name), {"fieldManager": _manager_of_owners(managers)}
        try:
            patched = self._session.client.request("PATCH", path, {"metadata": metadata}, query).body
        except ApiError as error:
            if error.status != 404 and "metadata.uid" not in str(error):
                raise
            message = "something in the cluster deleted it right after it was restored"
            self._session.warn(item, "deleted-since", message)
            return None
        if lost := {*find(managers, "*/manager")} - {*find(patched, "metadata/managedFields/*/manager")}:
            message = f"the server dropped the fields of the manager {', '.join(sorted(lost))}"
            self._session.warn(item, "managed-fields-lost", message)
        return patched

    def _in_backup(self, item: Item, owner: Obj) -> Ref | None:
        api = self._session.catalog.known(str(owner.get("apiVersion")), str(owner.get("kind")))
        if not api or (api.namespaced and not item.ref.namespace):
            return None
        return Ref(api.resource, item.ref.namespace if api.namespaced else "", str(owner.get("name")))

    def _locate(self, item: Item, owner: Obj) -> Placed | None:
        api = self._session.reader.kind(str(owner.get("apiVersion")), str(owner.get("kind")))
        if not (ref := self._in_backup(item, owner)):
            return None
        if (selected := self._run.selected_as(ref)) and selected in self._view.placed:
            return self._view.placed[selected]
        there = self._run.in_target(ref)
        live = api and self._view.before(there)
        if not api or not live or dig(live, "metadata", "deletionTimestamp"):
            return None
        return Placed(api, there.namespace, there.name, live["metadata"]["uid"])


def _with_new_uids(managers: list[Obj], links: dict[str, Obj]) -> list[Obj]:
    data = dumps(managers)
    for old, link in links.items():
        old_key, new_key = (rf"k:{{\"uid\":\"{uid}\"}}".encode() for uid in (old, link["uid"]))
        data = data.replace(old_key, new_key)
    entries: list[Obj] = loads(data)
    return entries


def _manager_of_owners(managers: list[Obj]) -> str:
    """Returns the field manager that owned the ownerReferences, in whose name the patch is sent."""
    owning = (entry for entry in managers if dig(entry, "fieldsV1", "f:metadata", "f:ownerReferences"))
    updaters = (str(entry["manager"]) for entry in owning if entry.get("operation") == "Update")
    return next(updaters, OUR_MANAGER)
