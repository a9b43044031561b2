"""Refusals that pass, and those that stand."""

import threading
from datetime import timedelta

import pytest

import restow
from restow.targets.cluster import writer
from support import objects as o
from support.clusters import eventually

WEBHOOKS = "validatingwebhookconfigurations.admissionregistration.k8s.io"


@pytest.fixture
def guarded(cluster, ns):
    """A live webhook without a backend refuses ConfigMaps in `ns`."""
    cluster.create(o.secret("first"), ns)
    cluster.create(o.webhook(ns, ns))
    trial = cluster.path("configmaps", ns) + "?dryRun=All"
    eventually(lambda: cluster.call("POST", trial, o.config_map())[0] == 500)


def test_a_restored_webhook_blocks_nothing_of_its_own_restore(restored, ns):
    owner = o.workload()
    hooks = o.webhook(ns, ns, ["*"]) | {"kind": "MutatingWebhookConfiguration"}
    quotas = [o.obj("v1", "ResourceQuota", f"quota-{number}") for number in range(60)]
    objects = [hooks, o.service("guard"), owner, o.config_map(ownerReferences=o.owned_by(owner)), *quotas]
    assert [(str(result.outcome), result.warnings) for result in restored(objects).results] == [
        ("created", ())
    ] * len(objects)


def test_an_item_refused_for_want_of_a_webhooks_backend_is_tried_again_at_the_end(
    guarded, backup_of, cluster, ns
):
    def backend_comes_up(result):
        if result.name == "web":
            cluster.call("DELETE", cluster.path(WEBHOOKS, name=ns))

    backup, connection = (
        backup_of([o.config_map(), o.workload()], ns),
        restow.Connection(kubeconfig=cluster.kubeconfig),
    )
    summary = restow.restore(backup, connection=connection, on_result=backend_comes_up)
    assert [(result.name, str(result.outcome)) for result in summary.results] == [
        ("web", "created"),
        ("settings", "created"),
    ]


def test_a_backend_that_never_comes_up_is_named(guarded, restored):
    run = restored([o.config_map()], resource_timeout=0.2)
    assert run.outcome("settings") == "failed: webhook-unavailable"
    assert "guard.shop.example" in run.result("settings").message


def test_a_denial_that_names_nothing_new_stands(restored):
    run = restored([o.pod(spec={"priorityClassName": "unheard-of"})], resource_timeout=3600)
    assert run.outcome("web-1") == "failed: forbidden"


@pytest.fixture
def terminating(cluster, ns):
    """Without controllers, a namespace stays so until this fixture's function ends it."""
    cluster.create(o.namespace(ns))
    _, live = cluster.call("DELETE", cluster.path("namespaces", name=ns))
    return lambda: cluster.call("PUT", f"/api/v1/namespaces/{ns}/finalize", live | {"spec": {}})


def test_a_terminating_namespace_is_waited_out(terminating, restored, ns):
    threading.Timer(1, terminating).start()
    run = restored([o.namespace(ns), o.config_map()])
    assert (run.outcome(ns), run.outcome("settings")) == ("created", "created")


def test_a_namespace_that_stays_terminating_fails_its_items(terminating, restored, ns):
    run = restored([o.namespace(ns), o.config_map()], resource_timeout=0.2)
    assert (run.outcome(ns), run.outcome("settings")) == ("failed: terminating", "failed: namespace-failed")


def test_a_namespace_that_is_stuck_holds_up_nothing(terminating, restored, ns, monkeypatch):
    monkeypatch.setattr(writer, "STUCK", timedelta(0))
    run = restored([o.namespace(ns), o.secret(namespace=f"{ns}-well")], resource_timeout=3600)
    assert (run.outcome(ns), run.outcome("login")) == ("failed: terminating", "created")
