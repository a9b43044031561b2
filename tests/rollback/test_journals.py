"""The journal: no write without its entry, no secret in it, and no damage that passes for success."""

import json

import pytest

import restow
from restow.targets.cluster.edits import fingerprint
from support import objects as o
from support.rollbacks import roll_back
from support.runs import command, invoke, run_restore

NAMES = [f"map-{number:02}" for number in range(20)]


@pytest.fixture
def journal(restored, cluster, ns, tmp_path):
    """Of a restore that has made twenty ConfigMaps, and has updated one."""
    cluster.create(o.config_map("updated", {"from": "target"}), ns)
    restored(map(o.config_map, (*NAMES, "updated")), name=ns, existing_resource_policy="update")
    [path] = tmp_path.glob("state/restow/undo/*.journal")
    return path


def left(cluster, ns):
    return [each["metadata"]["name"] for each in cluster.list("configmaps", ns)]


def damage(journal, is_damaged, text=b"\0\0\0"):
    """Gives the numbers of the lines."""
    lines = journal.read_bytes().splitlines()
    journal.write_bytes(b"".join((text if is_damaged(line) else line) + b"\n" for line in lines))
    return [number for number, line in enumerate(lines, 1) if is_damaged(line)]


def test_a_restore_that_can_keep_no_journal_writes_nothing(backup_of, cluster, monkeypatch, ns):
    monkeypatch.setenv("XDG_STATE_HOME", "/dev/null")
    with pytest.raises(restow.RestowError, match="no journal can be kept in /dev/null/restow/undo"):
        run_restore(backup_of([o.config_map()], ns), cluster)
    assert cluster.get("namespaces", "", ns) is None


def test_a_restore_whose_disk_fills_up_stops_writing_and_can_be_taken_back(backup_of, cluster, ns):
    cluster.create(o.config_map("foreign"), ns)
    saved = backup_of([o.config_map(f"map-{number}") for number in range(60)], ns)
    # With more workers, all writes might be announced before the disk is full, and none would be stopped.
    flags = "--name", ns, "--kubeconfig", cluster.kubeconfig, "--concurrency", "4"
    done = command("restore", saved, *flags, limit="--fsize=12000")
    assert (done.returncode, "journal-failed" in done.stderr, 1 < len(left(cluster, ns)) < 61) == (
        1,
        True,
        True,
    )
    assert (roll_back(cluster, ns).summary.exit_status, left(cluster, ns)) == (0, ["foreign"])


def test_a_restore_that_writes_nothing_leaves_no_journal(restored, cluster, ns, tmp_path):
    cluster.create(o.config_map(), ns)
    assert restored([o.config_map()]).outcome("settings") == "unchanged"
    assert list(tmp_path.glob("state/restow/undo/*")) == []


def test_objects_that_a_cut_journal_lacks_are_named(journal, cluster, ns):
    journal.write_bytes(journal.read_bytes()[:1500])
    run = roll_back(cluster, ns)
    missed = sorted(each.name for each in run.results if each.reason == "not-in-journal")
    assert run.summary.exit_status == 1
    assert {*missed} - {"updated"} == {*left(cluster, ns)} - {"updated"} != set()


@pytest.mark.parametrize(
    "text",
    [
        *(pytest.param(text, marks=pytest.mark.slow) for text in (b"\0\0\0", b"[]", b'{"op": "create"}')),
        b'{"op": "update", "ref": ["a", "b", "c"], "savedIn": "../x"}',
    ],
)
def test_a_damaged_line_is_named_and_holds_up_no_other_object(journal, cluster, ns, text):
    numbers = damage(journal, lambda line: b"map-07" in line, text)
    done = invoke("rollback", ns, "--yes", "--kubeconfig", cluster.kubeconfig)
    assert (done.returncode, left(cluster, ns)) == (1, ["map-07", "updated"])
    assert all(f"line {number} of {journal}" in done.stderr for number in numbers)
    assert f"configmaps/{ns}/map-07: the restore wrote it" in done.stderr


def test_an_object_whose_saving_is_not_on_record_does_not_pass_for_the_restores_own(journal, cluster, ns):
    damage(journal, lambda line: b"savedIn" in line)
    run = roll_back(cluster, ns)
    [undo_file] = journal.parent.glob("*.tar.gz")
    assert (left(cluster, ns), str(undo_file) in run.result("updated").message) == (["updated"], True)


def test_a_journal_whose_header_is_damaged_works_only_in_its_own_cluster(journal, cluster, old_cluster, ns):
    damage(journal, lambda line: b"formatVersion" in line)
    with pytest.raises(restow.RestowError, match=r"line 1 of .* is damaged"):
        roll_back(old_cluster, ns)
    run = roll_back(cluster, ns)
    assert (run.summary.exit_status, left(cluster, ns)) == (1, ["updated"])
    assert run.summary.warnings == [("journal-damaged", f"the journal is damaged at line 1 of {journal}")]


def test_no_digest_depends_on_the_value_of_a_secret():
    def holders(value):
        secret = o.secret(value=value)
        applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret)}
        yield o.secret(value=value, annotations=applied)
        yield o.widget("shop.example", spec={"resources": [secret]})
        yield o.config_map(data={"manifest": f"kind: Secret\nstringData:\n  pin: '{value}'\n"})

    assert [*map(fingerprint, holders("1234"))] == [*map(fingerprint, holders("9876"))]


def test_old_values_leave_the_disk_once_they_are_back(journal, cluster, ns):
    [info] = restow.journals()
    assert info.saved == tuple(journal.parent.glob("*.tar.gz")) != ()
    cluster.patch("configmaps", ns, "updated", {"data": {"colour": "red"}})
    assert (roll_back(cluster, ns).summary.exit_status, info.saved[0].exists()) == (1, True)
    assert (roll_back(cluster, ns, force=True).summary.exit_status, info.saved[0].exists()) == (0, False)
