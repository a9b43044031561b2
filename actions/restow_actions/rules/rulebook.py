"""The rules of one restore, applied to one item at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from restow.sdk import Context, Item, Obj
from restow.sdk.paths import dig
from restow_actions.rules.drafts import PatchError, copied, marked, marks, unmarked
from restow_actions.rules.files import Rule, read_rules
from restow_actions.rules.merging import merge, merge_strategically
from restow_actions.rules.places import locate
from restow_actions.rules.schema import UNKNOWN, Field, is_built_in, schema_of
from restow_actions.rules.tally import Tally
from restow_actions.rules.values import typed

# Velero has these custom resources compiled in, so its strategic patches work on them.
_STRATEGIC_GROUPS = ("velero.io", "snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io")


class Rulebook:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._tallies = [Tally(name, rule) for name, rule in read_rules(context.spec.rules)]
        self._schema_of = cache(partial(schema_of, context=context))
        self._resources: set[str] = set()

    def apply(self, item: Item) -> None:
        self._resources.update((item.resource, item.ref.resource))
        if not (matching := [tally for tally in self._tallies if _matches(tally, item)]):
            return
        schema = self._schema_of(item.resource, item.body["apiVersion"], item.body["kind"])
        draft = _draft_of(item)
        for tally in matching:
            with _failing(item, tally):
                patched = _patched(draft, tally, schema, item.resource)
                if patched is None:
                    tally.matched.remove(item.ref)
                else:
                    _keep_identity(patched, item, tally.name)
                    draft = patched
        item.body.clear()
        item.body.update(unmarked(draft))
        item.notes.pop("ruled", None)
        if ruled := sorted(marks(draft)):
            item.notes["ruled"] = ruled

    def report(self) -> None:
        for tally in self._tallies:
            tally.report(self._context, self._resources)


@contextmanager
def _failing(item: Item, tally: Tally) -> Iterator[None]:
    try:
        yield
    except PatchError as error:
        tally.fruitful.update(range(len(tally.rule.patches)))  # The failure says enough.
        item.fail("rule-failed", f"{tally.name}: {error}")


def _matches(tally: Tally, item: Item) -> bool:
    try:
        holds = tally.rule.conditions.hold(item)
    except PatchError as error:
        item.fail("rule-failed", f"{tally.name}: conditions.matches: {error}")
    if holds:
        tally.matched.add(item.ref)
    return holds


def _draft_of(item: Item) -> Obj:
    """A copy of the body, with the marks of the rules of an earlier transform."""
    draft: Obj = copied(item.body)
    for path in item.notes.get("ruled", ()):
        for place in locate(draft, UNKNOWN, path, wild=()):
            if place.exists:
                place.replace(marked(place.value))
    return draft


def _patched(draft: Obj, tally: Tally, schema: Field, resource: str) -> Obj | None:
    """`draft` after one rule, or None if a test failed. `draft` itself stays as it is."""
    rule = tally.rule
    if not rule.patches:
        return _merged(draft, rule, schema, resource)
    patched: Obj = copied(draft)
    for index, patch in enumerate(rule.patches):
        if patch.operation == "test" and not patch.passes(patched, schema):
            return None
        if patch.operation == "test" or patch.apply(patched, schema):
            tally.fruitful.add(index)
    return patched


def _merged(draft: Obj, rule: Rule, schema: Field, resource: str) -> Obj:
    if rule.strategic_patches and not (
        is_built_in(resource) or resource.partition(".")[2] in _STRATEGIC_GROUPS
    ):
        raise PatchError(
            (), "is a custom resource, which takes no strategicPatches; use mergePatches or patches"
        )
    for patch in rule.merge_patches or rule.strategic_patches:
        data = marked(typed(patch.patch_data, schema, unmarked(draft), ()))
        draft = merge(draft, data) if rule.merge_patches else merge_strategically(draft, data, schema)
    return draft


def _keep_identity(draft: Obj, item: Item, rule_name: str) -> None:
    """A rule may rename an object, but neither move it nor make it something else."""
    for steps in (("apiVersion",), ("metadata", "name")):
        if not (value := unmarked(dig(draft, *steps))) or not isinstance(value, str):
            raise PatchError(steps, "cannot be removed or left empty")
    if unmarked(draft.get("kind")) != item.body["kind"]:
        raise PatchError(("kind",), "cannot be changed")
    namespace, metadata = item.metadata.get("namespace"), draft["metadata"]
    if unmarked(metadata.get("namespace")) not in (namespace, None):
        item.warn(
            "rule-namespace-ignored", f"{rule_name} cannot change the namespace; use a namespace mapping"
        )
    draft["metadata"] = {**metadata, "namespace": namespace}
    if namespace is None:
        del draft["metadata"]["namespace"]
