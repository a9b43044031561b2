"""Which version of a built-in kind to convert to, and the conversion itself."""

from collections import defaultdict
from collections.abc import Callable

from restow.sdk import Obj
from restow.sdk.apis import Api
from restow.sdk.builtin import ALL_APIS, SUCCESSORS
from restow_actions.convert import (
    admission,
    autoscalers,
    budgets,
    certificates,
    devices,
    endpoint_slices,
    ingresses,
    priority_levels,
    retired,
    small_changes,
    workloads,
)
from restow_actions.convert.shape import NEWEST, Shape, Shapes, Warn

Serves = Callable[[str, str], bool]  # Takes an apiVersion and a kind.

# A version that is in none of these has the fields and the defaults of its kind's newest.
_SHAPES: Shapes = {
    **admission.SHAPES,
    **autoscalers.SHAPES,
    **budgets.SHAPES,
    **certificates.SHAPES,
    **devices.SHAPES,
    **endpoint_slices.SHAPES,
    **ingresses.SHAPES,
    **priority_levels.SHAPES,
    **retired.SHAPES,
    **small_changes.SHAPES,
    **workloads.SHAPES,
}


def _by_kind() -> dict[str, list[Api]]:
    apis = defaultdict(list)
    for api in sorted(ALL_APIS, key=lambda api: api.resource in SUCCESSORS):
        apis[api.kind].append(api)
    return dict(apis)


APIS_OF_KIND = _by_kind()  # The best first. No two built-in resources share a kind.


def shape_of(api_version: str, kind: str) -> Shape:
    return _SHAPES.get((api_version, kind), NEWEST)


def alternatives(api_version: str, kind: str, serves: Serves) -> list[str]:
    """What the target serves in place of a built-in version that it lacks, the best first."""
    versions = [api.api_version for api in APIS_OF_KIND.get(kind, ())]
    if api_version not in versions or serves(api_version, kind):
        return []
    return [version for version in versions if serves(version, kind)]


def best_version(api_version: str, kind: str, serves: Serves) -> str | None:
    """The version to convert to. None if there is no need, or no way."""
    source = shape_of(api_version, kind)
    for version in alternatives(api_version, kind, serves):
        target = shape_of(version, kind)
        if target is source or (source.up and target.down):
            return version
    return None


def convert(obj: Obj, api_version: str, warn: Warn) -> None:
    """Converts an object, with its status, in place."""
    source, target = shape_of(obj["apiVersion"], obj["kind"]), shape_of(api_version, obj["kind"])
    if source is not target:
        if not (source.up and target.down):
            raise ValueError(f"cannot convert a {obj['kind']} from {obj['apiVersion']} to {api_version}")
        source.up(obj, warn)
        target.down(obj, warn)
    obj["apiVersion"] = api_version
