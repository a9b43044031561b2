"""A spec from a file: a Velero Restore, a bare spec, or Velero's ConfigMaps, in any mix."""

import json
from os import PathLike
from typing import Any

from restow.model.documents import Document, Model, validate
from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj
from restow.model.plugin_config import from_config_maps
from restow.model.spec import RestoreSpec

POD_VOLUME_TIMEOUT = "velero.io/pod-volume-timeout"

# These say which backup to take, which the caller does.
_NO_BEARING = ("backupname", "schedulename")


class _Restore(Model):
    api_version: str = ""
    kind: str
    metadata: Obj = {}  # noqa: RUF012
    spec: Obj = {}  # noqa: RUF012
    status: Any = None


def read_spec(path: str | PathLike[str]) -> RestoreSpec:
    """Where several documents set a field, the last one wins."""
    source, values = str(path), Document.read(path).values()
    if not values or not all(isinstance(value, dict) for value in values):
        raise RestowError(f"{source} should hold a Restore, a spec or ConfigMaps, but holds no map of keys")
    config_maps = [value for value in values if value.get("kind") == "ConfigMap"]
    for metadata in (config_map.get("metadata") or {} for config_map in config_maps):
        if not isinstance(metadata, dict) or not isinstance(metadata.get("labels") or {}, dict):
            raise RestowError(f"{source}: a ConfigMap's metadata and labels must be maps")
    if sum(value.get("kind") == "Restore" for value in values) > 1:
        raise RestowError(f"{source} holds several Restores; keep one")
    spec = RestoreSpec()
    for value in values:
        if value not in config_maps:
            spec = _from_value(value, source).over(spec)
    for config_map in list(config_maps):
        if (
            spec.resource_modifier
            and (config_map.get("metadata") or {}).get("name") == spec.resource_modifier.name
        ):
            config_maps.remove(config_map)
            spec = with_rules_of(config_map, spec, source)
    return spec.over(from_config_maps(config_maps, source))


def with_rules_of(config_map: Obj, spec: RestoreSpec, source: str) -> RestoreSpec:
    """The spec with the ConfigMap that its `resourceModifier` names as the first of its rules."""
    rules = Document(source=source, text=json.dumps(config_map, ensure_ascii=False))
    return spec.model_copy(update={"resource_modifier": None, "rules": (rules, *spec.rules)})


def _from_value(value: Obj, source: str) -> RestoreSpec:
    if "kind" not in value:
        return _from_fields(value, source)
    if (kind := str(value["kind"])) != "Restore":
        raise RestowError(
            f"{source} holds a {kind}, not a Restore or a ConfigMap{suggestion(kind, ['Restore'])}"
        )
    restore = validate(_Restore, value, source)
    annotations = restore.metadata.get("annotations")
    defaults = {
        "name": restore.metadata.get("name"),
        "velero_namespace": restore.metadata.get("namespace"),
        "pod_volume_timeout": annotations.get(POD_VOLUME_TIMEOUT) if isinstance(annotations, dict) else None,
    }
    return _from_fields(restore.spec, f"{source}: spec").over(validate(RestoreSpec, defaults, source))


def _from_fields(fields: Obj, source: str) -> RestoreSpec:
    known = {key: value for key, value in fields.items() if key.lower() not in _NO_BEARING}
    return validate(RestoreSpec, known, source)
