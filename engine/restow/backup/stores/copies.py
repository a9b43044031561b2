"""A transformed backup as a backup in its own right: its tarball, its sidecars and its manifest."""

import gzip
import shutil
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

from restow.backup import gzips, tar
from restow.backup.archive import Backup
from restow.backup.layout import pack_item
from restow.backup.sources import MANIFEST
from restow.backup.stores.volumes import CONTENTS, SNAPSHOTS, VolumeData, records
from restow.model.objects import Obj, Ref, dumps, timestamp
from restow.model.result import Outcome, Result
from restow.model.spec import RestoreSpec
from restow.sdk.kinds import BACKUP_LABEL, CLAIMS, PODS, VOLUMES
from restow.sdk.labels import label_value
from restow.sdk.paths import dig, find, rewrite

COPY_OF = "restow.io/copy-of"
_UID_LABEL = "velero.io/backup-uid"
_CSI_SIDECARS = {  # Velero wrote these up to 1.17, and those versions read them.
    "csi-volumesnapshots": SNAPSHOTS,
    "csi-volumesnapshotcontents": CONTENTS,
    "csi-volumesnapshotclasses": "volumesnapshotclasses.snapshot.storage.k8s.io",
}
# Not the schedule's label or its owner reference, not the time to live, and not snapshotMoveData.
_KEPT_SPEC = (
    "includedNamespaces", "excludedNamespaces", "includedResources", "excludedResources",
    "includeClusterResources", "labelSelector", "orLabelSelectors", "snapshotVolumes", "storageLocation",
    "volumeSnapshotLocations", "datamover", "uploaderConfig",
)  # fmt: skip
_KEPT_STATUS = ("startTimestamp", "completionTimestamp", "errors", "warnings")


def manifest_of(backup: Backup) -> Obj:
    """Empty for a tarball that has none, or that lies beside another backup's."""
    manifest = backup.sidecar(MANIFEST)
    is_own = dig(manifest, "metadata", "name") == backup.name or backup.sidecar(
        f"{backup.name}-resource-list.json.gz"
    )
    return manifest if is_own and isinstance(manifest, dict) else {}


class Copy:
    def __init__(self, name: str, source: Backup, spec: RestoreSpec, results: list[Result]) -> None:
        self.name, self._uid = name, str(uuid4())
        self._source, self._spec = source, spec
        self._written = [result for result in results if result.outcome == Outcome.WRITTEN]
        self._went = {result.ref: result.destination or result.ref for result in self._written}
        self.data = VolumeData(source, self._went)
        if spec.restore_volumes:
            self.data.follow()

    def pack(self, plain: Path, file: IO[bytes]) -> None:
        """Compresses the transform's tar, with the items that the volumes need at its end."""
        with plain.open("r+b") as stream, gzips.deflating(file) as output:
            stream.truncate(plain.stat().st_size - len(tar.END))
            shutil.copyfileobj(stream, output)
            output.writelines(pack_item(ref, body) for ref, body in self.data.needed.items())
            output.write(tar.END)

    def sidecars(self) -> dict[str, bytes]:
        lists: dict[str, Any] = {
            "resource-list": self._resource_list(),
            "volumesnapshots": list(map(self._native, self.data.native)),
            "podvolumebackups": list(map(self._pod_volume_backup, self.data.files)),
            "volumeinfo": list(self._volume_info()),
            "itemoperations": [],
        }
        for sidecar, resource in _CSI_SIDECARS.items():
            if self._spec.restore_volumes and (kept := list(self._csi_objects(sidecar, resource))):
                lists[sidecar] = kept
        files = {f"{self.name}-{sidecar}.json.gz": value for sidecar, value in lists.items()}
        results = self._source.sidecar(f"{self._source.name}-results.gz")
        files[f"{self.name}-results.gz"] = results or {"errors": {}, "warnings": {}}
        return {file: gzip.compress(dumps(value), 6, mtime=0) for file, value in files.items()}

    def manifest(self) -> Obj:
        """It keeps the original's times, as its contents are that old. It has no expiry."""
        original, now = manifest_of(self._source), timestamp(datetime.now(UTC))
        spec = _picked(original.get("spec"), _KEPT_SPEC) | {"snapshotMoveData": bool(self.data.moved)}
        rewrite(spec, "includedNamespaces/*", self._spec.target_namespace)
        count, phase = len(self._went) + len(self.data.needed), dig(original, "status", "phase")
        status = {"startTimestamp": now, "completionTimestamp": now} | _picked(
            original.get("status"), _KEPT_STATUS
        )
        return {
            "apiVersion": "velero.io/v1",
            "kind": "Backup",
            "metadata": {
                "name": self.name,
                "namespace": dig(original, "metadata", "namespace") or "velero",
                "uid": self._uid,
                "creationTimestamp": now,
                "annotations": {COPY_OF: self._source.name},
            },
            "spec": spec,
            "status": {
                **status,
                "phase": "Completed" if phase in (None, "Completed") else "PartiallyFailed",
                "version": 1,
                "formatVersion": "1.1.0",
                "progress": {"totalItems": count, "itemsBackedUp": count},
                "volumeSnapshotsAttempted": len(self.data.native),
                "volumeSnapshotsCompleted": find(self.data.native, "*/status/phase").count("Completed"),
            },
        }

    def _resource_list(self) -> dict[str, list[str]]:
        kinds = {self._went[result.ref]: f"{result.api_version}/{result.kind}" for result in self._written}
        kinds |= {ref: f"{body['apiVersion']}/{body['kind']}" for ref, body in self.data.needed.items()}
        listed = defaultdict(list)
        for ref, kind in kinds.items():
            listed[kind].append(f"{ref.namespace}/{ref.name}".removeprefix("/"))
        return {kind: sorted(names) for kind, names in sorted(listed.items())}

    def _native(self, record: Obj) -> Obj:
        rewrite(record, "spec/volumeAZ", self._zone)
        return record | {"spec": record["spec"] | {"backupName": self.name, "backupUID": self._uid}}

    def _zone(self, zone: str) -> str:
        return self._spec.zone_mapping.get(zone, zone)

    def _pod_volume_backup(self, record: Obj) -> Obj:
        """Under its old name, Velero would take it for the original's, and not sync it."""
        old = record.get("metadata") or {}
        owner = {"apiVersion": "velero.io/v1", "kind": "Backup", "name": self.name, "uid": self._uid}
        record["metadata"] = _picked(old, ("namespace", "annotations")) | {
            "name": f"{self.name[:240].rstrip('.')}-{sha256(dumps([old, record['spec']])).hexdigest()[:10]}",
            "labels": (old.get("labels") or {})
            | {BACKUP_LABEL: label_value(self.name), _UID_LABEL: self._uid},
            "ownerReferences": [owner | {"controller": True}],
        }
        return record

    def _volume_info(self) -> Iterator[Obj]:
        for info in records(self._source, "volumeinfo") if self._spec.restore_volumes else ():
            files = info.get("pvbInfo") or {}
            claim = self._went.get(Ref(CLAIMS, info.get("pvcNamespace", ""), info.get("pvcName", "")))
            volume = self._went.get(Ref(VOLUMES, "", info.get("pvName", "")))
            pod = self._went.get(Ref(PODS, files.get("podNamespace", ""), files.get("podName", "")))
            rewrite(info, "pvcNamespace", self._spec.target_namespace)
            rewrite(info, "nativeSnapshotInfo/volumeAZ", self._zone)
            if claim:
                info |= {"pvcNamespace": claim.namespace, "pvcName": claim.name}
            if volume:
                info["pvName"] = volume.name
            if pod:
                files |= {"podNamespace": pod.namespace, "podName": pod.name}
            if pod if files else claim or volume:
                yield info

    def _csi_objects(self, sidecar: str, resource: str) -> Iterator[Obj]:
        """They keep the original's label, which is what Velero goes by when it deletes CSI snapshots."""
        for record in records(self._source, sidecar):
            ref = Ref(resource, dig(record, "metadata", "namespace") or "", dig(record, "metadata", "name"))
            if ref in self._went or ref in self.data.needed:
                for path in ("metadata/namespace", "spec/volumeSnapshotRef/namespace"):
                    rewrite(record, path, self._spec.target_namespace)
                yield record


def _picked(fields: Any, keys: tuple[str, ...]) -> Obj:
    return {key: deepcopy(value) for key in keys if (value := dig(fields, key)) is not None}
