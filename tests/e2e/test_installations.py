"""However restow is installed, it restores an application from a bucket, with its files."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from uv import find_uv_bin

from support.dockerfile import MACHINES, Builder, require
from support.node_settings import SHELL_IMAGE
from support.runs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
UV = find_uv_bin()


@pytest.fixture
def assert_restores(node, saved, ns, tmp_path):
    def check(*restow):
        assert PROJECT["version"] in node.run(*restow, "--version", cwd=tmp_path).stdout
        saved.stateful_set(ns)
        node.minio.upload(saved.store, ns)
        (tmp_path / "bucket.yaml").write_text(yaml.safe_dump_all(node.minio.location(ns)))
        node.run(
            *(*restow, "restore", "--store=bucket.yaml", f"--from-backup={ns}", "--yes", "--wait"),
            *(f"--repo-password-file={saved.password_file}", f"--namespace-mappings=shop:{ns}"),
            f"--helper-image={SHELL_IMAGE}",
            cwd=tmp_path,
        )
        assert node.tree_of(ns, "data-db-0") == saved.monday
        assert node.exec(ns, "db-0", "cat /data/db.conf") == "port=1"

    return check


@pytest.fixture
def installed(tmp_path):
    """Runs an installer with no pins, as users do, and returns the command that it has made."""

    def install(*installer):
        homes = dict.fromkeys(("UV_TOOL_DIR", "PIPX_HOME", "PIPX_MAN_DIR"), str(tmp_path / "tools"))
        homes |= dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), str(tmp_path / "bin"))
        subprocess.run(
            [*installer, f"--python={sys.executable}"], env=os.environ | homes, cwd=tmp_path, check=True
        )
        return tmp_path / "bin/restow"

    return install


def test_from_a_wheel(installed, assert_restores, tmp_path):
    subprocess.run([UV, "build", f"--python={sys.executable}", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert_restores(installed(UV, "tool", "install", f"{wheel}[rehearse,buckets]"))


@pytest.mark.parametrize(
    "installer", [["tool"], ["tool", "run", f"--python={sys.executable}", "pipx"]], ids=["uv", "pipx"]
)
def test_from_a_git_url(installed, assert_restores, installer):
    """This installs the last commit, without the changes since."""
    assert_restores(installed(UV, *installer, "install", f"git+{ROOT.as_uri()}"))


def test_from_the_image_of_another_architecture(node, assert_restores, tmp_path):
    builder = Builder(node, tmp_path / "images")
    (foreign,) = MACHINES.keys() - {builder.native}
    require(qemu := f"qemu-{MACHINES[foreign]}")
    builder.build(MACHINES, "--manifest=localhost/restow")
    listed = json.loads(builder.buildah("manifest", "inspect", "localhost/restow"))["manifests"]
    assert sorted(each["platform"]["architecture"] for each in listed) == sorted(MACHINES)

    container = builder.buildah("from", "--pull=false", f"--arch={foreign}", "localhost/restow")
    root = builder.buildah("mount", container)
    # qemu looks for each path below the root first. It follows no link there, so Python is named in full.
    python = qemu, "-L", root, "-0", "/opt/restow/bin/python", f"{root}/usr/bin/python3.11"
    asked = node.run(*python, "-c", "import platform, sys; print(platform.machine(), sys.prefix)")
    assert asked.stdout.split() == [MACHINES[foreign], "/opt/restow"]
    assert_restores(*python, "/opt/restow/bin/restow")
    shutil.rmtree(tmp_path / "images")
