"""The command line. Commands import the engine when they run, so that `--help` is quick."""

from restow.cli.program import main

__all__ = ["main"]
