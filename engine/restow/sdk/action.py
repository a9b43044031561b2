"""One step that items pass through on their way to the target."""

from abc import ABC, abstractmethod
from enum import IntEnum

from restow.sdk.context import Context
from restow.sdk.item import Item
from restow.util.documents import Model


class Order(IntEnum):
    """Landmarks in the order of actions. Any number will do; ties go by name."""

    SKIP = 100
    CONVERT = 200
    CLEAN = 300
    MAP = 400
    ADAPT = 500
    RULES = 600
    CHECK = 700


class Settings(Model):
    """Subclass it, and annotate an action with `settings: YourClass`.

    The action then gets what the option `actionSettings` has under its name, checked against those fields.
    """


class Action(ABC):
    """Each restore makes its own instance. `apply` may run on several threads at once."""

    name: str
    order: int = Order.ADAPT

    # The scope. Empty means no limit.
    resources: tuple[str, ...] = ()  # Globs on `plural.group`, under a built-in kind's current group.
    namespaces: tuple[str, ...] = ()  # Globs on the target namespace. Cluster-scoped items never match.
    selector: str = ""  # A label selector, as kubectl writes it.
    providers: tuple[str, ...] = ()

    # True leaves the action out of a transform to a tarball, for the restore of that tarball to run.
    restore_only: bool = False
    # True says that `apply` acts on the outside. Previews then leave it out, unless asked.
    effects: bool = False

    def idle(self, context: Context) -> str | None:
        """Why this restore has no use for the action, if so. It is then not run at all."""
        return None

    def prepare(self, context: Context) -> None:  # noqa: B027
        """Runs once before any write. Raise RestowError to refuse the restore."""

    @abstractmethod
    def apply(self, item: Item, context: Context) -> None:
        """Edits `item.body` in place. An exception fails this item alone."""

    def finish(self, context: Context) -> None:  # noqa: B027
        """Runs once after the last item, to add to the summary."""
