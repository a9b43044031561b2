"""Whatever a rollback deletes or overwrites it has saved, and exit status 0 means that all is taken back."""

import base64
import sys
import threading
import time
from datetime import UTC, datetime

import pytest

import restow
from restow import kinds
from support import objects as o
from support.clusters import eventually
from support.proxy import faulty
from support.rollbacks import roll_back, saved_on_disk
from support.runs import invoke, run_restore

HOLD = "shop.example/hold"
OTHER_JOB = {"template": {"spec": o.pod_spec("registry.example/other:2", restartPolicy="Never")}}


@pytest.fixture(autouse=True)
def in_use(cluster, ns):
    """The namespace is not one that the restore makes."""
    cluster.create(o.config_map("foreign"), ns)


def rotate(cluster, ns, name, value, manager):
    path = f"{cluster.path('secrets', ns, name)}?fieldManager={manager}"
    assert cluster.call("PATCH", path, {"stringData": {"password": value}})[0] == 200


def saved_passwords():
    return sorted(base64.b64decode(each["data"]["password"]).decode() for each in saved_on_disk("secrets"))


@pytest.mark.parametrize("policy", ["none", "update"])
def test_what_an_operator_has_changed_is_saved_and_nothing_else(restored, cluster, ns, policy):
    if policy == "update":
        cluster.create(o.secret("rotated", "before"), ns)
    restored([o.secret("rotated"), o.secret("untouched")], name="drill", existing_resource_policy=policy)
    rotate(cluster, ns, "rotated", "the-only-copy", "vault-operator")
    assert (roll_back(cluster).summary.exit_status, saved_passwords()) == (0, ["the-only-copy"])
    [info] = restow.journals()
    assert (info.created, info.changed, str(info.saved[0]) in invoke("rollback").stdout) == (0, 0, True)


def test_what_the_garbage_collector_takes_is_saved_and_named(restored, cluster, ns):
    restored([o.config_map("owner")], name="drill")
    references = o.owned_by(cluster.get("configmaps", ns, "owner"))
    cluster.create(o.secret("generated", "the-only-copy", ownerReferences=references), ns)
    plan = invoke("rollback", "drill", "--dry-run", "--kubeconfig", cluster.kubeconfig).stderr
    assert f"Would delete configmaps/{ns}/owner (with it: secrets/{ns}/generated)" in plan
    assert saved_passwords() == []
    assert (roll_back(cluster).outcome("owner"), saved_passwords()) == ("deleted", ["the-only-copy"])


def test_what_goes_with_a_namespace_is_saved(restored, cluster, ns):
    restored([o.namespace(f"{ns}-new")], name="drill")
    cluster.create(o.secret("by-hand", "the-only-copy"), f"{ns}-new")
    roll_back(cluster, allow=["delete-namespaces"])
    assert saved_passwords() == ["the-only-copy"]


@pytest.mark.parametrize("policy", ["none", "update"])
def test_an_edit_after_the_plan_is_seen_at_the_last_moment(restored, cluster, ns, policy):
    if policy == "update":
        cluster.create(o.secret("login", "before"), ns)
    restored([o.secret()], name="drill", existing_resource_policy=policy)
    run = roll_back(cluster, confirm=lambda _: not rotate(cluster, ns, "login", "edited", "kubectl-edit"))
    assert (run.outcome("login"), run.summary.exit_status) == ("skipped: edited", 1)
    assert cluster.get("secrets", ns, "login")["data"] == o.secret(value="edited")["data"]


def test_an_edit_during_the_wait_for_a_finalizer_is_not_lost(restored, cluster, ns):
    """One Secret is still to be deleted, one goes with its owner, and one is terminating itself."""
    group = f"{ns}.example"
    cluster.create(o.crd(group))
    widget = o.widget(group, namespace=ns, finalizers=[HOLD])
    secrets = o.secret("later"), o.secret("owned", ownerReferences=o.owned_by(widget))
    restored([widget, *secrets, o.secret("held", finalizers=[HOLD])], name="drill")

    def meanwhile():
        for resource, name, edited in (
            (f"widgets.{group}", "knob", "later owned"),
            ("secrets", "held", "held"),
        ):
            eventually(lambda r=resource, n=name: "deletionTimestamp" in cluster.get(r, ns, n)["metadata"])
            for each in edited.split():
                rotate(cluster, ns, each, f"new-{each}", "kubectl-edit")
            if name == "held":
                eventually(lambda: "new-held" in saved_passwords(), 10)
            else:
                eventually(
                    lambda: "ownerReferences" not in cluster.get("secrets", ns, "owned")["metadata"], 10
                )
            cluster.patch(resource, ns, name, {"metadata": {"finalizers": None}})

    (editor := threading.Thread(target=meanwhile)).start()
    run = roll_back(cluster, resource_timeout=40)
    editor.join()
    outcomes = [run.outcome(name) for name in ("knob", "later", "owned", "held")]
    assert outcomes == ["deleted", "skipped: edited", "skipped: edited", "deleted"]
    assert saved_passwords() == ["new-held"]


def test_a_snapshot_that_was_taken_since_needs_an_opt_in(restored, old_cluster, ns):
    cluster, names = old_cluster, {"plural": "volumesnapshots", "singular": "volumesnapshot"}
    crd = o.crd("snapshot.storage.k8s.io", kind="VolumeSnapshot", **names)
    crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}
    cluster.create(crd)
    try:
        cluster.create(o.config_map("foreign"), ns)
        restored([o.config_map("plan")], into=cluster, name="drill")
        references = o.owned_by(cluster.get("configmaps", ns, "plan"))
        snapshot = o.obj("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "since", ownerReferences=references)
        cluster.create(snapshot, ns)
        assert (
            roll_back(cluster).result("plan").message.endswith("since, which needs --allow delete-snapshots")
        )
        assert roll_back(cluster, allow=["delete-snapshots"]).outcome("plan") == "deleted"
    finally:
        cluster.call("DELETE", cluster.path(kinds.CRDS, "", kinds.SNAPSHOTS))


def test_an_owner_that_the_restore_added_is_taken_off(restored, cluster, ns):
    owner = cluster.create(o.config_map("release"), ns)
    cluster.create(o.secret(value="before"), ns)
    saved = o.config_map("release"), o.secret(ownerReferences=o.owned_by(owner))
    restored(saved, name="drill", existing_resource_policy="update")
    assert cluster.get("secrets", ns, "login")["metadata"]["ownerReferences"]
    assert roll_back(cluster).summary.exit_status == 0
    assert "ownerReferences" not in cluster.get("secrets", ns, "login")["metadata"]


@pytest.mark.parametrize("subresource", [True, False])
@pytest.mark.parametrize(
    ("policy", "old"), [("update", None), ("update", {"id": "a"}), ("recreate", {"id": "a"})]
)
def test_the_status_is_as_it_was(restored, cluster, ns, subresource, policy, old):
    group = f"{ns}.example"
    resource, path = f"widgets.{group}", "knob/status" if subresource else "knob"
    cluster.create(o.crd(group, status=subresource))
    eventually(lambda: cluster.call("POST", cluster.path(resource, ns), o.widget(group))[0] == 201)
    cluster.patch(resource, ns, path, {"status": old})
    asked = {"restore_status": {"included_resources": ["widgets"]}} if policy == "update" else {}
    saved = o.widget(group, spec={"size": 9}, status={"id": "b", "more": 1})
    restored([saved], name="drill", existing_resource_policy=policy, **asked)
    assert cluster.get(resource, ns, "knob").get("status") != old
    assert roll_back(cluster).summary.exit_status == 0
    assert [cluster.get(resource, ns, "knob").get(key) for key in ("spec", "status")] == [{"size": 3}, old]


def finished_job(cluster, ns):
    cluster.create(o.config_map("foreign"), ns)
    eventually(lambda: cluster.get("serviceaccounts", ns, "default"))
    cluster.create(o.job(), ns)
    [pod] = eventually(lambda: cluster.list("pods", ns))
    cluster.patch("pods", ns, f"{pod['metadata']['name']}/status", {"status": {"phase": "Succeeded"}})
    return eventually(
        lambda: (job := cluster.get(kinds.JOBS, ns, "report"))["status"].get("completionTime") and job
    )


def check_that_it_is_back_and_does_not_run(cluster, ns, old):
    def pods_of(job):
        return [pod for pod in cluster.list("pods", ns) if job["metadata"]["uid"] in str(pod["metadata"])]

    time.sleep(1.5)  # Its controller would have started a Pod by now.
    job = cluster.get(kinds.JOBS, ns, "report")
    assert job["spec"]["template"]["spec"] == old["spec"]["template"]["spec"]
    assert (job["spec"]["suspend"], job["status"], pods_of(job)) == (False, old["status"], [])


def test_a_job_that_had_ended_comes_back_and_does_not_run_again(restored, managed_cluster, ns):
    old = finished_job(managed_cluster, ns)
    restored([o.job(spec=OTHER_JOB)], into=managed_cluster, name="drill", existing_resource_policy="recreate")
    assert roll_back(managed_cluster, resource_timeout=60).summary.exit_status == 0
    check_that_it_is_back_and_does_not_run(managed_cluster, ns, old)


def test_recreate_puts_a_job_back_when_the_new_one_is_refused(backup_of, managed_cluster, ns, tmp_path):
    def refuses(exchange):
        is_new = exchange.command == "POST" and "dryRun" not in exchange.path and b"other:2" in exchange.body
        return exchange.answer(403, {"message": "not today"}) if is_new else exchange.pass_on()

    old = finished_job(managed_cluster, ns)
    with faulty(managed_cluster, tmp_path, refuses) as proxy:
        run = run_restore(backup_of([o.job(spec=OTHER_JOB)], ns), proxy, existing_resource_policy="recreate")
    assert run.result("report").message.endswith("The old object was put back")
    check_that_it_is_back_and_does_not_run(managed_cluster, ns, old)


def test_recreate_saves_an_edit_that_comes_just_before_the_deletion(backup_of, cluster, ns, tmp_path):
    edits = iter(["the-latest"])

    def races(exchange):
        if exchange.command == "DELETE" and (value := next(edits, None)):
            rotate(cluster, ns, "login", value, "kubectl-edit")
        exchange.pass_on()

    cluster.create(o.secret(value="before"), ns)
    with faulty(cluster, tmp_path, races) as proxy:
        run = run_restore(
            backup_of([o.secret()], ns), proxy, name="drill", existing_resource_policy="recreate"
        )
    assert (run.outcome("login"), roll_back(cluster).summary.exit_status) == ("updated: recreated", 0)
    assert cluster.get("secrets", ns, "login")["data"] == o.secret(value="the-latest")["data"]


def test_a_missing_opt_in_is_found_before_anything_is_changed(restored, cluster, ns):
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    one, three = (o.workload("StatefulSet", "db", {"replicas": count, **policy}) for count in (1, 3))
    cluster.create(one, ns)
    restored([three, o.secret()], name="drill", existing_resource_policy="update")
    run = roll_back(cluster)
    assert (run.outcome("db"), run.outcome("login")) == ("failed: needs-opt-in", "skipped: not-started")
    assert cluster.get("secrets", ns, "login")
    assert roll_back(cluster, dry_run=True).outcome("login") == "deleted"


def test_unnamed_restores_of_the_same_second_are_taken_back_separately(backup_of, cluster, ns, monkeypatch):
    class Stopped(datetime):
        now = staticmethod(lambda _: datetime(2026, 3, 1, tzinfo=UTC))

    monkeypatch.setattr("restow.velero.restore.datetime", Stopped)
    saved = backup_of([o.config_map(), o.secret()], ns)
    first, _ = (run_restore(saved, cluster, included_resources=[kind]) for kind in ("configmaps", "secrets"))
    assert [each.name for each in roll_back(cluster, first.summary.preview.name).results] == ["settings"]


def test_a_dependent_that_is_made_while_the_question_is_open_is_saved(restored, cluster, ns):
    restored([o.config_map("owner")], name="drill")
    late = o.secret(
        "late", "the-only-copy", ownerReferences=o.owned_by(cluster.get("configmaps", ns, "owner"))
    )
    roll_back(cluster, confirm=lambda _: cluster.create(late, ns))
    assert saved_passwords() == ["the-only-copy"]


@pytest.mark.slow
def test_a_rollback_that_stopped_with_an_ended_job_half_back_finishes_it(
    restored, managed_cluster, ns, monkeypatch
):
    old = finished_job(managed_cluster, ns)
    restored([o.job(spec=OTHER_JOB)], into=managed_cluster, name="drill", existing_resource_policy="recreate")
    with monkeypatch.context() as patch:
        patch.setattr("restow.rollbacks.put_back.PutBack._completed", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            roll_back(managed_cluster, resource_timeout=60)
    assert roll_back(managed_cluster, resource_timeout=60).summary.exit_status == 0
    check_that_it_is_back_and_does_not_run(managed_cluster, ns, old)
