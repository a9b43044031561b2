"""The stores and clusters that callers choose among, by name alone, and the plugins that all get."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from grpc import StatusCode

from restow.api.stores import NotFound, Store, StoreUnavailable
from restow.kube.config import load_access
from restow.model.connection import Connection
from restow.model.errors import RestowError
from restow.service.errors import ServiceError
from restow.service.settings import DEFAULT, Settings


class Places:
    def __init__(self, settings: Settings) -> None:
        self.stores, self.plugin_dir = settings.stores, settings.plugin_dir
        self._clusters = {name: _pinned(connection) for name, connection in settings.clusters.items()}
        self._home = settings.home
        for name in self.stores:
            self.store(name)
        if self.plugin_dir and not self.plugin_dir.is_dir():
            raise RestowError(f"the plugin folder {self.plugin_dir} is not a folder")

    def store_name(self, wanted: str) -> str:
        return _choose("store", wanted, self.stores)

    def cluster_name(self, wanted: str) -> str:
        return _choose("cluster", wanted, self._clusters)

    def store(self, name: str) -> Store:
        """Opened anew each time, since its credentials and its access mode may change."""
        return Store.open(self.stores[self.store_name(name)], connection=self._home)

    def cluster(self, name: str) -> Connection:
        return self._clusters[self.cluster_name(name)]


def _pinned(connection: Connection) -> Connection:
    """Or `kubectl config use-context` would send the next restore elsewhere."""
    context = load_access(connection).context
    return connection if context == "in-cluster" else replace(connection, context=context)


def _choose(what: str, wanted: str, names: Collection[str]) -> str:
    name = wanted or (next(iter(names)) if len(names) == 1 else DEFAULT)
    if name in names:
        return name
    if not names:
        raise ServiceError(StatusCode.FAILED_PRECONDITION, f"the service was started without a {what}")
    if not wanted:
        raise ServiceError(StatusCode.INVALID_ARGUMENT, f"name a {what} of the service: {', '.join(names)}")
    raise ServiceError(StatusCode.NOT_FOUND, f"the service has no {what} {name!r}; it has {', '.join(names)}")


@contextmanager
def visiting() -> Iterator[None]:
    """What goes wrong in a store or a cluster is no fault of the request."""
    try:
        yield
    except ServiceError:
        raise
    except RestowError as error:
        codes = {NotFound: StatusCode.NOT_FOUND, StoreUnavailable: StatusCode.UNAVAILABLE}
        raise ServiceError(codes.get(type(error), StatusCode.FAILED_PRECONDITION), str(error)) from error
