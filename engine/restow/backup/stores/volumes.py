"""The saved data of the volumes in a copy of a backup. It stays where it is, and the copy points at it."""

from collections.abc import Iterator
from copy import deepcopy

from restow.backup.archive import Backup
from restow.model.objects import Obj, Ref
from restow.sdk.kinds import BACKUP_LABEL, CLAIMS, PODS, VOLUMES
from restow.sdk.paths import dig, find

SNAPSHOTS = "volumesnapshots.snapshot.storage.k8s.io"
CONTENTS = "volumesnapshotcontents.snapshot.storage.k8s.io"
_UPLOADS = "datauploads.velero.io"
_CLAIM_OF_FILES = "velero.io/pvc-name"
_UPLOAD_OF_CLAIM = "velero.io/data-upload-name"
_SNAPSHOT_OF_CLAIM = "velero.io/volume-snapshot-name"


def records(backup: Backup, sidecar: str) -> list[Obj]:
    found = find(backup.sidecar(f"{backup.name}-{sidecar}.json.gz"), "*")
    return [deepcopy(record) for record in found if isinstance(record, dict)]


class VolumeData:
    """Follows each volume to where the transform put it. `went` maps the source's items to the copy's."""

    def __init__(self, source: Backup, went: dict[Ref, Ref]) -> None:
        self._source, self._went = source, went
        self.native: list[Obj] = []  # For the copy's sidecars.
        self.files: list[Obj] = []
        self.needed: dict[Ref, Obj] = {}  # Items that Velero wants whatever the filters say.
        self.moved: list[Ref] = []  # Claims whose snapshot was moved into a repository.
        self.csi_owners: set[str] = set()  # The backups whose deletion takes the CSI snapshots along.
        self.cut_off: list[str] = []

    def follow(self) -> None:
        for record in records(self._source, "volumesnapshots"):
            self._follow_native(record)
        for record in records(self._source, "podvolumebackups"):
            self._follow_files(record)
        for claim in self._source.by_resource.get(CLAIMS, ()):
            if claim in self._went:
                self._follow_claim(claim)
        self.cut_off += self._without_records()

    def _follow_native(self, record: Obj) -> None:
        volume = Ref(VOLUMES, "", dig(record, "spec", "persistentVolumeName"))
        claim = dig(self._source.find(volume), "spec", "claimRef")
        if volume in self._went:
            record["spec"]["persistentVolumeName"] = self._went[volume].name
            self.native.append(record)
        elif (ref := Ref(CLAIMS, dig(claim, "namespace"), dig(claim, "name"))) in self._went:
            self.cut_off.append(f"{ref}: its snapshot is that of {volume}, which is left out")

    def _follow_files(self, record: Obj) -> None:
        if not dig(record, "status", "snapshotID"):  # It failed, or the volume was empty.
            return
        pod = Ref(PODS, dig(record, "spec", "pod", "namespace"), dig(record, "spec", "pod", "name"))
        claim = Ref(CLAIMS, pod.namespace, dig(record, "metadata", "annotations", _CLAIM_OF_FILES))
        if pod in self._went and self._stays(pod):
            record["spec"]["pod"]["name"] = self._went[pod].name
            if claim in self._went:
                record["metadata"]["annotations"][_CLAIM_OF_FILES] = self._went[claim].name
            self.files.append(record)
        elif pod not in self._went and claim in self._went:
            self.cut_off.append(f"{claim}: its files come back through {pod}, which is left out")

    def _follow_claim(self, claim: Ref) -> None:
        marks = dig(self._source.find(claim), "metadata", "annotations") or {}
        if upload := marks.get(_UPLOAD_OF_CLAIM):
            namespace, _, name = str(upload).rpartition("/")
            if self._stays(claim) and (body := self._need(claim, Ref(_UPLOADS, namespace, name))):
                self.moved.append(claim)
                if dig(body, "spec", "sourcePVC") != self._went[claim].name:
                    self.cut_off.append(f"{claim}: its data is found by its name, which changes")
        elif snapshot := marks.get(_SNAPSHOT_OF_CLAIM):
            self._follow_snapshot(claim, Ref(SNAPSHOTS, claim.namespace, str(snapshot)))

    def _follow_snapshot(self, claim: Ref, snapshot: Ref) -> None:
        home = self._went[claim].namespace
        if self._went.get(snapshot) != snapshot._replace(namespace=home):
            self.cut_off.append(f"{claim}: its data is in {snapshot}, which does not go with it")
            return
        name = dig(self._source.find(snapshot), "status", "boundVolumeSnapshotContentName")
        if content := self._need(claim, Ref(CONTENTS, "", name or "")):
            self.csi_owners.add(dig(content, "metadata", "labels", BACKUP_LABEL) or "")
            for reference in find(content, "spec/volumeSnapshotRef"):
                reference["namespace"] = home

    def _need(self, claim: Ref, ref: Ref) -> Obj | None:
        if not (body := self._source.find(ref)):
            self.cut_off.append(f"{claim}: the backup lacks {ref}, which leads to its data")
        elif self._went.get(ref) != ref:
            self.needed[ref] = body
        return body

    def _stays(self, ref: Ref) -> bool:
        if (home := self._went[ref].namespace) != ref.namespace:
            self.cut_off.append(
                f"{ref}: its data is in the repository of {ref.namespace}, but it moves to {home}"
            )
        return home == ref.namespace

    def _without_records(self) -> Iterator[str]:
        """An earlier transform noted the data, but its tarball came without the sidecars."""
        sidecars = ("volumesnapshots", "podvolumebackups", "volumeinfo")
        if not any(records(self._source, sidecar) for sidecar in sidecars):
            for ref, notes in self._source.notes.items():
                if ref in self._went and dig(notes, "volumeData", "method") in ("native", "files"):
                    yield f"{ref}: the records of its data are beside the original backup, not this tarball"
