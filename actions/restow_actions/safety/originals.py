"""Tells whether an item is a clone: a copy in another namespace, whose original is live."""

import re
from typing import Any

from restow import kinds
from restow.kinds.paths import steps_of
from restow.model.notes import Notes
from restow.model.objects import dumps
from restow.sdk import Context, Item, Ref, dig
from restow_actions.safety import ClusterCheck

SOURCE_GONE = "source-gone"


class CloneCheck(ClusterCheck):
    """Base class of the guards that only a clone needs."""

    def idle(self, context: Context) -> str | None:
        namespaces = (
            *context.spec.namespace_mapping,
            *(ref.name for ref in context.saved_refs(kinds.NAMESPACES)),
        )
        is_moved = any(source_of(name, context) for name in namespaces)
        return super().idle(context) or (None if is_moved else "no namespace is mapped")


def source_of(namespace: str, context: Context) -> str:
    """Returns where a namespace of the backup was, if this restore or an earlier transform has moved it."""
    earlier = Notes(context.saved_notes(Ref(kinds.NAMESPACES, "", namespace))).source_namespace
    return source if (source := earlier or namespace) != context.spec.target_namespace(namespace) else ""


def is_live(source: str, context: Context) -> bool:
    """Tells whether an original namespace may still be in use. One that cannot be read may be.

    A drill's may be in use in another cluster.
    """
    if not (source and context.mode.online) or SOURCE_GONE in context.spec.allow:
        return False
    ref = Ref(kinds.NAMESPACES, "", source)
    return bool(context.drill) or not (
        context.lacks(ref) or dig(context.peek(ref), "metadata", "deletionTimestamp")
    )


def is_clone(item: Item, context: Context) -> bool:
    return is_live(Notes(item.notes).source_namespace or source_of(item.ref.namespace, context), context)


def is_inherited(item: Item, key: Any, value: Any, context: Context) -> bool:
    """Tells whether a field still has the original's value, which no rule or mapping has changed.

    A mapped Service name leads elsewhere. The bare name of the namespace, as in a tag, does not.
    """
    bare_name = rf"(?<![-\w.]){context.spec.target_namespace(item.ref.namespace)}(?![-\w.])"
    now, before = (
        re.sub(bare_name, item.ref.namespace, dumps(each, sort_keys=True).decode())
        for each in (value, item.original())
    )
    is_ruled = any(str(key) in steps_of(path) for path in Notes(item.notes).rule_paths)
    return not is_ruled and now in before
