"""Explains why a DataUpload or DataDownload is still in the phase Accepted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from restow import kinds
from restow.kinds.nodes import REQUIRED
from restow.kinds.paths import dig, find
from restow.kube.errors import unless_closed
from restow.model.objects import Obj
from restow.model.result import Notice
from restow.nodeagent.affinity import narrowed, requirement, requirements_of
from restow.nodeagent.placement.movers import OS_LABEL, DataMovers, PodConstraints
from restow.nodeagent.placement.nodes import NO_AGENT, NodeSet, any_fits, summary
from restow.nodeagent.sources import (
    DOWNLOADS,
    EVENTS,
    UPLOADS,
    ObjectSource,
    name_of,
    parse_time,
    warning_events,
)
from restow.velero.volume_data import BUILT_IN_MOVERS

NO_NODE = "no-node-qualifies"
CONTRADICTION = "affinity-contradicts"
_PREPARE_TIMEOUT = 1800.0
# From 1.16, in the later patches of 1.15, and before those.
_ACCEPTED_AT = (
    "status/acceptedTimestamp",
    "metadata/annotations/velero.io~1accepted-at",
    "status/startTimestamp",
)
_PULL_FAULTS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


@dataclass
class Diagnosis:
    """Finds the cause of each wait in the transfer's Pod, its PVC and the nodes."""

    cluster: ObjectSource
    movers: DataMovers
    nodes: NodeSet

    def of_waiting(self) -> Iterator[Obj]:
        for resource in (UPLOADS, DOWNLOADS):
            for transfer in self.cluster.list(resource, self.cluster.namespace):
                is_veleros = (dig(transfer, "spec", "datamover") or "") in BUILT_IN_MOVERS
                if is_veleros and dig(transfer, "status", "phase") == "Accepted":
                    yield self._of(transfer)

    def _of(self, transfer: Obj) -> Obj:
        """Returns the report on one transfer. Its Pod and its PVC have the transfer's name."""
        name = name_of(transfer)
        pod, claim = (self.cluster.get(r, self.cluster.namespace, name) for r in (kinds.PODS, kinds.CLAIMS))
        cause = self._cause(pod, claim) if pod else self._cause_of_no_pod(transfer)
        events = [event for obj in (pod, claim) if obj for event in warning_events(self._events, obj)]
        return {
            "kind": transfer["kind"],
            "name": name,
            "cause": cause._asdict(),
            "secondsLeft": self._seconds_left(transfer),
            "pod": pod and _state_of(pod),
            "events": [
                {"kind": dig(event, "involvedObject", "kind"), **_picked(event, "reason", "message")}
                for event in events
            ],
        }

    @cached_property
    def _events(self) -> list[Obj]:
        return self.cluster.list(EVENTS, self.cluster.namespace)

    def _seconds_left(self, transfer: Obj) -> int | None:
        since = next((text for path in _ACCEPTED_AT for text in find(transfer, path)), None)
        if not (accepted := parse_time(since, name_of(transfer))):
            return None
        timeout = self.movers.agent.duration("data-mover-prepare-timeout") or _PREPARE_TIMEOUT
        return max(0, round(timeout - (datetime.now(UTC) - accepted).total_seconds()))

    def _cause_of_no_pod(self, transfer: Obj) -> Notice:
        if not (target := dig(transfer, "spec", "targetVolume")):
            return Notice("pod-missing", "it has no pod yet; Velero makes one when the snapshot is ready")
        namespace, name = target.get("namespace", ""), target.get("pvc", "")
        with unless_closed():
            if not (claim := self.cluster.get(kinds.CLAIMS, namespace, name)):
                return Notice("claim-missing", f"its claim {namespace}/{name} does not exist")
            if self.movers.follows_the_pod(kinds.storage_class_of(claim)) and not _selected_node(claim):
                return Notice("no-consumer", f"no pod that uses its claim {namespace}/{name} has a node yet")
        return Notice("pod-missing", "it has no pod yet; see the log of the node agent that accepted it")

    def _cause(self, pod: Obj, claim: Obj | None) -> Notice:
        phase, node = dig(pod, "status", "phase"), dig(pod, "spec", "nodeName")
        waits = find(pod, "status/containerStatuses/*/state/waiting")
        if phase in ("Failed", "Unknown"):
            endings = find(pod, "status/containerStatuses/*/state/terminated/message")
            messages = find(pod, "status/message") + endings
            return Notice("pod-failed", ": ".join([f"its pod is in the phase {phase}", *messages]))
        for wait in (wait for wait in waits if wait.get("reason") in _PULL_FAULTS):
            return Notice(
                "image-pull", f"its image cannot be pulled: {wait.get('message') or wait['reason']}"
            )
        if node and (fault := self.nodes.agent_problem(node)):
            return Notice(NO_AGENT, f"its pod is on the node {node}, but {fault}")
        if not node and (unschedulable := self._unschedulable(pod)):
            return unschedulable
        if claim and dig(claim, "status", "phase") != "Bound" and self._waits_for_claim(claim, node):
            storage_class = kinds.storage_class_of(claim)
            return Notice(
                "claim-unbound", f"its own claim, of the storage class {storage_class!r}, has no volume"
            )
        if not node:
            messages = [
                c.get("message") for c in find(pod, "status/conditions/*") if c["type"] == "PodScheduled"
            ]
            return Notice("unscheduled", ": ".join(filter(None, ["its pod has no node yet", *messages])))
        reasons = filter(None, (wait.get("message") or wait.get("reason") for wait in waits))
        return Notice("pod-starting", ": ".join([f"its pod is {phase} on the node {node}", *reasons]))

    def _waits_for_claim(self, claim: Obj, node: str | None) -> bool:
        """Tells whether the Pod waits for its PVC. A PVC that binds late first waits for a node itself."""
        return bool(node or _selected_node(claim)) or not self.movers.binds_late(
            kinds.storage_class_of(claim)
        )

    def _unschedulable(self, pod: Obj) -> Notice | None:
        """Returns why no node can take the Pod, or None.

        It reads the Pod itself, since the settings may have changed after the node agent started.
        """
        terms = find(pod, f"spec/affinity/nodeAffinity/{REQUIRED}/nodeSelectorTerms/*")
        required = find(terms, "*/matchExpressions/*")
        if all(requirement(OS_LABEL, operator, "windows") in required for operator in ("In", "NotIn")):
            advice = "The node agent piles these up from one mover to the next: restart it"
            return Notice(CONTRADICTION, f"its pod asks both for Windows and for any other system. {advice}")
        selector = narrowed(terms, requirements_of(dig(pod, "spec", "nodeSelector")))
        node_fits = self.nodes.evaluate(PodConstraints(selector, tolerations=find(pod, "spec/tolerations/*")))
        if not any_fits(node_fits):
            return Notice(NO_NODE, f"no node can take its pod. {summary(node_fits)}")
        return None


def _selected_node(claim: Obj) -> str:
    return dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node") or ""


def _state_of(pod: Obj) -> Obj:
    conditions = find(pod, "status/conditions/*")
    return {
        "phase": dig(pod, "status", "phase"),
        "node": dig(pod, "spec", "nodeName"),
        "conditions": [_picked(each, "type", "status", "reason", "message") for each in conditions],
    }


def _picked(obj: Obj, *keys: str) -> Obj:
    return {key: obj.get(key) or "" for key in keys}
