"""Mappings in the form of Velero's plugin ConfigMaps."""

from collections.abc import Iterable
from typing import Any

from restow.model.documents import validate
from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj
from restow.model.spec import RestoreSpec

LABEL = "velero.io/plugin-config"
FIELDS = {
    "velero.io/change-storage-class": "storage_class_mapping",
    "velero.io/change-image-name": "image_substitutions",
    "velero.io/change-pvc-node-selector": "node_mapping",
}


def plugins_of(config_map: Obj) -> list[str]:
    labels = (config_map.get("metadata") or {}).get("labels") or {}
    return [plugin for plugin in FIELDS if plugin in labels]


def from_config_maps(config_maps: Iterable[Obj], source: str) -> RestoreSpec:
    fields: Obj = {}
    for config_map in config_maps:
        metadata = config_map.get("metadata") or {}
        where = f"{source}: ConfigMap {metadata.get('name')}"
        if not plugins_of(config_map):
            labels = sorted({*(metadata.get("labels") or ())} - {LABEL})
            hint = next(filter(None, (suggestion(label, FIELDS) for label in labels)), "")
            raise RestowError(f"{where} has none of the labels {', '.join(FIELDS)}{hint}")
        if not isinstance(data := config_map.get("data") or {}, dict):
            raise RestowError(f"{where}: data is not a map")
        for plugin in plugins_of(config_map):
            if FIELDS[plugin] in fields:
                raise RestowError(f"{where} is the second one for {plugin}; keep one")
            fields[FIELDS[plugin]] = _image_rules(data, where) if plugin.endswith("image-name") else data
    return validate(RestoreSpec, fields, source)


def _image_rules(data: dict[str, Any], where: str) -> dict[str, str]:
    """In the order of their keys, where Velero's is random."""
    rules: dict[str, str] = {}
    for key in sorted(data):
        old, _, new = (side.strip() for side in str(data[key]).partition(","))
        if new and not old:
            raise RestowError(
                f"{where}: data.{key} has nothing before its comma, and would match every image"
            )
        if new:  # Velero passes over the others, and its own example has one.
            rules.setdefault(old, new)
    return rules
