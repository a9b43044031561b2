"""Velero's resource modifiers, with typed values, wildcards and regular expressions."""

from restow.sdk import Action, Context, Item, Order
from restow_actions.rules.offspring import Offspring


class Rules(Action):
    """Applies the rule files of the restore."""

    name = "rules"
    order = Order.RULES

    def idle(self, context: Context) -> str | None:
        return None if context.spec.rules else "no rules were given"

    def prepare(self, context: Context) -> None:
        from restow_actions.rules.rulebook import Rulebook  # Only a restore with rules pays for the import.

        self._rulebook = Rulebook(context)
        self._offspring = Offspring(context)

    def apply(self, item: Item, context: Context) -> None:
        self._rulebook.apply(item)
        self._offspring.check(item)

    def finish(self, context: Context) -> None:
        self._rulebook.report()


ACTIONS: list[type[Action]] = [Rules]
