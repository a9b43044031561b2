"""Compares a backup with a cluster, which is listed once for each resource that the backup covers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial
from threading import Event, Lock

from restow import kinds
from restow.backup.archive import Backup
from restow.backup.opening import Source, skim_backup
from restow.compare.backups import Pairing, Scope
from restow.compare.coverage import Coverage
from restow.compare.lookup import define_kinds
from restow.kinds.apis import Api
from restow.kinds.catalog import BUILT_IN, Catalog, current
from restow.kube.client import Client
from restow.kube.errors import Unknown, unless_closed
from restow.kube.reader import LISTS_AT_ONCE, Reader, across
from restow.model.comparison import NOT_COMPARED, Comparison
from restow.model.errors import RestowError, listing
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.model.secrets import SecretFilter
from restow.model.spec import Connection
from restow.run.hiding import learn_backups
from restow.run.plan.filters import namespace_of
from restow.util.cancellation import check_cancelled


def compare_with_cluster(
    source: Source, connection: Connection, scope: Scope, all_fields: bool, cancel: Event
) -> Comparison:
    """Returns what was added, removed and changed from a backup to a cluster."""
    with closing(Client(connection, cancel)) as client, skim_backup(source) as backup:
        return _compare(backup, Reader(client), scope, all_fields)


def _compare(backup: Backup, reader: Reader, scope: Scope, all_fields: bool) -> Comparison:
    backup.fit_to(reader.catalog)
    define_kinds(catalog := reader.catalog, backup)
    saved_namespaces = {namespace_of(ref) for ref in backup.entries} - {""}
    namespaces = {scope.spec.target_namespace(name) for name in saved_namespaces if scope.has_old(name)}
    with closing(Backup("live", f"the cluster of the context {reader.client.context}")) as live:
        lister = _Lister(reader, backup, live, namespaces)
        coverage = Coverage(backup, catalog)
        samples = _without_objects(backup, catalog, coverage, saved_namespaces)
        samples |= {resource: refs[0] for resource, refs in backup.by_resource.items()}
        resources = _resources_to_list(samples, catalog, scope, all_fields)
        lister.list_all(resources)
        to_source = {new: old for old, new in scope.spec.namespace_mapping.items()}

        def can_be_added(ref: Ref, obj: Obj) -> bool:
            source = ref._replace(namespace=to_source.get(ref.namespace, ref.namespace))
            is_listed = current(ref.resource) in resources and ref.resource != kinds.NAMESPACES
            return is_listed and coverage.covers(source, obj["metadata"].get("labels") or {})

        def can_be_removed(ref: Ref) -> bool:
            return ref.resource in resources and not lister.has_failed(ref)

        def learn(secrets: SecretFilter) -> None:
            learn_backups(secrets, backup, live)
            if kinds.SECRETS not in resources or lister.has_failed_anywhere(kinds.SECRETS):
                _learn_live_secrets(secrets, reader, namespaces)

        secrets = SecretFilter(learn)
        pairing = Pairing(backup, live, scope, catalog, all_fields=all_fields, live=True, secrets=secrets)
        found = pairing.run(can_be_removed, can_be_added)
    found.warnings += lister.warnings(found)
    claims = backup.by_resource.get(kinds.CLAIMS, ())
    if kinds.CLAIMS in resources and any(scope.has_old(ref.namespace) for ref in claims):
        found.warnings.append(Notice("volumes-not-compared", "the data in volumes was not compared"))
    return found


def _learn_live_secrets(secrets: SecretFilter, reader: Reader, namespaces: set[str]) -> None:
    """Teaches the filter the live Secrets, whose values no backup may have. Only a 403 is tolerated."""
    if api := reader.api(kinds.SECRETS):
        for _, fault in across(namespaces, lambda namespace: secrets.learn(reader.objects(api, namespace))):
            if fault and fault.status != 403:
                raise RestowError(f"cannot tell which values to hide: {fault}") from fault


def _without_objects(
    backup: Backup, catalog: Catalog, coverage: Coverage, saved_namespaces: set[str]
) -> dict[str, Ref]:
    """Returns a sample Ref for each namespaced resource that the backup asked for, but has none of."""
    known = {*map(current, BUILT_IN), *(crd.name for crd in backup.by_resource.get(kinds.CRDS, ()))}
    apis = filter(None, map(catalog.best, sorted(known - {*map(current, backup.by_resource)})))
    nameless = (
        Ref(api.resource, min(saved_namespaces), "")
        for api in apis
        if saved_namespaces and api.namespaced and api.creatable
    )
    return {ref.resource: ref for ref in nameless if coverage.is_known and coverage.has_resource(ref)}


def _resources_to_list(
    samples: dict[str, Ref], catalog: Catalog, scope: Scope, all_fields: bool
) -> dict[str, Ref]:
    """Returns the resources to list, each with a sample. Events and the like would all be ignored."""
    wanted = catalog.resource_filter(scope.spec.included_resources or ["*"])
    unwanted = catalog.resource_filter(scope.spec.excluded_resources)
    return {
        current(resource): first
        for resource, first in samples.items()
        if wanted(resource) and not unwanted(resource)
        if all_fields or current(resource) not in kinds.NEVER_RESTORED
        if namespace_of(first) or scope.cluster_scope
    }


class _Lister:
    """Puts the live objects into a backup of their own, so that they take no memory."""

    def __init__(self, reader: Reader, backup: Backup, live: Backup, namespaces: set[str]) -> None:
        self._reader, self._backup, self._live = reader, backup, live
        self._namespaces, self._lock = namespaces, Lock()
        self._faults: dict[tuple[str, str], str] = {}  # By resource and namespace, which is empty for all.
        self._terminating: set[Ref] = set()

    def list_all(self, resources: dict[str, Ref]) -> None:
        apis = [api for resource, sample in resources.items() if (api := self._api_of(resource, sample))]
        threads = ThreadPoolExecutor(min(self._reader.client.concurrency, LISTS_AT_ONCE))
        try:
            for done in [threads.submit(copy_context().run, self._list_resource, api) for api in apis]:
                done.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        if kinds.CRDS not in resources:
            self._fetch_schemas({api.resource for api in apis} - BUILT_IN)
        self._live.seal()

    def has_failed(self, ref: Ref) -> bool:
        return (ref.resource, "") in self._faults or (ref.resource, namespace_of(ref)) in self._faults

    def has_failed_anywhere(self, resource: str) -> bool:
        return any(failed == resource for failed, _ in self._faults)

    def warnings(self, found: Comparison) -> list[Notice]:
        by_resource: dict[str, list[tuple[str, str]]] = {}
        for (resource, namespace), why in sorted(self._faults.items()):
            by_resource.setdefault(resource, []).append((namespace, why))
        notices, saved = [], {*map(current, self._backup.by_resource)}
        if unseen := [resource for resource in by_resource if resource not in saved]:
            message = f"these could not be listed, and the backup has none of them: {listing(unseen)}"
            notices.append(Notice("additions-unseen", message))
        for resource, faults in by_resource.items():
            where = f" in {listing([name for name, _ in faults])}" if faults[0][0] else ""
            if resource in saved:
                notices.append(Notice(NOT_COMPARED, f"{resource}{where} were not compared: {faults[0][1]}"))
        if ending := [str(each.ref) for each in found.differences if each.ref in self._terminating]:
            message = f"these count as removed, though their deletion has not ended: {listing(ending)}"
            notices.append(Notice("terminating", message))
        return notices

    def _api_of(self, resource: str, sample: Ref) -> Api | None:
        """Returns the API to list, in the backup's own version if that is served, so the server converts."""
        obj = self._backup.find(sample)
        try:
            api = self._reader.api(resource)
        except Unknown as unknown:
            self._note(resource, "", unknown)
            return None
        return (obj and self._reader.catalog.served(obj["apiVersion"], obj["kind"])) or api

    def _list_resource(self, api: Api) -> None:
        is_by_namespace = api.namespaced or api.resource == kinds.NAMESPACES
        for namespace, fault in across(
            self._namespaces if is_by_namespace else [""], partial(self._list, api)
        ):
            check_cancelled()
            if fault:
                self._note(current(api.resource), namespace, fault)

    def _note(self, resource: str, namespace: str, fault: Unknown) -> None:
        if fault.status in (0, 401):
            raise RestowError(f"cannot read the cluster: {fault}") from fault
        self._faults[resource, namespace] = str(fault)

    def _list(self, api: Api, namespace: str) -> None:
        by_name = namespace and not api.namespaced  # A Namespace, for an account that may not list them.
        objects = [self._reader.get(api, "", namespace)] if by_name else self._reader.objects(api, namespace)
        for obj in filter(None, objects):
            check_cancelled()
            self._keep(api, obj)

    def _keep(self, api: Api, obj: Obj) -> None:
        ref = api.ref_of(obj)
        if (namespace := namespace_of(ref)) and namespace not in self._namespaces:
            return
        with self._lock:
            if "deletionTimestamp" in obj["metadata"] and not self._was_terminating(ref):
                self._terminating.add(ref._replace(resource=current(ref.resource)))
            else:
                self._live.add(ref, obj)

    def _was_terminating(self, ref: Ref) -> bool:
        return bool((saved := self._backup.find(ref)) and saved["metadata"].get("deletionTimestamp"))

    def _fetch_schemas(self, custom: set[str]) -> None:
        """Lists the cluster's CRDs for their defaults. If RBAC forbids that, the backup's CRDs are used."""
        if custom and (api := self._reader.api(kinds.CRDS)):
            with unless_closed():
                self._list(api, "")
