"""Finds each item's dependencies, and warns of bindings that are filtered out but refer to it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from functools import cache, cached_property

from restow import kinds
from restow.backup.archive import Backup
from restow.kinds.catalog import current
from restow.kinds.paths import dig, find
from restow.kinds.references import REFERENCES, Strength, references
from restow.model.notes import Notes
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.model.spec import RestoreSpec
from restow.plan.filters import Filters

_BINDINGS = (kinds.CLUSTER_ROLE_BINDINGS, kinds.ROLE_BINDINGS)

# Where each kind of autoscaler names its workload.
_SCALE_TARGETS = {
    "horizontalpodautoscalers.autoscaling": "scaleTargetRef",
    "verticalpodautoscalers.autoscaling.k8s.io": "targetRef",
    "scaledobjects.keda.sh": "scaleTargetRef",
}


def needed(
    selected: list[Ref], excluded: Collection[Ref], backup: Backup, filters: Filters, spec: RestoreSpec
) -> set[Ref]:
    """The excluded items that come along because selected ones need them, however indirectly."""
    found: set[Ref] = set()
    pending = list(selected) if excluded else []
    while pending:
        for ref, strength in _named_by(pending.pop(), backup, spec):
            wanted = strength != "dependency" and ref in excluded and ref not in found
            # Nothing can be restored without its namespace, so no filter holds that back.
            if wanted and (
                ref.resource == kinds.NAMESPACES or filters.admits_needed(ref, strength == "vital")
            ):
                found.add(ref)
                pending.append(ref)
    return found


def _named_by(ref: Ref, backup: Backup, spec: RestoreSpec) -> Iterator[tuple[Ref, Strength]]:
    resource = current(ref.resource)
    if resource in kinds.NEVER_RESTORED:
        return
    yield Ref(kinds.NAMESPACES, "", ref.namespace), "vital"
    yield Ref(kinds.CRDS, "", ref.resource), "vital"
    if resource in REFERENCES or resource in _BINDINGS:
        for named, row in references(resource, ref.namespace, backup.find(ref)):
            renames = spec.storage_class_mapping if named.resource == kinds.STORAGE_CLASSES else {}
            yield named._replace(name=renames.get(named.name, named.name)), row.strength


class Dependencies:
    """What `--with-dependencies` adds: what items name, and what points at them, if the target lacks it."""

    def __init__(
        self, backup: Backup, filters: Filters, spec: RestoreSpec, is_live: Callable[[Ref], object]
    ) -> None:
        self._backup, self._filters, self._spec, self._is_live = backup, filters, spec, is_live
        self.live: set[Ref] = set()  # The dependencies that the target has.
        self._in_namespace = cache(self._objects_in)

    def of(self, selected: Iterable[Ref], excluded: Container[Ref]) -> set[Ref]:
        found: set[Ref] = set()
        seen, pending = {*selected}, [*selected]
        while pending:
            for ref in self._related(pending.pop()):
                if ref in seen or ref not in excluded or not self._filters.admits_needed(ref, vital=True):
                    continue
                seen.add(ref)
                in_target = ref._replace(namespace=self._spec.target_namespace(ref.namespace))
                (self.live if self._is_live(in_target) else found).add(ref)
                if ref in found or ref.resource == kinds.SERVICE_ACCOUNTS:  # A live one may lack its roles.
                    pending.append(ref)
        return found

    def _related(self, ref: Ref) -> Iterator[Ref]:
        yield from (named for named, _ in _named_by(ref, self._backup, self._spec))
        yield from self._bindings.get(ref, ())
        data = Notes(self._backup.notes.get(ref, {})).volume_data
        if ref.resource == kinds.CLAIMS and data.get("method") == "files":  # Those come back through a Pod.
            yield Ref(kinds.PODS, ref.namespace, data.get("holder", ""))
        if (spec := kinds.POD_SPECS.get(current(ref.resource))) and (body := self._backup.find(ref)):
            labels: Obj = next(iter(find(body, f"{spec.removesuffix('spec')}metadata/labels")), {})
            yield from self._services(ref.namespace, labels)
            yield from self._autoscalers(ref, body["kind"])
            yield from self._claims_made_for(ref, body)

    def _services(self, namespace: str, labels: Obj) -> Iterator[Ref]:
        for ref, service in self._in_namespace(kinds.SERVICES, namespace):
            if (selector := dig(service, "spec", "selector")) and selector.items() <= labels.items():
                yield ref

    def _autoscalers(self, workload: Ref, kind: str) -> Iterator[Ref]:
        for resource, key in _SCALE_TARGETS.items():
            for ref, autoscaler in self._in_namespace(resource, workload.namespace):
                target = dig(autoscaler, "spec", key) or {}
                if (target.get("kind", "Deployment"), target.get("name")) == (kind, workload.name):
                    yield ref

    def _claims_made_for(self, workload: Ref, body: Obj) -> Iterator[Ref]:
        """A StatefulSet would otherwise make them again, empty."""
        for template in find(body, "spec/volumeClaimTemplates/*/metadata/name"):
            name = re.compile(rf"{re.escape(f'{template}-{workload.name}')}-\d+")
            claims = self._in_namespace(kinds.CLAIMS, workload.namespace)
            yield from (ref for ref, _ in claims if name.fullmatch(ref.name))

    def _objects_in(self, resource: str, namespace: str) -> list[tuple[Ref, Obj | None]]:
        refs = self._backup.by_resource.get(resource, ())
        return [(ref, self._backup.find(ref)) for ref in refs if ref.namespace == namespace]

    @cached_property
    def _bindings(self) -> dict[Ref, list[Ref]]:
        bindings = defaultdict(list)
        for account, binding in _grants(self._backup, ()):
            bindings[account].append(binding)
        return bindings


def bindings_left_behind(
    selected: set[Ref], backup: Backup, ignored: Container[Ref]
) -> Iterator[tuple[Ref, Notice]]:
    """Each restored account that a binding outside the restore names, with a warning of it."""
    has_accounts = not selected.isdisjoint(backup.by_resource.get(kinds.SERVICE_ACCOUNTS, ()))
    for account, binding in _grants(backup, selected) if has_accounts else ():
        if account in selected and binding not in ignored:
            message = f"{binding} grants rights to the ServiceAccount {account.namespace}/{account.name}"
            yield account, Notice("binding-left-behind", f"{message}, but is not restored")


def _grants(backup: Backup, but_for: Container[Ref]) -> Iterator[tuple[Ref, Ref]]:
    """Each ServiceAccount that a binding names, with that binding."""
    for binding in (ref for resource in _BINDINGS for ref in backup.by_resource.get(resource, ())):
        for subject in find(backup.find(binding), "subjects/*") if binding not in but_for else ():
            yield _account_of(subject, binding.namespace), binding


def _account_of(subject: object, default_namespace: str) -> Ref:
    kind, name = dig(subject, "kind"), str(dig(subject, "name"))
    if kind == "User" and name.startswith("system:serviceaccount:") and name.count(":") == 3:
        return Ref(kinds.SERVICE_ACCOUNTS, *name.split(":")[2:])
    resource = kinds.SERVICE_ACCOUNTS if kind == "ServiceAccount" else ""
    return Ref(resource, str(dig(subject, "namespace") or default_namespace), name)
