"""Options in Velero's forms: a Restore, a bare spec, or its plugin ConfigMaps, in any mix."""

import json
import re
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from restow.kinds.paths import dig
from restow.model.errors import RestowError, suggestion
from restow.model.filter_policies import POLICY_FIELDS, ResourcePolicy
from restow.model.objects import Obj
from restow.model.spec import RestoreSpec, is_option
from restow.util.documents import Document, Model, validate
from restow.util.syntax import plain

LABEL = "velero.io/plugin-config"
FIELDS = {
    "velero.io/change-storage-class": "storage_class_mapping",
    "velero.io/change-image-name": "image_substitutions",
    "velero.io/change-pvc-node-selector": "node_mapping",
}


def plugins_of(config_map: Obj) -> list[str]:
    labels = dig(config_map, "metadata", "labels") or {}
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


POD_VOLUME_TIMEOUT = "velero.io/pod-volume-timeout"
ALLOW = (
    "restow.io/allow"  # An annotation, since Velero's CRD drops a field of the spec that it does not know.
)

# These say which backup to take, which the caller does.
_NO_BEARING = ("backupname", "schedulename")

_METADATA = (
    "name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "uid",
    "resourceVersion", "generation", "selfLink", "clusterName", "managedFields", "creationTimestamp",
    "deletionTimestamp", "deletionGracePeriodSeconds",
)  # fmt: skip
_CONFIG_MAP = ("apiVersion", "kind", "metadata", "data", "binaryData", "immutable")
# A line's indentation, dashes and key, where YAML takes only plain spaces. A web page has no-break ones.
_NO_BREAK = "\xa0\u2007\u202f"
_LINE_START = re.compile(rf"^(?=.*[{_NO_BREAK}])[- {_NO_BREAK}]*(?:[-\w./]+:[ {_NO_BREAK}]*)?", re.MULTILINE)


class _Restore(Model):
    api_version: str = ""
    kind: str
    metadata: Obj = {}  # noqa: RUF012
    spec: Obj = {}  # noqa: RUF012
    status: Any = None


def read_spec(path: str | PathLike[str]) -> RestoreSpec:
    """Where several documents set a field, the last one wins."""
    source, text = str(path), Document.read(path).text
    text = _LINE_START.sub(lambda start: re.sub(f"[{_NO_BREAK}]", " ", start[0]), text)
    values = Document(source=source, text=text).values()
    if not values or not all(isinstance(value, dict) for value in values):
        raise RestowError(f"{source} should hold a Restore, a spec or ConfigMaps, but holds no map of keys")
    config_maps = [value for value in values if value.get("kind") == "ConfigMap"]
    for metadata in (config_map.get("metadata") or {} for config_map in config_maps):
        if not isinstance(metadata, dict) or not isinstance(metadata.get("labels") or {}, dict):
            raise RestowError(f"{source}: a ConfigMap's metadata and labels must be maps")
    for config_map in config_maps:
        _refuse_other_keys(config_map, _CONFIG_MAP, f"{source}: ConfigMap")
        _check_metadata(config_map.get("metadata") or {}, source)
    if sum(value.get("kind") == "Restore" for value in values) > 1:
        raise RestowError(f"{source} holds several Restores; keep one")
    spec = RestoreSpec()
    for value in values:
        if value.get("kind") != "ConfigMap":
            spec = _from_value(_with_profiles_read(value, Path(path).parent), source).over(spec)
    for _, name, read in named_config_maps(spec):
        if found := next((each for each in config_maps if dig(each, "metadata", "name") == name), None):
            config_maps.remove(found)
            spec = read(found, spec, source)
    return spec.over(from_config_maps(config_maps, source))


def _with_profiles_read(value: Obj, folder: Path) -> Obj:
    """Replaces the paths under `profiles`, which start from the options file's folder, by those files."""
    if isinstance(value.get("spec"), dict):
        return value | {"spec": _with_profiles_read(value["spec"], folder)}
    if not (paths := value.get("profiles")):
        return value
    entries = paths if isinstance(paths, list) else [paths]
    return value | {"profiles": [folder / plain(each) if isinstance(each, str) else each for each in entries]}


def with_rules_of(config_map: Obj, spec: RestoreSpec, source: str) -> RestoreSpec:
    """The spec with the ConfigMap that its `resourceModifier` names as the first of its rules."""
    rules = Document(source=source, text=json.dumps(config_map, ensure_ascii=False))
    return spec.model_copy(update={"resource_modifier": None, "rules": (rules, *spec.rules)})


def with_policy_of(config_map: Obj, spec: RestoreSpec, source: str) -> RestoreSpec:
    """The spec with the filters in the ConfigMap that its `resourcePolicy` names."""
    if any(getattr(spec, field) for field in POLICY_FIELDS):
        raise RestowError("give either resourcePolicy or the filter policies themselves, not both")
    texts = [*data.values()] if isinstance(data := config_map.get("data"), dict) else []
    if len(texts) != 1 or not isinstance(texts[0], str):
        raise RestowError(f"{source}: a resource policy's ConfigMap must have one key, with YAML as text")
    if len(values := Document(source=source, text=texts[0]).values()) != 1:
        raise RestowError(f"{source}: a resource policy must be one YAML document")
    policy = validate(ResourcePolicy, values[0], source)
    filters = {field: getattr(policy, field) for field in POLICY_FIELDS}
    return spec.model_copy(update={"resource_policy": None, **filters})


def named_config_maps(
    spec: RestoreSpec,
) -> list[tuple[str, str, Callable[[Obj, RestoreSpec, str], RestoreSpec]]]:
    """Returns each option that names a ConfigMap, that name, and the function that takes its content in."""
    options = (
        ("resourceModifier", spec.resource_modifier, with_rules_of),
        ("resourcePolicy", spec.resource_policy, with_policy_of),
    )
    return [(option, named.name, read) for option, named, read in options if named]


def allowed_by(restore: Obj) -> tuple[str, ...]:
    """The words in the annotation of a Restore in a cluster. Such a Restore never deletes anything."""
    source, words = f"the annotation {ALLOW}", dig(restore, "metadata", "annotations", ALLOW)
    allowed = validate(RestoreSpec, {"allow": words}, source).allow
    if deleting := [word for word in allowed if word.startswith("delete-")]:
        raise RestowError(f"{source}: a Restore cannot opt in to {', '.join(deleting)}; use `restow restore`")
    return allowed


def _from_value(value: Obj, source: str) -> RestoreSpec:
    if "kind" not in value:
        return _from_fields(value, source)
    if (kind := str(value["kind"])) in ("Profile", "Cloud"):
        raise RestowError(f"{source} holds a {kind}: give it to --profile, or name its file under `profiles`")
    if kind != "Restore":
        raise RestowError(
            f"{source} holds a {kind}, not a Restore or a ConfigMap{suggestion(kind, ['Restore'])}"
        )
    restore = validate(_Restore, value, source)
    _check_metadata(restore.metadata, source)
    if stray := [*filter(is_option, restore.status if isinstance(restore.status, dict) else ())]:
        raise RestowError(f"{source}: status: unknown key {stray[0]!r}; it belongs under spec")
    defaults = {
        "name": restore.metadata.get("name"),
        "velero_namespace": restore.metadata.get("namespace"),
        "pod_volume_timeout": dig(restore.metadata, "annotations", POD_VOLUME_TIMEOUT),
        "allow": dig(restore.metadata, "annotations", ALLOW),
    }
    return _from_fields(restore.spec, f"{source}: spec").over(validate(RestoreSpec, defaults, source))


def _check_metadata(metadata: Obj, source: str) -> None:
    """An option that has slipped in here would be passed over."""
    _refuse_other_keys(metadata, _METADATA, f"{source}: metadata")
    for part in ("labels", "annotations"):
        for key, value in pairs.items() if isinstance(pairs := metadata.get(part), dict) else ():
            if isinstance(value, dict | list) or (is_option(key) and not key.islower()):
                raise RestowError(
                    f"{source}: metadata.{part}: {key!r} does not belong here; check its indent"
                )


def _refuse_other_keys(value: Obj, known: tuple[str, ...], where: str) -> None:
    for key in value:
        if key not in known:
            hint = "; it belongs under a Restore's spec" if is_option(key) else suggestion(key, known)
            raise RestowError(f"{where}: unknown key {key!r}{hint}")


def _from_fields(fields: Obj, source: str) -> RestoreSpec:
    known = {key: value for key, value in fields.items() if key.lower() not in _NO_BEARING}
    return validate(RestoreSpec, known, source)


def backup_and_schedule_in(paths: Iterable[Path]) -> tuple[str, str]:
    """Returns the backup and the schedule that the last Restore in these files names.

    If it has both, only the backup is returned. A pipe is passed over, because it can be read only once.
    """
    name = schedule = None
    for value in (value for path in paths if path.is_file() for value in Document.read(path).values()):
        spec = value.get("spec", value) if isinstance(value, dict) else None
        if isinstance(spec, dict) and (spec.get("backupName") or spec.get("scheduleName")):
            name, schedule = spec.get("backupName"), spec.get("scheduleName")
    return (str(name), "") if name else ("", str(schedule or ""))
