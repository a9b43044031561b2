"""Prepares a `volumes restore`, in whichever of its three forms the request has."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from restow.backup.opening import Source, open_backup
from restow.kinds.paths import dig
from restow.kube.client import Client
from restow.kube.errors import reading_the_cluster
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.model.plan import Mode
from restow.model.spec import VOLUME_FIELDS, Connection, RestoreSpec
from restow.run.runner import Prepared, RunOptions
from restow.run.wiring import PathName
from restow.stores.catalog import StoredBackup
from restow.targets.cluster.claim_users import ClaimUsers
from restow.targets.cluster.target import ClusterTarget
from restow.targets.cluster.undo import undo_folder
from restow.volume_restore.in_place import InPlace
from restow.volume_restore.paths import SomePaths
from restow.volume_restore.request import SavedClaim, VolumeRequest, backup_of, blank_claim, chosen_claims
from restow.volume_restore.session import VolumeSession

_COPY_OF = "restow.io/copy-of"  # By this annotation, a rerun knows the PVC that --into has made.


@contextmanager
def prepare_volume_restore(
    backup: Source,
    request: VolumeRequest,
    spec: RestoreSpec,
    connection: Connection,
    options: RunOptions,
    dry_run: bool = False,
    undo_dir: PathName | None = None,
    rollback_command: str = "",
) -> Iterator[Prepared]:
    if not isinstance(backup, StoredBackup):
        raise RestowError("volume data is in the backup's store: name the backup in --store")
    if others := spec.model_dump(exclude={*VOLUME_FIELDS}, exclude_defaults=True, by_alias=True):
        raise RestowError(f"{', '.join(others)}: only a full restore takes that")
    with ExitStack() as stack:
        opened = stack.enter_context(open_backup(backup))
        claims = chosen_claims(opened, request, spec.namespace_mapping)
        client = stack.enter_context(closing(Client(connection, options.cancel)))
        target = ClusterTarget(client, Mode.DRY_RUN if dry_run else Mode.RESTORE, undo_folder(undo_dir))
        target.rollback_command = rollback_command
        stack.enter_context(target.sharing(options))
        session = VolumeSession(backup, opened, request, spec, target, connection, options)
        stack.callback(session.close)
        with reading_the_cluster():
            prepared: Prepared
            if request.paths:
                prepared = SomePaths(session, claims[0], stack)
            else:
                prepared = (
                    _beside(session, claims[0], stack) if request.into else InPlace(session, claims, stack)
                )
        yield prepared


def _beside(session: VolumeSession, claim: SavedClaim, stack: ExitStack) -> Prepared:
    """Prepares a restore of one new PVC. Its volume is made where the original's workload could run."""
    ref, metadata = claim.destination, claim.body["metadata"]
    original = ref._replace(
        namespace=session.spec.target_namespace(metadata["namespace"]), name=metadata["name"]
    )
    source = f"{session.backup.name}/{metadata['namespace']}/{metadata['name']}"
    if live := session.reader.find(ref):
        if dig(live.body, "metadata", "annotations", _COPY_OF) != source:
            raise RestowError(
                f"{ref} exists: give another name to --into, or leave that out to replace its data"
            )
        session.request.check_made_as_asked(live.body, "delete it, or give another name to --into")
    users = ClaimUsers(session.reader, session.profiles)
    placement: Obj = users.placement(original, []) | {"near": [], "apart": []}
    blank = blank_claim(ref, claim.body, claim.body, session.request, session.profiles)
    blank["metadata"]["annotations"][_COPY_OF] = source
    backup = stack.enter_context(closing(backup_of({ref: (blank, claim.data, placement)}, session.backup)))
    return stack.enter_context(session.prepare(backup, session.options))
