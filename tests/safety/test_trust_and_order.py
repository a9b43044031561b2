"""A backup is only data: it cannot get past the filters or switch off what was asked for."""

import json

import pytest

import restow
from support import objects as o
from support.backups import files_of, write_tar
from support.runs import run_restore, run_transform


def with_options(folder, objects, **options):
    carried = {"formatVersion": 1, "options": options, "items": []}
    return write_tar(
        folder / "b.tgz", files_of(objects) | {"metadata/restow.json": json.dumps(carried).encode()}
    )


def rule(resource, operation, path, value=""):
    patch = {"operation": operation, "path": path, "value": value}
    return {"conditions": {"groupResource": resource}, "patches": [patch]}


@pytest.fixture
def rules(tmp_path):
    def write(*rules):
        path = tmp_path / "rules.yaml"
        path.write_text(json.dumps({"version": "v1", "resourceModifierRules": rules}))
        return [path]

    return write


@pytest.mark.parametrize(
    ("place", "body"),
    [
        ("configmaps/namespaces/shop/a", o.binding("a")),
        ("configmaps/namespaces/shop/a", o.widget("a.example", "a")),
        ("configmaps/namespaces/shop/a", o.config_map("a", namespace="kube-system")),
        ("configmaps/namespaces/shop/a", o.config_map("b")),
        ("clusterrolebindings.rbac.authorization.k8s.io/namespaces/shop/a", o.binding("a")),
        ("configmaps/cluster/a", o.config_map("a", namespace="kube-system")),
        ("widgets.a.example/namespaces/shop/a", o.secret("a")),
        ("widgets.a.example/namespaces/shop/a", o.widget("b.example", "a")),
    ],
)
def test_an_item_that_disagrees_with_its_folder_fails(tmp_path, place, body):
    run = run_transform(write_tar(tmp_path / "b.tgz", {f"resources/{place}.json": json.dumps(body).encode()}))
    assert run.outcome("a") == "failed: misfiled"
    assert [each["kind"] for each in run.objects if each["kind"] != "Namespace"] == []


def test_a_name_that_windows_has_changed_is_the_same_name(tmp_path):
    path = "resources/clusterrolebindings.rbac.authorization.k8s.io/cluster/shop_view.json"
    run = run_transform(write_tar(tmp_path / "b.tgz", {path: json.dumps(o.binding("shop:view")).encode()}))
    assert run.object("shop:view")["kind"] == "ClusterRoleBinding"


def test_a_tarball_cannot_switch_off_a_guard_or_an_option(tmp_path):
    objects = [
        o.workload(),
        o.config_map("aws-auth", namespace="kube-system"),
        o.volume(),
        o.service(spec={"clusterIP": "10.0.0.9"}),
    ]
    disabled = ["pause", "cluster-config", "map-images", "volume", "service"]
    backup = with_options(tmp_path, objects, disabledActions=disabled)
    run = run_transform(
        backup, paused=True, restore_volumes=False, image_mapping="registry.example=new.example"
    )
    assert run.object("web", "Deployment")["spec"]["replicas"] == 0
    assert "new.example/app" in str(run.object("web", "Deployment"))
    assert [run.outcome(name) for name in ("aws-auth", "disk")] == [
        "skipped: cluster-config",
        "skipped: provisioned-anew",
    ]
    assert run.object("web", "Service")["spec"]["clusterIP"] == "10.0.0.9"
    [(code, message)] = run.summary.warnings
    assert (code, "cluster-config, map-images, pause, volume:" in message) == ("option-ignored", True)


@pytest.mark.parametrize("priorities", ["", "pods,deployments"])
@pytest.mark.parametrize("api", ["networking.k8s.io/v1", "projectcalico.org/v3", "crd.antrea.io/v1beta1"])
def test_network_policies_go_before_every_workload(transformed, priorities, api):
    policy = o.obj(api, "NetworkPolicy", "closed", spec={"podSelector": {}})
    run = transformed([o.pod(), o.workload(), o.cron_job(), policy], resource_priorities=priorities)
    assert [each["kind"] for each in run.objects][:2] == ["Namespace", "NetworkPolicy"]


@pytest.mark.parametrize("priorities", ["", "pvc"])
def test_a_volume_that_a_rule_retains_comes_back_with_its_claim(transformed, rules, priorities):
    objects = [o.volume(name, {"persistentVolumeReclaimPolicy": "Delete"}) for name in ("kept", "gone")]
    objects += [o.claim(f"on-{name}", {"volumeName": name}) for name in ("kept", "gone")]
    retain = rule("persistentvolumes", "replace", "/spec/persistentVolumeReclaimPolicy", "Retain")
    retain["conditions"]["resourceNameRegex"] = "kept"
    run = transformed(objects, rules=rules(retain), resource_priorities=priorities)
    assert [run.outcome(name) for name in ("kept", "gone")] == ["written", "skipped: provisioned-anew"]
    assert [run.codes(name) for name in ("on-kept", "on-gone")] == [[], ["claim-empty"]]
    assert run.object("on-kept")["spec"]["volumeName"] == "kept"


def test_any_skip_goes_by_what_the_rules_made_of_the_object(transformed, rules):
    mirror = o.pod(spec={"nodeName": "old"}, annotations={"kubernetes.io/config.mirror": "1"})
    unmirror = rule("pods", "remove", "/metadata/annotations")
    run = transformed(
        [mirror, o.pod("done", annotations={"a": "b"}, status={"phase": "Succeeded"})], rules=rules(unmirror)
    )
    assert (run.outcome("done"), run.result("done").actions) == ("skipped: completed", ("finished",))
    assert (run.result("web-1").actions, run.object("web-1")["spec"]) == (("rules", "pod"), o.pod_spec())


def test_a_volume_is_no_token_because_of_its_name(transformed):
    volumes = [
        {"name": "gate-token-store", "emptyDir": {}},
        {"name": "gate-token-vault", "secret": {"secretName": "gate-token-vault"}},
    ]
    pod = o.pod(spec={"serviceAccountName": "gate", "volumes": volumes})
    pod["spec"]["containers"][0]["volumeMounts"] = [
        {"name": v["name"], "mountPath": f"/{v['name']}"} for v in volumes
    ]
    assert transformed([pod]).object("web-1")["spec"] == pod["spec"]


def test_an_empty_list_of_disabled_actions_from_the_caller_wins(tmp_path):
    backup = with_options(tmp_path, [o.service(spec={"clusterIP": "10.0.0.9"})], disabledActions=["service"])
    assert "clusterIP" not in run_transform(backup, disabled_actions=()).object("web")["spec"]
    assert restow.inspect(backup).warnings == []


def test_the_caller_can_switch_off_what_a_tarball_switches_on(tmp_path):
    backup = with_options(tmp_path, [o.claim()], enabledActions=["minimum-disk-size"])
    assert run_transform(backup, disabled_actions="minimum-disk-size").codes("data") == []


def test_a_tarball_s_notes_add_nobody_to_a_live_binding(cluster, tmp_path, ns):
    alice, bob = ({"kind": "User", "name": name, "apiGroup": o.RBAC} for name in ("alice", "bob"))
    live = cluster.create(o.binding(ns, alice))
    notes = {"pointedAt": ["x"], "movedSubjects": [bob]}
    item = {"resource": f"clusterrolebindings.{o.RBAC}", "namespace": "", "name": ns, "notes": notes}
    carried = json.dumps({"formatVersion": 1, "options": {}, "items": [item]}).encode()
    run_restore(
        write_tar(tmp_path / "b.tgz", files_of([o.binding(ns, bob)]) | {"metadata/restow.json": carried}),
        cluster,
    )
    assert cluster.get(item["resource"], "", ns) == live


@pytest.mark.parametrize("paused", [False, True])
def test_a_renamed_workload_is_checked_against_the_live_one_of_its_new_name(
    restored, cluster, ns, rules, paused
):
    def database(replicas):
        spec = {"replicas": replicas, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
        return o.workload("StatefulSet", "db", spec)

    live, saved = database(3), database(2)
    saved["metadata"]["name"] = "old"
    cluster.create(live, ns)
    renaming = rules(rule("statefulsets.apps", "replace", "/metadata/name", "db"))
    options = {"rules": renaming, "paused": paused, "existing_resource_policy": "update"}
    assert restored([saved], **options).outcome("old") == "failed: needs-opt-in"
    run = restored([saved], allow="delete-claims", **options)
    assert (run.outcome("old"), run.codes("old")) == ("updated", ["live-paused"] * paused)
