"""Workloads before apps/v1beta2: they had other defaults, and two fields that are now annotations."""

from restow.sdk import Obj
from restow.sdk.paths import dig
from restow_actions.convert.shape import Shape, Shapes, Warn, fill, move

_UNLIMITED = 2**31 - 1
_ROLLBACK = {"spec/rollbackTo": ""}
_GENERATION = {"spec/templateGeneration": ""}


def _inherit_labels(obj: Obj, warn: Warn) -> None:
    """The template's labels stood in for a missing selector, and for the workload's own labels."""
    if labels := dig(obj, "spec", "template", "metadata", "labels"):
        if obj["spec"].get("selector") is None:
            obj["spec"]["selector"] = {"matchLabels": dict(labels)}
        if not obj["metadata"].get("labels"):
            obj["metadata"]["labels"] = dict(labels)


def _annotate(obj: Obj, key: str, number: int) -> None:
    metadata = obj["metadata"]
    metadata["annotations"] = {**(metadata.get("annotations") or {}), key: str(number)}


def _deployment(obj: Obj, warn: Warn) -> None:
    _inherit_labels(obj, warn)
    if (rollback := dig(obj, "spec", "rollbackTo")) is not None:
        _annotate(obj, "deprecated.deployment.rollback.to", rollback.get("revision") or 0)
    move(obj, _ROLLBACK)


def _extensions_deployment(obj: Obj, warn: Warn) -> None:
    _deployment(obj, warn)
    limits = {"revisionHistoryLimit": _UNLIMITED, "progressDeadlineSeconds": _UNLIMITED}
    fill(obj, {"spec": {**limits, "strategy": {"type": "RollingUpdate"}}})
    if dig(obj, "spec", "strategy", "type") == "RollingUpdate":
        fill(obj["spec"]["strategy"], {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}})


def _apps_deployment(obj: Obj, warn: Warn) -> None:
    _deployment(obj, warn)
    fill(obj, {"spec": {"revisionHistoryLimit": 2}})


def _update_on_delete(obj: Obj, warn: Warn) -> None:
    _inherit_labels(obj, warn)
    fill(obj, {"spec": {"updateStrategy": {"type": "OnDelete"}}})


def _daemon_set(obj: Obj, warn: Warn) -> None:
    _update_on_delete(obj, warn)
    if generation := dig(obj, "spec", "templateGeneration"):
        _annotate(obj, "deprecated.daemonset.template.generation", generation)
    move(obj, _GENERATION)


SHAPES: Shapes = {
    ("extensions/v1beta1", "DaemonSet"): Shape(_daemon_set, moved=_GENERATION),
    ("extensions/v1beta1", "Deployment"): Shape(_extensions_deployment, moved=_ROLLBACK),
    ("extensions/v1beta1", "ReplicaSet"): Shape(_inherit_labels),
    ("apps/v1beta1", "Deployment"): Shape(_apps_deployment, moved=_ROLLBACK),
    ("apps/v1beta1", "StatefulSet"): Shape(_update_on_delete),
}
