"""Velero's node agent in the target, and the requests that it works on."""

from collections.abc import Callable
from functools import cached_property
from itertools import count
from time import monotonic
from uuid import uuid4

from restow.sdk import Context, Item, ItemError, NotYet, Obj, Ref, dig, find, kinds, velero
from restow_actions.volumes.verdicts import RERUN
from restow_actions.volumes.way import digest, note_made, obstacle

LOCATIONS = "backupstoragelocations.velero.io"
_DAEMON_SETS = "daemonsets.apps"
_NAMES = ("node-agent", "node-agent-windows")
_SELECTOR = f"name in ({', '.join(_NAMES)})"
_FRESH = 5.0  # Seconds for which a list of the agent's Pods will do.
_CONFIG_MAP: Obj = {"apiVersion": "v1", "kind": "ConfigMap"}
_ENDED = ("Completed", "Failed", "Canceled")

Key = tuple[str, ...]  # What a transfer is known by: the resource of its requests, and what it fills.


class Agent:
    def __init__(self, context: Context) -> None:
        self._context, self.namespace = context, context.spec.velero_namespace
        self._listed: dict[str, dict[str, Obj] | None] = {}
        self._pods: list[Obj] = []
        self._pods_until = 0.0
        self._followed: dict[Key, Ref] = {}  # The request that this run has made or taken up for each.
        self._unfinished: set[Key] = set()

    def installed(self, resource: str) -> dict[str, Obj] | None:
        """What Velero's namespace has or is getting, by name. None if this account may not look."""
        if resource not in self._listed:
            context = self._context
            live = context.live_list(resource, self.namespace) if self.namespace else []
            coming = [
                obj
                for ref in context.saved_refs(resource)
                if context.spec.target_namespace(ref.namespace) == self.namespace
                and context.restores(ref)
                and (obj := context.saved(ref))
            ]
            self._listed[resource] = (
                None if live is None else {obj["metadata"]["name"]: obj for obj in (*coming, *live)}
            )
        return self._listed[resource]

    def check(self, api_version: str, kind: str, *, runs_it: bool = True) -> None:
        """`runs_it` is false for requests that another vendor's data mover takes."""
        if not self._context.serves(api_version, kind):
            raise obstacle(f"the target does not serve {kind}: install Velero with its node agent")
        sets = self.installed(_DAEMON_SETS)
        if runs_it and sets is not None and sets.keys().isdisjoint(_NAMES):
            advice = "install Velero with --use-node-agent, or see --velero-namespace"
            raise obstacle(f"the namespace {self.namespace!r} has no DaemonSet node-agent: {advice}")

    @property
    def image(self) -> str:
        """That of Velero's server, or else of the agent, which is the same in any usual installation."""
        server = dig(self.installed("deployments.apps"), "velero")
        workloads = [server, *(dig(self.installed(_DAEMON_SETS), name) for name in _NAMES)]
        return str(next(iter(find(workloads, "*/spec/template/spec/containers/*/image")), ""))

    def location(self, data: velero.VolumeData) -> str:
        """The target may call the store by another name than the source did, and give that to another."""
        if (locations := self.installed(LOCATIONS)) is None:
            return data.location
        backups = (
            Ref("backups.velero.io", self.namespace, name)
            for name in (self._context.backup_name, data.backup)
        )
        synced = [dig(self._context.live(ref), "spec", "storageLocation") for ref in backups if ref.name]
        store = data.details.get("store") or {}
        same = [name for name, each in locations.items() if store and _path_of(each) == store["path"]]
        names = [name for name in (store.get("name"), *synced, data.location, *same) if name in same]
        names += [*synced, data.location, *(locations if len(locations) == 1 else ())]
        if not (name := next((name for name in names if name in locations), None)):
            wanted = f"{data.location or 'for the backup'} in the namespace {self.namespace!r}"
            raise obstacle(f"the target has no BackupStorageLocation {wanted}")
        if dig(locations[name], "status", "phase") == "Unavailable":
            cause = dig(locations[name], "status", "message") or "no cause is given"
            raise obstacle(f"the BackupStorageLocation {name} is unavailable: {cause}")
        return str(name)

    @cached_property
    def owner(self) -> Obj:
        """Of every request. The agent marks a volume as done with the owner's UID, and the garbage
        collector deletes a request whose owner does not exist. So with no Restore, a ConfigMap stands in."""
        cluster, spec = self._context.cluster, self._context.spec
        owner = cluster.get(Ref("restores.velero.io", self.namespace, spec.name)) if spec.uid else None
        if owner and owner["metadata"]["uid"] == spec.uid:
            return _reference_to(owner)
        return self._stand_in("restore", [])

    def new_owner(self) -> Obj:
        """For a second Pod on the same volumes, which must not take the first one's mark for its own."""
        return self._stand_in(str(uuid4()), [self.owner])

    def owner_with(self, uid: str) -> Obj | None:
        if uid == self.owner["uid"]:
            return self.owner
        selector = f"{kinds.RESTORE_LABEL}={self._labels[kinds.RESTORE_LABEL]}"
        found = self._context.live_list("configmaps", self.namespace, selector) or []
        return next(
            (_reference_to(_CONFIG_MAP | each) for each in found if each["metadata"]["uid"] == uid), None
        )

    def _stand_in(self, purpose: str, owners: list[Obj]) -> Obj:
        metadata = self._metadata(self._name(purpose), {}, owners)
        return _reference_to(self._context.cluster.create(_CONFIG_MAP | {"metadata": metadata}))

    @property
    def uploader_settings(self) -> dict[str, str] | None:
        if not (config := self._context.spec.uploader_config):
            return None
        parallel = {"ParallelFilesDownload": str(count)} if (count := config.parallel_files_download) else {}
        return {"WriteSparseFiles": str(config.write_sparse_files).lower(), **parallel}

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
        self._unfinished.add(key)
        if not request:
            request = build()
            labels, owners = (request["metadata"][field] for field in ("labels", "ownerReferences"))
            request = cluster.create(request | {"metadata": self._metadata(ref.name, labels, owners)})
        note_made(item, ref)
        for owner in find(request, "metadata/ownerReferences/*"):
            if owner["kind"] == "ConfigMap":
                note_made(item, Ref("configmaps", self.namespace, owner["name"]))
        if _phase(request) in _ENDED:
            self._unfinished.discard(key)
        return _progress(request)

    def _latest(self, key: Key) -> tuple[Ref, Obj | None]:
        """A request cannot be started again, so each try at a transfer has a name of its own."""
        resource, *parts = key
        for attempt in count():
            ref = Ref(resource, self.namespace, self._name(*parts, *([str(attempt)] if attempt else [])))
            request = self._context.cluster.get(ref)
            if not request or ref == self._followed.get(key) or not _is_given_up(request) or is_busy(request):
                break
        return ref, request

    def not_yet(self, awaited: str, state: str, limit: float, flag: str) -> NotYet:
        """A few transfers are watched closely, since workloads wait for them. Many would load the server."""
        return NotYet(
            "data-timeout",
            f"{awaited} did not come within {limit:g}s ({flag}): {state}. {RERUN}",
            patience=limit,
            progress=f"{awaited}: {state}",
        )

    def cancel(self, key: Key) -> None:
        self._unfinished.discard(key)
        ref = self._followed.get(key) or self._latest(key)[0]
        if request := self._context.cluster.get(ref):
            self.cancel_request(ref.resource, request)

    def cancel_request(self, resource: str, request: Obj) -> None:
        if _phase(request) not in _ENDED and not request["spec"].get("cancel"):
            ref = Ref(resource, self.namespace, request["metadata"]["name"])
            self._context.cluster.patch(ref, {"spec": {"cancel": True}})

    def is_missing_from(self, node: str) -> bool:
        """False also if no Pod of the agent can be found at all, as then there is no telling."""
        if monotonic() >= self._pods_until:  # Every waiting Pod asks, again and again.
            self._pods = self._context.live_list(kinds.PODS, self.namespace, _SELECTOR) or []
            self._pods_until = monotonic() + _FRESH
        running = [pod for pod in self._pods if dig(pod, "status", "phase") == "Running"]
        return bool(self._pods) and node not in find(running, "*/spec/nodeName")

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


def _path_of(location: Obj) -> str:
    storage = dig(location, "spec", "objectStorage") or {}
    return "/".join(str(storage.get(key) or "").strip("/") for key in ("bucket", "prefix")).rstrip("/")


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
