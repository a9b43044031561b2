"""Finding the objects that an item is related to."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

from restow import kinds
from restow.kinds.catalog import full_names
from restow.kinds.profiles.schema import Outside, Warn
from restow.model.notes import Notes
from restow.sdk import Context, Item, Obj, Ref, dig, find

CUSTOM = "*.*.*"  # A scope that has every custom resource, as a CRD's group has a dot.
AS_IT_WAS = "the objects of an undo file go back as they were"


def controller_of(obj: Obj | None, namespace: str, context: Context) -> Ref | None:
    """Returns the controller of an object, or of its held-back metadata, by its name in the backup."""
    owners = find(obj, "metadata/ownerReferences/*")
    # Old and hand-made objects may leave the flag out.
    for owner in [owner for owner in owners if dig(owner, "controller")] or owners:
        resource = context.resource_of(str(dig(owner, "apiVersion")), str(dig(owner, "kind")))
        if resource and (dig(owner, "controller") or kinds.current(resource) in kinds.PAUSABLE):
            return Ref(kinds.current(resource), namespace, str(dig(owner, "name")))
    return None


def dependents_in_backup(context: Context, *resources: str) -> dict[Ref | None, list[Ref]]:
    """Returns the selected objects of these resources, by their controller."""
    found: dict[Ref | None, list[Ref]] = {}
    for ref in (ref for resource in resources for ref in context.saved_refs(resource)):
        if context.selects(ref):
            found.setdefault(controller_of(context.saved(ref), ref.namespace, context), []).append(ref)
    return found


def saved_in_any_group(resource: str, context: Context) -> list[Ref]:
    """Returns the backup's objects of a built-in resource, under its old groups too."""
    names = resource, *(old for old, new in kinds.SUCCESSORS.items() if new == resource)
    return [ref for name in names for ref in context.saved_refs(name)]


def strict_backends(configuration: Obj | None) -> list[tuple[Obj, Ref]]:
    """Returns each webhook that fails closed and is served from the cluster, with its Service."""
    return [
        (hook, _service(service))
        for hook in find(configuration, "webhooks/*")
        if hook.get("failurePolicy") != "Ignore" and (service := dig(hook, "clientConfig", "service"))
    ]


def required_services(obj: Obj) -> list[Ref]:
    """Returns the Services without which a webhook configuration or an APIService would block requests."""
    of_an_api = (_service(each) for each in find(obj, "spec/service"))
    return [*(service for _, service in strict_backends(obj)), *of_an_api]


def _service(named: Obj) -> Ref:
    return Ref(kinds.SERVICES, named.get("namespace", ""), named.get("name", ""))


def workloads_behind(service: Ref, context: Context) -> list[Ref]:
    """Returns the backup's workloads that a Service selects, but for those that a controller makes again."""
    found, selector = [], dig(context.saved(service), "spec", "selector")
    for resource in kinds.PAUSABLE if selector else ():
        for ref in (
            ref for ref in saved_in_any_group(resource, context) if ref.namespace == service.namespace
        ):
            saved = context.saved(ref)
            labels = dig(dig(saved, "spec", "template") or saved, "metadata", "labels") or {}
            is_derived = kinds.traits_of(resource).made_again and find(saved, "metadata/ownerReferences/*")
            if selector.items() <= labels.items() and not is_derived:
                found.append(ref)
    return found


def pod_path_of(resource: str) -> str:
    """Returns the path to a workload's Pod spec. Most custom ones have it where a Deployment does."""
    return kinds.POD_SPECS.get(resource, "spec/template/spec")


def in_target(ref: Ref, context: Context) -> Ref:
    """Returns where an object goes, given its name in the backup."""
    return context.in_target(ref)


def destination_of(item: Item, context: Context) -> Ref:
    """Returns where the item goes, under the name that it has by now."""
    return Ref(item.resource, context.spec.target_namespace(item.ref.namespace), item.metadata["name"])


def is_same_object(item: Item, live: Obj | None) -> bool:
    """Tells whether the backup was taken of this very object, and so of the target itself."""
    return bool(live) and dig(live, "metadata", "uid") == item.held["metadata"].get("uid")


def gets_volume_data(item: Item, context: Context) -> bool:
    """Tells whether the backup has data for a volume, a claim or a Pod, and this restore brings that back."""
    spec = context.spec
    is_wanted = spec.restore_volumes and "volume-data" not in spec.disabled_actions
    return is_wanted and bool(Notes(item.notes).volume_data)


def will_exist(ref: Ref, context: Context) -> bool:
    """Tells whether the target is getting an object of the backup's name, or may have it already."""
    return context.restores(ref) or not context.lacks(in_target(ref, context))


def schema_of(context: Context, resource: str, api_version: str) -> Any:
    """Returns the schema of a custom kind, from its CRD in the target or else in the backup."""
    ref = Ref(kinds.CRDS, "", resource)
    return kinds.schema_in(context.peek(ref) or context.saved(ref), api_version)


def outside_rule(item: Item, context: Context) -> Outside | None:
    """Returns the rule that says that the item manages something outside the cluster, if one does.

    The saved object counts too, since a clone may have lost what the rule tests.
    """
    rules = context.profiles.of(item.resource).outside
    forms = (item.whole(), item.original()) if rules else ()
    return next((rule for rule in rules for obj in forms if rule.holds(obj, item.ref.namespace)), None)


def warn_as_profiled(item: Item, rules: tuple[Warn, ...], context: Context) -> None:
    for rule in rules:
        namesake = rule.unless_restored and item.ref._replace(resource=full_names(rule.unless_restored)[0])
        if rule.holds(item.whole(), item.ref.namespace) and not (namesake and context.restores(namesake)):
            item.warn(rule.code, rule.message)


def refuse(item: Item, code: str, message: str, context: Context) -> None:
    """Fails an item that would be lost or cannot work. If the user allows that, it only warns."""
    if code not in context.spec.allow:
        item.warnings[:] = (warning for warning in item.warnings if warning.code != code)
        item.fail(code, message)
    if all(warning.code != code for warning in item.warnings):
        item.warn(code, message)


def secret_data(secret: Obj) -> dict[str, bytes]:
    """Returns the decoded values of a Secret. The server will say what is wrong with any other."""
    found = {}
    for key, value in data.items() if isinstance(data := secret.get("data"), dict) else ():
        with suppress(ValueError, TypeError):
            found[key] = b64decode(value)
    return found
