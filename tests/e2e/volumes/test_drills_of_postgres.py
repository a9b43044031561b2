"""Drills of a real PostgreSQL that Velero has backed up: whole, without its table, and damaged."""

import json

import obstore
import pytest
import yaml

from support.drills import check, inventory
from support.node_settings import SHELL_IMAGE
from support.postgres import TABLE, Postgres
from support.runs import COMMAND
from support.velero import NAMESPACE, PREFIX

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

ORDERS = check(
    "psql", "-tAc", f"select count(*) > 1000 from {TABLE}", name="the orders are there", expect="^t$"
)
OF_THE_AGENT = "podvolumerestores.velero.io", "datadownloads.velero.io"


@pytest.fixture
def drill(velero, tmp_path):
    """Returns the exit status and the summary, once it has seen that the cluster is as it was."""

    def run(backup, *flags, checks=(ORDERS,), more=()):
        (tmp_path / "checks.yaml").write_text(yaml.safe_dump({"checks": list(checks)}))
        before = inventory(velero.node, *OF_THE_AGENT, *more)
        source = f"--store={velero.node.minio.url(PREFIX)}", f"--from-backup={backup}", "--max-age=26h"
        files = f"--checks={tmp_path}/checks.yaml", f"--summary={tmp_path}/summary.json"
        settings = f"--helper-image={SHELL_IMAGE}", "--check-timeout=3s", "--yes"
        done = velero.node.run(*COMMAND, "drill", *source, *files, *settings, *flags, check=False)
        assert done.returncode in (0, 1), done.stderr
        assert inventory(velero.node, *OF_THE_AGENT, *more) <= before
        return done.returncode, json.loads((tmp_path / "summary.json").read_text())

    return run


def outcomes(summary):
    return [(each["outcome"], each["stdout"] + each["stderr"]) for each in summary["drill"]["checks"]]


@pytest.mark.parametrize("mover", ["--mover=helper", f"--velero-namespace={NAMESPACE}"])
def test_a_whole_backup_passes(postgres_backup, drill, mover):
    status, summary = drill(postgres_backup.name, mover)
    assert (status, outcomes(summary)) == (0, [("passed", "t")])


def test_a_check_that_names_nothing_fails(postgres_backup, drill):
    status, summary = drill(postgres_backup.name, checks=[ORDERS | {"target": "statefulsets/database"}])
    assert (status, outcomes(summary)) == (1, [("not-run", "")])


def test_backups_with_a_damaged_page_without_the_table_and_with_a_damaged_blob_fail(velero, drill, home):
    """The original runs beside each drill, and stays as it is."""
    node = velero.node
    server = Postgres.start(node, home)
    server.fill()
    file = server.sql(f"SELECT pg_relation_filepath('{TABLE}')")
    node.exec(home, "db-0", f"echo torn | dd of=$PGDATA/{file} bs=1 seek=20000 conv=notrunc")
    velero.back_up("torn", home, defaultVolumesToFsBackup=True)
    status, summary = drill("torn")
    assert (status, "invalid page" in outcomes(summary)[0][1]) == (1, True)

    server.sql(f"DROP TABLE {TABLE}; CHECKPOINT")
    server.fill(7, "since")
    since = server.checksum("since")
    velero.back_up("dropped", home, defaultVolumesToFsBackup=True)
    status, summary = drill("dropped")
    assert (status, f'relation "{TABLE}" does not exist' in outcomes(summary)[0][1]) == (1, True)
    assert "does not exist" in str(summary["drill"]["evidence"][0]["logs"])

    bucket = node.minio.client(f"{PREFIX}/kopia/{home}")
    pack = max((blob for page in obstore.list(bucket) for blob in page), key=lambda blob: blob["size"])[
        "path"
    ]
    data = bytearray(obstore.get(bucket, pack).bytes())
    data[len(data) // 4 : len(data) * 3 // 4] = bytes(len(data) * 3 // 4 - len(data) // 4)
    obstore.put(bucket, pack, bytes(data))
    status, summary = drill("dropped")
    assert (status, outcomes(summary)) == (1, [("not-run", "")])
    assert "data-lost" in {each["code"] for each in summary["incomplete"]}
    assert server.checksum("since") == since
