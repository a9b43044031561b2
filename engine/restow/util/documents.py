"""Files that people write: YAML or JSON, however it was saved, checked against a model."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from restow.model.errors import RestowError, suggestion
from restow.model.objects import MAX_DEPTH, MAX_WRAPPED_DEPTH, decode_text, loads
from restow.util.cancellation import check_cancelled
from restow.util.syntax import Globs  # noqa: F401  For actions, which get this module from the SDK.

# Of a file, with its aliases expanded. A ConfigMap holds at most 1 MiB of text.
MAX_NODES, MAX_BYTES = 1_000_000, 32 << 20


class Model(BaseModel):
    """Takes keys in camelCase or snake_case, in any case as Go does, and refuses unknown ones."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        aliases = {name: field.alias or name for name, field in cls.model_fields.items()}
        spellings = {key.lower(): alias for name, alias in aliases.items() for key in (name, alias)}
        known: dict[str, Any] = {}
        for key, value in data.items():
            alias = spellings.get(str(key).lower())
            if alias is None:
                raise ValueError(f"unknown key {key!r}{suggestion(str(key), aliases.values())}")
            if alias in known:
                raise ValueError(f"the key {alias!r} is given twice")
            known[alias] = value
        # As in Kubernetes, null means that the key was not given.
        return {alias: value for alias, value in known.items() if value is not None}


M = TypeVar("M", bound=BaseModel)


def validate(model: type[M], data: Any, source: str) -> M:
    """`data` as a `model`, or an error that names the source and each bad field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise RestowError("\n".join(_describe(fault, source) for fault in error.errors())) from None


def _describe(fault: Any, source: str) -> str:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ").replace("valid tuple", "valid list")
    return ": ".join(filter(None, (source, path.lstrip("."), message)))


class Document(Model):
    """A file's text, and the name that errors call it by."""

    source: str
    text: str

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        try:
            return cls(source=str(path), text=decode_text(Path(path).read_bytes()))
        except OSError as error:
            raise RestowError(f"cannot read {path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise RestowError(f"{path} is not UTF-8 or UTF-16 text (byte {error.start})") from None

    def values(self) -> list[Any]:
        """One value per non-empty YAML document. A `kind: List` gives its items."""
        found: list[Any] = []
        for value in self._parse():
            is_list = isinstance(value, dict) and value.get("kind") == "List"
            if is_list and not isinstance(value.get("items") or [], list):
                raise RestowError(f"{self.source}: the items of its List are not a list")
            found += (value.get("items") or []) if is_list else [value]
        return [value for value in found if value is not None]

    def _parse(self) -> list[Any]:
        text = self.text.replace("\r\n", "\n").replace("\n\ufeff", "\n").removeprefix("\ufeff")
        quota = Quota(self.source)
        try:
            return list(yaml.load_all(text, partial(_Loader, quota=quota)))  # type: ignore[arg-type]
        except RecursionError:
            raise RestowError(f"{self.source} is nested more than {MAX_DEPTH} levels deep") from None
        except yaml.YAMLError as error:
            quota.charge(value := self._parse_json(text, error))
            return [value]
        except (ValueError, LookupError, TypeError, OverflowError, AttributeError):
            # PyYAML's constructors let these through.
            message = f"{self.source} has a number, an escape or a tag that YAML cannot read"
            raise RestowError(message) from None

    def _parse_json(self, text: str, error: yaml.YAMLError) -> Any:
        """JSON indented with tabs is not YAML."""
        if not isinstance(error, yaml.constructor.ConstructorError):
            with suppress(ValueError):
                return loads(text.encode())
        # PyYAML's own message quotes the line, which may hold a secret.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "unprintable text")
        where = f"{self.source}, line {mark.line + 1}" if mark else self.source
        raise RestowError(f"{where}: not valid YAML or JSON: {problem}") from None


class Quota:
    """Refuses a file that is too large or too deep once its aliases are expanded."""

    def __init__(self, source: str) -> None:
        self._source, self._nodes, self._bytes = source, 0, 0

    def charge(self, value: Any) -> None:
        """Takes a value, or the YAML node of one."""
        level = [value]
        for _ in range(MAX_WRAPPED_DEPTH):
            values = [each.value if isinstance(each, yaml.Node) else each for each in level]
            nested = (each for each in values if isinstance(each, dict | list))
            parents = [each.items() if isinstance(each, dict) else each for each in nested]
            self._bytes += sum(len(each) for each in values if isinstance(each, str))
            self._nodes += sum(map(len, parents))
            if self._nodes > MAX_NODES or self._bytes > MAX_BYTES:
                limit = f"{MAX_BYTES >> 20} MiB" if self._bytes > MAX_BYTES else f"{MAX_NODES:,} values"
                raise RestowError(f"{self._source}: its text and aliases expand to more than {limit}")
            # A map holds pairs, and a key may be an alias too.
            level = [part for each in chain(*parents) for part in (each if type(each) is tuple else [each])]
            if not level:
                return
        raise RestowError(f"{self._source} is nested more than {MAX_DEPTH} levels deep")


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys and alias bombs, and leaves dates as the text that they are in JSON."""

    def __init__(self, text: str, quota: Quota) -> None:
        super().__init__(text)
        self._quota = quota

    def fetch_more_tokens(self) -> None:
        check_cancelled()
        super().fetch_more_tokens()

    def construct_document(self, node: yaml.Node) -> Any:
        self._quota.charge(node)
        return super().construct_document(node)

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


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
