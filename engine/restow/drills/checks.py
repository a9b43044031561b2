"""The checks of a drill, as a checks file has them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from os import PathLike
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from restow.model.errors import RestowError, suggestion
from restow.util.documents import BadKey, Document, Model, validate
from restow.util.regexes import Regex
from restow.util.syntax import Duration, Plain, from_text, plain

Checks = str | PathLike[str] | Iterable[dict[str, Any]]


def _text(value: Any) -> Any:
    if isinstance(value, int | float):  # YAML has already turned 010 into 8, and `on` into true.
        raise ValueError("put it in quotes, or YAML does not read it as text")
    return value


def _refuse_one_line(command: str) -> Any:
    raise ValueError("give it as a list, such as [psql, -c, 'select 1'], or [sh, -c, 'A SHELL COMMAND']")


def _target(target: str) -> str:
    if not all(parts := target.split("/")) or len(parts) != 2:
        raise ValueError(f"{target!r} is not of the form RESOURCE/NAME, such as statefulsets/db")
    return target


class Check(Model):
    """A command that must succeed in the restored application."""

    name: Annotated[str, Field(min_length=1), BeforeValidator(_text)]
    namespace: Annotated[Plain, BeforeValidator(_text)] = ""
    target: Annotated[Plain, AfterValidator(_target)]
    container: Annotated[Plain, BeforeValidator(_text)] = ""
    command: Annotated[
        tuple[Annotated[str, BeforeValidator(_text)], ...], Field(min_length=1), from_text(_refuse_one_line)
    ]
    # A block scalar ends in a newline, which the output has lost.
    expect: Annotated[Regex, from_text(lambda text: text.removesuffix("\n")), BeforeValidator(_text)] = ""
    timeout: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _expects_something(cls, data: Any) -> Any:
        """Refuses an `expect` that was left empty, with which any output would pass."""
        for key, value in data.items() if isinstance(data, dict) else ():
            if plain(str(key)).lower() == "expect" and value in (None, "", "\n"):
                raise BadKey(key, 'its expect is empty: leave that out, or write "^$" for no output')
        return data


class _ChecksFile(Model):
    checks: tuple[Check, ...] = Field(min_length=1)


def read_checks(given: Checks) -> list[Check]:
    """Returns the checks of a file, or checks dicts of the same form. There must be at least one."""
    if isinstance(given, str | PathLike):
        checks, source = [*_of_file(Document.read(given))], str(given)
    else:
        checks, source = [*validate(_ChecksFile, {"checks": [*given]}, "").checks], "checks"
    if not checks:
        raise RestowError(f"{source} has no checks. To drill without any, leave it out")
    name, count = Counter(check.name for check in checks).most_common(1)[0]
    if count > 1:
        raise RestowError(f"{source}: {count} checks are called {name!r}")
    return checks


def _of_file(document: Document) -> Iterator[Check]:
    for number, value in enumerate(document.values()):
        if not isinstance(value, dict):
            raise RestowError(f"{document.source} must begin with `checks:`, and have its list below that")
        yield from document.checked(_ChecksFile, value, number).checks


def placed(check: Check, namespaces: Collection[str]) -> Check:
    """Returns the check with its namespace, which it may leave out if the drill has just one."""
    if check.namespace in namespaces:
        return check
    if not check.namespace and len(namespaces) == 1:
        return check.model_copy(update={"namespace": next(iter(namespaces))})
    if not check.namespace:
        raise RestowError(f"the check {check.name!r} needs a namespace, as the drill restores several")
    message = (
        f"the check {check.name!r} is for the namespace {check.namespace}, which the drill does not restore"
    )
    raise RestowError(message + suggestion(check.namespace, namespaces))
