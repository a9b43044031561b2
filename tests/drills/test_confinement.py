"""What a drill writes, on an API server where nothing runs. Each is kept, so that it can be read."""

import pytest

import restow
from restow.report.summary import summary_lines
from support import objects as o
from support.clusters import eventually
from support.drills import check, inventory, run_drill
from support.runs import command
from support.services import samples_of, serving
from support.stores import write_stored

POLICIES, DEPLOYMENTS = "networkpolicies.networking.k8s.io", "deployments.apps"
IDLE = {"replicas": 0}  # Ready at once.


@pytest.fixture
def drilled(backup_of, cluster, ns):
    """Returns the run and the scratch namespace. The original namespace is not in the cluster."""

    def run(objects, spec=None, **keywords):
        done = run_drill(
            backup_of(objects, ns), cluster, {"resource_timeout": 1, **(spec or {})}, keep=True, **keywords
        )
        return done, done.summary.drill.namespaces[ns]

    return run


def test_its_only_policy_admits_its_own_namespaces_and_dns(drilled, cluster, ns):
    wide = o.obj("networking.k8s.io/v1", "NetworkPolicy", "all", spec={"podSelector": {}, "ingress": [{}]})
    run, scratch = drilled([wide, o.config_map(namespace=f"{ns}-b")])
    own = [{"namespaceSelector": {"matchLabels": {"restow.io/drill": run.summary.preview.name}}}]
    for namespace in run.summary.drill.namespaces.values():
        [spec] = (each["spec"] for each in cluster.list(POLICIES, namespace))
        assert (spec["podSelector"], spec["ingress"], spec["egress"][0]) == ({}, [{"from": own}], {"to": own})
        assert {port["port"] for rule in spec["egress"][1:] for port in rule["ports"]} == {53, 5353}
    assert (
        cluster.get("namespaces", "", scratch)["metadata"]["labels"].items()
        >= own[0]["namespaceSelector"]["matchLabels"].items()
    )
    assert (run.summary.exit_status, run.outcome("all")) == (0, "skipped: not-in-drill")
    assert "not-confined" in dict(run.summary.preview.warnings)


def test_more_traffic_can_be_allowed_and_a_known_plugin_is_named(drilled, cluster, ns):
    cluster.create(o.namespace(ns))
    cluster.create(o.workload("DaemonSet", "cilium"), ns)
    path = cluster.path("daemonsets.apps", ns, "cilium")
    cluster.call(
        "PATCH",
        f"{path}/status",
        {"status": {"numberReady": 1, "desiredNumberScheduled": 1}},
        "application/merge-patch+json",
    )
    run, scratch = drilled([o.config_map()], allow_traffic=f"{ns},10.1.2.3")
    cluster.call("DELETE", path)
    assert cluster.list(POLICIES, scratch)[0]["spec"]["egress"][0]["to"][1:] == [
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}}},
        {"ipBlock": {"cidr": "10.1.2.3/32"}},
    ]
    assert (run.summary.drill.policy_agent, run.summary.preview.warnings) == (f"{ns}/cilium", ())


def test_it_is_a_clone_where_the_original_is_not_and_takes_nothing_of_the_outside(drilled, cluster, ns):
    record = {"external-dns.alpha.kubernetes.io/hostname": "shop.example.com"}
    balanced = {
        "type": "LoadBalancer",
        "externalIPs": ["192.0.2.7"],
        "ports": [{"port": 80, "nodePort": 30080}],
    }
    rule = {"host": "shop.example.com"}
    objects = [
        o.cron_job(),
        o.service("front", balanced, annotations=record),
        o.obj("networking.k8s.io/v1", "Ingress", "door", spec={"rules": [rule]}),
        o.workload(
            spec=IDLE, pod={"priorityClassName": "system-cluster-critical"}, finalizers=["a.example/b"]
        ),
        o.account(),
        o.binding(ns, o.subject(ns)),
        o.webhook(f"{ns}-hook", ns),
    ]
    run, scratch = drilled(objects, {"allow": ["source-gone"], "existing_resource_policy": "update"})
    service, web = cluster.get("services", scratch, "front"), cluster.get(DEPLOYMENTS, scratch, "web")
    assert cluster.get("cronjobs.batch", scratch, "nightly")["spec"]["suspend"]
    assert (service["spec"]["type"], "externalIPs" in service["spec"]) == ("ClusterIP", False)
    assert record.keys().isdisjoint(service["metadata"].get("annotations", ()))
    assert "priorityClassName" not in web["spec"]["template"]["spec"] and "finalizers" not in web["metadata"]
    written = {each.resource for each in run.results if each.outcome == "created"}
    assert written == {"cronjobs.batch", "services", DEPLOYMENTS, "serviceaccounts"}
    assert "existingResourcePolicy, --allow source-gone" in dict(run.summary.warnings)["option-ignored"]
    assert (
        run.summary.exit_status,
        [each for each in run.summary.remarks if "resume" in each or "rollback" in each],
    ) == (0, [])


def test_it_never_mounts_the_originals_volume_even_if_that_is_free(drilled, cluster, ns):
    cluster.create(o.volume(ns))
    held = o.volume(ns, {"claimRef": {"namespace": ns, "name": "data"}})
    run, scratch = drilled([held, o.claim(spec={"volumeName": ns})])
    cluster.call("DELETE", cluster.path("persistentvolumes", "", ns))
    assert (run.outcome("data"), cluster.list("persistentvolumeclaims", scratch)) == (
        "failed: claim-empty",
        [],
    )
    assert (run.summary.exit_status, run.summary.drill.recovery_seconds) == (1, None)


def test_a_workload_that_it_may_not_start_fails_it(drilled, cluster):
    share = {"volumes": [{"name": "s", "nfs": {"server": "nas", "path": "/shop"}}]}
    writer = o.workload(name="writer", pod=share)
    writer["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "s", "mountPath": "/s"}]
    agent = o.workload(name="agent", spec=IDLE, pod={"hostNetwork": True})
    run, _ = drilled([writer, agent])
    assert {(each.ref.name, each.code) for each in run.summary.shortfalls} == {
        ("writer", "not-drilled"),
        ("agent", "host-access"),
    }
    assert drilled([agent], {"allow": ["host-access"]})[0].summary.exit_status == 0


def test_a_check_that_cannot_run_fails_it_whatever_is_allowed(drilled):
    checks = [
        check("true", target="deploy/wbe", name="typo"),
        check("true", target="deploy/web", timeout="0s"),
    ]
    run, _ = drilled([o.workload(spec=IDLE)], {"allow": ["not-found", "not-ready"]}, checks=checks)
    assert [(each.outcome, each.message) for each in run.summary.drill.checks] == [
        ("not-run", "the drill has no deploy/wbe; did you mean 'web'?"),
        ("not-run", "deploy/web has no running Pod"),
    ]
    assert (run.summary.exit_status, restow.junit_xml(run.summary).count(b"<failure")) == (1, 2)


def test_the_hooks_of_the_real_restore_find_their_pods(drilled, cluster, ns):
    init = {"init": {"initContainers": [{"name": "warm", "image": "registry.example/warm:1"}]}}
    given = {"resources": [{"includedNamespaces": ["stage"], "postHooks": [init]}]}
    _, scratch = drilled(
        [o.account("default"), o.pod()], {"hooks": given, "namespace_mapping": {ns: "stage"}}
    )
    assert cluster.get("pods", scratch, "web-1")["spec"]["initContainers"][0]["name"] == "warm"


@pytest.mark.parametrize(
    ("spec", "keywords", "error"),
    [
        ({"disabled_actions": ["drill-confinement"]}, {}, "cannot do without the action"),
        ({"included_namespaces": ["nowhere", "*"]}, {}, "nowhere"),
        ({}, {"checks": [check("true", namespace="blog")]}, "which the drill does not restore"),
        ({}, {"allow_traffic": ["nobody"]}, "is not kube-apiserver, an IP range or a live namespace"),
        ({"velero_namespace": "absent"}, {"record": "nightly"}, "--record needs the namespace"),
        ({}, {"confirm": lambda preview: False}, "nothing was written"),
    ],
)
def test_a_drill_that_cannot_start_writes_nothing(drilled, cluster, spec, keywords, error):
    before = inventory(cluster)
    with pytest.raises(restow.RestowError, match=error):
        drilled([o.config_map()], spec, **keywords)
    assert inventory(cluster) <= before


def test_the_service_shows_the_last_success_after_a_failure(drilled, cluster, ns, tmp_path):
    cluster.create(o.namespace(home := f"{ns}-velero"))
    passed, _ = drilled([o.config_map()], {"velero_namespace": home}, record="nightly")
    drilled([o.config_map()], {"velero_namespace": home}, record="nightly", checks=[check("true")])
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    with serving(tmp_path, cluster, metrics="0", velero_cluster=connection, mover_namespace=home) as (
        service,
        _,
    ):
        eventually(lambda: sum(name.startswith("restow_drill") for name in samples_of(service)) == 4)
        found = {
            name.removeprefix("restow_drill_").removesuffix('{drill="nightly"}'): value
            for name, value in samples_of(service).items()
        }
    assert (found["last_run_passed"], found["recovery_seconds"]) == (
        0,
        round(passed.summary.drill.recovery_seconds, 1),
    )
    assert 0 < found["last_success_timestamp_seconds"] <= found["last_run_timestamp_seconds"]


def test_a_drill_that_cannot_start_is_recorded_as_failed(cluster, ns, tmp_path):
    cluster.create(o.namespace(ns))
    write_stored(tmp_path, "old", schedule="nightly", age=50)
    flags = "--from-schedule=nightly", "--max-age=26h", "--record=nightly", f"--velero-namespace={ns}"
    assert command("drill", "--store", tmp_path, *flags, "--kubeconfig", cluster.kubeconfig).returncode == 2
    assert cluster.get("configmaps", ns, "restow-drill-record-nightly")["data"]["passed"] == "0.0"


@pytest.mark.parametrize(
    ("folder", "is_shared"), [("${pvc.metadata.name}", True), ("${pv.metadata.name}", False)]
)
def test_a_class_that_would_give_it_the_originals_folder_is_refused(drilled, ns, folder, is_shared):
    objects = [
        o.storage_class(ns, parameters={"subDir": folder}, volumeBindingMode="WaitForFirstConsumer"),
        o.claim(spec={"storageClassName": ns}),
    ]
    run, _ = drilled(objects)
    assert run.outcome("data") == ("failed: clone-unsafe" if is_shared else "created")
    assert ("Not proven:" in "".join(summary_lines(run.summary))) != is_shared


def test_it_takes_no_free_volume_and_names_what_operators_will_act_on(drilled, cluster, ns):
    cluster.create(o.volume(ns, {"storageClassName": ns}))
    cluster.create(o.crd(group := f"{ns}.example"))
    paused = o.workload(spec=IDLE, labels={"restow.io/paused": "true"})
    run, _ = drilled(
        [o.claim(spec={"storageClassName": ns}), o.widget(group), paused], {"resource_timeout": 20}
    )
    cluster.call("DELETE", cluster.path("persistentvolumes", "", ns))
    assert {(each.ref.name, each.code) for each in run.summary.shortfalls} == {
        ("data", "data-not-restored"),
        ("web", "not-drilled"),
    }
    assert dict(run.summary.preview.warnings)["operators-act"].endswith(f"widgets.{group}")


def test_routes_are_left_out_but_not_a_workload_that_has_hosts(drilled):
    route = o.obj("traefik.io/v1alpha1", "IngressRoute", "door")
    kafka = o.obj("kafka.strimzi.io/v1beta2", "Kafka", "events")
    run, _ = drilled([route, kafka])
    assert (run.outcome("door"), run.outcome("events")) == ("skipped: not-in-drill", "failed: not-served")
