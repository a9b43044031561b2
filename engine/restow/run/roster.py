"""Finds the installed actions, and decides which of them a restore runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from restow.model.errors import RestowError, suggestion
from restow.sdk import Action, Context

GROUP = "restow.actions"
SIDE_EFFECTS = "it may have side effects, and this is a preview (see --preview-plugins)"


@dataclass(frozen=True)
class Listed:
    action: Action
    origin: str  # The distribution that brings it.
    why_not: str  # Empty if it runs.


def roster(
    context: Context, provider: str, keeps_backup: bool, hosted: Iterable[tuple[Action, str]] = ()
) -> list[Listed]:
    """Every action, in the order of running."""
    found = sorted([*_installed(), *hosted], key=lambda pair: (pair[0].order, pair[0].name))
    _check_names(found, (*context.spec.enabled_actions, *context.spec.disabled_actions))
    return [
        Listed(action, origin, _why_not(action, context, provider, keeps_backup)) for action, origin in found
    ]


@cache
def _entry_points() -> list[tuple[EntryPoint, str]]:
    """Finding them reads every distribution's files, which takes longer than a small run."""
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
        if action.name in origins:
            raise RestowError(
                f"both {origins[action.name]} and {origin} have an action called {action.name!r}"
            )
        origins[action.name] = origin
    for name in asked_for:
        if name not in origins:
            raise RestowError(f"there is no action called {name!r}{suggestion(name, origins)}")


def _why_not(action: Action, context: Context, provider: str, keeps_backup: bool) -> str:
    if action.name in context.spec.disabled_actions:
        return "it is disabled"
    if action.restore_only and keeps_backup:
        return "it is left to the restore of the tarball"
    if (
        action.providers
        and provider not in action.providers
        and action.name not in context.spec.enabled_actions
    ):
        return f"it is for {' or '.join(action.providers)}, and the provider is {provider or 'unknown'}"
    if action.effects and context.preview and not context.spec.preview_plugins:
        return SIDE_EFFECTS
    return action.idle(context) or ""
