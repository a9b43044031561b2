"""Where a backup keeps the data of one volume. As a note, it travels with a transformed tarball."""

from typing import Literal, NamedTuple, Protocol

from restow.model.objects import Obj

PENDING = "restow.io/data-pending"  # Annotates a claim, with the restore's name, until its data has come.
WAIT_CONTAINER = "restore-wait"  # Holds a Pod back until its files have come.

Method = Literal["native", "files", "moved", "csi"]
_PHRASES: dict[Method, str] = {
    "native": "a native snapshot",
    "files": "a file-system backup",
    "moved": "a moved snapshot",
    "csi": "a CSI snapshot",
}


class VolumeData(NamedTuple):
    """Names are those of the source cluster."""

    method: Method
    snapshot: str = ""  # The ID of the data. With neither this nor a fault, the volume was empty.
    fault: str = ""  # Why the data cannot be had.
    holder: str = ""  # The name of the PersistentVolume, Pod or VolumeSnapshot that it comes through.
    driver: str = ""  # The CSI driver, uploader or data mover.
    location: str = ""  # The name of the snapshot location or the storage location.
    namespace: str = ""  # Each has its own repository.
    backup: str = ""
    details: Obj = {}  # noqa: RUF012  What only this method needs.
    settings: Obj = {}  # noqa: RUF012  The old volume's reclaimPolicy and labels, for the new one.

    def __str__(self) -> str:
        return _PHRASES[self.method]

    @property
    def empty(self) -> bool:
        return not self.snapshot and not self.fault

    def as_note(self) -> Obj:
        return {key: value for key, value in self._asdict().items() if value}


class Snapshotter(Protocol):
    """A VolumeSnapshotter plugin. `config` is that of the snapshot's location. A fault raises ItemError."""

    def create_volume(
        self, config: dict[str, str], snapshot: str, volume_type: str, zone: str, iops: int
    ) -> str:
        """The new volume's ID."""

    def set_volume_id(self, config: dict[str, str], volume: Obj, volume_id: str) -> Obj:
        """The PersistentVolume, pointing at that volume. It may have another name."""
