"""The real helm acts on a restored release, and never on the original."""

import base64
import gzip
import json
import os
import subprocess

import pytest

from support import objects as o
from support.minio import from_conda_forge

TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: till, namespace: {{ .Release.Namespace }}}
data: {colour: {{ .Values.colour }}}
{{- if .Values.cluster }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Values.cluster }}}
{{- end }}
"""


@pytest.fixture
def helm(cluster, tmp_path):
    (tmp_path / "till/templates").mkdir(parents=True)
    (tmp_path / "till/Chart.yaml").write_text("apiVersion: v2\nname: till\nversion: 0.1.0\n")
    (tmp_path / "till/templates/all.yaml").write_text(TEMPLATE)
    program = from_conda_forge("kubernetes-helm", "4.2.0", "helm")
    environment = os.environ | {f"HELM_{kind}_HOME": str(tmp_path) for kind in ("CACHE", "CONFIG", "DATA")}

    def run(line, driver="secret"):
        arguments = [program, *line.split(), "--kubeconfig", cluster.kubeconfig]
        done = subprocess.run(
            arguments, cwd=tmp_path, env=environment | {"HELM_DRIVER": driver}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def saved(cluster, ns):
    kinds = {"configmaps": "ConfigMap", "secrets": "Secret"}
    return [{"apiVersion": "v1", "kind": kinds[r], **obj} for r in kinds for obj in cluster.list(r, ns)]


def record(manifest, **fields):
    release = {"name": "till", "namespace": "shop", "version": 1, "manifest": manifest, **fields}
    data = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()
    labels = {"owner": "helm", "name": "till", "version": "1", "status": "deployed"}
    return o.obj(
        "v1",
        "Secret",
        "sh.helm.release.v1.till.v1",
        type="helm.sh/release.v1",
        labels=labels,
        data={"release": data},
    )


def release_in(secret):
    return json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))


@pytest.mark.parametrize("driver", ["secret", "configmap"])
def test_helm_upgrades_rolls_back_and_uninstalls_the_clone_alone(helm, restored, cluster, ns, driver):
    helm(f"install till till -n {ns} --create-namespace --set colour=red,cluster={ns}", driver)
    role = cluster.get(f"clusterroles.{o.RBAC}", "", ns)
    original, stage = saved(cluster, ns), f"{ns}-stage"
    run = restored([*original, role], namespace_mapping={ns: stage}, existing_resource_policy="update")
    assert (run.summary.exit_status, run.codes("sh.helm.release.v1.till.v1")) == (0, ["helm-release"])

    [listed] = json.loads(helm(f"list -n {stage} -o json", driver))
    assert (listed["name"], listed["namespace"]) == ("till", stage)
    for line, colour in (("upgrade till till --set colour=blue", "blue"), ("rollback till 1", "red")):
        helm(f"{line} -n {stage}", driver)
        assert cluster.get("configmaps", stage, "till")["data"] == {"colour": colour}
    helm(f"uninstall till -n {stage}", driver)
    assert saved(cluster, stage) == []
    assert (saved(cluster, ns), cluster.get(f"clusterroles.{o.RBAC}", "", ns)) == (original, role)


OLD = """\
---
# Source: till/templates/budget.yaml
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: till, labels: {app: a, app: till}}
spec: {minAvailable: 1, selector: {matchLabels: {app: till}}}
---
apiVersion: policy/v1beta1
kind: PodSecurityPolicy
metadata: {name: till}
---
apiVersion: v1
kind: ConfigMap  # As it was written.
metadata: {name: till}
"""


def test_helm_upgrades_a_release_whose_manifest_has_removed_apis(helm, restored, cluster, ns):
    chart = {"metadata": {"name": "till", "version": "0.1.0", "apiVersion": "v2"}}
    budget = o.obj("policy/v1beta1", "PodDisruptionBudget", "till", spec={"minAvailable": 1})
    restored([record(OLD, namespace=ns, chart=chart, info={"status": "deployed"}), budget])
    helm(f"upgrade till till -n {ns} --set colour=blue")
    assert cluster.get("poddisruptionbudgets.policy", ns, "till") is None


def test_manifests_hooks_and_values_follow_the_mappings(transformed):
    job = json.dumps(o.job(namespace="shop", annotations={"at": "x"})).replace('"x"', "12:30")
    saved_record = record(
        OLD, hooks=[{"manifest": job}], config={"db": {"namespace": "shop", "name": "shop"}}
    )
    run = transformed(
        [saved_record], namespace_mapping="shop:stage", image_mapping="registry.example=new.example"
    )
    release = release_in(run.object("sh.helm.release.v1.till.v1"))
    assert (release["namespace"], release["config"]) == (
        "stage",
        {"db": {"namespace": "stage", "name": "shop"}},
    )
    assert release["manifest"].startswith(
        "---\n# Source: till/templates/budget.yaml\napiVersion: policy/v1\n"
    )
    assert (
        release["manifest"].endswith(OLD[OLD.rindex("---") :])
        and "PodSecurityPolicy" not in release["manifest"]
    )
    hook = release["hooks"][0]["manifest"]
    assert all(text in hook for text in ("namespace: stage", "image: new.example/app:1", "12:30"))
    assert run.summary.warnings == []


@pytest.mark.parametrize(
    "damaged", [record("a: [unclosed"), record("") | {"data": {"release": "bm90IGhlbG0="}}]
)
def test_a_record_that_cannot_be_read_is_restored_only_without_a_mapping(transformed, damaged):
    name = damaged["metadata"]["name"]
    assert transformed([damaged]).object(name)["data"] == damaged["data"]
    assert (
        transformed([damaged], namespace_mapping="shop:stage").outcome(name)
        == "failed: helm-record-unreadable"
    )


def test_a_rollback_would_not_make_an_internal_ingress_public(transformed):
    ingress = o.obj("networking.k8s.io/v1", "Ingress", "admin", spec={"ingressClassName": "alb"})
    secret = record(json.dumps(ingress))
    run = transformed([secret], provider="gcp", ingress_class_mapping="alb:gce")
    assert "ingress.class: gce-internal" in release_in(run.object(secret["metadata"]["name"]))["manifest"]


def test_a_kind_whose_crd_is_not_in_the_backup_follows_the_mapping_too(transformed):
    secret = record(
        json.dumps(
            o.obj("argoproj.io/v1alpha1", "Application", "a", spec={"destination": {"namespace": "shop"}})
        )
    )
    run = transformed([secret], namespace_mapping="shop:stage")
    assert "namespace: stage" in release_in(run.object(secret["metadata"]["name"]))["manifest"]


def test_helm_uninstalls_a_release_that_has_left_openshift(helm, restored, cluster, ns):
    route = json.dumps(o.obj("route.openshift.io/v1", "Route", "till", spec={"to": {"name": "till"}}))
    hook = {"name": "till", "kind": "Route", "manifest": route, "events": ["pre-delete"]}
    chart = {"metadata": {"name": "till", "version": "0.1.0", "apiVersion": "v2"}}
    manifest = f"---\n{route}\n---\n{json.dumps(o.config_map('till'))}"
    secret = record(manifest, namespace=ns, chart=chart, hooks=[hook], info={"status": "deployed"})
    owned = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "till", "meta.helm.sh/release-namespace": ns},
    }
    run = restored([secret, o.config_map("till", **owned)], enabled_actions="openshift-to-kubernetes")
    assert set(run.codes(secret["metadata"]["name"])) == {"helm-release"}
    helm(f"uninstall till -n {ns}")
    assert cluster.get("configmaps", ns, "till") is None


def flux_record(storage, target):
    """Flux keeps it beside the HelmRelease, which need not be where the release is."""
    secret = record(json.dumps(o.config_map("till")), namespace=target)
    secret["metadata"]["namespace"] = storage
    return secret


@pytest.mark.parametrize(
    ("mapping", "home"),
    [("", "shop"), ("flux:sync", "shop"), ("shop:stage", "stage"), ("flux:a,shop:b", "b")],
)
def test_a_release_does_not_move_to_the_namespace_of_its_record(transformed, mapping, home):
    run = transformed([flux_record("flux", "shop")], namespace_mapping=mapping)
    assert release_in(run.object("sh.helm.release.v1.till.v1"))["namespace"] == home


def test_cloning_only_a_release_or_only_its_record_spares_the_original(restored, cluster, ns):
    flux, name = f"{ns}-flux", "sh.helm.release.v1.till.v1"
    objects = [
        flux_record(flux, ns),
        o.config_map("till", annotations={"meta.helm.sh/release-namespace": ns}),
    ]
    restored(objects)
    restored(objects, namespace_mapping={ns: f"{ns}-stage"}, existing_resource_policy="update")
    assert release_in(cluster.get("secrets", flux, name))["namespace"] == ns
    restored(objects, namespace_mapping={flux: f"{flux}2"})
    assert release_in(cluster.get("secrets", f"{flux}2", name))["manifest"] == ""


def test_an_upgrade_or_a_rollback_does_not_lead_back_to_the_originals_services(transformed):
    def release(namespace):
        url = f"pg://db.{namespace}.svc/x"
        manifest = json.dumps(o.obj("v1", "Secret", "login", stringData={"url": url}))
        return manifest, {"db": {"url": url}, "watchNamespaces": [namespace, "other"], "tags": ["shop"]}

    manifest, config = release("shop")
    run = transformed(
        [record(manifest, config=config)], namespace_mapping="shop:stage", rewrite_service_names=True
    )
    after = release_in(run.object("sh.helm.release.v1.till.v1"))
    assert after["config"] == release("stage")[1]
    assert "db.stage.svc" in after["manifest"]


def test_the_ingress_class_of_a_custom_resource_is_not_taken_for_that_of_an_ingress(transformed):
    manifest = json.dumps(o.widget("shop.example", spec={"ingressClassName": "nginx"}))
    run = transformed([record(manifest)], ingress_class_mapping="nginx:gce")
    assert release_in(run.object("sh.helm.release.v1.till.v1"))["manifest"] == manifest


@pytest.mark.parametrize(
    "manifest",
    [
        "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a, namespace: shop}}]}",
        "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-, namespace: shop}}",
        "{apiVersion: v1, kind: Service, metadata: {name: a, labels: {shop: a, version: }}}",
        "{apiVersion: v1, kind: Service, metadata: {name: a, labels: &l {shop: a}}, spec: {selector: *l}}",
    ],
)
def test_whatever_a_chart_may_render_is_mapped_once(transformed, manifest):
    run = transformed(
        [record(manifest)], namespace_mapping="shop:stage", label_mapping="shop:stage,stage:shop"
    )
    after = release_in(run.object("sh.helm.release.v1.till.v1"))["manifest"]
    assert "stage" in after and "shop" not in after and "name: ''" not in after


def test_a_rollback_would_not_expose_what_only_its_address_shows_to_be_internal(transformed):
    service = o.service(spec={"type": "LoadBalancer"})
    live = service | {"status": {"loadBalancer": {"ingress": [{"ip": "10.1.2.3"}]}}}
    run = transformed([record(json.dumps(service)), live], provider="gcp")
    assert "load-balancer-type: Internal" in release_in(run.object("sh.helm.release.v1.till.v1"))["manifest"]


def test_a_record_says_which_of_its_objects_cannot_be_mapped(transformed):
    run = transformed([record(json.dumps(o.workload()))], label_mapping="app:-")
    assert "its Deployment web: without the label app" in run.result("sh.helm.release.v1.till.v1").message


@pytest.mark.parametrize(
    "manifest",
    [
        "{apiVersion: v1, kind: List, items: [{kind: ConfigMap, apiVersion: v1, metadata: {name: a}}]}",
        "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}]}",
    ],
)
def test_a_list_that_nothing_changes_stays_as_the_chart_rendered_it(transformed, manifest):
    saved = record(manifest)
    assert transformed([saved]).object("sh.helm.release.v1.till.v1")["data"] == saved["data"]
