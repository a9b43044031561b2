"""Where a backup keeps the data of one volume. As a note, it travels with a transformed tarball."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from restow.model.objects import Obj, Ref
from restow.model.result import Notice

PENDING = "restow.io/data-pending"  # Annotates a claim, with the restore's name, until its data has come.
WAIT_CONTAINER = "restore-wait"  # Holds a Pod back until its files have come.
WAIT_MOUNTS = "/restores/"  # Where that has the volumes.
# With this in its selector, a claim is left alone by provisioners and waits for a data mover's volume.
MOVER_LABEL = "velero.io/dynamic-pv-restore"
# Among the details of the data, where `volumes restore` wants the volume made. It is then bound at once.
PLACEMENT = "placement"
# The data movers that Velero's node agent runs. All names but the last stand for the one that copies files.
FILE_MOVERS, BLOCK_MOVER = ("", "velero", "velero-fs"), "velero-block"
BUILT_IN_MOVERS = (*FILE_MOVERS, BLOCK_MOVER)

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


class Transfer(NamedTuple):
    """One volume for restow's own mover to fill."""

    data: VolumeData
    destination: Obj  # The live PVC, or the live Pod that waits for the files of `volume`.
    image: str = ""  # For a helper Pod.
    template: Obj = {"metadata": {"name": ""}, "spec": {}}  # noqa: RUF012  Of the Pods that mount the PVC.
    near: Sequence[str] = ()  # The other PVCs of the same Pod.
    apart: Sequence[str] = ()  # The PVCs of the same StatefulSet's other Pods.
    check_volume: Callable[[], None] = lambda: None  # Raises ItemError if the PVC's PV may not be written.
    volume: str = ""
    is_live: bool = False  # A workload may be using the PVC.
    check_new: Callable[[Obj], None] = lambda claim: None  # As `check_volume`, for a staging PVC.

    @property
    def ref(self) -> Ref:
        metadata, kind = self.destination["metadata"], self.destination["kind"]
        return Ref(f"{kind.lower()}s", metadata["namespace"], metadata["name"])

    @property
    def is_block(self) -> bool:
        return bool(self.destination["spec"].get("volumeMode") == "Block")


class Mover(Protocol):
    """restow's own mover. A fault raises ItemError."""

    @property
    def uses_selector(self) -> bool:
        """Whether it fills a volume elsewhere, for which the PVC has to wait with MOVER_LABEL."""

    def check(self, data: VolumeData) -> None:
        """Raises ItemError unless the store has the data, and the password opens it."""

    def fill(self, transfer: Transfer) -> list[Notice]:
        """Starts a transfer, and raises NotYet until its files have been verified. Returns its warnings."""

    def cancel(self, ref: Ref) -> None:
        """Stops the transfers into a PVC or a Pod, and waits until they have been cleaned up."""

    def wait_container(self, pod: Obj, volumes: dict[str, VolumeData], image: str) -> Obj:
        """Returns the init container through which a Pod's own volumes are filled."""

    def release(self, pod: Obj) -> None:
        """Ends that container, and raises NotYet until it has."""
