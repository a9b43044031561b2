"""PodVolumeRestores, on which the node agent writes files into the volumes of a waiting Pod."""

from collections.abc import Iterable
from time import monotonic

from restow.model.volume_data import VolumeData
from restow.sdk import Context, Item, ItemError, NotYet, Obj, Ref, kinds
from restow.sdk.paths import dig, find
from restow_actions.pods import POD_TRANSFERS, claims_of
from restow_actions.volumes.agent import Agent
from restow_actions.volumes.wait_container import release_of
from restow_actions.volumes.way import is_ours, obstacle

_TYPE = {"apiVersion": "velero.io/v1", "kind": "PodVolumeRestore"}
_WITHOUT_RESTIC = (1, 19)


class PodTransfers:
    def __init__(self, context: Context, agent: Agent) -> None:
        self._context, self._agent = context, agent
        self._agentless_since: dict[str, float] = {}  # By node.

    def check(self, data: VolumeData) -> None:
        self._agent.check(*_TYPE.values())
        self._agent.location(data)
        if data.driver != "restic":
            return
        if (release_of(self._agent.image) or (1, 0)) >= _WITHOUT_RESTIC:
            raise obstacle("restic took it, and the target's Velero no longer has restic: use v1.18 or older")
        if not self._restic_repository(data):
            raise obstacle(
                f"neither the backup nor the target knows the restic repository of {data.namespace}"
            )

    def poll(self, item: Item, pod: Obj, volumes: dict[str, VolumeData]) -> None:
        """Starts what has not begun, and raises NotYet until all is done."""
        requests = {name: self._request(item, pod, name, data) for name, data in volumes.items()}
        states = [self._agent.outcome(item, self._ref(pod, name), each) for name, each in requests.items()]
        if not (state := next(filter(None, states), "")):
            return
        try:
            hindrance = self._hindrance(pod)
        except ItemError:
            self.cancel(pod, volumes)
            raise
        raise self._not_yet(state + hindrance)

    def cancel(self, pod: Obj, volumes: Iterable[str]) -> None:
        for name in volumes:
            self._agent.cancel(self._ref(pod, name))

    def _not_yet(self, state: str) -> NotYet:
        limit = self._context.spec.pod_volume_timeout
        message = f"its files did not come within {limit:g}s (--fs-backup-timeout): {state}"
        return NotYet("data-timeout", message, patience=limit)

    def _ref(self, pod: Obj, volume: str) -> Ref:
        return self._agent.request_for(POD_TRANSFERS, pod["metadata"]["uid"], volume)

    def _request(self, item: Item, pod: Obj, volume: str, data: VolumeData) -> Obj:
        ref = self._ref(pod, volume)
        if request := self._context.cluster.get(ref):
            return request
        if ref in item.made:
            raise ItemError("data-failed", f"{ref} was deleted before it was done")
        identity = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
        optional = {
            "snapshotSize": data.details.get("size"),
            "uploaderSettings": self._agent.uploader_settings,
        }
        spec = {
            "pod": {"kind": "Pod", **identity},
            "volume": volume,
            "snapshotID": data.snapshot,
            "backupStorageLocation": self._agent.location(data),
            "repoIdentifier": self._restic_repository(data) if data.driver == "restic" else "",
            "uploaderType": data.driver,
            "sourceNamespace": data.namespace,
            **{key: value for key, value in optional.items() if value},
        }
        labels = {"velero.io/pod-uid": identity["uid"], **self._claim_label(pod, volume)}
        return self._context.cluster.create(
            {**_TYPE, "metadata": self._agent.metadata(ref, labels), "spec": spec}
        )

    def _claim_label(self, pod: Obj, volume: str) -> dict[str, str]:
        """This is also the last look at the claim before files are written into it."""
        if not (name := claims_of(pod).get(volume)):
            return {}
        if not (claim := self._context.cluster.get(Ref(kinds.CLAIMS, pod["metadata"]["namespace"], name))):
            raise NotYet(
                "data-timeout", f"the claim {name} is missing", patience=self._context.spec.resource_timeout
            )
        if not is_ours(claim, self._context):
            raise obstacle(f"something else made the claim {name}, so no files were written into it")
        return {"velero.io/pvc-uid": claim["metadata"]["uid"]}

    def _restic_repository(self, data: VolumeData) -> str:
        """The target's own record comes first, as it may reach the store at another address."""
        wanted = {"volumeNamespace": data.namespace, "backupStorageLocation": self._agent.location(data)}
        specs = find([*(self._agent.installed("backuprepositories.velero.io") or {}).values()], "*/spec")
        known = [spec.get("resticIdentifier") for spec in specs if wanted.items() <= spec.items()]
        return str(next(filter(None, known), data.details.get("repository", "")))

    def _hindrance(self, pod: Obj) -> str:
        """What about the Pod holds the agent up. Raises ItemError if that is for good."""
        namespace, name, uid = (pod["metadata"][key] for key in ("namespace", "name", "uid"))
        live = self._context.cluster.get(Ref(kinds.PODS, namespace, name))
        if dig(live, "metadata", "uid") != uid or dig(live, "status", "phase") == "Failed":
            raise ItemError("data-failed", f"the Pod {name} failed or was deleted before its files came")
        if not (node := dig(live, "spec", "nodeName")):
            return "; ".join(("", "the Pod is not on a node", *find(live, "status/conditions/*/message")))
        waiting = find(live, "status/initContainerStatuses/*/state/waiting/reason")[:1]
        self._check_agent(node)
        return "".join(f"; an init container is in {why}" for why in waiting if why != "PodInitializing")

    def _check_agent(self, node: str) -> None:
        """A new node may be slow to start its agent."""
        if not self._agent.is_missing_from(node):
            self._agentless_since.pop(node, None)
        elif (
            monotonic() - self._agentless_since.setdefault(node, monotonic())
            > self._context.spec.resource_timeout
        ):
            raise ItemError("data-failed", f"no node agent runs on the Pod's node, {node}")
