"""The files beside a backup's tarball in a store: its phase, and which volumes have data saved."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import IO, Any

from restow.backup.archive import Backup
from restow.backup.sources import MANIFEST
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, loads
from restow.model.result import Notice
from restow.sdk.kinds import CLAIMS, PODS, VOLUMES
from restow.sdk.paths import dig, find

_NATIVE, _FILES, _CSI = "a native snapshot", "a file-system backup", "a CSI snapshot"
_METHODS = {"NativeSnapshot": _NATIVE, "PodVolumeBackup": _FILES, "CSISnapshot": _CSI}


Opener = Callable[[str], IO[bytes] | None]  # A file of the backup's folder by name, if it is there.


def read_sidecars(backup: Backup, opener: Opener) -> None:
    """Notes `volumeData` on each Pod, claim and volume that has some. A missing sidecar counts as empty."""
    backup.sidecar = cache(partial(_read, opener, backup.label))
    manifest = backup.sidecar(MANIFEST)
    phase = dig(manifest, "status", "phase")
    if dig(manifest, "metadata", "name") == backup.name and phase not in (None, "Completed"):
        message = f"the backup's phase is {phase}, so it may lack items"
        backup.warnings.append(Notice("backup-incomplete", message))
    for ref, method in _volume_data(backup):
        for holder in (ref, _bound_to(backup, ref)):
            if holder in backup.entries:
                backup.notes.setdefault(holder, {})["volumeData"] = method


def _volume_data(backup: Backup) -> Iterator[tuple[Ref, str]]:
    def records(name: str) -> list[Obj]:
        found = find(backup.sidecar(f"{backup.name}-{name}.json.gz"), "*")
        return [record for record in found if isinstance(record, dict)]

    for record in records("volumesnapshots"):
        yield Ref(VOLUMES, "", dig(record, "spec", "persistentVolumeName")), _NATIVE
    for record in records("csi-volumesnapshots"):
        claim = dig(record, "spec", "source", "persistentVolumeClaimName")
        yield Ref(CLAIMS, dig(record, "metadata", "namespace"), claim), _CSI
    for record in records("podvolumebackups"):
        yield from ((ref, _FILES) for ref in _pod_and_claim(backup, record))
    for record in records("volumeinfo"):
        if method := _METHODS.get(record.get("backupMethod", "")):
            yield Ref(CLAIMS, record.get("pvcNamespace", ""), record.get("pvcName", "")), method


def _pod_and_claim(backup: Backup, record: Obj) -> Iterator[Ref]:
    pod = Ref(PODS, dig(record, "spec", "pod", "namespace"), dig(record, "spec", "pod", "name"))
    yield pod
    yield Ref(CLAIMS, pod.namespace, dig(record, "metadata", "annotations", "velero.io/pvc-name"))
    for volume in find(backup.find(pod), "spec/volumes/*"):
        if dig(volume, "name") == dig(record, "spec", "volume"):
            yield Ref(CLAIMS, pod.namespace, dig(volume, "persistentVolumeClaim", "claimName"))


def _bound_to(backup: Backup, ref: Ref) -> Ref:
    """A claim's volume, or a volume's claim."""
    spec = dig(backup.find(ref), "spec")
    if ref.resource == VOLUMES:
        return Ref(CLAIMS, dig(spec, "claimRef", "namespace"), dig(spec, "claimRef", "name"))
    return Ref(VOLUMES, "", dig(spec, "volumeName"))


def _read(opener: Opener, label: str, file: str) -> Any:
    if not (stream := opener(file)):
        return None
    with stream:
        data = stream.read()
    try:
        return loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    except (gzip.BadGzipFile, EOFError, ValueError, zlib.error) as error:
        raise RestowError(f"{file} of {label} is truncated or corrupt. Fetch it again") from error
