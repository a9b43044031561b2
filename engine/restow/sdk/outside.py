"""How tasks, and actions that declare effects, act on the world."""

from collections.abc import Sequence
from typing import Protocol

from restow.model.objects import Obj, Ref


class Cluster(Protocol):
    """The target as it is now. Names are the target's. A refusal raises ItemError."""

    def get(self, ref: Ref) -> Obj | None: ...

    def create(self, obj: Obj) -> Obj:
        """If the name is taken, that object is returned. So a rerun adopts what it names the same."""

    def patch(self, ref: Ref, patch: Obj) -> Obj:
        """A merge patch."""

    def delete(self, ref: Ref) -> None: ...

    def exec(self, pod: Ref, container: str, command: Sequence[str], timeout: float) -> None:
        """Raises ItemError unless the command exits with 0 in time."""


class Snapshotter(Protocol):
    """A VolumeSnapshotter plugin. `config` is that of the snapshot's location. A fault raises ItemError."""

    def create_volume(
        self, config: dict[str, str], snapshot: str, volume_type: str, zone: str, iops: int
    ) -> str:
        """The new volume's ID."""

    def set_volume_id(self, config: dict[str, str], volume: Obj, volume_id: str) -> Obj:
        """The PersistentVolume, pointing at that volume. It may have another name."""
