"""PodVolumeRestores, on which the node agent writes files into the volumes of a waiting Pod."""

from collections.abc import Iterable
from functools import partial
from time import monotonic

from restow import kinds, velero
from restow.sdk import Context, Item, ItemError, NotYet, Obj, Ref, dig, find
from restow_actions.pods import POD_VOLUME_RESTORES, claims_of, is_terminating_or_done, is_waiting
from restow_actions.related import destination_of
from restow_actions.volumes.method import RERUN, kept_live, listed, not_restorable, only_set
from restow_actions.volumes.new_volumes import check_writable
from restow_actions.volumes.node_agent import AFTER_1_18, NodeAgent
from restow_actions.volumes.requests import Key, is_busy
from restow_actions.volumes.wait_container import wait_containers

_TYPE = {"apiVersion": "velero.io/v1", "kind": "PodVolumeRestore"}
_CLAIM_LABEL = "velero.io/pvc-uid"


class PodVolumeRestores:
    """Requests the files of a waiting Pod, and tells what keeps them from coming."""

    def __init__(self, context: Context, agent: NodeAgent) -> None:
        self._context, self._agent, self._requests = context, agent, agent.requests
        self._claims: dict[tuple[str, str], Item] = {}  # By their old namespace and their new name.
        self._since: dict[str, float] = {}  # When each lasting hindrance was first seen.
        self._bound: set[Key] = set()
        self._done: set[Key] = set()

    def allow(self, claim: Item) -> None:
        """Files are written into no other claim."""
        self._claims[claim.ref.namespace, claim.metadata["name"]] = claim

    def check(self, data: velero.VolumeData) -> None:
        self._agent.check(*_TYPE.values())
        self._agent.check_repository(data)
        if data.driver != "restic":
            return
        if self._agent.is_before(AFTER_1_18) is False:
            raise not_restorable(
                "restic took it, and the target's Velero no longer has restic: use v1.18 or older"
            )
        if not self._restic_repository(data):
            raise not_restorable(
                f"neither the backup nor the target knows the restic repository of {data.namespace}"
            )

    def poll(self, item: Item, pod: Obj, volumes: dict[str, velero.VolumeData]) -> None:
        """Starts what has not begun, and raises NotYet until all is done."""
        if not is_waiting(pod):  # An earlier run has brought them, and they may have changed since.
            return
        left = {name: data for name, data in volumes.items() if _key(pod, name) not in self._done}
        states = {name: self._follow(item, pod, name, data) for name, data in left.items()}
        try:
            # Once the Pod has gone, so has the path that the agent writes to, whatever it reports.
            live = self._still_there(pod) if states else pod
            self._done.update(_key(pod, name) for name, state in states.items() if not state)
            if not (state := "; ".join(filter(None, states.values()))):
                return
            blocker = self._blocker(live)
        except ItemError:
            self.cancel(pod, volumes)
            raise
        limit = self._context.spec.pod_volume_timeout
        keys = [_key(pod, name) for name in left]
        raise self._requests.not_yet(keys, "its files", state + blocker, limit, "--fs-backup-timeout")

    def cancel(self, pod: Obj, volumes: Iterable[str]) -> None:
        for name in volumes:
            self._requests.cancel(_key(pod, name))

    def end_earlier(self, claim: Obj) -> None:
        """Cancels what was asked for a Pod that has gone, and raises NotYet while that may still write."""
        selector = f"{_CLAIM_LABEL}={claim['metadata']['uid']}"
        requests = listed(self._context, POD_VOLUME_RESTORES, self._agent.namespace, selector)
        for request in requests:
            self._requests.cancel_request(POD_VOLUME_RESTORES, request)
        if busy := next(filter(is_busy, requests), None):
            state = "being cancelled" if busy["spec"].get("cancel") else "writing"
            message = f"the PodVolumeRestore {busy['metadata']['name']} of an earlier run is still {state}"
            raise NotYet("data-timeout", message, at_end=True, progress=message)

    def _follow(self, item: Item, pod: Obj, volume: str, data: velero.VolumeData) -> str:
        """Files are asked for only once it is known which volume they would go into."""
        key = _key(pod, volume)
        if key not in self._bound and (name := _claim_behind(pod, volume)):
            claim = self._context.cluster.get(Ref(kinds.CLAIMS, pod["metadata"]["namespace"], name))
            if not claim or not dig(claim, "spec", "volumeName"):
                return f"the claim {name} has no volume yet"
            check_writable(claim, self._context)
            self._bound.add(key)
        return self._requests.follow(item, key, partial(self._request, item, pod, volume, data))

    def _request(self, item: Item, pod: Obj, volume: str, data: velero.VolumeData) -> Obj:
        mark = next(iter(find(wait_containers(pod), "*/args/*")), "")
        if not (owner := self._requests.owner_with(mark)):
            raise not_restorable(f"the Pod waits for requests that have been deleted: delete it too. {RERUN}")
        identity = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
        spec = {
            "pod": {"kind": "Pod", **identity},
            "volume": volume,
            "snapshotID": data.snapshot,
            "backupStorageLocation": self._agent.location(data),
            "repoIdentifier": self._restic_repository(data) if data.driver == "restic" else "",
            "uploaderType": data.driver,
            "sourceNamespace": data.namespace,
            **only_set(snapshotSize=data.details.get("size"), uploaderSettings=self._agent.uploader_settings),
        }
        labels = {"velero.io/pod-uid": identity["uid"], **self._claim_label(item, pod, volume)}
        return {**_TYPE, "metadata": {"labels": labels, "ownerReferences": [owner]}, "spec": spec}

    def _claim_label(self, item: Item, pod: Obj, volume: str) -> dict[str, str]:
        """This is also the last look at the claim before files are written into it."""
        if not (name := claims_of(pod).get(volume)):
            return {}
        context, claim = self._context, self._claims.get((item.ref.namespace, name))
        made = claim and (claim.created or kept_live(destination_of(claim, context), context))
        live = context.cluster.get(Ref(kinds.CLAIMS, pod["metadata"]["namespace"], name))
        if not made or dig(live, "metadata", "uid") != made["metadata"]["uid"]:
            raise not_restorable(
                f"the claim {name} is not one that was made for these files, so none were written"
            )
        return {_CLAIM_LABEL: made["metadata"]["uid"]}

    def _restic_repository(self, data: velero.VolumeData) -> str:
        """The target's own record comes first, as it may reach the store at another address."""
        known = find(self._agent.repositories(data), "*/spec/resticIdentifier")
        return str(next(filter(None, known), data.details.get("repository", "")))

    def _still_there(self, pod: Obj) -> Obj:
        namespace, name, uid = (pod["metadata"][key] for key in ("namespace", "name", "uid"))
        live = self._context.cluster.get(Ref(kinds.PODS, namespace, name))
        if not live or live["metadata"]["uid"] != uid or (is_waiting(live) and is_terminating_or_done(live)):
            raise ItemError(
                "data-failed", f"the Pod {name} failed or was deleted before its files came. {RERUN}"
            )
        return live

    def _blocker(self, live: Obj) -> str:
        """What about the Pod holds the agent up. Raises ItemError if that is for good."""
        namespace, name = live["metadata"]["namespace"], live["metadata"]["name"]
        if not (node := dig(live, "spec", "nodeName")):
            for claim in claims_of(live).values():
                is_missing = not self._context.cluster.get(Ref(kinds.CLAIMS, namespace, claim))
                self._tolerate(
                    is_missing, f"the Pod {namespace}/{name} cannot start without the claim {claim}"
                )
            return "; ".join(("", "the Pod is not on a node", *find(live, "status/conditions/*/message")))
        waiting = find(live, "status/initContainerStatuses/*/state/waiting/reason")[:1]
        self._tolerate(self._agent.is_missing_from(node), f"no node agent runs on the Pod's node, {node}")
        return "".join(f"; an init container is in {why}" for why in waiting if why != "PodInitializing")

    def _tolerate(self, holds: bool, blocker: str) -> None:
        """For a while: a new node may be slow to start its agent, and a controller to make a claim."""
        if not holds:
            self._since.pop(blocker, None)
        elif monotonic() - self._since.setdefault(blocker, monotonic()) > self._context.spec.resource_timeout:
            raise ItemError("data-failed", blocker)


def _claim_behind(pod: Obj, volume: str) -> str:
    ephemeral = (each["name"] for each in find(pod, "spec/volumes/*") if "ephemeral" in each)
    return f"{pod['metadata']['name']}-{volume}" if volume in ephemeral else claims_of(pod).get(volume, "")


def _key(pod: Obj, volume: str) -> Key:
    return POD_VOLUME_RESTORES, pod["metadata"]["uid"], volume
