"""The kustomize base, against a real API server and the commands that it runs."""

import json
import re
from pathlib import Path

import jsonpatch
import pytest
import yaml

from restow.cli.entry import cli
from restow.controller.job_template import JobOptions
from restow.drills.records import METRICS
from restow.nodeagent.maintenance.jobs import resources_of
from support.clusters import eventually

DEPLOY = Path(__file__).parent.parent / "deploy"
STRICT = "?fieldValidation=Strict"
NAMESPACE = "deploy-base"


def built(namespace):
    """What kustomize makes of the base, in another namespace."""
    kustomization = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())
    assert kustomization.keys() == {"apiVersion", "kind", "namespace", "resources"}
    text = "\n---\n".join((DEPLOY / name).read_text() for name in kustomization["resources"])
    text = text.replace(f"namespace: {kustomization['namespace']}", f"namespace: {namespace}")
    return {obj["kind"]: obj for obj in yaml.safe_load_all(text)}


BASE = built(NAMESPACE)
POD = BASE["Deployment"]["spec"]["template"]["spec"]


@pytest.fixture(scope="module")
def applied(cluster):
    """The server's replies, by kind."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}}
    )
    replies = {}
    for kind, obj in {
        **BASE,
        "Pod": {"apiVersion": "v1", "metadata": {"name": "restow"}, "spec": POD},
    }.items():
        resource = f"{kind.lower()}s.{obj['apiVersion'].rpartition('/')[0]}"
        path = cluster.path(resource, "" if kind.startswith("Cluster") else NAMESPACE)
        replies[kind] = cluster.call("POST", path + STRICT, obj)
    return replies


def test_a_server_accepts_every_field_and_finds_the_pod_restricted(applied):
    assert {kind: reply for kind, (status, reply) in applied.items() if status != 201} == {}


def test_the_pods_account_may_write_anything(applied, cluster):
    user = f"system:serviceaccount:{NAMESPACE}:{POD['serviceAccountName']}"
    review = {"spec": {"user": user, "resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}}
    path = cluster.path("subjectaccessreviews.authorization.k8s.io")

    assert eventually(lambda: cluster.call("POST", path, review)[1]["status"]["allowed"])


def test_the_binding_names_the_account_as_kustomize_needs_to_move_both():
    [subject] = BASE["ClusterRoleBinding"]["subjects"]

    assert subject == {"kind": "ServiceAccount", **BASE["ServiceAccount"]["metadata"]}


def options_of(container):
    command, *arguments = container["args"]
    return cli.commands[command].make_context(command, arguments).params


@pytest.mark.parametrize(
    ("container", "option"), list(zip(POD["containers"], ("metrics", "health"), strict=True))
)
def test_the_probes_ask_where_the_command_answers(container, option):
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]

    assert {f"0.0.0.0:{ports[probe['port']]}" for probe in probes} == {options_of(container)[option]}
    assert [probe["path"] for probe in probes] == ["/healthz", "/healthz", "/readyz"]


def test_the_component_for_jobs_gives_the_controller_flags_that_it_takes():
    component = yaml.safe_load((DEPLOY / "jobs/kustomization.yaml").read_text())
    [settings] = (yaml.safe_load((DEPLOY / "jobs" / name).read_text()) for name in component["resources"])
    patch = jsonpatch.JsonPatch(yaml.safe_load(component["patches"][0]["patch"]))
    given = options_of(patch.apply(BASE["Deployment"])["spec"]["template"]["spec"]["containers"][1])

    assert (given["run_as"], given["config_map"]) == ("jobs", settings["metadata"]["name"])
    assert JobOptions().deployment == BASE["Deployment"]["metadata"]["name"]
    resources = json.loads(settings["data"]["global"])["podResources"]
    assert resources_of(resources) == POD["containers"][0]["resources"]


def test_the_controller_calls_the_service_through_a_volume_that_both_have():
    service, controller = POD["containers"]
    [shared] = [mount for mount in controller["volumeMounts"] if mount in service["volumeMounts"]]

    assert options_of(controller)["server"] == options_of(service)["listen"]
    assert options_of(service)["listen"].startswith(f"unix:{shared['mountPath']}/")


def test_the_drills_cron_job_is_valid_and_restricted_and_has_flags_that_it_takes(applied, cluster):
    cron_job = yaml.safe_load(
        (DEPLOY / "drill/cronjob.yaml").read_text().replace(": velero", f": {NAMESPACE}")
    )
    pod = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert cluster.call("POST", cluster.path("cronjobs.batch", NAMESPACE) + STRICT, cron_job)[0] == 201
    assert (
        cluster.call("POST", cluster.path("pods", NAMESPACE), {"metadata": {"name": "drill"}, "spec": pod})[0]
        == 201
    )
    [container] = pod["containers"]
    assert str(options_of(container)["checks"].parent) == container["volumeMounts"][0]["mountPath"]


def test_the_alerts_name_only_metrics_that_the_service_has():
    named = set(re.findall(r"restow_\w+", (DEPLOY / "drill/alerts.yaml").read_text()))
    assert named and named <= {name for name, _ in METRICS.values()}
