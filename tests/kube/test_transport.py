"""Proxies, and which certificates prove a server."""

import base64

import pytest

from restow.kube import exec as pod_exec
from restow.kube.errors import ApiError
from restow.kube.transport import proxy_for
from restow.model.objects import Ref
from support import objects as o
from support.proxy import tunnel
from support.runs import command

LOGIN = "ann:se%40same"


def assert_all_goes_through(proxy, client):
    """The client impersonates a user who may do nothing, so the real server's refusals show who asked."""
    assert client.get("/version")
    with pytest.raises(ApiError, match='User "ann" cannot watch'):
        next(client.stream("/api/v1/namespaces", {"watch": "true"}, 60))
    before = len(proxy.asked)
    with pytest.raises(ApiError, match=r"403: cannot .*pods/exec"):
        pod_exec.run(client, Ref("pods", "default", "web"), "app", ["true"], 60)
    assert len(proxy.asked) == before + 1
    assert all(b"api.test" in asked for asked in proxy.asked)
    assert all(b"se@same" in asked or base64.b64encode(b"ann:se@same") in asked for asked in proxy.asked)


@pytest.mark.parametrize("scheme", ["http", "https", "socks5", "from the environment"])
def test_requests_watches_and_exec_share_the_proxy_and_the_identity(
    connect, cluster, real, certify, monkeypatch, scheme
):
    server = real | {"server": "https://api.test", "tls-server-name": "127.0.0.1"}
    monkeypatch.setenv("SSL_CERT_FILE", (authority := certify("ca")).path)
    with tunnel(cluster, certify("127.0.0.1", authority).tls if scheme == "https" else None) as proxy:
        if scheme == "from the environment":
            monkeypatch.setenv("HTTPS_PROXY", f"{LOGIN}@{proxy.address}")
        else:
            server["proxy-url"] = f"{scheme}://{LOGIN}@{proxy.address}"
        assert_all_goes_through(proxy, connect(server, {"token": cluster.token, "as": "ann"}))


@pytest.mark.parametrize(
    ("no_proxy", "server", "direct"),
    [
        ("", "127.0.0.2:6443", True),
        ("", "localhost", True),
        ("", "[::1]", True),
        (" , ", "api.corp.test", False),
        ("*", "10.0.0.1", True),
        ("a.test, CORP.test", "api.corp.test", True),
        ("corp.test", "corp.test", True),
        ("corp.test", "mycorp.test", False),
        (".corp.test", "corp.test", False),
        ("*.corp.test", "api.corp.test", True),
        ("corp.test:443", "corp.test", True),
        ("corp.test:443", "corp.test:6443", False),
        ("10.0.0.0/8", "10.1.2.3:6443", True),
        ("10.0.0.0/8,0.0.1", "11.0.0.1", False),
        ("fd00::/8", "[fd00::1]", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
    ],
)
def test_no_proxy_spares_servers_from_the_environments_proxy_alone(monkeypatch, no_proxy, server, direct):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(f"https://{server}") is None) == direct
    assert proxy_for(f"https://{server}", "socks5://127.0.0.1:2").port == 2


def test_a_rehearsal_does_not_go_through_the_environments_proxy(cluster, backup_of, monkeypatch):
    with tunnel(cluster) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
        done = command("rehearse", backup_of([o.config_map()]))
    assert (done.returncode, proxy.asked) == (0, []), done.stderr


def test_any_authority_of_the_chain_may_be_the_trusted_one(connect, certify, mirror):
    middle = certify("ca", root := certify("ca"))
    server = {"server": mirror(certify("api.test", middle).tls), "tls-server-name": "api.test"}
    for trust in ({"certificate-authority": root.path}, {"certificate-authority": middle.path}):
        assert connect(server | trust, {}).get("/")
    assert connect(server | {"insecure-skip-tls-verify": True}, {}).get("/")


@pytest.mark.parametrize("change", [{"certificate-authority-data": None}, {"tls-server-name": "other.test"}])
def test_a_server_that_does_not_prove_itself_gets_nothing(connect, cluster, real, change):
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        connect(real | change, {"token": cluster.token}).request_once("GET", "/version")
