"""Spares many small restores from finding out the same APIs, as on a server without aggregated discovery."""

from contextlib import contextmanager

from restow.kinds.apis import ALL_APIS
from restow.kube.discovery import apis_of

_BUILT_IN = {api.api_version for api in ALL_APIS}
_releases = {}  # By the address of a test's control plane.
_served = {}


@contextmanager
def remembering(server, release):
    _releases[server] = release
    try:
        yield
    finally:
        del _releases[server]


def remember_what_is_served(monkeypatch):
    """The first answer is the real one. Custom kinds are asked for each time, as tests add some.

    A client that goes through a proxy, or runs in a process of its own, always asks for everything.
    """

    def remembered(client, api_version, *timeout):
        if api_version not in _BUILT_IN or client.server not in _releases:
            return apis_of(client, api_version, *timeout)
        if (key := (_releases[client.server], api_version)) not in _served:
            _served[key] = apis_of(client, api_version)
        return _served[key]

    monkeypatch.setattr("restow.kube.discovery.apis_of", remembered)
