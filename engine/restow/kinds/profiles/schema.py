"""The format of a profile. `scripts/profile_schema.py` makes the JSON Schema for editors from it."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, ConfigDict, model_validator

from restow.kinds.catalog import BUILT_IN, full_names
from restow.kinds.paths import dig, find, slots
from restow.kinds.quantities import parse_quantity
from restow.model.objects import Obj
from restow.util.documents import BadKey, Model
from restow.util.globs import checked_glob, expand_braces, glob_matcher, is_literal, matches_any
from restow.util.syntax import plain


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _text(value: Any) -> Any:
    """Returns a truth value or a number as the text that an object has in its place."""
    return str(value).lower() if isinstance(value, int) else value


def _glob(pattern: str) -> str:
    return checked_glob(plain(pattern))


def _path(path: str) -> str:
    first = (path := _glob(path)).strip("/").partition("/")[0]
    if not first or "." in first or "[" in path:
        raise ValueError(f"{path!r} is not a path such as spec/volumes/*/name: join its keys with slashes")
    for step in (step for each in expand_braces(path) for step in re.split("[/|]", each)):
        if step.isdigit() or not (step == "*" or is_literal(step)):
            raise ValueError(f"{path!r} cannot have {step!r}: a step is a whole key, or * for all of a list")
    return path


def _exact(name: str) -> str:
    if not is_literal(name):
        raise ValueError(f"{name!r} cannot be a glob here: write each name in full")
    return name


def _resource(pattern: str) -> str:
    for name in filter(is_literal, expand_braces(pattern := _glob(pattern))):
        if not (re.fullmatch(r"[a-z0-9]+(\.[-a-z0-9]+)+", name) or BUILT_IN.issuperset(full_names(name))):
            raise ValueError(f"{name!r} is not a resource: write PLURAL.GROUP, as the name of its CRD is")
    return pattern


def _regex(pattern: str, groups: int = 0) -> str:
    try:
        if re.compile(pattern).groups < groups:
            raise ValueError(f"{pattern!r} needs a group in parentheses, around the name")
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error.msg}") from None
    return pattern


def _quantity(text: str) -> str:
    parse_quantity(text)
    return text


def _order(text: str) -> str:
    side, _, anchor = " ".join(text.split()).partition(" ")
    if side not in ("before", "after") or not anchor or not is_literal(anchor):
        raise ValueError("write `before RESOURCE` or `after RESOURCE`")
    return f"{side} {full_names(_resource(anchor))[0]}"


def _expanded(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for pattern in patterns for each in expand_braces(pattern))


def _one_or_more(entry: Any) -> BeforeValidator:
    """Takes one entry in place of a list of them."""
    return BeforeValidator(_listed, json_schema_input_type=entry | list[entry])


def _merge_patch(patch: Obj) -> Obj:
    if stray := patch.keys() & {"apiVersion", "kind", "status"}:
        raise ValueError(f"it cannot change the {min(stray)}")
    metadata = patch.get("metadata", {})
    for key, pairs in metadata.items() if isinstance(metadata, dict) else [("", None)]:
        if key not in ("labels", "annotations") or not isinstance(pairs, dict):
            raise ValueError("of the metadata, it may set only maps of labels and annotations")
        if not all(isinstance(value, str | None) for value in pairs.values()):
            raise ValueError(f'the values of {key} must be text: write "on" or "true" in quotes')
    return patch


MergePatch = Annotated[Obj, AfterValidator(_merge_patch)]
Text = Annotated[str, BeforeValidator(_text)]
Path = Annotated[str, AfterValidator(_path)]
Resource = Annotated[str, AfterValidator(_resource)]
Glob = Annotated[Text, AfterValidator(_glob)]
Globs = Annotated[tuple[Glob, ...], AfterValidator(_expanded), _one_or_more(str | int | bool)]
Names = Annotated[Globs, AfterValidator(lambda names: tuple(map(_exact, names)))]
Paths = Annotated[tuple[Path, ...], AfterValidator(_expanded), _one_or_more(str)]
SkipReason = Literal["completed", "generated", "source-cluster", "cluster-config", "not-in-drill"]


class Section(Model):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


def _refuse_empty_values(data: Any, keys: Iterable[str]) -> Any:
    """Refuses a test that was left unfinished, since without it a rule would be for more objects."""
    for key, value in data.items() if isinstance(data, dict) else ():
        if str(key).lower() in keys and value in (None, []):
            raise BadKey(key, f"`{key}` is empty: give it a value, or take it out")
    return data


class When(Section):
    """A test of an object. Every key that is given must hold, and one entry of a list is enough."""

    name: Globs = ()
    namespace: Globs = ()
    """An object at cluster scope has the namespace ""."""
    label: Globs = ()
    """KEY, or KEY=VALUE."""
    annotation: Globs = ()
    """KEY, or KEY=VALUE."""
    path: Paths = ()
    """It must have a value that is not empty, zero or false."""
    in_: Annotated[Globs, pydantic.Field(alias="in")] = ()
    """The values that the path may have, in place of any."""
    condition: Globs = ()
    """TYPE, which must be True, or TYPE=STATUS."""

    @model_validator(mode="before")
    @classmethod
    def _is_finished(cls, data: Any) -> Any:
        return _refuse_empty_values(data, {*cls.model_fields, "in"})

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if self.in_ and not self.path:
            raise ValueError("`in` needs a `path`")
        if not any(getattr(self, key) for key in type(self).model_fields):
            raise ValueError("it tests nothing: give a name, namespace, label, annotation, path or condition")
        return self

    def holds(self, obj: Obj, namespace: str) -> bool:
        return self.admits(namespace) and all(any(map(test, values(obj))) for test, values in self._tests)

    def __str__(self) -> str:
        given = self.model_dump(by_alias=True, exclude_defaults=True)
        return " ".join(f"{key if key == 'in' else f'the {key}'} {', '.join(given[key])}" for key in given)

    def admits(self, namespace: str) -> bool:
        return not self.namespace or matches_any(self.namespace, namespace)

    @cached_property
    def _tests(self) -> list[tuple[Callable[[str], bool], Callable[[Obj], list[str]]]]:
        def values_at_path(obj: Obj) -> list[str]:
            return [str(_text(v)) for path in self.path for v in find(obj, path) if v or self.in_]

        tests = (
            (self.name, lambda obj: [obj["metadata"]["name"]]),
            (self.label, lambda obj: _pairs(obj["metadata"].get("labels"))),
            (self.annotation, lambda obj: _pairs(obj["metadata"].get("annotations"))),
            (self.path and (self.in_ or ("*",)), values_at_path),
            (self.condition, _conditions),
        )
        return [(glob_matcher(patterns), values) for patterns, values in tests if patterns]


def _pairs(entries: Obj | None) -> list[str]:
    return [form for key, value in (entries or {}).items() for form in (key, f"{key}={value}")]


def _conditions(obj: Obj) -> list[str]:
    found = [f"{dig(each, 'type')}={dig(each, 'status')}" for each in find(obj, "status/conditions/*")]
    return found + [each.removesuffix("=True") for each in found]


class Rule(Section):
    when: Annotated[tuple[When, ...], _one_or_more(When)] = ()
    """Without it, the rule is for every object. Of a list, one entry must hold."""
    unless: Annotated[tuple[When, ...], _one_or_more(When)] = ()
    """If one of these holds, the rule does not."""

    @model_validator(mode="before")
    @classmethod
    def _is_finished(cls, data: Any) -> Any:
        return _refuse_empty_values(data, {"when", "unless"})

    def holds(self, obj: Obj, namespace: str) -> bool:
        applies = not self.when or any(each.holds(obj, namespace) for each in self.when)
        return applies and not any(each.holds(obj, namespace) for each in self.unless)


class Skip(Rule):
    """Leaves an object out."""

    reason: SkipReason
    message: str = ""


class Warn(Rule):
    """Gives a restored object a warning."""

    code: Annotated[str, pydantic.Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]
    message: str
    unless_restored: Annotated[Resource, AfterValidator(_exact)] | None = None
    """There is no warning if the object of this resource that has the same name is restored."""


class Patch(Rule):
    """Changes an object."""

    patch: MergePatch
    message: str
    """Why, for the note."""


class Refuse(Rule):
    """Keeps an object that has no harmless form from being written."""

    message: str


class Drop(Rule):
    """Takes off what holds only for the object that was backed up."""

    labels: Globs = ()
    annotations: Globs = ()
    fields: Paths = ()
    message: str = ""
    """Why, for the note, if there is one."""

    @model_validator(mode="after")
    def _keeps_the_identity(self) -> Self:
        identity = {"apiVersion", "kind", "metadata", "metadata/name", "metadata/namespace"}
        if vital := identity & {each.strip("/") for each in self.fields}:
            raise BadKey("fields", f"an object cannot do without its {min(vital)}")
        return self

    def places(self, obj: Obj) -> Iterator[tuple[Any, Any]]:
        """Yields the container and the key of each value to drop, whether or not the rule holds."""
        for part, patterns in (("labels", self.labels), ("annotations", self.annotations)):
            if patterns and (entries := obj["metadata"].get(part)):
                yield from ((entries, key) for key in entries if matches_any(patterns, key))
        for path in self.fields:
            yield from slots(obj, path)


class DropIfEmpty(Drop):
    """Takes off what holds only with the data, if all of the object's PVCs come back empty."""

    claim_label: str
    """The label of those PVCs. Its value is the one that the object has for it, or else the object's name."""


class Field(Section):
    """A field that holds a name."""

    path: Path
    """A `|` enters the JSON document in the text that the path has led to."""
    pattern: Annotated[str, AfterValidator(lambda pattern: _regex(pattern, groups=1))] = ""
    """A regular expression whose group is the name, if that is only a part of the text."""


def _as_fields(value: Any) -> Any:
    return [{"path": each} if isinstance(each, str) else each for each in _listed(value)]


def _one_for_each_path(fields: tuple[Field, ...]) -> tuple[Field, ...]:
    return tuple(each.model_copy(update={"path": p}) for each in fields for p in expand_braces(each.path))


FieldList = Annotated[
    tuple[Field, ...],
    BeforeValidator(_as_fields, json_schema_input_type=str | Field | list[str | Field]),
    AfterValidator(_one_for_each_path),
]


class Fields(Section):
    """The fields that the mappings change, by what they hold."""

    namespace: FieldList = ()
    image: FieldList = ()
    storage_class: FieldList = ()
    ingress_class: FieldList = ()
    zone: FieldList = ()
    node: FieldList = ()
    host: FieldList = ()
    """Host names that the object serves."""
    tls_host: FieldList = ()
    """Host names that a certificate is for."""
    node_selector: Paths = ()
    """Maps of labels, or requirements, in which the keys show the zones and the nodes."""


class Clone(Section):
    """What a copy in another namespace must not share with its original."""

    addresses: Paths = ()
    """Fields that ask for one address or load balancer."""
    address_annotations: Names = ()
    load_balancer_ids: Names = ()
    """Annotations with which a controller, in any cluster, takes over the load balancer that they name."""
    dns_annotations: Names = ()
    """Annotations that ask for a DNS record."""
    tracking: Names = ()
    """Labels and annotations by which a GitOps tool knows its objects, and prunes them."""
    own_labels: Names = ()
    """Such labels that selectors use too. The copy gets a value of its own for each."""
    own_fields: FieldList = ()
    """Fields that record the value of one of those labels."""
    warn: Annotated[tuple[Warn, ...], _one_or_more(Warn)] = ()
    """For any copy in another namespace. The keys below apply only while the original is live."""
    paused: bool = False
    """It stays paused until `restow resume`, as a schedule does."""
    drop: Annotated[tuple[Drop, ...], _one_or_more(Drop)] = ()
    """What only the original may have, such as its archive. A value that a rule has changed stays."""
    patch: Annotated[tuple[Patch, ...], _one_or_more(Patch)] = ()
    refuse: Annotated[tuple[Refuse, ...], _one_or_more(Refuse)] = ()


class Outside(Rule):
    """Says that the object manages something outside the cluster, such as a cloud's database."""

    patch: MergePatch = {}  # noqa: RUF012
    """What has its controller leave that thing alone. Without one, the object is not written."""


class Manages(Section):
    """How an object that a GitOps tool applies names this one, which `volumes restore` then pauses."""

    name: Globs = ()
    """The labels or annotations that have the name, up to any colon."""
    namespace: Globs = ()
    """Those that have the namespace. Without one, it may be in any."""


class ResourceProfile(Section):
    """What restow knows of one resource."""

    fields: Fields = Fields()
    references: dict[Annotated[Resource, AfterValidator(_exact)], Paths] = {}  # noqa: RUF012
    """By resource, the fields that name an object which this one needs."""
    pod_templates: Paths = ()
    scale_target: Paths = ()
    """Where an autoscaler names its workload."""
    order: Annotated[str, AfterValidator(_order)] = ""
    """`before RESOURCE` or `after RESOURCE`."""
    skip: Annotated[tuple[Skip, ...], _one_or_more(Skip)] = ()
    drop: Annotated[tuple[Drop, ...], _one_or_more(Drop)] = ()
    drop_if_empty: Annotated[tuple[DropIfEmpty, ...], _one_or_more(DropIfEmpty)] = ()
    patch: Annotated[tuple[Patch, ...], _one_or_more(Patch)] = ()
    warn: Annotated[tuple[Warn, ...], _one_or_more(Warn)] = ()
    long_lived: bool = False
    """It is restored even if its name and its status look like those of work that has ended."""
    status: Literal["", "rebuilt", "restore"] = ""
    """`rebuilt` if its controller works the whole status out again, and `restore` if that must come back."""
    keep_status: Names = ()
    """The keys of its status that must come back, if the rest is rebuilt."""
    pause: MergePatch = {}  # noqa: RUF012
    """The merge patch with which --paused stops it."""
    pause_reconcile: MergePatch = {}  # noqa: RUF012
    """The one with which its operator leaves it alone, as it must until the status is back."""
    outside: Annotated[tuple[Outside, ...], _one_or_more(Outside)] = ()
    gitops: bool = False
    """It applies manifests. So it waits for the data of their PVCs, and its clone stays paused."""
    ready: Annotated[tuple[When, ...], _one_or_more(When)] = ()
    """What --wait waits for."""
    clone: Clone = Clone()
    manages: Manages = Manages()
    converted_by: str = ""
    """The action that turns it into a built-in kind. `suggest` enables it if the target lacks this one."""
    network_policy: bool = False
    """No workload of its namespace starts without it."""
    workload: bool = False
    """A --baseline reports it if it has left the backup."""


class Source(Section):
    """Where the facts were read."""

    url: str
    version: Text


class Metadata(Section):
    name: str = ""
    """If it is not that of the file."""
    title: str = ""
    """What messages call it."""
    sources: Annotated[tuple[Source, ...], _one_or_more(Source)] = ()
    run_with: Text = ""
    """The version of the project that restores were tested against while it ran."""


class Drivers(Section):
    """Storage drivers."""

    csi: Names = ()
    """CSI drivers whose names do not show that they are."""
    file_shares: Globs = ()
    """Those whose volumes are shared, whatever their access modes say. Only in built-in profiles."""
    aliases: dict[str, str] = {}  # noqa: RUF012
    """A driver, and another whose disks it uses. Only in built-in profiles."""


class FieldManagers(Section):
    """The names under which the project writes. A rollback tells by them whether a person made an edit."""

    platform: Globs = ()
    controllers: Globs = ()
    gitops: Globs = ()


class HelperPods(Section):
    """What keeps the project from injecting containers into restow's own short-lived Pods."""

    labels: dict[str, Text] = {}  # noqa: RUF012
    annotations: dict[str, Text] = {}  # noqa: RUF012


class Drills(Section):
    """What `restow drill` knows of the project."""

    namespace_labels: dict[str, Text] = {}  # noqa: RUF012
    """Labels that keep it from injecting containers into a namespace's Pods."""
    policy_agents: Globs = ()
    """The names of its DaemonSets that enforce NetworkPolicies."""


class Profile(Section):
    """What restow knows of one project."""

    api_version: Literal["restow.io/v1"]
    kind: Literal["Profile"]
    metadata: Metadata = Metadata()
    resources: dict[Resource, ResourceProfile] = {}  # noqa: RUF012
    """By PLURAL.GROUP, which may be a glob."""
    pod_template: Fields = Fields()
    """The fields of every Pod and Pod template."""
    drivers: Drivers = Drivers()
    helper_pods: HelperPods = HelperPods()
    drills: Drills = Drills()
    field_managers: FieldManagers = FieldManagers()
    """Only built-in profiles may have it."""
    public_annotations: Globs = ()
    """Annotations whose names --redact keeps. Only built-in profiles may have it."""

    @model_validator(mode="after")
    def _names_what_is_looked_up(self) -> Self:
        for pattern, facts in self.resources.items():
            needs_a_name = facts.network_policy or facts.pause or facts.scale_target
            if needs_a_name and not all(map(is_literal, expand_braces(pattern))):
                message = f"{pattern!r} cannot be a glob, as it has networkPolicy, pause or scaleTarget"
                raise BadKey("resources", message)
        return self


class LoadBalancers(Section):
    """How a Service of the type LoadBalancer is made internal."""

    classes: Globs = ()
    """The values of loadBalancerClass that the cloud's own controllers serve."""
    internal: dict[str, Text] = {}  # noqa: RUF012
    """The annotations to set. If there are two, each is read by another controller."""
    also_internal: dict[str, Annotated[Text, AfterValidator(_regex)]] = {}  # noqa: RUF012
    """Annotations that are recognised and never written, with a regular expression for the value."""


class Ingresses(Section):
    """The cloud's own controllers for Ingresses and Gateways."""

    controllers: Globs = ()
    """By their names in an IngressClass, or by the usual names of the class."""
    internal: dict[str, Text] = {}  # noqa: RUF012
    """The annotation that makes an Ingress internal."""
    built_in_classes: Globs = ()
    """Classes that need no IngressClass. The first also serves an Ingress that has no class."""
    annotation_only: Globs = ()
    """Classes that work only in the annotation kubernetes.io/ingress.class."""
    internal_gateway_classes: Globs = ()


class Cloud(Section):
    """What only one cloud understands. Its name is that of the provider."""

    api_version: Literal["restow.io/v1"]
    kind: Literal["Cloud"]
    metadata: Metadata = Metadata()
    aliases: Names = ()
    node_ids: Globs = ()
    """What the providerID of a node looks like."""
    drivers: Globs = ()
    """CSI drivers, in-tree provisioners and in-tree types of volume."""
    node_labels: Globs = ()
    """Labels that only its nodes have."""
    portable_node_labels: Globs = ()
    """Those of them that an autoscaler or an installer may set elsewhere too."""
    node_pool_labels: Names = ()
    identities: Globs = ()
    """Annotations that give a ServiceAccount or a Pod a role in the cloud."""
    finalizers: Globs = ()
    minimum_disk_size: Annotated[str, AfterValidator(_quantity)] = ""
    on_premises: bool = False
    """A private address does not show that a load balancer is internal."""
    load_balancers: LoadBalancers = LoadBalancers()
    ingresses: Ingresses = Ingresses()
