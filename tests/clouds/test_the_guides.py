"""The commands of the pages on changing cloud and on OpenShift work as typed."""

import re
import shlex

import pytest
import yaml

from restow import RestoreSpec, RestowError
from restow.cli.entry import cli
from restow.sdk.testing import run_chain
from support.backups import write_backup
from support.runs import ROOT


def run_page(name):
    """Gives each command's exit status."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL))
    lines = script.replace("\\\n", "").splitlines()
    return [cli.main(shlex.split(line)[1:], standalone_mode=False) for line in lines]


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
    assert run_page("openshift.md") == [0, 0]
    pod = cluster.get("deployments.apps", ns, "web")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "registry.example/shop/web:7"
    assert len(cluster.list("ingresses.networking.k8s.io", ns)) == 2


def test_the_conversion_also_goes_straight_into_a_cluster(restored, cluster, ns):
    run = restored(objects_of("openshift-to-kubernetes", ns), enabled_actions="openshift-to-kubernetes")
    assert [each.name for each in run.results if each.outcome == "failed"] == ["admin"]
    assert cluster.get("deployments.apps", ns, "web")["spec"]["replicas"] == 2


def test_options_that_would_miss_the_new_deployments_are_refused():
    spec = RestoreSpec(enabled_actions="openshift-to-kubernetes", paused=True)
    with pytest.raises(RestowError, match="would miss the new Deployments"):
        run_chain(objects_of("openshift-to-kubernetes", "shop"), spec)
