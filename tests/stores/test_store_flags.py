import json

import click
import pytest
from click.testing import CliRunner

from restow import RestowError
from restow.cli.entry import cli
from support.runs import command
from support.stores import write_stored


def invoke(*arguments):
    """In this process, for commands that set no signal handler."""
    return CliRunner().invoke(cli, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False)


def test_a_schedule_is_published_from_minio_and_then_listed(minio, root, prefix):
    write_stored(root, "b", schedule="nightly")
    minio.upload(root, prefix)
    store = minio.url(prefix)
    done = command("transform", "--store", store, "--from-schedule", "nightly", "--publish", "copy")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert f"Published s3://velero/{prefix}/backups/copy" in done.stderr
    listed = json.loads(invoke("backups", "--store", store, "--output", "json").stdout)
    assert [(b["name"], b["schedule"], b["items"]) for b in listed] == [("copy", "", 1), ("b", "nightly", 1)]
    assert invoke("backups", "--store", store).stdout.splitlines()[2].split()[:3] == [
        "b",
        "Completed",
        "nightly",
    ]


def test_a_restore_manifest_names_the_backup_unless_a_flag_does(root, tmp_path):
    write_stored(root, "old", schedule="nightly", age=30)
    write_stored(root, "new", schedule="nightly")
    (tmp_path / "r.yaml").write_text("kind: Restore\nspec: {backupName: old, scheduleName: nightly}")
    inspect = ("inspect", "--store", root, "-f", tmp_path / "r.yaml", "-o", "json")
    assert json.loads(invoke(*inspect).stdout)["backup"] == "old"
    assert json.loads(invoke(*inspect, "--from-schedule", "nightly").stdout)["backup"] == "new"
    with pytest.raises(RestowError, match="is stale"):
        invoke(*inspect, "--max-age", "26h")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inspect", "give a BACKUP"),
        ("inspect b --from-backup b", "either a BACKUP or --from-backup"),
        ("rehearse b --max-age 1h", "--max-age needs --store"),
        ("rehearse --store s --stop k", "either a BACKUP or --stop"),
        ("inspect b --store s", "either a BACKUP or --store"),
        ("inspect --store s", "needs --from-backup or --from-schedule"),
        ("inspect --store s --from-backup b --from-schedule n", "either --from-backup or"),
        ("inspect --store s --from-backup b --max-age 1day", "'1day' is not a duration"),
        ("inspect --store s --from-backup b --max-age 999999999999h", "longer than the 292 years"),
        ("transform b", "either --output"),
        ("transform b --publish c", "--publish needs --to-store"),
        ("transform b -o out --to-store s", "need --publish"),
    ],
)
def test_flags_that_do_not_go_together_are_named(arguments, message):
    with pytest.raises((click.UsageError, RestowError), match=message):
        invoke(*arguments.split())


@pytest.mark.parametrize("arguments", ["backups", "inspect --from-backup b", "history deploy/web"])
def test_with_no_store_and_no_cluster_the_error_asks_for_a_store(arguments):
    with pytest.raises(RestowError, match="give --store, as no default BackupStorageLocation was found"):
        invoke(*arguments.split())
