"""What to restore and how: one model for flags, files and the Python API.

Fields that Velero's Restore has keep its names. Each field also takes the text of its flag.
"""

import re
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.alias_generators import to_camel

from restow.model.codes import all_codes
from restow.model.errors import suggestion
from restow.model.filter_policies import ClusterPolicy, NamespacePolicies
from restow.model.hooks import Hooks
from restow.model.selectors import LabelSelector
from restow.util.documents import Document, Model, validate
from restow.util.syntax import (
    Duration,
    Globs,
    Name,
    NameGlobs,
    Plain,
    as_list,
    as_pairs,
    from_text,
    parse_duration,
    plain,
)

if TYPE_CHECKING:
    from kubernetes.client import ApiClient, Configuration

Policy = Literal["none", "update", "recreate"]
# Beside these, `allow` takes codes.
OPT_INS = (
    "system-workloads",
    "cluster-config",
    "second-default-class",
    "update-crds",
    "delete-crds",
    "delete-namespaces",
    "delete-claims",
    "delete-volumes",
    "delete-snapshots",
    "source-gone",
    "relax-webhooks",
)


# The options that the mappings read.
MAPPING_FIELDS = (
    "namespace_mapping",
    "rewrite_service_names",
    "claim_mapping",
    "storage_class_mapping",
    "image_mapping",
    "default_registry",
    "zone_mapping",
    "node_mapping",
    "host_mapping",
    "ingress_class_mapping",
    "annotation_mapping",
    "label_mapping",
)
# Those that `diff` applies to its old side.
DIFF_FIELDS = (*MAPPING_FIELDS, "image_substitutions", "mapped_fields", "profiles")
# Those that `volumes restore` takes.
VOLUME_FIELDS = (
    *("name", "uid", "allow", "fail_on", "profiles", "velero_namespace", "mover", "helper_image"),
    *("namespace_mapping", "storage_class_mapping", "image_mapping", "default_registry"),
    *("resource_timeout", "item_operation_timeout", "pod_volume_timeout"),
)


def _allowable(word: str) -> str:
    """Checks a word of `--allow`. A code that is almost an opt-in, like `system-workload`, is a typo."""
    if word not in OPT_INS and (word not in all_codes() or f"{word}s" in OPT_INS):
        hint = suggestion(word, {*OPT_INS, *all_codes()} - {word})
        raise ValueError(f"{word!r} is neither an opt-in nor a code that `restow explain` lists{hint}")
    return word


def _namespace(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise ValueError(f"{name!r} is not a valid namespace name")
    return name


def _claim(name: str) -> str:
    word = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
    if len(name) > 253 or not re.fullmatch(rf"{word}(\.{word})*", name):
        hint = ": a PVC moves only with --namespace-mappings" if "/" in name else ""
        raise ValueError(f"{name!r} is not a valid PVC name{hint}")
    return name


def _host(name: str) -> str:
    if len(name) > 253 or not re.fullmatch(r"[-a-z0-9]+(\.[-a-z0-9]+)*", name.lower()):
        raise ValueError(f"{name!r} is not a host name or a domain: give it without a scheme, a port or a *")
    return name.lower()


def _claim_in_backup(entry: str) -> str:
    namespace, slash, name = entry.rpartition("/")
    return (slash and _namespace(namespace)) + slash + _claim(name)


def _restore_name(name: str) -> str:
    if not re.fullmatch(r"([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?", name, re.ASCII):
        raise ValueError(f"{name!r} cannot be a label's value: use letters, digits, '-', '_' and '.'")
    return name


def _registry(host: str) -> str:
    if not re.fullmatch(r"([-\w.]+(:\d+)?)?", host, re.ASCII):
        raise ValueError(f"{host!r} is not a registry's host: give it without a scheme or a path")
    return host


def _alternatives(text: str) -> list[str]:
    return re.split(r"\sor\s", plain(text))


def _document(value: Any) -> Any:
    return Document.read(value) if isinstance(value, PathLike) else value


_FOUR_HOURS = 4 * 3600.0
_LIST = as_list()
_PAIRS = as_pairs(":")
_IMAGE_PAIRS = as_pairs("=")  # An image may have a colon.
Words = Annotated[tuple[str, ...], _LIST]
# Velero writes zero for a limit that was not given.
TransferLimit = Annotated[Duration, AfterValidator(lambda seconds: seconds or _FOUR_HOURS)]
Namespace = Annotated[str, AfterValidator(_namespace)]
Host = Annotated[Plain, AfterValidator(_host)]
Renames = Annotated[dict[Name, Name], _PAIRS]
ClaimRenames = Annotated[
    dict[Annotated[str, AfterValidator(_claim_in_backup)], Annotated[str, AfterValidator(_claim)]], _PAIRS
]


class StatusFilter(Model):
    """The resources whose status is restored."""

    included_resources: Globs = ()
    excluded_resources: Globs = ()


class UploaderConfig(Model):
    write_sparse_files: bool = False
    parallel_files_download: Annotated[int, Field(ge=0)] = 0


class ConfigMapName(Model):
    """Names a ConfigMap in Velero's namespace."""

    kind: Annotated[Literal["configmap"], from_text(str.lower)] = "configmap"
    name: Name
    api_group: str = ""


class MappedField(Model):
    """One more field for a mapping to change."""

    resource: Name
    type: Literal["namespace", "image", "storage class", "zone", "node"]
    path: Annotated[str, Field(pattern=r"^/[^/]")]


class RestoreSpec(Model):
    """The options of a restore or a transform, with the keys of an options file."""

    name: Annotated[Plain, AfterValidator(_restore_name)] = ""
    uid: str = ""  # Of the Velero Restore that this carries out, if there is one.

    included_namespaces: Globs = ()
    excluded_namespaces: Globs = ()
    included_resources: Globs = ()
    excluded_resources: Globs = ()
    included_names: NameGlobs = ()
    excluded_names: NameGlobs = ()
    include_cluster_resources: bool | None = None
    label_selector: LabelSelector | None = None
    or_label_selectors: Annotated[tuple[LabelSelector, ...], from_text(_alternatives)] = ()
    namespaced_filter_policies: NamespacePolicies = ()
    cluster_scoped_filter_policy: ClusterPolicy | None = None
    resource_policy: ConfigMapName | None = None  # It holds the two above.
    with_dependencies: bool = False
    resource_priorities: Globs = ()

    namespace_mapping: Annotated[dict[Namespace, Namespace], _PAIRS] = Field(default_factory=dict)
    claim_mapping: ClaimRenames = Field(default_factory=dict)
    storage_class_mapping: Renames = Field(default_factory=dict)
    zone_mapping: Renames = Field(default_factory=dict)
    node_mapping: Renames = Field(default_factory=dict)
    host_mapping: Annotated[dict[Host, Host], _PAIRS] = Field(default_factory=dict)
    ingress_class_mapping: Renames = Field(default_factory=dict)
    annotation_mapping: Renames = Field(default_factory=dict)
    label_mapping: Renames = Field(default_factory=dict)
    image_mapping: Annotated[dict[Name, Name], _IMAGE_PAIRS] = Field(default_factory=dict)
    default_registry: Annotated[Plain, AfterValidator(_registry)] = "docker.io"
    image_substitutions: dict[Name, Name] = Field(default_factory=dict)
    mapped_fields: tuple[MappedField, ...] = ()
    rewrite_service_names: bool = True
    rules: tuple[Annotated[Document, BeforeValidator(_document)], ...] = ()
    profiles: tuple[Annotated[Document, BeforeValidator(_document)], ...] = ()
    resource_modifier: ConfigMapName | None = None  # It holds rules.
    skip_default_resource_modifier: bool = False
    velero_namespace: Annotated[Plain, AfterValidator(lambda name: name and _namespace(name))] = "velero"

    preserve_node_ports: bool = False
    preserve_cluster_ips: bool = Field(default=False, alias="preserveClusterIPs")
    restore_volumes: bool = Field(default=True, alias="restorePVs")
    restore_status: StatusFilter | None = None
    rerun_failed_jobs: bool = False
    paused: bool = False
    hooks: Hooks = Hooks.empty()
    uploader_config: UploaderConfig | None = None
    mover: Literal["auto", "velero", "helper", "jobs"] = "auto"
    helper_image: Annotated[Plain, Field(pattern=r"^\S+$")] = "docker.io/library/busybox:1.37.0"

    existing_resource_policy: Annotated[Policy, from_text(lambda text: plain(text) or "none")] = "none"
    existing_resource_policies: Annotated[dict[Name, Policy], _PAIRS] = Field(default_factory=dict)
    allow: Annotated[tuple[Annotated[str, AfterValidator(_allowable)], ...], _LIST] = ()

    provider: Plain = ""
    enabled_actions: Words = ()
    disabled_actions: Words = ()
    action_settings: dict[Name, dict[str, Any]] = Field(default_factory=dict)  # By the action's name.
    preview_plugins: bool = False

    wait: bool = False
    fail_on: Words = ()
    resource_timeout: Annotated[float, Field(ge=0), from_text(parse_duration)] = 600.0
    item_operation_timeout: TransferLimit = _FOUR_HOURS
    pod_volume_timeout: TransferLimit = _FOUR_HOURS

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        if self.label_selector and self.or_label_selectors:
            raise ValueError("give either a selector or an or-selector, not both")
        if self.resource_priorities.count("-") > 1:
            raise ValueError("resource priorities take one '-', between the first and the last resources")
        for what, wanted, unwanted in (
            ("namespace", self.included_namespaces, self.excluded_namespaces),
            ("resource", self.included_resources, self.excluded_resources),
            ("name", self.included_names, self.excluded_names),
        ):
            if "*" in unwanted:
                raise ValueError(f"excluding every {what} with '*' leaves nothing to restore")
            if both := sorted({*wanted} & {*unwanted}):
                raise ValueError(f"the {what} {both[0]!r} is both included and excluded")
        if both := sorted({*self.enabled_actions} & {*self.disabled_actions}):
            raise ValueError(f"the action {both[0]!r} is both enabled and disabled")
        return self

    @model_validator(mode="after")
    def _no_option_inside_a_mapping(self) -> Self:
        """Refuses an option that is indented too far, and so is an entry of the map above it."""
        for name in self.model_fields_set:
            for key in table if isinstance(table := getattr(self, name), dict) else ():
                if not key.islower() and is_option(key):
                    raise ValueError(f"the option {key!r} is indented under {to_camel(name)}; move it out")
        return self

    @property
    def selectors(self) -> tuple[LabelSelector, ...]:
        return (self.label_selector,) if self.label_selector else self.or_label_selectors

    def target_namespace(self, namespace: str) -> str:
        return self.namespace_mapping.get(namespace, namespace)

    def claim_entry(self, namespace: str, name: str) -> str:
        """Returns the key of `claim_mapping` that would hold for a PVC. One with its namespace wins."""
        return entry if (entry := f"{namespace}/{name}") in self.claim_mapping else name

    def target_claim(self, namespace: str, name: str) -> str:
        return self.claim_mapping.get(self.claim_entry(namespace, name), name)

    def over(self, defaults: "RestoreSpec") -> "RestoreSpec":
        """Returns this spec, with its unset fields taken from another. Mappings and files add up."""
        fields = {name: getattr(defaults, name) for name in defaults.model_fields_set}
        if self.label_selector or self.or_label_selectors:
            fields |= {"label_selector": None, "or_label_selectors": ()}
        for name in self.model_fields_set:
            own = getattr(self, name)
            fields[name] = own | fields.get(name, {}) | own if isinstance(own, dict) else own
        if self.uploader_config and defaults.uploader_config:
            given = self.uploader_config.model_dump(exclude_unset=True)
            fields["uploader_config"] = defaults.uploader_config.model_copy(update=given)
        if defaults.profiles:
            fields["profiles"] = defaults.profiles + self.profiles
        return validate(RestoreSpec, fields | {"rules": defaults.rules + self.rules}, "")


def is_option(key: str) -> bool:
    return any(key in (name, field.alias) for name, field in RestoreSpec.model_fields.items())


@dataclass(frozen=True, kw_only=True)
class Connection:
    """Says which cluster to connect to, and as whom. The spec says what to restore."""

    kubeconfig: str | PathLike[str] | None = None  # Else $KUBECONFIG, ~/.kube/config or the Pod's account.
    context: str | None = None
    client: "ApiClient | Configuration | None" = None  # From the `kubernetes` package, in place of those two.
    as_user: str | None = None  # Whom to impersonate, as with kubectl's --as.
    as_groups: tuple[str, ...] = ()
    concurrency: int = 64
    qps: float = 0  # Requests a second; 0 leaves the pace to the server.
