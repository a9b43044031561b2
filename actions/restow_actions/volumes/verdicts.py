"""Whether an item's data is to be restored, and what its result says if not."""

from collections.abc import Callable

from restow.sdk import Context, Item, ItemError, Obj, dig, kinds, velero

RERUN = "To try again, run the same command"


def start_over(item: Item) -> str:
    """Nothing that exists is written into, so a rerun alone does not help."""
    return f"To start over, delete the {item.body['kind']} and restore it anew"


def carry_on(live: Obj) -> str:
    name = dig(live, "metadata", "labels", kinds.RESTORE_LABEL) or "NAME"
    return f"To finish that restore, run it again with --name {name}"


def is_restorable(item: Item, data: velero.VolumeData, check: Callable[[], object], context: Context) -> bool:
    """Fails the item if its data cannot come back. False, with a warning, in a run that moves no data."""
    if not context.online:
        item.warn("data-not-restored", f"its data is in {data}, which only a restore brings back")
        return False
    without = "--restore-volumes=false restores it without" if item.resource != kinds.SNAPSHOTS else ""
    if data.fault:
        item.fail("data-lost", _sentences(f"its data was to be in {data}, but {data.fault}", without))
    try:
        check()
    except ItemError as error:
        if not context.preview:
            item.fail(error.reason, f"its data is in {data}, but {error}")
        doubt = f"In this cluster it would fail: {error}"
    else:
        doubt = ""
    if context.preview:
        item.warn("data-not-checked", _sentences(f"its data in {data} was not checked", doubt))
    return not context.preview


def _sentences(*parts: str) -> str:
    return ". ".join(filter(None, parts))
