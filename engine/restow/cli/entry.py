"""The command line with all of its commands, which are those of the modules in `commands/`."""

from importlib import import_module
from pkgutil import iter_modules

from restow.cli import commands
from restow.cli.command import cli

__all__ = ["cli"]

for _module in iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{_module.name}")
for _command in cli.commands.values():
    _command.short_help = (_command.help or "").partition("\n\n")[0]  # Or click would cut it short.
