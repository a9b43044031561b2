"""The Dockerfile's image, run by the kustomize base, carries out a Restore."""

import json
import shutil
import subprocess
import sys
import tomllib
from os.path import relpath

import pytest

from restow.rehearsal import cache
from support import objects as o
from support.clusters import eventually
from support.hooks import command, hooks
from support.node import SHELL_IMAGE
from support.runs import ROOT
from support.stores import write_stored

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

HOME, IMAGE = "restow-deployed", "restow.test/restow"
RESTORES = "restores.velero.io"

# In place of the python images, which no registry can be asked for. The build finds its wheels in the base.
BASE = """
FROM scratch
ADD debian.tar /
COPY wheels /wheels
ENV PATH=/usr/sbin:/usr/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""


def debian_with_python():
    archive = cache._root() / "debian-python" / "bookworm-apt.tar"
    if not archive.is_file():
        archive.parent.mkdir(exist_ok=True)
        partial = archive.with_name("partial.tar")
        packages = "--include=python3-pip,python3-venv,python-is-python3,ca-certificates"
        subprocess.run(["mmdebstrap", "--variant=apt", packages, "bookworm", partial], check=True)
        partial.rename(archive)
    return archive


def download_wheels(folder):
    manifest = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = manifest["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["buckets"]
    pip = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "--python-version=3.11"]
    pins = ["-c", ROOT / "requirements.txt"]
    subprocess.run([*pip, *pins, "-d", folder, *wanted, *manifest["build-system"]["requires"]], check=True)


@pytest.fixture(scope="module")
def image(node, tmp_path_factory):
    if missing := [program for program in ("buildah", "mmdebstrap") if not shutil.which(program)]:
        pytest.skip(f"building the image needs {' and '.join(missing)}")
    folder = tmp_path_factory.mktemp("image")
    download_wheels(folder / "base/wheels")
    shutil.copy(debian_with_python(), folder / "base/debian.tar")
    (folder / "base/Dockerfile").write_text(BASE)
    buildah = ["buildah", f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs"]
    build = [*buildah, "build", "--isolation=chroot", "--pull=false"]
    node.run(*build, "--tag=base", folder / "base")
    arguments = [f"--build-arg={stage}_BASE=localhost/base" for stage in ("BUILD", "RUN", "PLUGIN")]
    node.run(*build, *arguments, f"--tag={IMAGE}:1", ROOT)
    node.run(*buildah, "push", f"{IMAGE}:1", f"docker-archive:{folder}/image.tar:{IMAGE}:1")
    node.import_image(folder / "image.tar")
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def definitions(node, pytestconfig):
    """Velero's own CRDs if its binary was named, and else ones that take any field."""
    if velero := pytestconfig.getoption("--velero"):
        crds = json.loads(node.run(velero, "install", "--crds-only", "--dry-run", "-o=json").stdout)["items"]
    else:
        kinds = ("Restore", "Backup", "BackupStorageLocation")
        crds = [
            o.crd("velero.io", kind=kind, plural=f"{kind.lower()}s", singular=kind.lower()) for kind in kinds
        ]
    for crd in crds:
        status, reply = node.call("POST", node.path("customresourcedefinitions.apiextensions.k8s.io"), crd)
        assert status in (201, 409), reply
    node.kubectl("wait", "--for=condition=Established", *(f"crd/{crd['metadata']['name']}" for crd in crds))


@pytest.fixture(scope="module")
def deployed(node, image, definitions, tmp_path_factory):
    node.create(o.namespace(HOME, labels={"pod-security.kubernetes.io/enforce": "restricted"}))
    for obj in node.minio.location(HOME, HOME):
        node.create(obj)
    overlay = tmp_path_factory.mktemp("overlay")
    kustomization = {
        "namespace": HOME,
        "resources": [relpath(ROOT / "deploy", overlay)],
        "images": [{"name": "restow", "newName": IMAGE, "newTag": "1"}],
    }
    (overlay / "kustomization.yaml").write_text(json.dumps(kustomization))
    node.kubectl("apply", "-k", overlay)
    try:
        node.kubectl("rollout", "status", "deployment/restow", "-n", HOME, "--timeout=180s")
        yield
    finally:
        print(node.kubectl("logs", "deployment/restow", "-n", HOME, "--all-containers", check=False))
        node.kubectl("delete", "deployment/restow", "-n", HOME)


def test_the_pod_carries_out_a_restore_with_hooks_though_it_is_replaced_on_the_way(
    deployed, node, ns, tmp_path
):
    def status():
        return node.get(RESTORES, HOME, "drill").get("status", {})

    def annotations(pod):
        return (node.get("pods", ns, pod) or {"metadata": {}})["metadata"].get("annotations", {})

    hold = {
        "name": "hold",
        "image": SHELL_IMAGE,
        "command": ["sh", "-c", "until test -e /go; do sleep 0.1; done"],
    }
    shell = {"image": SHELL_IMAGE}
    objects = [o.config_map(), o.pod("early", shell), o.pod("late", shell | {"initContainers": [hold]})]
    write_stored(tmp_path / "store", "nightly", objects, ns)
    node.minio.upload(tmp_path / "store", HOME)
    spec = {
        "backupName": "nightly",
        "hooks": hooks(command("sh", "-c", "echo ran >>/tmp/ran"), command("false")),
    }
    spec["hooks"]["resources"][0]["name"] = "all"
    node.create(o.obj("velero.io/v1", "Restore", "drill", spec=spec), HOME)

    eventually(lambda: "failed" in annotations("early").values(), 120)
    assert status()["phase"] == "InProgress"
    node.kubectl("delete", "pods", "--all", "-n", HOME)
    node.exec(ns, "late", "touch /go", "hold")
    eventually(lambda: status().get("completionTimestamp"), 180, pause=0.5)

    assert {key: value for key, value in status().items() if not key.endswith("Timestamp")} == {
        "phase": "Completed",
        "progress": {"itemsRestored": 3, "totalItems": 3},
        "warnings": 2,
        "hookStatus": {"hooksAttempted": 4, "hooksFailed": 2},
    }
    assert [node.exec(ns, pod, "cat /tmp/ran", "main") for pod in ("early", "late")] == ["ran\n"] * 2
    assert node.minio.client(HOME).head("restores/drill/restore-drill-results.gz")["size"]
