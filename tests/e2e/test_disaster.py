"""The commands of docs/disaster.md: from the bucket alone to a running PostgreSQL, and the next shift."""

import os
import re
import shlex
import shutil
import subprocess
from functools import partial

import pytest

import restow
from restow.volumes.restic.program import find_restic
from support import objects as o
from support.clusters import eventually
from support.minio import REGION
from support.node_images import POSTGRES_ID
from support.pages import assert_shows, sessions
from support.postgres import PATIENCE, Postgres
from support.repositories import Uploader, mounted
from support.rollbacks import copies_of, let_locks_expire, locks_in, next_machine
from support.runs import COMMAND, command
from support.stores import write_stored

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

BACKUP, NAMESPACE = "nightly-20260301020000", "shop"
RESTORE = re.compile(rf"{BACKUP}-\d{{14}}-[0-9a-f]{{6}}")
SAVED = "statefulsets.apps", "controllerrevisions.apps", "pods", "persistentvolumeclaims"


@pytest.fixture(scope="module")
def rows(node, tmp_path_factory):
    """Puts a file-system backup of a database into the bucket, removes that, and gives its checksum."""
    top, server = tmp_path_factory.mktemp("disaster"), Postgres.start(node, NAMESPACE)
    server.fill()
    shutil.copytree(node.folder_of(NAMESPACE, server.claim), data := top / "data")
    for path in (data, *data.rglob("*")):
        os.chown(path, POSTGRES_ID, POSTGRES_ID)
    kind, program = ("kopia", kopia) if (kopia := shutil.which("kopia")) else ("restic", find_restic())
    snapshot = Uploader(kind, program, top / "home", top / "store").save(data)
    objects = [
        node.get(resource, NAMESPACE, each["metadata"]["name"])
        for resource in SAVED
        for each in node.list(resource, NAMESPACE)
    ]
    volume = node.get("persistentvolumes", "", objects[-1]["spec"]["volumeName"])
    records = mounted(kind, snapshot, server.pod, "data", server.claim)[1]
    facts = {
        "schedule": "nightly",
        "startTimestamp": "2026-03-01T02:00:00Z",
        "expiration": "2036-03-01T02:00:00Z",
    }
    write_stored(
        top / "store",
        BACKUP,
        [o.namespace(NAMESPACE), *objects, volume],
        sidecars={"podvolumebackups": records},
        **facts,
    )
    node.minio.upload(top / "store", "prod")
    node.load_image(restow.RestoreSpec().helper_image)
    checksum = server.checksum()
    node.kubectl("delete", "namespace", NAMESPACE, f"--timeout={PATIENCE}s")
    return checksum


@pytest.fixture
def move(node, rows, monkeypatch, tmp_path):
    """Every machine has the kubeconfig and keys that can read the bucket, and nothing else."""
    where = {"AWS_ENDPOINT_URL": node.minio.endpoint, "AWS_REGION": REGION}
    for name, value in (node.minio.read_only_keys() | where).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("KUBECONFIG", str(node.kubeconfig))
    next_machine(monkeypatch, tmp_path)
    return partial(next_machine, monkeypatch, tmp_path)


def as_shown(start, name="", flags=()):
    """Runs the page's first command that starts so, checks its output, and returns the restore's name."""
    line, shown = next(each for each in sessions("docs/disaster.md") if f"{each[0]}\n".startswith(start))
    done = command(*shlex.split(RESTORE.sub(name, line)), *flags)
    print(line, printed := done.stdout + done.stderr, sep="\n")
    assert done.returncode == 0
    assert_shows(_steady(shown), _steady(printed))
    return found[0] if (found := RESTORE.search(printed)) else ""


def _steady(text):
    """Replaces what differs from run to run, and the widths of columns."""
    varying = r"\d{4}-\d\d-\d\dT[\d:]+Z|127\.0\.0\.1:\d+|v1\.\d+\.\d+\S*|[\d.]+ [KM]i?B|pvc-[-0-9a-f]+"
    return re.sub(r" +", " ", re.sub(varying, "N", RESTORE.sub("NAME", text)))


def assert_is_taken_back(node, name):
    assert (node.get("namespaces", "", NAMESPACE), copies_of(node, name), locks_in(node)) == (None, [], [])


def test_the_page_works_as_it_is_typed(node, cluster, rows, move):
    as_shown("backups")
    as_shown("suggest", flags=["--kubeconfig", cluster.kubeconfig])  # That one has no nodes and no storage.
    name = as_shown("restore")
    assert Postgres(node, NAMESPACE).checksum() == rows
    move()
    as_shown("rollback\n")
    as_shown("rollback nightly", name)
    assert_is_taken_back(node, name)


def test_the_next_shift_finishes_what_a_dead_laptop_began(node, rows, move):
    words = shlex.split(sessions("docs/disaster.md")[0][0])
    with subprocess.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL) as first:
        pod = eventually(lambda: node.get("pods", NAMESPACE, "db-0"), PATIENCE)
        first.kill()
    name = pod["metadata"]["labels"]["velero.io/restore-name"]
    move()
    let_locks_expire(node)
    assert name in command("rollback").stdout
    second = command(*words, "--name", name)
    assert second.returncode == 0, second.stderr
    assert Postgres(node, NAMESPACE).checksum() == rows
    move()
    third = command("rollback", name, "--allow=delete-claims", "--yes")
    assert third.returncode == 0, third.stderr
    assert_is_taken_back(node, name)
