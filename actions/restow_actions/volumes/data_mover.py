"""Snapshots that a data mover copied into a repository, and copies back on a DataDownload."""

from restow import velero
from restow.sdk import Context, Item, Obj
from restow.velero.volume_data import BLOCK_MOVER, BUILT_IN_MOVERS, FILE_MOVERS
from restow_actions.volumes.method import (
    VolumeRestoreMethod,
    not_restorable,
    only_set,
    provisioner_of,
    select_own_volume,
)
from restow_actions.volumes.node_agent import AFTER_1_18, NodeAgent
from restow_actions.volumes.requests import Key

_DOWNLOADS = "datadownloads.velero.io"
_TYPE = {"apiVersion": "velero.io/v2alpha1", "kind": "DataDownload"}


class DataMoverSnapshots(VolumeRestoreMethod):
    def __init__(self, context: Context, agent: NodeAgent) -> None:
        super().__init__(context)
        self._agent, self._requests = agent, agent.requests

    def check_installed(self, data: velero.VolumeData) -> None:
        self._agent.check(*_TYPE.values(), runs_it=data.driver in BUILT_IN_MOVERS)
        if data.driver == BLOCK_MOVER and self._agent.is_before(AFTER_1_18):
            raise not_restorable(f"{BLOCK_MOVER} saved it, which Velero v1.18 and older do not have")
        self._agent.check_repository(data)

    def check(self, claim: Item, data: velero.VolumeData) -> None:
        self.check_installed(data)
        provisioner_of(claim, self.context)

    def set_source(self, claim: Item, data: velero.VolumeData) -> None:
        select_own_volume(claim, self.context)

    def uses_selector(self) -> bool:
        return True

    def restore_data(self, claim: Item, live: Obj, data: velero.VolumeData) -> None:
        if state := self._requests.follow(claim, _key(live), lambda: self._download(claim, live, data)):
            limit = self.context.spec.item_operation_timeout
            raise self._requests.not_yet([_key(live)], "its data", state, limit, "--item-operation-timeout")

    def cancel(self, claim: Item, live: Obj, data: velero.VolumeData) -> None:
        self._requests.cancel(_key(live))

    def _download(self, claim: Item, live: Obj, data: velero.VolumeData) -> Obj:
        operation = f"dd-{velero.restore_uid(self.context.spec)}.{claim.held['metadata'].get('uid', '')}"
        namespace, name = live["metadata"]["namespace"], live["metadata"]["name"]
        volume = {"pvc": name, "namespace": namespace, "pv": ""}
        # Up to v1.18, an agent passes over a request for `velero-fs`. With no name, all take it for that.
        mover = "" if data.driver in FILE_MOVERS else data.driver
        spec = {
            "targetVolume": volume | only_set(fsType=data.details.get("fsType")),
            "backupStorageLocation": self._agent.location(data),
            "snapshotID": data.snapshot,
            "sourceNamespace": data.namespace,
            "operationTimeout": data.details.get("timeout") or "10m0s",
            **only_set(datamover=mover, dataMoverConfig=self._agent.uploader_settings),
            **only_set(snapshotSize=data.details.get("size"), nodeOS=data.details.get("os")),
        }
        labels = {"velero.io/async-operation-id": velero.label_value(operation)}
        metadata = {"labels": labels, "ownerReferences": [self._requests.owner]}
        return {**_TYPE, "metadata": metadata, "spec": spec}


def _key(claim: Obj) -> Key:
    return _DOWNLOADS, claim["metadata"]["uid"]
