import gzip
from functools import partial

import pytest

import restow
from restow import Outcome, Preview, RestoreSpec, Result, Summary
from restow.api.stores import Store
from restow.cli.commands.runs import _restore_here
from restow.kinds import CLAIMS, SNAPSHOT_CONTENTS, SNAPSHOTS
from restow.model.objects import Ref
from restow.model.result import Notice
from restow.publishing.result_files import file_restore
from restow.report.velero import counts, restore_files
from support.stores import SETTINGS, unzipped, write_stored

MAP = {"api_version": "v1", "kind": "ConfigMap"}


@pytest.fixture
def summary():
    results = [
        Result(
            "configmaps", "a", "moved", Outcome.CREATED, destination=Ref("configmaps", "b", "moved"), **MAP
        ),
        Result(
            "configmaps", "a", "same", Outcome.UNCHANGED, warnings=(Notice("odd", 'two\n"lines"'),), **MAP
        ),
        Result("configmaps", "a", "unread", Outcome.FAILED, "undecodable", "not JSON"),
        Result("configmaps", "a", "unwanted", Outcome.EXCLUDED),
        Result("namespaces", "", "a", Outcome.FAILED, "forbidden", "no", api_version="v1", kind="Namespace"),
    ]
    return Summary(Preview("r", "b", {}, 4, 1, 1), results, [Notice("general", "mind")])


def read(store, key):
    with store.files.open(key) as stream:
        return stream.read()


def test_a_restore_is_filed_as_velero_files_one(opened, summary):
    store = opened()
    store.write_restore(summary)
    assert unzipped(read(store, "restores/r/restore-r-results.gz")) == {
        "warnings": {
            "velero": ["mind (general)"],
            "namespaces": {"a": ['configmaps/a/same: two\n"lines" (odd)']},
        },
        "errors": {
            "cluster": ["namespaces/a: no (forbidden)"],
            "namespaces": {"a": ["configmaps/a/unread: not JSON (undecodable)"]},
        },
    }
    assert counts(summary) == (2, 2)
    assert unzipped(read(store, "restores/r/restore-r-resource-list.json.gz")) == {
        "v1/ConfigMap": ["a/same(skipped)", "a/unread(failed)", "b/moved(created)"],
        "v1/Namespace": ["a(failed)"],
    }
    for file in ("restore-r-itemoperations.json.gz", "r-volumeinfo.json.gz"):
        assert unzipped(read(store, f"restores/r/{file}")) == []
    log = gzip.decompress(read(store, "restores/r/restore-r-logs.gz")).decode().splitlines()
    assert all(line.startswith('time="') and line.endswith(" restore=r") for line in log)
    assert sum("level=error" in line for line in log) == 2


def test_claims_that_came_back_from_csi_snapshots_are_listed_where_they_went(summary):
    def claim(name, outcome, *made):
        return Result(CLAIMS, "a", name, outcome, made=tuple(Ref(kind, "", f"for-{name}") for kind in made))

    summary.results += [
        claim("kept", Outcome.CREATED, SNAPSHOT_CONTENTS, SNAPSHOTS),
        claim("moved", Outcome.CREATED, "datadownloads.velero.io", "configmaps"),
        claim("lost", Outcome.FAILED, SNAPSHOT_CONTENTS),
        claim("empty", Outcome.CREATED),
    ]
    files = restore_files(summary, RestoreSpec(namespace_mapping="a:b"))
    both = {"pvcNamespace": "b", "restoreMethod": "CSISnapshot"}
    assert unzipped(files["r-volumeinfo.json.gz"]) == [
        both | {"pvcName": "kept", "snapshotDataMoved": False, "csiSnapshotInfo": {"vscName": "for-kept"}},
        both | {"pvcName": "moved", "snapshotDataMoved": True, "snapshotDataMovementInfo": {}},
    ]


def test_deleting_a_restore_spares_those_of_a_longer_name(root, opened, summary):
    (root / "restores/r-2").mkdir(parents=True)
    (root / "restores/r-2/file").touch()
    store = opened()
    store.write_restore(summary)
    store.delete_restore("r")
    store.delete_restore("r")
    assert store.files.list("restores").folders == ["r-2"]


def test_nothing_is_written_to_a_read_only_store(root, minio, prefix, summary):
    source = write_stored(root, "b")
    root.chmod(0o555)
    for store in (Store.open(root), Store.open(minio.url(prefix, accessMode="ReadOnly"))):
        for write in (
            partial(store.write_restore, summary),
            partial(store.delete_restore, "r"),
            partial(store.publish, source, "copy"),
        ):
            with pytest.raises(restow.RestowError, match="is read-only"):
                write()
        file_restore(summary, RestoreSpec(), lambda store=store: store)
        assert "read-only" in summary.remarks[-1]
    assert [path.name for path in root.iterdir()] == ["backups"]
    assert minio.client(prefix).list().collect() == []


def test_keys_that_can_only_read_do_not_make_a_restore_incomplete(minio, prefix, summary, monkeypatch):
    for name, value in minio.read_only_keys().items():
        monkeypatch.setenv(name, value)
    store = Store.open(minio.url(prefix, credentialsFile=None))
    file_restore(summary, RestoreSpec(), lambda: store)
    assert ("read-only" in summary.remarks[-1], "results-not-stored" in dict(summary.warnings)) == (
        True,
        False,
    )
    file_restore(summary, RestoreSpec(fail_on="results-not-stored"), lambda: store)
    assert summary.fatal_warnings == ["results-not-stored"]


def test_a_failed_upload_is_a_warning_that_can_be_made_fatal(root, summary):
    (root / "restores").touch(0o755)
    file_restore(summary, RestoreSpec(fail_on="results-not-stored"), lambda: Store.open(root))
    assert "cannot write" in dict(summary.warnings)["results-not-stored"]
    assert summary.fatal_warnings == ["results-not-stored"]


def test_a_schedule_is_restored_from_minio_and_filed_there_without_secret_values(
    minio, root, prefix, cluster, ns
):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bad"}, "data": {"k": "hush-hush!"}}
    write_stored(root, "nightly-1", [SETTINGS, secret], ns, schedule="nightly")
    minio.upload(root, prefix)
    store, spec = Store.open(minio.url(prefix)), RestoreSpec(name="r")
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    run = partial(_restore_here, store.latest("nightly"), store, spec, connection=connection)
    run(dry_run=True)
    assert store.files.list("restores").folders == []
    assert counts(run()).errors == 1
    assert (
        cluster.get("configmaps", ns, "settings")["metadata"]["labels"]["velero.io/backup-name"]
        == "nightly-1"
    )
    listed = unzipped(read(store, "restores/r/restore-r-resource-list.json.gz"))
    assert (listed["v1/ConfigMap"], listed["v1/Secret"]) == (
        [f"{ns}/settings(created)"],
        [f"{ns}/bad(failed)"],
    )
    for file in store.files.list("restores/r").files:
        assert b"hush-hush" not in gzip.decompress(read(store, f"restores/r/{file}"))


@pytest.mark.parametrize("allowed", [(), ("backend-missing", "refused")])
@pytest.mark.parametrize(
    ("outcome", "reason"),
    [(Outcome.SKIPPED, "backend-missing"), (Outcome.SKIPPED, "job-failed"), (Outcome.FAILED, "refused")],
)
def test_a_restore_has_errors_exactly_when_it_is_incomplete(outcome, reason, allowed):
    result = Result("configmaps", "shop", "a", outcome, reason)
    summary = Summary(Preview("r", "b", {}, 1, 0, 1), [result], allowed=allowed)
    assert counts(summary).errors == summary.exit_status == int(not allowed and reason != "job-failed")
