"""Finds the restore that a run without a name is to carry on."""

from collections.abc import Iterator

from restow.backup.archive import Backup
from restow.kube.errors import ApiError
from restow.model.documents import validate
from restow.model.errors import RestowError
from restow.model.hooks import HOOKS_PENDING
from restow.model.objects import Obj
from restow.model.spec import RestoreSpec
from restow.model.volume_data import PENDING, WAIT_CONTAINER
from restow.plan import make_plan
from restow.sdk import kinds
from restow.sdk.labels import label_value
from restow.sdk.paths import dig, find
from restow.sdk.target import Target


def carrying_on(spec: RestoreSpec, backup: Backup, target: Target) -> RestoreSpec:
    """The spec, with the name of the latest restore of the backup that left work in its namespaces."""
    whole = spec.over(validate(RestoreSpec, backup.options, f"{backup.label}: metadata/restow.json"))
    if whole.name:
        return spec
    try:
        left = [obj for obj in _restored_from(backup, whole, target) if _unfinished_by(obj)]
    except ApiError as error:
        raise RestowError(f"cannot read the cluster: {error}") from error
    selected = make_plan(backup, whole, target.catalog, stand_ins=False).selected if left else ()
    homes = {whole.target_namespace(ref.namespace) for ref in selected}
    if not (ours := [obj for obj in left if obj["metadata"]["namespace"] in homes]):
        return spec
    name = _unfinished_by(max(ours, key=lambda obj: obj["metadata"]["creationTimestamp"]))
    target.facts["Unfinished"] = f"this run carries on the restore {name}. To start another, give --name"
    return spec.model_copy(update={"name": name})


def _restored_from(backup: Backup, spec: RestoreSpec, target: Target) -> Iterator[Obj]:
    selector = f"{kinds.BACKUP_LABEL}={label_value(backup.name)}"
    for resource in (kinds.CLAIMS, kinds.PODS):
        homes = {spec.target_namespace(ref.namespace) for ref in backup.by_resource.get(resource, ())}
        everywhere = target.live_list(resource, "", selector, 0) if len(homes) > 1 else None
        yield from everywhere or ()
        for home in sorted(homes) if everywhere is None else ():  # An account may have rights in these alone.
            yield from target.live_list(resource, home, selector, 0) or ()


def _unfinished_by(obj: Obj) -> str:
    """The name of the restore that has work left on a claim or a Pod."""
    metadata = obj["metadata"]
    if "deletionTimestamp" in metadata:
        return ""
    name = dig(metadata, "annotations", PENDING) or dig(metadata, "annotations", HOOKS_PENDING)
    return str(name or (_waits_for_files(obj) and dig(metadata, "labels", kinds.RESTORE_LABEL)) or "")


def _waits_for_files(pod: Obj) -> bool:
    statuses = (
        each for each in find(pod, "status/initContainerStatuses/*") if each["name"] == WAIT_CONTAINER
    )
    is_released = any(dig(status, "state", "terminated", "exitCode") == 0 for status in statuses)
    return WAIT_CONTAINER in find(pod, "spec/initContainers/*/name") and not is_released
