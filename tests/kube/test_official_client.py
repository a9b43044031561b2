"""The `kubernetes` package: its client in a Connection, and the one that an action gets."""

import io
import json
import ssl
import subprocess
import sys
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest
from kubernetes import config, dynamic, watch
from kubernetes.client import ApiClient, ApiException, AuthenticationV1Api, Configuration, CoreV1Api
from kubernetes.stream import stream

import restow
from restow import Connection, RestowError
from restow.kube import client as kube
from restow.kube import exec as pod_exec
from restow.kube.action_client import ActionClient
from restow.kube.errors import ApiError
from restow.model.errors import ItemError
from restow.model.objects import Ref
from restow.sdk import Action
from support import fake_plugin
from support import objects as o
from support.proxy import tunnel
from support.runs import Run

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@pytest.fixture
def settings(cluster, real):
    authority = b64decode(real["certificate-authority-data"]).decode()
    return Configuration(cluster.server, {"BearerToken": f"Bearer {cluster.token}"}, ca_cert_data=authority)


@pytest.fixture
def opened(stack):
    return lambda client, **fields: stack.enter_context(
        closing(kube.Client(Connection(client=client, **fields)))
    )


class Calling(Action):
    """Calls a function with the API of its context's client."""

    name = "calling"
    resources = ("configmaps",)

    def __init__(self, call):
        self.call = call

    def apply(self, item, context):
        with context.api_client() as client:
            self.call(CoreV1Api(client))


def test_a_restore_takes_the_client_that_the_package_makes_of_a_kubeconfig(cluster, backup_of, ns):
    connection = Connection(client=config.new_client_from_config(str(cluster.kubeconfig)))
    assert restow.restore(backup_of([o.config_map()], ns), connection=connection).exit_status == 0
    assert cluster.get("configmaps", ns, "settings")


def test_a_restore_does_not_import_the_package(cluster, backup_of, ns):
    script = (
        "import sys, restow\n"
        "summary = restow.restore(sys.argv[1], connection=restow.Connection(kubeconfig=sys.argv[2]))\n"
        "print(summary.exit_status, 'kubernetes' in sys.modules)"
    )
    arguments = backup_of([o.config_map()], ns), cluster.kubeconfig
    assert subprocess.check_output([sys.executable, "-c", script, *arguments], text=True) == "0 False\n"


def test_each_request_has_the_token_that_the_hook_gives(settings, opened, cluster):
    tokens = [f"{cluster.token}\n", "expired", cluster.token, "sesame\nline"]
    settings.api_key_prefix = {"BearerToken": "Bearer"}
    settings.refresh_api_key_hook = lambda found: found.api_key.update(BearerToken=tokens.pop(0))
    client = opened(settings)
    assert client.request_once("GET", "/api")
    assert client.request("GET", "/api") and len(tokens) == 1
    with pytest.raises(ApiError, match=r"holds a line break$"):
        client.request_once("GET", "/api")
    with pytest.raises(ApiError, match="could not be refreshed: IndexError"):
        client.request_once("GET", "/api")


def test_the_clients_own_headers_say_who_it_is(settings, opened, cluster):
    settings.api_key = {}
    official = ApiClient(settings, "authorization", f"Bearer {cluster.token}")
    for name, value in {"User": "ann", "Group": "a", "Extra-a.io%2Fb-c": "1"}.items():
        official.set_default_header(f"Impersonate-{name}", value)
    seen = opened(official).request("POST", REVIEWS, {}).body["status"]["userInfo"]
    assert seen == {"username": "ann", "groups": ["a", "system:authenticated"], "extra": {"a.io/b-c": ["1"]}}
    assert opened(official, as_user="bob").acting_as == "bob (groups: a; a.io/b-c: 1)"


def test_requests_and_exec_hooks_use_its_proxy_and_tls_server_name(settings, opened, cluster):
    with tunnel(cluster) as proxy:
        settings.host, settings.tls_server_name = "https://api.test", "127.0.0.1"
        settings.proxy, settings.proxy_headers = f"http://{proxy.address}", {"X-Team": "dr"}
        client = opened(settings, as_user="ann")
        assert client.get("/version")
        with pytest.raises(ApiError, match=r"403: cannot .*pods/exec"):
            pod_exec.run(client, Ref("pods", "default", "web"), "app", ["true"], 60)
    assert [b"X-Team: dr" in asked for asked in proxy.asked] == [True, True]


def test_its_authority_decides_which_server_is_trusted(settings, opened, certify):
    settings.ca_cert_data = ssl.PEM_cert_to_DER_cert(settings.ca_cert_data)
    assert opened(settings).get("/api")
    settings.ca_cert_data, settings.ssl_ca_cert = None, certify("ca").path
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        opened(settings).request_once("GET", "/api")


def test_its_certificate_is_sent_and_is_read_again_once_refused(
    opened, certify, mirror, tmp_path, monkeypatch
):
    monkeypatch.setattr(kube, "RENEWAL_PAUSE", 0)
    tls = certify("127.0.0.1", authority := certify("ca", strict=True), strict=True).tls
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(authority.path)
    first, second = (certify("ann", authority) for _ in range(2))
    (file := tmp_path / "ann.pem").write_text(first.pem + first.key_pem)
    client = opened(Configuration(mirror(tls), ssl_ca_cert=authority.path, cert_file=str(file)))
    assert client.get("/")["serial"] == "03"
    file.write_text(second.pem + second.key_pem)
    assert client.get("/03")["serial"] == "04"


@pytest.mark.parametrize(
    ("client", "fields", "cause"),
    [
        ("config", {}, "ApiClient or Configuration, not builtins.str"),
        (Configuration(), {}, "has no host"),
        (Configuration("https://127.0.0.1:1"), {"context": "dr"}, "either a `client`"),
        (Configuration("https://127.0.0.1:1", ssl_ca_cert="missing"), {}, "ssl_ca_cert missing"),
        (Configuration("https://127.0.0.1:1", cert_file="missing"), {}, "No such file.*missing"),
    ],
)
def test_a_client_that_cannot_be_used_is_refused(opened, client, fields, cause):
    with pytest.raises(RestowError, match=cause):
        opened(client, **fields)


def test_a_velero_plugin_gets_its_server_and_its_current_token(settings, cluster, backup_of, ns, tmp_path):
    class Rotating(Action):
        """Changes the token after the plugin has started, and reads what the plugin has at the end."""

        name = "rotating"

        def apply(self, item, context):
            settings.api_key["BearerToken"] = f"bearer {newer}"

        def finish(self, context):
            shown.update(json.loads(plugin.calls("start")[0]["kubeconfig"]))
            tokens.append(Path(shown["users"][0]["user"]["tokenFile"]).read_text())

    cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "dr"}}, ns)
    account = {"kind": "ServiceAccount", "name": "dr", "namespace": ns}
    cluster.create(o.binding(ns, account, kind="ClusterRoleBinding", role="cluster-admin"))
    newer = cluster.call("POST", cluster.path("serviceaccounts", ns, "dr/token"), {})[1]["status"]["token"]
    plugin = fake_plugin.install(tmp_path / "plugins", [("RestoreItemActionV2", "example.io/fake")])
    shown, tokens = {}, []
    backup = backup_of([o.config_map("a"), o.config_map("b")], ns)
    connection = Connection(client=settings, as_user="ann", as_groups=("system:masters",))
    summary = restow.restore(
        backup, connection=connection, plugin_dir=tmp_path / "plugins", actions=[Rotating()]
    )

    assert (summary.exit_status, tokens) == (0, [newer])
    server, user = shown["clusters"][0]["cluster"], shown["users"][0]["user"]
    assert b64decode(server["certificate-authority-data"]).decode() == settings.ca_cert_data
    assert (server["server"], user["as"], user["as-groups"]) == (cluster.server, "ann", ["system:masters"])
    assert not Path(user["tokenFile"]).exists()


@pytest.mark.parametrize("dry_run", [False, True])
def test_an_action_reads_and_but_for_a_preview_writes(cluster, backup_of, ns, dry_run):
    def copy(api):
        read.append(api.read_namespaced_config_map("source", ns).metadata.name)
        api.create_namespaced_config_map(ns, {"metadata": {"name": "copy"}})

    read, connection = [], Connection(kubeconfig=cluster.kubeconfig)
    cluster.create(o.config_map("source"), ns)
    backup = backup_of([o.config_map()], ns)
    run = Run(restow.restore(backup, connection=connection, dry_run=dry_run, actions=[Calling(copy)]))
    assert (read, bool(cluster.get("configmaps", ns, "copy"))) == (["source"], not dry_run)
    assert ("configmaps in a preview" in run.result("settings").message) == dry_run


def test_without_a_cluster_the_item_fails(backup_of):
    run = Run(restow.transform(backup_of([o.config_map()]), io.BytesIO(), actions=[Calling(print)]))
    assert run.outcome("settings") == "failed: action-error"
    assert "this run has no cluster" in run.result("settings").message


def test_an_actions_client_has_the_whole_identity(connect, cluster, real):
    client = ActionClient(
        connect(real, {"token": cluster.token, "as": "安", "as-groups": ["a,b", "c"]}), False
    )
    seen = AuthenticationV1Api(client).create_self_subject_review({"metadata": {}}).status.user_info
    assert (seen.username, seen.groups) == ("安", ["a,b", "c", "system:authenticated"])
    with pytest.raises(ApiException, match="Forbidden"):
        CoreV1Api(client).list_namespace()
    with pytest.raises(ItemError, match="another user"):
        CoreV1Api(client).list_namespace(_headers={"Impersonate-User": "bob"})
    with pytest.raises(ItemError, match=r"context\.cluster\.exec"):
        stream(CoreV1Api(client).connect_get_namespaced_pod_exec, "web", "default", command=["true"])


def test_a_previews_client_only_reads(connect, cluster, real, ns, tmp_path):
    before = cluster.create(o.config_map("proxy"), ns)
    api = CoreV1Api(client := ActionClient(connect(real, {"token": cluster.token}), read_only=True))
    maps = dynamic.DynamicClient(client, tmp_path / "cache").resources.get(api_version="v1", kind="ConfigMap")
    assert maps.get("proxy", ns).metadata.uid == before["metadata"]["uid"]
    assert next(watch.Watch().stream(api.list_namespaced_config_map, ns))["type"] == "ADDED"
    for refused in (
        lambda: api.patch_namespaced_config_map("proxy", ns, {"data": {"a": "b"}}),
        lambda: api.replace_namespaced_config_map("proxy", ns, before),
        lambda: api.delete_collection_namespaced_config_map(ns),
        lambda: maps.delete("proxy", ns),
        lambda: client.call_api("DELETE", cluster.server + cluster.path("configmaps", ns, "proxy")),
        lambda: client.call_api("GET", "https://127.0.0.1:1/api"),
        lambda: api.connect_get_namespaced_service_proxy_with_path("web", ns, "reset"),
        lambda: api.connect_get_node_proxy("node"),
        lambda: stream(api.connect_get_namespaced_pod_attach, "web", ns),
    ):
        with pytest.raises(ItemError, match="may not"):
            refused()
    assert cluster.get("configmaps", ns, "proxy") == before
