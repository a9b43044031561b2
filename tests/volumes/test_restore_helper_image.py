"""The wait container's image, where Velero's own is given by digest."""

import pytest

from support.objects import workload
from support.volumes import DOWNLOADS, Saved

DIGEST = "@sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("velero", "fields", "image"),
    [
        ("mirror.example/velero" + DIGEST, ["snapshotID", "nodeOS"], "mirror.example/velero" + DIGEST),
        ("mirror.example/velero" + DIGEST, ["snapshotID"], None),
        ("mirror.example/velero:v1.15.2" + DIGEST, [], "mirror.example/velero-restore-helper:v1.15.2"),
    ],
)
def test_a_pod_never_waits_in_an_image_that_lacks_the_helper(target, ns, declare, velero, fields, image):
    declare(DOWNLOADS, *fields)
    target.add(workload("Deployment", "velero", pod={"image": velero}))
    run = target.restore(Saved("files", ns), pod_volume_timeout=0.01)
    pod = target.cluster.get("pods", ns, "db")
    assert (pod and pod["spec"]["initContainers"][0]["image"]) == image
    assert ("names no release: give the wait container's image" in run.result("data").message) == (not image)
