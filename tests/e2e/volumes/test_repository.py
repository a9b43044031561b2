"""`restow maintenance run` on a repository that a real Velero has written."""

import re

import pytest

from support.velero import NAMESPACE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_a_maintenance_job_runs_to_its_end_and_is_recorded(velero, library):
    node, key = velero.node, "library-default-kopia"
    [result] = velero.report("maintenance", "run", key)["results"]
    assert result["outcome"] == "succeeded"
    assert re.search(
        "Finished (full|quick) maintenance", node.kubectl("logs", "-n", NAMESPACE, f"job/{result['job']}")
    )
    status = node.get("backuprepositories.velero.io", NAMESPACE, result["repository"])["status"]
    assert status["recentMaintenance"][-1]["result"] == "Succeeded"
