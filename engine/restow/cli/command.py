"""Makes a command of a function, whose signature declares its options.

A parameter's default is an `option`, a `switch` or an `argument`. A parameter without one is annotated with a
subclass of `Options`, whose fields are declared in the same way.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from inspect import cleandoc, signature
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, dataclass_transform, get_origin

import click
import cloup
from click.core import ParameterSource

from restow.cli.terminal import logging_to_stderr

FILE = click.Path(path_type=Path)
complete_path = FILE.shell_complete


@dataclass(frozen=True)
class Declaration:
    """What click needs to make one option or argument, apart from its name in Python."""

    cls: Callable[..., click.Parameter]
    flags: list[str]  # An argument has none.
    settings: dict[str, Any]
    heading: str = ""

    def repeatable(self) -> "Declaration":
        settings = {"multiple": True} if self.flags else {"nargs": -1}
        return Declaration(self.cls, self.flags, self.settings | settings, self.heading)


def option(usage: str, help: str, *, heading: str = "", **settings: Any) -> Any:
    """Declares an option. `usage` is its flags and then its value, as in `--tls-ca FILE`.

    FILE and DIR are paths, and `a|b` is a choice. An option that is annotated as a tuple may be repeated.
    """
    flags = [word for word in usage.split() if word.startswith("-")]
    value = usage.split()[-1]
    if value.startswith(("FILE", "DIR")):
        settings.setdefault("type", FILE)
    elif "|" in value:
        settings["type"] = click.Choice(value.strip("[]").split("|"))
    return Declaration(cloup.Option, flags, {"metavar": value, "help": help, **settings}, heading)


def switch(flags: str, help: str, *, heading: str = "", default: bool | None = False) -> Any:
    """Declares a `Switch`. The word after one is not its value, so it is completed as a BACKUP."""
    settings = {"type": click.BOOL, "default": default, "help": help, "shell_complete": complete_path}
    return Declaration(Switch, flags.split(), settings, heading)


def argument(**settings: Any) -> Any:
    return Declaration(click.Argument, [], settings)


@dataclass_transform(kw_only_default=True)
class Options:
    """The base of a typed group of options, which the help lists under one heading."""

    heading: ClassVar[str]

    def __init_subclass__(cls, heading: str = "") -> None:
        cls.heading = heading
        dataclass(kw_only=True, eq=False, repr=False)(cls)


class Signature(NamedTuple):
    """A command's function or a group of options, and the declaration of each of its parameters."""

    function: Callable[..., Any]
    parameters: dict[str, "Declaration | Signature"]

    def declarations(self) -> Iterator[tuple[str, Declaration, str]]:
        """Yields the name, declaration and heading of each option, with those of nested groups."""
        for name, each in self.parameters.items():
            if isinstance(each, Signature):
                yield from each.declarations()
            else:
                yield name, each, each.heading or getattr(self.function, "heading", "")

    def call(self, values: Mapping[str, Any]) -> Any:
        """Calls the function with the values that click has parsed."""
        keywords = {
            name: each.call(values) if isinstance(each, Signature) else values[name]
            for name, each in self.parameters.items()
        }
        return self.function(**keywords)


@cache
def signature_of(function: Callable[..., Any]) -> Signature:
    parameters: dict[str, Declaration | Signature] = {}
    for name, each in signature(function).parameters.items():
        if each.default is each.empty:
            parameters[name] = signature_of(each.annotation)
        else:
            parameters[name] = (
                each.default.repeatable() if get_origin(each.annotation) is tuple else each.default
            )
    return Signature(function, parameters)


def typed_flag(*names: str) -> str:
    """Returns the flag of the first of these parameters that is on the command line, if any."""
    context = click.get_current_context()
    typed = {name for name in names if context.get_parameter_source(name) == ParameterSource.COMMANDLINE}
    return next((param.opts[0] for param in context.command.params if param.name in typed), "")


class Switch(cloup.Option):
    """Takes `--flag`, `--flag=true` and `--flag=false`, as Go's flags do. See `Command.parse_args`."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return ", ".join(self.opts), self.help or ""


class Command(cloup.Command):
    """A command with -v and Go-style switches. The "Examples:" that end its docstring also end its help."""

    def __init__(
        self, callback: Callable[..., Any], logs: Literal["text", "json"] | None = "text", **settings: Any
    ) -> None:
        self._signature, self._logs = signature_of(callback), logs
        group_of, params = cache(cloup.OptionGroup), settings["params"]
        for name, each, heading in self._signature.declarations():
            group = {"group": group_of(heading)} if heading and each.flags else {}
            params.append(each.cls([name, *each.flags], **each.settings, **group))
        if logs:
            verbose = "Show every note, the timings and tracebacks. -vv also shows each request."
            params.append(click.Option(["-v", "--verbose"], count=True, help=verbose))
        settings["help"], _, examples = cleandoc(settings["help"] or "").partition("\n\nExamples:\n")
        self.examples = [line.strip() for line in examples.splitlines()]
        super().__init__(**settings)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):  # They are not wrapped, so that each can be pasted.
            formatter.write("".join(f"  {example}\n" for example in self.examples))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Adds `=true` to each bare switch, because click would take the next word for its value."""
        switches = {
            name: param.opts[0] for param in self.params if isinstance(param, Switch) for name in param.opts
        }
        end = args.index("--") if "--" in args else len(args)
        explicit = [f"{switches[arg]}=true" if arg in switches else arg for arg in args[:end]]
        return super().parse_args(ctx, explicit + args[end:])

    def invoke(self, ctx: click.Context) -> Any:
        with logging_to_stderr(ctx.params.get("verbose", 0), as_json=self._logs == "json"):
            return ctx.invoke(self._signature.call, ctx.params)


class Group(cloup.Group):
    command_class = Command
    group_class = type


@cloup.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="restow")
def cli() -> None:
    """Restore, transform and rehearse Velero backups.

    BACKUP is a .tar.gz, a tar, an unpacked folder, a store's backup folder, or - for standard input.
    It may also be a dump: YAML or JSON objects in a file, a folder, a tarball, a .tar.xz or a .zip.
    """
