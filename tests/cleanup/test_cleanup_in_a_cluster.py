"""What only a server can show. The cases in testdata/ have the rest."""

import pytest

from support import objects as o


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


def test_webhooks_that_only_v1beta1_allowed_are_accepted(restored, cluster, ns):
    hooks = o.webhook(ns, ns)
    hooks["webhooks"] = [hooks["webhooks"][0] | {"sideEffects": "Unknown"}] * 2
    run = restored([hooks, o.service("guard")])
    assert run.outcome(ns) == "created"
    assert set(run.codes(ns)) == {"side-effects-changed", "webhook-renamed"}


def test_what_a_live_controller_makes_is_left_to_it(restored, cluster, ns):
    deployment = o.workload()
    replicas = o.workload("ReplicaSet", "web-abc", ownerReferences=o.owned_by(deployment))
    cluster.create(deployment, ns)
    run = restored([deployment, replicas, o.pod(ownerReferences=o.owned_by(replicas))])
    assert run.outcome("web-abc") == run.outcome("web-1") == "skipped: controller-live"
    assert cluster.list("pods", ns) == cluster.list("replicasets.apps", ns) == []


@pytest.mark.parametrize(("running", "outcome"), [(1, "skipped: controller-live"), (0, "created")])
def test_a_pod_with_a_hook_stays_behind_once_its_deployment_runs_others(
    restored, cluster, ns, running, outcome
):
    deployment, hook = o.workload(), {"init": {"initContainers": [{"name": "load", "image": "tools"}]}}
    replicas = o.workload("ReplicaSet", "web-abc", ownerReferences=o.owned_by(deployment))
    cluster.create(deployment, ns)
    cluster.patch("deployments.apps", ns, "web/status", {"status": {"replicas": running}})
    objects = [deployment, replicas, o.account("default"), o.pod(ownerReferences=o.owned_by(replicas))]
    run = restored(objects, hooks={"resources": [{"postHooks": [hook]}]})
    assert (run.outcome("web-1"), "hook-not-run" in run.codes("web-1")) == (outcome, bool(running))
    assert run.summary.exit_status == 0
