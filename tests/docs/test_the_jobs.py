"""The pages on jobs show what restow prints. tests/e2e has those that need a node."""

import shlex

from support import objects as o
from support.pages import assert_shows, sessions
from support.runs import command
from support.stores import write_stored


def test_something_that_was_deleted_comes_back(cluster, ns, tmp_path, restored):
    for day, tag in enumerate(("1.4", "1.4", "1.5", None), 1):
        web = o.workload("Deployment", "web", {"replicas": 2}, o.pod_spec(f"registry.example/web:{tag}"))
        objects = [o.config_map(), *([web, o.service(spec={"selector": {"app": "web"}})] if tag else [])]
        write_stored(tmp_path, f"nightly-030{day}", objects, ns, startTimestamp=f"2026-03-0{day}T02:00:00Z")
    restored([o.config_map()])
    statuses = []
    for session in sessions("docs/something-was-deleted.md"):
        line, shown = (
            text.replace("shop", ns).replace("s3://velero/prod", str(tmp_path)) for text in session
        )
        done = command(*shlex.split(line), "--kubeconfig", cluster.kubeconfig)
        printed = done.stdout + done.stderr
        assert_shows(shown, printed.replace(f" --kubeconfig {cluster.kubeconfig}", ""))
        statuses.append(done.returncode)
    assert statuses == [0, 1, 0, 0]
    assert cluster.get("services", ns, "web")["spec"]["selector"] == {"app": "web"}
