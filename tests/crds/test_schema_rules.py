"""An example of each rule. Each is a version of one CRD, migrated and installed on Kubernetes 1.34."""

from typing import NamedTuple

import pytest

from crds.definitions import (
    at_once,
    copied,
    crd_of,
    install,
    kept,
    schema_of,
    stored,
    uninstall,
    version_of,
    with_spec,
)
from restow_actions.crds.action import convert
from restow_actions.crds.layout import V1, V1BETA1

GROUP = "schema-rules.test"
STRING, INTEGER, OBJECT = {"type": "string"}, {"type": "integer"}, {"type": "object"}
DEEP = {"known": "a", "unknown": {"deep": [{"null": None, "big": 2**53 + 1}]}}
KNOWN = {"type": "object", "properties": {"known": STRING}}
PORTS = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["port"],
    "items": {"type": "object", "properties": {"port": INTEGER}},
}


class Case(NamedTuple):
    schema: dict  # Of `spec`, unless `is_root`.
    whole: list  # Values that must come back as they are.
    refused: list = []  # noqa: RUF012
    warning: str = ""
    is_root: bool = False

    def root(self):
        return self.schema if self.is_root else with_spec(self.schema)

    def content(self, value):
        return value if self.is_root else {"spec": value}


CASES = {
    "described object": Case(KNOWN, [DEEP], [{"known": 1}]),
    "bare object": Case(OBJECT, [DEEP], ["text"]),
    "objects in lists": Case({"type": "array", "items": {"type": "array", "items": KNOWN}}, [[[DEEP]]]),
    "objects in a map": Case({**OBJECT, "additionalProperties": KNOWN}, [{"a": DEEP}], [{"a": 1}]),
    "open map": Case({**OBJECT, "additionalProperties": True}, [{"a": DEEP, "b": None}]),
    "map of anything": Case({**OBJECT, "additionalProperties": {}}, [{"a": DEEP, "b": None}]),
    "empty map": Case({**OBJECT, "additionalProperties": False}, [{}], [{"a": 1}]),
    "no type": Case({"properties": {"n": {"minimum": 1}}}, [DEEP, "text", [DEEP], None], [{"n": 0}]),
    "no items": Case({"type": "array"}, [[DEEP, None, 1]], [1]),
    "unknown type": Case({"type": "int", "minimum": 1}, [1], [0], "dropped the unknown type 'int', at .spec"),
    "pattern": Case({**STRING, "pattern": "^(?!a)"}, ["b"], [1], "dropped a pattern"),
    "unknown format": Case({**STRING, "format": "colour"}, ["red"], [1]),
    "int or string": Case({"anyOf": [STRING, INTEGER]}, [1, "1%", None], [True, {}]),
    "int or string with limits": Case(
        {"oneOf": [{**INTEGER, "minimum": 1}, {**STRING, "pattern": "%$"}]}, [1, "1%"], [0, "1", 1.5]
    ),
    "other union": Case(
        {"anyOf": [{**STRING, "minLength": 2}, {"type": "array", "items": KNOWN}]},
        ["ab", [DEEP]],
        ["a", [1]],
        "any type is allowed, not only array or string, at .spec",
    ),
    "allOf": Case(
        {"allOf": [KNOWN, {"properties": {"known": {**STRING, "minLength": 1}}, "description": "words"}]},
        [DEEP],
        [1, {"known": 1}, {"known": ""}],
    ),
    "oneOf that repeats the node's types": Case(
        {**KNOWN, "oneOf": [{**KNOWN, "required": ["known"]}, {**OBJECT, "required": ["other"]}]},
        [DEEP, {"other": 1}],
        [{}, {"known": "a", "other": 1}],
    ),
    "oneOf that only types tell apart": Case(
        {"oneOf": [{"required": ["a"], "properties": {"a": kind}} for kind in (STRING, OBJECT)]},
        [{"a": "text"}, {"a": DEEP}],
        [{}],
        "several branches of oneOf may match, at .spec",
    ),
    "not": Case({**OBJECT, "not": {**OBJECT, "required": ["a"]}}, [DEEP], [{"a": 1}]),
    "not of a type": Case({"not": STRING}, [1, DEEP], [], "dropped not"),
    "metadata in a branch": Case(
        {"anyOf": [{"required": ["a"], "properties": {"metadata": {"required": ["b"]}}}]},
        [{"a": 1, "metadata": {"b": 1}}],
        [{}],
        "at .spec.metadata",
    ),
    "closed object": Case({**KNOWN, "additionalProperties": False}, [DEEP], [], "beside properties"),
    "tuple": Case({"type": "array", "items": [STRING, KNOWN]}, [["a", DEEP]], [1], "a list of items"),
    "unique scalars": Case({"type": "array", "items": STRING, "uniqueItems": True}, [["a"]], [["a", "a"]]),
    "unique objects": Case(
        {"type": "array", "items": KNOWN, "uniqueItems": True}, [[DEEP]], [], "uniqueItems"
    ),
    "reference": Case({"$ref": "#/definitions/a", "definitions": {"a": KNOWN}}, [DEEP], [], "dropped $ref"),
    "dependencies": Case({**KNOWN, "dependencies": {"a": ["b"]}}, [DEEP], [], "dropped dependencies"),
    "patternProperties": Case(
        {**OBJECT, "patternProperties": {"^k": STRING}}, [DEEP], [], "patternProperties"
    ),
    "inert keywords": Case({**KNOWN, "$schema": "draft-04", "id": "a"}, [DEEP]),
    "unfit default": Case({**INTEGER, "minimum": 1, "default": 0}, [1], [0], "dropped a default"),
    "optional list key": Case(PORTS, [[{"port": 1}, {"more": 1}]], [[1]], "x-kubernetes-list-type: map"),
    "required list key": Case(
        {**PORTS, "items": {**PORTS["items"], "required": ["port"]}},
        [[{"port": 1, **DEEP}]],
        [[{"port": 1}] * 2],
    ),
    "set of objects": Case(
        {"type": "array", "x-kubernetes-list-type": "set", "items": KNOWN}, [[DEEP]], [[DEEP, DEEP]]
    ),
    "embedded resource": Case(
        {"x-kubernetes-embedded-resource": True, "properties": {"kind": {}, "metadata": {}, "spec": KNOWN}},
        [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": DEEP, "more": 1}],
        [{"spec": {}}],
    ),
    "untyped root": Case({"required": ["a"], "properties": {"kind": {}}}, [{"a": DEEP}], [{}], is_root=True),
    "map at the root": Case({"additionalProperties": KNOWN}, [DEEP], [], "at the root", is_root=True),
    "branches at the root": Case(
        {"anyOf": [{"properties": {"a": {"properties": {"b": {"minimum": 1}}}}}]},
        [{"a": DEEP}, {"a": None}],
        [{"a": {"b": 0}}],
        is_root=True,
    ),
    "described metadata": Case({"properties": {"metadata": {"description": "words"}}}, [DEEP], is_root=True),
    "constrained metadata": Case(
        {"properties": {"metadata": {"properties": {"name": {"maxLength": 2}, "labels": OBJECT}}}},
        [],
        [{}],
        "all but name and generateName, at .metadata",
        is_root=True,
    ),
}


@pytest.fixture(scope="module")
def answers(cluster):
    """What the server keeps of each value, by case: first of `whole`, then of `refused`."""
    names = {name: f"v{number}" for number, name in enumerate(CASES, 2)}
    versions = [version_of(case.root(), names[name]) for name, case in CASES.items()]
    crd = crd_of(GROUP, versions=[version_of(None), *versions])
    convert(crd)
    install(cluster, crd)
    asked = [
        (name, case.content(value)) for name, case in CASES.items() for value in case.whole + case.refused
    ]
    found = {name: [] for name in CASES}
    replies = at_once(lambda pair: kept(cluster, GROUP, names[pair[0]], pair[1]), asked)
    for (name, _), reply in zip(asked, replies, strict=True):
        found[name].append(reply)
    uninstall(cluster, crd)
    return found


@pytest.mark.parametrize("name", CASES)
def test_valid_values_come_back_whole_and_invalid_ones_are_still_refused(name, answers):
    case = CASES[name]
    assert answers[name] == [*map(case.content, case.whole), *[None] * len(case.refused)]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_warning_comes_only_with_a_loosened_constraint(case):
    notices = convert(crd_of(versions=[version_of(case.root())]))
    assert {notice.code for notice in notices} == ({"schema-loosened"} if case.warning else set())
    assert case.warning in "\n".join(notice.message for notice in notices)


@pytest.mark.parametrize("served", [[V1, V1BETA1], [V1BETA1]], ids=["both", "beta"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_an_old_server_takes_it_and_a_second_conversion_changes_nothing(case, served, old_cluster):
    crd = crd_of(versions=[version_of(case.root())])
    convert(crd, served)
    stored(old_cluster, crd)
    again = copied(crd)
    assert (convert(again, served), again) == ([], crd)


def test_a_default_that_fits_is_kept(cluster):
    described = {**KNOWN, "default": {"known": "a"}, "required": ["known"]}
    crd = crd_of(versions=[version_of(with_spec(described))])
    assert convert(crd) == []
    assert schema_of(stored(cluster, crd))["properties"]["spec"]["default"] == {"known": "a"}


def test_the_root_gives_up_what_a_status_subresource_rules_out(cluster):
    root = {"required": ["spec"], "anyOf": [{"required": ["a"]}], "maxProperties": 9}
    crd = crd_of(versions=[version_of(root)], subresources={"status": {}})
    assert [notice.message for notice in convert(crd)] == [
        f"v1: dropped {keyword}, which a status subresource rules out, at the root"
        for keyword in ("anyOf", "maxProperties")
    ]
    assert schema_of(stored(cluster, crd))["required"] == ["spec"]


def test_one_warning_covers_a_cause_in_all_places_and_versions():
    root = {"properties": {f"f{number:02}": {"type": "int"} for number in range(25)}}
    (notice,) = convert(crd_of(versions=[version_of(root), version_of(root, "v2")]))
    assert notice.message.startswith("v1, v2: dropped the unknown type 'int', at .f00, .f01, ")
    assert notice.message.endswith(".f19 and 5 more")


def test_a_very_deep_schema_is_migrated():
    root = OBJECT
    for _ in range(200):
        root = {"properties": {"spec": root}}
    crd = crd_of(versions=[version_of(root)])
    convert(crd)
    node = schema_of(crd)
    while "properties" in node:
        node = node["properties"]["spec"]
    assert node == {**OBJECT, "x-kubernetes-preserve-unknown-fields": True}
