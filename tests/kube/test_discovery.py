from contextlib import closing

import pytest

from restow import Connection
from restow.kinds.apis import ALL_APIS
from restow.kube.client import Client
from restow.kube.discovery import apis_of, discover
from support import objects as o
from support.proxy import faulty
from support.runs import noted_requests

BUILT_IN = {api.api_version for api in ALL_APIS}


def discovered(cluster):
    with closing(Client(Connection(kubeconfig=cluster.kubeconfig))) as client:
        return discover(client)


def test_aggregated_discovery_agrees_with_that_of_each_group(cluster, restored, ns):
    restored([o.crd(f"{ns}.example", shortNames=["wd"])])
    catalog, _, _ = discovered(cluster)
    apis = [api for best in catalog.resources() for api in catalog.versions(best.resource)]
    with closing(Client(Connection(kubeconfig=cluster.kubeconfig))) as client:
        for version in {api.api_version for api in apis} & BUILT_IN | {f"{ns}.example/v1"}:
            assert {api for api in apis if api.api_version == version} == {*apis_of(client, version)}


def test_no_built_in_group_takes_a_request_of_its_own(cluster):
    with noted_requests() as sent:
        discovered(cluster)
    assert [path for _, path in sent if path.removeprefix("/apis/") in BUILT_IN] == []


@pytest.mark.parametrize("versions", [[], [{"version": "v1", "freshness": "Stale", "resources": ["old"]}]])
def test_a_group_that_aggregated_discovery_does_not_vouch_for_is_asked(tmp_path, versions):
    def server(exchange):
        replies = {
            "/version": {"gitVersion": "v1.34.0"},
            "/api/v1": {},
            "/apis": {"items": [{"metadata": {"name": "down.example"}, "versions": versions}]}
            if "apidiscovery" in exchange.headers["Accept"]
            else {"groups": [{"versions": [{"groupVersion": "down.example/v1"}]}]},
        }
        exchange.answer(200 if exchange.path in replies else 503, replies.get(exchange.path, {}))

    with faulty(None, tmp_path, server) as proxy:
        assert discovered(proxy)[2] == {"down.example/v1"}


def test_a_server_that_refuses_aggregated_discovery_is_asked_group_by_group(tmp_path):
    replies = {
        "/version": {"gitVersion": "v1.34.0"},
        "/api/v1": {},
        "/apis": {"groups": [{"versions": [{"groupVersion": "shop.example/v1"}]}]},
        "/apis/shop.example/v1": {"resources": [{"name": "carts", "kind": "Cart", "namespaced": True}]},
    }

    def server(exchange):
        exchange.answer(406 if "apidiscovery" in exchange.headers["Accept"] else 200, replies[exchange.path])

    with faulty(None, tmp_path, server) as proxy:
        assert discovered(proxy)[0].served("shop.example/v1", "Cart")
