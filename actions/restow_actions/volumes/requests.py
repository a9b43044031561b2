"""The PodVolumeRestores and DataDownloads that ask Velero's node agent for a transfer."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import count
from time import monotonic
from typing import NamedTuple
from uuid import uuid4

from restow import kinds, velero
from restow.sdk import Context, Item, ItemError, NotYet, Obj, Ref, dig, find
from restow_actions.volumes.method import RERUN, digest, listed, note_made

_PROMPTED = "restow.io/prompted-after"
_CONFIG_MAP: Obj = {"apiVersion": "v1", "kind": "ConfigMap"}
_ENDED = ("Completed", "Failed", "Canceled")

Key = tuple[str, ...]  # What a transfer is known by: the resource of its requests, and what it fills.


class _Seen(NamedTuple):
    """An unfinished request as it was last read, and since when it has been in that phase."""

    phase: str
    node: str
    since: float


class TransferRequests:
    """Creates, follows and cancels requests, under names by which a rerun finds them."""

    def __init__(self, context: Context) -> None:
        self._context, self.namespace = context, context.spec.velero_namespace
        self._followed: dict[Key, Ref] = {}  # The request that this run has made or taken up for each.
        self._unfinished: dict[Key, _Seen] = {}

    @cached_property
    def owner(self) -> Obj:
        """Of every request. The agent marks a volume as done with the owner's UID, and the garbage
        collector deletes a request whose owner does not exist. So with no Restore, a ConfigMap stands in."""
        cluster, spec = self._context.cluster, self._context.spec
        owner = cluster.get(Ref("restores.velero.io", self.namespace, spec.name)) if spec.uid else None
        if owner and owner["metadata"]["uid"] == spec.uid:
            return _reference_to(owner)
        return self._owner_config_map("restore", [])

    def new_owner(self) -> Obj:
        """For a second Pod on the same volumes, which must not take the first one's mark for its own."""
        return self._owner_config_map(str(uuid4()), [self.owner])

    def owner_with(self, uid: str) -> Obj | None:
        if uid == self.owner["uid"]:
            return self.owner
        selector = f"{kinds.RESTORE_LABEL}={self._labels[kinds.RESTORE_LABEL]}"
        found = listed(self._context, "configmaps", self.namespace, selector)
        return next(
            (_reference_to(_CONFIG_MAP | each) for each in found if each["metadata"]["uid"] == uid), None
        )

    def _owner_config_map(self, purpose: str, owners: list[Obj]) -> Obj:
        metadata = self._metadata(self._name(purpose), {}, owners)
        return _reference_to(self._context.cluster.create(_CONFIG_MAP | {"metadata": metadata}))

    def follow(self, item: Item, key: Key, build: Callable[[], Obj]) -> str:
        """How far a transfer is, or nothing once it is done. Raises ItemError if it has failed.

        It asks for the transfer, with what `build` returns, unless an earlier run's request is still good."""
        cluster = self._context.cluster
        if ref := self._followed.get(key):
            request = cluster.get(ref)
            if not request and ref in item.made:
                raise ItemError("data-failed", f"{ref} was deleted before it was done. {RERUN}")
        else:
            ref, request = self._latest(key)
            if request and _is_given_up(request):
                return f"{_subject(request)} of an earlier run is still being cancelled"
            self._followed[key] = ref
        if not request:
            request = build()
            labels, owners = (request["metadata"][field] for field in ("labels", "ownerReferences"))
            request = cluster.create(request | {"metadata": self._metadata(ref.name, labels, owners)})
        note_made(item, ref)
        for owner in find(request, "metadata/ownerReferences/*"):
            if owner["kind"] == "ConfigMap":
                note_made(item, Ref("configmaps", self.namespace, owner["name"]))
        self._note(key, request)
        return _progress(request)

    def _note(self, key: Key, request: Obj) -> None:
        phase, before = _phase(request), self._unfinished.get(key)
        node = str(dig(request, "status", "node") or "")
        if phase not in _ENDED:
            since = before.since if before and before.phase == phase else monotonic()
            self._unfinished[key] = _Seen(phase, node, since)
        elif self._unfinished.pop(key, None):
            self._prompt_next(node, request["metadata"]["name"])

    def _prompt_next(self, node: str, ended: str) -> None:
        """An agent that has room again looks at its queue only every five seconds, or when that changes."""
        queued = (key for key, seen in list(self._unfinished.items()) if seen[:2] == ("Prepared", node))
        if key := next(queued, None):
            with suppress(ItemError):  # It only saves time.
                self._context.cluster.patch(
                    self._followed[key], {"metadata": {"annotations": {_PROMPTED: ended}}}
                )

    def _latest(self, key: Key) -> tuple[Ref, Obj | None]:
        """A request cannot be started again, so each try at a transfer has a name of its own."""
        resource, *parts = key
        for attempt in count():
            ref = Ref(resource, self.namespace, self._name(*parts, *([str(attempt)] if attempt else [])))
            request = self._context.cluster.get(ref)
            if not request or ref == self._followed.get(key) or not _is_given_up(request) or is_busy(request):
                break
        return ref, request

    def not_yet(self, keys: Iterable[Key], awaited: str, state: str, limit: float, flag: str) -> NotYet:
        """Workloads wait for a transfer, so its end is seen within a tenth of the time that it took."""
        seen = filter(None, map(self._unfinished.get, keys))
        pauses = [0.2 + (monotonic() - each.since) / 10 for each in seen if each.phase == "InProgress"]
        return NotYet(
            "data-timeout",
            f"{awaited} did not come within {limit:g}s ({flag}): {state}. {RERUN}",
            timeout=limit,
            progress=f"{awaited}: {state}",
            interval=min(*pauses, 2.0) if pauses else 1.0,
        )

    def cancel(self, key: Key) -> None:
        self._unfinished.pop(key, None)
        ref = self._followed.get(key) or self._latest(key)[0]
        if (request := self._context.cluster.get(ref)) and not self.cancel_request(ref.resource, request):
            message = f"{_subject(request)} goes on writing: Velero before v1.17 cannot cancel one"
            self._context.warn("not-cancelled", message)

    def cancel_request(self, resource: str, request: Obj) -> bool:
        """Stops a request, and returns whether that could be done."""
        if _phase(request) in _ENDED or request["spec"].get("cancel"):
            return True
        cluster, ref = self._context.cluster, Ref(resource, self.namespace, request["metadata"]["name"])
        request = cluster.patch(ref, {"spec": {"cancel": True}})
        if request["spec"].get("cancel"):
            return True
        # Before v1.17, a PodVolumeRestore has no such field. Left there, it would fill the Pod's namesake.
        if _phase(request) == "New":
            cluster.delete(ref)
        return not is_busy(request)

    def _metadata(self, name: str, labels: dict[str, str], owners: list[Obj]) -> Obj:
        return {
            "name": name,
            "namespace": self.namespace,
            "labels": self._labels | labels,
            "ownerReferences": owners,
        }

    @property
    def _labels(self) -> dict[str, str]:
        spec = self._context.spec
        return {
            kinds.RESTORE_LABEL: velero.label_value(spec.name),
            "velero.io/restore-uid": velero.restore_uid(spec),
        }

    def _name(self, *parts: str) -> str:
        """The agent uses it as a label's value too, and a restore's name need not be a valid object's."""
        stem = self._context.spec.name.lower().replace("_", "-").replace(".", "-")
        return f"{stem[:50]}-{digest(self._context, *parts)[:12]}"


def is_busy(request: Obj) -> bool:
    """Whether the agent has taken the request, and may still write."""
    return _phase(request) not in ("New", *_ENDED)


def _phase(request: Obj) -> str:
    return str(dig(request, "status", "phase") or "New")


def _is_given_up(request: Obj) -> bool:
    phase = _phase(request)
    return phase != "Completed" and (phase in _ENDED or bool(request["spec"].get("cancel")))


def _subject(request: Obj) -> str:
    return f"the {request['kind']} {request['metadata']['namespace']}/{request['metadata']['name']}"


def _progress(request: Obj) -> str:
    status, subject = request.get("status") or {}, _subject(request)
    match _phase(request):
        case "Completed":
            return ""
        case "Failed" | "Canceled" as phase:
            cause = status.get("message") or "no cause is given"
            raise ItemError("data-failed", f"{subject} ended as {phase}: {cause}. {RERUN}")
        case phase:
            done = dig(status, "progress", "bytesDone") or 0
            # The agent reports the total only once it is under way.
            total = dig(status, "progress", "totalBytes") or request["spec"].get("snapshotSize")
            amount = f"{done:,} of {total:,}" if total else f"{done:,}"
            state = f"no node agent has taken {subject}" if phase == "New" else f"{subject} is {phase}"
            return f"{state}, with {amount} bytes done"


def _reference_to(owner: Obj) -> Obj:
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "controller": True}
