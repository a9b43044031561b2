"""Finds objects in a backup by the names that kubectl takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from restow import kinds
from restow.backup.archive import Backup
from restow.backup.layout import ItemFolder
from restow.backup.opening import Source, skim_backup
from restow.kinds import CRDS, SUCCESSORS
from restow.kinds.apis import ALL_APIS, LATEST, builtin_apis
from restow.kinds.catalog import BUILT_IN, Catalog, apis_defined_by
from restow.model.codes import refuse_bad_requests
from restow.model.errors import ItemError, RestowError, listing, suggestion
from restow.model.filter_policies import POLICY_FIELDS
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.model.spec import RestoreSpec
from restow.run.hiding import can_hold_secrets, filter_of
from restow.run.plan.copies import duplicates
from restow.run.plan.filters import Filters
from restow.run.plan.spelling import Spelling
from restow.util.globs import glob_matcher

# What kubectl means by `all`.
_ALL = (*kinds.PAUSABLE, kinds.SERVICES, "horizontalpodautoscalers.autoscaling")
SECRET_HIDDEN = "secret-hidden"
FILTERS = {
    *(f"{way}_{what}" for way in ("included", "excluded") for what in ("namespaces", "resources", "names")),
    *("include_cluster_resources", "label_selector", "or_label_selectors"),
    *POLICY_FIELDS,
}


def has_filters(spec: RestoreSpec) -> bool:
    return bool(spec.model_dump(include=FILTERS, exclude_defaults=True))


def check_only_filters(spec: RestoreSpec, *also: str) -> None:
    """Refuses any option that is not a filter, since an ignored one would seem to have been applied."""
    if others := spec.model_dump(exclude={*FILTERS, "allow", *also}, exclude_defaults=True, by_alias=True):
        raise RestowError(f"{', '.join(others)}: only a restore takes that. Give filters alone")


def newest_catalog(*backups: Backup) -> Catalog:
    """Returns a catalog with one version of each built-in kind, and with the kinds of the backups' CRDs."""
    newest = {api.resource: api for api in reversed(builtin_apis(LATEST))}
    gone = {api.resource: api for api in reversed(ALL_APIS) if api.resource in SUCCESSORS.values()}
    define_kinds(catalog := Catalog((gone | newest).values(), LATEST), *backups)
    return catalog


def define_kinds(catalog: Catalog, *backups: Backup) -> None:
    for backup in backups:
        for crd in backup.by_resource.get(CRDS, []):
            catalog.define(apis_defined_by(backup.find(crd) or {}))


def find_crd(backup: Backup, resource: str) -> Obj | None:
    return backup.find(Ref(CRDS, "", resource))


class Query:
    """Resources, names and a namespace, each of which may be a glob."""

    def __init__(self, resources: Sequence[str], names: Sequence[str], namespace: str) -> None:
        self.namespace, self.names = namespace, names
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

        def wanted(folder: ItemFolder) -> bool:
            """Keeps the matches, and all custom resources, whose names only the CRDs will tell."""
            resources.add(folder.resource)
            namespaces.add(folder.namespace)
            is_wanted = self._built_in(folder.resource) and self._is_in_namespace(folder.namespace)
            return is_wanted or can_hold_secrets(folder.resource) or folder.resource == CRDS

        with skim_backup(source, wanted) as backup:
            catalog = newest_catalog(backup)
            has_resource = catalog.resource_filter(self.resources)
            candidates = [
                ref
                for resource in filter(has_resource, backup.by_resource)
                for ref in backup.by_resource[resource]
                if self._is_in_namespace(ref.namespace)
            ]
            refs = [ref for ref in candidates if self._has_name(ref.name)]
            twins = duplicates({*refs}, backup, catalog)
            refs = [ref for ref in refs if ref not in twins]
            namespaces.update(ref.namespace for ref in backup.entries)
            others = [] if refs else [ref.name for ref in candidates]
            yield Matches(backup, catalog, refs, {*resources, *backup.by_resource}, namespaces - {""}, others)

    def _is_in_namespace(self, namespace: str) -> bool:
        return not namespace or self._has_namespace(namespace)  # As in kubectl, cluster scope is in all.


@dataclass
class Matches:
    backup: Backup
    catalog: Catalog
    refs: list[Ref]
    resources: set[str]  # All that the backup has, matched or not.
    namespaces: set[str]
    other_names: list[str]  # If nothing matches, the names that may have been meant.

    def selected(self, spec: RestoreSpec) -> list[Ref]:
        """Returns those of `refs` that the spec's filters select too."""
        left_out = Filters(spec, self.backup, self.catalog).objections() if has_filters(spec) else {}
        return [ref for ref in self.refs if ref not in left_out]

    def misspellings(self, spec: RestoreSpec) -> list[Notice]:
        return Spelling(
            self.catalog, self.backup, namespaces=self.namespaces, resources=self.resources
        ).check(spec)

    def unknown(self, patterns: Sequence[str]) -> str:
        """Returns the error for a resource that neither Kubernetes nor the backup has, if there is one."""
        crds = (ref.name for ref in self.backup.by_resource.get(CRDS, ()))
        known = {*self.resources, *BUILT_IN, *crds}
        for pattern in patterns:
            if not any(map(self.catalog.resource_filter([pattern]), known)):
                names = [*(name.partition(".")[0] for name in known), *(api.kind.lower() for api in ALL_APIS)]
                return f"{self.backup.label} has no resource {pattern!r}{suggestion(pattern, names)}"
        return ""


def find_objects(
    source: Source, query: Query, spec: RestoreSpec, warn: Callable[[Notice], None], show_secrets: bool
) -> Iterator[Obj]:
    """Yields the objects that the query and the filters in `spec` select, with Secrets' values hidden."""
    check_only_filters(spec)
    namespace = query.namespace
    with query.run(source) as found:
        backup = found.backup
        if fault := found.unknown(query.resources):
            raise RestowError(fault)
        refuse_bad_requests(found.misspellings(spec), spec.allow)
        for notice in backup.warnings:
            warn(notice)
        if namespace and not found.refs and not any(map(glob_matcher([namespace]), found.namespaces)):
            hint = suggestion(namespace, found.namespaces)
            warn(Notice("pattern-unmatched", f"the backup has nothing in a namespace {namespace!r}{hint}"))
        if query.names and (hint := suggestion(query.names[0], found.other_names)):
            warn(Notice("pattern-unmatched", f"nothing has that name{hint}"))
        secrets, altered = filter_of(backup), []
        for ref in found.selected(spec):
            try:
                obj = backup.load(ref)
            except ItemError as error:
                warn(Notice(error.reason, f"{ref}: {error}"))
                continue
            shown = obj if show_secrets else secrets.object(obj, ref.resource == kinds.SECRETS)
            if shown != obj and ref.resource != kinds.SECRETS:
                altered.append(str(ref))
            yield shown
        if altered:
            message = f"the values of Secrets are hidden in {listing(altered)}. --show-secrets shows them"
            warn(Notice(SECRET_HIDDEN, message))
