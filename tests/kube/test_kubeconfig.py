"""Which cluster and which user a kubeconfig means. The rules are those of client-go's clientcmd."""

import base64
import json
import os

import pytest

from restow import Connection, RestowError
from restow.kube import config
from restow.kube.client import Client
from restow.kube.config import load_access

NOWHERE = {"server": "https://127.0.0.1:1"}
SECRET = base64.b64encode(b"sesame").decode()
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "true"}


def test_the_first_file_wins_with_whole_entries_and_its_paths_start_beside_it(tmp_path, monkeypatch):
    first = {
        "current-context": "dr",
        "users": [{"name": "u", "user": {"tokenFile": "token", "exec": PLUGIN | {"command": "./login"}}}],
    }
    second = {
        "current-context": "production",
        "contexts": [{"name": "dr", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": "dr.test:6443", "certificate-authority": "ca"}}],
        "users": [{"name": "u", "user": {"token": "stale", "as": "admin"}}],
    }
    for folder, content in (("a", first), ("b", second)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "config").write_text(json.dumps(content))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["missing", "", "a/config", "b/config", "a/config"]))
    access = load_access(Connection())
    assert (access.context, access.server) == ("dr", "https://dr.test:6443")
    assert access.cluster.certificate_authority == tmp_path / "b/ca"
    assert (access.user.token, access.user.as_user, access.user.token_file) == ("", "", tmp_path / "a/token")
    assert access.user.exec.command == str(tmp_path / "a/login")


def test_a_pod_uses_its_own_account_and_may_impersonate(cluster, real, tmp_path, monkeypatch, stack):
    (tmp_path / "token").write_text(cluster.token)
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(real["certificate-authority-data"]))
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.server.rpartition(":")[2])
    stack.callback((client := Client(Connection(as_user="ann"))).close)
    review = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}).body
    assert (client.context, review["status"]["userInfo"]["username"]) == ("in-cluster", "ann")
    assert config.load_access(Connection(context=client.context)).server == client.server
    with pytest.raises(RestowError, match="no cluster is configured"):
        config.load_access(Connection(context="prod"))


@pytest.mark.parametrize(
    ("server", "user", "cause"),
    [
        ({"server": ""}, {}, "server: Field required"),
        ({"server": "https://[::1"}, {}, "is not a URL"),
        ({"certificate-authority": "missing"}, {}, "No such file"),
        ({"certificate-authority": os.devnull}, {}, "is empty"),
        ({"certificate-authority-data": SECRET}, {}, "no certificate in PEM"),
        ({"certificate-authority-data": SECRET, "insecure-skip-tls-verify": True}, {}, "cannot both be set"),
        ({"proxy-url": "ftp://ann:sesame@127.0.0.1"}, {}, "proxy-url is not"),
        ({}, {"token": ["sesame"]}, "token: Input should be a valid string"),
        ({}, {"token": "sesame\nImpersonate-User: admin"}, "line break"),
        ({}, {"token": "sesame", "username": "ann"}, "cannot both be set"),
        ({}, {"tokenFile": os.devnull}, "is empty"),
        ({}, {"client-certificate-data": SECRET}, "needs client-key"),
        ({}, {"client-certificate-data": SECRET, "client-key-data": SECRET}, "not a pair"),
        ({}, {"as-groups": ["guests"]}, "name a user too"),
        ({}, {"as": " "}, "blank"),
        ({}, {"as": "ann\r\nImpersonate-Group: system:masters"}, "line break"),
        ({}, {"auth-provider": {"name": "gcp"}}, "credential plugin"),
        ({}, {"exec": PLUGIN | {"command": "./missing", "installHint": "Get it here"}}, "Get it here"),
        ({}, {"exec": PLUGIN | {"command": "false"}}, "ended with status 1"),
        ({}, {"exec": PLUGIN | {"command": "echo", "args": ["sesame"]}}, "did not print an ExecCredential"),
        ({}, {"exec": PLUGIN | {"interactiveMode": "Always"}}, "needs a terminal"),
        ({}, "sesame", "not laid out"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name_and_shows_no_secret(connect, server, user, cause):
    with pytest.raises(RestowError, match=cause) as refusal:
        connect(NOWHERE | server, user)
    assert "sesame" not in str(refusal.value) and SECRET not in str(refusal.value)
