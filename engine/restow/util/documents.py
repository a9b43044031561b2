"""Files that people write: YAML or JSON, however it was saved, checked against a model."""

import re
from codecs import BOM_UTF8
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from restow.model.errors import RestowError, suggestion
from restow.model.objects import decode_text, loads
from restow.util.cancellation import check_cancelled
from restow.util.limits import LARGEST_REQUEST, MAX_BYTES, OverLimit, Quota, SafeLoader
from restow.util.syntax import plain


class BadKey(ValueError):
    """A validator's objection to one key of a map, so that the error can point to that key's line."""

    def __init__(self, key: Any, message: str) -> None:
        super().__init__(message)
        self.key = key


class Model(BaseModel):
    """Takes keys in camelCase or snake_case, in any case as Go does, and refuses unknown ones."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @classmethod
    def empty(cls) -> Self:
        """Returns the defaults. Unlike `cls()`, it does not build the validator, which is slow."""
        return cast(Self, cls.model_construct())

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        spellings = _spellings_of(cls)
        known: dict[str, Any] = {}
        for key, value in data.items():
            alias = spellings.get(plain(str(key)).lower())
            if alias is None:
                raise BadKey(key, f"unknown key {key!r}{suggestion(str(key), spellings.values())}")
            if alias in known:
                raise ValueError(f"the key {alias!r} is given twice")
            known[alias] = value
        # As in Kubernetes, null means that the key was not given.
        return {alias: value for alias, value in known.items() if value is not None}


@cache
def _spellings_of(model: type[BaseModel]) -> dict[str, str]:
    """Returns the alias of each field, by its name and its alias in lower case."""
    aliases = {name: field.alias or name for name, field in model.model_fields.items()}
    return {key.lower(): alias for name, alias in aliases.items() for key in (name, alias)}


M = TypeVar("M", bound=BaseModel)


def validate(model: type[M], data: Any, source: str) -> M:
    """Returns `data` as a `model`, or raises an error that names the source and each bad field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise RestowError("\n".join(_describe(fault, source) for fault in _root_faults(error))) from None


def _root_faults(error: ValidationError) -> list[Any]:
    """Leaves out that a list is too short, where that is only because its entries were refused."""
    faults = error.errors()
    above = {each["loc"][:depth] for each in faults for depth in range(len(each["loc"]))}
    return [each for each in faults if not (each["type"] == "too_short" and each["loc"] in above)]


def _describe(fault: Any, source: str) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ").replace("valid tuple", "valid list")
    return ": ".join(filter(None, (source, path.lstrip("."), message)))


def _child(node: yaml.Node, step: str | int) -> tuple[int, yaml.Node] | None:
    """Returns the line and the node of a list's entry or a map's key, in any spelling that Model takes."""
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
        return node.value[step].start_mark.line, node.value[step]
    for key, child in node.value if isinstance(node, yaml.MappingNode) else ():
        if str(key.value).replace("_", "").lower() == str(step).replace("_", "").lower():
            return key.start_mark.line, child
    return None


class Document(Model):
    """A file's text, and the name that errors call it by."""

    source: str
    text: str

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise OverLimit(f"{path} is larger than {MAX_BYTES >> 20} MiB")
            if len(data) > LARGEST_REQUEST and not data.isascii():
                # One emoji makes the decoded text four times as large, so this cannot wait until then.
                data = data.replace(b"\n" + BOM_UTF8, b"\n")
                Quota(str(path)).charge_text(data)
            return cls(source=str(path), text=decode_text(data))
        except OSError as error:
            raise RestowError(f"cannot read {path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise RestowError(f"{path} is not UTF-8 or UTF-16 text (byte {error.start})") from None

    def values(self) -> list[Any]:
        """Returns one value per non-empty YAML document. A `kind: List` gives its items."""
        found: list[Any] = []
        for value in self.parse():
            is_list = isinstance(value, dict) and value.get("kind") == "List"
            if is_list and not isinstance(value.get("items") or [], list):
                raise RestowError(f"{self.source}: the items of its List are not a list")
            found += (value.get("items") or []) if is_list else [value]
        return [value for value in found if value is not None]

    def checked(self, model: type[M], value: Any, number: int) -> M:
        """Like `validate`, for the entry of `values` at that position. An error has its line too."""
        try:
            return model.model_validate(value)
        except ValidationError as error:
            faults = [
                (each, getattr(each.get("ctx", {}).get("error"), "key", "")) for each in _root_faults(error)
            ]
            lines = (_describe(each, self.place(number, [*each["loc"], key])) for each, key in faults)
            raise RestowError("\n".join(lines)) from None

    def place(self, number: int, steps: Iterable[str | int]) -> str:
        """Returns the file and the line of a key in an entry of `values`, or else of its nearest parent."""
        with suppress(IndexError):
            node = self.nodes()[number]
            line = node.start_mark.line
            for step in steps:
                if found := _child(node, step):
                    line, node = found
            return f"{self.source}, line {line + 1}"
        return self.source

    def nodes(self) -> list[yaml.Node]:
        """Returns each non-empty document as it is written. JSON that is indented with tabs gives none."""
        with suppress(yaml.YAMLError):
            return [each for each in yaml.compose_all(self._clean_text, Loader) if each.value]
        return []

    @property
    def _clean_text(self) -> str:
        return self.text.replace("\r\n", "\n").replace("\n\ufeff", "\n").removeprefix("\ufeff")

    def parse(self) -> list[Any]:
        """Returns each document's value as it is."""
        text = self._clean_text
        Quota(self.source).charge_text(text)
        try:
            values = list(yaml.load_all(text, _StrictLoader))
        except yaml.YAMLError as error:
            values = [self._parse_json(text, error)]
        except (ValueError, LookupError, TypeError, OverflowError, AttributeError):
            # PyYAML's constructors let these through.
            message = f"{self.source} has a number, an escape or a tag that YAML cannot read"
            raise RestowError(message) from None
        Quota(self.source).charge(values)  # Only now is it known how deep aliases and JSON go.
        return values

    def _parse_json(self, text: str, error: yaml.YAMLError) -> Any:
        """Parses the text as JSON, which is not YAML if it has tabs. Otherwise it reports YAML's error."""
        if not isinstance(error, yaml.constructor.ConstructorError):
            with suppress(ValueError):
                return loads(text.encode())
        # PyYAML's own message quotes the line, which may hold a secret.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "unprintable text")
        lines = text.count("\n") + 1  # libyaml puts the end of a text on a line of its own.
        where = f"{self.source}, line {min(mark.line + 1, lines)}" if mark else self.source
        raise RestowError(f"{where}: not valid YAML or JSON: {problem}") from None


class Loader(SafeLoader):  # type: ignore[misc]
    """Reads scalars as Kubernetes does: a date and `12:30` are text. Call `Quota.charge_text` first."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        check_cancelled()
        is_text = kind is yaml.ScalarNode and ":" in value
        return "tag:yaml.org,2002:str" if is_text else str(super().resolve(kind, value, implicit))

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Returns a map whose keys are all text, as in JSON. Of a repeated key, the last value wins."""
        return {
            str(key).lower() if isinstance(key, bool) else key if isinstance(key, str) else str(key): value
            for key, value in super().construct_mapping(node, deep).items()
        }


for _tag in ("timestamp", "value"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


class _StrictLoader(Loader):
    """Refuses a repeated key, and takes each key as it is written, so that a namespace may be called `no`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.constructor.ConstructorError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                if key.tag != "tag:yaml.org,2002:merge":
                    key.tag = "tag:yaml.org,2002:str"  # JSON has no other keys.
        return super().construct_mapping(node, deep)


# Kubernetes reads these as numbers, and writes 1e+06 for a million. YAML 1.1 has neither.
_StrictLoader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0o[0-7]+$"), "0")
_StrictLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?\de[-+]\d\d$"), "-123456789")
