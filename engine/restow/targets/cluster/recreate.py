"""Replaces a live object by deleting it first, and loses nothing if that goes wrong."""

import re
from collections.abc import Iterator

from restow import kinds
from restow.kinds.apis import Api
from restow.kinds.catalog import Catalog
from restow.kinds.paths import dig
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import ItemError, listing
from restow.model.objects import Obj, Ref, dumps
from restow.sdk import Item
from restow.sdk.task import NotYet
from restow.targets.cluster.comparison import content
from restow.targets.cluster.dependents import Dependents, stored
from restow.targets.cluster.session import Session
from restow.targets.cluster.view import tolerating


class Recreator:
    """Carries out the policy `recreate`. For an item in `begun`, `finish` is called until it ends."""

    def __init__(self, session: Session, dependents: Dependents) -> None:
        self._session, self._dependents = session, dependents
        self.begun: dict[Ref, Obj] = {}  # The old objects, by their items.
        self._instances: dict[Ref, list[Obj]] = {}  # Of each CRD. The garbage collector follows them too.
        self.stopped = False

    def begin(self, item: Item, api: Api, live: Obj) -> None:
        """Checks the replacement and saves the live object. Nothing is deleted yet."""
        self._try_replacement(item, api, live)
        ref = api.ref_of(live)
        if contents := dict(contents_of(self._session.client, self._session.catalog, ref)):
            names = listing(sorted(map(str, contents)))
            message = f"{len(contents)} live object(s) are deleted with it: {names}"
            self._session.warn(item, "contents-deleted", message)
        if self._session.dry_run:
            self._session.view.note(item.ref, api, live, created=True)
            return
        self._session.save_for_undo("delete", {ref: live, **contents})
        del self._session.view.placed[item.ref]  # That object is on its way out: nothing may be linked to it.
        self._instances[item.ref] = [*contents.values()] if ref.resource == kinds.CRDS else []
        self.begun[item.ref] = live
        if self.stopped:  # Asked last, so that whoever stops the run either sees the item or is seen.
            del self.begun[item.ref]
            raise NotYet("interrupted", "")

    def finish(self, item: Item, api: Api) -> Obj:
        """Deletes the old object and creates the new one. Raises NotYet while the old one lingers."""
        old = self.begun[item.ref]
        try:
            made = self._delete(item, api, old) or self._create(item, api, old)
            self._hand_over(item, made)
        except ApiError as error:
            if error.reason == "interrupted":  # The client no longer tries again by itself.
                raise NotYet("interrupted", f"it was being recreated: {error}. {self._copy}") from error
            raise ItemError(error.reason, f"{error}. {self._put_back(item, api, old)}") from error
        del self.begun[item.ref]
        return made

    def _delete(self, item: Item, api: Api, old: Obj) -> Obj | None:
        """Gives the new object instead, if an earlier try created it and its reply was lost."""
        uid, live = old["metadata"]["uid"], self._fetch(api, old)
        if live and live["metadata"]["uid"] == uid and "deletionTimestamp" not in live["metadata"]:
            for owner in (old, *self._instances[item.ref]):
                self._dependents.orphan(owner)
            options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
            live = None
            with tolerating(404):
                reply = self._session.client.request("DELETE", api.path_of(old), options).body
                live = None if reply.get("kind") == "Status" else self._fetch(api, old)
        if live and live["metadata"]["uid"] == uid:
            raise NotYet("terminating", f"the old object was deleted, but has not gone yet. {self._copy}")
        return live if self._session.is_ours(live) else None

    def _create(self, item: Item, api: Api, old: Obj) -> Obj:
        try:
            return self._session.create(item, api)
        except ApiError as error:
            if error.maybe_applied and (made := self._fetch(api, old)):
                return made
            raise

    def _fetch(self, api: Api, old: Obj) -> Obj | None:
        """Whatever has the old object's name now."""
        return self._session.view.fetch(api, *api.ref_of(old)[1:])

    def _hand_over(self, item: Item, owner: Obj) -> None:
        try:
            self._dependents.adopt(owner)
        except ApiError as error:
            message = f"what it owned has no owner until the same command is run again: {error}"
            self._session.warn(item, "owner-not-linked", message)

    def _try_replacement(self, item: Item, api: Api, live: Obj) -> None:
        """A dry run validates before it finds the name taken."""
        try:
            self._session.create(item, api, trial=True)
        except ApiError as error:
            if error.kind != "AlreadyExists" and not _clashes_with(live, str(error)):
                message = f"it was not deleted, as its replacement is refused: {error}"
                raise ApiError(error.status, message) from error

    def _put_back(self, item: Item, api: Api, old: Obj) -> str:
        body, path = content(old), api.path(old["metadata"].get("namespace", ""))
        body["metadata"]["ownerReferences"] = old["metadata"].get("ownerReferences")
        try:
            stayed = dig(self._fetch(api, old), "metadata", "uid") == old["metadata"]["uid"]
            owner = old if stayed else self._session.client.request("POST", path, body).body
        except ApiError as error:
            return f"The old object could not be put back ({error}). {self._copy}"
        self._session.view.note(item.ref, api, owner)
        self._session.journal.written(api.ref_of(old), owner)
        self._hand_over(item, owner)
        return "The old object is still there" if stayed else "The old object was put back"

    @property
    def _copy(self) -> str:
        return f"Its copy is in {self._session.undo.path}"


def contents_of(client: Client, catalog: Catalog, ref: Ref) -> Iterator[tuple[Ref, Obj]]:
    """What the server deletes along with a namespace or a CRD."""
    for api in stored(catalog):
        inside = ref.resource == kinds.NAMESPACES and api.namespaced
        if inside or (ref.resource == kinds.CRDS and api.resource == ref.name):
            for obj in client.list(api, ref.name if inside else ""):
                yield api.ref_of(obj), obj


def _clashes_with(live: Obj, refusal: str) -> bool:
    """Whether the port or address that is taken is the live object's own."""
    taken = re.search(r"([\w.:]+): provided \w+ is already allocated", refusal)
    return bool(taken and re.search(rf'[":]{re.escape(taken[1])}[",}}]', dumps(live.get("spec")).decode()))
