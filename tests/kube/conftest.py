import os
import ssl
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from itertools import count
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from restow import Connection
from restow.kube.client import Client
from support.clusters import write_kubeconfig
from support.proxy import Exchange, listening


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def real(cluster):
    """The real server's entry in a kubeconfig."""
    return yaml.safe_load(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]


@pytest.fixture
def connect(tmp_path, stack):
    """A client of the kubeconfig `config` with this cluster and user. Keywords are the Connection's."""

    def connected(server, user, **options):
        kubeconfig = write_kubeconfig(tmp_path / "config", server, user)
        return stack.enter_context(closing(Client(Connection(kubeconfig=kubeconfig, **options))))

    return connected


def _strict_extensions(key, signer, is_authority):
    yield x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    yield x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    yield x509.KeyUsage(True, *[False] * 4, is_authority, *[False] * 3)  # To sign data, and certificates.


@pytest.fixture
def certify(tmp_path):
    """Makes a certificate for a host, or for an authority if the name is `ca`.

    Only a `strict` one has the extensions that Python asks for by default from 3.13 on, and kubectl does not.
    """
    serials = count(1)

    def certified(name, issuer=None, strict=False):
        key, serial, now = ec.generate_private_key(ec.SECP256R1()), next(serials), datetime.now(UTC)
        subject = x509.Name.from_rfc4514_string(f"CN={name}-{serial}")
        host = x509.IPAddress(ip_address(name)) if name[0].isdigit() else x509.DNSName(name)
        period = now - timedelta(days=1), now + timedelta(days=1)
        builder = (
            x509.CertificateBuilder(
                issuer.subject if issuer else subject, subject, key.public_key(), serial, *period
            )
            .add_extension(x509.BasicConstraints(name == "ca", None), critical=True)
            .add_extension(x509.SubjectAlternativeName([host]), critical=False)
        )
        signer = issuer.key if issuer else key
        for extension in _strict_extensions(key, signer, name == "ca") if strict else ():
            builder = builder.add_extension(extension, critical=False)
        pem = builder.sign(signer, SHA256()).public_bytes(Encoding.PEM).decode()
        key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        chain = pem + (issuer.chain if issuer else "")
        (path := tmp_path / f"{serial}.crt").write_text(pem)
        (whole := tmp_path / f"{serial}.pem").write_text(chain + key_pem)
        (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(whole)
        return SimpleNamespace(
            subject=subject, key=key, pem=pem, key_pem=key_pem, chain=chain, path=str(path), tls=tls
        )

    return certified


@pytest.fixture
def mirror(stack):
    """Starts a server that answers with the request's Authorization, and its client certificate's serial.

    It refuses a request whose path is that serial.
    """

    def reflect(exchange):
        peer = exchange.connection.getpeercert() or {}
        seen = {"authorization": exchange.headers["Authorization"], "serial": peer.get("serialNumber")}
        exchange.answer(401 if exchange.path.strip("/") in seen.values() else 200, seen)

    return lambda tls: f"https://{stack.enter_context(listening(Exchange, tls, fault=reflect)).address}"
