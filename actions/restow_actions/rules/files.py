"""Rule files: Velero's resource modifiers, bare or inside their ConfigMap."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from restow.model.documents import Document, Model, validate
from restow.sdk import RestowError
from restow_actions.rules.conditions import Conditions
from restow_actions.rules.merging import check_directives
from restow_actions.rules.operations import Operation
from restow_actions.rules.scalars import parse


class MergePatch(Model):
    patch_data: Any

    @field_validator("patch_data")
    @classmethod
    def _parsed(cls, data: Any) -> Any:
        try:
            values = parse(Document(source="its text", text=data)) if isinstance(data, str) else [data]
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


class Rule(Model):
    conditions: Conditions
    patches: tuple[Operation, ...] = ()
    merge_patches: tuple[MergePatch, ...] = ()
    strategic_patches: tuple[StrategicPatch, ...] = ()

    @model_validator(mode="after")
    def _has_one_kind_of_patch(self) -> Self:
        if sum(map(bool, (self.patches, self.merge_patches, self.strategic_patches))) != 1:
            raise ValueError("give exactly one of patches, mergePatches and strategicPatches")
        return self


class _Modifiers(Model):
    version: str
    resource_modifier_rules: Annotated[list[Any], Field(min_length=1)]

    @field_validator("version")
    @classmethod
    def _is_v1(cls, version: str) -> str:
        if version.lower() != "v1":
            raise ValueError(f"{version!r} is not supported; use v1")
        return version


def read_rules(documents: Iterable[Document]) -> Iterator[tuple[str, Rule]]:
    """Each rule in order, with the name that messages call it by."""
    for document in documents:
        rules = [rule for value in parse(document) for rule in _rules_in(value, document.source)]
        if not rules:
            raise RestowError(f"{document.source} holds no rules")
        for number, rule in enumerate(rules, 1):
            name = f"{document.source}, rule {number}"
            yield name, validate(Rule, rule, name)


def _rules_in(value: Any, source: str) -> list[Any]:
    if not isinstance(value, dict):
        raise RestowError(f"{source}: expected version and resourceModifierRules, or a ConfigMap with them")
    kind = value.get("kind") or ("data" in value and "ConfigMap")
    if not kind:
        return validate(_Modifiers, value, source).resource_modifier_rules
    if kind == "List" and isinstance(value.get("items"), list):
        return [rule for item in value["items"] for rule in _rules_in(item, source)]
    if str(kind).lower() != "configmap":
        raise RestowError(f"{source}: kind: rules come bare or in a ConfigMap, not in a {kind!r}")
    data = value.get("data")
    if not isinstance(data, dict) or len(data) != 1:
        raise RestowError(f"{source}: data: a ConfigMap of rules must have exactly one key")
    [(key, text)] = data.items()
    source = f"{source}: data.{key}"
    values = parse(Document(source=source, text=text)) if isinstance(text, str) else [text]
    return [rule for inner in values or [None] for rule in _rules_in(inner, source)]
