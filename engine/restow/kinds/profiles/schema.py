"""The format of a profile. `scripts/profile_schema.py` makes the JSON Schema for editors from it."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, ConfigDict, model_validator

from restow.kinds.catalog import BUILT_IN, full_names
from restow.kinds.paths import dig, find, slots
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


def checked_regex(pattern: str, groups: int = 0) -> str:
    try:
        if re.compile(pattern).groups < groups:
            raise ValueError(f"{pattern!r} needs a group in parentheses, around the name")
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error.msg}") from None
    return pattern


def _order(text: str) -> str:
    side, _, anchor = " ".join(text.split()).partition(" ")
    if side not in ("before", "after") or not anchor or not is_literal(anchor):
        raise ValueError("write `before RESOURCE` or `after RESOURCE`")
    return f"{side} {full_names(_resource(anchor))[0]}"


def _expanded(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for pattern in patterns for each in expand_braces(pattern))


def one_or_more(entry: Any) -> BeforeValidator:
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
Globs = Annotated[tuple[Glob, ...], AfterValidator(_expanded), one_or_more(str | int | bool)]
Names = Annotated[Globs, AfterValidator(lambda names: tuple(map(_exact, names)))]
Paths = Annotated[tuple[Path, ...], AfterValidator(_expanded), one_or_more(str)]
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
    """The object's name matches this glob."""
    namespace: Globs = ()
    """Its namespace matches this glob. At cluster scope, the namespace is ""."""
    label: Globs = ()
    """It has the label `KEY`, or `KEY=VALUE`."""
    annotation: Globs = ()
    """It has the annotation `KEY`, or `KEY=VALUE`."""
    path: Paths = ()
    """The value at this path is not empty, zero or false."""
    in_: Annotated[Globs, pydantic.Field(alias="in")] = ()
    """The value at `path` is one of these."""
    condition: Globs = ()
    """Its status has the condition `TYPE` as True, or `TYPE=STATUS`."""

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
        if self.namespace and not self.admits(namespace):
            return False
        for test, values in self._tests:  # noqa: SIM110  It runs often, and a generator takes twice as long.
            if not any(map(test, values(obj))):
                return False
        return True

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
    return [*entries, *[f"{key}={value}" for key, value in entries.items()]] if entries else []


def _conditions(obj: Obj) -> list[str]:
    found = [f"{dig(each, 'type')}={dig(each, 'status')}" for each in find(obj, "status/conditions/*")]
    return found + [each.removesuffix("=True") for each in found]


class Rule(Section):
    when: Annotated[tuple[When, ...], one_or_more(When)] = ()
    """Without it, the rule is for every object. Of a list, one entry must hold."""
    unless: Annotated[tuple[When, ...], one_or_more(When)] = ()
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
    pattern: Annotated[str, AfterValidator(lambda pattern: checked_regex(pattern, groups=1))] = ""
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
    """The paths that ask for one address. A copy loses those that a live object has."""
    address_annotations: Names = ()
    """The annotations that do so."""
    load_balancer_ids: Names = ()
    """The annotations by which a controller takes over a load balancer. A Service loses them in another
    cluster too."""
    dns_annotations: Names = ()
    """The annotations that ask for a DNS record. They count as addresses, and `--host-mappings` changes
    them."""
    tracking: Names = ()
    """The labels and annotations by which a GitOps tool prunes its objects. A copy loses them."""
    own_labels: Names = ()
    """Such labels that selectors use too. The copy gets a value of its own for each."""
    own_fields: FieldList = ()
    """Fields that record the value of one of those labels."""
    warn: Annotated[tuple[Warn, ...], one_or_more(Warn)] = ()
    """A warning for any copy in another namespace."""
    paused: bool = False
    """If true, a clone of a live original is paused until `restow resume`."""
    drop: Annotated[tuple[Drop, ...], one_or_more(Drop)] = ()
    """What only a live original may have, such as its archive. A value that one of your rules has changed
    stays."""
    patch: Annotated[tuple[Patch, ...], one_or_more(Patch)] = ()
    """A merge `patch` that makes a clone of a live original harmless, with a `message`."""
    refuse: Annotated[tuple[Refuse, ...], one_or_more(Refuse)] = ()
    """A clone of a live original has no harmless form, so it is not written. The `message` says why."""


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

    fields: Fields = Fields.empty()
    """The paths that the mappings change, by what they hold."""
    references: dict[Annotated[Resource, AfterValidator(_exact)], Paths] = {}  # noqa: RUF012
    """By resource, the paths that name an object which this one needs. That resource is written first, unless
    `order` says otherwise, and a filtered restore brings the object along."""
    pod_templates: Paths = ()
    """The paths of Pod templates. They are mapped, and their references are followed."""
    scale_target: Paths = ()
    """Where an autoscaler names its workload."""
    order: Annotated[str, AfterValidator(_order)] = ""
    """`before RESOURCE` or `after RESOURCE`. It does not move a kind that restow orders itself, such as
    Secrets."""
    skip: Annotated[tuple[Skip, ...], one_or_more(Skip)] = ()
    """Leaves an object out, with an optional `message`. The `reason` is `completed` for work that had ended,
    `generated` for what a controller makes again, `source-cluster` for what each cluster makes for itself,
    `cluster-config` for what a distribution keeps for itself, or `not-in-drill` for what only a drill leaves
    out."""
    drop: Annotated[tuple[Drop, ...], one_or_more(Drop)] = ()
    """The `labels`, `annotations` and `fields` that a controller recorded in the source cluster. A restore
    takes them off, an update keeps the live ones, and `diff` ignores them."""
    drop_if_empty: Annotated[tuple[DropIfEmpty, ...], one_or_more(DropIfEmpty)] = ()
    """What it must lose if all its PVCs come back empty, written as for `drop`. `claimLabel` names the label
    of those PVCs."""
    patch: Annotated[tuple[Patch, ...], one_or_more(Patch)] = ()
    """Changes an object in every restore, with a merge `patch` and a `message` that says why."""
    warn: Annotated[tuple[Warn, ...], one_or_more(Warn)] = ()
    """Gives an object a warning, with a `code` and a `message`. With `unlessRestored: RESOURCE`, there is
    none if its namesake in that resource is restored."""
    long_lived: bool = False
    """If true, it is restored even if it looks like work that has ended."""
    status: Literal["", "rebuilt", "restore"] = ""
    """`restore` brings the whole status back. `rebuilt` says that its controller works it out again."""
    keep_status: Names = ()
    """The top-level keys of its status that must come back."""
    pause: MergePatch = {}  # noqa: RUF012
    """The merge patch with which `--paused` stops it. It adds no map that would lack a key which the CRD
    requires."""
    pause_reconcile: MergePatch = {}  # noqa: RUF012
    """The merge patch with which its operator leaves it alone until its status is back. `--paused` uses it if
    there is no `pause`."""
    outside: Annotated[tuple[Outside, ...], one_or_more(Outside)] = ()
    """It manages something outside the cluster. It gets the rule's `patch` until `restow resume`, and for
    good in a clone. Without a `patch`, it is not written."""
    gitops: bool = False
    """If true, it applies manifests. It waits for the volumes' data, and its clone is paused, so it needs a
    `pause`."""
    ready: Annotated[tuple[When, ...], one_or_more(When)] = ()
    """The test for which `--wait` waits."""
    clone: Clone = Clone.empty()
    """What a copy of it in another namespace must not share with the original."""
    manages: Manages = Manages.empty()
    """For a GitOps tool's object, the labels or annotations that have its `name` and `namespace` on what it
    applies. `volumes restore` pauses it."""
    converted_by: str = ""
    """The action that `suggest` enables if the target does not serve this resource."""
    network_policy: bool = False
    """If true, no workload of its namespace starts without it."""
    workload: bool = False
    """If true, a baseline reports it when it has left the backup."""


class Source(Section):
    """Where the facts were read."""

    url: str
    version: Text


class Metadata(Section):
    name: str = ""
    """If it is not that of the file."""
    title: str = ""
    """What messages call it."""
    sources: Annotated[tuple[Source, ...], one_or_more(Source)] = ()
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
    metadata: Metadata = Metadata.empty()
    resources: dict[Resource, ResourceProfile] = {}  # noqa: RUF012
    """By PLURAL.GROUP, which may be a glob."""
    pod_template: Fields = Fields.empty()
    """The fields of every Pod and Pod template."""
    drivers: Drivers = Drivers.empty()
    helper_pods: HelperPods = HelperPods.empty()
    drills: Drills = Drills.empty()
    field_managers: FieldManagers = FieldManagers.empty()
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
