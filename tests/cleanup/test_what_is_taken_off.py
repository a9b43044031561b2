import json

import pytest

from support import objects as o

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def test_a_pod_loses_its_node_its_addresses_its_token_and_its_debuggers(restored, cluster, ns):
    mounts = [
        {"name": "default-token-x7k2q", "mountPath": "/token"},
        {"name": "default-token-cache", "mountPath": "/c"},
    ]
    spec = {
        "nodeName": "gone",
        "priority": 7,
        "containers": [{"name": "main", "image": "app", "volumeMounts": mounts}],
        "ephemeralContainers": [{"name": "debug", "image": "shell"}],
        "volumes": [
            {"name": "default-token-x7k2q", "secret": {"secretName": "default-token-x7k2q"}},
            {"name": "default-token-cache", "emptyDir": {}},
        ],
    }
    annotations = {"cni.projectcalico.org/podIP": "10.1.1.1/32", "note": "stays"}
    assert (
        restored([o.pod(spec=spec, annotations=annotations), o.account("default")]).outcome("web-1")
        == "created"
    )
    live = cluster.get("pods", ns, "web-1")
    assert live["metadata"]["annotations"] == {"note": "stays"}
    assert {"nodeName", "ephemeralContainers"}.isdisjoint(live["spec"])
    assert [volume["name"] for volume in live["spec"]["volumes"]] == ["default-token-cache"]
    assert live["spec"]["containers"][0]["volumeMounts"] == mounts[1:]


def test_a_job_gets_a_selector_of_its_own_unless_someone_chose_it(restored, cluster, ns):
    def with_selector(name, labels, **spec):
        template = {"metadata": {"labels": labels}, "spec": o.pod_spec(restartPolicy="Never")}
        return o.job(name, {"selector": {"matchLabels": labels}, "template": template, **spec}, labels=labels)

    old = {"controller-uid": "old", "batch.kubernetes.io/controller-uid": "old"}
    restored([with_selector("auto", old), with_selector("manual", old, manualSelector=True)])
    auto, manual = (cluster.get("jobs.batch", ns, name) for name in ("auto", "manual"))
    assert set(auto["spec"]["selector"]["matchLabels"].values()) == {auto["metadata"]["uid"]}
    assert "old" not in auto["metadata"]["labels"].values()
    assert manual["spec"]["selector"]["matchLabels"] == old


PORTS = [
    {"name": "http", "port": 80, "protocol": "TCP", "nodePort": 30080},
    {"name": "dns", "port": 53, "protocol": "UDP", "nodePort": 30053},
]
OWNS_DNS = {"f:spec": {"f:ports": {'k:{"port":53,"protocol":"UDP"}': {"f:nodePort": {}}}}}


@pytest.mark.parametrize(
    ("metadata", "options", "kept"),
    [
        ({}, {}, [None, None]),
        ({}, {"preserve_node_ports": True}, [30080, 30053]),
        ({"annotations": {LAST_APPLIED: json.dumps({"spec": {"ports": PORTS[:1]}})}}, {}, [30080, None]),
        ({"annotations": {LAST_APPLIED: "{broken"}}, {}, [None, None]),
        ({"managedFields": [{"manager": "helm", "fieldsV1": OWNS_DNS}]}, {}, [None, 30053]),
    ],
)
def test_a_service_keeps_the_node_ports_that_someone_chose(transformed, metadata, options, kept):
    run = transformed([o.service(spec={"type": "NodePort", "ports": PORTS}, **metadata)], **options)
    assert [port.get("nodePort") for port in run.object("web")["spec"]["ports"]] == kept


@pytest.mark.parametrize(
    ("address", "options", "kept"),
    [("10.0.0.9", {}, None), ("None", {}, "None"), ("10.0.0.9", {"preserve_cluster_ips": True}, "10.0.0.9")],
)
def test_a_service_loses_its_assigned_address(transformed, address, options, kept):
    spec = transformed([o.service(spec={"clusterIP": address, "clusterIPs": [address]})], **options).object(
        "web"
    )["spec"]
    assert (spec.get("clusterIP"), spec.get("clusterIPs")) == (kept, kept and [kept])


def test_an_account_loses_every_generated_token_and_nothing_else(transformed):
    names = ["robot-token-x7k2q", "pull", "robot-token-b2b2b"]
    run = transformed([o.account(secrets=[{"name": name} for name in names])])
    assert run.object("robot")["secrets"] == [{"name": "pull"}]


def test_a_token_that_someone_named_comes_back_empty_with_its_account(transformed):
    annotations = {"kubernetes.io/service-account.name": "robot", "kubernetes.io/service-account.uid": "old"}
    token = o.obj(
        "v1",
        "Secret",
        "ci",
        type="kubernetes.io/service-account-token",
        annotations=annotations,
        data={"token": "eA=="},
    )
    run = transformed([token, o.account()], included_names="ci")
    assert run.object("ci")["data"] == {}
    assert run.object("ci")["metadata"]["annotations"] == {"kubernetes.io/service-account.name": "robot"}
    assert run.outcome("robot") == "written"


def test_webhooks_that_only_v1beta1_allowed_are_accepted(restored, cluster, ns):
    hooks = o.webhook(ns, ns)
    hooks["webhooks"] = [hooks["webhooks"][0] | {"sideEffects": "Unknown"}] * 2
    run = restored([hooks, o.service("guard")])
    assert run.outcome(ns) == "created"
    assert set(run.codes(ns)) == {"side-effects-changed", "webhook-renamed"}
