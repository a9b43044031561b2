"""Opens the service's port, but only where strangers cannot use it."""

import os
import socket
import ssl
from pathlib import Path

import grpc

from restow.model.errors import RestowError
from restow.service.addresses import Address, read_bearer, read_pem
from restow.service.settings import Settings


class Listener:
    """Checks the settings when it is made, and binds later."""

    def __init__(self, settings: Settings) -> None:
        self._address = Address.parse(settings.listen)
        self._tls = _tls(settings)
        if settings.token:
            read_bearer(settings.token)
        if not self._address.local and not (self._tls and (settings.client_ca or settings.token)):
            raise RestowError(
                f"{self._address} can be reached from other machines, and the service acts as a cluster's "
                "administrator. Give --tls-cert and --tls-key, and --tls-client-ca or --token-file; or "
                "listen on 127.0.0.1 or a Unix socket"
            )

    def bind(self, server: grpc.Server) -> Address:
        address = self._address
        _check_free(address)
        mask = os.umask(0o177) if address.socket else None  # Only its owner may use the socket.
        try:
            tls, where = self._tls, str(address)
            port = server.add_secure_port(where, tls) if tls else server.add_insecure_port(where)
        except RuntimeError:
            raise RestowError(f"cannot listen on {address}: it is in use, or is not ours to use") from None
        finally:
            if mask is not None:
                os.umask(mask)
        return address._replace(port=port)


def _tls(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, authority = map(read_pem, (settings.tls_cert, settings.tls_key, settings.client_ca))
    if not (cert or key or authority):
        return None
    if not (cert and key):
        raise RestowError("TLS needs both --tls-cert and --tls-key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(str(settings.tls_cert), settings.tls_key, "")
    except ssl.SSLError:
        message = f"{settings.tls_key} is not the unencrypted key of a certificate in {settings.tls_cert}"
        raise RestowError(message) from None
    return grpc.ssl_server_credentials([(key, cert)], authority, require_client_auth=bool(authority))


def _check_free(address: Address) -> None:
    """gRPC takes over a Unix socket even if somebody listens on it."""
    if address.socket and _answers(address.socket):
        raise RestowError(f"cannot listen on {address}: it is in use")


def _answers(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(str(path))
        except OSError:
            return False
        return True
