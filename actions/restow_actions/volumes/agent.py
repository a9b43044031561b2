"""Velero's node agent in the target, and the requests that it works on."""

from functools import cached_property
from time import monotonic

from restow.model.volume_data import VolumeData
from restow.sdk import Context, Item, ItemError, Obj, Ref, kinds
from restow.sdk.labels import label_value
from restow.sdk.paths import dig, find
from restow.sdk.restore_object import restore_uid
from restow_actions.volumes.verdicts import start_over
from restow_actions.volumes.way import digest, note_made, obstacle

LOCATIONS = "backupstoragelocations.velero.io"
_DAEMON_SETS = "daemonsets.apps"
_NAMES = ("node-agent", "node-agent-windows")
_SELECTOR = f"name in ({', '.join(_NAMES)})"
_FRESH = 5.0  # Seconds for which a list of the agent's Pods will do.
_ENDED = ("Completed", "Failed", "Canceled")


class Agent:
    def __init__(self, context: Context) -> None:
        self._context, self.namespace = context, context.spec.velero_namespace
        self._listed: dict[str, dict[str, Obj] | None] = {}
        self._pods: list[Obj] = []
        self._pods_until = 0.0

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

    def location(self, data: VolumeData) -> str:
        """The target may call the store by another name than the source did. Its Backup has that name."""
        if (locations := self.installed(LOCATIONS)) is None:
            return data.location
        backups = (
            Ref("backups.velero.io", self.namespace, name)
            for name in (self._context.backup_name, data.backup)
        )
        synced = [dig(self._context.live(ref), "spec", "storageLocation") for ref in backups if ref.name]
        names = [*synced, data.location, *(locations if len(locations) == 1 else ())]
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
        if not owner or owner["metadata"]["uid"] != spec.uid:
            metadata = {"name": self._name("restore"), "namespace": self.namespace, "labels": self._labels}
            owner = cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
        identity = {key: owner["metadata"][key] for key in ("name", "uid")}
        return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "controller": True}

    @property
    def uploader_settings(self) -> dict[str, str] | None:
        if not (config := self._context.spec.uploader_config):
            return None
        parallel = {"ParallelFilesDownload": str(count)} if (count := config.parallel_files_download) else {}
        return {"WriteSparseFiles": str(config.write_sparse_files).lower(), **parallel}

    def request_for(self, resource: str, *parts: str) -> Ref:
        return Ref(resource, self.namespace, self._name(*parts))

    def metadata(self, request: Ref, labels: dict[str, str]) -> Obj:
        return {
            "name": request.name,
            "namespace": request.namespace,
            "labels": self._labels | labels,
            "ownerReferences": [self.owner],
        }

    def outcome(self, item: Item, ref: Ref, request: Obj) -> str:
        """How far a request is, or nothing once it is done. Raises ItemError if it has failed."""
        note_made(item, ref)
        if self.owner["kind"] == "ConfigMap":
            note_made(item, Ref("configmaps", self.namespace, self.owner["name"]))
        status, subject = request.get("status") or {}, f"the {request['kind']} {ref.namespace}/{ref.name}"
        match status.get("phase") or "New":
            case "Completed":
                return ""
            case "Failed" | "Canceled" as phase:
                cause = status.get("message") or "no cause is given"
                raise ItemError("data-failed", f"{subject} ended as {phase}: {cause}. {start_over(item)}")
            case "New":
                return f"no node agent has taken {subject}"
            case phase:
                done, total = (dig(status, "progress", key) or 0 for key in ("bytesDone", "totalBytes"))
                return f"{subject} is {phase}, with {done:,} of {total:,} bytes done"

    def cancel(self, ref: Ref) -> None:
        request = self._context.cluster.get(ref)
        if request and dig(request, "status", "phase") not in _ENDED:
            self._context.cluster.patch(ref, {"spec": {"cancel": True}})

    def is_missing_from(self, node: str) -> bool:
        """False also if no Pod of the agent can be found at all, as then there is no telling."""
        if monotonic() >= self._pods_until:  # Every waiting Pod asks, again and again.
            self._pods = self._context.live_list(kinds.PODS, self.namespace, _SELECTOR) or []
            self._pods_until = monotonic() + _FRESH
        running = [pod for pod in self._pods if dig(pod, "status", "phase") == "Running"]
        return bool(self._pods) and node not in find(running, "*/spec/nodeName")

    @property
    def _labels(self) -> dict[str, str]:
        spec = self._context.spec
        return {kinds.RESTORE_LABEL: label_value(spec.name), "velero.io/restore-uid": restore_uid(spec)}

    def _name(self, *parts: str) -> str:
        """The agent uses it as a label's value too, and a restore's name need not be a valid object's."""
        stem = self._context.spec.name.lower().replace("_", "-").replace(".", "-")
        return f"{stem[:50]}-{digest(self._context, *parts)[:12]}"
