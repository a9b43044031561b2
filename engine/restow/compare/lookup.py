"""Finds objects in a backup by the names that kubectl takes, and one object in each backup of a store."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache

from restow import kinds
from restow.backup.layout import Folder
from restow.backup.opening import Source
from restow.backup.skimming import Skimmed, skim_backup
from restow.compare.backups import define_kinds, newest_catalog
from restow.compare.coverage import Coverage
from restow.compare.objects import Comparer, Side
from restow.kinds.apis import ALL_APIS
from restow.kinds.catalog import BUILT_IN, Catalog, current
from restow.model.comparison import History, Revision
from restow.model.errors import ItemError, RestowError, listing, suggestion
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.model.spec import RestoreSpec
from restow.plan.copies import duplicates
from restow.plan.filters import Filters
from restow.stores.catalog import BackupInfo
from restow.util.globs import glob_matcher

# What kubectl means by `all`.
_ALL = (*kinds.PAUSABLE, kinds.SERVICES, "horizontalpodautoscalers.autoscaling")


class Query:
    """Resources, names and a namespace, each of which may be a glob."""

    def __init__(self, resources: Sequence[str], names: Sequence[str], namespace: str) -> None:
        if not resources:
            raise RestowError("name a resource, such as deployments or cm,secrets")
        self.resources = [name for each in resources for name in (_ALL if each == "all" else [each])]
        try:
            glob_matcher(resources)
            self._has_name = glob_matcher(names or ["*"])
            self._has_namespace = glob_matcher([namespace or "*"])
        except ValueError as error:
            raise RestowError(str(error)) from None
        self._built_in = newest_catalog().resource_filter(self.resources)

    @contextmanager
    def run(self, source: Source) -> Iterator["Matches"]:
        resources, namespaces = set(), set()

        @cache
        def may_hold(folder: Folder) -> bool:
            """What a custom resource is called is known only once the CRDs have been read."""
            resources.add(folder.resource)
            namespaces.add(folder.namespace)
            is_wanted = folder.resource not in BUILT_IN or self._built_in(folder.resource)
            return is_wanted and self._is_in_namespace(folder.namespace)

        def wanted(folder: Folder, name: str) -> bool:
            return (may_hold(folder) and self._has_name(name)) or folder.resource == kinds.CRDS

        with skim_backup(source, wanted) as backup:
            define_kinds(catalog := newest_catalog(), backup)
            has_resource = catalog.resource_filter(self.resources)
            refs = [
                ref
                for resource in filter(has_resource, backup.by_resource)
                for ref in backup.by_resource[resource]
                if self._has_name(ref.name) and self._is_in_namespace(ref.namespace)
            ]
            twins = duplicates(refs, backup, catalog)
            refs = [ref for ref in refs if ref not in twins]
            yield Matches(backup, catalog, refs, resources, namespaces - {""})

    def _is_in_namespace(self, namespace: str) -> bool:
        return not namespace or self._has_namespace(namespace)  # As in kubectl, cluster scope is in all.


@dataclass
class Matches:
    backup: Skimmed
    catalog: Catalog
    refs: list[Ref]
    resources: set[str]  # All that the backup has, matched or not.
    namespaces: set[str]

    def unknown(self, patterns: Sequence[str]) -> str:
        """What to say of a resource that neither Kubernetes nor the backup has."""
        crds = (ref.name for ref in self.backup.by_resource.get(kinds.CRDS, ()))
        known = {*self.resources, *BUILT_IN, *crds}
        for pattern in patterns:
            if not any(map(self.catalog.resource_filter([pattern]), known)):
                names = [*(name.partition(".")[0] for name in known), *(api.kind.lower() for api in ALL_APIS)]
                return f"{self.backup.label} has no resource {pattern!r}{suggestion(pattern, names)}"
        return ""


def find_objects(
    source: Source, query: Query, namespace: str, spec: RestoreSpec, warn: Callable[[Notice], None]
) -> Iterator[tuple[Ref, Obj]]:
    with query.run(source) as found:
        backup = found.backup
        if fault := found.unknown(query.resources):
            raise RestowError(fault)
        for notice in backup.warnings:
            warn(notice)
        if namespace and not found.refs and not any(map(glob_matcher([namespace]), found.namespaces)):
            hint = suggestion(namespace, found.namespaces)
            warn(Notice("pattern-unmatched", f"the backup has nothing in a namespace {namespace!r}{hint}"))
        left_out = Filters(spec, backup, found.catalog).objections()
        for ref in (ref for ref in found.refs if ref not in left_out):
            try:
                yield ref, backup.load(ref)
            except ItemError as error:
                warn(Notice(error.reason, f"{ref}: {error}"))


@dataclass
class Sighting:
    """What was read from one backup of a store."""

    info: BackupInfo
    objects: dict[Ref, Obj | ItemError]
    coverage: Coverage | None = None
    fault: str = ""  # Why the backup could not be read.
    unknown: str = ""  # Why it cannot have such a resource.


def sight(info: BackupInfo, source: Callable[[], Source], query: Query) -> Sighting:
    try:
        with query.run(source()) as found:
            objects: dict[Ref, Obj | ItemError] = {}
            for ref in found.refs:
                identity = ref._replace(resource=current(ref.resource))
                try:
                    objects[identity] = found.backup.load(ref)
                except ItemError as error:
                    objects[identity] = error
            coverage = Coverage(found.backup, found.catalog)
            return Sighting(info, objects, coverage, unknown=found.unknown(query.resources))
    except RestowError as error:
        return Sighting(info, {}, fault=str(error))


def only_ref(sightings: list[Sighting], asked_for: str) -> Ref | None:
    refs = sorted({ref for each in sightings for ref in each.objects})
    if len(refs) > 1:
        raise RestowError(
            f"{asked_for} matches several objects. Name one, with its namespace and its resource's group: "
            f"{listing(list(map(str, refs)))}"
        )
    read = [each for each in sightings if not each.fault]
    if not refs and read and all(each.unknown for each in read):
        raise RestowError(read[-1].unknown)
    return next(iter(refs), None)


def history_of(ref: Ref, sightings: list[Sighting], all_fields: bool) -> History:
    """Each backup is compared with the last one before it that could tell."""
    with closing(Skimmed("", "")) as nothing:
        side = Side(nothing, catalog := newest_catalog())
    comparer = Comparer(side, side, catalog, all_fields=all_fields, all_objects=True)
    revisions: list[Revision] = []
    last: Obj | None = None
    for each in sightings:
        now, name, started = each.objects.get(ref), each.info.name, each.info.started
        labels: Obj = (last["metadata"].get("labels") if last else None) or {}
        if each.fault or isinstance(now, ItemError):
            revisions.append(Revision(name, started, "unreadable", message=each.fault or str(now)))
        elif not now and not last:
            revisions.append(Revision(name, started, "absent"))
        elif not now and each.coverage and not each.coverage.covers(ref, labels):
            revisions.append(
                Revision(name, started, "not-covered", message="the backup's filters leave it out")
            )
        else:
            if now and last:
                found = comparer.changed(ref, last, ref, now)
            else:
                found = comparer.added(ref, now) if now else comparer.removed(ref, last or {}, ref)
            doubt = not now and each.info.phase != "Completed"
            message = f"the backup's phase is {each.info.phase}, so it may only have missed it" * doubt
            revisions.append(Revision(name, started, found.change if found else "unchanged", found, message))
            last = now
    return History(ref, revisions)
