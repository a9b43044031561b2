"""The entry point: loads the commands, and turns errors into exit statuses."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from restow.cli.command import cli
from restow.cli.terminal import say
from restow.model.errors import RestowError

COULD_NOT_START, INTERRUPTED = 2, 130


def main() -> None:
    gc.set_threshold(500_000)  # The index and the results only grow, and need no scanning.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name need not fit the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115  It is None after `2>&-`.
    _load_commands(sys.argv[1:2])
    status = _run()
    gc.freeze()  # Or the interpreter would scan them once more as it exits.
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Nobody reads it any more. Python would complain as it exits, and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def _load_commands(named: list[str]) -> None:
    """Builds the commands that run a restore, and the others only if none of those is named."""
    import_module("restow.cli.commands.runs")
    if cli.commands.keys().isdisjoint(named):
        import_module("restow.cli.entry")


def _run() -> int:
    try:
        return int(cli.main(prog_name="restow", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show(text := io.StringIO())
        say(text.getvalue().removesuffix("\n").split("\n"))
        return COULD_NOT_START
    except (click.Abort, KeyboardInterrupt):
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except (RestowError, OSError) as error:
        say(f"Error: {error}".split("\n"))
        return COULD_NOT_START
