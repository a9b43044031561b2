"""PriorityLevelConfiguration before v1: shares had another name, and zero meant the default."""

from restow.sdk import Obj
from restow_actions.convert.shape import (
    NOT_CONVERTED,
    Shape,
    Warn,
    backwards,
    move,
    parts,
    pop_annotation,
    shapes,
)

_SHARES = "nominalConcurrencyShares"
_DEFAULT_SHARES = 30
_REALLY_ZERO = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares"
_MOVED = {"spec/limited/assuredConcurrencyShares": f"spec/limited/{_SHARES}"}


def _nominal_up(obj: Obj, warn: Warn) -> None:
    default = _DEFAULT_SHARES if pop_annotation(obj, _REALLY_ZERO) is None else 0
    for limited in parts(obj, "spec/limited"):
        limited[_SHARES] = limited.get(_SHARES) or default


def _nominal_down(obj: Obj, warn: Warn) -> None:
    """A server without v1 is also too old for the annotation."""
    for limited in parts(obj, "spec/limited"):
        if limited.get(_SHARES) == 0:
            limited[_SHARES] = 1
            warn(NOT_CONVERTED, f"raised {_SHARES} from 0 to 1, as the target reads 0 as {_DEFAULT_SHARES}")


def _assured_up(obj: Obj, warn: Warn) -> None:
    move(obj, _MOVED)
    _nominal_up(obj, warn)


def _assured_down(obj: Obj, warn: Warn) -> None:
    _nominal_down(obj, warn)
    move(obj, backwards(_MOVED))


_GROUP, _KIND = "flowcontrol.apiserver.k8s.io", "PriorityLevelConfiguration"
SHAPES = {
    **shapes(_GROUP, "v1alpha1 v1beta1 v1beta2", _KIND, Shape(_assured_up, _assured_down, _MOVED)),
    **shapes(_GROUP, "v1beta3", _KIND, Shape(_nominal_up, _nominal_down)),
}
