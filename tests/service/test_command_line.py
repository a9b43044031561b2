import json
import logging
import re
import signal
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from restow.cli import program
from restow.model.errors import RestowError
from restow.service import Client
from restow.v1 import restow_pb2 as pb
from support.objects import pod
from support.runs import COMMAND, command
from support.services import put_backup, serve_options, serving, thing


def settings_of(*arguments):
    return serve_options(*arguments).settings()


def test_stores_and_clusters_get_their_names(store):
    one = settings_of("--store", store)
    assert (one.stores, list(one.clusters)) == ({"default": str(store)}, ["default"])
    several = settings_of("--store", "a=s3://b?region=r", "--cluster", "dr=arn:a/b", "--cluster", "prod")
    assert several.stores == {"a": "s3://b?region=r"}
    assert {name: c.context for name, c in several.clusters.items()} == {"dr": "arn:a/b", "prod": "prod"}
    assert settings_of().clusters == {}
    with pytest.raises(RestowError, match="two of --store are called 'default'"):
        settings_of("--store", store, "--store", store)


def test_switching_the_current_context_does_not_move_the_service(tmp_path, cluster, store, ns):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    (path := tmp_path / "kubeconfig").write_text(json.dumps(config))
    with serving(tmp_path, clusters=settings_of("--kubeconfig", path).clusters) as (_, client):
        path.write_text(json.dumps(config | {"current-context": "elsewhere"}))
        assert client.actions(cluster="default")


def test_a_remote_restore_looks_like_a_local_one(tmp_path, cluster, store, ns):
    put_backup(
        store, "b", [thing("ConfigMap", "a"), thing("Service", "broken", spec={"ports": [{"port": -1}]})], ns
    )
    flags = "restore", "--from-backup", "b", "--name", "one", "--results", "-"
    local = command(*flags, "--store", store, "--kubeconfig", cluster.kubeconfig)
    cluster.call("DELETE", cluster.path("configmaps", ns, "a"))
    with serving(tmp_path, cluster) as (service, _):
        served = command(*flags, "--server", service.address)

    def seen(done):
        results = [json.loads(line) | {"made": None} for line in done.stdout.splitlines()]
        # The stages that are slow enough for a line vary. The service has its own folder of journals.
        varying = r"(?m)^ +\d+\.\d s  .*\n|\d+\.\d s| --undo-dir \S+| --(store|kubeconfig|server) \S+"
        return done.returncode, results, re.sub(varying, "", done.stderr)

    assert seen(served) == seen(local)
    assert served.returncode == 1


@pytest.fixture
def restoring(tmp_path, cluster, store, ns, monkeypatch, capsys):
    """Runs `restore --server` in this process, with the process's signals and logger left as they are."""
    monkeypatch.setattr("restow.cli.console.signal.signal", lambda *_: None)
    monkeypatch.setattr("restow.cli.terminal.logging", SimpleNamespace(getLogger=logging.Logger, INFO=0))
    put_backup(store, "b", [thing("ConfigMap", "a")], ns)

    def run(*flags):
        monkeypatch.setattr("sys.argv", ["restow", "restore", "--server", str(service.address), *flags])
        return program._run(), capsys.readouterr().err

    with serving(tmp_path, cluster) as (service, _):
        run.address = str(service.address)
        yield run


def test_a_remote_restore_that_cannot_start_says_why(restoring):
    for flags, words in (
        (("--from-backup", "c"), "has no backup 'c'"),
        (("--from-backup", "b", "--kubeconfig", "mine"), "--kubeconfig is the service's"),
    ):
        status, said = restoring(*flags)
        assert (status, words in said) == (2, True), said


def test_a_remote_dry_run_leaves_its_name_to_the_real_restore(restoring, cluster, ns):
    for flags in (("--dry-run",), ()):
        status, said = restoring("--from-backup", "b", "--name", "one", *flags)
        assert status == 0, said
    assert cluster.get("configmaps", ns, "a")


def test_the_same_remote_command_finishes_a_failed_restore_and_a_rollback_covers_both_runs(
    restoring, obstacle, cluster, ns
):
    flags = "--from-backup", "held", "--name", "one", "--resource-timeout", "0.1s"
    assert restoring(*flags)[0] == 1
    assert restoring(*flags, "--dry-run")[0] == 2
    obstacle.clear()
    status, said = restoring(*flags)
    assert (status, "1 created, 10 unchanged" in said) == (0, True), said
    assert "1 created, 10 unchanged" in restoring(*flags)[1]  # It has completed, so it is only followed.
    with Client(restoring.address) as client:
        assert client.rollback("one", dry_run=True).counts["deleted"] == len(obstacle.names)


def test_a_remote_restore_without_a_name_carries_on_an_unfinished_one(restoring, store, cluster, ns):
    put_backup(store, "pods", [pod()], ns)
    marks = {"velero.io/backup-name": "pods"}, {"restow.io/hooks-pending": "first"}
    cluster.create(pod(labels=marks[0], annotations=marks[1]), ns)
    status, said = restoring("--from-backup", "pods")
    with Client(restoring.address) as client:
        assert (status, [each.name for each in client.restores()]) == (0, ["first"]), said
    assert "carries on the restore first" in said


def test_ctrl_c_cancels_a_remote_restore(tmp_path, cluster, obstacle):
    with serving(tmp_path, cluster) as (service, client):
        flags = (
            "--server",
            str(service.address),
            "--from-schedule",
            "nightly",
            "--name",
            "one",
            "--results",
            "-",
        )
        with subprocess.Popen(
            [*COMMAND, "restore", *flags], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as process:
            obstacle.reached(client, "one")
            process.send_signal(signal.SIGINT)
            names = sorted(json.loads(line)["name"] for line in process.stdout)
        assert (process.returncode, names) == (130, obstacle.names)
        assert client.get("one").state == pb.STATE_CANCELLED
