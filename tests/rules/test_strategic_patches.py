"""Strategic patches give offline what a real server gives."""

import json
import runpy
from pathlib import Path

import pytest
import yaml

import restow_actions.rules
from rules.samples import deployment, widget, widget_crd

BUDGET = {
    "apiVersion": "policy/v1",
    "kind": "PodDisruptionBudget",
    "metadata": {"name": "b", "finalizers": ["x.test/a", "x.test/b", "x.test/c"]},
    "spec": {"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}},
}
HOOKS = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "rules-strategic"},
    "webhooks": [  # They have no rules, so nothing calls them.
        {
            "name": f"{name}.example.test",
            "clientConfig": {"url": "https://127.0.0.1/"},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        for name in "ab"
    ],
}


def pod(patch):
    return deployment(), f"spec: {{template: {{spec: {{{patch}}}}}}}"


CASES = {
    "merge-by-key": pod("containers: [{name: proxy, image: new}]"),
    "add": pod("containers: [{name: new, image: new}]"),
    "reorder": pod("containers: [{name: logs}, {name: new, image: new}, {name: api}]"),
    "nested": pod(
        "containers: [{name: api, args: [z], env: [{name: ZONE, value: null}, {name: N, value: v}]}]"
    ),
    "number-key": pod("containers: [{name: api, ports: [{containerPort: 80, name: http}]}]"),
    "delete-element": pod("containers: [{name: proxy, $patch: delete}, {name: absent, $patch: delete}]"),
    "replace-list": pod("containers: [{name: only, image: new}, {$patch: replace}]"),
    "replace-map": pod("nodeSelector: {$patch: replace, a: b}"),
    "delete-map": pod("nodeSelector: {$patch: delete}"),
    "nothing-to-patch": pod(
        "initContainers: [{name: a, $patch: delete}], os: {$patch: replace, name: linux}"
    ),
    "retain-in-list": pod("volumes: [{name: tmp, $retainKeys: [name, secret], secret: {secretName: s}}]"),
    "retain": (deployment(), "spec: {strategy: {$retainKeys: [type], type: Recreate}}"),
    "set-order": pod("$setElementOrder/containers: [{name: logs}, {name: api}]"),
    "set-order-with-changes": pod(
        "$setElementOrder/containers: [{name: new}, {name: logs}],"
        "containers: [{name: new, image: new}, {name: proxy, $patch: delete}]"
    ),
    "replace-strategy": (BUDGET, "spec: {selector: {matchLabels: {c: d}}}"),
    "merge-scalars": (BUDGET, "metadata: {finalizers: [x.test/d, x.test/b]}"),
    "delete-scalars": (BUDGET, "metadata: {$deleteFromPrimitiveList/finalizers: [x.test/b]}"),
    "order-scalars": (BUDGET, "metadata: {$setElementOrder/finalizers: [x.test/c, x.test/a]}"),
    "beyond-velero": (HOOKS, "webhooks: [{name: b.example.test, timeoutSeconds: 3}]"),
}


def strategic(patched, obj, patch, **options):
    return patched(obj, f"- patchData: {json.dumps(patch)}", kind="strategicPatches", **options)


def content(obj):
    rest = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
    return rest, obj["metadata"].get("finalizers")


@pytest.mark.parametrize(("obj", "patch"), CASES.values(), ids=CASES)
def test_the_result_is_the_servers(cluster, ns, patched, obj, patch):
    live = cluster.create({**obj, "metadata": {**obj["metadata"], "name": f"{ns}-x"}}, ns)
    resource = f"{obj['kind'].lower()}s.{obj['apiVersion'].partition('/')[0]}"
    path = cluster.path(resource, live["metadata"].get("namespace", ""), f"{ns}-x") + "?dryRun=All"
    status, theirs = cluster.call(
        "PATCH", path, yaml.safe_load(patch), "application/strategic-merge-patch+json"
    )
    assert status == 200, theirs

    # A dry-run update adds the defaults that the server's own result has.
    body = strategic(patched, live, patch)
    body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
    status, ours = cluster.call("PUT", path + "&fieldValidation=Strict", body)
    assert status == 200, ours
    assert content(ours) == content(theirs)


def test_the_table_of_fields_is_the_servers(cluster):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/rule_schema.py"))
    _, openapi = cluster.call("GET", "/openapi/v2")
    shipped = Path(restow_actions.rules.__file__).with_name("schema.json").read_text()
    assert script["render"](script["derive"](openapi)).splitlines() == shipped.splitlines()


@pytest.mark.parametrize(
    ("patch", "problem"),
    [
        ("containers: [{image: new}]", "containers has an element without its merge key 'name'"),
        ("$setElementOrder/containers: [{name: logs}], containers: [{name: api}]", "$setElementOrder lacks"),
        ("$setElementOrder/containers: [{image: a}]", "without its merge key 'name'"),
    ],
)
def test_a_patch_that_does_not_fit_the_kind_fails_the_item(patched, patch, problem):
    assert problem in strategic(patched, *pod(patch))


def test_an_older_version_of_a_kind_merges_like_the_current_one(patched):
    spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": deployment()["spec"]["template"]}}}
    job = {"apiVersion": "batch/v1beta1", "kind": "CronJob", "metadata": {"name": "j"}, "spec": spec}
    patch = "spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: api, $patch: delete}]}}}}}"
    done = strategic(patched, job, patch, target_version="1.20")
    containers = done["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert (done["apiVersion"], [each["name"] for each in containers]) == ("batch/v1beta1", ["proxy", "logs"])


def test_a_custom_resource_takes_none(patched):
    assert "takes no strategicPatches" in strategic(patched, widget(), "spec: {a: b}", beside=[widget_crd()])


def test_the_custom_resources_that_velero_knows_take_them(patched):
    metadata = {"name": "nightly"}
    schedule = {
        "apiVersion": "velero.io/v1",
        "kind": "Schedule",
        "metadata": metadata,
        "spec": {"schedule": "@daily"},
    }
    assert strategic(patched, schedule, "spec: {paused: true}")["spec"] == {
        "schedule": "@daily",
        "paused": True,
    }
