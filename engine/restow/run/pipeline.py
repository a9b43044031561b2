"""The one loop that runs actions on an item. It needs no backup, plan or target of its own."""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial

from restow.kinds import SERVER_METADATA
from restow.kinds.catalog import current
from restow.kinds.diff import differences
from restow.model import secrets
from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Obj, Ref, dumps, loads, shape_fault
from restow.model.result import Change
from restow.model.selectors import LabelSelector
from restow.sdk import Action, Context, Item, NotYet, Order, Role
from restow.util.globs import matches_any

log = logging.getLogger("restow")

Ending = ItemError | ItemSkipped


@dataclass(slots=True)
class Trace:
    """Records which actions have changed, warned of or ended an item, by comparing the item's JSON."""

    with_changes: bool = False
    only_stateless: bool = False  # NotYet is raised before any other action would run.
    actions: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    snapshot: bytes = b""
    whole: Obj | None = None  # The item as `Action.ignores` gets it, until an action runs.
    ignored_by: int = 0  # How many of the first actions are known to ignore the item.


class Pipeline:
    """Actions in their order, and the context that they get."""

    def __init__(self, actions: Iterable[Action], context: Context) -> None:
        self.actions, self._context = list(actions), context
        self._moved = context.spec.namespace_mapping
        self._scoped, self._tests_for = cache(self._scoped_to), cache(self._tests)
        self._selector = cache(LabelSelector.model_validate)
        self.is_stateless = cache(self._is_stateless)

    def only(self, *roles: Role, before: int | None = None) -> "Pipeline":
        """Returns a pipeline of the actions that have one of these roles, and a lower order than `before`."""
        earlier = (each for each in self.actions if before is None or each.order < before)
        return Pipeline((each for each in earlier if each.role in roles), self._context)

    def prepare(self) -> None:
        for action in self.actions:
            with _blaming(action):
                action.prepare(self._context)

    def finish(self) -> None:
        for action in self.actions:
            try:
                with _blaming(action):
                    action.finish(self._context)
            except RestowError as error:  # The items are written; their results must still come out.
                self._context.warn("action-error", str(error))

    def run(
        self, item: Item, trace: Trace | None = None, past: tuple[type[Ending], ...] = ()
    ) -> list[Ending]:
        """Takes an item through its actions. It goes on past endings of those types, and returns them."""
        resource, pending, passed = item.resource, [*self._scoped(item.resource)], list[Ending]()
        if trace:
            trace.snapshot = dumps(item.body)
            del pending[: trace.ignored_by]
        for position, action in enumerate(pending, 1):  # The list may change behind the position.
            if trace and trace.only_stateless and self._is_ignored_by(action, item, trace):
                continue
            warnings = len(item.warnings)
            try:
                self._apply(action, item, trace)
            except past as ending:
                passed.append(ending)
            except ItemSkipped:
                up_to_rules = [later for later in pending[position:] if later.order <= Order.RULES]
                if not (trace and self._rules_lift_skip(action, item, up_to_rules)):
                    raise
                pending.insert(position + len(up_to_rules), action)
                del item.warnings[warnings:], trace.actions[-1]
            if item.resource != resource:  # It has become another kind, which has other actions.
                resource, later = item.resource, self.actions[self.actions.index(action) + 1 :]
                if trace and trace.only_stateless and not self.is_stateless(resource):
                    raise NotYet("stateful", "")
                pending[position:] = (each for each in self._scoped(resource) if each in later)
        return passed

    def first_to_act(self, ref: Ref, saved: Obj, text: bytes) -> int | None:
        """Returns how many actions in a row ignore an object without notes. None says that all of them do."""
        context, (resource, namespace, _) = self._context, ref
        if namespace in self._moved or saved["metadata"].get("namespace", ...) != (namespace or ...):
            return 0
        try:
            for position, test in enumerate(self._tests_for(resource)):
                if not test(ref, saved, text, context):
                    return position
        except Exception:  # It may be malformed in any way. The actions will say how.
            return 0
        return None

    def _apply(self, action: Action, item: Item, trace: Trace | None) -> None:
        if (action.namespaces or action.selector) and not self._admits(action, item):
            return
        warnings = len(item.warnings)
        try:
            try:
                action.apply(item, self._context)
            finally:
                if item._added_maps:
                    item._drop_unused_maps()
            after = dumps(item.body) if trace else b""
        except Exception as error:
            if trace:
                trace.actions.append(action.name)
            if isinstance(error, Ending):
                raise
            message = f"the action {action.name} raised {explained(error, item.ref)}"
            raise ItemError("action-error", message) from error
        if trace and (after != trace.snapshot or len(item.warnings) != warnings):
            _record(action, item, trace, after, has_warned=len(item.warnings) != warnings)

    def _rules_lift_skip(self, skipper: Action, item: Item, up_to_rules: list[Action]) -> bool:
        """Tells whether the action would keep the object as the user's rules leave it. It tries a copy."""
        if not (self._context.spec.rules and up_to_rules) or skipper.effects:
            return False
        body, held, notes = loads(dumps([item.body, item.held, item.notes]))
        copy = Item(item.ref, item.resource, body, held, item.original, notes)

        def changes(actions: list[Action]) -> bool:
            before, harmless = dumps(copy.body), (each for each in actions if not each.effects)
            Pipeline(harmless, self._context).run(copy, past=(ItemSkipped,))  # Each skip has its own trial.
            return dumps(copy.body) != before

        try:
            changes(up_to_rules[:-1])
            if is_ruled := changes(up_to_rules[-1:]):
                skipper.apply(copy, self._context)
        except Exception:
            return False
        return is_ruled

    def _is_ignored_by(self, action: Action, item: Item, trace: Trace) -> bool:
        """Asks the action, which is quicker than running it and comparing the JSON."""
        whole, trace.whole = trace.whole, None
        if item.notes or item.ref[1] in self._moved or item.resource != item.ref[0]:
            return False
        try:
            if action.ignores(item.ref, whole := whole or item.whole(), trace.snapshot, self._context):
                trace.whole = whole
        except Exception:
            return False
        return trace.whole is not None

    def _tests(self, resource: str) -> list[Callable[..., bool]]:
        actions = self._scoped(current(resource))
        return [each.ignores if each.stateless else partial(Action.ignores, each) for each in actions]

    def _scoped_to(self, resource: str) -> list[Action]:
        return [action for action in self.actions if matches_any(action.resources or ("*",), resource)]

    def _is_stateless(self, resource: str) -> bool:
        return all(action.stateless for action in self._scoped(current(resource)))

    def _admits(self, action: Action, item: Item) -> bool:
        if action.namespaces:
            namespace = self._context.spec.target_namespace(item.ref.namespace)
            if not (namespace and matches_any(action.namespaces, namespace)):
                return False
        return self._selector(action.selector).matches(item.metadata.get("labels"))


def _record(action: Action, item: Item, trace: Trace, after: bytes, has_warned: bool) -> None:
    before = trace.snapshot
    is_same = after == before or (len(after) == len(before) and loads(before) == item.body)  # Or keys moved.
    if has_warned or not is_same:
        trace.actions.append(action.name)
    if is_same:
        return
    if fault := shape_fault(item.body):
        raise ItemError("action-error", f"after the action {action.name}, {fault}")
    if trace.with_changes:
        trace.changes += (Change(action.name, *each) for each in differences(loads(before), loads(after)))
    trace.snapshot = after


def make_item(ref: Ref, original: Callable[[], Obj], body: Obj | None = None) -> Item:
    """Returns an object as the first action gets it, without its status and the server's metadata."""
    body = body or original()
    metadata = body["metadata"]
    held = {"metadata": {key: metadata.pop(key) for key in SERVER_METADATA if key in metadata}}
    if "status" in body:
        held["status"] = body.pop("status")
    if ref.namespace:
        metadata["namespace"] = ref.namespace
    else:
        metadata.pop("namespace", None)
    return Item(ref, current(ref.resource), body, held, original)


@contextmanager
def _blaming(action: Action) -> Iterator[None]:
    try:
        yield
    except RestowError:
        raise
    except Exception as error:
        raise RestowError(f"the action {action.name} raised {explained(error)}") from error


def explained(error: BaseException, ref: Ref | None = None) -> str:
    """Returns an unexpected exception in words. Its traceback goes to the log, for `-v`."""
    words = secrets.describe(error, ref.resource if ref else "")
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.debug("Traceback%s:\n%s%s", f" for {ref}" if ref else "", frames, words)
    return words
