"""Spares many small restores into Kubernetes 1.34 from finding out the same APIs."""

from restow.kinds.apis import ALL_APIS
from restow.kube.discovery import apis_of

_BUILT_IN = {api.api_version for api in ALL_APIS}
_served = {}


def remember_what_is_served(monkeypatch):
    """The first answer is the real one. Custom kinds are asked for each time, as tests add some."""

    def remembered(client, api_version):
        if api_version not in _BUILT_IN or api_version not in _served:
            _served[api_version] = apis_of(client, api_version)
        return _served[api_version]

    monkeypatch.setattr("restow.kube.discovery.apis_of", remembered)
