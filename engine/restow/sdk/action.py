"""One step that items pass through on their way to the target."""

from abc import ABC, abstractmethod
from enum import IntEnum

from restow.kinds.apis import ALL_APIS
from restow.kinds.catalog import BUILT_IN, current
from restow.model.objects import Obj, Ref
from restow.model.selectors import LabelSelector
from restow.sdk.context import Context
from restow.sdk.item import Item
from restow.util.documents import Model, validate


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
    # True lets a transform run `apply` in other processes, and twice for one item, which is much quicker.
    # It may then keep nothing from one item to the next, except by adding to a set in `Context.mapped`.
    stateless: bool = False

    def __init_subclass__(cls, **keywords: object) -> None:
        """Reads the scope as it was meant, or the action would pass over its objects without a word."""
        super().__init_subclass__(**keywords)
        own = vars(cls)
        for field in ("resources", "namespaces", "providers"):
            if (text := own.get(field)) and isinstance(text, str):
                setattr(cls, field, (text,))
        if isinstance(own.get("resources"), tuple | list):
            cls.resources = tuple(full for name in cls.resources for full in _full_names(name))
        if (selector := own.get("selector")) and isinstance(selector, str):
            validate(LabelSelector, selector, f"{cls.__name__}.selector")

    def idle(self, context: Context) -> str | None:
        """Why this restore has no use for the action, if so. It is then not run at all."""
        return None

    def prepare(self, context: Context) -> None:  # noqa: B027
        """Runs once before any write. Raise RestowError to refuse the restore."""

    @abstractmethod
    def apply(self, item: Item, context: Context) -> None:
        """Edits `item.body` in place. An exception fails this item alone."""

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        """True if `apply` would surely do nothing to this object, which has no notes. It is optional.

        `text` is the object's JSON, perhaps without what `Item.held` has. Only a stateless action is asked.
        If all of them say so, a transform copies the object.
        """
        return False

    def finish(self, context: Context) -> None:  # noqa: B027
        """Runs once after the last item, to add to the summary."""


def _full_names(name: str) -> list[str]:
    """Those of the built-in kinds that kubectl knows by this name, such as `deployments` or `Service`."""
    if name in BUILT_IN or "." in name:
        return [name]
    found = {
        current(api.resource)
        for api in ALL_APIS
        if name.lower() in (api.resource.partition(".")[0], api.kind.lower(), *api.short_names)
    }
    return sorted(found) or [name]
