"""`--paused` stops what would start workloads again, and `resume` puts each back as it was."""

import pytest

import restow
from support import objects as o

AUTOMATED = {"syncPolicy": {"automated": {}, "syncOptions": ["CreateNamespace=true"]}}
KINDS = {
    "Application": ("argoproj.io", AUTOMATED),
    "ApplicationSet": ("argoproj.io", {"template": {"spec": AUTOMATED}}),
    "HelmRelease": ("helm.toolkit.fluxcd.io", {"interval": "1m"}),
    "ScaledObject": ("keda.sh", {"scaleTargetRef": {"name": "web"}}),
}


def test_syncing_and_scaling_are_suspended_and_resumed(restored, cluster, ns):
    objects = [
        o.crd(group, kind=kind, singular=kind.lower(), plural=f"{kind.lower()}s")
        for kind, (group, _) in KINDS.items()
    ]
    objects += [o.obj(f"{group}/v1", kind, "web", spec=spec) for kind, (group, spec) in KINDS.items()]
    objects.append(o.obj("helm.toolkit.fluxcd.io/v1", "HelmRelease", "held", spec={"suspend": True}))

    def live(kind, name="web"):
        return cluster.get(f"{kind.lower()}s.{KINDS[kind][0]}", ns, name)

    assert restored(objects, paused=True, name=ns).summary.exit_status == 0
    manual = {"syncPolicy": {"syncOptions": ["CreateNamespace=true"]}}
    assert (live("Application")["spec"], live("ApplicationSet")["spec"]["template"]["spec"]) == (
        manual,
        manual,
    )
    assert live("HelmRelease")["spec"]["suspend"] is True
    assert live("ScaledObject")["metadata"]["annotations"]["autoscaling.keda.sh/paused"] == "true"

    assert len(restow.resume(ns, connection=restow.Connection(kubeconfig=cluster.kubeconfig)).results) == 4
    for kind, (_, spec) in KINDS.items():
        assert (live(kind)["spec"], live(kind)["metadata"].get("annotations")) == (spec, None)
    assert live("HelmRelease", "held")["spec"] == {"suspend": True}


def test_an_application_set_aims_at_the_copy_or_says_that_it_may_not(transformed):
    def spec(namespace, destination):
        template = {
            "destination": {"namespace": destination},
            "source": {"kustomize": {"namespace": namespace}},
        }
        return {
            "generators": [{"list": {"elements": [{"namespace": namespace}]}}],
            "template": {"spec": template},
        }

    objects = [
        o.obj("argoproj.io/v1alpha1", "ApplicationSet", name, spec=spec("shop", destination))
        for name, destination in (("fixed", "shop"), ("generated", "{{path.basename}}"))
    ]
    run = transformed(objects, namespace_mapping="shop:stage")
    assert run.object("fixed")["spec"] == spec("stage", "stage")
    assert ["gitops-unscoped" in run.codes(name) for name in ("fixed", "generated")] == [False, True]


@pytest.mark.parametrize(
    ("spec", "release"),
    [
        ({"targetNamespace": "shop"}, "shop-till"),
        ({"targetNamespace": "shop", "releaseName": "own"}, "own"),
        ({"targetNamespace": "other"}, None),
        ({}, None),
    ],
)
def test_a_helm_release_of_flux_keeps_the_name_of_its_records(transformed, spec, release):
    obj = o.obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "till", spec=spec)
    assert (
        transformed([obj], namespace_mapping="shop:stage").object("till")["spec"].get("releaseName")
        == release
    )


@pytest.mark.parametrize(("name", "codes"), [({}, []), ({"releaseName": "own"}, ["gitops-unscoped"])])
def test_a_cloned_helm_release_does_not_take_the_originals_records_unnoticed(transformed, name, codes):
    spec = {"targetNamespace": "shop", "storageNamespace": "flux-system"} | name
    obj = o.obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "till", spec=spec)
    run = transformed([obj], namespace_mapping="shop:stage")
    assert (run.object("till")["spec"], run.codes("till")) == (spec | {"targetNamespace": "stage"}, codes)
