"""Follows one object through the backups of a store."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event

from restow.backup.archive import Backup
from restow.backup.opening import Source
from restow.compare.coverage import Coverage
from restow.compare.lookup import Query, check_only_filters, find_crd, newest_catalog
from restow.compare.objects import Comparer, Side
from restow.kinds.catalog import current
from restow.model.codes import refuse_bad_requests
from restow.model.comparison import ObjectHistory, Revision
from restow.model.errors import ItemError, RestowError, listing, suggestion
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.model.secrets import SecretFilter
from restow.model.spec import RestoreSpec
from restow.run.hiding import learn_backups
from restow.stores.catalog import BackupInfo
from restow.util.cancellation import cancellable
from restow.velero.restore import label_value

BACKUPS_AT_ONCE = 4


@dataclass
class _BackupReading:
    """What was read from one backup of a store."""

    info: BackupInfo
    objects: dict[Ref, Obj | ItemError]
    selected: set[Ref] = field(default_factory=set)  # Those of the objects that the filters select.
    coverage: Coverage | None = None
    crds: dict[str, Obj | None] = field(default_factory=dict)  # Of the objects, by resource.
    fault: str = ""  # Why the backup could not be read.
    unknown: str = ""  # Why it cannot have such a resource.
    other_names: list[str] = field(default_factory=list)  # As `Matches` has them.
    misspellings: list[Notice] = field(default_factory=list)  # In the filters, if it has a match.


def object_history(
    backups: Sequence[BackupInfo],
    source_of: Callable[[str], Source],
    asked_for: Ref,
    filters: RestoreSpec,
    all_fields: bool,
    on_progress: Callable[[int, int], None],
) -> ObjectHistory:
    """Returns what each of these backups says of the one object that `asked_for` and the filters select."""
    check_only_filters(filters)
    resource, namespace, name = asked_for
    query, secrets, stop = Query([resource], [name], namespace), SecretFilter(), Event()
    with ThreadPoolExecutor(BACKUPS_AT_ONCE) as threads:
        try:
            jobs = [threads.submit(_read, info, source_of, query, filters, secrets, stop) for info in backups]
            on_progress(0, len(jobs))
            for done, _ in enumerate(as_completed(jobs), 1):
                on_progress(done, len(jobs))
        finally:  # After Ctrl-C, no thread reads on.
            stop.set()
            threads.shutdown(cancel_futures=True)
    readings = [job.result() for job in jobs]
    # Names come and go, so a typo is a name that is wrong in every backup that has the object.
    typos = [each.misspellings for each in readings if each.objects] or [[]]
    refuse_bad_requests((typo for typo in typos[0] if all(typo in other for other in typos)), filters.allow)
    return _history_of(_only_ref(readings, f"{resource}/{name}") or asked_for, readings, secrets, all_fields)


def oldest_first(newest_first: Sequence[BackupInfo], schedule: str, store: str) -> list[BackupInfo]:
    """Returns the backups of a schedule, or all if it is empty. Raises RestowError if there are none."""
    names = schedule, label_value(schedule)
    if not (own := [info for info in reversed(newest_first) if not schedule or info.schedule in names]):
        which = f" of a schedule {schedule!r}" if schedule else ""
        hint = suggestion(schedule, {info.schedule for info in newest_first} - {""})
        raise RestowError(f"{store} has no backups{which}{hint}")
    return own


def _read(
    info: BackupInfo,
    source_of: Callable[[str], Source],
    query: Query,
    filters: RestoreSpec,
    secrets: SecretFilter,
    stop: Event,
) -> _BackupReading:
    """Reads the matching objects of one backup. If there are any, `secrets` learns the backup's Secrets."""
    try:
        with cancellable(stop), query.run(source_of(info.name)) as found:
            objects: dict[Ref, Obj | ItemError] = {}
            for ref in found.refs:
                try:
                    objects[_identity(ref)] = found.backup.load(ref)
                except ItemError as error:
                    objects[_identity(ref)] = error
            if objects:
                learn_backups(secrets, found.backup)
            selected = {*map(_identity, found.selected(filters))}
            coverage = Coverage(found.backup, found.catalog)
            crds = {name: find_crd(found.backup, name) for name in {ref.resource for ref in objects}}
            unknown, typos = found.unknown(query.resources), found.misspellings(filters) if objects else []
            return _BackupReading(
                info,
                objects,
                selected,
                coverage,
                crds,
                unknown=unknown,
                other_names=found.other_names,
                misspellings=typos,
            )
    except RestowError as error:
        return _BackupReading(info, {}, fault=str(error))


def _identity(ref: Ref) -> Ref:
    return ref._replace(resource=current(ref.resource))


def _only_ref(readings: list[_BackupReading], asked_for: str) -> Ref | None:
    """Returns the one object that the filters select in any backup, so one that lost a label counts."""
    refs = sorted({ref for each in readings for ref in each.selected})
    if not refs and any(each.objects for each in readings):
        raise RestowError(f"the store has {asked_for}, but the filters leave it out of every backup")
    if len(refs) > 1:
        raise RestowError(
            f"{asked_for} matches several objects. Name one, with its namespace and its resource's group: "
            f"{listing(list(map(str, refs)))}"
        )
    read = [each for each in readings if not each.fault]
    if not refs and read and all(each.unknown for each in read):
        raise RestowError(read[-1].unknown)
    return next(iter(refs), None)


def _history_of(
    ref: Ref, readings: list[_BackupReading], secrets: SecretFilter, all_fields: bool
) -> ObjectHistory:
    """Compares the object in each backup with that in the last earlier backup that covered it."""
    with closing(Backup("", "")) as nothing:
        side = Side(nothing, catalog := newest_catalog())
    revisions: list[Revision] = []
    last: Obj | None = None
    for each in readings:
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
            comparer = Comparer(
                side, side, catalog, each.crds.get, secrets, all_fields=all_fields, all_objects=True
            )
            revisions.append(_compared(comparer, each.info, ref, last, now))
            last = now
    is_unknown = not any(each.has_object for each in revisions)
    hints = (suggestion(ref.name, each.other_names) for each in reversed(readings) if is_unknown)
    return ObjectHistory(ref, revisions, next(filter(None, hints), ""))


def _compared(comparer: Comparer, info: BackupInfo, ref: Ref, last: Obj | None, now: Obj | None) -> Revision:
    if now and last:
        found = comparer.changed(ref, last, ref, now)
    else:
        found = comparer.added(ref, now) if now else comparer.removed(ref, last or {}, ref)
    is_in_doubt = not now and info.phase != "Completed"
    message = f"the backup's phase is {info.phase}, so it may only have missed it" if is_in_doubt else ""
    return Revision(info.name, info.started, found.change if found else "unchanged", found, message)
