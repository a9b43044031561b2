"""Velero's node agent in the target, and what it needs to bring data back."""

import re
from functools import cache
from time import monotonic
from typing import NamedTuple

from restow import kinds, velero
from restow.sdk import Context, Obj, Ref, dig, find
from restow_actions.volumes.method import not_restorable, will_serve
from restow_actions.volumes.requests import TransferRequests

LOCATIONS = "backupstoragelocations.velero.io"
REPOSITORIES = "backuprepositories.velero.io"
_DAEMON_SETS = "daemonsets.apps"
_NAMES = ("node-agent", "node-agent-windows")
_SELECTOR = f"name in ({', '.join(_NAMES)})"
_FRESH = 5.0  # Seconds for which a list of the agent's Pods will do.
_IMAGE = re.compile(r"(?P<name>[^@]*?)(?::(?P<tag>[^:/@]+))?(?P<digest>@.*)?")


class Release(NamedTuple):
    """A release of Velero, and a field of a DataDownload's spec that came with it."""

    number: tuple[int, int]
    field: str


V1_16, AFTER_1_18 = Release((1, 16), "nodeOS"), Release((1, 19), "targetVolume/properties/fsType")


class NodeAgent:
    def __init__(self, context: Context) -> None:
        self._context, self.namespace = context, context.spec.velero_namespace
        self.installed = cache(self._installed)
        self._pods: list[Obj] = []
        self._pods_until = 0.0
        self.requests = TransferRequests(context)

    def _installed(self, resource: str) -> dict[str, Obj] | None:
        """What Velero's namespace has or is getting, by name. None if this account may not look."""
        context = self._context
        if (live := context.live_list(resource, self.namespace) if self.namespace else []) is None:
            return None
        coming = [
            obj
            for ref in context.saved_refs(resource)
            if context.spec.target_namespace(ref.namespace) == self.namespace
            and context.restores(ref)
            and (obj := context.saved(ref))
        ]
        return {obj["metadata"]["name"]: obj for obj in (*coming, *live)}

    def check(self, api_version: str, kind: str, *, runs_it: bool = True) -> None:
        """`runs_it` is false for requests that another vendor's data mover takes."""
        if not will_serve(api_version, kind, self._context):
            raise not_restorable(f"the target does not serve {kind}: install Velero with its node agent")
        sets = self.installed(_DAEMON_SETS)
        if runs_it and sets is not None and sets.keys().isdisjoint(_NAMES):
            advice = "install Velero with --use-node-agent, or see --velero-namespace"
            raise not_restorable(f"the namespace {self.namespace!r} has no DaemonSet node-agent: {advice}")

    @property
    def image(self) -> str:
        """That of Velero's server, or else of the agent, which is the same in any usual installation."""
        server = dig(self.installed("deployments.apps"), "velero")
        workloads = [server, *(dig(self.installed(_DAEMON_SETS), name) for name in _NAMES)]
        return str(next(iter(find(workloads, "*/spec/template/spec/containers/*/image")), ""))

    def is_before(self, release: Release) -> bool | None:
        """Tells whether Velero is older, by its image's tag or else its CRDs. None if neither shows it."""
        if number := release_of(self.image):
            return number < release.number
        if (crds := self.installed(kinds.CRDS)) is None:
            return None
        if not (crd := crds.get("datadownloads.velero.io")):  # They came with v1.12.
            return True
        specs = find(crd, "spec/versions/*/schema/openAPIV3Schema/properties/spec/properties")
        return not find(specs, f"*/{release.field}") if specs else None

    def location(self, data: velero.VolumeData) -> str:
        """The target may call the store by another name than the source did, and give that to another."""
        if (locations := self.installed(LOCATIONS)) is None:
            return data.location
        backups = (
            Ref("backups.velero.io", self.namespace, name)
            for name in (self._context.backup_name, data.backup)
        )
        synced = [dig(self._context.peek(ref), "spec", "storageLocation") for ref in backups if ref.name]
        store = data.details.get("store") or {}
        same = [name for name, each in locations.items() if store and _path_of(each) == store["path"]]
        names = [name for name in (store.get("name"), *synced, data.location, *same) if name in same]
        names += [*synced, data.location, *(locations if len(locations) == 1 else ())]
        if not (name := next((name for name in names if name in locations), None)):
            wanted = f"{data.location or 'for the backup'} in the namespace {self.namespace!r}"
            raise not_restorable(f"the target has no BackupStorageLocation {wanted}")
        if dig(locations[name], "status", "phase") == "Unavailable":
            cause = dig(locations[name], "status", "message") or "no cause is given"
            raise not_restorable(f"the BackupStorageLocation {name} is unavailable: {cause}")
        return str(name)

    def repositories(self, data: velero.VolumeData) -> list[Obj]:
        """The target's records of the repository that has the data."""
        wanted = {"volumeNamespace": data.namespace, "backupStorageLocation": self.location(data)}
        known = (self.installed(REPOSITORIES) or {}).values()
        return [each for each in known if wanted.items() <= (each.get("spec") or {}).items()]

    def check_repository(self, data: velero.VolumeData) -> None:
        """Velero may know already that it cannot open it, for example with a wrong password."""
        kind = "restic" if data.driver == "restic" else "kopia"
        for each in self.repositories(data):
            if (
                dig(each, "status", "phase") == "NotReady"
                and (dig(each, "spec", "repositoryType") or "restic") == kind
            ):
                cause = dig(each, "status", "message") or "no cause is given"
                raise not_restorable(f"the BackupRepository {each['metadata']['name']} is not ready: {cause}")

    @property
    def uploader_settings(self) -> dict[str, str] | None:
        if not (config := self._context.spec.uploader_config):
            return None
        parallel = {"ParallelFilesDownload": str(count)} if (count := config.parallel_files_download) else {}
        return {"WriteSparseFiles": str(config.write_sparse_files).lower(), **parallel}

    def is_missing_from(self, node: str) -> bool:
        """False also if no Pod of the agent can be found at all, as then there is no telling."""
        if monotonic() >= self._pods_until:  # Every waiting Pod asks, again and again.
            self._pods = self._context.live_list(kinds.PODS, self.namespace, _SELECTOR) or []
            self._pods_until = monotonic() + _FRESH
        running = [pod for pod in self._pods if dig(pod, "status", "phase") == "Running"]
        return bool(self._pods) and node not in find(running, "*/spec/nodeName")


def _path_of(location: Obj) -> str:
    storage = dig(location, "spec", "objectStorage") or {}
    return "/".join(str(storage.get(key) or "").strip("/") for key in ("bucket", "prefix")).rstrip("/")


def release_of(image: str) -> tuple[int, int] | None:
    found = re.match(r"v(1)\.(\d+)\.", image_parts(image)[1])
    return (1, int(found[2])) if found else None


def image_parts(image: str) -> tuple[str, str, str]:
    """The name, tag and digest. A colon before the last slash is a registry's port."""
    found = _IMAGE.fullmatch(image)
    return (found["name"], found["tag"] or "", found["digest"] or "") if found else (image, "", "")
