"""Replaces a live object by deleting it first, and loses nothing if that goes wrong."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from restow.kube.errors import ApiError
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref, dumps
from restow.sdk import Item, kinds
from restow.sdk.apis import Api
from restow.sdk.diff import listing
from restow.sdk.paths import dig
from restow.sdk.task import NotYet
from restow.targets.cluster.comparison import content
from restow.targets.cluster.dependents import Dependents, Released, stored
from restow.targets.cluster.session import Session, destination_of


class Replacement(NamedTuple):
    old: Obj
    released: Released


class Recreator:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._dependents = Dependents(session.client, session.catalog)
        self.begun: dict[Ref, Replacement] = {}  # By the item whose live object was deleted.

    def replace(self, item: Item, api: Api, live: Obj) -> None:
        """Deletes the live object. The item's next try, which this asks for, creates the new one."""
        self._try_replacement(item, api, live)
        ref = destination_of(api, live)
        if contents := dict(self._contents(ref)):
            names = listing(sorted(map(str, contents)))
            item.warn("contents-deleted", f"{len(contents)} live object(s) are deleted with it: {names}")
        if self._session.dry_run:
            self._session.view.note(item.ref, api, live, created=True)
            return
        self._session.save_for_undo({ref: live, **contents})
        released = self._dependents.release(live)
        options = {"propagationPolicy": "Background", "preconditions": {"uid": live["metadata"]["uid"]}}
        try:
            self._session.client.request("DELETE", api.path(ref.namespace, ref.name), options)
        except ApiError as error:
            if error.status != 404:
                self._hand_over(item, live, released)
                raise
        self.begun[item.ref] = Replacement(live, released)
        raise self._not_gone()

    def finish(self, item: Item, api: Api) -> Obj:
        """The new object, once the old one is gone."""
        old, released = self.begun[item.ref]
        _, namespace, name = destination_of(api, old)
        if dig(self._session.view.fetch(api, namespace, name), "metadata", "uid") == old["metadata"]["uid"]:
            raise self._not_gone()
        try:
            made = self._session.create(item, api)
        except ApiError as error:
            if not (found := self._session.view.fetch(api, namespace, name) if error.maybe_applied else None):
                raise ItemError(error.reason, f"{error}. {self._put_back(item, api, old)}") from error
            made = found
        self._hand_over(item, made, released)
        return made

    def _hand_over(self, item: Item, owner: Obj, released: Released) -> None:
        try:
            self._dependents.hand_to(owner, released)
        except ApiError as error:
            item.warn("owner-not-linked", f"what it owned is still there, but some has no owner now: {error}")

    def _try_replacement(self, item: Item, api: Api, live: Obj) -> None:
        """A dry run validates before it finds the name taken."""
        try:
            self._session.create(item, api, trial=True)
        except ApiError as error:
            if error.kind != "AlreadyExists" and not _clashes_with(live, str(error)):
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
        self._hand_over(item, reply.body, self.begun[item.ref].released)
        return "The old object was put back"

    def _not_gone(self) -> NotYet:
        message = (
            f"the old object was deleted, but has not gone yet. Its copy is in {self._session.undo.path}"
        )
        return NotYet("terminating", message)

    def _contents(self, ref: Ref) -> Iterator[tuple[Ref, Obj]]:
        """What the server deletes along with a namespace or a CRD."""
        for api in stored(self._session.catalog):
            inside = ref.resource == kinds.NAMESPACES and api.namespaced
            if inside or (ref.resource == kinds.CRDS and api.resource == ref.name):
                for obj in self._session.client.list(api, ref.name if inside else ""):
                    yield destination_of(api, obj), obj


def _clashes_with(live: Obj, refusal: str) -> bool:
    """Whether the port or address that is taken is the live object's own."""
    taken = re.search(r"([\w.:]+): provided \w+ is already allocated", refusal)
    return bool(taken and re.search(rf'[":]{re.escape(taken[1])}[",}}]', dumps(live.get("spec")).decode()))
