"""Velero's resource modifiers, with typed values, wildcards and regular expressions."""

from restow.sdk import Action, Context, Item


class Rules(Action):
    """Applies the rule files of the restore."""

    name = "rules"

    def idle(self, context: Context) -> str | None:
        return None if context.spec.rules else "no rules were given"

    def prepare(self, context: Context) -> None:
        from restow_actions.rules.ruleset import RuleSet  # Only a restore with rules pays for the import.

        self._rules = RuleSet(context)

    def apply(self, item: Item, context: Context) -> None:
        self._rules.apply(item)

    def finish(self, context: Context) -> None:
        self._rules.report()
