"""Reads the files of profiles."""

from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path

import pydantic
import yaml
from pydantic.alias_generators import to_camel

from restow.kinds.catalog import full_names
from restow.kinds.profiles.cloud_schema import Cloud
from restow.kinds.profiles.schema import FieldManagers, Profile
from restow.kinds.resources import CLAIMS, VOLUMES
from restow.model.errors import RestowError, suggestion
from restow.util.documents import Document
from restow.util.globs import expand_braces
from restow.util.limits import SafeLoader
from restow.util.precompiled import precompiled

BUILT_IN_FOLDER = Path(__file__).with_name("builtin")
_KINDS: dict[str, type[Profile | Cloud]] = {"Profile": Profile, "Cloud": Cloud}
HOLD_DATA = (CLAIMS, VOLUMES)  # No user's profile skips these.
# A user's file could weaken a guard with these.
_ONLY_BUILT_IN = (
    *(f"field_managers.{key}" for key in FieldManagers.model_fields),
    *("public_annotations", "drivers.file_shares", "drivers.aliases"),
)
# And with these keys of a built-in cloud, if that has the fact on the right.
_SETTLED_BY = {
    "node_ids": "node_ids",
    "on_premises": "load_balancers.internal",
    "portable_node_labels": "node_labels",
    "load_balancers": "load_balancers.internal",
    "ingresses": "ingresses.internal",
}
_TAKE_TRUTH_VALUES = {"pause", "pausereconcile", "patch", "paused", "gitops", "longlived"}
_TAKE_TRUTH_VALUES |= {"networkpolicy", "workload", "onpremises"}


@cache
def built_in() -> list[Profile | Cloud]:
    """Returns restow's own profiles. Every run waits for them, so they are parsed once and then kept."""
    package = Path(__file__).parents[2]
    patterns = "kinds/profiles/builtin/*.yaml", "kinds/profiles/*.py", "kinds/*.*", "util/*.py"
    sources = [file for pattern in patterns for file in sorted(package.glob(pattern))]
    return precompiled(__file__, _parse_built_in, sources, pydantic.VERSION)


def _parse_built_in() -> list[Profile | Cloud]:
    """Skips the checks of a user's file, which a test makes."""
    return [
        _named(_KINDS[value["kind"]].model_validate(value), file)
        for file in sorted(BUILT_IN_FOLDER.glob("*.yaml"))
        for value in yaml.load_all(file.read_bytes(), SafeLoader)
    ]


def read(file: Document) -> Iterator[Profile | Cloud]:
    """Yields each document of a user's file, with its name and title filled in."""
    if not (values := file.values()):
        raise RestowError(f"{file.source} holds no profile")
    for number, value in enumerate(values):
        kind = str(value.get("kind")) if isinstance(value, dict) else ""
        if kind not in _KINDS:
            message = f"its kind must be Profile or Cloud{suggestion(kind, _KINDS)}"
            raise RestowError(f"{file.place(number, ['kind'])}: {message}")
        document = file.checked(_KINDS[kind], value, number)
        document = _named(document, Path(file.source))
        for steps, message in _weakenings(document):
            raise RestowError(f"{file.place(number, steps)}: {message}")
        yield document
    for word in (each for node in file.nodes() for each in _words_read_as_truth_values(node)):
        message = f'YAML reads {word.value} as a truth value: write "{word.value}" in quotes'
        raise RestowError(f"{file.source}, line {word.start_mark.line + 1}: {message}")


def _weakenings(document: Profile | Cloud) -> Iterator[tuple[list[str], str]]:
    """Yields the keys that lead to each fact which would weaken a guard, and an error message."""
    if isinstance(document, Cloud):
        name = document.metadata.name.lower().removeprefix("velero.io/")
        clouds = (each for each in built_in() if isinstance(each, Cloud))
        for cloud in (each for each in clouds if name in (each.metadata.name, *each.aliases)):
            for key, fact in _SETTLED_BY.items():
                if key in document.model_fields_set and attrgetter(fact)(cloud):
                    yield [key], f"{name} is built in, and to add to its {to_camel(key)} could weaken a guard"
        return
    for key in _ONLY_BUILT_IN:
        if attrgetter(key)(document):
            steps = [*map(to_camel, key.split("."))]
            yield steps, f"only a built-in profile may have {'.'.join(steps)}, since that weakens a guard"
    for key, facts in document.resources.items():
        if facts.skip and any(name in HOLD_DATA for each in expand_braces(key) for name in full_names(each)):
            yield ["resources", key, "skip"], "a profile cannot skip what holds data: use a filter for that"


def _words_read_as_truth_values(node: yaml.Node) -> Iterator[yaml.Node]:
    """Yields each `on`, `no`, `True` or the like where text is meant. It would become "true" or "false"."""
    if isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            if str(key.value).replace("_", "").lower() not in _TAKE_TRUTH_VALUES:
                yield from _words_read_as_truth_values(child)
    elif isinstance(node, yaml.SequenceNode):
        for child in node.value:
            yield from _words_read_as_truth_values(child)
    elif node.tag.endswith(":bool") and node.value not in ("true", "false"):
        yield node


def _named(document: Profile | Cloud, file: Path) -> Profile | Cloud:
    name = document.metadata.name or file.stem
    named = document.metadata.model_copy(update={"name": name, "title": document.metadata.title or name})
    return document.model_copy(update={"metadata": named})
