"""Backups that have lost some of their data, or the records of it."""

import pytest

import restow
from support.objects import claim
from support.volumes import POD_RESTORES, Saved, snapshot_pair

OPTED_IN = {"backup.velero.io/backup-volumes": "store"}
FAILED = {"phase": "Failed", "message": "the disk was on fire"}


def with_logs(saved, **fields):
    """Gives the Pod a second claim."""
    saved.objects.append(claim("logs", **fields))
    saved.pod["spec"]["volumes"].append({"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}})
    return saved


def warnings_of(run):
    return [warning.code for warning in run.summary.warnings]


@pytest.mark.parametrize("way", ["files", "csi"])
def test_a_lost_claim_fails_its_pod_s_other_claims_before_they_are_made(target, ns, way):
    marks = {"velero.io/volume-snapshot-name": "burnt"} if way == "csi" else {}
    saved = with_logs(Saved("files", ns), annotations=marks)
    if way == "csi":
        saved.objects += snapshot_pair("burnt", ns, failed=True)
    else:
        saved.save_files("logs")["status"] = FAILED
    run = target.restore(saved)
    assert (run.outcome("logs"), run.outcome("data")) == ("failed: data-lost", "failed: data-not-restored")
    assert "create logs empty" in run.result("data").message
    assert (target.claim(), target.cluster.list("pods", ns)) == (None, [])
    target.cluster.create(claim("logs"), ns)
    assert target.restore(saved, "files").outcome("data") == "created"


def test_a_lost_scratch_volume_fails_its_pod_and_costs_no_claim_its_files(target, ns):
    saved = Saved("files", ns)
    saved.save_files("scratch")["status"] = FAILED
    assert target.restore(saved, options={"dry_run": True}).outcome("db") == "failed: data-lost"
    run = target.restore(saved, "files")
    assert (run.outcome("data"), run.outcome("db")) == ("created", "failed: data-lost")
    assert "scratch are lost" in run.result("db").message


def test_a_pod_that_lacks_another_claim_is_not_waited_for_for_hours(target, ns):
    saved = with_logs(Saved("files", ns))
    saved.objects.pop()
    result = target.restore(saved, resource_timeout=0).result("data")
    assert (result.reason, "without the claim logs" in result.message) == ("data-failed", True)


def test_a_pod_that_had_ended_fails_its_claim_before_that_is_made(target, ns):
    saved = Saved("files", ns)
    saved.pod["status"] = {"phase": "Succeeded"}
    assert (target.restore(saved).outcome("data"), target.claim()) == ("failed: data-not-restored", None)


@pytest.mark.parametrize("phase", ["Completed", "Failed"])
def test_of_a_native_snapshot_and_files_one_is_used_and_not_a_failed_one(target, ns, phase):
    saved, native = Saved("files", ns), Saved("native", ns, failed=phase == "Failed")
    saved.sidecars["volumesnapshots"] = [native.record]
    plugin = target.install_plugin()
    assert target.restore(saved, "files").summary.exit_status == 0
    used = len(plugin.calls("CreateVolumeFromSnapshot")), len(target.requests(POD_RESTORES))
    assert used == ((1, 0) if phase == "Completed" else (0, 1))


@pytest.mark.parametrize("is_transformed", [False, True])
def test_a_bare_tarball_fails_the_claims_that_it_shows_were_saved(target, ns, tmp_path, is_transformed):
    saved = Saved("files", ns)
    saved.pod |= {"status": {"phase": "Running"}}
    saved.pod["metadata"]["annotations"] = OPTED_IN
    tarball = (target.write(saved) / "nightly.tar.gz").rename(tmp_path / "nightly.tar.gz")
    if is_transformed:
        restow.transform(tarball, tarball := tmp_path / "out.tar.gz", restow.RestoreSpec())
    result = target.restore(tarball).result("data")
    assert (result.reason, target.claim()) == ("data-lost", None)
    assert "nightly-podvolumebackups.json.gz is missing: give the backup's folder" in result.message


def test_a_folder_that_has_lost_its_records_shows_the_data_as_lost(ns, tmp_path):
    saved = Saved("files", ns)
    saved.pod |= {"status": {"phase": "Running"}}
    saved.pod["metadata"]["annotations"], saved.sidecars = OPTED_IN, {}
    saved.write(tmp_path)
    [found] = restow.verify_volumes(restow.Store.open(tmp_path).backup("nightly"))
    assert found.verdict == "missing" and "nightly-podvolumebackups.json.gz is missing" in found.message


def test_a_bare_tarball_warns_that_its_claims_may_have_had_data(target, ns, tmp_path):
    tarball = (target.write(Saved("native", ns)) / "nightly.tar.gz").rename(tmp_path / "nightly.tar.gz")
    assert warnings_of(target.restore(tarball)) == ["sidecars-missing"]


def test_a_transformed_tarball_remembers_that_there_was_no_data(target, ns, tmp_path):
    saved, tarball = Saved("files", ns), tmp_path / "out.tar.gz"
    saved.pod |= {"status": {"phase": "Running"}}
    saved.pod["metadata"]["annotations"], saved.sidecars = OPTED_IN, {"podvolumebackups": None}
    restow.transform(target.write(saved), tarball, restow.RestoreSpec())
    run = target.restore(tarball)
    assert (run.summary.exit_status, warnings_of(run)) == (0, [])
