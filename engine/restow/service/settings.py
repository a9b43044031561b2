"""What a service is started with. No request can add to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from restow.model.connection import Connection

DEFAULT = "default"  # The store or cluster that a request gets if it names none, and there are several.


@dataclass(frozen=True, kw_only=True)
class Settings:
    listen: str
    state: Path
    stores: Mapping[str, str] = field(default_factory=dict)  # Locations, by name.
    clusters: Mapping[str, Connection] = field(default_factory=dict)
    home: Connection | None = None  # The cluster that holds storage locations and their credentials.
    plugin_dir: Path | None = None

    tls_cert: Path | None = None
    tls_key: Path | None = None
    client_ca: Path | None = None
    token: Path | None = None

    metrics: str = ""
    max_restores: int = 4
    keep: int = 200
    drain_timeout: float = 15.0
    max_streams: int = 128
    max_upload: int = 2 << 30
