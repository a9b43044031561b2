"""The constraints that a migration gave up, and the warnings that tell of them."""

from collections.abc import Mapping
from typing import NamedTuple

from restow.model.result import Notice

PATHS_PER_WARNING = 20


class Loss(NamedTuple):
    path: str  # Such as `.spec.ports[*].name`. Empty at the root.
    cause: str


def warnings_of(losses: Mapping[str, list[Loss]]) -> list[Notice]:
    """Takes each version's losses. Gives a warning per cause, shared by the versions that agree on it."""
    versions: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for version, its_losses in losses.items():
        paths: dict[str, set[str]] = {}
        for path, cause in its_losses:
            paths.setdefault(cause, set()).add(path or "the root")
        for cause, places in paths.items():
            versions.setdefault((cause, tuple(sorted(places))), []).append(version)
    return [
        Notice("schema-loosened", f"{', '.join(names)}: {cause}, at {_listed(where)}")
        for (cause, where), names in sorted(versions.items())
    ]


def _listed(paths: tuple[str, ...]) -> str:
    more = len(paths) - PATHS_PER_WARNING
    return ", ".join(paths[:PATHS_PER_WARNING]) + (f" and {more} more" if more > 0 else "")
