"""The volumes of a backup, and what the backup records of their data."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from restow.backup.archive import Backup
from restow.backup.opening import Source, open_backup
from restow.kinds import CLAIMS, PODS, is_ephemeral
from restow.kinds.paths import dig, find
from restow.kinds.quantities import parse_quantity
from restow.model.errors import RestowError, listing, suggestion
from restow.model.notes import Notes
from restow.model.objects import Obj, Ref
from restow.velero.volume_data import FILE_MOVERS, VolumeData

# The kind of repository that each uploader and each data mover writes.
REPOSITORY_TYPES = dict.fromkeys((*FILE_MOVERS, "kopia"), "kopia") | {"restic": "restic"}


@dataclass(frozen=True)
class Volume:
    """A volume that a backup has data of, or a PVC that it has none of."""

    name: str  # NAMESPACE/POD/VOLUME for a file-system backup, and otherwise NAMESPACE/CLAIM.
    claim: str  # Empty for an emptyDir and the like.
    method: str  # files, moved, csi, native or none.
    size: int | None = None
    snapshot: str = ""
    driver: str = ""  # The uploader, data mover or CSI driver.
    fault: str = ""  # Why the backup itself says that the data cannot be had.
    data: VolumeData | None = field(default=None, repr=False, compare=False)
    left_out: str = ""  # Why the backup was never meant to have data of it.

    @property
    def namespace(self) -> str:
        return self.name.partition("/")[0]

    @property
    def holders(self) -> list[Ref]:
        """Returns its PVC and its Pod, as far as it has them."""
        namespace, *rest = self.name.split("/")
        claim = [Ref(CLAIMS, namespace, self.claim)] if self.claim else []
        return [*claim, Ref(PODS, namespace, rest[0])] if len(rest) > 1 else claim

    @property
    def elsewhere(self) -> str:
        """Says why its files cannot be read from the store, though none is damaged. Empty if they can."""
        if not self.data:
            return "the backup has no data of it" + (f": {self.left_out}" if self.left_out else "")
        if self.method in ("csi", "native"):
            return f"its data is in {self.data}, outside the store"
        if self.driver not in REPOSITORY_TYPES:
            return f"its data was saved by {self.driver}, which restow cannot read"
        return ""

    @property
    def is_empty(self) -> bool:
        """Tells whether it had no files, in which case Velero saves no snapshot."""
        return not (self.snapshot or self.fault or self.elsewhere)

    @property
    def unread_code(self) -> str:
        """Returns the code of a volume whose data is `elsewhere`."""
        return "data-not-read" if self.data else "data-left-out" if self.left_out else "data-not-saved"

    def to_json(self) -> Obj:
        return {key: value for key, value in vars(self).items() if key not in ("data", "left_out")}


def read_volumes(source: Source) -> list[Volume]:
    with open_backup(source) as backup:
        return volumes_of(backup)


def volumes_of(backup: Backup) -> list[Volume]:
    found = [volume for pod in backup.by_resource.get(PODS, ()) for volume in _mounted(backup, pod)]
    mounted = {(volume.namespace, volume.claim) for volume in found}
    for ref in backup.by_resource.get(CLAIMS, ()):
        note = Notes(backup.notes.get(ref, {})).volume_data
        if (ref.namespace, ref.name) not in mounted:
            name = f"{ref.namespace}/{ref.name}"
            left_out = "" if note else _why_left_out(backup, ref)
            found.append(
                _volume(name, ref.name, note) if note else Volume(name, ref.name, "none", left_out=left_out)
            )
    return sorted(found, key=lambda volume: volume.name)


def _why_left_out(backup: Backup, ref: Ref) -> str:
    """Says why the backup has no data of a PVC. Empty if it ought to have some."""
    if Notes(backup.notes.get(ref, {})).left_out or backup.options.get("restorePVs") is False:
        return "it was left out on purpose"
    if is_ephemeral(claim := backup.find(ref)):
        return "it is ephemeral"
    was_bound = dig(claim, "spec", "volumeName") and dig(claim, "status", "phase") != "Pending"
    return "it had no volume" if claim and not was_bound else ""


def _mounted(backup: Backup, pod: Ref) -> Iterator[Volume]:
    if notes := Notes(backup.notes.get(pod, {})).volume_data:
        mounts = find(backup.find(pod), "spec/volumes/*")
        claims = {dig(mount, "name"): dig(mount, "persistentVolumeClaim", "claimName") for mount in mounts}
        for name, note in notes.items():
            claim = claims.get(name) or dig(note, "details", "claim") or ""
            yield _volume(f"{pod.namespace}/{pod.name}/{name}", claim, note)


def _volume(name: str, claim: str, note: Obj) -> Volume:
    data = VolumeData(**{key: value for key, value in note.items() if key in VolumeData._fields})
    size = data.details.get("size", data.details.get("restoreSize"))
    size = None if size is None or data.fault else int(parse_quantity(size))
    return Volume(name, claim, data.method, size, data.snapshot, data.driver, data.fault, data)


def named(volumes: list[Volume], name: str) -> Volume:
    """Returns the volume of that name. Of a PVC that several Pods saved, it is the first whole copy."""
    name, claims = name.strip("/"), {f"{v.namespace}/{v.claim}" for v in volumes if v.claim}
    if found := [v for v in volumes if name in (v.name, v.claim and f"{v.namespace}/{v.claim}")]:
        return min(found, key=lambda volume: bool(volume.fault))
    names = [volume.name for volume in volumes]
    hint = suggestion(name, {*names, *claims}) or (
        f"; it has {listing(names)}" if names else ", nor any other"
    )
    raise RestowError(f"the backup has no volume {name!r}{hint}")
