"""References that name their object's apiVersion, and lead nowhere once that is removed."""

from restow.model.objects import dumps_like_go, group_of, loads
from restow.sdk import Obj
from restow.sdk.paths import dig
from restow_actions.convert.shape import Warn, parts
from restow_actions.convert.versions import Serves, alternatives

AUTOSCALERS = "horizontalpodautoscalers.autoscaling"
REFERENCES = {
    AUTOSCALERS: (
        "spec/scaleTargetRef",
        "spec/metrics/*/object/describedObject",
        "spec/metrics/*/object/target",  # In v2beta1.
    ),
    "scaledobjects.keda.sh": ("spec/scaleTargetRef",),
    "verticalpodautoscalers.autoscaling.k8s.io": ("spec/targetRef",),
}

# Where an autoscaler of autoscaling/v1 keeps the metrics that it has no field for.
_METRICS = "autoscaling.alpha.kubernetes.io/metrics"


def update_references(obj: Obj, resource: str, serves: Serves) -> None:
    if resource in REFERENCES:
        _update(parts(obj, *REFERENCES[resource]), serves)
        _update_annotated_metrics(dig(obj, "metadata", "annotations") or {}, serves)


def complete_scale_target(autoscaler: Obj, warn: Warn) -> None:
    """Before 1.34 a server took a target without its group, though the controller could not find it."""
    for target in parts(autoscaler, "spec/scaleTargetRef"):
        is_workload = target.get("kind") in ("Deployment", "ReplicaSet", "StatefulSet")
        if is_workload and not group_of(target.get("apiVersion") or ""):
            target["apiVersion"] = "apps/v1"
            warn("scale-target-completed", "its target had no API group; with apps/v1 it will start to scale")


def _update(references: list[Obj], serves: Serves) -> bool:
    changed = False
    for reference in references:
        if versions := alternatives(reference.get("apiVersion", ""), reference.get("kind", ""), serves):
            reference["apiVersion"] = versions[0]
            changed = True
    return changed


def _update_annotated_metrics(annotations: Obj, serves: Serves) -> None:
    try:
        metrics = loads(annotations[_METRICS].encode())
    except (KeyError, ValueError):  # A server ignores an unreadable one too.
        return
    if _update(parts(metrics, "*/object/target"), serves):
        annotations[_METRICS] = dumps_like_go(metrics).decode()
