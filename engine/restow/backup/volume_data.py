"""Works out which volumes have data saved, and where, from the tarball and the files beside it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from restow.backup.archive import Backup
from restow.kinds import CLAIMS, PODS, SNAPSHOT_CONTENTS, SNAPSHOTS, VOLUMES
from restow.kinds.paths import dig, find
from restow.kinds.quantities import format_bytes, parse_quantity
from restow.model.notes import Notes
from restow.model.objects import Obj, Ref
from restow.velero.volume_data import Method, VolumeData

Key = TypeVar("Key")

_UPLOADS = "datauploads.velero.io"
_SNAPSHOT_NAME, _UPLOAD_NAME = "velero.io/volume-snapshot-name", "velero.io/data-upload-name"
_OPERATION_LABEL = "velero.io/async-operation-id"
_RESTORE_SIZE = "velero.io/csi-volumesnapshot-restore-size"
_MADE_BY_THE_NODE = {"projected", "downwardAPI"}
_OLD_POD_ANNOTATION, _OPTED_IN = "snapshot.velero.io/", "backup.velero.io/backup-volumes"
_OPTED_OUT = "backup.velero.io/backup-volumes-excludes"
# How Velero says that it skipped a volume because it was told to. Its "opted out" is no proof of that: it
# says so of every volume whose files it does not save.
_ON_PURPOSE = re.compile(r"action is 'skip'|due to resource policy|exclude-from-backup")
_SIDECARS = ("volumeinfo", "volumesnapshots", "podvolumebackups")
_METHODS: dict[str, Method] = {"NativeSnapshot": "native", "PodVolumeBackup": "files", "CSISnapshot": "csi"}


def note_volume_data(backup: Backup) -> None:
    """Notes on each item where its data is. A transformed tarball has these notes already."""
    if any(Notes(notes).volume_data or Notes(notes).no_volume_data for notes in backup.notes.values()):
        return
    records = _VolumeRecords(backup)
    for ref, note in dict(records.notes()).items():
        if ref in backup.entries and (note or backup.is_dump or not records.has_no_sidecars):
            notes = Notes(backup.notes.setdefault(ref, {}))
            notes.volume_data, notes.no_volume_data = note, not note
            notes.left_out = not note and records.is_left_out(ref)


class _VolumeRecords:
    """What the tarball and its sidecar files record about the data of volumes."""

    def __init__(self, backup: Backup) -> None:
        self._backup, self._manifest = backup, backup.manifest
        self.has_no_sidecars = not (self._manifest or any(map(self._records, _SIDECARS)))
        self._infos = self._records("volumeinfo")
        self._info = {_claim(_text(i, "pvcNamespace"), _text(i, "pvcName")): i for i in self._infos}
        self._csi_sidecars = {
            Ref(resource, _text(obj, "metadata", "namespace"), _text(obj, "metadata", "name")): obj
            for resource in (SNAPSHOTS, SNAPSHOT_CONTENTS)
            for obj in self._records(f"csi-{resource.partition('.')[0]}")
        }
        self._snapshot_of = {
            _claim(ref.namespace, _text(obj, "spec", "source", "persistentVolumeClaimName")): ref.name
            for ref, obj in self._csi_sidecars.items()
        }
        self._failed_operations = {
            (_text(about, "Resource"), _text(about, "Namespace"), _text(about, "Name")): _text(
                op, "status", "error"
            )
            for op in self._records("itemoperations")
            if dig(op, "status", "phase") == "Failed"
            for about in find(op, "spec/resourceIdentifier")
        }

    def notes(self) -> Iterator[tuple[Ref, Obj]]:
        """Yields each item's note. A later one replaces an earlier one, and an empty one means no data."""
        for ref in self._backup.by_resource.get(SNAPSHOTS, ()):
            yield ref, self._csi(ref, None).as_note()
        natives, pods = self._native_snapshots(), self._pod_volumes()
        yield from ((Ref(VOLUMES, "", name), data.as_note()) for name, data in natives.items())
        claims = self._backup.by_resource.get(CLAIMS, ())
        best = {
            ref: natives[name]
            for ref in claims
            if natives and (name := _text(self._backup.find(ref), "spec", "volumeName")) in natives
        }
        for pod, volumes in pods.items():
            for name, data in volumes.items():
                _keep_better(best, self._claim_of(pod, name, data), data)
        yield from ((pod, self._on_pod(pod, volumes, best)) for pod, volumes in pods.items())
        for ref in claims:
            yield from self._on_claim(ref, best.get(ref))

    def is_left_out(self, claim: Ref) -> bool:
        """Returns whether the backup was told not to save the data of a PVC that has none."""
        spec = dig(self._manifest, "spec") or {}
        saves_none = spec.get("snapshotVolumes") is False and not spec.get("defaultVolumesToFsBackup")
        is_skipped = _ON_PURPOSE.search(_text(self._info.get(claim), "skippedReason"))
        return bool(saves_none or is_skipped or claim in self._opted_out)

    @cached_property
    def _opted_out(self) -> set[Ref]:
        """The PVCs that a Pod's annotation keeps out of a file-system backup."""
        pods = self._backup.by_resource.get(PODS, ())
        texts = ((pod, _text(self._backup.find(pod), "metadata", "annotations", _OPTED_OUT)) for pod in pods)
        volumes = (
            (pod, self._volume(pod, name.strip())) for pod, text in texts if text for name in text.split(",")
        )
        return {
            _claim(pod.namespace, _text(volume, "persistentVolumeClaim", "claimName"))
            for pod, volume in volumes
        }

    def _on_pod(self, pod: Ref, volumes: dict[str, VolumeData], best: dict[Ref, VolumeData]) -> Obj:
        note = {}
        for name, data in volumes.items():
            volume, claim = self._volume(pod, name), self._claim_of(pod, name, data)
            other = best[claim] if claim.name else data
            saved_elsewhere = other.method != "files" or (data.fault and not other.fault)
            if volume and not (_MADE_BY_THE_NODE & volume.keys() or data.empty or saved_elsewhere):
                note[name] = data.as_note()
        return note

    def _volume(self, pod: Ref, name: str) -> Obj | None:
        volumes = find(self._backup.find(pod), "spec/volumes/*")
        return next((volume for volume in volumes if dig(volume, "name") == name), None)

    def _claim_of(self, pod: Ref, name: str, data: VolumeData) -> Ref:
        mounted = dig(self._volume(pod, name), "persistentVolumeClaim", "claimName")
        return _claim(pod.namespace, _first(mounted, data.details.get("claim")))

    def _on_claim(self, ref: Ref, data: VolumeData | None) -> Iterator[tuple[Ref, Obj]]:
        claim, info = self._backup.find(ref), self._info.get(ref)
        volume = Ref(VOLUMES, "", _text(claim, "spec", "volumeName"))
        if not (data := data or self._snapshotted(ref, claim, info)):
            yield ref, {}
            return
        if dig(info, "result") == "failed" and not data.fault and data.method != "files":
            data = data._replace(fault="the backup records it as failed")
        details = data.details | {"claim": ref.name}
        data = data._replace(settings=self._settings(info, volume), details=details)
        yield from ((holder, data.as_note()) for holder in (ref, volume))
        if data.method == "csi":
            yield Ref(SNAPSHOTS, ref.namespace, data.holder), data.as_note()

    def _settings(self, info: Obj | None, volume: Ref) -> Obj:
        if settings := dig(info, "pvInfo"):
            return dict(settings)
        # Before v1.13 there is no record. What must not be lost is that the disk outlives its claim.
        policy = dig(self._backup.find(volume), "spec", "persistentVolumeReclaimPolicy")
        return {"reclaimPolicy": policy} if policy == "Retain" else {}

    def _native_snapshots(self) -> dict[str, VolumeData]:
        found: dict[str, VolumeData] = {}
        for record in self._records("volumesnapshots"):
            spec, snapshot = record.get("spec"), _text(record, "status", "providerSnapshotID")
            name, location = _text(spec, "persistentVolumeName"), _text(spec, "location")
            details = {
                "type": _text(spec, "volumeType"),
                "zone": _text(spec, "volumeAZ"),
                "iops": dig(spec, "volumeIOPS") or 0,
            }
            fault = _fault(record.get("status")) or ("" if snapshot else "the backup has no ID for it")
            data = VolumeData("native", snapshot, fault, name, location=location, details=details)
            _keep_better(found, name, data)
        for name in (_text(info, "pvName") for info in self._infos_of("NativeSnapshot")):
            lost = VolumeData("native", fault=self._missing_file("volumesnapshots"), holder=name)
            found.setdefault(name, lost)
        found.pop("", None)
        return found

    def _pod_volumes(self) -> dict[Ref, dict[str, VolumeData]]:
        found: dict[Ref, dict[str, VolumeData]] = defaultdict(dict)
        for record in self._records("podvolumebackups"):
            spec, status = record.get("spec"), record.get("status")
            pod = Ref(PODS, _text(spec, "pod", "namespace"), _text(spec, "pod", "name"))
            repository = _text(spec, "repoIdentifier")
            # Before v1.10 there was only restic, which alone has an identifier.
            uploader = _text(spec, "uploaderType") or ("restic" if repository else "kopia")
            details = {
                "size": dig(status, "progress", "totalBytes") or 0,
                "repository": repository,
                "claim": _text(record, "metadata", "annotations", "velero.io/pvc-name"),
            }
            snapshot = _text(status, "snapshotID")
            data = VolumeData("files", snapshot, _fault(status), pod.name, uploader, details=details)
            _keep_better(found[pod], _text(spec, "volume"), self._stored(data, pod.namespace, record))
        for pod in self._backup.by_resource.get(PODS, ()):
            if pod not in found and (annotated := self._annotated_volumes(pod)) is not None:
                found[pod] = annotated
        for info in self._infos_of("PodVolumeBackup"):
            pod = Ref(PODS, _text(info, "pvbInfo", "podNamespace"), _text(info, "pvbInfo", "podName"))
            fault, details = self._missing_file("podvolumebackups"), {"claim": _text(info, "pvcName")}
            lost = VolumeData("files", fault=fault, holder=pod.name, details=details)
            found[pod].setdefault(_text(info, "pvbInfo", "volumeName"), lost)
        return found

    def _annotated_volumes(self, ref: Ref) -> dict[str, VolumeData] | None:
        """Returns the volumes that the annotations of a Pod without PodVolumeBackups name, or None."""
        pod = self._backup.find(ref)
        annotations = self._annotations(pod)
        if old := {
            key.removeprefix(_OLD_POD_ANNOTATION): self._stored(
                VolumeData("files", snapshot, holder=ref.name, driver="restic"), ref.namespace, None
            )
            for key, snapshot in annotations.items()
            if key.startswith(_OLD_POD_ANNOTATION)
        }:
            return old
        if _OPTED_IN not in annotations or dig(pod, "status", "phase") != "Running":  # Velero saves no other.
            return None
        lost = VolumeData("files", fault=self._missing_file("podvolumebackups"), holder=ref.name)
        has_records = self._infos or self._backup.sidecar(self._file("podvolumebackups")) is not None
        return dict.fromkeys(() if has_records else str(annotations[_OPTED_IN]).split(","), lost)

    def _snapshotted(self, ref: Ref, claim: Obj | None, info: Obj | None) -> VolumeData | None:
        """Returns a PVC's snapshot. The volume record outranks annotations, which a restore may have left."""
        if info and (method := _METHODS.get(_text(info, "backupMethod"))) != "csi":
            return method and VolumeData(method, fault="the backup does not say where it is")
        annotations = self._annotations(claim)
        if dig(info, "snapshotDataMoved") or (not info and _UPLOAD_NAME in annotations):
            return self._data_mover(ref, claim, info)
        name = _text(annotations, _SNAPSHOT_NAME) or self._snapshot_of.get(ref)
        if not name and not info:
            return None
        return self._csi(Ref(SNAPSHOTS, ref.namespace, name or f"velero-{ref.name}"[:253]), info)

    def _csi(self, ref: Ref, info: Obj | None) -> VolumeData:
        snapshots, recorded = self._copies(ref), dig(info, "csiSnapshotInfo")
        name = _first(
            *find(snapshots, "*/status/boundVolumeSnapshotContentName"),
            *find(snapshots, "*/spec/source/volumeSnapshotContentName"),
            dig(recorded, "vscName"),
        )
        contents = self._copies(Ref(SNAPSHOT_CONTENTS, "", name))
        annotations = self._annotations(next(iter(snapshots), None))
        handle = _first(
            *find(contents, "*/status/snapshotHandle"),
            *find(contents, "*/spec/source/snapshotHandle"),
            annotations.get("velero.io/csi-volumesnapshot-handle"),
            dig(recorded, "snapshotHandle"),
        )
        driver = _first(
            *find(contents, "*/spec/driver"),
            annotations.get("velero.io/csi-driver-name"),
            dig(recorded, "driver"),
        )
        statuses = find(contents + snapshots, "*/status")
        errors = [] if any(find(statuses, "*/readyToUse")) else find(statuses, "*/error/message")
        if (operation := self._failed_operations.get(("volumesnapshots", *ref[1:]))) is not None or errors:
            fault = f"the backup records it as failed: {_first(operation, *errors)}"
        else:
            fault = "" if handle and driver else f"the backup has no handle for the VolumeSnapshot {ref.name}"
        details = {"content": name, "mode": _first(*find(contents, "*/spec/sourceVolumeMode"))}
        sizes = *find(statuses, "*/restoreSize"), annotations.get(_RESTORE_SIZE), dig(recorded, "size")
        if size := _largest(*sizes):
            details["restoreSize"] = format_bytes(size)
        return VolumeData("csi", handle, fault, ref.name, driver, details=details)

    def _data_mover(self, ref: Ref, claim: Obj | None, info: Obj | None) -> VolumeData:
        if not (upload := self._upload_of(ref, claim, info)):
            return VolumeData("moved", fault="its DataUpload is not in the backup")
        spec, status = upload.get("spec"), upload.get("status")
        details = {
            "size": dig(status, "progress", "totalBytes") or 0,
            "os": _text(status, "nodeOS"),
            "timeout": _text(self._manifest, "spec", "csiSnapshotTimeout") or _text(spec, "operationTimeout"),
        }
        if file_system := _text(spec, "sourceFSType"):
            details["fsType"] = file_system
        snapshot, mover = _text(status, "snapshotID"), _text(spec, "datamover")
        data = VolumeData("moved", snapshot, _fault(status), driver=mover, details=details)
        return self._stored(data, _text(spec, "sourceNamespace") or ref.namespace, upload)

    def _upload_of(self, ref: Ref, claim: Obj | None, info: Obj | None) -> Obj | None:
        """Finds a PVC's DataUpload by name or operation, since the backup may have older ones too."""
        namespace, _, name = str(self._annotations(claim).get(_UPLOAD_NAME, "")).rpartition("/")
        if upload := self._backup.find(Ref(_UPLOADS, namespace, name)):
            return upload
        operation = dig(info, "snapshotDataMovementInfo", "operationID")
        for other in self._backup.by_resource.get(_UPLOADS, ()):
            upload = self._backup.find(other)
            labelled = operation and dig(upload, "metadata", "labels", _OPERATION_LABEL) == operation
            if (other.name == name or labelled) and dig(upload, "spec", "sourcePVC") == ref.name:
                return upload
        return None

    def _stored(self, data: VolumeData, namespace: str, record: Obj | None) -> VolumeData:
        default = _text(self._manifest, "spec", "storageLocation")
        location = _text(record, "spec", "backupStorageLocation") or default
        labelled = None if self._manifest else dig(record, "metadata", "labels", "velero.io/backup-name")
        return data._replace(namespace=namespace, location=location, backup=labelled or self._backup.name)

    def _copies(self, ref: Ref) -> list[Obj]:
        return list(filter(None, (self._backup.find(ref), self._csi_sidecars.get(ref))))

    def _records(self, name: str) -> list[Obj]:
        found = find(self._backup.sidecar(self._file(name)), "*")
        return [record for record in found if isinstance(record, dict)]

    def _infos_of(self, method: str) -> list[Obj]:
        return [info for info in self._infos if info.get("backupMethod") == method]

    def _missing_file(self, name: str) -> str:
        if self._backup.is_dump:
            return "a dump holds only objects"
        cause = ": give the backup's folder or store" if self.has_no_sidecars else ", or has no record of it"
        return f"{self._file(name)} is missing{cause}"

    def _file(self, name: str) -> str:
        return f"{self._backup.name}-{name}.json.gz"

    @staticmethod
    def _annotations(obj: Obj | None) -> Obj:
        return dig(obj, "metadata", "annotations") or {}


def _claim(namespace: str, name: str) -> Ref:
    return Ref(CLAIMS, namespace, name)


def _text(obj: object, *keys: str) -> str:
    return str(dig(obj, *keys) or "")


def _first(*values: object) -> str:
    return str(next(filter(None, values), ""))


def _largest(*quantities: object) -> int:
    """Returns the largest quantity in bytes, ignoring any that is absent or malformed."""
    largest = 0
    for quantity in quantities:
        with suppress(ValueError):
            largest = max(largest, int(parse_quantity(quantity)))
    return largest


def _fault(status: Obj | None) -> str:
    phase, message = dig(status, "phase"), dig(status, "message")
    has_id = dig(status, "snapshotID") or dig(status, "providerSnapshotID")
    if phase == "Completed" or (not phase and has_id):
        return ""
    return f"the backup records it as {phase or 'never begun'}" + (f": {message}" if message else "")


def _keep_better(found: dict[Key, VolumeData], key: Key, data: VolumeData) -> None:
    """Stores `data` if it is the first, or the first without a fault. A volume may be saved twice."""
    if key not in found or (found[key].fault and not data.fault):
        found[key] = data
