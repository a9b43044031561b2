"""Rule files: Velero's resource modifiers, bare or inside their ConfigMap."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from restow.model.selectors import LabelSelector
from restow.sdk import Item, RestowError
from restow.util import documents, globs
from restow.util.regexes import Regex, compile_regex
from restow.util.syntax import Globs
from restow_actions.rules.merging import check_directives
from restow_actions.rules.operations import Match, Operation
from restow_actions.rules.values import Unquoted, meaning, parse

# Velero's documentation promises more of these than its code gives. They mean what was promised.
_AS_DOCUMENTED = {"*.*": "**", "persistentvolumeclaims.storage.k8s.io": "persistentvolumeclaims"}


class Conditions(documents.Model):
    """The conditions that choose a rule's items."""

    group_resource: Annotated[str, Field(min_length=1)]
    namespaces: Globs = ()
    resource_name_regex: Regex = ""
    label_selector: LabelSelector | None = None
    matches: tuple[Match, ...] = ()

    @field_validator("group_resource")
    @classmethod
    def _is_a_glob(cls, pattern: str) -> str:
        globs.compile_glob(pattern, ".")
        return pattern

    @field_validator("label_selector", mode="before")
    @classmethod
    def _booleans_as_in_velero(cls, value: Any) -> Any:
        """Spells booleans as Velero does: an unquoted `True` or `yes` selects the label value `true`."""
        if isinstance(value, dict):
            return {
                key: child if key == "key" else cls._booleans_as_in_velero(child)
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [cls._booleans_as_in_velero(child) for child in value]
        if isinstance(value, bool | Unquoted) and isinstance(meant := meaning(str(value)), bool):
            return str(meant).lower()
        return value

    @cached_property
    def _compiled(self) -> tuple[Any, Any, Any]:
        """Compiles the patterns once for each rule. A large file would overflow a shared cache."""
        resources = globs.compile_glob(_AS_DOCUMENTED.get(self.group_resource, self.group_resource), ".")
        namespaces = globs.glob_matcher(self.namespaces or ["*"])
        return resources, namespaces, compile_regex(self.resource_name_regex)

    def covers(self, resource: str) -> bool:
        if resource == "namespaces":  # Velero never patches one, so no glob was written with them in mind.
            return self.group_resource == resource
        return bool(self._compiled[0].fullmatch(resource))

    def covers_in_velero(self, resource: str) -> bool:
        return resource != "namespaces" and bool(
            globs.compile_glob(self.group_resource, ".").fullmatch(resource)
        )

    def hold(self, item: Item) -> bool:
        namespace, (_, covers_namespace, names) = item.ref.namespace, self._compiled
        return bool(
            (self.covers(item.resource) or self.covers(item.ref.resource))
            and (not namespace or covers_namespace(namespace))
            and (not self.resource_name_regex or names.search(item.ref.name))
            and (not self.label_selector or self.label_selector.matches(item.metadata.get("labels")))
            and all(match.holds(item.body) for match in self.matches)
        )


class MergePatch(documents.Model):
    patch_data: Any

    @field_validator("patch_data")
    @classmethod
    def _parsed(cls, data: Any) -> Any:
        try:
            values = _values_of(data, "its text")
        except RestowError as error:
            raise ValueError(str(error)) from None
        if len(values) != 1 or not isinstance(values[0], dict):
            raise ValueError("must be one YAML or JSON object")
        return values[0]


class StrategicPatch(MergePatch):
    @field_validator("patch_data")
    @classmethod
    def _directives_are_sound(cls, data: Any) -> Any:
        check_directives(data)
        return data


class Rule(documents.Model):
    """One entry of `resourceModifierRules`: conditions, and the patches for what meets them."""

    conditions: Conditions
    patches: tuple[Operation, ...] = ()
    merge_patches: tuple[MergePatch, ...] = ()
    strategic_patches: tuple[StrategicPatch, ...] = ()

    @model_validator(mode="after")
    def _has_one_kind_of_patch(self) -> Self:
        if sum(map(bool, (self.patches, self.merge_patches, self.strategic_patches))) != 1:
            raise ValueError("give exactly one of patches, mergePatches and strategicPatches")
        return self


class _Modifiers(documents.Model):
    """A whole file of rules."""

    version: str
    resource_modifier_rules: Annotated[list[Any], Field(min_length=1)]

    @field_validator("version")
    @classmethod
    def _is_v1(cls, version: str) -> str:
        if version.lower() != "v1":
            raise ValueError(f"{version!r} is not supported; use v1")
        return version


def read_rules(files: Iterable[documents.Document]) -> Iterator[tuple[str, Rule]]:
    """Yields each rule in order, with the name that messages call it by."""
    for document in files:
        texts = documents.Quota(document.source)  # The texts within a file share one limit.
        rules = [rule for value in parse(document) for rule in _rules_in(value, document.source, texts)]
        if not rules:
            raise RestowError(f"{document.source} holds no rules")
        for text in _texts_in(rules):
            texts.charge_text(text)
        for number, value in enumerate(rules, 1):
            name = f"{document.source}, rule {number}"
            yield name, documents.validate(Rule, value, name)


def _texts_in(value: Any, key: str = "") -> Iterator[str]:
    """Yields the strings in rules that will be parsed: each `patchData`, and each `value` that is JSON."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _texts_in(child, str(name).lower().replace("_", ""))
    elif isinstance(value, list):
        for child in value:
            yield from _texts_in(child)
    elif isinstance(value, str) and (key == "patchdata" or (key == "value" and value.startswith(("{", "[")))):
        yield value


def _rules_in(value: Any, source: str, texts: documents.Quota) -> list[Any]:
    if not isinstance(value, dict):
        raise RestowError(f"{source}: expected version and resourceModifierRules, or a ConfigMap with them")
    kind = value.get("kind") or ("data" in value and "ConfigMap")
    if not kind:
        return documents.validate(_Modifiers, value, source).resource_modifier_rules
    if kind == "List" and isinstance(value.get("items"), list):
        return [rule for item in value["items"] for rule in _rules_in(item, source, texts)]
    if str(kind).lower() != "configmap":
        raise RestowError(f"{source}: kind: rules come bare or in a ConfigMap, not in a {kind!r}")
    data = value.get("data")
    if not isinstance(data, dict) or len(data) != 1:
        raise RestowError(f"{source}: data: a ConfigMap of rules must have exactly one key")
    [(key, text)] = data.items()
    source = f"{source}: data.{key}"
    if isinstance(text, str):
        texts.charge_text(text)
    return [rule for inner in _values_of(text, source) or [None] for rule in _rules_in(inner, source, texts)]


def _values_of(data: Any, source: str) -> list[Any]:
    """Returns the values of YAML or JSON in a string, or of what a file has written out in place."""
    return parse(documents.Document(source=source, text=data)) if isinstance(data, str) else [data]
