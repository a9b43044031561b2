"""A plugin's VolumeSnapshotter."""

from typing import TypeVar

from google.protobuf.message import Message

from restow.model.errors import ItemError
from restow.model.objects import Obj, dumps
from restow.pluginhost.binary import Binary
from restow.pluginhost.replies import object_from, take_server_fields
from restow.velero.pb import snapshotter_pb2 as pb
from restow.velero.pb.shared_pb2 import Empty

R = TypeVar("R", bound=Message)


class HostedSnapshotter:
    def __init__(self, binary: Binary, name: str) -> None:
        self._binary, self._name = binary, name

    def create_volume(
        self, config: dict[str, str], snapshot: str, volume_type: str, zone: str, iops: int
    ) -> str:
        request = pb.CreateVolumeRequest(
            plugin=self._name, snapshot_id=snapshot, volume_type=volume_type, zone=zone, iops=iops
        )
        reply = self._call(config, "CreateVolumeFromSnapshot", request, pb.CreateVolumeResponse)
        if not reply.volume_id:
            raise ItemError(
                "plugin-error", f"the plugin {self._name} gave no ID for the volume of {snapshot}"
            )
        return reply.volume_id

    def set_volume_id(self, config: dict[str, str], volume: Obj, volume_id: str) -> Obj:
        request = pb.SetVolumeIDRequest(
            plugin=self._name, persistent_volume=dumps(volume), volume_id=volume_id
        )
        reply = self._call(config, "SetVolumeID", request, pb.SetVolumeIDResponse)
        changed = object_from(reply.persistent_volume, self._name)
        # A Go type adds an empty status and creation time.
        take_server_fields(changed)
        changed.pop("status", None)
        return changed

    def _call(self, config: dict[str, str], method: str, request: Message, response: type[R]) -> R:
        """A plugin holds one location's settings at a time, and none after a restart."""
        with self._binary.turn:
            init = pb.InitRequest(plugin=self._name, config=config)
            self._binary.call("generated.VolumeSnapshotter/Init", init, Empty)
            return self._binary.call(f"generated.VolumeSnapshotter/{method}", request, response)
