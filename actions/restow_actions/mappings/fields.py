"""Finds and renames the namespaces, images, classes, zones, nodes or hosts in an object.

The profiles name most fields. In a custom resource, others are found by the shape of its CRD's schema.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from restow import kinds
from restow.kinds.paths import slots
from restow.kinds.profiles.schema import Fields
from restow.model.objects import dumps, loads
from restow.sdk import Context, Item, Obj, dig
from restow_actions.related import schema_of

FieldType = Literal[
    "namespace", "image", "storage class", "zone", "node", "host", "tls host", "ingress class"
]
_LABEL_KEYS = {"zone": kinds.ZONE_KEYS, "node": kinds.NODE_KEYS}


class FieldPath(NamedTuple):
    path: str  # A `|` enters the JSON document in the text that the path has led to.
    keys: str = ""  # With this pattern, the path leads to labels or a requirement, whose key must match.
    part: str = ""  # With this pattern, its group is the name, in each place where it matches the text.
    key: str | int | None = None  # In place of a path. Such a field counts only if no path has led to it.


class Place(NamedTuple):
    """A field, and the object or part of one that its path starts from."""

    root: Any
    field: FieldPath


def _topology_fields(keys: str, *paths: str) -> list[FieldPath]:
    """Returns fields for labels. Volumes list several zones with `__`, and classes with commas."""
    return [FieldPath(path, keys, r"((?:(?!__)[^,\s])+)(?:__)?") for path in paths]


class Shape(NamedTuple):
    """An object whose schema has `key`, and one of `beside` too, has this field."""

    key: str
    beside: tuple[str, ...]
    field: FieldPath


def _topology(keys: str) -> list[Shape]:
    labels, terms = _topology_fields(keys, "nodeSelector", "nodeSelectorTerms/*/matchExpressions/*")
    return [
        Shape("nodeSelector", ("containers", "affinity", "tolerations"), labels),
        Shape("nodeSelectorTerms", ("nodeSelectorTerms",), terms),
    ]


SHAPES: dict[FieldType, list[Shape]] = {
    "image": [Shape("image", ("imagePullPolicy", "command", "env", "containers"), FieldPath("image"))],
    "storage class": [Shape("storageClassName", ("accessModes", "resources"), FieldPath("storageClassName"))],
    "namespace": [Shape("namespaces", ("topologyKey",), FieldPath("namespaces/*"))],
    "zone": _topology(kinds.ZONE_KEYS),
    "node": [*_topology(kinds.NODE_KEYS), Shape("nodeName", ("containers",), FieldPath("nodeName"))],
}


class FieldMapper:
    """Maps one type of field: those of the profiles and of `mappedFields`, and those that a schema shows."""

    def __init__(self, field_type: FieldType, context: Context, *alike: FieldType) -> None:
        self._type, self._alike, self._context = field_type, alike, context
        self._rows, self._schema = cache(self._rows_for), cache(partial(schema_of, context))
        self._in_pods = self._listed_in(context.profiles.pod_template)
        named = context.profiles.having(
            lambda facts: "fields" in facts.model_fields_set and self._listed_in(facts.fields)
        )
        with_pods = (*kinds.POD_SPECS, *context.profiles.having(lambda facts: facts.pod_templates))
        self.resources = (*named, *with_pods) if self._in_pods else named  # Those that the profiles name.

    def map(self, item: Item, rename: Callable[[str], str], more: Iterable[Place] = ()) -> None:
        map_places([*self.places(item.resource, item.body), *more], rename)

    def names(self, resource: str, obj: Obj, more: Iterable[Place] = ()) -> set[str]:
        found: dict[str, str] = {}
        map_places([*self.places(resource, obj), *more], lambda name: found.setdefault(name, name))
        return {*found}

    def places(self, resource: str, obj: Obj) -> list[Place]:
        places = [Place(obj, field) for field in self._rows(resource)]
        if resource not in kinds.BUILT_IN and (shapes := SHAPES.get(self._type)):
            places += shaped(obj, self._schema(resource, obj["apiVersion"]), shapes)
        return places

    def _rows_for(self, resource: str) -> list[FieldPath]:
        profiles = self._context.profiles
        rows = self._listed_in(profiles.of(resource).fields)
        for template in profiles.pod_templates(resource):
            rows += (row._replace(path=f"{template}/{row.path}") for row in self._in_pods)
        own = (row for row in self._context.spec.mapped_fields if row.type == self._type)
        return rows + [
            FieldPath(row.path) for row in own if self._context.resource_filter([row.resource])(resource)
        ]

    def _listed_in(self, fields: Fields) -> list[FieldPath]:
        listed = (
            each for name in (self._type, *self._alike) for each in getattr(fields, name.replace(" ", "_"))
        )
        rows = [FieldPath(each.path, part=each.pattern) for each in listed]
        keys = _LABEL_KEYS.get(self._type)
        return rows + (_topology_fields(keys, *fields.node_selector) if keys else [])


def shaped(value: Any, schema: Obj | None, shapes: list[Shape]) -> Iterator[Place]:
    if isinstance(value, list):
        for element in value:
            yield from shaped(element, dig(schema, "items"), shapes)
    elif isinstance(value, dict) and isinstance(schema, dict):
        properties = schema.get("properties") or {}
        for key, beside, field in shapes:
            if key in properties and not properties.keys().isdisjoint(beside):
                yield Place(value, field)
        for key, child in value.items():
            yield from shaped(child, properties.get(key) or schema.get("additionalProperties"), shapes)


def map_places(places: list[Place], rename: Callable[[str], str]) -> None:
    """Renames each value once, however many rows lead to it."""

    def in_place(found: re.Match[str]) -> str:
        before, after = found.string[found.start() : found.start(1)], found.string[found.end(1) : found.end()]
        return before + rename(found[1]) + after

    # It keeps each holder alive, and so its ID unique.
    done: dict[tuple[int, Any], tuple[Any, set[str]]] = {}
    for root, field in places:
        path, _, inside = field.path.partition("|")
        for holder, key in _slots_of(root, path, field):
            _, mapped = done.setdefault((id(holder), key), (holder, set()))
            if (
                isinstance(text := holder[key], str)
                and inside not in mapped
                and not (mapped and field.key is not None)
            ):
                mapped.add(inside)
                if inside:
                    holder[key] = _map_embedded(text, field._replace(path=inside), rename)
                else:
                    holder[key] = re.sub(field.part, in_place, text) if field.part else text and rename(text)


def _slots_of(root: Any, path: str, field: FieldPath) -> Iterable[tuple[Any, Any]]:
    if field.key is not None:
        return [(root, field.key)]
    return _selected(root, path, field.keys) if field.keys else slots(root, path)


def _selected(root: Any, path: str, keys: str) -> Iterator[tuple[Any, Any]]:
    for holder, key in slots(root, path):
        if not path.endswith("*"):
            yield from ((holder[key], label) for label in holder[key] or () if re.fullmatch(keys, label))
        elif re.fullmatch(keys, holder[key].get("key", "")) and holder[key].get("values"):
            yield from slots(holder[key], "values/*")
            holder[key]["values"] = list(dict.fromkeys(holder[key]["values"]))  # Two may have become one.


def _map_embedded(text: str, field: FieldPath, rename: Callable[[str], str]) -> str:
    """Maps inside a JSON text. One that is not JSON, or in which nothing changes, stays exactly as it is."""
    with suppress(ValueError):
        before, document = loads(text.encode()), loads(text.encode())
        map_places([Place(document, field)], rename)
        return text if document == before else dumps(document).decode()
    return text
