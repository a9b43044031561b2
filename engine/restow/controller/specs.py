"""A Restore's spec as ours. Whatever would not be honoured is refused by name."""

from collections.abc import Iterator

from restow.kinds import NEVER_RESTORED
from restow.kinds.catalog import current
from restow.kinds.paths import dig
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.model.spec import RestoreSpec
from restow.util.documents import validate
from restow.util.globs import matches_any
from restow.velero.options import POD_VOLUME_TIMEOUT
from restow.velero.restore import VELERO_FIELDS

SOURCES = ("backupName", "scheduleName")

# The fields of Velero's own type. Our others are for the service's callers, whatever a CRD lets through.
HONOURED = {RestoreSpec.model_fields[name].alias for name in (*VELERO_FIELDS, "resource_modifier")}


def spec_of(restore: Obj) -> RestoreSpec:
    """Raises RestowError, with a line for each fault."""
    given, metadata = restore.get("spec") or {}, restore["metadata"]
    fields = {key: value for key, value in given.items() if key in HONOURED}
    ours = {
        "name": metadata["name"],
        "uid": metadata["uid"],
        "veleroNamespace": metadata["namespace"],
        "podVolumeTimeout": dig(metadata, "annotations", POD_VOLUME_TIMEOUT),
    }
    faults = list(_faults(given))
    try:
        spec = validate(RestoreSpec, fields | ours, "spec")
    except RestowError as error:
        raise RestowError("\n".join([*faults, str(error)])) from None
    if faults := [*faults, *_futile(spec)]:
        raise RestowError("\n".join(faults))
    return spec


def _futile(spec: RestoreSpec) -> Iterator[str]:
    for name in spec.included_resources:
        if current(name) in NEVER_RESTORED:
            yield f"spec: includedResources: {name} are never restored"
    for place, hooks in enumerate(spec.hooks.resources):
        if not _name_pods(hooks.included_resources or ("*",)) or _name_pods(hooks.excluded_resources):
            yield f"spec: hooks.resources[{place}]: only Pods have hooks, and its resources leave them out"


def _name_pods(patterns: tuple[str, ...]) -> bool:
    return any(matches_any(tuple(map(str.lower, patterns)), name) for name in ("pods", "pod", "po"))


def _faults(given: Obj) -> Iterator[str]:
    if sum(bool(given.get(key)) for key in SOURCES) != 1:
        yield "spec: give either backupName or scheduleName"
    for key, value in given.items():
        if key in SOURCES:
            if not isinstance(value, str | None):
                yield f"spec: {key}: must be a name"
        elif key not in HONOURED and value not in (None, "", [], {}):  # Go clients send such blanks.
            yield f"spec: {key}: restow does not honour this field in a Restore; remove it to restore without"
    if given.get("existingResourcePolicy") not in (None, "", "none", "update"):
        yield "spec: existingResourcePolicy: must be none or update"
