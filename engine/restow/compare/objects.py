"""Compares two versions of one object.

Each is brought into two forms. The `shown` one is the object without its status and the server's metadata.
The `normalized` one has also been through a restore's clean-up, and has its defaults. Those say where the
two differ, and the shown forms give the values, so that a patch applies to the object as the backup has it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import jsonpatch

from restow import kinds
from restow.backup.archive import Backup
from restow.compare import ignored
from restow.compare.normalizing import make_convertible, respell
from restow.kinds.catalog import BUILT_IN, Catalog, current
from restow.kinds.defaults import builtin_schema, fill_defaults
from restow.kinds.paths import dig
from restow.model.comparison import ChangeType, Difference
from restow.model.errors import ItemError, ItemSkipped
from restow.model.objects import Obj, Ref, dumps, loads
from restow.model.secrets import SecretFilter
from restow.model.spec import RestoreSpec
from restow.run.context import RunContext
from restow.run.pipeline import make_item
from restow.run.registry import prepared_pipeline
from restow.sdk import Item, Role
from restow.targets.offline import NullTarget
from restow.util.line_diff import Matcher

# jsonpatch has no parameter for how it pairs the elements of lists. Its patches stay the same.
vars(jsonpatch)["SequenceMatcher"] = Matcher

# The actions of a restore that a comparison runs. The others guard a target, or act on it.
Roles = frozenset[Role]
_CONVERT, _MAP, _CLEAN = Roles({Role.CONVERT}), Roles({Role.MAP}), Roles({Role.SKIP, Role.CLEAN})
# Why they skip an object that no cluster makes for itself. A cluster that lacks one has lost nothing that a
# restore could give it.
_NEVER_BROUGHT_BACK = {"completed", "job-failed", "api-removed", "provisioned-anew"}
_DEFAULT_RBAC = tuple(
    Ref(f"{resource}.rbac.authorization.k8s.io", "", name)
    for resource in ("clusterroles", "clusterrolebindings")
    for name in ("cluster-admin", "system:basic-user")
)
# Each cluster makes these once, so their UIDs tell two clusters apart.
_LANDMARKS = (Ref(kinds.NAMESPACES, "", "kube-system"), *_DEFAULT_RBAC)

_SERVER_METADATA = frozenset(kinds.SERVER_METADATA)
_ABSENT: Any = object()


@dataclass
class _Forms:
    stored: Obj
    shown: Obj
    normalized: Obj
    skips: set[str] = field(default_factory=set)  # The reasons for which a restore would leave it out.


class Side:
    """The objects of one backup or cluster, and the actions that are run on them."""

    def __init__(self, backup: Backup, catalog: Catalog, spec: RestoreSpec | None = None) -> None:
        """Takes the mappings and the profiles from `spec`."""
        self.backup, target = backup, NullTarget(catalog.version)
        target.catalog = catalog
        self._spec = (spec or RestoreSpec()).model_copy(update={"preserve_node_ports": True})
        self.context = RunContext.without_plan(self._spec, target, backup)
        pipeline = prepared_pipeline(self.context, *_CONVERT, *_MAP, *_CLEAN)
        self._pipeline = cache(lambda roles: pipeline.only(*roles))

    def forms(self, ref: Ref, obj: Obj, early: Roles, late: Roles) -> _Forms:
        """Returns both forms. The `early` actions change both, and the `late` ones the normalized one."""
        item = make_item(ref, partial(loads, dumps(obj)))
        if early >= _CONVERT:
            make_convertible(item.body)
        skips = self._run(item, early)
        if ref.namespace and early >= _MAP:
            item.metadata["namespace"] = self._spec.target_namespace(ref.namespace)
        shown = loads(dumps(item.body))
        return _Forms(obj, shown, item.body, skips | self._run(item, late))

    def uid_of(self, ref: Ref) -> Any:
        return dig(self.backup.find(ref), "metadata", "uid")

    def _run(self, item: Item, roles: Roles) -> set[str]:
        """Runs the actions, and returns their reasons to skip. A failure only leaves more to differ."""
        endings = self._pipeline(roles).run(item, past=(ItemSkipped, ItemError))
        return {each.reason for each in endings if isinstance(each, ItemSkipped)}


@dataclass
class Comparer:
    old: Side
    new: Side
    catalog: Catalog
    crd_of: Callable[[str], Obj | None]  # By resource, for its defaults.
    secrets: SecretFilter
    moved: bool = False  # The old side has a namespace mapping.
    mapped: bool = False  # It has another mapping, so an object that is the same on both sides may differ.
    live: bool = False  # The new side is a cluster.
    all_fields: bool = False
    all_objects: bool = False  # Also those that controllers make.

    def added(self, ref: Ref, obj: Obj) -> Difference | None:
        forms = self.new.forms(ref, obj, frozenset(), _CLEAN)
        one_sided = (ignored.appears_by_itself, ignored.is_velero_snapshot)
        if self._is_made(ref, forms) or (
            not self.all_objects and any(f(ref.resource, obj) for f in one_sided)
        ):
            return None
        return self._difference(ref, "added", None, obj if self.all_fields else forms.shown)

    def removed(self, ref: Ref, obj: Obj, place: Ref) -> Difference | None:
        """`place` is where the object would be on the new side."""
        forms = self.old.forms(ref, obj, _MAP, _CLEAN | _CONVERT if self.live else _CLEAN)
        stays_behind = self.live and forms.skips & _NEVER_BROUGHT_BACK and not self._is_claimed(obj)
        is_no_loss = stays_behind or ignored.is_velero_snapshot(ref.resource, obj)
        is_no_loss = is_no_loss or (ignored.is_default_rbac(ref.resource, obj) and self._left_out_defaults)
        if self._is_made(ref, forms) or (is_no_loss and not self.all_objects):
            return None
        return self._difference(place, "removed", _whole(forms) if self.all_fields else forms.shown, None)

    def changed(self, old_ref: Ref, old: Obj, new_ref: Ref, new: Obj) -> Difference | None:
        if not (self.all_fields or self.mapped) and _same(*(_unlabelled(_content(o)) for o in (old, new))):
            return None
        found = self._changed(old_ref, old, new_ref, new, _MAP)
        # An object that a clone shares with its original may still point at the original.
        if found and self.moved and old_ref[1:] == new_ref[1:]:
            return self._changed(old_ref, old, new_ref, new, frozenset()) and found
        return found

    def _changed(self, old_ref: Ref, old: Obj, ref: Ref, new: Obj, mapping: Roles) -> Difference | None:
        pair, nothing = ignored.Pair(old, new), Roles()
        if self.all_fields:
            old = _whole(self.old.forms(old_ref, old, mapping, nothing))
            return None if _same(old, new) else self._difference(ref, "changed", old, new)
        moved = old["apiVersion"] != new["apiVersion"]
        # Within one version a conversion repairs what a server would refuse, as the restore did.
        repaired = pair.recreated and self.catalog.served(new["apiVersion"], new["kind"])
        early, late = _CONVERT if moved else nothing, _CLEAN | _CONVERT if repaired and not moved else _CLEAN
        before = self.old.forms(old_ref, old, early | mapping, late)
        after = self.new.forms(ref, new, early, late)
        # If only one is made, the object has changed hands. No release changes whom a default binding names.
        is_default_binding = "roleRef" in old and ignored.is_default_rbac(ref.resource, old)
        if self._is_made(old_ref, before) and self._is_made(ref, after) and not is_default_binding:
            return None
        normalized = self._normalized(current(ref.resource), before, after, pair)
        if _same(*normalized) or _same(before.shown, now := _carry(before.shown, after.shown, *normalized)):
            return None
        if not moved:
            return self._difference(ref, "changed", before.shown, now)
        unconverted = self.old.forms(old_ref, old, mapping, nothing).shown
        goal = _content(new)
        if after.shown["apiVersion"] == new["apiVersion"]:
            goal = _carry(now, goal, after.shown, goal)  # Without what the conversion repaired on the way.
        goal = goal | {"apiVersion": new["apiVersion"]}
        return self._difference(ref, "changed", before.shown, now, (unconverted, goal))

    def _difference(
        self,
        ref: Ref,
        change: ChangeType,
        old: Obj | None,
        new: Obj | None,
        ends: tuple[Obj, Obj] | None = None,
    ) -> Difference:
        """`ends` are what the patch leads from and to, where those are not `old` and `new`."""
        hidden = partial(self.secrets.pair, is_secret=ref.resource == kinds.SECRETS)
        old, new = hidden(old, new)
        start, end = hidden(*ends) if ends else (old, new)
        # Without moves, which are harder to read and would join a Secret's keys by their one placeholder.
        patch = (
            jsonpatch.JsonPatch.from_diff(*_trimmed(start, end), optimization=False).patch
            if change == "changed"
            else ()
        )
        return Difference(current(ref.resource), *ref[1:], change, tuple(patch), dumps(old), dumps(new))

    def _is_made(self, ref: Ref, forms: _Forms) -> bool:
        """Whether the cluster or one of its controllers makes the object, and looks after it."""
        if self.all_objects:
            return False
        if ignored.is_default_rbac(ref.resource, forms.stored):  # Another release has other defaults.
            return self._spans_clusters and ignored.is_stock(forms.stored)
        return bool(forms.skips - _NEVER_BROUGHT_BACK) or ignored.is_stamped_out(ref.resource, forms.stored)

    @cached_property
    def _spans_clusters(self) -> bool:
        pairs = [(self.old.uid_of(ref), self.new.uid_of(ref)) for ref in _LANDMARKS]
        return {old == new for old, new in pairs if old and new} == {False}

    @cached_property
    def _left_out_defaults(self) -> bool:
        """Tells whether the new side is a backup without the default RBAC, as a transform writes it."""
        return not self.live and not any(ref in self.new.backup.entries for ref in _DEFAULT_RBAC)

    def _is_claimed(self, volume: Obj) -> bool:
        """Whether the very claim that a PV had is still there. If that PV has gone, so has its data."""
        namespace, name, uid = (dig(volume, "spec", "claimRef", key) for key in ("namespace", "name", "uid"))
        return bool(uid) and self.new.uid_of(Ref(kinds.CLAIMS, str(namespace), str(name))) == uid

    def _normalized(
        self, resource: str, before: _Forms, after: _Forms, pair: ignored.Pair
    ) -> tuple[Obj, Obj]:
        drop_rules = self.new.context.profiles.of(resource).drop
        without_assigned = partial(ignored.without_assigned, resource, pair, drop_rules)
        for forms in before, after:
            respell(forms.normalized, resource in BUILT_IN)
        old, new = without_assigned(before.normalized, after.normalized)
        if _same_shape(old, new):  # No default can make up for what differs.
            return old, new
        old, new = (self._with_defaults(resource, each) for each in (old, new))
        return without_assigned(old, new)  # Again, for what stands below a default.

    def _with_defaults(self, resource: str, obj: Obj) -> Obj:
        if resource in BUILT_IN:
            filled: Obj = ignored.without_empty(obj, lists=True)
            fill_defaults(filled, builtin_schema(resource))
        else:  # Its nulls go afterwards, since a nullable field gets no default.
            fill_defaults(obj, kinds.schema_in(self.crd_of(resource), obj["apiVersion"]))
            filled = ignored.without_empty(obj, lists=False) if self.live else obj
        return filled


def _content(obj: Obj) -> Obj:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVER_METADATA}
    content = obj | {"metadata": metadata}
    content.pop("status", None)
    return content


def _unlabelled(content: Obj) -> Obj:
    """Most objects differ in no more than the labels of a restore, and then need none of the actions."""
    labels = content["metadata"]["labels"] = dict(content["metadata"].get("labels") or ())
    labels[kinds.BACKUP_LABEL] = labels[kinds.RESTORE_LABEL] = ""
    return content


def _whole(forms: _Forms) -> Obj:
    metadata = forms.stored["metadata"]
    held = {key: metadata[key] for key in kinds.SERVER_METADATA if key in metadata}
    return {**forms.stored, **forms.shown, "metadata": held | forms.shown["metadata"]}


def _same(one: Any, other: Any) -> bool:
    """To Python, 1 and true are equal."""
    return bool(one == other) and (one is other or dumps(one, sort_keys=True) == dumps(other, sort_keys=True))


def _same_shape(one: Any, other: Any) -> bool:
    """Whether they differ in plain values alone. A null that one has and the other lacks is not such."""
    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same_shape(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same_shape, one, other))
    return isinstance(one, str | int | float) and isinstance(other, str | int | float)


def _carry(old: Any, new: Any, old_normalized: Any, new_normalized: Any) -> Any:
    """Returns `old`, with the values of `new` wherever their normalized forms differ."""
    if _same(old_normalized, new_normalized):
        return old
    values = old, new, old_normalized, new_normalized
    if all(isinstance(value, list) for value in values) and len({*map(len, values)}) == 1:
        return list(map(_carry, *values))
    if not all(isinstance(value, dict) or value is _ABSENT for value in values):
        return new
    maps: list[Obj] = [{} if value is _ABSENT else value for value in values]
    carried = ((key, _carry(*(each.get(key, _ABSENT) for each in maps))) for key in maps[0] | maps[1])
    merged = {key: value for key, value in carried if value is not _ABSENT}
    return merged if merged or new is not _ABSENT else _ABSENT


def _trimmed(old: Any, new: Any) -> tuple[Any, Any]:
    """Both without the keys in which they agree. The patch is the same, and takes far less time to find."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old, new
    old, new = dict(old), dict(new)
    for key in old.keys() & new.keys():
        if _same(old[key], new[key]):
            del old[key], new[key]
        else:
            old[key], new[key] = _trimmed(old[key], new[key])
    return old, new
