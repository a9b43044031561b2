"""PodDisruptionBudget: an empty selector matches no Pod in v1beta1, and every Pod in v1."""

from restow.sdk import Obj
from restow.sdk.paths import dig
from restow_actions.convert.shape import Shape, Shapes, Warn

# No Pod has this label. Kubernetes uses it to say in one version what is empty in the other.
_MARKER = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match"
_NO_POD = "Exists"
_EVERY_POD = "DoesNotExist"


def _marked(operator: str) -> Obj:
    return {"matchExpressions": [{"key": _MARKER, "operator": operator}]}


def _swap_empty(obj: Obj, meant: str, means: str) -> None:
    selector = dig(obj, "spec", "selector")
    if not isinstance(selector, dict):
        return
    terms = {key: value for key, value in selector.items() if value}
    if not terms:
        obj["spec"]["selector"] = _marked(meant)
    elif terms == _marked(means):
        obj["spec"]["selector"] = {}


def _up(obj: Obj, warn: Warn) -> None:
    _swap_empty(obj, meant=_NO_POD, means=_EVERY_POD)


def _down(obj: Obj, warn: Warn) -> None:
    _swap_empty(obj, meant=_EVERY_POD, means=_NO_POD)


SHAPES: Shapes = {("policy/v1beta1", "PodDisruptionBudget"): Shape(_up, _down)}
