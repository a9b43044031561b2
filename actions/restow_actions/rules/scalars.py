"""YAML and JSON with the spelling of unquoted scalars kept, until a field's type says what they are."""

import json
import math
import re
from collections.abc import Hashable
from typing import Any

import yaml

from restow.model.documents import Document

_BOOLEANS = {
    spelling: meaning
    for words, meaning in (("true yes on y", True), ("false no off n", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]{1,16}|0o[0-7]{1,22}|0b[01]{1,64}|0|[1-9][0-9]{0,19})", re.IGNORECASE)
_OCTAL = re.compile(r"[-+]?0[0-7]{1,22}")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?", re.IGNORECASE)


class Unquoted(str):
    """A scalar such as `1.10` or `no`: text in a string field, and otherwise what it looks like."""


def meaning(text: str) -> bool | int | float | str:
    """What Kubernetes' YAML reader makes of an unquoted scalar."""
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _DECIMAL.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return _BOOLEANS.get(text, str(text))


def parse_json(text: str) -> Any:
    return json.loads(text, parse_int=Unquoted, parse_float=Unquoted, parse_constant=Unquoted)


def parse(document: Document) -> list[Any]:
    """One value per non-empty document."""
    document.values()  # Refuses what is malformed, naming the line.
    text = document.text.replace("\n\ufeff", "\n").removeprefix("\ufeff")
    try:
        values = [parse_json(text)]
    except ValueError:
        values = list(yaml.load_all(text, _Loader))
    return [value for value in values if value is not None]


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        is_unquoted = kind is yaml.ScalarNode and implicit[0]
        return "!unquoted" if is_unquoted and not tag.endswith((":null", ":merge")) else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        for key, _ in node.value:
            if key.tag.endswith(":null"):
                key.tag = "!unquoted"  # JSON has only text for keys.
        return super().construct_mapping(node, deep)


_Loader.add_constructor("!unquoted", lambda _, node: Unquoted(node.value))
