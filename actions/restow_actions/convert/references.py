"""References that name their object's apiVersion, and lead nowhere once that is removed."""

from restow.model.objects import dumps_like_go, loads
from restow.sdk import Obj
from restow.sdk.paths import dig
from restow_actions.convert.shape import parts
from restow_actions.convert.versions import Serves, alternatives

REFERENCES = {
    "horizontalpodautoscalers.autoscaling": (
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
