"""Keeps a clone from writing to the network storage of its original."""

from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath

from restow import kinds
from restow.kinds.claims import fixed_place
from restow.sdk import Context, Item, Obj, Ref, dig, find
from restow.util import globs
from restow_actions.related import gets_volume_data, refuse
from restow_actions.safety.originals import CloneCheck, is_clone, is_inherited, is_live, source_of

SHARED = "storage-shared"
_NETWORK_TYPES = (
    "nfs",
    "iscsi",
    "cephfs",
    "glusterfs",
    "azureFile",
    "rbd",
    "fc",
    "csi",
    "awsElasticBlockStore",
    "gcePersistentDisk",
    "azureDisk",
    "cinder",
    "portworxVolume",
)
_REST = f"A rule can give it storage of its own, and --allow {SHARED} lets it write there"


class SharedStorage(CloneCheck):
    """Makes the original's network storage read-only in a clone's Pods and PersistentVolumes."""

    name = "clone-storage"

    def configure(self, context: Context) -> None:
        with_pods = context.profiles.having(lambda facts: facts.pod_templates)
        self.resources = (kinds.VOLUMES, kinds.CLAIMS, *kinds.POD_SPECS, *with_pods)

    def idle(self, context: Context) -> str | None:
        return (
            "a clone may write to its original's storage"
            if SHARED in context.spec.allow
            else super().idle(context)
        )

    def prepare(self, context: Context) -> None:
        self._live = cache(context.live_list)

    def apply(self, item: Item, context: Context) -> None:
        if item.resource == kinds.VOLUMES:
            self._protect_volume(item, context)
        elif item.resource == kinds.CLAIMS:
            _check_own_folder(item, context)
        elif is_clone(item, context):
            for template in context.profiles.pod_templates(item.resource):
                for pod in find(item.body, f"{template}/spec"):
                    _protect_mounts(item, pod, context)

    def _protect_volume(self, item: Item, context: Context) -> None:
        claim, spec = kinds.claim_of(item.original()), item.body["spec"]
        if (
            not claim
            or gets_volume_data(item, context)
            or not is_live(source_of(claim.namespace, context), context)
        ):
            return
        for kind, source in _writable_sources(spec, context):
            live = self._live(kinds.VOLUMES)
            others = (each for each in live or () if each["metadata"]["name"] != item.metadata["name"])
            if live is None or any(_overlap(source, dig(each, "spec", kind)) for each in others):
                source["readOnly"] = True
                item.warn(SHARED, f"it is read-only, since a live volume has the same storage. {_REST}")


def _check_own_folder(claim: Item, context: Context) -> None:
    """Refuses a PVC whose new volume would be the original's folder, as its files would go over those."""
    is_new = gets_volume_data(claim, context) or not dig(claim.body, "spec", "volumeName")
    name = kinds.storage_class_of(claim.body)
    if is_new and name and name == kinds.storage_class_of(claim.original()) and is_clone(claim, context):
        ref = Ref(kinds.STORAGE_CLASSES, "", name)
        if key := fixed_place(context.peek(ref) or context.saved(ref)):
            why = f"the {key} of its class {name} lacks the namespace, so it would get the original's folder"
            refuse(claim, "clone-unsafe", f"{why}. See --storage-class-mappings", context)


def written_shares(pod_spec: Obj, context: Context) -> Iterator[tuple[Obj, str, list[Obj]]]:
    """Yields each network volume that a Pod may write to, with its type and its mounts."""
    containers = find(pod_spec, "containers/*") + find(pod_spec, "initContainers/*")
    uses = find(containers, "*/volumeMounts/*") + find(containers, "*/volumeDevices/*")
    for volume in find(pod_spec, "volumes/*"):
        own = [use for use in uses if use.get("name") == volume.get("name")]
        for kind, _ in _writable_sources(volume, context):
            if not all(use.get("readOnly") for use in own):
                yield volume, kind, [use for use in own if "mountPath" in use]


def _protect_mounts(item: Item, pod_spec: Obj, context: Context) -> None:
    for volume, kind, mounts in written_shares(pod_spec, context):
        if is_inherited(item, kind, volume[kind], context):
            for each in (volume[kind], *mounts):
                each["readOnly"] = True
            item.warn(
                SHARED, f"its volume {volume.get('name')} is the original's, so it is read-only. {_REST}"
            )


def _writable_sources(volume: Obj, context: Context) -> Iterator[tuple[str, Obj]]:
    for kind in filter(volume.get, _NETWORK_TYPES):
        source = volume[kind]
        is_network = kind != "csi" or "volumeHandle" in source
        is_network |= globs.matches_any(context.profiles.drivers.file_shares, str(source.get("driver")))
        if is_network and not source.get("readOnly"):
            yield kind, source


def _overlap(one: Obj, other: Obj | None) -> bool:
    """Tells whether two sources of one type name the same storage, or one names a folder of the other's."""
    if not other:
        return False
    (server, path), (other_server, other_path) = _place(one), _place(other)
    return server == other_server and (path.is_relative_to(other_path) or other_path.is_relative_to(path))


def _place(source: Obj) -> tuple[object, PurePosixPath]:
    attributes = {key.lower(): value for key, value in (source.get("volumeAttributes") or {}).items()}
    if "server" in attributes:  # The NFS driver goes by these, and not by the handle.
        return attributes["server"], PurePosixPath(
            "/", attributes.get("share", ""), attributes.get("subdir", "")
        )
    if "volumeHandle" in source:
        return (source.get("driver"), attributes.get("source") or source["volumeHandle"]), PurePosixPath("/")
    names = {key: value for key, value in source.items() if key not in ("path", "readOnly", "secretRef")}
    return names, PurePosixPath("/", source.get("path", ""))
