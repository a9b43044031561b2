"""Prints the table of field types and merge strategies that rules use, from a server's OpenAPI.

kubectl get --raw /openapi/v2 | python scripts/rule_schema.py > actions/restow_actions/rules/schema.json

A field is its type, then its strategy and merge key if it has them: `[]core.v1.Container merge name`.
`[]T` is a list of T, and `{}T` a map of T.
"""

import json
import sys
from typing import Any

Schema = dict[str, Any]

BUILT_IN = ("io.k8s.api.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator.")
FORMATS = {"byte": "bytes", "int-or-string": "int-or-string"}


def derive(openapi: Schema) -> Schema:
    definitions = openapi["definitions"]
    kinds = {
        f"{gvk['group']}/{gvk['version']} {gvk['kind']}".lstrip("/"): name
        for name, definition in definitions.items()
        if name.startswith(BUILT_IN)
        if definition.get("properties", {}).get("metadata", {}).get("$ref", "").endswith(".ObjectMeta")
        for gvk in definition.get("x-kubernetes-group-version-kind", ())
    }
    types: Schema = {}
    pending = list(kinds.values())
    while pending:
        name = pending.pop()
        if short(name) not in types:
            types[short(name)] = {
                key: f"{type_of(field, definitions, pending)} {strategy_of(field)}".strip()
                for key, field in definitions[name]["properties"].items()
                if key != "status" or name not in kinds.values()  # Rules never see a status.
            }
    return {"kinds": {kind: short(name) for kind, name in kinds.items()}, "types": types}


def short(name: str) -> str:
    return ".".join(name.split(".")[-3:])


def type_of(field: Schema, definitions: Schema, pending: list[str]) -> str:
    """Adds the named types that it meets to `pending`."""
    if name := field.get("$ref", "").rpartition("/")[2]:
        if "properties" not in definitions[name]:
            return type_of(definitions[name], definitions, pending)
        pending.append(name)
        return short(name)
    for key, prefix in (("items", "[]"), ("additionalProperties", "{}")):
        if key in field:
            return prefix + type_of(field[key], definitions, pending)
    return FORMATS.get(field.get("format", "")) or str(field.get("type", "any"))


def strategy_of(field: Schema) -> str:
    # `retainKeys` only guides the making of patches, not their application.
    strategies = set(field.get("x-kubernetes-patch-strategy", "").split(",")) & {"merge", "replace"}
    return " ".join([*strategies, field.get("x-kubernetes-patch-merge-key", "")])


def render(table: Schema) -> str:
    """JSON with a line for each kind and each type."""
    sections = []
    for title, rows in table.items():
        lines = (f"{json.dumps(name)}: {json.dumps(rows[name], sort_keys=True)}" for name in sorted(rows))
        sections.append(f'"{title}": {{\n' + ",\n".join(lines) + "\n}")
    return "{\n" + ",\n".join(sections) + "\n}"


if __name__ == "__main__":
    print(render(derive(json.load(sys.stdin))))
