"""A file-system backup is restored over live PVCs, and the data that they had is never lost."""

import pytest

from support.clusters import eventually
from support.runs import command
from support.velero import NAMESPACE, finish

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

REPLACING = "--existing-resource-policy=pvc:recreate", "--allow=delete-claims"
CLAIMS = "persistentvolumeclaims"


@pytest.fixture
def live(velero, library, home):
    """A copy of the application, with a file that the backup lacks. Gives its volumes."""
    finish(velero.start_restow("files", f"--namespace-mappings=library:{home}"))
    library.await_pods(home)
    velero.node.exec(home, "db-0", "echo since-the-backup > /data/new", "main")
    return volumes(velero.node, home)


def volumes(node, home):
    return {each["metadata"]["name"]: each["spec"].get("volumeName") for each in node.list(CLAIMS, home)}


def replace(velero, home, *flags, status=0):
    mapping = f"--namespace-mappings=library:{home}"
    return finish(velero.start_restow("files", mapping, *REPLACING, f"--name={home}", *flags), status)


def stop(node, home, *words):
    node.kubectl(*words, "statefulset/db", "deployment/web", "-n", home)
    eventually(lambda: not node.list("pods", home), pause=0.2)


def check_that_a_rollback_brings_the_data_back(node, home, live, stateful_set):
    done = command("rollback", home, "--yes", "--kubeconfig", node.kubeconfig)
    assert (done.returncode, volumes(node, home)) == (0, live), done.stderr
    node.create(stateful_set | {"metadata": {"name": "db"}}, home)
    eventually(lambda: node.is_ready(home, "db-0"), 90, pause=0.2)
    assert node.exec(home, "db-0", "cat /data/new", "main") == "since-the-backup\n"


def test_under_a_stateful_set_that_is_scaled_down_no_claim_is_touched(velero, home, live):
    """That holds for Velero's agent, which needs the Pods. By default, restow's own mover would step in."""
    stop(velero.node, home, "scale", "--replicas=0")
    for flags in (["--mover=velero", "--dry-run"], ["--mover=velero"]):
        assert "has 0 replicas, and would delete that" in replace(velero, home, *flags, status=1)
    assert volumes(velero.node, home) == live


def test_the_backups_files_come_and_a_rollback_brings_the_newer_ones_back(velero, library, home, live):
    node = velero.node
    stateful_set = node.get("statefulsets.apps", home, "db")
    stop(node, home, "delete")
    assert f"its volume {live['data-db-0']} is kept" in replace(velero, home, "--dry-run")
    replace(velero, home)
    library.check(home)
    check_that_a_rollback_brings_the_data_back(node, home, live, stateful_set)


def test_a_wrong_repository_password_loses_nothing(velero, home, live):
    node, credentials = velero.node, ("secrets", NAMESPACE, "velero-repo-credentials")
    stateful_set, right = node.get("statefulsets.apps", home, "db"), node.get(*credentials)["data"]
    stop(node, home, "delete")
    node.patch(*credentials, {"stringData": {"repository-password": "wrong"}})
    try:
        assert "To take it back: restow rollback" in replace(velero, home, status=1)
    finally:
        node.patch(*credentials, {"data": right})
    check_that_a_rollback_brings_the_data_back(node, home, live, stateful_set)
