"""A cut-over in two steps: restore with nothing running, then resume."""

import json
from typing import Any

from restow.sdk import Action, Context, Item, Obj, Order, kinds
from restow.sdk.paths import dig
from restow_actions.relatives import controller_of

_SUSPENDS_JOBS, _GATES_PODS = (1, 22), (1, 27)


class Pause(Action):
    """Holds workloads back, and records on each the patch with which `restow resume` starts it."""

    name = "pause"
    order = Order.CHECK + 40  # After rules, which may set the number of replicas.
    resources = kinds.PAUSABLE

    def idle(self, context: Context) -> str | None:
        return None if context.spec.paused else "the restore is not paused"

    def apply(self, item: Item, context: Context) -> None:
        if kinds.PAUSED in item.labels:  # By an earlier transform, which has the true values on record.
            return
        undo = _change(item.body, {"spec": self._hold(item, context)})
        if undo:
            item.metadata["labels"] = item.labels | {kinds.PAUSED: "true"}
            item.metadata["annotations"] = item.annotations | {kinds.PAUSED: json.dumps(undo)}

    def _hold(self, item: Item, context: Context) -> Obj:
        match item.resource:
            case kinds.PODS:
                return self._hold_pod(item, context)
            case "daemonsets.apps":
                return {"template": {"spec": {"nodeSelector": {kinds.PAUSED: "true"}}}}  # No node has this.
            case kinds.JOBS if context.version < _SUSPENDS_JOBS:
                return {"parallelism": 0}
            case kinds.JOBS | "cronjobs.batch":
                return {"suspend": True}
        return {"replicas": 0}

    def _hold_pod(self, item: Item, context: Context) -> Obj:
        controller = controller_of(item.held, item.ref.namespace, context)
        if controller and controller.resource in kinds.PAUSABLE and context.restores(controller):
            item.skip("paused", f"{controller} makes its Pods when it is resumed")
        if context.version < _GATES_PODS or dig(item.body, "spec", "nodeName"):
            message = "this Pod cannot be held back here: restore it again without --paused"
            item.warn("pod-not-restored", message)
            item.skip("paused", message)
        return {
            "schedulingGates": [*(dig(item.body, "spec", "schedulingGates") or ()), {"name": kinds.PAUSED}]
        }


def _change(target: Obj, patch: Obj) -> Obj:
    """Applies a merge patch, and returns the one that undoes it."""
    undo: dict[str, Any] = {}
    for key, value in patch.items():
        if isinstance(value, dict):
            target[key] = target.get(key) or {}
            if below := _change(target[key], value):
                undo[key] = below
        elif target.get(key) != value:
            undo[key], target[key] = target.get(key), value
    return undo
