import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import grpc
import pytest
from grpc import StatusCode

import restow
from restow import RestoreSpec, RestowError
from restow.service import ServiceError, handlers
from restow.v1 import restow_pb2 as pb
from restow.v1.restow_pb2_grpc import RestowServiceStub
from support import fake_plugin
from support.clusters import eventually
from support.services import put_backup, samples_of, serving, thing

SETTINGS = thing("ConfigMap", "settings", data={"a": "1"})


def refusal(call, *arguments, **keywords):
    with pytest.raises(ServiceError) as caught:
        call(*arguments, **keywords)
    return caught.value.code, str(caught.value)


def run(client, name, **how):
    client.start(RestoreSpec(name=name), **how)
    return client.wait(name)


def test_a_restore_gives_what_a_local_one_does_and_is_filed_in_the_store(client, cluster, store, ns):
    broken = thing("Service", "broken", spec={"ports": [{"port": -1}]})
    put_backup(store, "b", [SETTINGS, thing("Secret", "left-out"), broken], ns)
    spec = RestoreSpec(name="one", excluded_resources="secrets", namespace_mapping={ns: f"{ns}-new"})
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    cluster.create(thing("Namespace", f"{ns}-new"))
    local = restow.restore(store / "backups/b", spec, connection=connection, dry_run=True, diff=True)

    client.start(spec, backup="b", diff=True)
    summary = client.wait("one")

    assert sorted(summary.results, key=lambda r: r.ref) == sorted(local.results, key=lambda r: r.ref)
    assert summary.exit_status == 1
    assert client.get("one").state == pb.STATE_PARTIALLY_FAILED
    assert client.get("one").counts == {"created": 1, "excluded": 1, "failed": 1}
    assert cluster.get("configmaps", f"{ns}-new", "settings")["data"] == {"a": "1"}
    filed = json.loads(gzip.decompress((store / "restores/one/restore-one-results.gz").read_bytes()))
    assert len(filed["errors"]["namespaces"][f"{ns}-new"]) == 1
    for offset in range(5):
        assert list(client.watch("one", offset)) == summary.results[offset:]


def test_a_name_stands_for_one_request(client, store, ns):
    put_backup(store, "b", [SETTINGS], ns)
    spec = RestoreSpec(name="one", included_namespaces=ns)
    with ThreadPoolExecutor(8) as pool:
        started = list(pool.map(lambda _: client.start(spec, backup="b"), range(8)))
    client.wait("one")
    again = client.start(spec, backup="b", store="default", cluster="default")

    assert {restore.create_time.ToNanoseconds() for restore in started} == {again.create_time.ToNanoseconds()}
    assert again.counts == {"created": 1}
    assert refusal(client.start, RestoreSpec(name="one"), backup="b", dry_run=True) == (
        StatusCode.ALREADY_EXISTS,
        "there is a restore 'one' already, with another spec and dry_run",
    )


def test_a_preview_and_a_dry_run_leave_no_trace(client, cluster, store, ns):
    put_backup(store, "b", [SETTINGS], ns)
    previewed = client.start(RestoreSpec(name="one"), backup="b", preview_only=True)
    assert previewed.summary.preview.selected == 1
    assert list(client.restores()) == []

    assert run(client, "one", backup="b", dry_run=True).counts == {"created": 1}
    assert cluster.get("namespaces", "", ns) is None
    assert not (store / "restores").exists()


def test_a_schedule_resolves_to_its_newest_completed_backup(client, store, ns):
    for day, phase in enumerate(("Completed", "Completed", "PartiallyFailed"), 1):
        put_backup(store, f"b{day}", [SETTINGS], ns, schedule="nightly", day=day, phase=phase)
    spec = RestoreSpec(name="two")

    assert [code for code, _ in run(client, "one", schedule="nightly").warnings] == ["newer-backups-failed"]
    assert client.get("one").backup == "b2"
    stale = refusal(client.start, spec, schedule="nightly", max_age=timedelta(hours=1))
    assert stale[0] == StatusCode.FAILED_PRECONDITION and "stale" in stale[1]
    assert refusal(client.start, spec, schedule="nightly", backup="b1")[0] == StatusCode.FAILED_PRECONDITION
    assert client.start(spec, schedule="nightly", allow_partially_failed=True).backup == "b3"
    assert (client.wait("one").exit_status, client.wait("two").exit_status) == (1, 0)
    client.start(RestoreSpec(name="three", allow="newer-backups-failed"), schedule="nightly")
    assert client.wait("three").exit_status == 0


def test_bad_requests_are_refused_with_their_cause(tmp_path, cluster, store, ns):
    put_backup(store, "b", [SETTINGS], ns)
    (tmp_path / "rules.yaml").write_text("version: v1")
    invalid, missing = StatusCode.INVALID_ARGUMENT, StatusCode.NOT_FOUND
    cases = [
        ({"name": ""}, invalid, "a name"),
        ({"name": "../up"}, invalid, "not the name"),
        ({"backup": ""}, invalid, "a backup or a schedule"),
        ({"backup": str(store / "backups/b")}, invalid, "not the name"),
        ({"backup": "c"}, missing, "no backup 'c'"),
        ({"backup": "", "schedule": "weekly"}, missing, "weekly"),
        ({"store": str(store)}, missing, "it has default"),
        ({"cluster": str(cluster.kubeconfig)}, missing, "it has default"),
        ({"spec": "{includeNamespaces: a}"}, invalid, "did you mean 'includedNamespaces'"),
        ({"spec": "{"}, invalid, "not valid YAML or JSON"),
        ({"spec": r'{uid: "\ud800"}'}, invalid, "invalid Unicode character"),
        ({"owner": "o" * 1_001}, invalid, "the owner may have"),
        ({"spec": "[]"}, invalid, "one map"),
        ({"spec": "{name: other}"}, invalid, "its spec 'other'"),
        ({"spec": json.dumps({"rules": [str(tmp_path / "rules.yaml")]})}, invalid, "rules[0]"),
        ({"spec": "{rules: [{source: mine, text: 'version: v2'}]}"}, invalid, "mine: version"),
        ({"spec": json.dumps({"é" * 20_000: 1})}, invalid, "unknown key"),
    ]
    with (
        serving(tmp_path, cluster) as (service, client),
        grpc.insecure_channel(str(service.address)) as channel,
    ):
        for fields, code, words in cases:
            with pytest.raises(grpc.RpcError) as caught:
                RestowServiceStub(channel).StartRestore(
                    pb.StartRestoreRequest(**{"name": "r", "backup": "b"} | fields)
                )
            assert (caught.value.code(), words in caught.value.details()) == (code, True), caught.value
        for call in (client.get, client.cancel, client.delete, client.wait):
            assert refusal(call, "r") == (missing, "there is no restore 'r'")


def test_one_that_cannot_start_fails_as_a_local_one_does(client, store, ns):
    put_backup(store, "b", [SETTINGS], ns)
    (store / "backups/b/b.tar.gz").write_text("<html>")
    with pytest.raises(RestowError, match="is not a Velero backup"):
        run(client, "one", backup="b")
    assert client.get("one").state == pb.STATE_FAILED


def test_callers_choose_among_several_stores(tmp_path, cluster, ns):
    for name in "ab":
        put_backup(tmp_path / name, "b", [thing("ConfigMap", name)], ns)
    (tmp_path / "b").chmod(0o500)
    with serving(tmp_path, cluster, stores={name: str(tmp_path / name) for name in "ab"}) as (_, client):
        assert refusal(run, client, "one", backup="b")[1] == "name a store of the service: a, b"
        summary = run(client, "one", backup="b", store="b")
        assert [result.name for result in summary.results] == ["b"]
        assert "read-only" in summary.remarks[-1]
        assert not (tmp_path / "b/restores").exists()
        client.delete("one")


def test_restores_beyond_the_limit_wait_and_any_can_be_cancelled(tmp_path, cluster, store, ns, obstacle):
    put_backup(store, "b", [SETTINGS], ns)
    with serving(tmp_path, cluster, max_restores=1) as (_, client):
        for name, backup in (("running", "held"), ("dropped", "b"), ("next", "b")):
            client.start(RestoreSpec(name=name), backup=backup)
        obstacle.reached(client, "running")
        assert [r.state for r in client.restores()] == [pb.STATE_QUEUED, pb.STATE_QUEUED, pb.STATE_RUNNING]
        assert refusal(client.delete, "running")[0] == StatusCode.FAILED_PRECONDITION

        client.cancel("dropped")
        client.cancel("running")

        assert (client.wait("dropped").exit_status, client.wait("dropped").results) == (130, [])
        cancelled = client.wait("running")
        assert sorted(result.name for result in cancelled.results) == obstacle.names
        assert {result.reason for result in cancelled.results if result.outcome == "failed"} == {
            "interrupted"
        }
        assert client.wait("next").counts == {"created": 1}
        client.cancel("next")
        assert (client.get("next").state, client.get("next").cancel_requested) == (pb.STATE_COMPLETED, False)


def test_old_restores_are_forgotten_and_a_deleted_one_frees_its_name(
    tmp_path, cluster, store, ns, monkeypatch
):
    monkeypatch.setattr(handlers, "PAGE", 2)
    put_backup(store, "b", [SETTINGS], ns)
    with serving(tmp_path, cluster, keep=3) as (_, client):
        for name in "abcd":
            run(client, name, backup="b")
        eventually(lambda: [restore.name for restore in client.restores()] == ["d", "c", "b"])

        client.delete("a", store="default")
        client.delete("b")

        assert sorted(path.name for path in (store / "restores").iterdir()) == ["c", "d"]
        assert run(client, "b", backup="b", dry_run=True).counts == {"unchanged": 1}


def test_watchers_hold_up_neither_restores_nor_other_calls(tmp_path, cluster, store, ns, obstacle):
    many = [thing("ConfigMap", f"{number}-{'x' * 240}") for number in range(2_000)]
    put_backup(store, "big", [*many, thing("Secret", "s")], ns)
    with serving(tmp_path, cluster, max_streams=40) as (service, client):
        small_window = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]
        with grpc.insecure_channel(str(service.address), small_window) as channel:
            watch = RestowServiceStub(channel).WatchRestore
            client.start(RestoreSpec(name="held"), backup="held")
            client.start(RestoreSpec(name="big", included_resources="secrets"), backup="big")
            stalled = [watch(pb.WatchRestoreRequest(name=name)) for name in ["big"] + ["held"] * 39]
            assert all(next(call).restore.name for call in stalled)

            with pytest.raises(grpc.RpcError) as caught:
                next(watch(pb.WatchRestoreRequest(name="held")))
            assert caught.value.code() == StatusCode.RESOURCE_EXHAUSTED
            eventually(lambda: client.get("big").state == pb.STATE_COMPLETED)
            assert client.transform(SETTINGS)[0].outcome == "written"
        assert len(client.wait("big").results) == 2_001


def test_a_deadline_ends_the_watch_and_not_the_restore(tmp_path, cluster, obstacle):
    with (
        serving(tmp_path, cluster) as (service, client),
        grpc.insecure_channel(str(service.address)) as channel,
    ):
        client.start(RestoreSpec(name="one"), backup="held")
        with pytest.raises(grpc.RpcError) as caught:
            list(RestowServiceStub(channel).WatchRestore(pb.WatchRestoreRequest(name="one"), timeout=0.1))
        assert caught.value.code() == StatusCode.DEADLINE_EXCEEDED
        obstacle.clear()
        assert client.wait("one").exit_status == 0


def test_metrics_count_items_and_know_each_schedule_from_the_start(tmp_path, cluster, store, ns):
    put_backup(store, "b1", [SETTINGS], ns, schedule="nightly", day=1)
    put_backup(store, "b2", [SETTINGS], ns, schedule="nightly", day=2, phase="Failed")
    with serving(tmp_path, cluster, metrics="0") as (service, client):
        samples = partial(samples_of, service)
        assert service.metrics_address.host == "127.0.0.1"
        last = 'restow_backup_last_successful_timestamp_seconds{schedule="nightly",store="default"}'
        assert eventually(lambda: samples().get(last)) == datetime(2025, 1, 1, tzinfo=UTC).timestamp()
        run(client, "one", backup="b1")
        eventually(lambda: samples()["restow_restore_duration_seconds_count"] == 1)
        assert samples()['restow_items_total{outcome="created"}'] == 1
        assert samples()['restow_restores_total{state="completed"}'] == 1
        assert samples()['restow_calls_total{code="OK",method="StartRestore"}'] == 1


def test_the_services_plugins_run_and_are_told_the_restores_uid(tmp_path, cluster, store, ns):
    plugin = fake_plugin.install(tmp_path / "plugins", [("RestoreItemActionV2", "example.io/fake")])
    put_backup(store, "b", [SETTINGS], ns)
    with serving(tmp_path, cluster, plugin_dir=tmp_path / "plugins") as (_, client):
        client.start(RestoreSpec(name="one", uid="the-uid"), backup="b")
        assert client.wait("one").exit_status == 0
        assert "example.io/fake" in [action.name for action in client.actions()]
    assert [call["restore"]["metadata"]["uid"] for call in plugin.calls("Execute")] == ["the-uid"]


def test_a_drain_suspends_a_restore_where_a_caller_cancels_it(tmp_path, cluster, store, ns, monkeypatch):
    def wait(backup, spec, options, **_):
        running.append(spec.name)
        options.cancel.wait()
        suspended[spec.name] = options.suspend.is_set()
        raise RestowError("stopped")

    running, suspended = [], {}
    monkeypatch.setattr("restow.service.runner.prepare_restore", wait)
    put_backup(store, "b", [SETTINGS], ns)
    with serving(tmp_path, cluster) as (_, client):
        for name in ("cancelled", "drained"):
            client.start(RestoreSpec(name=name), backup="b")
        eventually(lambda: len(running) == 2)
        client.cancel("cancelled")
        client.wait("cancelled")
    assert suspended == {"cancelled": False, "drained": True}
