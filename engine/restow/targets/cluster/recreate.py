"""Replaces a live object by deleting it first, and loses nothing if that goes wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from restow.kube.errors import ApiError
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref
from restow.model.result import Change
from restow.sdk import Item, kinds
from restow.sdk.apis import Api
from restow.sdk.catalog import current
from restow.sdk.paths import dig, find
from restow.sdk.task import NotYet
from restow.targets.cluster.comparison import content
from restow.targets.cluster.session import Session, destination_of

# A new controller makes these again. Spared, they might run on beside its own.
_MADE_AGAIN = (kinds.PODS, kinds.REPLICA_SETS, "controllerrevisions.apps")


class Replacement(NamedTuple):
    old: Obj
    changes: Sequence[Change]


class Recreator:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.begun: dict[Ref, Replacement] = {}  # By the item whose live object was deleted.

    def replace(self, item: Item, api: Api, live: Obj, changes: Sequence[Change]) -> None:
        """Deletes the live object. The item's next try, which this asks for, creates the new one."""
        self._try_replacement(item, api)
        if self._session.dry_run:
            return
        ref = destination_of(api, live)
        self._session.save_for_undo({ref: live, **dict(self._contents(ref))})
        self._release_dependents(item, live)
        options = {"propagationPolicy": "Background", "preconditions": {"uid": live["metadata"]["uid"]}}
        try:
            self._session.client.request("DELETE", api.path(ref.namespace, ref.name), options)
        except ApiError as error:
            if error.status != 404:
                raise
        self.begun[item.ref] = Replacement(live, changes)
        raise self._not_gone()

    def finish(self, item: Item, api: Api) -> Obj:
        """The new object, once the old one is gone."""
        old = self.begun[item.ref].old
        _, namespace, name = destination_of(api, old)
        if dig(self._session.view.fetch(api, namespace, name), "metadata", "uid") == old["metadata"]["uid"]:
            raise self._not_gone()
        try:
            return self._session.create(item, api)
        except ApiError as error:
            if error.maybe_applied and (made := self._session.view.fetch(api, namespace, name)):
                return made
            raise ItemError(error.reason, f"{error}. {self._put_back(item, api, old)}") from error

    def _try_replacement(self, item: Item, api: Api) -> None:
        """A dry run validates before it finds the name taken."""
        try:
            self._session.create(item, api, trial=True)
        except ApiError as error:
            clashes_with_itself = error.kind == "AlreadyExists" or "already allocated" in str(error)
            if not clashes_with_itself:
                raise ApiError(
                    error.status, f"it was not deleted, as its replacement is refused: {error}"
                ) from error

    def _put_back(self, item: Item, api: Api, old: Obj) -> str:
        body = content(old)
        body["metadata"]["ownerReferences"] = old["metadata"].get("ownerReferences")
        try:
            reply = self._session.client.request("POST", api.path(old["metadata"].get("namespace", "")), body)
        except ApiError as error:
            return (
                f"The old object could not be put back ({error}): restore it from {self._session.undo.path}"
            )
        self._session.view.note(item.ref, api, reply.body)
        return "The old object was put back"

    def _not_gone(self) -> NotYet:
        message = (
            f"the old object was deleted, but has not gone yet. Its copy is in {self._session.undo.path}"
        )
        return NotYet("terminating", message)

    def _contents(self, ref: Ref) -> Iterator[tuple[Ref, Obj]]:
        """What the server deletes along with a namespace or a CRD."""
        for api in self._session.catalog.resources():
            inside = ref.resource == kinds.NAMESPACES and api.namespaced
            instance = ref.resource == kinds.CRDS and api.resource == ref.name
            if (inside or instance) and api.creatable and current(api.resource) not in kinds.NEVER_RESTORED:
                for obj in self._session.client.list(api, ref.name if inside else ""):
                    yield destination_of(api, obj), obj

    def _release_dependents(self, item: Item, live: Obj) -> None:
        """Keeps the garbage collector off this restore's items. They are linked to the new object later."""
        session, uid = self._session, live["metadata"]["uid"]
        for ref in self._dependents[item.body["kind"], item.ref.name]:
            api, namespace = (
                session.catalog.best(ref.resource),
                session.run.spec.target_namespace(ref.namespace),
            )
            dependent = api and session.view.fetch(api, namespace, ref.name)
            owners = find(dependent, "metadata/ownerReferences/*")
            if api and uid in find(owners, "*/uid"):
                patch = {"metadata": {"ownerReferences": [owner for owner in owners if owner["uid"] != uid]}}
                session.client.request("PATCH", api.path(namespace, ref.name), patch)

    @cached_property
    def _dependents(self) -> dict[tuple[str, str], list[Ref]]:
        """The selected items by their owner's kind and name."""
        found = defaultdict(list)
        for ref in self._session.run.plan.selected:
            if current(ref.resource) not in _MADE_AGAIN:
                for owner in find(self._session.run.saved(ref), "metadata/ownerReferences/*"):
                    found[dig(owner, "kind"), dig(owner, "name")].append(ref)
        return found
