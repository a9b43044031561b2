"""Parses the JSON in the node-agent and maintenance ConfigMaps as Velero does."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import orjson
from pydantic import AfterValidator, ConfigDict, Field, StrictBool, StrictInt, model_validator

from restow.kinds.quantities import parse_quantity
from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj
from restow.model.selectors import Requirement
from restow.nodeagent.sources import Warn, name_of, namespace_of
from restow.util.documents import Model, validate

_NAME = r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?"
_LABEL_NAME = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"

# Kubernetes' name for each resource, and how Velero's fields for it begin.
RESOURCES = {"cpu": "cpu", "memory": "memory", "ephemeral-storage": "ephemeralStorage"}


def amount(quantity: str) -> Decimal:
    """Returns a quantity as a number. An empty string gives zero, and both mean that it is not set."""
    return parse_quantity(quantity or "0")


def _quantity(text: str) -> str:
    amount(text)
    return text


def _valid(what: str, form: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(form, text, re.ASCII):
            raise ValueError(f"{text!r} is not a valid {what}")
        return text

    return AfterValidator(check)


Quantity = Annotated[str, AfterValidator(_quantity)]
Name = Annotated[str, _valid("name", f"({_NAME})?")]
LabelKey = Annotated[str, _valid("label key", f"({_NAME}/)?{_LABEL_NAME}")]
LabelValue = Annotated[str, _valid("label value", f"({_LABEL_NAME})?")]
Labels = dict[LabelKey, LabelValue]


class VeleroSettings(Model):
    """Collects unknown keys for a warning, and does not refuse them, since Velero ignores them."""

    model_config = ConfigDict(defer_build=True)  # Most restores read none of these.

    unknown: tuple[str, ...] = Field(default=(), exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("it must be a JSON object")
        aliases = [field.alias or name for name, field in cls.model_fields.items() if name != "unknown"]
        spellings = {alias.lower(): alias for alias in aliases}
        fields = {key: value for key, value in data.items() if value is not None}
        unknown = [f"{key!r}{suggestion(key, aliases)}" for key in fields if key.lower() not in spellings]
        known = {spellings[key.lower()]: value for key, value in fields.items() if key.lower() in spellings}
        return known | {"unknown": unknown}

    def to_json(self) -> Obj:
        """Returns the fields that are set."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Expression(VeleroSettings, Requirement):
    key: LabelKey
    values: tuple[LabelValue, ...] = ()


class NodeSelector(VeleroSettings):
    match_labels: Labels = {}  # noqa: RUF012
    match_expressions: tuple[Expression, ...] = ()


class LoadAffinity(VeleroSettings):
    node_selector: NodeSelector | None = None
    storage_class: Name = ""


class PodResources(VeleroSettings):
    cpu_request: Quantity = ""
    cpu_limit: Quantity = ""
    memory_request: Quantity = ""
    memory_limit: Quantity = ""
    ephemeral_storage_request: Quantity = ""
    ephemeral_storage_limit: Quantity = ""

    @model_validator(mode="after")
    def _requests_are_within_limits(self) -> Self:
        fields = self.to_json()
        for stem in RESOURCES.values():
            request, limit = fields.get(f"{stem}Request", ""), fields.get(f"{stem}Limit", "")
            if 0 < amount(limit) < amount(request):
                raise ValueError(f"{stem}Request {request} is above {stem}Limit {limit}")
        return self


class PodSettings(VeleroSettings):
    """Holds the fields that both ConfigMaps have."""

    load_affinity: tuple[LoadAffinity, ...] = ()
    pod_resources: PodResources | None = None
    priority_class_name: Name = ""
    pod_labels: Labels = {}  # noqa: RUF012
    pod_annotations: dict[str, str] = {}  # noqa: RUF012


class JobSettings(PodSettings):
    """Holds one key of the maintenance ConfigMap."""

    keep_latest_maintenance_jobs: Annotated[StrictInt, Field(ge=0)] | None = None


class NodeLoad(VeleroSettings):
    """Holds one entry of `perNodeConfig`."""

    node_selector: NodeSelector | None = None
    number: StrictInt = 0


class LoadConcurrency(VeleroSettings):
    global_config: StrictInt = 0
    per_node_config: tuple[NodeLoad, ...] = ()
    prepare_queue_length: StrictInt = 0


class MoverClaim(VeleroSettings):
    """Names what the agent copies into Velero's namespace, for a driver that looks beside the PVC."""

    secret_names: tuple[Name, ...] = ()
    config_map_names: tuple[Name, ...] = ()


class BackupClaim(MoverClaim):
    storage_class: str = ""
    read_only: StrictBool = False
    spc_no_relabeling: StrictBool = False
    annotations: dict[str, str] = {}  # noqa: RUF012


class RestoreClaim(MoverClaim):
    ignore_delay_binding: StrictBool = False


class CacheClaim(VeleroSettings):
    storage_class: str = ""
    resident_threshold: StrictInt = Field(default=0, alias="residentThresholdInMB")


class SnapshotMetadataService(VeleroSettings):
    sa_name: Name = ""


class AgentSettings(PodSettings):
    """Holds the node agent's ConfigMap."""

    load_concurrency: LoadConcurrency | None = None
    backup_claims: dict[str, BackupClaim] = Field(default={}, alias="backupPVC")
    restore_claim: RestoreClaim | None = Field(default=None, alias="restorePVC")
    cache_claim: CacheClaim | None = Field(default=None, alias="cachePVC")
    privileged_fs_backup: StrictBool = False
    csi_snapshot_metadata_service_configs: SnapshotMetadataService | None = None


S = TypeVar("S", bound=VeleroSettings)


class Config(NamedTuple):
    """Holds a ConfigMap's data, or a file's. Each value is JSON text, or is parsed already."""

    source: str
    data: Obj

    @classmethod
    def of(cls, config_map: Obj, holder: str) -> "Config":
        name = "/".join(filter(None, (namespace_of(config_map), name_of(config_map))))
        source, data = f"{holder}: ConfigMap {name}", config_map.get("data") or {}
        if not isinstance(data, dict):
            raise RestowError(f"{source}: data is not a map")
        for key in (key for key, value in data.items() if not isinstance(value, str)):
            raise RestowError(f"{source}: key {key}: it must be JSON as text, such as after `{key}: |`")
        if config_map.get("binaryData"):
            raise RestowError(f"{source} has binaryData, which Velero does not read: save the file as UTF-8")
        return cls(source, data)

    def where(self, key: str) -> str:
        return f"{self.source}: key {key}" if key else self.source

    def value(self, key: str) -> Any:
        try:
            return orjson.loads(value) if isinstance(value := self.data[key], str) else value
        except orjson.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise RestowError(f"{self.where(key)}: not valid JSON at {place}: {error.msg}") from None

    def read(self, key: str, model: type[S], warn: Warn) -> S:
        value = self.value(key)
        settings = validate(model, {} if value is None else value, self.where(key))
        for path, unknown in unknown_keys(settings):
            place = ": ".join(filter(None, (self.where(key), path.lstrip("."))))
            warn("field-unknown", f"{place}: Velero ignores the field {unknown}")
        return settings


def agent_settings(config: Config | None, warn: Warn) -> AgentSettings:
    if config and len(config.data) != 1:
        keys = ", ".join(config.data) or "none"
        raise RestowError(f"{config.source} must have exactly one key for the node agent; it has {keys}")
    return config.read(next(iter(config.data)), AgentSettings, warn) if config else AgentSettings()


def unknown_keys(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, VeleroSettings):
        yield from ((path, unknown) for unknown in value.unknown)
        value = {field.alias: getattr(value, name) for name, field in type(value).model_fields.items()}
    if isinstance(value, dict):
        for key, child in value.items():
            yield from unknown_keys(child, f"{path}.{key}")
    elif isinstance(value, tuple):
        for index, child in enumerate(value):
            yield from unknown_keys(child, f"{path}[{index}]")
