"""Tokens, client certificates, credential plugins and OIDC, and how each is renewed."""

import base64
import json
import os
import pty
import ssl
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
import yaml

from restow import Connection, RestowError
from restow.kube import auth, client
from restow.kube.config import load_access
from restow.kube.errors import ApiError
from support import objects as o
from support.clusters import write_kubeconfig
from support.proxy import Exchange, listening
from support.runs import COMMAND

VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture
def authority(certify):
    return certify("ca")


@pytest.fixture
def server(authority, certify, mirror, monkeypatch):
    """The entry of a mirror that takes the authority's client certificates."""
    monkeypatch.setattr(client, "RENEWAL_PAUSE", 0)
    tls = certify("127.0.0.1", authority).tls
    tls.verify_mode = ssl.CERT_OPTIONAL
    tls.load_verify_locations(authority.path)
    return {"server": mirror(tls), "certificate-authority": authority.path}


def plugin(script, **fields):
    return {"exec": {"apiVersion": VERSION, "command": "sh", "args": ["-c", script], **fields}}


def answer(**status):
    return json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})


@pytest.mark.parametrize(
    ("user", "sent"),
    [
        ({"token": "written"}, "Bearer written"),
        ({"token": "written", "tokenFile": "token"}, "Bearer filed"),
        ({"token": "written", "tokenFile": "missing"}, "Bearer written"),
        ({"token": "written", **plugin("false")}, "Bearer written"),
        ({"username": "ann", "password": "b"}, "Basic YW5uOmI="),
        ({"token": "", "exec": None}, None),
    ],
)
def test_which_credential_is_sent(connect, server, tmp_path, user, sent):
    (tmp_path / "token").write_text("filed\n")
    assert connect(server, user).get("/")["authorization"] == sent


def test_no_credential_crosses_the_network_in_the_clear(tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "config", {"server": "http://api.test"}, {"token": "sesame"})
    assert auth.credential_of(load_access(Connection(kubeconfig=kubeconfig))) == auth.Credential()


def test_files_that_are_rotated_are_read_again(connect, server, certify, authority, tmp_path, monkeypatch):
    monkeypatch.setattr(auth, "REREAD", 0)

    def rotate(token):
        pair = certify("ann", authority)
        for name, text in {"token": token, "crt": pair.pem, "key": pair.key_pem}.items():
            (tmp_path / name).write_text(text)

    rotate("old")
    api = connect(server, {"tokenFile": "token", "client-certificate": "crt", "client-key": "key"})
    assert api.get("/") == {"authorization": "Bearer old", "serial": "03"}
    rotate("new")
    assert api.get("/") == {"authorization": "Bearer new", "serial": "04"}


@pytest.mark.parametrize("expiry", ["2020-01-01T00:00:00Z", None])
def test_a_plugins_certificate_is_renewed_once_expired_or_refused(
    connect, server, certify, authority, tmp_path, expiry
):
    def issue(when):
        pair = certify("ann", authority)
        status = {"clientCertificateData": pair.pem, "clientKeyData": pair.key_pem}
        (tmp_path / "answer").write_text(answer(**status, expirationTimestamp=when))

    issue(expiry)
    api = connect(server, plugin(f"cat {tmp_path}/answer"))
    assert api.get("/")["serial"] == "03"
    issue("2999-01-01T00:00:00Z")
    assert api.get("/" if expiry else "/03")["serial"] == "04"
    (tmp_path / "answer").unlink()
    assert api.get("/")["serial"] == "04"
    with pytest.raises(ApiError, match="the credential plugin sh ended with status 1"):
        api.get("/04")


def test_a_plugin_is_told_of_the_cluster_if_it_asks(connect, server, authority, tmp_path):
    script = f'printf %s "$KUBERNETES_EXEC_INFO" > {tmp_path}/info; printf %s "$ANSWER"'
    user = plugin(script, provideClusterInfo=True, env=[{"name": "ANSWER", "value": answer(token="t")}])
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "dr"}}
    assert connect(server | {"extensions": [extension]}, user).get("/")["authorization"] == "Bearer t"
    data = base64.b64encode(authority.pem.encode()).decode()
    told = {"server": server["server"], "certificate-authority-data": data, "config": {"audience": "dr"}}
    assert json.loads((tmp_path / "info").read_text())["spec"] == {"interactive": False, "cluster": told}


def test_a_plugin_asks_on_the_terminal_while_the_output_is_piped(cluster, real, backup_of, tmp_path, ns):
    user = plugin(f"echo Token? >&2; read typed; printf '{answer(token='%s')}' $typed")
    kubeconfig = write_kubeconfig(tmp_path / "config", real, user)
    arguments = "restore", backup_of([o.config_map()], ns), "--kubeconfig", kubeconfig, "-y"
    keyboard, terminal = pty.openpty()
    with subprocess.Popen([*COMMAND, *arguments], stdin=terminal, stderr=terminal, stdout=subprocess.PIPE):
        os.close(terminal)
        shown = os.read(keyboard, 4096)
        os.write(keyboard, f"{cluster.token}\n".encode())
        with suppress(OSError):  # The terminal closes as restow ends.
            while os.read(keyboard, 4096):
                pass
    os.close(keyboard)
    assert shown.startswith(b"Token?")
    assert cluster.get("configmaps", ns, "settings")


def jwt(expires):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expires}).encode()).decode().rstrip('=')}.x"


FRESH = jwt(int(time.time()) + 86400)


@pytest.fixture
def issuer(authority, certify):
    """Takes the refresh token `first` once, and a client's secret only in the form."""

    def serve(exchange):
        if exchange.command == "GET":
            return exchange.answer(200, {"token_endpoint": f"https://{running.address}/token"})
        form = dict(parse_qsl(exchange.body.decode()))
        if running.spent or (form["refresh_token"], form.get("client_secret")) != ("first", "s&"):
            return exchange.answer(400, {"error": "invalid_grant"})
        running.spent = True
        return exchange.answer(200, {"id_token": FRESH, "refresh_token": "second"})

    with listening(Exchange, certify("127.0.0.1", authority).tls, fault=serve, spent=False) as running:
        config = {"idp-issuer-url": f"https://{running.address}", "idp-certificate-authority": authority.path}
        config |= {"client-id": "restow", "client-secret": "s&", "id-token": jwt(1), "refresh-token": "first"}
        running.user = {"auth-provider": {"name": "oidc", "config": config}}
        yield running


def test_a_refreshed_token_is_saved_where_it_came_from(connect, server, issuer, tmp_path):
    (tmp_path / "config").symlink_to(kept := tmp_path / "kept")
    kept.touch(0o640)
    stale = load_access(Connection(kubeconfig=write_kubeconfig(kept, server, issuer.user)))
    expected = json.loads(kept.read_text())
    assert connect(server, issuer.user).get("/")["authorization"] == f"Bearer {FRESH}"
    expected["users"][0]["user"]["auth-provider"]["config"] |= {"id-token": FRESH, "refresh-token": "second"}
    assert (yaml.safe_load(kept.read_text()), kept.stat().st_mode & 0o777) == (expected, 0o640)
    assert auth.credential_of(stale).authorization == f"Bearer {FRESH}"
    assert not list(tmp_path.glob("*.lock"))


def test_a_token_that_cannot_be_saved_is_not_spent(connect, server, issuer, tmp_path, monkeypatch):
    monkeypatch.setattr(auth, "LOCK_WAIT", 0)
    (tmp_path / "config.lock").touch()
    with pytest.raises(RestowError, match=r"remove .*config\.lock"):
        connect(server, issuer.user)
    with (tmp_path / "config").open() as file, pytest.raises(RestowError, match="could not be saved"):
        auth.credential_of(load_access(Connection(kubeconfig=Path("/dev/fd", str(file.fileno())))))
    assert not issuer.spent


def test_a_refused_refresh_leaves_the_kubeconfig_as_it_was(connect, server, issuer, tmp_path):
    issuer.spent, before = True, write_kubeconfig(tmp_path / "config", server, issuer.user).read_bytes()
    with pytest.raises(RestowError, match="HTTP 400: log in again"):
        connect(server, issuer.user)
    assert (tmp_path / "config").read_bytes() == before
