"""A colleague on another machine lists, finishes and rolls back a restore, from the journal's copy."""

import base64
import json
import os
import subprocess
import zlib
from contextlib import closing
from datetime import timedelta
from functools import partial
from threading import Event

import pytest

import restow
from restow.backup.layout import pack_item
from restow.kube.client import Client
from restow.kube.reader import Reader
from restow.model.objects import Ref
from restow.targets.cluster.sharing import lock, storage
from restow.targets.cluster.undo import whole_file
from support import objects as o
from support.clusters import eventually
from support.proxy import faulty
from support.rollbacks import contents, copies_of, let_locks_expire, locks_in, next_machine, roll_back
from support.runs import COMMAND, Run, command, run_restore

OLD = "the-live-password"
MAPS = [o.config_map(f"map-{number}") for number in range(12)]


@pytest.fixture(autouse=True)
def move(monkeypatch, tmp_path, private_environment):
    next_machine(monkeypatch, tmp_path)
    return partial(next_machine, monkeypatch, tmp_path)


@pytest.fixture
def overwriting(cluster, ns, restored):
    """Runs a restore that overwrites a Secret and creates ConfigMaps. Gives the namespace as it was."""
    cluster.create(o.secret(value=OLD), ns)
    before = contents(cluster, ns)
    assert restored([o.secret(), *MAPS], name=ns, existing_resource_policy="update").summary.exit_status == 0
    return before


def connect(cluster, user=None):
    return restow.Connection(kubeconfig=cluster.kubeconfig, as_user=user)


def listed(cluster, name, user=None, **keywords):
    found = restow.journals(connection=connect(cluster, user), **keywords)
    return [(each.created, each.changed, each.shared_in) for each in found if each.name == name]


def tenant(cluster, ns):
    """Returns a user with every right in one namespace, and none elsewhere."""
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    cluster.create(o.obj(f"{o.RBAC}/v1", "Role", "all", rules=rules), ns)
    binding = o.binding(
        "all", {"kind": "User", "name": ns, "apiGroup": o.RBAC}, kind="RoleBinding", role="all"
    )
    binding["roleRef"]["kind"] = "Role"
    cluster.create(binding, ns)
    asked = {"user": ns, "resourceAttributes": {"namespace": ns, "verb": "get", "resource": "secrets"}}
    review = "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": asked}
    eventually(lambda: cluster.call(*review)[1]["status"]["allowed"])
    return ns


def restore_as(user, cluster, backup, **spec):
    return Run(restow.restore(backup, restow.RestoreSpec(**spec), connection=connect(cluster, user)))


def test_a_colleague_lists_it_and_takes_it_back_and_nothing_stays(overwriting, cluster, ns, move):
    folder = move()
    assert listed(cluster, ns) == [(12, 1, "kube-system")]
    assert roll_back(cluster, ns, dry_run=True).outcome("login") == "updated"
    assert not folder.exists()
    assert roll_back(cluster, ns).summary.exit_status == 0
    assert (contents(cluster, ns), copies_of(cluster, ns), locks_in(cluster)) == (overwriting, [], [])
    assert (listed(cluster, ns), roll_back(cluster, ns).results) == ([], [])


def test_the_files_of_a_shared_journal_are_private_on_both_machines(overwriting, cluster, ns, move, tmp_path):
    modes = set()

    def look(result):
        files = (
            path for suffix in (".journal", ".shared", ".gz") for path in tmp_path.glob(f"tmp*/**/*{suffix}")
        )
        modes.update((path.suffix, path.stat().st_mode & 0o777) for path in files)

    move()
    roll_back(cluster, ns, on_result=look)
    assert modes == {(".journal", 0o600), (".shared", 0o600), (".gz", 0o600)}


def test_a_saved_secret_needs_the_secrets_of_its_own_namespace(overwriting, cluster, ns, move):
    [key], [part] = (
        [s for s in copies_of(cluster, ns) if s["metadata"]["namespace"] == n] for n in (ns, "kube-system")
    )
    frames, _ = storage.Stream("kube-system", "", [part]).read()
    readable = b"".join(frame.data if frame.key_in else zlib.decompress(frame.data) for frame in frames)
    assert b"map-7" in readable and base64.b64encode(OLD.encode()) not in readable
    [saved] = (frame for frame in frames if frame.key_in)
    assert base64.b64encode(OLD.encode()) in saved.content(base64.b64decode(key["data"]["key"]))
    with pytest.raises(ValueError, match="another key"):
        saved.content(bytes(32))

    cluster.call("DELETE", cluster.path("secrets", ns, key["metadata"]["name"]))
    move()
    with pytest.raises(restow.RestowError, match=f"secrets/{ns}/login is encrypted with a Secret in {ns}"):
        roll_back(cluster, ns)
    assert len(cluster.list("configmaps", ns)) == 12


def test_the_copy_is_neither_backed_up_nor_restored(overwriting, cluster, ns, transformed):
    copies = [{"apiVersion": "v1", "kind": "Secret", **each} for each in copies_of(cluster, ns)]
    assert {each["metadata"]["labels"]["velero.io/exclude-from-backup"] for each in copies} == {"true"}
    assert [each.reason for each in transformed(copies).results if each.resource == "secrets"] == [
        "source-cluster"
    ] * 2


def test_the_copy_expires_with_the_journal(overwriting, cluster, ns, move):
    move()
    prune = partial(restow.prune_journals, connection=connect(cluster))
    assert (prune(timedelta(days=1)), len(copies_of(cluster, ns))) == ([], 2)
    assert ns in [each.name for each in prune(timedelta(0))]
    assert (copies_of(cluster, ns), locks_in(cluster)) == ([], [])


@pytest.mark.slow
def test_a_partial_rollback_is_finished_by_the_next_shift(overwriting, cluster, ns, move):
    cluster.patch("configmaps", ns, "map-3", {"data": {"colour": "red"}})
    assert roll_back(cluster, ns).outcome("map-3") == "skipped: edited"
    move()
    assert listed(cluster, ns) == [(1, 0, "kube-system")]
    assert [each.name for each in roll_back(cluster, ns, force=True).results] == ["map-3"]
    assert (contents(cluster, ns), copies_of(cluster, ns)) == (overwriting, [])
    [mine] = (each for each in restow.journals() if each.name == ns)
    assert len(mine.saved) == 1  # The edited object, which no backup has.


@pytest.mark.slow
def test_a_key_does_not_keep_a_rollback_from_deleting_the_namespace(restored, cluster, ns, move):
    restored([o.secret()], name=ns)
    restored([o.secret(value="later")], name=ns, existing_resource_policy="update")
    assert ns in [each["metadata"]["namespace"] for each in copies_of(cluster, ns)]
    move()
    assert roll_back(cluster, ns, dry_run=True).outcome(ns) == "deleted"


@pytest.mark.slow
def test_a_recreated_namespace_gets_its_key_again(restored, managed_cluster, ns, move):
    old = managed_cluster.create(o.secret(value=OLD), ns)
    options = {
        "existing_resource_policy": "recreate",
        "allow": ["delete-namespaces"],
        "resource_timeout": 180,
    }
    run = restored([o.namespace(ns, labels={"from": "backup"})], into=managed_cluster, name=ns, **options)
    assert (run.outcome(ns), managed_cluster.get("secrets", ns, "login")) == ("updated: recreated", None)
    move()
    back = roll_back(managed_cluster, ns, resource_timeout=180)
    assert (back.summary.exit_status, copies_of(managed_cluster, ns)) == (0, []), back.results
    assert managed_cluster.get("secrets", ns, "login")["data"] == old["data"]


@pytest.mark.slow
def test_a_long_journal_takes_several_secrets(monkeypatch, request, cluster, ns, move):
    monkeypatch.setattr(storage, "PART", 900)
    before = request.getfixturevalue("overwriting")
    assert len(copies_of(cluster, ns)) > 3
    move()
    assert (roll_back(cluster, ns).summary.exit_status, contents(cluster, ns)) == (0, before)


@pytest.mark.parametrize("finish", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_after_a_kill_nothing_is_missed_though_the_copy_lags(cluster, ns, backup_of, tmp_path, move, finish):
    cluster.create(o.secret(value=OLD), ns)
    cluster.create(o.config_map("map-0", labels={"velero.io/restore-name": "another"}), ns)
    before, backup, has_written = (
        contents(cluster, ns),
        backup_of([o.secret(), *MAPS, o.service()], ns),
        Event(),
    )

    def die_at_the_service(exchange):
        is_a_batch = "/kube-system/secrets/" in exchange.path and b"create" in _text_in(exchange.body)
        if exchange.command == "POST" and "/services" in exchange.path:
            exchange.forward()
            has_written.set()
        elif is_a_batch and b'"update"' not in _text_in(exchange.body):
            exchange.answer(400, {"message": "this batch is lost"})
        else:
            exchange.pass_on()

    with faulty(cluster, tmp_path, die_at_the_service) as proxy:
        flags = "--name", ns, "--existing-resource-policy=update", "--yes", "--kubeconfig", proxy.kubeconfig
        with subprocess.Popen([*COMMAND, "restore", backup, *flags], stderr=subprocess.DEVNULL) as first:
            assert has_written.wait(60)
            first.kill()
    move()
    let_locks_expire(cluster)
    [seen] = (each for each in restow.journals(connection=connect(cluster)) if each.name == ns)
    assert (seen.created <= len(MAPS), seen.changed, seen.has_ended) == (True, 1, False)
    if finish:
        assert (
            run_restore(backup, cluster, name=ns, existing_resource_policy="update").summary.exit_status == 0
        )
        move()
    run = roll_back(cluster, ns)
    assert (run.summary.exit_status, run.outcome("web")) == (0, "deleted")
    assert (contents(cluster, ns), copies_of(cluster, ns), locks_in(cluster)) == (before, [], [])


def _text_in(patch):
    [piece] = json.loads(patch)["data"].values()
    frames, _ = storage.Stream("", "", [{"data": {"0": piece}}]).read()
    return b"".join(frame.content() for frame in frames if not frame.key_in)


def test_what_was_there_before_a_killed_run_stays_though_it_has_the_label(cluster, ns, restored, move):
    old = cluster.create(o.config_map("map-0", labels={"velero.io/restore-name": ns}), ns)
    trial = "POST", f"{cluster.path('configmaps', ns)}?dryRun=All", o.config_map("clock")
    eventually(
        lambda: (
            cluster.call(*trial)[1]["metadata"]["creationTimestamp"] > old["metadata"]["creationTimestamp"]
        )
    )
    restored(MAPS, name=ns)
    [part] = copies_of(cluster, ns)
    cluster.patch(
        "secrets", "kube-system", part["metadata"]["name"], {"data": dict.fromkeys({*part["data"]} - {"0"})}
    )
    move()
    assert roll_back(cluster, ns).summary.exit_status == 0
    assert [each["metadata"]["name"] for each in cluster.list("configmaps", ns)] == ["map-0"]


def test_only_one_at_a_time_works_on_a_restore(overwriting, cluster, ns, restored, move, monkeypatch):
    monkeypatch.setattr(lock, "_RENEWAL", 0.05)
    assert restored([o.workload()], name=ns, paused=True).summary.exit_status == 0
    attempts = (
        partial(roll_back, cluster, ns),
        partial(restored, MAPS, name=ns),
        partial(restow.resume, ns, namespaces=[ns], connection=connect(cluster)),
    )

    def while_the_first_is_at_the_prompt(preview):
        move()
        for attempt in attempts:
            with pytest.raises(
                restow.RestowError, match=f"the restore {ns}, or a rollback of it, is still running: "
            ):
                attempt()
        assert ns not in [
            each.name for each in restow.prune_journals(timedelta(0), connection=connect(cluster))
        ]
        return True

    assert roll_back(cluster, ns, confirm=while_the_first_is_at_the_prompt).summary.exit_status == 0
    assert contents(cluster, ns) == overwriting


def test_a_run_that_was_taken_over_stops(cluster, ns, monkeypatch):
    monkeypatch.setattr(lock, "_RENEWAL", 0.05)
    cluster.create(o.config_map(), ns)
    with closing(Client(connect(cluster))) as client:
        with closing(held := lock.RestoreLock(client, ns, "nightly", cancel := Event())):
            [name] = locks_in(cluster, ns)
            cluster.patch(
                "leases.coordination.k8s.io", ns, name, {"spec": {"holderIdentity": "ann@laptop/1"}}
            )
            assert cancel.wait(60)
            with pytest.raises(Exception, match="someone else has taken this restore over"):
                held.check()
        assert locks_in(cluster, ns) == [name]


def test_with_rights_in_one_namespace_the_copy_is_there(cluster, ns, backup_of, move):
    user = tenant(cluster, ns)
    cluster.create(o.secret(value=OLD), ns)
    before, backup = contents(cluster, ns), backup_of([o.secret(), *MAPS], ns)
    run = restore_as(user, cluster, backup, name=ns, existing_resource_policy="update")
    assert (run.outcome("login"), any("Only this machine" in each for each in run.summary.remarks)) == (
        "updated",
        False,
    )
    move()
    assert listed(cluster, ns, user, namespace=ns) == listed(cluster, ns) == [(12, 1, ns)]
    assert (
        restow.rollback(ns, connection=connect(cluster, user), namespace=ns, resource_timeout=0).exit_status
        == 0
    )
    assert (contents(cluster, ns), locks_in(cluster, ns)) == (before, [])


def test_a_journal_in_a_namespace_speaks_only_for_that_namespace(cluster, ns, caplog):
    theirs = cluster.create(o.config_map(labels={"velero.io/restore-name": ns}), f"{ns}-other")
    cluster.create(o.config_map(), ns)
    header = {"formatVersion": 2, "restore": ns, "backup": "", "cluster": "", "server": "s", "context": ""}
    entries = {
        f"is outside {ns}": {"op": "create", "ref": ["configmaps", f"{ns}-other", "settings"]},
        f"{ns}-other is outside": {"op": "create", "ref": ["namespaces", ns, f"{ns}-other"]},
        "grants rights": {
            "op": "update",
            "ref": [f"rolebindings.{o.RBAC}", ns, "x"],
            "savedIn": "a-12345678.tar.gz",
        },
    }
    with closing(Client(connect(cluster))) as client:
        for entry in entries.values():
            lines = header | {"started": "2026-01-01T00:00:00+00:00"}, entry
            stream = storage.StreamWriter(client, ns, ns)
            stream.unsent = storage.Frame.of(
                "a-12345678.journal", "".join(f"{json.dumps(each)}\n" for each in lines).encode()
            ).packed()
            stream.send()
        assert len(storage.find_streams(Reader(client), [ns], ns)) == 3
    with pytest.raises(restow.RestowError, match="no journal of a restore called"):
        roll_back(cluster, ns, force=True)
    assert all(why in caplog.text for why in entries)
    assert cluster.get("configmaps", f"{ns}-other", "settings") == theirs
    cluster.call("DELETE", cluster.path("secrets", ns))


@pytest.mark.parametrize("suffix", ["tar.gz", "files", "json"])
def test_a_journal_in_a_namespace_cannot_pass_one_kind_off_as_another(cluster, ns, suffix):
    cluster.create(o.config_map(), ns)
    ref, file, key = Ref("configmaps", ns, ns), f"a-12345678.{suffix}", bytes(32)
    role = o.obj(f"{o.RBAC}/v1", "ClusterRole", ns, namespace=ns)
    role["metadata"]["uid"] = "old"
    saved = pack_item(ref, role) if suffix == "tar.gz" else whole_file(ns, pack_item(ref, role))
    header = {"formatVersion": 2, "restore": ns, "backup": "", "cluster": "", "server": "s", "context": ""}
    lines = header | {"started": "2026-01-01T00:00:00+00:00"}, {"op": "delete", "ref": ref, "savedIn": file}
    journal = "".join(f"{json.dumps(each)}\n" for each in lines).encode()
    with closing(Client(connect(cluster))) as client:
        stream = storage.StreamWriter(client, ns, ns)
        stream.put_key(ns, key)
        frames = storage.Frame.of("a-12345678.journal", journal), storage.Frame.of(file, saved, ns, key)
        stream.unsent = b"".join(frame.packed() for frame in frames)
        stream.send()
        try:
            with pytest.raises(restow.RestowError, match=r"another object in the place|no journal of"):
                roll_back(cluster, ns)
        finally:
            stream.delete()
    assert cluster.get(f"clusterroles.{o.RBAC}", "", ns) is None


def test_a_copy_with_a_bad_time_does_not_break_the_list(cluster, ns):
    cluster.create(o.config_map(), ns)
    header = {"formatVersion": 2, "restore": ns, "backup": "", "cluster": "", "server": "s", "context": ""}
    line = f"{json.dumps(header | {'started': '1799999999'})}\n".encode()
    with closing(Client(connect(cluster))) as client:
        stream = storage.StreamWriter(client, ns, ns)
        stream.unsent = storage.Frame.of("a-12345678.journal", line).packed()
        stream.send()
        try:
            assert listed(cluster, ns) == []
        finally:
            stream.delete()


def test_a_copy_that_was_cut_off_takes_no_recreated_object_for_a_new_one(
    cluster, ns, restored, tmp_path, move
):
    def only_the_first_batch(exchange):
        if "/kube-system/secrets/" in exchange.path and exchange.command in ("PATCH", "DELETE"):
            return exchange.answer(403, {"message": "denied by a policy"})
        return exchange.pass_on()

    cluster.create(o.service(), ns)
    objects = [o.config_map(), o.service(spec={"clusterIP": "None"})]
    with faulty(cluster, tmp_path, only_the_first_batch) as proxy:
        run = restored(objects, into=proxy, name=ns, existing_resource_policy="recreate")
    assert run.outcome("web") == "updated: recreated"
    move()
    assert roll_back(cluster, ns).outcome("web") == "failed: not-in-journal"
    assert cluster.get("services", ns, "web")


def without_lists_at(path, cluster, tmp_path):
    """A server fails a whole list if it cannot decrypt one of its Secrets."""

    def handle(exchange):
        if exchange.command == "GET" and exchange.path.startswith(f"{path}?"):
            return exchange.answer(500, {"message": "unable to transform key"})
        return exchange.pass_on()

    return faulty(cluster, tmp_path, handle)


def test_a_restore_goes_on_though_secrets_cannot_be_listed(cluster, ns, restored, tmp_path):
    with without_lists_at(cluster.path("secrets", ns), cluster, tmp_path) as proxy:
        run = restored([o.config_map()], into=proxy, name=ns)
    assert run.outcome("settings") == "created"
    assert any(each.startswith("Only this machine has the journal") for each in run.summary.remarks)


def test_ones_own_rollback_needs_no_list_of_all_secrets(overwriting, cluster, ns, tmp_path):
    with without_lists_at("/api/v1/secrets", cluster, tmp_path) as proxy:
        assert roll_back(proxy, ns).summary.exit_status == 0
    assert (contents(cluster, ns), copies_of(cluster, ns)) == (overwriting, [])


@pytest.mark.parametrize("obstacle", ["quota", "two namespaces"])
def test_if_it_cannot_be_shared_the_run_says_so_and_goes_on(cluster, ns, backup_of, obstacle):
    user, objects = tenant(cluster, ns), [o.secret()]
    if obstacle == "quota":
        quota = cluster.create(o.obj("v1", "ResourceQuota", "few", spec={"hard": {"secrets": "1"}}), ns)
        quota["status"] = {"hard": {"secrets": "1"}, "used": {"secrets": "0"}}
        cluster.call("PUT", f"{cluster.path('resourcequotas', ns, 'few')}/status", quota)
    else:
        objects.append(o.config_map(namespace=f"{ns}-other"))
    run = restore_as(user, cluster, backup_of(objects, ns), name=ns)
    [remark] = (
        each for each in run.summary.remarks if each.startswith("Only this machine has the journal: ")
    )
    assert (run.outcome("login"), "\n" in remark, copies_of(cluster, ns)) == ("created", False, [])
    assert restow.rollback(ns, connection=connect(cluster, user), resource_timeout=0).exit_status == 0
    assert cluster.list("secrets", ns) == []


@pytest.mark.parametrize("keywords", [{"dry_run": True}, {"share_journal": False}])
@pytest.mark.slow
def test_a_dry_run_and_a_run_that_is_told_not_to_share_nothing(cluster, ns, backup_of, tmp_path, keywords):
    paths = []
    with faulty(cluster, tmp_path, lambda each: (paths.append(each.path), each.pass_on())) as proxy:
        restow.restore(backup_of(MAPS[:1], ns), connection=connect(proxy), **keywords)
    assert [path for path in paths if "/leases" in path or "/secrets" in path or "/restores" in path] == []


def test_creations_do_not_wait_for_the_copy(cluster, ns, restored, monkeypatch):
    monkeypatch.setattr("restow.targets.cluster.sharing.writer.INTERVAL", 600)
    restored([*MAPS, o.secret(), o.account(), o.service()], name=ns)
    assert [len(each["data"]) for each in copies_of(cluster, ns)] == [2]  # The plan, and the rest at the end.


@pytest.mark.slow
def test_the_list_says_when_it_could_not_ask_the_cluster(overwriting, cluster, ns):
    alone = command("rollback")
    assert (ns in alone.stdout, "this machine's journals alone" in alone.stderr) == (True, True)
    shared = command("rollback", env=os.environ | {"KUBECONFIG": str(cluster.kubeconfig)})
    assert ("kube-system" in shared.stdout, shared.stderr) == (True, "")
