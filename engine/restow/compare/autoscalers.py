"""Makes a HorizontalPodAutoscaler of v1 comparable with one of v2. A restore never has to convert it."""

from contextlib import suppress

from restow.model.objects import Obj, loads

OTHER_METRICS = "autoscaling.alpha.kubernetes.io/metrics"  # Those for which v1 has no field.
CPU_TARGET = "targetCPUUtilizationPercentage"


def make_convertible(obj: Obj) -> None:
    """Turns v1 into v2beta1, whose metrics are those of the annotation, and which a restore does convert."""
    if obj["apiVersion"] != "autoscaling/v1" or obj["kind"] != "HorizontalPodAutoscaler":
        return
    annotations = obj["metadata"].get("annotations") or {}
    with suppress(AttributeError, LookupError, TypeError, ValueError):  # No server has stored such an object.
        metrics = [*loads(annotations.get(OTHER_METRICS, "[]").encode())]
        if percent := obj["spec"].pop(CPU_TARGET, None):  # The API server also puts it last.
            cpu = {"name": "cpu", "targetAverageUtilization": percent}
            metrics.append({"type": "Resource", "resource": cpu})
        obj["apiVersion"], obj["spec"]["metrics"] = "autoscaling/v2beta1", metrics
        if annotations.pop(OTHER_METRICS, None) and not annotations:
            del obj["metadata"]["annotations"]
