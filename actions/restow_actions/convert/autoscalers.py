"""HorizontalPodAutoscaler v2beta1: flat metrics, and scaling behaviour in an annotation."""

from typing import Any

from restow.model.objects import loads
from restow.sdk import Obj
from restow_actions.convert.shape import NOT_CONVERTED, Shape, Shapes, Warn, fill, move, parts, pop_annotation

_BEHAVIOR = "autoscaling.alpha.kubernetes.io/behavior"

# For each source of metrics: where the fields that identify it went, and its types of target. The first
# type whose field is set counts.
_SOURCES = {
    "resource": ({}, ("Utilization", "AverageValue")),
    "containerResource": ({}, ("Utilization", "AverageValue")),
    "pods": ({"metricName": "metric/name", "selector": "metric/selector"}, ("AverageValue",)),
    "object": (
        {"target": "describedObject", "metricName": "metric/name", "selector": "metric/selector"},
        ("AverageValue", "Value"),
    ),
    "external": (
        {"metricName": "metric/name", "metricSelector": "metric/selector"},
        ("Value", "AverageValue"),
    ),
}
_FIELD_OF_TYPE = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}


def _up(obj: Obj, warn: Warn) -> None:
    for name, (identity, types) in _SOURCES.items():
        for source in parts(obj, f"spec/metrics/*/{name}"):
            move(source, identity | _amounts("target"))
            _name_type(source.setdefault("target", {}), types)
        for source in parts(obj, f"status/currentMetrics/*/{name}"):
            move(source, identity | _amounts("current"))
    _unpack_behavior(obj, warn)


def _amounts(side: str) -> dict[str, str]:
    return {
        f"{side}AverageUtilization": f"{side}/averageUtilization",
        f"{side}AverageValue": f"{side}/averageValue",
        f"{side}Value": f"{side}/value",
        "averageValue": f"{side}/averageValue",
    }


def _name_type(target: Obj, types: tuple[str, ...]) -> None:
    target["type"] = next((name for name in types if _FIELD_OF_TYPE[name] in target), types[-1])
    # v2beta1 writes a value of zero beside an object's average, and v2 refuses a zero.
    if target["type"] == "AverageValue" and target.get("value") in ("0", 0):
        del target["value"]


def _unpack_behavior(obj: Obj, warn: Warn) -> None:
    if (text := pop_annotation(obj, _BEHAVIOR)) is None:
        return
    try:
        behavior = _as_api_fields(loads(text.encode()))
    except ValueError:
        behavior = None
    if not isinstance(behavior, dict):
        warn(NOT_CONVERTED, f"dropped the annotation {_BEHAVIOR}, which is not a JSON object")
    elif behavior:
        fill(obj, {"spec": {"behavior": behavior}})


def _as_api_fields(value: Any) -> Any:
    """The annotation has Go's capitalised field names, and a null for each that is unset."""
    if isinstance(value, list):
        return [_as_api_fields(element) for element in value]
    if isinstance(value, dict):
        return {key[:1].lower() + key[1:]: _as_api_fields(v) for key, v in value.items() if v is not None}
    return value


SHAPES: Shapes = {
    ("autoscaling/v2beta1", "HorizontalPodAutoscaler"): Shape(_up),
    # Every release serves v1. It is listed so that nothing is squeezed into it.
    ("autoscaling/v1", "HorizontalPodAutoscaler"): Shape(up=None),
}
