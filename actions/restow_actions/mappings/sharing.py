"""Objects that stay where they are, but whose references a namespace mapping changed."""

from functools import partial
from typing import Any

from restow.sdk import Action, Context, Item, Obj, Order, Ref, kinds
from restow.sdk.paths import dig
from restow_actions.relatives import in_target

# Notes: the namespaces that an item pointed at before, and a binding's subjects that were mapped.
POINTED_AT, MOVED_SUBJECTS = "pointedAt", "movedSubjects"


class SharedObject(Action):
    """Keeps a clone from taking a live object over from its original. A binding comes to serve both."""

    name = "shared-object"
    order = Order.CHECK
    restore_only = True

    def apply(self, item: Item, context: Context) -> None:
        if POINTED_AT not in item.notes:
            return
        if not (live := context.live(in_target(item.ref, context)._replace(name=item.metadata["name"]))):
            return
        # To a binding of another role, adding would grant that role.
        if MOVED_SUBJECTS in item.notes and dig(live, "roleRef", "name") == dig(item.body, "roleRef", "name"):
            item.merge = partial(_with_subjects_added, item)
        elif any(context.live(Ref(kinds.NAMESPACES, "", name)) for name in item.notes[POINTED_AT]):
            item.keep_live = True


def _with_subjects_added(item: Item, live: Obj, backup_wins: bool) -> Obj:
    ours = item.body.get("subjects") or []
    moved = set(map(_identity, item.notes[MOVED_SUBJECTS]))
    present = set(map(_identity, live.get("subjects") or []))
    added = [s for s in ours if _identity(s) not in present and (backup_wins or _identity(s) in moved)]
    return {**live, "subjects": (live.get("subjects") or []) + added}


def _identity(subject: Obj) -> tuple[Any, ...]:
    return subject.get("kind"), subject.get("namespace"), subject.get("name")
