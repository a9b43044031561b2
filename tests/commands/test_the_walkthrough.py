import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support.pages import assert_shows, blocks
from support.runs import EXAMPLES

PAGE = "docs/migration.md"


def test_the_commands_of_the_migration_guide_work_as_typed(tmp_path, cluster):
    script = "".join(blocks(PAGE, "sh"))
    volume = cluster.path(
        "persistentvolumes", "", "orders"
    )  # Another test's restore of the example may have it.
    cluster.call("DELETE", volume)
    cluster.call("PATCH", volume, {"metadata": {"finalizers": None}})
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "KUBECONFIG": str(cluster.kubeconfig)}
    done = subprocess.run(
        ["bash", "-euc", script],
        cwd=tmp_path,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr

    assert re.findall(r"^restow (\w+)", script, re.MULTILINE) == [
        "inspect",
        "transform",
        "rehearse",
        "restore",
        "restore",
        "resume",
    ]
    for shown in blocks(PAGE, "text"):
        assert_shows(shown, done.stdout + done.stderr)
    web = cluster.get("deployments.apps", "stage", "web")["spec"]
    assert (web["replicas"], web["template"]["spec"]["containers"][0]["image"]) == (
        2,
        "new.example/shop/web:2.4",
    )
    rules = cluster.get("ingresses.networking.k8s.io", "stage", "web")["spec"]["rules"]
    assert [rule["host"] for rule in rules] == ["www.stage.example", "api.stage.example"]
    assert cluster.get("coupons.shop.example", "stage", "spring")["spec"]["limits"] == {"perCustomer": 1}
