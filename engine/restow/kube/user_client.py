"""Takes the server, the credentials and the connections from a caller's `kubernetes` client.

That package takes 0.7 s to import, so it is loaded only where it is used.
"""

import ssl
from base64 import b64encode
from pathlib import Path
from threading import Lock
from urllib.parse import unquote

import urllib3

from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.objects import Obj

_SET_BY_RESTOW = ("Accept", "Content-Type", "User-Agent", "Impersonate-")
_refreshing = Lock()  # The package's refresh hooks are not safe for threads, and may run a credential plugin.


class UserClient:
    """The `ApiClient` or `Configuration` that was given as a Connection's `client`."""

    def __init__(self, client: object) -> None:
        from kubernetes.client import ApiClient, Configuration

        if not isinstance(client, ApiClient | Configuration):
            name = f"{type(client).__module__}.{type(client).__name__}"
            raise RestowError(f"`client` must be a kubernetes.client.ApiClient or Configuration, not {name}")
        self._api_client = ApiClient(client) if isinstance(client, Configuration) else client
        self._configuration = self._api_client.configuration
        self._host = self._configuration.host
        if not self._host:
            raise RestowError("the client's Configuration has no host: set it, or load a kubeconfig into it")

    def pools(self, size: int) -> urllib3.PoolManager:
        """Returns new connection pools that have the client's TLS and proxy settings."""
        from kubernetes.client.rest import RESTClientObject

        pools: urllib3.PoolManager = RESTClientObject(self._configuration).pool_manager
        pools.connection_pool_kw["maxsize"] = size
        return pools

    def headers(self) -> dict[str, str]:
        """Returns the client's default headers and its Authorization, after its refresh hook has run."""
        try:
            with _refreshing:
                sent = self._api_client.param_serialize("GET", "/", auth_settings=["BearerToken"])[2]
        except Exception as error:
            raise ApiError(401, f"the client's token could not be refreshed: {error!r}") from error
        if self._configuration.host != self._host:
            raise ApiError(401, f"the client's Configuration is no longer for {self._host}")
        headers = {name.title(): str(value).strip() for name, value in sent.items() if value}
        if not all(value.isprintable() for value in headers.values()):
            raise ApiError(401, "the client's token, or another of its headers, holds a line break")
        return {name: value for name, value in headers.items() if not name.startswith(_SET_BY_RESTOW)}

    def cluster_entry(self) -> Obj:
        """Returns the server and the way to it, as a kubeconfig's cluster would hold them."""
        from kubernetes.client.rest import should_bypass_proxies

        settings = self._configuration
        is_direct = should_bypass_proxies(self._host, settings.no_proxy or "")
        entry = {
            "server": self._host,
            "insecure-skip-tls-verify": not settings.verify_ssl,
            "certificate-authority-data": self._authority() if settings.verify_ssl else "",
            "tls-server-name": settings.tls_server_name,
            "proxy-url": "" if is_direct else settings.proxy,
        }
        return {key: value for key, value in entry.items() if value}

    def user_entry(self) -> Obj:
        """Returns the client certificate and the impersonation, as a kubeconfig's user would hold them."""
        entry: Obj = {}
        if certificate := self._configuration.cert_file:
            entry["client-certificate"] = str(Path(certificate).absolute())
            entry["client-key"] = str(Path(self._configuration.key_file or certificate).absolute())
        for header, value in self._api_client.default_headers.items():
            match header.lower().split("-", 2):
                case ["impersonate", "user"]:
                    entry["as"] = value
                case ["impersonate", "uid"]:
                    entry["as-uid"] = value
                case ["impersonate", "group"]:
                    entry["as-groups"] = [value]
                case ["impersonate", "extra", key]:
                    entry.setdefault("as-user-extra", {})[unquote(key)] = [value]
        return entry

    def _authority(self) -> str:
        """Returns the trusted certificates in base64. The package takes a file, and PEM or DER beside it."""
        path, data = self._configuration.ssl_ca_cert, self._configuration.ca_cert_data
        bundle = [ssl.DER_cert_to_PEM_cert(data) if isinstance(data, bytes) else data]
        try:
            bundle.append(path and Path(path).read_text(errors="replace"))
        except OSError as error:
            raise RestowError(f"cannot read the client's ssl_ca_cert {path}: {error.strerror}") from None
        return b64encode("\n".join(filter(None, bundle)).encode()).decode()
