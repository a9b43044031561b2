"""What a transformed tarball tells the restore that comes after it. Velero passes over this file."""

from typing import Any

from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, dumps, loads
from restow.model.spec import RestoreSpec

FORMAT_VERSION = 1

# Options that act at restore time. Those that let a restore change or delete what is live, or run a
# command, never travel: a file that someone hands over must not be able to grant them.
OPTIONS = {
    "name",
    "resource_priorities",
    "preserve_node_ports",
    "preserve_cluster_ips",
    "restore_volumes",
    "restore_status",
    "rerun_failed_jobs",
    "item_operation_timeout",
    "pod_volume_timeout",
    "uploader_config",
    "provider",
    "enabled_actions",
    "disabled_actions",
}
_KEYS = {RestoreSpec.model_fields[name].alias for name in OPTIONS}


def encode(spec: RestoreSpec, notes: dict[Ref, Obj]) -> bytes | None:
    """None if there is nothing to tell."""
    options = spec.model_dump(mode="json", by_alias=True, include=OPTIONS, exclude_defaults=True)
    items = [{**ref._asdict(), "notes": notes[ref]} for ref in sorted(notes)]
    if not options and not items:
        return None
    return dumps({"formatVersion": FORMAT_VERSION, "options": options, "items": items}, sort_keys=True)


def decode(data: bytes, label: str) -> tuple[Obj, dict[Ref, Obj]]:
    """The options, under the spec's keys, and each item's notes."""
    try:
        carried: Any = loads(data)
        if carried["formatVersion"] > FORMAT_VERSION:
            raise RestowError(f"{label} was written by a newer restow: upgrade to read it")
        options = {key: value for key, value in carried["options"].items() if key in _KEYS}
        notes = {Ref(*(item[key] for key in Ref._fields)): dict(item["notes"]) for item in carried["items"]}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise RestowError(f"{label} is corrupt: its metadata/restow.json cannot be read") from error
    return options, notes
