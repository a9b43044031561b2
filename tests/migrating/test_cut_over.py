import threading

import restow
from support import objects as o
from support.clusters import eventually
from support.runs import invoke, run_transform

WORKLOADS = (
    "deployments.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "jobs.batch",
    "cronjobs.batch",
    "pods",
)


def test_a_paused_restore_runs_nothing_until_it_is_resumed(restored, cluster, ns):
    replicas = o.workload("ReplicaSet", "web-abc")
    objects = [
        o.workload(spec={"replicas": 3}),
        o.workload("StatefulSet", "db"),
        o.workload("DaemonSet", "agent", pod={"nodeSelector": {"disk": "ssd"}}),
        o.job(),
        o.cron_job("nightly"),
        o.cron_job("retired", suspend=True),
        o.pod("bare"),
        replicas,
        o.pod("web-abc-1", ownerReferences=o.owned_by(replicas)),
    ]

    def specs():
        return {
            live["metadata"]["name"]: live["spec"]
            for resource in WORKLOADS
            for live in cluster.list(resource, ns)
        }

    assert restored(objects, name=ns, paused=True).outcome("web-abc-1") == "skipped: paused"
    held = specs()
    assert (held["web"]["replicas"], held["db"]["replicas"]) == (0, 0)
    assert held["report"]["suspend"] and held["nightly"]["suspend"] and held["bare"]["schedulingGates"]
    assert held["agent"]["template"]["spec"]["nodeSelector"] == {"disk": "ssd", "restow.io/paused": "true"}

    assert invoke("resume", ns, "--kubeconfig", cluster.kubeconfig).returncode == 0
    started = specs()
    assert (started["web"]["replicas"], started["db"]["replicas"]) == (3, 1)
    assert [started[name]["suspend"] for name in ("report", "nightly", "retired")] == [False, False, True]
    assert "schedulingGates" not in started["bare"]
    assert started["agent"]["template"]["spec"]["nodeSelector"] == {"disk": "ssd"}
    assert {str(result.outcome) for result in restored(objects[:-1]).results} == {"unchanged"}


def test_resuming_one_restore_leaves_another_paused(restored, cluster, ns):
    for name in ("a", "b"):
        restored([o.workload(name=name)], name=f"{ns}-{name}", paused=True)
    summary = restow.resume(f"{ns}-a", connection=restow.Connection(kubeconfig=cluster.kubeconfig))
    assert [result.name for result in summary.results] == ["a"]
    assert f"{ns}-b" in dict(summary.warnings)["still-paused"]
    assert [live["spec"]["replicas"] for live in cluster.list("deployments.apps", ns)] == [1, 0]


def test_waiting_fails_what_is_not_ready_and_names_it(restored):
    objects = [o.workload(spec={"replicas": 2}), o.workload(name="idle", spec={"replicas": 0}), o.claim()]
    run = restored(objects, wait=True, resource_timeout=0.3)
    assert [run.outcome(name) for name in ("web", "idle", "data")] == [
        "failed: not-ready",
        "created",
        "failed: not-ready",
    ]
    assert run.summary.exit_status == 1


def test_waiting_ends_when_the_workload_is_ready(restored, cluster, ns):
    def controller():
        eventually(lambda: cluster.get("deployments.apps", ns, "web"))
        status = {"observedGeneration": 1, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1}
        cluster.patch("deployments.apps", ns, "web/status", {"status": status})

    threading.Thread(target=controller).start()
    assert restored([o.workload()], wait=True).outcome("web") == "created"


def test_a_missing_class_is_a_warning_that_can_fail_a_drill(restored, ns):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    ingress = o.obj(
        "networking.k8s.io/v1", "Ingress", "web", spec={"ingressClassName": "gone", "defaultBackend": backend}
    )
    objects = [
        ingress,
        o.service(),
        o.claim(spec={"storageClassName": "gone"}, status={"phase": "Pending"}),
        o.claim("fine", {"storageClassName": ns}),
        o.storage_class(ns),
    ]
    run = restored(objects)
    assert (run.codes("web", "ingresses"), run.codes("fine"), run.summary.exit_status) == (
        ["ingress-class-missing"],
        [],
        0,
    )
    assert restored(objects, fail_on="storage-class-missing").summary.exit_status == 1
    assert restored(objects, fail_on="owner-missing").summary.exit_status == 0


SCALES = """
version: v1
resourceModifierRules:
- conditions: {groupResource: deployments.apps}
  patches: [{operation: replace, path: /spec/replicas, value: 1}]
"""
RULES = [{"source": "rules", "text": SCALES}]


def test_a_paused_deployment_keeps_its_replica_set_whatever_a_rule_sets(transformed):
    deployment = o.workload(spec={"replicas": 3})
    objects = [
        deployment,
        o.workload("ReplicaSet", "web-abc", {"replicas": 3}, ownerReferences=o.owned_by(deployment)),
    ]
    paused = transformed(objects, rules=RULES, paused=True)
    assert (paused.codes("web"), paused.object("web-abc")["spec"]["replicas"]) == ([], 0)
    assert "labels" not in paused.object("web-abc")["metadata"]  # Its Deployment starts it, not `resume`.


def test_a_paused_tarball_stays_paused_whatever_a_later_rule_sets(backup_of, tmp_path):
    restow.transform(
        backup_of([o.workload(spec={"replicas": 3}), o.pod(), o.cron_job()]),
        tmp_path / "b.tgz",
        restow.RestoreSpec(paused=True),
    )
    once, twice = (
        run_transform(tmp_path / "b.tgz"),
        run_transform(tmp_path / "b.tgz", paused=True, rules=RULES),
    )
    assert twice.object("web")["spec"]["replicas"] == 0
    assert twice.object("web")["metadata"]["annotations"] == {"restow.io/paused": '{"spec": {"replicas": 1}}'}
    assert [twice.object(name) for name in ("web-1", "nightly")] == [
        once.object(name) for name in ("web-1", "nightly")
    ]


def test_resuming_keeps_a_scale_that_someone_has_set_since(restored, cluster, ns):
    restored([o.workload(spec={"replicas": 2})], name=ns, paused=True)
    cluster.patch("deployments.apps", ns, "web", {"spec": {"replicas": 5}})
    restow.resume(ns, connection=restow.Connection(kubeconfig=cluster.kubeconfig))
    assert cluster.get("deployments.apps", ns, "web")["spec"]["replicas"] == 5


def test_waiting_does_not_take_an_old_pod_for_a_new_one(restored, cluster, ns):
    cluster.create(o.workload(), ns)
    status = {"observedGeneration": 1, "replicas": 2, "readyReplicas": 1, "updatedReplicas": 1}
    cluster.patch("deployments.apps", ns, "web/status", {"status": status})
    assert (
        "still have the old template"
        in restored([o.workload()], wait=True, resource_timeout=0).result("web").message
    )


def test_a_paused_webhook_does_not_keep_its_own_backend_from_starting(restored, cluster, ns):
    def policies():
        live = cluster.get("validatingwebhookconfigurations.admissionregistration.k8s.io", "", ns)
        return [hook["failurePolicy"] for hook in live["webhooks"]]

    hooks = o.webhook(ns, ns, ["deployments"])
    hooks["webhooks"].append(o.webhook(ns, ns, ["secrets"])["webhooks"][0] | {"name": "other.shop.example"})
    run = restored([o.workload(name="guard"), o.service("guard"), hooks], name=ns, paused=True)
    assert (run.codes(ns), policies()) == (["webhook-relaxed"], ["Ignore", "Fail"])
    eventually(
        lambda: cluster.call("POST", cluster.path("secrets", ns) + "?dryRun=All", o.secret())[0] == 500
    )
    assert restow.resume(ns, connection=restow.Connection(kubeconfig=cluster.kubeconfig)).exit_status == 0
    assert (cluster.get("deployments.apps", ns, "guard")["spec"]["replicas"], policies()) == (
        1,
        ["Fail", "Fail"],
    )
