"""Kubernetes versions, as tuples that compare: (1, 34) is a minor, (1, 34, 3) one of its patches."""

import re
from collections.abc import Iterable

from restow.model.errors import RestowError

Version = tuple[int, ...]

# The first whose egress selector can send the API server's outgoing calls to a Unix socket.
OLDEST: Version = (1, 18)


def parse(text: str) -> Version:
    if not re.fullmatch(r"v?[0-9]+(\.[0-9]+){1,2}", text):
        raise RestowError(f"{text!r} is not a Kubernetes version such as 1.34 or 1.34.3")
    return tuple(int(part) for part in text.removeprefix("v").split("."))


def spell(version: Version) -> str:
    return ".".join(map(str, version))


def releases(names: Iterable[str], within: Version = ()) -> list[Version]:
    """Those of `names` that are final releases and start with `within`, oldest first."""
    found = (parse(name) for name in names if re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+", name))
    return sorted(version for version in found if version[: len(within)] == within)


def refuse_unguarded(version: Version) -> None:
    if version < OLDEST:
        raise RestowError(
            f"Kubernetes {spell(version)} is too old to rehearse on: its API server cannot be kept from "
            f"calling the webhooks in a backup. Use {spell(OLDEST)} or newer"
        )
