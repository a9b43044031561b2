"""What the mappings share."""

from abc import abstractmethod

from restow.sdk import Action, Context, Order


class Mapping(Action):
    """Renames by a table, each value once, and warns of entries that matched nothing."""

    order = Order.MAP
    subject: str

    @abstractmethod
    def table(self, context: Context) -> dict[str, str]: ...

    def idle(self, context: Context) -> str | None:
        return None if self.table(context) else f"no {self.subject} is mapped"

    def prepare(self, context: Context) -> None:
        self.renames = self.table(context)
        self.used = context.mapped.setdefault(self.subject, set())

    def rename(self, name: str) -> str:
        if name in self.renames:
            self.used.add(name)
        return self.renames.get(name, name)

    def finish(self, context: Context) -> None:
        for name in sorted(self.renames.keys() - self.used):
            context.warn("mapping-unmatched", f"no restored item has the {self.subject} {name!r}")
