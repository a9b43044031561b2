"""Finds the installed actions, and decides which of them a restore runs."""

import inspect
import logging
import sys
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec
from pathlib import Path
from typing import get_type_hints

from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj
from restow.model.plan import Mode
from restow.run.context import RunContext
from restow.run.pipeline import Pipeline
from restow.sdk import Action, Role, Settings
from restow.util.documents import validate

log = logging.getLogger("restow")

GROUP = "restow.actions"


class Off(Enum):
    """The reason why a restore does not run an action."""

    DISABLED = auto()
    LEFT_TO_THE_RESTORE = auto()
    OTHER_PROVIDER = auto()
    SIDE_EFFECTS = auto()
    IDLE = auto()


@dataclass(frozen=True)
class RegisteredAction:
    """An action, and whether this restore runs it."""

    action: Action
    origin: str  # The distribution, plugin or module that brings it.
    off: Off | None
    why_not: str  # The same for people.


def registered_actions(
    context: RunContext, provider: str, extra: Iterable[tuple[Action, str]] = ()
) -> list[RegisteredAction]:
    """Returns every installed action and the `extra` ones, in the order of running."""
    spec, extra, context.provider = context.spec, list(extra), provider
    given = {type(action) for action, _ in extra}  # A test of an installed action gives it again.
    installed = (pair for pair in _installed() if type(pair[0]) not in given)
    found = sorted([*installed, *extra], key=lambda pair: (pair[0].order, pair[0].name))
    _check_names(found, (*spec.enabled_actions, *spec.disabled_actions, *spec.action_settings))
    for action, _ in found:
        action.configure(context)
    return [
        RegisteredAction(action, origin, *_why_off(action, context, provider)) for action, origin in found
    ]


def installed_actions(*roles: Role) -> list[Action]:
    """Returns a new instance of each installed action that has one of these roles."""
    return [action for action, _ in _installed() if action.role in roles]


def prepared_pipeline(context: RunContext, *roles: Role) -> Pipeline:
    """Gives a context the installed actions of these roles that its options have a use for."""
    registered = registered_actions(context, context.profiles.provider(context.spec.provider))
    context.prepare(each.action for each in registered if not each.off and each.action.role in roles)
    return context.actions


def actions_in_file(path: Path) -> list[Action]:
    """Runs a Python file, and returns one of each action that it defines. Only its user may name it."""
    name = f"{path.stem}-file"  # No import can mean this module.
    try:
        loader = SourceFileLoader(name, str(path))
        module = sys.modules[name] = module_from_spec(ModuleSpec(name, loader, origin=str(path)))
        module.__file__ = str(path)
        loader.exec_module(module)
        own = (kind for kind in vars(module).values() if isinstance(kind, type) and kind.__module__ == name)
        actions = [kind() for kind in own if issubclass(kind, Action) and hasattr(kind, "name")]
    except Exception as error:
        log.debug("%s", traceback.format_exc())
        raise RestowError(f"cannot load the actions of {path}: {type(error).__name__}: {error}") from error
    if not actions:
        raise RestowError(f"{path} defines no subclass of restow.sdk.Action that has a name")
    return actions


@cache
def _entry_points() -> list[tuple[EntryPoint, str]]:
    """Returns the entry points. That reads every distribution's files, and takes longer than a small run."""
    name_of = cache(lambda distribution: distribution.name)
    return [
        (entry, name_of(entry.dist) if entry.dist else entry.module) for entry in entry_points(group=GROUP)
    ]


def _installed() -> Iterator[tuple[Action, str]]:
    for entry, origin in _entry_points():
        try:
            loaded = entry.load()
            actions = [kind() for kind in ([loaded] if isinstance(loaded, type) else loaded)]
            if not all(isinstance(action, Action) and action.name for action in actions):
                raise TypeError("it must name an Action class that has a name, or a list of such")
        except Exception as error:
            raise RestowError(f"cannot load the actions {entry.value} of {origin}: {error}") from error
        yield from ((action, origin) for action in actions)


def _check_names(found: list[tuple[Action, str]], asked_for: tuple[str, ...]) -> None:
    origins: dict[str, str] = {}
    for action, origin in found:
        if first := origins.get(action.name):
            raise RestowError(f"both {first} and {origin} have an action called {action.name!r}")
        origins[action.name] = origin
    for name in asked_for:
        if name not in origins:
            raise RestowError(f"there is no action called {name!r}{suggestion(name, origins)}")


def _why_off(action: Action, context: RunContext, provider: str) -> tuple[Off | None, str]:
    if action.name in context.spec.disabled_actions:
        return Off.DISABLED, "it is disabled"
    if action.restore_only and context.target.mode is Mode.TARBALL:
        return Off.LEFT_TO_THE_RESTORE, "it is left to the restore of the tarball"
    is_for_another = action.providers and provider not in action.providers
    if is_for_another and action.name not in context.spec.enabled_actions:
        wanted = " or ".join(action.providers)
        return Off.OTHER_PROVIDER, f"it is for {wanted}, and the provider is {provider or 'unknown'}"
    if action.effects and context.mode.preview and not context.spec.preview_plugins:
        return Off.SIDE_EFFECTS, "it may have side effects, and this is a preview (see --preview-plugins)"
    _configure(action, context.spec.action_settings.get(action.name))
    why = action.idle(context)
    return (Off.IDLE, why) if why else (None, "")


@lru_cache(maxsize=1024)
def _settings_of(kind: type) -> type[Settings] | None:
    hints = map(inspect.get_annotations, kind.__mro__)
    declared = get_type_hints(kind)["settings"] if any("settings" in each for each in hints) else None
    return declared if isinstance(declared, type) and issubclass(declared, Settings) else None


def _configure(action: Action, given: Obj | None) -> None:
    if declared := _settings_of(type(action)):
        vars(action)["settings"] = validate(declared, given or {}, f"actionSettings.{action.name}")
    elif given:
        raise RestowError(f"actionSettings: the action {action.name} takes no settings")
