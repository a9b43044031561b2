"""Rolling a restore back, and seeing what that left."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import restow
from restow.backup.opening import open_backup
from support.runs import Run

RESOURCES = ("configmaps", "secrets", "serviceaccounts", "services", "deployments.apps", "jobs.batch")
VOLATILE = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")


def roll_back(cluster, name="drill", **options):
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    return Run(restow.rollback(name, connection=connection, **{"resource_timeout": 0} | options))


def next_machine(monkeypatch, folder):
    """Goes on as on a new machine that shares journals. Returns its folder of journals."""
    home = Path(tempfile.mkdtemp(dir=folder))
    monkeypatch.delenv("RESTOW_SHARE_JOURNAL", raising=False)
    for variable in ("XDG_STATE_HOME", "TMPDIR"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    return home / "restow/undo"


def copies_of(cluster, name):
    """The Secrets that hold the journal of a restore, or a key to what it saved."""
    return cluster.call("GET", f"/api/v1/secrets?labelSelector=restow.io/journal={name}")[1]["items"]


def locks_in(cluster, namespace="kube-system"):
    leases = cluster.list("leases.coordination.k8s.io", namespace)
    return [name for each in leases if (name := each["metadata"]["name"]).startswith("restow-")]


def let_locks_expire(cluster):
    for name in locks_in(cluster):
        cluster.patch(
            "leases.coordination.k8s.io", "kube-system", name, {"spec": {"leaseDurationSeconds": 1}}
        )


def contents(cluster, ns):
    """A recreated Job has a new UID in its labels, so UIDs are replaced by names."""
    found = [obj for resource in RESOURCES for obj in cluster.list(resource, ns)]
    text = json.dumps(found)
    for obj in found:
        text = text.replace(obj["metadata"]["uid"], obj["metadata"]["name"])
    return json.loads(text, object_hook=lambda each: {k: v for k, v in each.items() if k not in VOLATILE})


def saved_on_disk(resource):
    """The objects in the undo files and in a rollback's copies, as `restow rollback` lists those."""
    files = [path for journal in restow.journals() for path in journal.saved]
    with ExitStack() as stack:
        backups = [stack.enter_context(open_backup(path)) for path in files]
        return [each.load(ref) for each in backups for ref in each.entries if ref.resource == resource]
