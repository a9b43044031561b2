"""Reads a Restore's spec, and the Backups and ConfigMaps that it names. Unsupported fields are refused."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from restow.kinds import NEVER_RESTORED
from restow.kinds.apis import Api
from restow.kinds.catalog import current
from restow.kinds.paths import dig
from restow.kube.client import Client
from restow.kube.errors import reading_the_cluster, tolerating
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.model.result import Notice
from restow.model.spec import RestoreSpec
from restow.nodeagent.sources import APIS
from restow.stores.catalog import SCHEDULE_LABEL, BackupInfo, passed_over
from restow.util.documents import validate
from restow.util.globs import matches_any
from restow.velero.options import ALLOW, POD_VOLUME_TIMEOUT, allowed_by, named_config_maps
from restow.velero.restore import RESTORES, VELERO_FIELDS, label_value

BACKUPS = Api("backups.velero.io", "velero.io/v1", "Backup", namespaced=True)
CONFIG_MAPS = APIS["configmaps"]
CLAIMS = APIS["persistentvolumeclaims"]
PODS = APIS["pods"]
DEPLOYMENTS = APIS["deployments.apps"]
JOBS = APIS["jobs.batch"]

SOURCES = ("backupName", "scheduleName")

# The fields of Velero's own type. Our others are for the service's callers, whatever a CRD lets through.
_OF_CONFIG_MAPS = ("resource_modifier", "resource_policy", "skip_default_resource_modifier")
HONOURED = {RestoreSpec.model_fields[name].alias for name in (*VELERO_FIELDS, *_OF_CONFIG_MAPS)}


def spec_of(restore: Obj) -> RestoreSpec:
    """Returns a Restore's options. Raises RestowError, with a line for each fault."""
    spec_fields, metadata = restore.get("spec") or {}, restore["metadata"]
    fields = {key: value for key, value in spec_fields.items() if key in HONOURED}
    from_metadata = {
        "name": metadata["name"],
        "uid": metadata["uid"],
        "veleroNamespace": metadata["namespace"],
        "podVolumeTimeout": dig(metadata, "annotations", POD_VOLUME_TIMEOUT),
    }
    faults = list(_faults(spec_fields))
    try:
        spec = validate(RestoreSpec, fields | from_metadata | {"allow": allowed_by(restore) or None}, "spec")
    except RestowError as error:
        raise RestowError("\n".join([*faults, str(error)])) from None
    if faults := [*faults, *_ineffective(spec)]:
        raise RestowError("\n".join(faults))
    return spec


def _ineffective(spec: RestoreSpec) -> Iterator[str]:
    for name in spec.included_resources:
        if current(name) in NEVER_RESTORED:
            yield f"spec: includedResources: {name} are never restored"
    for place, hooks in enumerate(spec.hooks.resources):
        if not _name_pods(hooks.included_resources or ("*",)) or _name_pods(hooks.excluded_resources):
            yield f"spec: hooks.resources[{place}]: only Pods have hooks, and its resources leave them out"


def _name_pods(patterns: tuple[str, ...]) -> bool:
    return matches_any(tuple(map(str.lower, patterns)), "pods", "pod", "po")


def _faults(spec_fields: Obj) -> Iterator[str]:
    if sum(bool(spec_fields.get(key)) for key in SOURCES) != 1:
        yield "spec: give either backupName or scheduleName"
    for key, value in spec_fields.items():
        if key in SOURCES:
            if not isinstance(value, str | None):
                yield f"spec: {key}: must be a name"
        elif key == "allow" and value:
            yield f"spec: allow: give this in the annotation {ALLOW}"
        elif key not in HONOURED and value not in (None, "", [], {}):  # Go clients send such blanks.
            yield f"spec: {key}: restow does not honour this field in a Restore; remove it to restore without"
    if spec_fields.get("existingResourcePolicy") not in (None, "", "none", "update"):
        yield "spec: existingResourcePolicy: must be none or update"


def _started(backup: Obj | None) -> str:
    """Returns when a Backup started or, if it failed validation, when it was created."""
    return dig(backup, "status", "startTimestamp") or dig(backup, "metadata", "creationTimestamp") or ""


class BackupSource(NamedTuple):
    """Names the backup and the store to restore from. The service chooses what is empty."""

    backup: str
    schedule: str
    store: str
    warnings: tuple[Notice, ...] = ()  # Of a schedule's newer backups.


class VeleroObjects:
    """Reads and patches Velero's objects in one namespace."""

    def __init__(self, client: Client, namespace: str) -> None:
        self.client, self.namespace = client, namespace
        with reading_the_cluster():
            served = {api["name"] for api in (client.get("/apis/velero.io/v1") or {}).get("resources", ())}
        if "restores" not in served:
            raise RestowError(f"{client.context} does not serve velero.io/v1 Restores: install Velero's CRDs")
        self._has_status_subresource = (
            "restores/status" in served
        )  # Not in Velero's CRD, but in some copies of it.

    def restore(self, name: str) -> Obj | None:
        return self.client.get(RESTORES.path(self.namespace, name))

    def patch(self, restore: Obj, patch: Obj) -> Obj:
        """Patches a Restore. It fails with 409 if the object has changed, or is another of that name."""
        path = RESTORES.path(self.namespace, restore["metadata"]["name"])
        for where in (
            (path, f"{path}/status") if self._has_status_subresource and "status" in patch else (path,)
        ):
            preconditions = {key: restore["metadata"][key] for key in ("uid", "resourceVersion")}
            body = patch | {"metadata": patch.get("metadata", {}) | preconditions}
            restore = self.client.request("PATCH", where, body).body
        return restore

    def backup_source(self, restore: Obj) -> BackupSource:
        """Returns the backup that the Backup objects point to. Without one, the service's store decides."""
        name, schedule = (dig(restore, "spec", key) or "" for key in SOURCES)
        backup, newer = (self._named(BACKUPS, name), []) if name else self._newest(schedule)
        if not backup:
            return BackupSource(name, "" if name else schedule, "")
        return BackupSource(
            backup["metadata"]["name"],
            schedule or dig(backup, "metadata", "labels", SCHEDULE_LABEL) or "",
            dig(backup, "spec", "storageLocation") or "",
            tuple(passed_over(schedule, backup["metadata"]["name"], newer)),
        )

    def _named(self, api: Api, name: str) -> Obj | None:
        """Returns an object, or None.

        It skips an impossible name, to which the API server would answer 400.
        """
        possible = re.fullmatch(r"[a-z0-9][-a-z0-9.]{0,252}", name)
        return self.client.get(api.path(self.namespace, name)) if possible else None

    def _newest(self, schedule: str) -> tuple[Obj | None, list[BackupInfo]]:
        """Returns a schedule's newest Completed backup, and the backups that are newer still."""
        selector = f"{SCHEDULE_LABEL}={label_value(schedule)}"
        backups: list[Obj] = []
        with tolerating(404):
            backups += self.client.list(BACKUPS, self.namespace, selector)
        completed = [backup for backup in backups if dig(backup, "status", "phase") == "Completed"]
        if backups and not completed:
            raise RestowError(f"no backup of the schedule {schedule} is Completed")
        chosen = max(completed, key=_started, default=None)
        newer = (backup for backup in backups if _started(backup) > _started(chosen))
        return chosen, [BackupInfo(b["metadata"]["name"], dig(b, "status", "phase") or "New") for b in newer]

    def with_config_maps(self, spec: RestoreSpec) -> RestoreSpec:
        """Returns the spec with the rules and the filters of the ConfigMaps that it names.

        The controller reads them, because the service may be writing to another cluster.
        """
        for option, name, read in named_config_maps(spec):
            source = f"the ConfigMap {self.namespace}/{name}"
            if not (found := self._named(CONFIG_MAPS, name)):
                raise RestowError(f"spec: {option}: {source} does not exist")
            spec = read({"kind": "ConfigMap", "data": found.get("data")}, spec, source)
        return spec
