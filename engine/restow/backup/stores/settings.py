"""What a provider's module hands to obstore."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from restow.backup.stores.location import Location
from restow.model.errors import RestowError

_COMMON_KEYS = ("credentialsFile", "insecureSkipTLSVerify", "bucket", "prefix", "resticRepoPrefix")

log = logging.getLogger("restow")


@dataclass(repr=False)
class Settings:
    store: str  # The class in obstore.store.
    config: dict[str, Any]
    endpoint: str = ""  # Empty for the provider's own.
    # obstore mixes the environment into `config`, so keys go by a callback, which it takes as they are.
    credential: dict[str, Any] | None = None
    secrets: list[str] = field(default_factory=list)  # Kept out of messages.
    files: dict[str, str] = field(default_factory=dict)  # Config that it only reads from a file, by key.
    tags: dict[str, str] = field(default_factory=dict)
    write_headers: dict[str, str] = field(default_factory=dict)
    look_up: Callable[[], dict[str, str]] = dict  # More config, which takes a request to learn.


def with_known_keys(location: Location, keys: Collection[str]) -> Location:
    """A misspelt endpoint must not send requests elsewhere, nor a newer plugin's key stop a restore."""
    spellings = {key.lower(): key for key in (*keys, *_COMMON_KEYS)}
    for key in location.config:
        if key.lower() in spellings:
            continue
        near = get_close_matches(key.lower(), spellings, n=1, cutoff=0.75)
        if near or not location.name:
            hint = f"did you mean {spellings[near[0]]!r}?" if near else f"it takes {', '.join(keys)}"
            raise RestowError(f"{location.label}: unknown option {key!r}; {hint}")
        log.warning("%s: restow does not know the config key %r, and goes on without it", location.name, key)
    return replace(location, config={spellings.get(k.lower(), k): v for k, v in location.config.items()})
