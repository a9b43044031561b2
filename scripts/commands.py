"""Writes docs/commands.md from the command line's own declarations."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import click

from restow import RestoreSpec
from restow.cli.entry import cli
from restow.cli.spec_options import SPEC_FLAGS

PAGE = Path(__file__).parents[1] / "docs/commands.md"
INTRODUCTION = """\
# Commands

<!-- scripts/commands.py makes this page from engine/restow/cli. -->

`restow COMMAND --help` explains every flag of a command, and ends with examples.

Where `velero restore create` has the same flag, restow uses its name and syntax. A switch accepts `=true` or
`=false`, and a flag that takes a list can be repeated. Data goes to standard output. Progress, summaries and
errors go to standard error.

| Command | What it does | Its own flags |
|---|---|---|"""
GROUPS = """
## Flags that several commands share

A command's help shows which of these it takes.
"""
KEYS = """
## Keys of an options file

These keys of an [options file](restoring.md#options-files) are named like their flags:

{same}

These flags have a key of another name:

{other}
"""
SHARED_BY = 3  # A flag is listed apart once this many commands have it.
# The keys of the flags that do not set one field of their own name.
NESTED_KEYS = {
    "included_statuses": "restoreStatus.includedResources",
    "excluded_statuses": "restoreStatus.excludedResources",
    "write_sparse_files": "uploaderConfig.writeSparseFiles",
    "parallel_files_download": "uploaderConfig.parallelFilesDownload",
}


def commands(group: click.Group = cli, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        elif not command.hidden:
            yield prefix + name, command


def flags_of(command: click.Command) -> Iterator[tuple[str, str]]:
    """Yields the heading and the long name of each flag that the help shows. -v is on every command."""
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden and option.name != "verbose":
            heading = getattr(getattr(option, "group", None), "title", "").partition(",")[0]
            yield heading, next(name for name in option.opts if name.startswith("--"))


@cache
def shared_flags() -> dict[str, str]:
    """Returns each flag that several commands have under one heading, with the commonest such heading."""
    counts = Counter(each for _, command in commands() for each in flags_of(command) if each[0])
    shared: dict[str, str] = {}
    for (heading, flag), count in counts.most_common():
        if count >= SHARED_BY:
            shared.setdefault(flag, heading)
    return shared


def as_code(flags: Iterable[str]) -> str:
    return ", ".join(f"`{flag}`" for flag in flags)


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False, subsequent_indent=indent)


def row(name: str, command: click.Command) -> str:
    flags = (flag for _, flag in flags_of(command) if flag not in shared_flags())
    summary = " ".join((command.help or "").partition("\n\n")[0].split())
    return f"| `{name}` | {summary} | {as_code(flags)} |"


def keys() -> str:
    same, other = [], []
    for flag in (each for each in SPEC_FLAGS if each.key != "rules"):  # A file names its rules' ConfigMap.
        key = NESTED_KEYS.get(flag.key) or RestoreSpec.model_fields[flag.key].alias or flag.key
        if key.lower() == flag.name.replace("-", ""):
            same.append(f"`{key}`")
        else:
            other.append(f"- `{flag.name}`: `{key}`")
    return KEYS.format(same=wrapped(", ".join(same)), other="\n".join(other))


def groups() -> Iterator[str]:
    for heading in sorted({*shared_flags().values()}):
        flags = sorted(flag for flag, its_heading in shared_flags().items() if its_heading == heading)
        yield wrapped(f"- {heading}: {as_code(flags)}", "  ")


def text() -> str:
    return "\n".join([INTRODUCTION, *(row(*each) for each in commands()), GROUPS, *groups(), keys()])


if __name__ == "__main__":
    PAGE.write_text(text())
