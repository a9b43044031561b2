"""No Pod starts without a change that the rules make to its controller.

A Pod or a ReplicaSet that lacks the change is left to the controller. One that the controller would not
make again, with its data and its hooks, gets the same change instead.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

from restow import kinds
from restow.model.objects import dumps, loads
from restow.sdk import Context, Item, ItemError, ItemSkipped, Obj, Order, Ref, Role, dig, find
from restow_actions.related import controller_of, dependents_in_backup, pod_path_of
from restow_actions.skip.workloads import carries_data_or_hooks

CONTROLLED = (kinds.PODS, kinds.REPLICA_SETS, kinds.JOBS)


class Edit(NamedTuple):
    """What the rules do to what a controller hands down. `after` is None if one of them fails."""

    controller: Ref
    before: Obj
    after: Obj | None

    @property
    def lowers_replicas(self) -> bool:
        return bool(self.after and self.after["replicas"] < self.before["replicas"])


class InheritedEdits:
    """Gives dependents their controller's edits. They are written first, so rules are tried on its copy."""

    def __init__(self, context: Context, try_rules: Callable[[Item], None]) -> None:
        self._context, self._try_rules = context, try_rules
        self._earlier = context.pipeline(Role.CONVERT, Role.MAP, before=Order.RULES)
        self._edit_of, self._is_left = cache(self._edit), cache(self._is_left_to_deployment)

    def follow(self, item: Item) -> None:
        """Takes each item after its own rules."""
        if item.resource not in CONTROLLED:
            return
        if self._context.spec.paused and item.resource != kinds.JOBS:  # The controllers make them anew.
            return
        for edit in self._edits_above(item):
            self._follow(item, edit)

    def _follow(self, item: Item, edit: Edit) -> None:
        controller = controller_of(item.held, item.ref.namespace, self._context)
        if not (_misses(item, edit) or (controller != edit.controller and self._is_left(controller))):
            return
        is_irreplaceable = self._is_irreplaceable(item)
        if item.keep_live and not (is_irreplaceable and edit.after):
            return
        name = f"{edit.controller.resource}/{edit.controller.name}"
        if edit.after is None:
            message = f"a rule fails on {name}, so this would run without that change"
            raise ItemError("held-back", message, edit.controller)
        if not is_irreplaceable:
            item.skip("rule-missed-pods", f"a rule changed {name} but not this, so that makes a new one")
        _hand_down(edit, item)
        item.warn("rule-missed-pods", f"{name} would not make it again, so it got the rules' changes to that")

    def _edits_above(self, item: Item) -> list[Edit]:
        """Returns the edits of the item's controllers. The nearest one's comes last, and so wins."""
        context, namespace = self._context, item.ref.namespace
        chain = [controller_of(item.held, namespace, context)]
        if chain[0] and chain[0].resource in CONTROLLED:
            chain.insert(0, controller_of(context.saved(chain[0]), namespace, context))
        return [edit for ref in chain if ref and (edit := self._edit_of(ref))]

    def _edit(self, controller: Ref) -> Edit | None:
        if not (self._context.selects(controller) and (item := self._before_rules(controller))):
            return None
        if not dig(before := _handed_down(item), "template", "spec", "containers"):
            return None
        try:
            self._try_rules(item)
        except ItemError:
            return Edit(controller, before, None)
        return Edit(controller, before, after) if (after := _handed_down(item)) != before else None

    def _before_rules(self, ref: Ref) -> Item | None:
        """Returns an item as the rules would meet it, or None if it is skipped or fails before them."""
        if not (item := self._context.saved_item(ref)):
            return None
        try:
            self._earlier.run(item)
        except (ItemError, ItemSkipped):
            return None
        return item

    def _is_left_to_deployment(self, ref: Ref | None) -> bool:
        """Tells whether rules leave out a ReplicaSet. Its Pods go too, as nothing would delete them."""
        if not (ref and ref.resource == kinds.REPLICA_SETS and (item := self._before_rules(ref))):
            return False
        try:
            self._try_rules(item)
            self.follow(item)
        except (ItemError, ItemSkipped):
            return True
        return False

    def _is_irreplaceable(self, item: Item) -> bool:
        if item.resource == kinds.REPLICA_SETS:
            refs = self._pods.get(item.ref._replace(resource=item.resource), ())
            pods = filter(None, map(self._context.saved_item, refs))
            return any(carries_data_or_hooks(pod, self._context) for pod in pods)
        return item.resource == kinds.JOBS or carries_data_or_hooks(item, self._context)

    @cached_property
    def _pods(self) -> dict[Ref | None, list[Ref]]:
        return dependents_in_backup(self._context, kinds.PODS)


def _template_of(item: Item) -> Obj:
    """Returns a workload's Pod template, or a Pod itself."""
    path = pod_path_of(item.resource).removesuffix("spec").rstrip("/")
    return next(iter(find(item.body, path)), {}) if path else item.body


def _handed_down(controller: Item) -> Obj:
    template, replicas = _template_of(controller), dig(controller.body, "spec", "replicas")
    metadata = {key: dig(template, "metadata", key) or {} for key in ("labels", "annotations")}
    parts = {
        "template": {"metadata": metadata, "spec": dig(template, "spec")},
        "selector": dig(controller.body, "spec", "selector"),
        "replicas": replicas if isinstance(replicas, int) else 1,
    }
    copy: Obj = loads(dumps(parts))
    return copy


def _misses(item: Item, edit: Edit) -> bool:
    replicas = dig(item.body, "spec", "replicas")
    if replicas == 0:  # An old revision runs nothing.
        return False
    if edit.after is None:
        return True
    if edit.lowers_replicas and (item.resource == kinds.PODS or (replicas or 1) > edit.after["replicas"]):
        return True
    template = _template_of(item)
    return bool(_carried(edit.before["template"], edit.after["template"], template) != template)


def _hand_down(edit: Edit, item: Item) -> None:
    assert edit.after
    after, template, spec = loads(dumps(edit.after)), _template_of(item), item.body["spec"]
    template.update(_carried(edit.before["template"], after["template"], template))
    if item.resource == kinds.REPLICA_SETS:
        spec["selector"] = _carried(edit.before["selector"], after["selector"], spec.get("selector"))
        if edit.lowers_replicas:
            spec["replicas"] = min(spec.get("replicas", 1), after["replicas"])


def _carried(before: Any, after: Any, own: Any) -> Any:
    """Returns `own` with the change from `before` to `after`. What admission or a hook added stays."""
    if before == after:
        return own
    if isinstance(after, dict) and isinstance(own, dict):
        old = before if isinstance(before, dict) else {}
        changed = (key for key in old | after if old.get(key) != after.get(key))
        merged = own | {key: _carried(old.get(key), after.get(key), own.get(key)) for key in changed}
        return {key: value for key, value in merged.items() if value is not None or own.get(key, 0) is None}
    lists = [each or [] for each in (before, after, own)]
    if all(isinstance(each, list) and all(isinstance(entry, dict) for entry in each) for each in lists):
        old, new, mine = ({_identity(entry): entry for entry in each} for each in lists)
        return [*_carried(old, new, mine).values()] or after
    return after


def _identity(entry: Obj) -> Any:
    """Returns a list entry's mount path or name, or else all that it has."""
    return entry.get("mountPath") or entry.get("name") or dumps(entry, sort_keys=True)
