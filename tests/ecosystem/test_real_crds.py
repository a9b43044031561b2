"""What restow knows of other projects' kinds agrees with the CRDs of those projects, which `--crds` names."""

import pytest
import yaml

import restow
from restow import kinds
from restow.kinds.paths import find, steps_of
from restow_actions.mappings.fields import FIELDS
from support import objects as o
from support.clusters import started
from support.runs import run_restore

pytestmark = pytest.mark.slow

ROWS = [
    (resource, field.path)
    for tables in FIELDS.values()
    for table in tables
    for resource, fields in table.items()
    for field in fields
    if resource != "*" and resource not in kinds.BUILT_IN and not field.path.startswith("/metadata")
]


@pytest.fixture(scope="module")
def crd_of(pytestconfig):
    if not (folder := pytestconfig.getoption("--crds")):
        pytest.skip("--crds names no folder of CRDs")
    documents = (
        each for path in folder.glob("*.yaml") for each in yaml.load_all(path.read_text(), yaml.CSafeLoader)
    )
    crds = {each["metadata"]["name"]: each for each in documents if each}
    return lambda name: crds.get(name) or pytest.skip(f"{folder} lacks the CRD {name}")


def has_text_at(schema, steps):
    if not steps:
        return schema.get("type") == "string"
    child = schema.get("items") if steps[0] == "*" else schema.get("properties", {}).get(steps[0])
    return has_text_at(child, steps[1:]) if child else "x-kubernetes-preserve-unknown-fields" in schema


@pytest.mark.parametrize("resource", sorted({resource for resource, _ in ROWS}))
def test_each_mapped_field_is_in_the_schema(crd_of, resource):
    schemas = find(crd_of(resource), "spec/versions/*/schema/openAPIV3Schema")
    paths = [path for each, path in ROWS if each == resource]
    assert [path for path in paths if not any(has_text_at(each, steps_of(path)) for each in schemas)] == []


def specs(ns):
    """By apiVersion and kind, what a user in that namespace would write."""
    destination, repository = {"name": "in-cluster", "namespace": ns}, "https://git.example/shop"
    application = {
        "project": "shop",
        "destination": destination,
        "source": {"repoURL": repository, "kustomize": {"namespace": ns}},
        "syncPolicy": {"automated": {"prune": True}},
    }
    flux = {"interval": "1m", "sourceRef": {"kind": "GitRepository", "name": "shop", "namespace": ns}}
    triggers = [{"type": "cron", "metadata": {}}]
    job = {"template": {"spec": o.pod_spec(f"{ns}.example/app:1")}}
    return {
        ("argoproj.io/v1alpha1", "Application"): application,
        ("argoproj.io/v1alpha1", "ApplicationSet"): {
            "generators": [{"list": {"elements": [{"namespace": ns}]}}],
            "template": {"metadata": {"name": "shop"}, "spec": application},
        },
        ("argoproj.io/v1alpha1", "AppProject"): {"destinations": [destination], "sourceNamespaces": [ns]},
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"): flux | {"prune": True, "targetNamespace": ns},
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease"): {
            "interval": "1m",
            "chartRef": {"kind": "OCIRepository", "name": "shop", "namespace": ns},
            "storageNamespace": ns,
        },
        ("image.toolkit.fluxcd.io/v1", "ImageUpdateAutomation"): flux,
        ("keda.sh/v1alpha1", "ScaledObject"): {"scaleTargetRef": {"name": "web"}, "triggers": triggers},
        ("keda.sh/v1alpha1", "ScaledJob"): {"jobTargetRef": job, "triggers": triggers},
    }


def test_a_paused_clone_is_valid_and_resumes_as_if_written_for_its_namespace(crd_of, backup_of, ns):
    def resource(version, kind):
        return f"{kind.lower()}s.{version.partition('/')[0]}"

    clone, by_hand = f"{ns}-clone", f"{ns}-hand"
    objects = [crd_of(resource(*key)) for key in specs(ns)]
    objects += [o.obj(*key, "web", spec=spec) for key, spec in specs(ns).items()]
    mappings = {"namespace_mapping": {ns: clone}, "image_mapping": {f"{ns}.example": f"{clone}.example"}}
    for cluster in started("1.34"):  # Other tests define these kinds in the shared one.
        run = run_restore(backup_of(objects, ns), cluster, paused=True, name=ns, **mappings)
        assert {run.outcome("web", resource(*key)) for key in specs(ns)} == {"created"}
        assert not any("unknown field" in text for each in run.results for _, text in each.warnings)
        resumed = restow.resume(ns, connection=restow.Connection(kubeconfig=cluster.kubeconfig))
        assert {each.resource for each in resumed.results} == kinds.SUSPENDABLE.keys()
        cluster.create(o.namespace(by_hand))
        for key, spec in specs(clone).items():
            cluster.create(o.obj(*key, "web", spec=spec), by_hand)
            ours, theirs = (cluster.get(resource(*key), each, "web") for each in (clone, by_hand))
            assert (ours["spec"], ours["metadata"].get("annotations")) == (theirs["spec"], None)
