"""Seeded random schemas, from tidy to wild, and values that have a fair chance of matching them."""

from random import Random

NAMES = ["a", "b", "c", "metadata", "kind"]
TYPES = ["object", "object", "array", "string", "integer", "number", "boolean"]
SCALARS = ["", "a", "abc", "2020-01-02", 0, 1, 7, -3, 2**40, 2**53 + 1, 1.5, True, False, None]
VALUES_OF = {
    "string": ["", "a", "abc", "2020-01-02"],
    "integer": [0, 1, 7, -3, 2**40, 2**53 + 1],
    "number": [1, 7, 1.5],
    "boolean": [True, False],
}
CONSTRAINTS = [
    {"minimum": 1},
    {"maximum": 5, "exclusiveMaximum": True},
    {"minLength": 2},
    {"pattern": "^a"},
    {"maxItems": 1},
    {"minProperties": 1},
    {"required": ["a"]},
    {"required": ["b"]},
    {"enum": ["a", 1]},
    {"nullable": True},
    {"description": "words"},
    {"format": "int32"},
    {"format": "int-or-string"},
    {"anyOf": [{"type": "integer"}, {"type": "string"}]},
]
# v1beta1 takes these, and v1 does not.
LAX = [
    {"pattern": "^(?!a)"},
    {"type": "int"},
    {"$schema": "draft-04"},
    {"oneOf": [{"type": "string", "pattern": "^a"}, {"type": "integer", "minimum": 1}]},
    {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]},
]
EXTENSIONS = [
    {"x-kubernetes-preserve-unknown-fields": True},
    {"x-kubernetes-int-or-string": True},
    {"x-kubernetes-embedded-resource": True},
    {"x-kubernetes-list-type": "set"},
    {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]},
    {"x-kubernetes-map-type": "atomic"},
]
# No create through v1beta1 takes these.
WILD = [
    {"uniqueItems": True},
    {"$ref": "#/definitions/x"},
    {"definitions": {"x": {"type": "string"}}},
    {"dependencies": {"a": ["b"]}},
    {"patternProperties": {"^a": {"type": "string"}}},
    {"items": [{"type": "string"}], "additionalItems": False},
    {"additionalProperties": False},
    {"additionalProperties": {"type": "string"}},
    {"type": "null"},
    {"id": "x"},
    {"x-kubernetes-preserve-unknown-fields": False},
    {"x-kubernetes-list-type": "bag"},
    *({"default": value} for value in ("a", 7, [], ["a", "a"], {}, {"a": 1})),
]
STYLES = {
    "tidy": (1.0, CONSTRAINTS + EXTENSIONS),
    "lax": (0.6, CONSTRAINTS + LAX),
    "wild": (0.6, CONSTRAINTS + LAX + EXTENSIONS + WILD),
}


def random_root(random: Random, style: str) -> dict:
    root = _schema(random, style, 3, "object")
    root.pop("nullable", None)
    if style != "tidy" and random.random() < 0.3:
        root.setdefault("properties", {})["metadata"] = {
            "properties": {"name": _schema(random, style, 0, "string")}
        }
    return root


def random_content(random: Random, root: dict) -> dict:
    """The fields of an instance, but for those that every resource has."""
    fields = _object(random, root, 3)
    return {name: value for name, value in fields.items() if name not in ("metadata", "kind")}


def _schema(random, style, depth, kind=None, *, in_branch=False):
    typed, extras = STYLES[style]
    kind = kind or random.choice(TYPES if depth else TYPES[3:])
    node = {"type": kind} if random.random() < (1 - typed if in_branch else typed) else {}

    def below():
        return _schema(random, style, max(depth - 1, 0), in_branch=in_branch)

    if kind == "array" and random.random() < typed + 0.2:
        node["items"] = below()
    elif kind == "object":
        if depth == 3 or random.random() < 0.75:
            names = random.choices(NAMES, weights=[6, 6, 4, 1, 1], k=random.randint(0, 3))
            node["properties"] = {name: below() for name in names}
        if random.random() < 0.3:
            is_map = not node.get("properties") and random.random() < 0.8
            node["additionalProperties"] = below() if is_map else True
    while depth and random.random() < 0.25:
        junctor = random.choice(["allOf", "anyOf", "oneOf", "not"])
        branches = [
            _schema(random, style, depth - 1, random.choice([kind, kind, None]), in_branch=True)
            for _ in range(random.randint(1, 3))
        ]
        node[junctor] = branches[0] if junctor == "not" else branches
    while random.random() < 0.35:
        node.update(random.choice(extras))
    return node


def _value(random, node, depth):
    branches = [branch for junctor in ("allOf", "anyOf", "oneOf") for branch in node.get(junctor, ())]
    if branches and random.random() < 0.5:
        node = {**random.choice(branches), **{key: node[key] for key in ("type",) if key in node}}
    kind = node.get("type") if random.random() < 0.93 else None
    if kind not in TYPES:
        hinted = "object" if "properties" in node else "array" if "items" in node else None
        kind = random.choice([hinted, hinted, "object", "array", None]) if depth > 0 else None
    if kind == "object":
        return _object(random, node, depth - 1)
    if kind == "array":
        return [_value(random, node.get("items", {}), depth - 1) for _ in range(random.randint(0, 2))]
    return random.choice(VALUES_OF.get(kind, SCALARS))


def _object(random, node, depth):
    fields, other = node.get("properties", {}), node.get("additionalProperties")
    names = [name for name in (*NAMES[:3], *fields, "unknown") if random.random() < 0.5]
    found = {
        name: _value(random, fields.get(name, other if isinstance(other, dict) else {}), depth)
        for name in (*names, *node.get("required", ()))
    }
    if node.get("x-kubernetes-embedded-resource"):
        found |= {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "inner"}}
    return found
