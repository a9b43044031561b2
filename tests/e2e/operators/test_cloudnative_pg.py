"""A Cluster of CloudNativePG has its rows after a restore, as a clone, and after a restore in place."""

import json

import pytest

from restow.kinds.paths import dig, find
from support import postgres
from support.clusters import eventually
from support.drills import check, inventory
from support.node_images import POSTGRES_ID
from support.node_settings import ADDRESS
from support.objects import obj, secret
from support.operators import HELPER, Operator
from support.postgres import TABLE, Postgres
from support.runs import COMMAND
from support.velero import NAMESPACE, PATIENCE, finish

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

HOME, CLONE, API = "ledger", "ledger-copy", "postgresql.cnpg.io/v1"
CLUSTERS, SCHEDULES = "clusters.postgresql.cnpg.io", "scheduledbackups.postgresql.cnpg.io"


def cluster_spec(node):
    """It has one instance, as a replica finds its primary by DNS. The image has no program to archive WAL."""
    key = {"name": "login", "key": "password"}
    archive = {
        "destinationPath": "s3://wal/ledger",
        "endpointURL": f"http://{ADDRESS}:{node.minio.port}",
        "s3Credentials": {"accessKeyId": key, "secretAccessKey": key},
    }
    return {
        "instances": 1,
        "imageName": postgres.load_image(node, f"restow.test/postgres:{postgres.installation().name}"),
        "postgresUID": POSTGRES_ID,
        "postgresGID": POSTGRES_ID,
        "storage": {"size": "1Gi"},
        "bootstrap": {"initdb": {"walSegmentSize": 1}},
        "backup": {"barmanObjectStore": archive},
        "probes": {each: {"periodSeconds": 2} for each in ("startup", "readiness")},
        "smartShutdownTimeout": 1,
        "stopDelay": 20,  # A namespace that is deleted may wait for half of this.
    }


def primary(node, namespace=HOME):
    """Returns the server, once the operator runs it on the first PVC and has made no other."""

    def is_healthy():
        status = node.get(CLUSTERS, namespace, "db").get("status", {})
        owners = find(node.get("pods", namespace, "db-1"), "metadata/ownerReferences/*/kind")
        seen = status.get("currentPrimary"), status.get("readyInstances"), status.get("phase"), owners
        return seen == ("db-1", 1, "Cluster in healthy state", ["Cluster"])

    eventually(is_healthy, PATIENCE, pause=0.5)
    [claim] = node.list("persistentvolumeclaims", namespace)
    assert find(claim, "metadata/ownerReferences/*/kind") == ["Cluster"]
    assert node.get("services", namespace, "db-rw")
    return Postgres(node, namespace, "db-1")


@pytest.fixture(scope="module")
def cnpg(folder_of, velero):
    folder, for_instances = folder_of("cloudnative-pg"), ["/operator/manager_amd64"]
    operator = Operator(velero, folder, "manager", "cnpg-system", HOME, also_at=for_instances)
    operator.install()
    yield operator
    operator.remove(CLONE)
    operator.uninstall()


@pytest.fixture(scope="module")
def rows(cnpg, node):
    """The checksum of the rows in a file-system backup."""
    cnpg.create(secret("login"))
    cnpg.create(obj(API, "Cluster", "db", spec=cluster_spec(node)))
    cnpg.create(
        obj(API, "ScheduledBackup", "yearly", spec={"cluster": {"name": "db"}, "schedule": "@yearly"})
    )
    server = primary(node)
    server.fill()
    cnpg.back_up(defaultVolumesToFsBackup=True)
    return server.checksum()


def test_the_rows_come_back(cnpg, rows, node, operator_is_live):
    cnpg.lose_and_restore(operator_is_live)
    assert primary(node).checksum() == rows
    assert dig(node.get(CLUSTERS, HOME, "db"), "spec", "backup", "barmanObjectStore")


def test_a_paused_clone_starts_when_it_is_resumed(cnpg, rows, node):
    cnpg.restore_application(f"--namespace-mappings={HOME}:{CLONE}", "--paused", f"--name={CLONE}")
    assert node.list("pods", CLONE) == []
    finish(node.popen(*COMMAND, "resume", CLONE, "--yes"))
    assert primary(node, CLONE).checksum() == rows
    cnpg.remove(CLONE)


def test_a_clone_has_the_rows_but_neither_the_archive_nor_the_schedule(cnpg, rows, node):
    cnpg.restore_application(f"--namespace-mappings={HOME}:{CLONE}", "--wait")
    clone = primary(node, CLONE)
    assert clone.checksum() == rows
    assert not dig(node.get(CLUSTERS, CLONE, "db"), "spec", "backup", "barmanObjectStore")
    assert node.get(SCHEDULES, CLONE, "yearly")["spec"]["suspend"]
    clone.fill(7)
    assert primary(node).checksum() == rows
    cnpg.remove(CLONE)


def test_a_drill_checks_the_rows_through_the_operators_object(cnpg, rows, node, velero, tmp_path):
    count = check("psql", "-tAc", f"select count(*) from {TABLE}", target="clusters/db", expect="^10000$")
    (checks := tmp_path / "checks.yaml").write_text(json.dumps({"checks": [count]}))
    source = f"--store=bsl://{NAMESPACE}/default", f"--from-backup={HOME}", f"--checks={checks}"
    source += (f"--include-namespaces={HOME}",)
    before, traffic = inventory(node), "--allow-traffic=kube-apiserver,cnpg-system"
    finish(velero.restow("drill", *source, traffic, HELPER, "--yes"))
    assert (inventory(node) <= before, primary(node).checksum()) == (True, rows)


def test_a_dropped_table_comes_back_in_place(cnpg, rows, node, velero):
    primary(node).sql(f"DROP TABLE {TABLE}")
    source = f"--store=bsl://{NAMESPACE}/default", f"--from-backup={HOME}"
    finish(velero.restow("volumes", "restore", f"{HOME}/db-1", *source, HELPER, "--yes"))
    assert primary(node).checksum() == rows
