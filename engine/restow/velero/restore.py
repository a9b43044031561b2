"""A restore as Velero knows one: the Restore object, and the two labels on what it restores."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from secrets import token_hex
from uuid import NAMESPACE_URL, uuid5

from restow.kinds import BACKUP_LABEL, RESTORE_LABEL, Api
from restow.model.objects import Obj
from restow.model.spec import RestoreSpec

RESTORES = Api("restores.velero.io", "velero.io/v1", "Restore", namespaced=True)
VELERO_FIELDS = {
    "included_namespaces",
    "excluded_namespaces",
    "included_resources",
    "excluded_resources",
    "include_cluster_resources",
    "label_selector",
    "or_label_selectors",
    "namespace_mapping",
    "preserve_node_ports",
    "restore_volumes",
    "restore_status",
    "existing_resource_policy",
    "hooks",
    "item_operation_timeout",
    "uploader_config",
}


def restore_uid(spec: RestoreSpec) -> str:
    """Without a Restore object it comes from the name, so that a rerun names its work the same."""
    return spec.uid or str(uuid5(NAMESPACE_URL, f"restow:{spec.name}"))


def restore_object(spec: RestoreSpec, backup_name: str) -> Obj:
    fields = spec.model_dump(mode="json", by_alias=True, include=VELERO_FIELDS, exclude_defaults=True)
    return {
        "apiVersion": "velero.io/v1",
        "kind": "Restore",
        "metadata": {
            "name": spec.name or "preview",
            "namespace": spec.velero_namespace,
            "uid": restore_uid(spec),
        },
        "spec": {"backupName": backup_name, **fields},
        "status": {"phase": "InProgress"},
    }


@lru_cache(maxsize=64)
def label_value(name: str) -> str:
    """Shortened as Velero does it. A file's name may also have characters that a label cannot."""
    value = re.sub(r"[^-\w.]+", "-", name, flags=re.ASCII).strip("-_.") or "backup"
    return value if len(value) <= 63 else value[:57] + sha256(value.encode()).hexdigest()[:6]


def default_restore_name(source: str) -> str:
    """After a backup or a schedule, and the time. It fits in a label, and no two restores get the same."""
    return f"{label_value(source)[:41].rstrip('-_.')}-{datetime.now(UTC):%Y%m%d%H%M%S}-{token_hex(3)}"


def stamp(body: Obj, backup_name: str, restore_name: str) -> None:
    ours = {BACKUP_LABEL: label_value(backup_name), RESTORE_LABEL: label_value(restore_name)}
    body["metadata"]["labels"] = (body["metadata"].get("labels") or {}) | ours
