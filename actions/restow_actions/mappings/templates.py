"""Pod and claim templates inside custom resources, found by the shape that the CRD's schema gives them."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from restow.sdk import Context, Item, Obj, dig, kinds
from restow_actions.mappings.fields import Field, FieldType, Place, fields_of, map_places, topology_fields
from restow_actions.related import schema_of


class Shape(NamedTuple):
    """An object whose schema has `key`, and one of `beside` too, has this field."""

    key: str
    beside: tuple[str, ...]
    field: Field


def _topology(keys: str) -> list[Shape]:
    labels, terms = topology_fields(keys, "nodeSelector", "nodeSelectorTerms/*/matchExpressions/*")
    return [
        Shape("nodeSelector", ("containers", "affinity", "tolerations"), labels),
        Shape("nodeSelectorTerms", ("nodeSelectorTerms",), terms),
    ]


SHAPES: dict[FieldType, list[Shape]] = {
    "image": [Shape("image", ("imagePullPolicy", "command", "env", "containers"), Field("image"))],
    "storage class": [Shape("storageClassName", ("accessModes", "resources"), Field("storageClassName"))],
    "namespace": [Shape("namespaces", ("topologyKey",), Field("namespaces/*"))],
    "zone": _topology(kinds.ZONE_KEYS),
    "node": [*_topology(kinds.NODE_KEYS), Shape("nodeName", ("containers",), Field("nodeName"))],
}


class FieldMapper:
    """Maps one type of field: the table's rows, the user's own, and those that a CRD's schema shows."""

    def __init__(self, field_type: FieldType, context: Context) -> None:
        self._type, self._context = field_type, context
        self._rows, self._schema = cache(self._rows_for), cache(partial(schema_of, context))

    def map(self, item: Item, rename: Callable[[str], str]) -> None:
        map_places(self.places(item.resource, item.body), rename)

    def places(self, resource: str, obj: Obj) -> list[Place]:
        places = [Place(obj, field) for field in self._rows(resource)]
        if resource not in kinds.BUILT_IN and (shapes := SHAPES.get(self._type)):
            places += _shaped(obj, self._schema(resource, obj["apiVersion"]), shapes)
        return places

    def _rows_for(self, resource: str) -> list[Field]:
        own = (row for row in self._context.spec.mapped_fields if row.type == self._type)
        covering = (row for row in own if self._context.resource_filter([row.resource])(resource))
        return [*fields_of(resource, self._type), *(Field(row.path) for row in covering)]


def _shaped(value: Any, schema: Obj | None, shapes: list[Shape]) -> Iterator[Place]:
    if isinstance(value, list):
        for element in value:
            yield from _shaped(element, dig(schema, "items"), shapes)
    elif isinstance(value, dict) and isinstance(schema, dict):
        properties = schema.get("properties") or {}
        for key, beside, field in shapes:
            if key in properties and not properties.keys().isdisjoint(beside):
                yield Place(value, field)
        for key, child in value.items():
            yield from _shaped(child, properties.get(key) or schema.get("additionalProperties"), shapes)
