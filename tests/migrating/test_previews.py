import base64
import json

from support import objects as o
from support.runs import EXAMPLES, command, invoke


def test_a_dry_run_gets_the_servers_verdicts_and_writes_nothing(restored, cluster, ns):
    group, live = f"{ns}.example", cluster.create(o.config_map(data={"colour": "live"}), ns)
    objects = [
        o.config_map(),
        o.secret(),
        o.service(spec={"ports": [{"port": 70000}]}),
        o.account(namespace=f"{ns}-new"),
        o.crd(group),
        o.widget(group),
    ]
    for policy in ("update", "recreate"):
        run = restored(objects, dry_run=True, existing_resource_policy=policy)
        assert run.result("settings").outcome == "updated"
        assert (run.outcome("login"), run.outcome("web")) == ("created", "failed: refused")
        assert run.outcome("robot") == run.outcome("knob") == "created: not-checked"
    assert (cluster.get("configmaps", ns, "settings"), cluster.list("secrets", ns)) == (live, [])
    assert not cluster.get("namespaces", "", f"{ns}-new")
    assert cluster.call("GET", f"/apis/{group}")[0] == 404


def test_a_diff_names_the_action_behind_each_change_and_shows_the_live_side(backup_of, cluster, ns):
    cluster.create(o.workload(spec={"replicas": 5}), ns)
    flags = "--dry-run", "--diff", "--image-mappings=registry.example=mirror.example"
    done = invoke(
        "restore",
        backup_of([o.workload(spec={"replicas": 2})], ns),
        "--kubeconfig",
        cluster.kubeconfig,
        *flags,
    )
    image = "/spec/template/spec/containers/0/image"
    images = [f'    - {image}: "registry.example/app:1"', f'    + {image}: "mirror.example/app:1"']
    assert done.stdout.splitlines() == [
        f"deployments.apps/{ns}/web (skipped)",
        "  map-images:",
        *images,
        "  live object (-) against the backup's (+):",
        "    - /spec/replicas: 5",
        "    + /spec/replicas: 2",
        *images,
    ]


def test_no_output_holds_a_secrets_value(tmp_path, backup_of, cluster, ns):
    cluster.create(o.secret(value="the-live-value"), ns)
    applied = {
        "kubectl.kubernetes.io/last-applied-configuration": json.dumps(o.secret(value="the-saved-value"))
    }
    refused = o.obj(
        "v1",
        "Secret",
        "refused",
        type="kubernetes.io/dockerconfigjson",
        stringData={".dockerconfigjson": "the-bad-value"},
    )
    backup = backup_of([o.secret(value="the-saved-value", annotations=applied), refused], ns)
    flags = "--diff", "--results=-", f"--report={tmp_path}/r.html"
    done = invoke("restore", backup, "--kubeconfig", cluster.kubeconfig, *flags)
    output = done.stdout + done.stderr + (tmp_path / "r.html").read_text()
    assert done.returncode == 1
    assert "/data/password" in output
    for value in ("the-live-value", "the-saved-value", "the-bad-value"):
        assert value not in output
        assert base64.b64encode(value.encode()).decode() not in output


def test_an_objects_text_stays_text_on_the_terminal(backup_of):
    name = "evil\x1b[2J\u202e\nFinished"
    done = command("transform", backup_of([o.pod(name, {"nodeName": "\x1b[31m"})]), "-o", "-", "--diff")
    assert "evil\\x1b[2J\\u202e\\nFinished" in done.stderr
    assert "\x1b" not in done.stderr + done.stdout


def test_inspect_shows_what_a_version_would_convert_or_drop():
    def inspected(version):
        return json.loads(
            invoke("inspect", EXAMPLES / "shop", "--target-version", version, "-o", "json").stdout
        )

    new, old = inspected("1.34"), inspected("1.21")
    assert (new["items"], new["namespaces"], new["resources"]["services"]) == (15, {"shop": 11}, 1)
    assert {(found["name"], found["to"]) for found in new["converted"]} == {
        ("coupons.shop.example", "apiextensions.k8s.io/v1"),
        ("web", "apps/v1"),
        ("web", "networking.k8s.io/v1"),
        ("invoices", "batch/v1"),
    }
    assert [found["to"] for found in old["converted"]] == ["apps/v1"]
    assert {found["reason"] for found in new["dropped"]} == {"generated-token", "derived", "completed"}


def test_a_dry_run_does_not_judge_items_by_what_it_would_replace(restored, cluster, ns):
    group = f"{ns}.example"
    restored([o.crd(group, {"type": "object", "required": ["old"]}), o.namespace(ns), o.config_map()])
    saved = [o.crd(group), o.widget(group)]
    refused = restored(saved, dry_run=True, diff=True, existing_resource_policy="update").result(
        f"widgets.{group}"
    )
    assert (refused.reason, {change.by for change in refused.changes}) == ("needs-opt-in", {"live"})
    run = restored(saved, dry_run=True, existing_resource_policy="update", allow="update-crds")
    assert run.outcome("knob") == "created: not-checked"

    saved = [o.namespace(ns, labels={"team": "new"}), o.config_map()]
    run = restored(saved, dry_run=True, existing_resource_policy="recreate", allow="delete-namespaces")
    assert (run.codes(ns), run.outcome("settings")) == (["contents-deleted"], "created: not-checked")
    assert cluster.get("namespaces", "", ns)["status"]["phase"] == "Active"


def test_rules_may_come_from_a_pipe():
    rules = (EXAMPLES / "rules.yaml").read_bytes()
    assert (
        "www.stage.example"
        in command("transform", EXAMPLES / "shop", "-o-", "--rules=/dev/stdin", stdin=rules).stdout
    )
