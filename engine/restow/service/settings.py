"""Holds the settings that a service is started with. No request can add to them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from grpc import StatusCode

from restow.api.stores import NotFound, Store, StoreUnavailable
from restow.kinds.profiles import profiles_of
from restow.kube import own_deployment
from restow.kube.config import load_access
from restow.model.errors import RestowError
from restow.model.spec import Connection, RestoreSpec
from restow.run.runner import MoverJobs, RunOptions
from restow.service.messages import ServiceError, unpack_spec
from restow.util.documents import Document

DEFAULT = "default"  # The store or cluster that a request gets if it names none, and there are several.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Holds the flags of `restow serve`."""

    listen: str
    state: Path
    stores: Mapping[str, str] = field(default_factory=dict)  # Locations, by name.
    clusters: Mapping[str, Connection] = field(default_factory=dict)
    velero_cluster: Connection | None = None  # It holds the storage locations and their credentials.
    plugin_dir: Path | None = None
    profiles: tuple[Path, ...] = ()

    password: str | None = field(default=None, repr=False)  # Of the repositories.
    restic: str | None = None
    mover_image: str = ""
    mover_namespace: str = "velero"
    mover_deployment: str = own_deployment.NAME

    tls_cert: Path | None = None
    tls_key: Path | None = None
    client_ca: Path | None = None
    token: Path | None = None

    metrics: str = ""
    max_restores: int = 4
    keep: int = 200
    rollback_command: str = ""  # For a state that users cannot reach by its path, as in a Job.
    drain_timeout: float = 15.0
    max_streams: int = 128
    max_upload: int = 2 << 30


class Registry:
    """Looks up the service's stores and clusters, which callers choose by name alone."""

    def __init__(self, settings: Settings) -> None:
        self.stores, self.plugin_dir = settings.stores, settings.plugin_dir
        self._clusters = {name: _pinned(connection) for name, connection in settings.clusters.items()}
        self._velero_cluster, self.rollback_command = settings.velero_cluster, settings.rollback_command
        self._settings, self._defaults = settings, spec_with_profiles(settings.profiles)
        for name in self.stores:
            self.store(name)
        if self.plugin_dir and not self.plugin_dir.is_dir():
            raise RestowError(f"the plugin folder {self.plugin_dir} is not a folder")

    def spec(self, text: str) -> RestoreSpec:
        """Returns the spec of a request, with the service's profiles before its own."""
        spec = unpack_spec(text)
        return spec.over(self._defaults) if self._defaults.profiles else spec

    def run_options(self, options: RunOptions, cluster: str) -> RunOptions:
        """Adds the service's own options. A Deployment in any other cluster is not its own."""
        own = self._settings
        is_home = own.clusters[self.cluster_name(cluster)] == own.velero_cluster
        deployment = own.mover_deployment if is_home else ""
        jobs = MoverJobs(own.mover_namespace, own.mover_image, deployment, by_default=True)
        options = replace(options, share_journal=False)  # Every caller reaches the service's own journals.
        return replace(
            options, plugin_dir=self.plugin_dir, password=own.password, restic=own.restic, mover_jobs=jobs
        )

    def store_name(self, requested: str) -> str:
        return _choose("store", requested, self.stores)

    def cluster_name(self, requested: str) -> str:
        return _choose("cluster", requested, self._clusters)

    def store(self, name: str) -> Store:
        """Opens a store. It is opened anew each time, since its credentials and access mode may change."""
        return Store.open(self.stores[self.store_name(name)], connection=self._velero_cluster)

    def cluster(self, name: str) -> Connection:
        return self._clusters[self.cluster_name(name)]


def spec_with_profiles(paths: Iterable[Path]) -> RestoreSpec:
    """Returns a spec that has these files of profiles. It reads and checks them now, and only once."""
    profiles_of(documents := tuple(map(Document.read, paths)))
    return RestoreSpec(profiles=documents)


def _pinned(connection: Connection) -> Connection:
    """Returns the connection with its context named, so that `kubectl config use-context` cannot move it."""
    return replace(connection, context=load_access(connection).context)


def _choose(kind: str, requested: str, names: Collection[str]) -> str:
    """Returns the requested name or, without one, the only or the default name. Raises if there is none."""
    name = requested or (next(iter(names)) if len(names) == 1 else DEFAULT)
    if name in names:
        return name
    if not names:
        raise ServiceError(StatusCode.FAILED_PRECONDITION, f"the service was started without a {kind}")
    if not requested:
        raise ServiceError(StatusCode.INVALID_ARGUMENT, f"name a {kind} of the service: {', '.join(names)}")
    raise ServiceError(StatusCode.NOT_FOUND, f"the service has no {kind} {name!r}; it has {', '.join(names)}")


@contextmanager
def backend_errors() -> Iterator[None]:
    """Gives an error of a store or a cluster a status that does not blame the request."""
    try:
        yield
    except ServiceError:
        raise
    except RestowError as error:
        codes = {NotFound: StatusCode.NOT_FOUND, StoreUnavailable: StatusCode.UNAVAILABLE}
        raise ServiceError(codes.get(type(error), StatusCode.FAILED_PRECONDITION), str(error)) from error
