"""Applies the rules of one restore to its items, and reports what each rule did."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from restow import kinds
from restow.kinds.catalog import current
from restow.model.notes import Notes
from restow.sdk import Context, Item, Obj, Ref, dig
from restow.util import documents
from restow_actions.rules.claims import RenamedClaims
from restow_actions.rules.dependents import CONTROLLED, InheritedEdits
from restow_actions.rules.files import Rule, read_rules
from restow_actions.rules.index import RuleIndex
from restow_actions.rules.merging import merge, merge_strategically
from restow_actions.rules.operations import Charge
from restow_actions.rules.pointers import PatchError, copied, locate, marked, marked_paths, unmarked
from restow_actions.rules.schema import UNKNOWN, Schema, is_built_in, schema_of
from restow_actions.rules.values import typed

MAX_GROWTH = 8 << 20  # Bytes that patches may add to an item. An API server takes 3 MiB in all.

# Velero has these custom resources compiled in, so its strategic patches work on them.
_STRATEGIC_GROUPS = ("velero.io", "snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io")


@dataclass(slots=True)
class RuleUsage:
    """What one rule matched and edited. Threads need no lock: each adds to a set or removes its own item."""

    name: str
    rule: Rule
    matched: set[Ref]
    effective: set[int]  # The patches that found something to edit.

    def report(self, context: Context, resources: Collection[str]) -> None:
        """Reports what the rule matched. `resources` are those of the items that it was tried on."""
        pattern = self.rule.conditions.group_resource
        scope = " ('*' covers the core group only; '**' covers every group)" if pattern == "*" else ""
        context.remark(f"{self.name} matched {_items(len(self.matched))}{scope}")
        if self.matched:
            self._warn_of_scope(context)
            self._warn_of_ineffective_patches(context)
        else:
            context.warn("rule-unmatched", f"{self.name} matched nothing{scope or self._why_not(resources)}")

    def _why_not(self, resources: Collection[str]) -> str:
        if any(map(self.rule.conditions.covers, resources)):
            return ""
        pattern = self.rule.conditions.group_resource
        plural = pattern.partition(".")[0].lower()
        alike = min((resource for resource in resources if resource.startswith(plural)), default="")
        hint = f"; did you mean {alike!r}?" if alike else documents.suggestion(pattern, resources)
        return f": no restored item has the groupResource {pattern!r}{hint}"

    def _warn_of_scope(self, context: Context) -> None:
        conditions = self.rule.conditions
        unscoped = [ref for ref in self.matched if not ref.namespace]
        if unscoped and conditions.namespaces and "*" not in conditions.namespaces:
            context.warn(
                "rule-cluster-scoped",
                f"{self.name} matched {_items(len(unscoped))} at cluster scope, such as {min(unscoped)}: "
                "as in Velero, 'namespaces' limits namespaced items only",
            )
        covered = (ref for ref in self.matched if conditions.covers(ref.resource))
        if beyond := [ref for ref in covered if not conditions.covers_in_velero(ref.resource)]:
            context.warn(
                "rule-wider-than-velero",
                f"{self.name} matched {_items(len(beyond))} that Velero passes over, such as {min(beyond)}: "
                f"{conditions.group_resource!r} means here what Velero's documentation says of it",
            )

    def _warn_of_ineffective_patches(self, context: Context) -> None:
        for index, patch in enumerate(self.rule.patches):
            if (patch.is_wild or patch.pattern) and index not in self.effective:
                where = f"{patch.inside} inside {patch.path}" if patch.inside else patch.path
                message = f"{self.name}: patches[{index}] found nothing to edit at {where} in any item"
                context.warn("rule-patch-unmatched", message)


def _shared(context: Context, key: str) -> set[Any]:
    """Returns a set to which every process of a transform adds."""
    return context.mapped.setdefault(f"rules: {key}", set())


def _items(count: int) -> str:
    return f"{count} item{'' if count == 1 else 's'}"


class RuleSet:
    """All the rules of a restore, with a record of which ones have matched."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._usages = [
            RuleUsage(name, rule, _shared(context, f"{number} matched"), _shared(context, f"{number} edited"))
            for number, (name, rule) in enumerate(read_rules(context.spec.rules))
        ]
        self._index = RuleIndex([usage.rule.conditions for usage in self._usages])
        self._schema_of = cache(partial(schema_of, context=context))
        self._resources: set[str] = _shared(context, "resources")
        self._dependents = InheritedEdits(context, self._try)
        self._claims = RenamedClaims(context, self._try)
        self._claims.prepare(any(usage.rule.conditions.covers(kinds.CLAIMS) for usage in self._usages))

    def ignores(self, ref: Ref, saved: Obj) -> bool:
        resource = current(ref.resource)
        self._resources.update((resource, ref.resource))
        may_follow = resource in CONTROLLED or resource == kinds.CLAIMS or self._claims.are_renamed
        return not (may_follow or self._candidates(ref, resource, saved))

    def _candidates(self, ref: Ref, resource: str, obj: Obj) -> list[RuleUsage]:
        numbers = self._index.candidates(ref, resource, obj["metadata"].get("labels"))
        return [self._usages[number] for number in numbers]

    def apply(self, item: Item) -> None:
        self._resources.update((item.resource, item.ref.resource))
        name = item.metadata["name"]
        self._apply(item, self._candidates(item.ref, item.resource, item.body))
        self._claims.check_foreseen(item, name)
        self._dependents.follow(item)

    def _try(self, item: Item) -> None:
        """Leaves no trace in the report."""
        usages = self._candidates(item.ref, item.resource, item.body)
        self._apply(item, [RuleUsage(usage.name, usage.rule, set(), set()) for usage in usages])

    def _apply(self, item: Item, usages: list[RuleUsage]) -> None:
        before = self._claims.named_by(item)
        if matching := [usage for usage in usages if _matches(usage, item)]:
            self._patch(item, matching)
        self._claims.follow(item, before)

    def _patch(self, item: Item, matching: list[RuleUsage]) -> None:
        schema = self._schema_of(item.resource, item.body["apiVersion"], item.body["kind"])
        obj, growth = _working_copy(item), 0

        def charge(size: int) -> None:
            nonlocal growth
            if (growth := growth + size) > MAX_GROWTH:
                raise PatchError((), f"would grow by more than {MAX_GROWTH >> 20} MiB")

        for usage in matching:
            try:
                if (patched := _patched(obj, usage, schema, item.resource, charge)) is None:
                    usage.matched.remove(item.ref)
                else:
                    _keep_identity(obj := patched, item, usage.name)
            except PatchError as error:
                usage.effective.update(range(len(usage.rule.patches)))  # The failure says enough.
                item.fail("rule-failed", f"{usage.name}: {error}")
        item.body.clear()
        item.body.update(unmarked(obj))
        Notes(item.notes).rule_paths = sorted(marked_paths(obj))

    def report(self) -> None:
        for usage in self._usages:
            usage.report(self._context, self._resources)


def _matches(usage: RuleUsage, item: Item) -> bool:
    try:
        if holds := usage.rule.conditions.hold(item):
            usage.matched.add(item.ref)
    except PatchError as error:
        item.fail("rule-failed", f"{usage.name}: conditions.matches: {error}")
    return holds


def _working_copy(item: Item) -> Obj:
    """Returns a copy of the body, with the marks of an earlier transform's rules."""
    obj: Obj = copied(item.body)
    for path in Notes(item.notes).rule_paths:
        for location in locate(obj, UNKNOWN, path, wild=()):
            if location.exists:
                location.replace(marked(location.value))
    return obj


def _patched(obj: Obj, usage: RuleUsage, schema: Schema, resource: str, charge: Charge) -> Obj | None:
    """Returns a copy of `obj` after one rule, or None if a test failed."""
    rule = usage.rule
    if not rule.patches:
        return _merged(obj, rule, schema, resource)
    patched: Obj = copied(obj)
    for index, patch in enumerate(rule.patches):
        if patch.operation == "test" and not patch.passes(patched, schema):
            return None
        if patch.operation == "test" or patch.apply(patched, schema, charge):
            usage.effective.add(index)
    return patched


def _merged(obj: Obj, rule: Rule, schema: Schema, resource: str) -> Obj:
    is_compiled_in = is_built_in(resource) or resource.partition(".")[2] in _STRATEGIC_GROUPS
    if rule.strategic_patches and not is_compiled_in:
        raise PatchError(
            (), "is a custom resource, which takes no strategicPatches; use mergePatches or patches"
        )
    for patch in rule.merge_patches or rule.strategic_patches:
        data = marked(typed(patch.patch_data, schema, unmarked(obj), ()))
        obj = merge(obj, data) if rule.merge_patches else merge_strategically(obj, data, schema)
    return obj


def _keep_identity(obj: Obj, item: Item, rule_name: str) -> None:
    """Refuses a rule that moves an object or changes its kind. It may rename the object."""
    for steps in (("apiVersion",), ("metadata", "name")):
        if not (value := unmarked(dig(obj, *steps))) or not isinstance(value, str):
            raise PatchError(steps, "cannot be removed or left empty")
    if unmarked(obj.get("kind")) != item.body["kind"]:
        raise PatchError(("kind",), "cannot be changed")
    namespace, metadata = item.metadata.get("namespace"), obj["metadata"]
    if unmarked(metadata.get("namespace")) not in (namespace, None):
        item.warn(
            "rule-namespace-ignored", f"{rule_name} cannot change the namespace; use a namespace mapping"
        )
    obj["metadata"] = {**metadata, "namespace": namespace}
    if namespace is None:
        del obj["metadata"]["namespace"]
