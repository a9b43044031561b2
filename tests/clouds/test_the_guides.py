"""The commands of the pages on changing cloud and on OpenShift work as typed."""

import io
import json
import re
import shlex
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import pytest
import yaml

import restow
from restow import Connection, RestoreSpec
from restow.cli.entry import cli
from restow.sdk.testing import run_chain
from support import objects as o
from support.backups import files_of, write_backup, write_tar
from support.clusters import started
from support.objects import claim, config_map, obj, pod, pod_spec, storage_class
from support.runs import ROOT, invoke, run_transform


def run_page(name):
    """Gives each command's exit status."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL))
    statuses = []
    for line in script.replace("\\\n", "").splitlines():
        command, _, file = line.partition(" > ")
        with redirect_stdout(output := io.StringIO()):
            statuses.append(cli.main(shlex.split(command)[1:], standalone_mode=False))
        if file:
            Path(file).write_text(output.getvalue())
    return statuses


def objects_of(case, namespace):
    text = (ROOT / "testdata" / case / "input.yaml").read_text()
    return list(yaml.safe_load_all(re.sub(r"(name|namespace): shop\b", rf"\1: {namespace}", text)))


@pytest.fixture
def workplace(tmp_path, monkeypatch, cluster):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return tmp_path


def test_a_server_accepts_what_openshift_is_converted_to(workplace, cluster, ns):
    objects = [
        each for each in objects_of("openshift-to-kubernetes", ns) if each["metadata"]["name"] != "admin"
    ]
    write_backup(workplace / "openshift.tar.gz", objects, ns)
    assert run_page("openshift.md") == [0]
    pod = cluster.get("deployments.apps", ns, "web")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "registry.example/shop/web:7"
    assert len(cluster.list("ingresses.networking.k8s.io", ns)) == 2


def test_a_converted_deployment_can_be_paused():
    spec = RestoreSpec(enabled_actions="openshift-to-kubernetes", paused=True)
    run = run_chain(objects_of("openshift-to-kubernetes", "shop"), spec)
    assert [each["spec"]["replicas"] for each in run.objects if each["kind"] == "Deployment"] == [0]


@pytest.fixture
def gke(workplace, monkeypatch):
    """A control plane of its own, since nodes and a default class would change what other tests see."""
    with contextmanager(started)("1.34") as cluster:
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        for name, driver in {"standard-rwo": "pd", "premium-rwo": "pd", "standard-rwx": "filestore"}.items():
            each = storage_class(name) | {"provisioner": f"{driver}.csi.storage.gke.io"}
            each["metadata"]["annotations"] = default if name == "standard-rwo" else {}
            cluster.create(each)
        for zone, pool in (("a", "web-pool"), ("b", "batch-pool")):
            node = obj("v1", "Node", f"node-{zone}", spec={"providerID": f"gce://shop/west1-{zone}/node"})
            node["metadata"]["labels"] = {
                "topology.kubernetes.io/zone": f"west1-{zone}",
                "cloud.google.com/gke-nodepool": pool,
            }
            cluster.create(node)
        monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
        yield cluster


def test_a_backup_of_eks_goes_into_gke_with_the_suggested_options(workplace, gke):
    zones = [
        pod(f"in-{zone}", pod_spec(nodeSelector={"topology.kubernetes.io/zone": f"east-1{zone}"}))
        for zone in "bc"
    ]
    claims = [
        claim("data", {"storageClassName": "gp3"}),
        claim("media", {"storageClassName": "files", "accessModes": ["ReadWriteMany"]}),
    ]
    staff = obj(
        "networking.k8s.io/v1",
        "Ingress",
        "staff",
        spec={"ingressClassName": "nginx-internal", "rules": [{"host": "staff.example"}]},
    )
    write_backup(workplace / "backup.tar.gz", [*objects_of("eks-to-gke", "shop"), *zones, *claims, staff])
    assert run_page("changing-cloud.md") == [0, 1, 1]
    again = invoke("restore", "backup.tar.gz", "-f", "options.yaml", "--allow", "cloud-load-balancer-class")
    assert again.returncode == 0  # No mapping changes a Service's class, so that alone is incomplete.

    text = (workplace / "options.yaml").read_text()
    assert yaml.safe_load(text) == {
        "provider": "gcp",
        "storageClassMapping": {"gp3": "standard-rwo", "files": "standard-rwx"},
        "ingressClassMapping": {"alb": "gce", "nginx-internal": "gce-internal"},
        "zoneMapping": {"east-1b": "west1-b", "east-1c": "west1-a"},
        "labelMapping": {
            f"eks.amazonaws.com/nodegroup={pool}": f"cloud.google.com/gke-nodepool={pool}-pool"
            for pool in ("web", "batch")
        },
    }
    assert "serviceaccounts/shop/mail: eks.amazonaws.com/role-arn" in text
    shown = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/changing-cloud.md").read_text(), re.DOTALL)[1]
    assert {*shown.splitlines()} <= {*text.splitlines()}
    admin = gke.get("ingresses.networking.k8s.io", "shop", "admin")["metadata"]["annotations"]
    assert admin["kubernetes.io/ingress.class"] == "gce-internal"


def test_a_file_with_nothing_to_map_is_still_an_options_file(backup_of, cluster, tmp_path, capsys):
    odd = pod("odd", pod_spec(priorityClassName="a\npaused: true"))
    backup = backup_of([config_map(), odd, obj("nowhere.example/v1", "Thing", "one")])
    text = restow.suggest(backup, connection=Connection(kubeconfig=cluster.kubeconfig))
    cli.main(["suggest", str(backup), "--kubeconfig", str(cluster.kubeconfig)], standalone_mode=False)
    assert capsys.readouterr().out == text
    (tmp_path / "options.yaml").write_text(text)
    assert not restow.read_spec(tmp_path / "options.yaml").paused
    assert "The CRD or API of things.nowhere.example" in text
    assert "The PriorityClass a\\npaused: true" in text


def test_the_accounts_of_a_security_context_constraint_follow_their_namespace(tmp_path):
    def granted(namespace):
        users = [f"system:serviceaccount:{namespace}:shop", "system:serviceaccount:shopping:a", "shop"]
        return {"users": users, "groups": [f"system:serviceaccounts:{namespace}", "system:serviceaccounts"]}

    scc = o.obj("security.openshift.io/v1", "SecurityContextConstraints", "root", **granted("shop"))
    path = "resources/securitycontextconstraints.security.openshift.io/cluster/root.json"
    backup = write_tar(tmp_path / "b.tar.gz", files_of([]) | {path: json.dumps(scc).encode()})
    assert (
        run_transform(backup, namespace_mapping="shop:stage").object("root").items()
        >= granted("stage").items()
    )


def test_an_init_container_without_an_image_is_not_convertible(transformed):
    template = {"spec": pod_spec(initContainers=[{"name": "migrate", "image": " "}])}
    config = obj("apps.openshift.io/v1", "DeploymentConfig", "web", spec={"template": template})
    run = transformed([config], enabled_actions="openshift-to-kubernetes")
    assert run.outcome("web") == "failed: not-convertible"
