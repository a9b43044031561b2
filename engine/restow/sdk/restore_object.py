"""The restore as Velero's plugins and node agent know one."""

from uuid import NAMESPACE_URL, uuid5

from restow.model.objects import Obj
from restow.model.spec import RestoreSpec
from restow.sdk.context import Context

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


def restore_object(context: Context) -> Obj:
    spec = context.spec
    fields = spec.model_dump(mode="json", by_alias=True, include=VELERO_FIELDS, exclude_defaults=True)
    return {
        "apiVersion": "velero.io/v1",
        "kind": "Restore",
        "metadata": {
            "name": spec.name or "preview",
            "namespace": spec.velero_namespace,
            "uid": restore_uid(spec),
        },
        "spec": {"backupName": context.backup_name, **fields},
        "status": {"phase": "InProgress"},
    }
