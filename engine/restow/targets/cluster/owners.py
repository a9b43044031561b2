"""Gives a restored object back its owners, under their new UIDs, and its field managers."""

from collections.abc import Callable
from dataclasses import dataclass

from restow.kinds import BACKUP_LABEL, RESTORE_LABEL
from restow.kinds.catalog import Catalog
from restow.kinds.diff import missing
from restow.kinds.paths import dig, find
from restow.kube.client import Client
from restow.model.objects import Obj, Ref, dumps, loads
from restow.run.target import Findings, Run
from restow.sdk import Item
from restow.targets.cluster.view import ClusterView, Placed

OUR_MANAGER = "restow"
_OUR_FIELDS = tuple(f"/f:{label.replace('/', '~1')}" for label in (BACKUP_LABEL, RESTORE_LABEL))


def saved_owners(item: Item) -> list[Obj]:
    return [owner for owner in find(item.held, "metadata/ownerReferences/*") if isinstance(owner, dict)]


def saved_managers(item: Item) -> list[Obj]:
    return [entry for entry in find(item.held, "metadata/managedFields/*") if isinstance(entry, dict)]


def creating_manager(item: Item) -> str:
    """A create discards managedFields. Made in its sole manager's name, it needs no second request."""
    entries = saved_managers(item)
    sole = entries[0] if len(entries) == 1 and entries[0].get("operation") == "Update" else {}
    return str(sole.get("manager") or OUR_MANAGER)[:128]


def managers_are_right(item: Item, created: Obj) -> bool:
    saved, live = saved_managers(item), find(created, "metadata/managedFields/*")
    if not saved or not len(saved) == len(live) == 1:
        return not saved
    if any(saved[0].get(key) != live[0].get(key) for key in ("manager", "operation", "subresource")):
        return False
    gained = missing(live[0].get("fieldsV1"), saved[0].get("fieldsV1"))
    return all(path.endswith(_OUR_FIELDS) or _only_our_labels(path, fields) for path, fields in gained)


def _only_our_labels(path: str, fields: Obj) -> bool:
    labels = fields.get("f:labels", {}) if path == "/f:metadata" and len(fields) == 1 else fields
    return path.startswith("/f:metadata") and labels.keys() == {
        ".",
        f"f:{BACKUP_LABEL}",
        f"f:{RESTORE_LABEL}",
    }


@dataclass
class Owners:
    """Finds the new UIDs of an item's owners, and patches the references in."""

    client: Client
    catalog: Catalog
    view: ClusterView
    run: Run
    findings_of: Callable[[Item], Findings]

    def awaited(self, item: Item) -> list[Ref]:
        """The item's owners that this restore will write."""
        refs = (self._in_backup(item, owner) for owner in saved_owners(item))
        return [selected for ref in refs if ref and (selected := self.run.selected_as(ref))]

    def resolve(self, item: Item) -> dict[str, Obj]:
        """The new reference for each old UID. A stale one would have the item collected as garbage."""
        links = {}
        for owner in saved_owners(item):
            if placed := self._locate(item, owner):
                new = {"apiVersion": placed.api.api_version, "name": placed.name, "uid": placed.uid}
                links[str(owner.get("uid"))] = owner | new
            else:
                message = f"its owner {owner.get('kind')} {owner.get('name')} is not in the cluster"
                self.findings_of(item).warn(
                    "owner-missing", f"{message}, so it was restored without that owner"
                )
        return links

    def patch(self, item: Item, links: dict[str, Obj], kept: list[Obj], managers: list[Obj]) -> Obj:
        """One request for both. Controllers may have written since, so it names the UID and no version."""
        placed = self.view.placed[item.ref]
        metadata: Obj = {"uid": placed.uid}
        if links:
            metadata["ownerReferences"] = list(
                {owner["uid"]: owner for owner in [*kept, *links.values()]}.values()
            )
        if managers:
            metadata["managedFields"] = _with_new_uids(managers, links)
        query = {"fieldManager": _manager_of_owners(managers)}
        reply = self.client.request(
            "PATCH", placed.api.path(placed.namespace, placed.name), {"metadata": metadata}, query
        )
        if lost := set(find(managers, "*/manager")) - set(
            find(reply.body, "metadata/managedFields/*/manager")
        ):
            self.findings_of(item).warn(
                "managed-fields-lost",
                f"the server dropped the fields of the manager {', '.join(sorted(lost))}",
            )
        return reply.body

    def _in_backup(self, item: Item, owner: Obj) -> Ref | None:
        api = self.catalog.known(str(owner.get("apiVersion")), str(owner.get("kind")))
        if not api or (api.namespaced and not item.ref.namespace):
            return None
        return Ref(api.resource, item.ref.namespace if api.namespaced else "", str(owner.get("name")))

    def _locate(self, item: Item, owner: Obj) -> Placed | None:
        if not (ref := self._in_backup(item, owner)):
            return None
        if (selected := self.run.selected_as(ref)) and selected in self.view.placed:
            return self.view.placed[selected]
        api, namespace = self.catalog.best(ref.resource), self.run.spec.target_namespace(ref.namespace)
        live = api and self.view.before(api, namespace, ref.name)
        if not api or not live or dig(live, "metadata", "deletionTimestamp"):
            return None
        return Placed(api, namespace, ref.name, live["metadata"]["uid"])


def _with_new_uids(managers: list[Obj], links: dict[str, Obj]) -> list[Obj]:
    data = dumps(managers)
    for old, link in links.items():
        data = data.replace(
            rf"k:{{\"uid\":\"{old}\"}}".encode(), rf"k:{{\"uid\":\"{link['uid']}\"}}".encode()
        )
    entries: list[Obj] = loads(data)
    return entries


def _manager_of_owners(managers: list[Obj]) -> str:
    """The patch's author comes to manage the references, so it is whoever did before."""
    owning = (entry for entry in managers if dig(entry, "fieldsV1", "f:metadata", "f:ownerReferences"))
    return next(
        (str(entry["manager"]) for entry in owning if entry.get("operation") == "Update"), OUR_MANAGER
    )
