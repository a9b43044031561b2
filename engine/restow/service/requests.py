"""Checks a request to start a restore, and settles what it leaves open."""

from grpc import StatusCode

from restow.api.items import ItemTransformer
from restow.model.documents import validate
from restow.model.errors import RestowError
from restow.model.objects import loads
from restow.model.spec import RestoreSpec
from restow.service import messages
from restow.service.errors import ServiceError
from restow.service.places import Places, visiting
from restow.service.state import Record
from restow.stores.catalog import checked_name
from restow.v1 import restow_pb2 as pb

MAX_OWNER = 1_000  # A page of restores must fit in one message.


def settled(given: pb.StartRestoreRequest, places: Places) -> pb.StartRestoreRequest:
    """The request with its defaults filled in and its spec spelt one way, as it is stored and compared."""
    if not given.name:
        raise RestowError("give the restore a name")
    if not (given.backup or given.schedule):
        raise RestowError("name a backup or a schedule")
    if given.allow_partially_failed and not given.schedule:
        raise RestowError("allowing a partially failed backup needs a schedule")
    if given.max_age.ToNanoseconds() < 0:
        raise RestowError("the maximum age cannot be negative")
    if len(given.owner) > MAX_OWNER:
        raise RestowError(f"the owner may have {MAX_OWNER:,} characters")
    if given.backup:
        checked_name(given.backup)
    request = pb.StartRestoreRequest()
    request.CopyFrom(given)
    request.store, request.cluster = places.store_name(given.store), places.cluster_name(given.cluster)
    request.spec, request.preview_only = messages.pack_spec(_spec_of(given)), False
    return request


def _spec_of(request: pb.StartRestoreRequest) -> RestoreSpec:
    spec = messages.unpack_spec(request.spec)
    if spec.name not in ("", request.name):
        raise RestowError(f"the request is called {request.name!r}, but its spec {spec.name!r}")
    if spec.rules:  # So that the caller hears of a bad rule at once.
        ItemTransformer(RestoreSpec(rules=spec.rules))
    return validate(RestoreSpec, {"name": checked_name(request.name)}, "").over(spec)


def resolved(request: pb.StartRestoreRequest, places: Places) -> Record:
    """Chooses the backup once, for a restore to carry on with whatever its schedule makes later."""
    max_age = request.max_age.ToNanoseconds() / 1e9 if request.HasField("max_age") else None
    with visiting():
        store = places.store(request.store)
        if not request.schedule:
            backup = store.backup(request.backup, max_age=max_age)
        else:
            partial = request.allow_partially_failed
            backup = store.latest(request.schedule, allow_partially_failed=partial, max_age=max_age)
        if request.backup not in ("", backup.name):
            raise RestowError(f"the backup of {request.schedule} is now {backup.name}, not {request.backup}")
    restore = pb.Restore(
        name=request.name,
        owner=request.owner,
        store=request.store,
        cluster=request.cluster,
        backup=backup.name,
        dry_run=request.dry_run,
        summary=pb.Summary(warnings=messages.pack_warnings(backup.warnings)),
    )
    return Record(0, request, restore)


def check_same(found: Record, request: pb.StartRestoreRequest) -> None:
    then, now = (_fields(each, found.restore.backup) for each in (found.request, request))
    if differing := [name for name in then if then[name] != now[name]]:
        message = f"there is a restore {request.name!r} already, with another {' and '.join(differing)}"
        raise ServiceError(StatusCode.ALREADY_EXISTS, message)


def _fields(request: pb.StartRestoreRequest, backup: str) -> dict[str, object]:
    fields = {field.name: getattr(request, field.name) for field in request.DESCRIPTOR.fields}
    return fields | {"backup": request.backup or backup, "spec": loads(request.spec.encode())}
