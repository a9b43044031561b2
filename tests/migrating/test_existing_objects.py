import re
import shlex
import stat
from pathlib import Path

import pytest

from support import objects as o
from support.backups import read_tar
from support.clusters import eventually
from support.proxy import faulty
from support.runs import invoke, run_restore


def undo_command(run):
    return shlex.split(re.search(r"restow (restore .*)", "\n".join(run.summary.remarks))[1])


def undo_file(run):
    return Path(undo_command(run)[1])


def uid(live):
    return live["metadata"]["uid"]


def test_by_default_a_live_object_stays_and_the_paths_that_differ_are_named(restored, cluster, ns):
    live = cluster.create(o.workload(spec={"replicas": 5}), ns)
    run = restored([o.workload(spec={"replicas": 2})])
    assert (run.outcome("web"), run.summary.exit_status) == ("skipped: exists", 0)
    assert run.result("web").message.endswith("it differs in /spec/replicas")
    assert cluster.get("deployments.apps", ns, "web") == live


def test_an_update_keeps_what_the_server_assigned_and_can_be_undone(restored, cluster, ns):
    old = cluster.create(o.service(spec={"type": "NodePort", "selector": {"app": "old"}}), ns)
    saved = o.service(spec={"type": "NodePort", "selector": {"app": "new"}, "clusterIP": "10.9.9.9"})
    run = restored([saved], existing_resource_policy="update")
    assert run.outcome("web") == "updated"
    assert cluster.get("services", ns, "web")["spec"] == old["spec"] | {"selector": {"app": "new"}}

    assert stat.S_IMODE(undo_file(run).stat().st_mode) == 0o600
    run_restore(undo_file(run), cluster, existing_resource_policy="update")
    assert cluster.get("services", ns, "web")["spec"] == old["spec"]


def test_a_refused_update_is_a_failure_and_recreate_gets_past_it(restored, cluster, ns):
    old = cluster.create(o.workload(selector={"app": "old"}), ns)
    assert restored([o.workload()], existing_resource_policy="update").outcome("web") == "failed: refused"
    run = restored([o.workload()], existing_resource_policy="recreate")
    assert run.outcome("web") == "updated: recreated"
    assert uid(cluster.get("deployments.apps", ns, "web")) != uid(old)
    assert (
        uid(old).encode() in read_tar(undo_file(run))[f"resources/deployments.apps/namespaces/{ns}/web.json"]
    )


def test_a_policy_can_be_set_per_kind(restored, cluster, ns):
    cluster.create(o.config_map(data={"colour": "live"}), ns)
    cluster.create(o.secret(value="live"), ns)
    run = restored([o.config_map(), o.secret()], existing_resource_policies="cm:update")
    assert (run.outcome("settings"), run.outcome("login")) == ("updated", "skipped: exists")


def test_nothing_is_deleted_whose_replacement_is_refused(restored, cluster, ns):
    old = cluster.create(o.workload(), ns)
    run = restored([o.workload(spec={"replicas": -1})], existing_resource_policy="recreate")
    assert "it was not deleted" in run.result("web").message
    assert cluster.get("deployments.apps", ns, "web") == old


def test_nothing_is_deleted_whose_replacement_wants_anothers_port(restored, cluster, ns):
    taken = cluster.create(o.service("other", {"type": "NodePort"}), ns)["spec"]["ports"]
    old = cluster.create(o.service(), ns)
    saved = o.service(spec={"type": "NodePort", "ports": taken})
    run = restored([saved], existing_resource_policy="recreate", preserve_node_ports=True)
    assert "it was not deleted" in run.result("web").message
    assert cluster.get("services", ns, "web") == old


def test_a_service_is_recreated_with_the_port_and_address_that_it_has(restored, cluster, ns):
    spec = cluster.create(o.service(spec={"type": "NodePort"}), ns)["spec"] | {"selector": {"app": "new"}}
    for keep in ({"preserve_node_ports": True, "preserve_cluster_ips": True}, {"preserve_node_ports": True}):
        run = restored(
            [o.service(spec=spec, labels={"n": str(len(keep))})], existing_resource_policy="recreate", **keep
        )
        assert run.outcome("web") == "updated: recreated"


def test_the_old_object_is_put_back_if_the_create_fails_after_all(backup_of, cluster, tmp_path, ns):
    cluster.create(o.config_map(data={"colour": "live"}), ns)

    def refuses_the_real_create(exchange):
        if exchange.command == "POST" and b"teal" in exchange.body and "dryRun" not in exchange.path:
            return exchange.answer(403, {"message": "exceeded quota"})
        return exchange.pass_on()

    with faulty(cluster, tmp_path, refuses_the_real_create) as proxy:
        run = run_restore(backup_of([o.config_map()], ns), proxy, existing_resource_policy="recreate")
    assert run.result("settings").message == "exceeded quota. The old object was put back"
    assert cluster.get("configmaps", ns, "settings")["data"] == {"colour": "live"}


def test_the_printed_command_undoes_a_recreate(restored, cluster, ns):
    live = [
        o.config_map(data={"colour": "live"}, immutable=True),
        o.account(),
        o.service(spec={"type": "NodePort"}),
    ]
    old = [cluster.create(obj, ns) for obj in live]
    run = restored(
        [o.config_map(immutable=True), o.account(imagePullSecrets=[{"name": "x"}]), o.service()],
        existing_resource_policy="recreate",
    )
    assert invoke(*undo_command(run), "--kubeconfig", cluster.kubeconfig).returncode == 0
    for resource, obj in zip(("configmaps", "serviceaccounts", "services"), old, strict=True):
        assert cluster.get(resource, ns, obj["metadata"]["name"]) | {"metadata": 0} == obj | {"metadata": 0}


@pytest.mark.parametrize("options", [{"paused": True}, {}])
def test_an_update_that_would_scale_claims_away_needs_the_opt_in(restored, cluster, ns, options):
    def database(replicas):
        spec = {"replicas": replicas, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
        return o.workload("StatefulSet", "db", spec)

    cluster.create(database(3), ns)
    options |= {"existing_resource_policy": "update"}
    saved = [database(3 if "paused" in options else 2)]
    assert restored(saved, **options).outcome("db") == "failed: needs-opt-in"
    run = restored(saved, allow="delete-claims", **options)
    assert (run.outcome("db"), run.codes("db")) == ("updated", ["live-paused"] * ("paused" in options))


def test_a_claim_is_deleted_only_with_its_own_opt_in(restored, managed_cluster, ns):
    old = managed_cluster.create(o.claim(spec={"accessModes": ["ReadOnlyMany"]}), ns)
    run = restored([o.claim()], managed_cluster, existing_resource_policy="recreate")
    assert run.outcome("data") == "failed: needs-opt-in"
    assert "--allow delete-claims" in run.result("data").message
    assert uid(managed_cluster.get("persistentvolumeclaims", ns, "data")) == uid(old)

    restored([o.claim()], managed_cluster, existing_resource_policy="recreate", allow="delete-claims")
    assert uid(managed_cluster.get("persistentvolumeclaims", ns, "data")) != uid(old)


def test_a_namespace_is_updated_rather_than_deleted_without_its_opt_in(restored, cluster, ns):
    old = cluster.create(o.namespace(ns))
    restored([o.namespace(ns, labels={"team": "shop"})], existing_resource_policy="recreate")
    live = cluster.get("namespaces", "", ns)
    assert (uid(live), live["metadata"]["labels"]["team"]) == (uid(old), "shop")


@pytest.mark.parametrize("policy", ["update", "recreate"])
def test_a_live_crd_changes_only_with_its_own_opt_in(restored, cluster, ns, policy):
    group = f"{ns}.example"
    restored([o.crd(group)])
    newer = [o.crd(group, shortNames=["wg"])]
    assert (
        restored(newer, existing_resource_policy=policy).outcome(f"widgets.{group}") == "failed: needs-opt-in"
    )
    assert (
        restored(newer, existing_resource_policy=policy, allow="update-crds").outcome(f"widgets.{group}")
        == "updated"
    )


def test_what_goes_with_a_deleted_crd_is_saved_first(restored, cluster, ns):
    group = f"{ns}.example"
    restored([o.crd(group), o.widget(group, "only-live")])
    run = restored(
        [o.crd(group, shortNames=["wg"]), o.widget(group)],
        existing_resource_policy="recreate",
        allow="delete-crds",
    )
    assert (run.outcome(f"widgets.{group}"), run.outcome("knob")) == ("updated: recreated", "created")
    assert f"resources/widgets.{group}/namespaces/{ns}/only-live.json" in read_tar(undo_file(run))
    assert "only-live" in dict(run.result(f"widgets.{group}").warnings)["contents-deleted"]


def test_what_the_objects_of_a_recreated_crd_own_is_kept(restored, cluster, ns):
    group, names = f"{ns}.example", ("knob", "only-live")
    restored([o.crd(group), *(o.widget(group, name) for name in names)])
    for name in names:
        owner = cluster.get(f"widgets.{group}", ns, name)
        cluster.create(o.claim(name, ownerReferences=o.owned_by(owner)), ns)
    saved = [o.crd(group, shortNames=["wg"]), o.widget(group)]
    restored(saved, existing_resource_policy="recreate", allow="delete-crds")
    owners = [each["metadata"].get("ownerReferences") for each in cluster.list("persistentvolumeclaims", ns)]
    assert owners == [o.owned_by(cluster.get(f"widgets.{group}", ns, "knob")), None]


@pytest.mark.parametrize("in_the_backup", [True, False])
def test_recreating_an_owner_does_not_cost_its_dependents(restored, managed_cluster, ns, in_the_backup):
    cluster, owner = managed_cluster, o.config_map()
    dependent = o.secret(ownerReferences=o.owned_by(owner))
    restored([owner, dependent], cluster)
    old = cluster.get("secrets", ns, "login")
    restored(
        [owner | {"data": {"colour": "new"}}, *[dependent] * in_the_backup],
        cluster,
        existing_resource_policy="recreate",
    )
    cluster.create(o.config_map("canary", ownerReferences=o.owned_by(o.secret("gone"))), ns)
    eventually(lambda: not cluster.get("configmaps", ns, "canary"))
    live = cluster.get("secrets", ns, "login")
    assert uid(live) == uid(old)
    assert [found["uid"] for found in live["metadata"]["ownerReferences"]] == [
        uid(cluster.get("configmaps", ns, "settings"))
    ]


def test_nothing_changes_if_its_copy_cannot_be_saved(restored, cluster, ns, monkeypatch):
    monkeypatch.setattr("os.pwrite", lambda *_: 0)  # As on a full disk.
    old = cluster.create(o.config_map(data={"colour": "live"}), ns)
    assert (
        restored([o.config_map()], existing_resource_policy="update").outcome("settings")
        == "failed: undo-failed"
    )
    assert cluster.get("configmaps", ns, "settings") == old
