"""Velero's resource modifiers, with typed values, wildcards and regular expressions."""

from typing import Any

from restow import kinds
from restow.kinds.paths import steps_of
from restow.model.notes import Notes
from restow.sdk import Action, Context, Item, Obj, Ref, Role

_HELD_BACK = ("/status", *(f"/metadata/{key}" for key in kinds.SERVER_METADATA))


class Rules(Action):
    """Applies the rule files of the restore."""

    name = "rules"
    role = Role.RULES
    stateless = True

    def idle(self, context: Context) -> str | None:
        return None if context.spec.rules else "no rules were given"

    def prepare(self, context: Context) -> None:
        from restow_actions.rules.ruleset import RuleSet  # Only a restore with rules pays for the import.

        self._rules = RuleSet(context)

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return self._rules.ignores(ref, saved)

    def apply(self, item: Item, context: Context) -> None:
        self._rules.apply(item)

    def finish(self, context: Context) -> None:
        self._rules.report()


class KeepRuleValues(Action):
    """Puts back the values that the transform which wrote the backup had set on purpose."""

    # Rules come after clean-up. When a tarball is restored, clean-up runs again, and must not undo them.
    name = "keep-ruled"
    role = Role.CLEAN
    resources = (kinds.PODS, kinds.JOBS, kinds.SERVICES, kinds.SECRETS, kinds.CLAIMS, kinds.VOLUMES)
    stateless = True

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return True

    def apply(self, item: Item, context: Context) -> None:
        if pointers := Notes(item.notes).rule_paths:
            original = item.original()
            for pointer in pointers:
                if not pointer.startswith(_HELD_BACK):
                    _put_back(item.body, original, steps_of(pointer))


def _put_back(body: Any, original: Any, steps: tuple[str, ...]) -> None:
    step, rest = steps[0], steps[1:]
    if isinstance(body, list) and isinstance(original, list):
        if rest and int(step) < min(len(body), len(original)):
            _put_back(body[int(step)], original[int(step)], rest)
    elif isinstance(body, dict) and isinstance(original, dict) and step in original:
        if rest and step in body:
            _put_back(body[step], original[step], rest)
        else:
            body[step] = original[step]
