"""What the four ways of bringing data back have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from hashlib import sha256
from time import monotonic

from restow.sdk import Context, Item, ItemError, NotYet, Obj, Ref, dig, kinds, remove, velero

# With this in its selector, a claim is left alone by provisioners and waits for the data mover's volume.
MOVER_LABEL = "velero.io/dynamic-pv-restore"


class Way(ABC):
    """Fills claims from one kind of saved data. Every step may be repeated, by this run or a later one."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def check(self, claim: Item, data: velero.VolumeData) -> None:
        """Raises ItemError if the target lacks something that it takes. It changes nothing."""

    def awaited(self, claim: Item, data: velero.VolumeData) -> list[Ref]:
        """The items that must be written before the claim can be filled."""
        return []

    def point(self, claim: Item, data: velero.VolumeData) -> None:  # noqa: B027
        """Tells the claim where its volume comes from."""

    def fill(self, claim: Item, live: Obj, data: velero.VolumeData) -> None:  # noqa: B027
        """Starts the transfer into the live claim, and raises NotYet until it is done."""

    def cancel(self, claim: Item, live: Obj, data: velero.VolumeData) -> None:  # noqa: B027
        """Stops the transfer."""


def obstacle(message: str) -> ItemError:
    return ItemError("data-not-restored", message)


def unbind(claim: Item) -> None:
    """Forgets the old volume, and the selector by which an earlier restore may have found it."""
    remove(claim.body, "spec/volumeName", "spec/selector/matchLabels/" + MOVER_LABEL.replace("/", "~1"))
    if not any((dig(claim.body, "spec", "selector") or {}).values()):
        remove(claim.body, "spec/selector")


def digest(context: Context, *parts: str) -> str:
    """For the names of what a restore makes: the same in a rerun, and in no other restore."""
    return sha256("/".join((velero.restore_uid(context.spec), *parts)).encode()).hexdigest()


def staying(ref: Ref, context: Context) -> Obj | None:
    """The live object of that name, unless it is going or this restore may replace it."""
    live = context.live(ref)
    if not live or dig(live, "metadata", "deletionTimestamp"):
        return None
    return None if may_replace(ref.resource, context) and not is_ours(live, context) else live


def may_replace(resource: str, context: Context) -> bool:
    """Of a Pod or a claim."""
    permitted = resource == kinds.PODS or "delete-claims" in context.spec.allow
    return permitted and context.policy_for(resource) == "recreate"


def is_older(volume: Obj | None, claim: Obj) -> bool:
    """Whether the volume was there first, and so was not made for the claim."""
    made = dig(volume, "metadata", "creationTimestamp")
    return bool(made and made < claim["metadata"]["creationTimestamp"])


def is_ours(live: Obj | None, context: Context) -> bool:
    """Whether a restore of this name, and of this backup, made the object."""
    marks = [dig(live, "metadata", "labels", key) for key in (kinds.RESTORE_LABEL, kinds.BACKUP_LABEL)]
    return marks == [velero.label_value(context.spec.name), velero.label_value(context.backup_name)]


def note_made(item: Item, ref: Ref) -> None:
    if ref not in item.made:
        item.made.append(ref)


def provisioner_of(claim: Item, context: Context) -> str:
    """Empty if there is no telling. Raises ItemError if nothing would provision the claim."""
    name, advice = kinds.storage_class_of(claim.body), "see --storage-class-mappings"
    if not name or (classes := context.live_list(kinds.STORAGE_CLASSES)) is None:
        return ""
    if found := [each for each in classes if each["metadata"]["name"] == name]:
        return str(found[0]["provisioner"])
    if context.preview and context.restores(Ref(kinds.STORAGE_CLASSES, "", name)):
        return ""
    raise obstacle(f"the target has no StorageClass {name} to make its volume; {advice}")


def in_turn(*steps: Callable[[], None]) -> Callable[[], None]:
    """One poll from several. The patience of each counts from the end of the one before."""
    left, began, spent = list(steps), 0.0, 0.0

    def poll() -> None:
        nonlocal began, spent
        began = began or monotonic()
        while left:
            try:
                left[0]()
            except NotYet as wait:
                wait.patience = spent + (wait.patience or 0)
                raise
            del left[0]
            spent = monotonic() - began

    return poll
