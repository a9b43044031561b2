"""Finding the objects that an item is related to."""

from restow.sdk import Context, Obj, Ref
from restow.sdk.catalog import current
from restow.sdk.kinds import PAUSABLE
from restow.sdk.paths import dig, find


def controller_of(obj: Obj | None, namespace: str, context: Context) -> Ref | None:
    """The controller of an object, or of what was held back from one, by its name in the backup."""
    owners = find(obj, "metadata/ownerReferences/*")
    # Old and hand-made objects may leave the flag out.
    for owner in [owner for owner in owners if dig(owner, "controller")] or owners:
        resource = context.resource_of(str(dig(owner, "apiVersion")), str(dig(owner, "kind")))
        if resource and (dig(owner, "controller") or current(resource) in PAUSABLE):
            return Ref(current(resource), namespace, str(dig(owner, "name")))
    return None


def in_target(ref: Ref, context: Context) -> Ref:
    return ref._replace(namespace=context.spec.target_namespace(ref.namespace))


def will_exist(ref: Ref, context: Context) -> bool:
    """Whether the target has an object of the backup's name, or is getting it."""
    return context.restores(ref) or context.live(in_target(ref, context)) is not None
