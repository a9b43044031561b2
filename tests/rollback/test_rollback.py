"""Restore, then rollback, leaves the cluster with the objects and contents that it had."""

import random
import signal
import stat
import subprocess
import threading
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

import restow
from restow import kinds
from support import objects as o
from support.clusters import eventually
from support.proxy import faulty
from support.rollbacks import contents, roll_back
from support.runs import COMMAND, command, invoke


@pytest.fixture
def before(cluster, ns):
    """What a namespace that is in use holds."""
    live = (
        o.config_map("changed", {"from": "target"}, labels={"team": "blue"}),
        o.config_map("foreign"),
        o.secret("login", "the-targets-own"),
        o.account(),
        o.service(spec={"selector": {"app": "old"}}),
        o.workload(spec={"replicas": 5}),
    )
    for obj in live:
        cluster.create(obj, ns)
    return contents(cluster, ns)


SAVED = [
    *(o.config_map(name, {"from": "backup"}) for name in ("changed", "new-1", "new-2")),
    o.secret("login", "the-backups-own"),
    o.account(annotations={"team": "red"}),
    o.service(spec={"selector": {"app": "new"}}),
    o.workload(spec={"replicas": 2}),
    o.workload(name="extra"),
]


@pytest.mark.parametrize("policy", ["none", "update", "recreate"])
def test_what_was_created_goes_and_what_was_changed_comes_back(restored, cluster, before, ns, policy):
    run = restored(SAVED, name="drill", existing_resource_policy=policy)
    assert "To take it back: restow rollback drill" in run.summary.remarks
    restored_state = contents(cluster, ns)

    trial = roll_back(cluster, dry_run=True)
    assert contents(cluster, ns) == restored_state != before

    done = roll_back(cluster)
    assert (done.summary.exit_status, contents(cluster, ns)) == (0, before)
    assert [done.outcome(name) for name in ("new-1", "extra", "robot")] == ["deleted", "deleted", "updated"]
    assert {r.ref: r.outcome for r in trial.results} == {r.ref: r.outcome for r in done.results}
    assert (roll_back(cluster).results, restow.journals()) == ([], [])


def test_a_rollback_runs_discovery_once(restored, cluster, before, ns, tmp_path):
    restored(SAVED, name="drill", existing_resource_policy="recreate")
    paths = []

    def note(exchange):
        paths.append(exchange.path)
        return exchange.pass_on()

    with faulty(cluster, tmp_path, note) as proxy:
        roll_back(proxy)
    assert (paths.count("/version"), contents(cluster, ns)) == (1, before)


def test_an_object_whose_fields_are_immutable_is_recreated_again(restored, cluster, ns):
    cluster.create(o.job(labels={"team": "blue"}), ns)
    before = contents(cluster, ns)
    other = o.job(spec={"template": {"spec": o.pod_spec("registry.example/other:2", restartPolicy="Never")}})
    assert (
        restored([other], name="drill", existing_resource_policy="recreate").outcome("report")
        == "updated: recreated"
    )
    assert (roll_back(cluster).outcome("report"), contents(cluster, ns)) == ("updated: recreated", before)


def test_what_someone_has_touched_since_stays_unless_forced(restored, cluster, ns):
    names = ("edited", "pruned", "replaced", "reconciled", "restored-again", "deleted")
    cluster.create(o.config_map("foreign"), ns)
    restored([o.config_map(name, {"a": "1", "b": "2"}) for name in names], name="drill")
    path = cluster.path("configmaps", ns)
    cluster.call("PATCH", f"{path}/edited?fieldManager=kubectl-edit", {"data": {"a": "9"}})
    cluster.call("PATCH", f"{path}/pruned", {"data": {"a": None}})
    cluster.call("PATCH", f"{path}/reconciled?fieldManager=kube-controller-manager", {"data": {"a": "9"}})
    for name in ("replaced", "deleted"):
        cluster.call("DELETE", f"{path}/{name}")
    cluster.create(o.config_map("replaced", {"a": "1", "b": "2"}), ns)
    restored([o.config_map("restored-again")], name="later", existing_resource_policy="update")

    run = roll_back(cluster)
    stayed = ["edited", "pruned", "replaced", "restored-again"]
    assert [(run.outcome(name), run.codes(name)) for name in stayed] == [("skipped: edited", ["edited"])] * 4
    assert [run.outcome(name) for name in ("reconciled", "deleted")] == ["deleted", "unchanged: absent"]
    assert "kubectl-edit has edited it" in run.result("edited").message
    assert sorted(result.name for result in roll_back(cluster, force=True).results) == stayed
    assert [each["metadata"]["name"] for each in cluster.list("configmaps", ns)] == ["foreign"]


def test_nothing_that_may_hold_data_or_others_objects_goes_without_an_opt_in(restored, cluster, ns):
    group = f"{ns}.example"
    restored([o.crd(group), o.widget(group), o.claim(), o.config_map("owner")], name="drill")
    cluster.create(o.widget(group, "foreign"), ns)
    cluster.create(o.claim("made", ownerReferences=o.owned_by(cluster.get("configmaps", ns, "owner"))), ns)

    run = roll_back(cluster)
    assert (run.outcome("knob"), run.summary.exit_status) == ("skipped: not-started", 1)
    assert cluster.get(f"widgets.{group}", ns, "knob")

    run = roll_back(cluster, partial=True)
    assert [run.outcome(name) for name in ("data", "owner", f"widgets.{group}")] == [
        "failed: needs-opt-in"
    ] * 3
    assert (run.outcome("knob"), run.outcome(ns, "namespaces")) == ("deleted", "failed: not-empty")
    assert f"widgets.{group}/{ns}/foreign" in run.result(f"widgets.{group}").message

    run = roll_back(cluster, allow=["delete-claims"], partial=True)
    assert (run.outcome("owner"), run.outcome(ns, "namespaces")) == ("deleted", "failed: needs-opt-in")
    assert run.outcome("data") == "failed: terminating"  # No controller takes the finalizer off.
    assert "kubernetes.io/pvc-protection" in run.result("data").message


def test_with_controllers_a_whole_application_goes_again(restored, managed_cluster, ns):
    group, cluster = f"{ns}.example", managed_cluster
    objects = [o.namespace(ns), o.account("default"), o.crd(group), o.widget(group), o.workload(), o.claim()]
    objects += [o.service(spec={"selector": {"app": "web"}}), o.cron_job(), o.pod()]
    assert restored(objects, into=cluster, name="drill").summary.exit_status == 0
    eventually(lambda: len(cluster.list("pods", ns)) == 2)
    run = roll_back(cluster, allow=["delete-claims"], resource_timeout=120)
    assert {result.outcome for result in run.results} == {"deleted"}, run.results
    assert cluster.get("namespaces", "", ns) is None
    assert cluster.get("customresourcedefinitions.apiextensions.k8s.io", "", f"widgets.{group}") is None


@pytest.mark.parametrize(("seed", "policy"), [(1, "update"), (2, "recreate"), (3, "recreate")])
def test_a_restore_that_was_killed_can_be_taken_back(backup_of, cluster, before, tmp_path, ns, seed, policy):
    """The process dies when the server has made a write, and before the reply is sent."""
    last, writes, lock = random.Random(seed).randrange(2, 8), [], threading.Lock()

    def kills(exchange):
        with lock:
            if len(writes) < last:
                reply = exchange.forward()
                writes.extend([exchange.path] * (exchange.command != "GET" and "dryRun" not in exchange.path))
                process.send_signal(signal.SIGKILL) if len(writes) == last else exchange.answer(*reply)

    with faulty(cluster, tmp_path, kills) as proxy:
        flags = "--name=drill", f"--existing-resource-policy={policy}", "--kubeconfig", proxy.kubeconfig
        process = subprocess.Popen(
            [*COMMAND, "restore", backup_of(SAVED, ns), *flags], stdin=subprocess.DEVNULL
        )
        assert process.wait() == -9
    assert contents(cluster, ns) != before
    run = roll_back(cluster)
    assert (run.summary.exit_status, contents(cluster, ns)) == (0, before)


def test_another_cluster_and_an_unknown_name_are_refused(restored, cluster, old_cluster, ns):
    restored([o.config_map()], name="drill")
    with pytest.raises(restow.RestowError, match="went into another cluster"):
        roll_back(old_cluster)
    with pytest.raises(restow.RestowError, match="did you mean 'drill'"):
        roll_back(cluster, "drll")


def test_a_restore_that_is_still_running_is_not_taken_back(backup_of, cluster, ns):
    faults = []

    def on_result(_):
        with pytest.raises(restow.RestowError, match="still running") as raised:
            roll_back(cluster)
        faults.append(raised)

    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    restow.restore(
        backup_of([o.config_map()], ns),
        restow.RestoreSpec(name="drill"),
        connection=connection,
        on_result=on_result,
    )
    assert len(faults) == 1


def test_a_journal_is_private_has_no_secret_and_can_be_pruned(restored, cluster, before, tmp_path):
    restored(SAVED, name="drill", existing_resource_policy="update")
    [journal] = tmp_path.glob("state/restow/undo/*.journal")
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600
    assert o.secret("login", "the-backups-own")["data"]["password"] not in journal.read_text()
    assert [(each.name, each.created, each.changed) for each in restow.journals()] == [("drill", 3, 5)]
    assert restow.prune_journals(timedelta(hours=1)) == []
    assert [each.name for each in restow.prune_journals(timedelta(0))] == ["drill"]
    assert list(journal.parent.iterdir()) == []


def test_the_command_lists_restores_and_needs_a_yes_without_a_terminal(restored, cluster, before, ns):
    restored(SAVED, name="drill")
    assert invoke("rollback").stdout.splitlines()[1].split()[0] == "drill"
    refused = command("rollback", "drill", "--kubeconfig", cluster.kubeconfig)
    assert (refused.returncode, "--yes" in refused.stderr, contents(cluster, ns) != before) == (2, True, True)
    done = command("rollback", "drill", "--kubeconfig", cluster.kubeconfig, "-y", "--results=-")
    assert (done.returncode, len(done.stdout.splitlines()), contents(cluster, ns)) == (0, 4, before)


def test_a_dry_run_prunes_nothing(restored, cluster, before, tmp_path):
    restored(SAVED, name="drill", existing_resource_policy="update")
    files = set(tmp_path.glob("state/restow/undo/*"))
    assert "drill" in invoke("rollback", "--prune=0s", "--dry-run").stdout
    assert set(tmp_path.glob("state/restow/undo/*")) == files


def test_a_damaged_journal_holds_up_no_other_and_can_be_pruned(restored, cluster, ns, tmp_path):
    restored([o.config_map()], name="damaged")
    [journal] = tmp_path.glob("state/restow/undo/*.journal")
    journal.write_bytes(journal.read_bytes() + b"\0\0\0\n")
    restored([o.secret()], name="drill")
    assert [each.name for each in restow.journals()] == ["drill", "damaged"]
    restow.prune_journals(timedelta(0))
    assert list(journal.parent.iterdir()) == []


@pytest.mark.parametrize("policy", ["update", "recreate"])
def test_a_finalizer_goes_if_the_restore_added_it(restored, cluster, ns, policy):
    cluster.create(o.config_map(), ns)
    restored([o.config_map(finalizers=["shop.example/saved"])], name="drill", existing_resource_policy=policy)
    finalizers = ["shop.example/saved", "shop.example/since"]
    cluster.patch("configmaps", ns, "settings", {"metadata": {"finalizers": finalizers}})
    assert roll_back(cluster).outcome("settings") == "updated"
    metadata = cluster.get("configmaps", ns, "settings")["metadata"]
    assert (metadata["finalizers"], metadata.get("labels")) == (["shop.example/since"], None)


def test_an_ingress_class_goes_if_the_restore_added_it(restored, cluster, ns):
    spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    cluster.create(o.obj("networking.k8s.io/v1", "Ingress", "front", spec=spec), ns)
    saved = o.obj("networking.k8s.io/v1", "Ingress", "front", spec=spec | {"ingressClassName": "public"})
    restored([saved], name="drill", existing_resource_policy="update")
    assert roll_back(cluster).outcome("front") == "updated"
    assert cluster.get("ingresses.networking.k8s.io", ns, "front")["spec"] == spec


def test_work_that_had_ended_is_updated_back_but_not_run_again(restored, cluster, ns):
    for name in "updated", "deleted":
        cluster.create(o.pod(name, labels={"team": "blue"}), ns)
        cluster.patch("pods", ns, f"{name}/status", {"status": {"phase": "Succeeded"}})
    restored(map(o.pod, ("updated", "deleted")), name="drill", existing_resource_policy="update")
    cluster.call("DELETE", cluster.path("pods", ns, "deleted"))
    run = roll_back(cluster, force=True)
    assert (run.outcome("updated"), run.outcome("deleted")) == ("updated", "unchanged: completed")
    assert [pod["metadata"]["labels"] for pod in cluster.list("pods", ns)] == [{"team": "blue"}]


def test_a_finalizer_that_was_added_between_two_runs_stays(restored, cluster, ns):
    def run(colour):
        saved = o.config_map(data={"colour": colour}, finalizers=["shop.example/saved"])
        restored([saved], name="drill", existing_resource_policy="update")

    cluster.create(o.config_map(), ns)
    run("red")
    finalizers = ["shop.example/saved", "shop.example/since"]
    cluster.patch("configmaps", ns, "settings", {"metadata": {"finalizers": finalizers}})
    run("green")
    assert roll_back(cluster).outcome("settings") == "updated"
    assert cluster.get("configmaps", ns, "settings")["metadata"]["finalizers"] == ["shop.example/since"]


def webhook_with(ns, **bundle):
    configuration = o.webhook(ns, ns, resources=["podtemplates"])
    configuration["webhooks"][0]["clientConfig"] |= bundle
    return configuration


def crd_with(ns, **bundle):
    crd = o.crd(f"{ns}.example")
    client = {"service": {"namespace": ns, "name": "convert"}, **bundle}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return crd


@pytest.mark.parametrize(
    ("resource", "make"), [(kinds.WEBHOOK_CONFIGURATIONS[1], webhook_with), (kinds.CRDS, crd_with)]
)
def test_a_ca_bundle_goes_if_the_restore_added_it(restored, cluster, ns, resource, make):
    [entry] = yaml.safe_load(Path(cluster.kubeconfig).read_text())["clusters"]
    bundle, old = entry["cluster"]["certificate-authority-data"], cluster.create(make(ns))
    name, options = old["metadata"]["name"], {"existing_resource_policy": "update", "allow": ["update-crds"]}
    try:
        restored([make(ns, caBundle=bundle)], name="drill", **options)
        assert bundle in str(cluster.get(resource, "", name))
        assert roll_back(cluster).outcome(name) == "updated"
        now = cluster.get(resource, "", name)
        assert (now.get("spec"), now.get("webhooks")) == (old.get("spec"), old.get("webhooks"))
    finally:
        cluster.call("DELETE", cluster.path(resource, "", name))
