"""The wait container's image, where Velero's own is given by digest."""

import pytest

from support.objects import workload
from support.volumes import DOWNLOADS, Saved

CRDS = "customresourcedefinitions.apiextensions.k8s.io"
DIGEST = "@sha256:" + "ab" * 32


@pytest.fixture
def download_fields(target):
    """Sets the fields that the DataDownload CRD declares, for one test."""
    versions = target.cluster.get(CRDS, "", DOWNLOADS)["spec"]["versions"]

    def declare(*names):
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        target.cluster.patch(CRDS, "", DOWNLOADS, {"spec": {"versions": [versions[0] | {"schema": schema}]}})

    yield declare
    target.cluster.patch(CRDS, "", DOWNLOADS, {"spec": {"versions": versions}})


@pytest.mark.parametrize(
    ("velero", "fields", "image"),
    [
        ("mirror.example/velero" + DIGEST, ["snapshotID", "nodeOS"], "mirror.example/velero" + DIGEST),
        ("mirror.example/velero" + DIGEST, ["snapshotID"], None),
        ("mirror.example/velero:v1.15.2" + DIGEST, [], "mirror.example/velero-restore-helper:v1.15.2"),
    ],
)
def test_a_pod_never_waits_in_an_image_that_lacks_the_helper(
    target, ns, download_fields, velero, fields, image
):
    download_fields(*fields)
    target.add(workload("Deployment", "velero", pod={"image": velero}))
    run = target.restore(Saved("files", ns), pod_volume_timeout=0.01)
    pod = target.cluster.get("pods", ns, "db")
    assert (pod and pod["spec"]["initContainers"][0]["image"]) == image
    assert ("names no release: give the wait container's image" in run.result("data").message) == (not image)
