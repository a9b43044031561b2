"""`--run-as jobs` on a real API server. The tests play the Job controller and the kubelet."""

import gzip

import pytest

import restow
from restow.controller.job_template import LABEL, SUSPENDED
from support.clusters import eventually
from support.jobs import NOW
from support.runs import invoke
from support.services import Daemon, put_backup
from support.stores import SETTINGS

pytestmark = pytest.mark.slow


def test_a_job_runs_the_restore_and_leaves_its_results_and_its_pvc(
    as_jobs, jobs, velero, service, cluster, store, ns
):
    put_backup(store, "b", [SETTINGS], ns)
    cluster.create(SETTINGS | {"data": {"a": "live"}}, ns)
    with as_jobs():
        velero.restore("one", backupName="b", existingResourcePolicy="update")
        jobs.run("one")
        assert velero.status("one")["phase"] == "Completed"
        assert cluster.get("configmaps", ns, "settings")["data"] == SETTINGS["data"]
        assert list(service.restores()) == []
        eventually(lambda: not jobs.names())
        assert jobs.claims().keys() == {"one"}

        assert len(list(store.glob("restores/one/*"))) == 5
        log = gzip.decompress((store / "restores/one/restore-one-logs.gz").read_bytes()).decode()
        assert "1 updated" in log
        assert "/undo/" not in log  # No user can reach that path.
        assert f"To take it back: restow rollback-job one --namespace {velero.namespace}" in log
        velero.delete("one")
        eventually(lambda: not velero.get("one"))
        assert jobs.claims() == {}
        assert list(store.glob("restores/one/*")) == []


def test_the_oldest_start_first_up_to_the_limit_and_a_new_controller_goes_on(as_jobs, jobs, velero, cluster):
    with as_jobs(max_jobs=2):
        for name in "bcde":
            velero.restore(name, backupName="b")
            eventually(lambda name=name: name in jobs.names())
        first = jobs.started("b"), jobs.started("c")
        assert jobs.running().keys() == jobs.claims().keys() == {"b", "c"}
    # Times have whole seconds, so this is how `e` gets to be older than `d` without a wait.
    [e] = [
        job for job in cluster.list("jobs.batch", velero.namespace) if job["metadata"]["labels"][LABEL] == "e"
    ]
    older = {"metadata": {"annotations": {"restow.io/queued-since": NOW}}}
    cluster.patch("jobs.batch", velero.namespace, e["metadata"]["name"], older)
    jobs.end(first[0], "Failed")
    velero.restore("a", backupName="b")

    with as_jobs(max_jobs=2):
        jobs.started("e")
        assert velero.ended("b")["phase"] == "Failed"
        eventually(lambda: jobs.names() == list("abcde"))
    assert jobs.running().keys() == {"c", "e"}
    assert jobs.running()["c"]["metadata"]["uid"] == first[1]["metadata"]["uid"]
    assert [velero.status(name) for name in "acde"] == [{}] * 4


def test_the_next_pod_carries_on_where_a_deleted_one_stopped(as_jobs, jobs, velero, store, ns, obstacle):
    with as_jobs():
        velero.restore("one", backupName="held")
        with jobs.pod(jobs.started("one")) as exit_status:
            velero.half_way("one")
        assert (exit_status.result(), velero.status("one")["phase"]) == (SUSPENDED, "InProgress")
    obstacle.clear()
    with as_jobs():
        jobs.run("one")
    velero.assert_whole(store, ns)


def test_the_command_ends_right_after_sigterm_and_sigkill(as_jobs, jobs, velero, store, ns, obstacle):
    with as_jobs():
        velero.restore("one", backupName="held")
        job = jobs.started("one")["spec"]
        arguments = job["template"]["spec"]["containers"][0]["args"]
        with Daemon(*arguments):
            velero.half_way("one")
        with Daemon(*arguments) as pod:
            pod.logged("restore carries on")
            pod.process.terminate()
            assert [pod.process.wait()] == job["podFailurePolicy"]["rules"][1]["onExitCodes"]["values"]
        obstacle.clear()
        with Daemon(*arguments) as pod:
            assert pod.process.wait() == 0
    velero.assert_whole(store, ns)


def test_deleting_a_restore_cancels_it_in_its_job(as_jobs, jobs, velero, cluster, store, ns, obstacle):
    with as_jobs():
        uid = velero.restore("one", backupName="held")["metadata"]["uid"]
        with jobs.pod(job := jobs.started("one")) as exit_status:
            velero.half_way("one")
            velero.delete("one")
            assert exit_status.result(60) == 0
    assert not velero.get("one")
    assert list(store.glob("restores/one/*")) == []
    assert cluster.list("resourcequotas", ns) == []
    for garbage in (job, jobs.claims()["one"]):
        assert [owner["uid"] for owner in garbage["metadata"]["ownerReferences"]] == [uid]


def test_a_restore_whose_job_has_no_pod_yet_is_deleted_with_it(as_jobs, jobs, velero):
    with as_jobs(max_jobs=1):
        velero.restore("pending", backupName="b")
        jobs.started("pending")
        velero.restore("queued", backupName="b")
        eventually(lambda: "queued" in jobs.names())
        for name in ("queued", "pending"):
            velero.delete(name)
            eventually(lambda name=name: not velero.get(name))
    assert (jobs.names(), jobs.claims()) == ([], {})


def test_a_job_leaves_a_later_restore_of_the_same_name_alone(as_jobs, jobs, velero, cluster, ns, obstacle):
    with as_jobs():
        velero.restore("one", backupName="held")
        old = jobs.started("one")
    velero.patch("one", {"metadata": {"finalizers": None}})
    velero.delete("one")
    later = velero.restore("one", backupName="held")
    with jobs.pod(old) as exit_status:
        assert exit_status.result(60) == 0
    assert velero.get("one") == later
    assert cluster.list("secrets", ns) == []


def ended(**terminated):
    return [{"name": "service", "state": {"terminated": terminated}}]


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (
            {
                "containerStatuses": ended(
                    exitCode=137, reason="OOMKilled", message='g"}\n{"level": "info"}\n'
                )
            },
            "OOMKilled, exit code 137",
        ),
        (
            {"containerStatuses": ended(exitCode=2, message='{"level": "info"}\nError: no such store\n')},
            "Error, exit code 2: Error: no such store",
        ),
        ({"message": "Pod ephemeral storage is used up"}, "Pod ephemeral storage is used up"),
    ],
)
def test_a_job_that_fails_for_good_fails_the_restore_and_stays(as_jobs, jobs, velero, status, words):
    with as_jobs():
        velero.restore("one", backupName="b")
        jobs.add_pod(job := jobs.started("one"), phase="Failed", **status)
        jobs.end(job, "Failed", "too many tries")
        status = velero.ended("one")
        assert status.pop("completionTimestamp")
        reason = f"the Job {job['metadata']['name']} failed: too many tries; its last Pod, pod: {words}"
        assert status == {"phase": "Failed", "failureReason": reason}
        assert jobs.names() == ["one"]
        velero.delete("one")
        eventually(lambda: not velero.get("one"))
    assert (jobs.names(), jobs.claims()) == ([], {})


def test_a_job_that_completes_without_a_word_is_not_made_again(as_jobs, jobs, velero):
    with as_jobs():
        velero.restore("one", backupName="b")
        jobs.end(jobs.started("one"))
        assert "completed without reporting" in velero.ended("one")["failureReason"]
        eventually(lambda: not jobs.names())


def test_a_deleted_job_is_made_again_only_if_the_restore_has_not_begun(as_jobs, jobs, velero):
    with as_jobs():
        velero.restore("one", backupName="b")
        jobs.delete(jobs.started("one"))
        jobs.add_pod(second := jobs.started("one"), phase="Running")
        velero.patch("one", {"status": {"phase": "InProgress"}})
        jobs.delete(second)
        velero.restore("two", backupName="b")
        jobs.started("two")
        assert velero.status("one")["phase"] == "InProgress"  # Its Pod may yet finish it.
        jobs.set_pod(phase="Failed")
        assert "its Job was deleted" in velero.ended("one")["failureReason"]
    assert (jobs.names(), jobs.claims().keys()) == (["two"], {"one", "two"})


def test_a_bad_spec_gets_no_job_and_a_missing_backup_is_told_by_the_job(as_jobs, jobs, velero):
    with as_jobs():
        velero.restore("bad", backupName="b", futureField=1)
        assert velero.ended("bad")["phase"] == "FailedValidation"
        assert jobs.names() == []
        velero.restore("one", backupName="absent")
        jobs.run("one")
        eventually(lambda: not jobs.claims())  # There is nothing to roll back.
    assert "has no backup 'absent'" in velero.status("one")["validationErrors"][0]


def test_a_restore_that_began_in_the_service_ends_there(
    as_jobs, jobs, controlling, service, velero, store, ns, obstacle
):
    with controlling(service.address):
        velero.restore("one", backupName="held")
        velero.half_way("one")
    with as_jobs():
        obstacle.clear()
        velero.assert_whole(store, ns)
    assert jobs.names() == []


def test_the_pod_is_the_services_with_the_settings_of_its_backup(as_jobs, jobs, velero, cluster):
    pools = [{"nodeSelector": {"matchLabels": {"pool": pool}}} for pool in "ab"]
    everyone = {"loadAffinity": pools, "podResources": {"cpuRequest": "1"}, "podLabels": {"team": "dr"}}
    nightly = {"podResources": {"memoryLimit": "4Gi", "cpuLimit": "0"}, "priorityClassName": "low"}
    jobs.configure(**{"global": everyone}, nightly=nightly, b={"priorityClassName": "high"})
    velero.create("Backup", "b", {}, {"labels": {"velero.io/schedule-name": "nightly"}})
    long = "a" * 39 + "." + "b" * 200
    with as_jobs(config_map="jobs"):
        velero.restore("one", backupName="b")
        velero.restore(long, backupName="other")
        eventually(lambda: len(jobs.running()) == 2)
    running = jobs.running()
    job, [other] = running.pop("one"), running.values()
    template, other = job["spec"]["template"], other["spec"]["template"]["spec"]
    pod, [container] = template["spec"], template["spec"]["containers"]
    served = cluster.get("deployments.apps", velero.namespace, "restow")["spec"]["template"]["spec"]

    assert (pod["priorityClassName"], container["resources"]) == ("high", {"limits": {"memory": "4Gi"}})
    assert other["containers"][0]["resources"] == {"requests": {"cpu": "1"}}
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": [pool]}]} for pool in "ab"]
    assert list(pod["affinity"]["nodeAffinity"].values()) == [{"nodeSelectorTerms": terms}]
    assert {"team", "azure.workload.identity/use"} <= template["metadata"]["labels"].keys()
    assert "app.kubernetes.io/name" not in template["metadata"]["labels"]
    for key in ("serviceAccountName", "securityContext", "nodeSelector"):
        assert pod[key] == served[key]
    for key in ("image", "env", "volumeMounts", "securityContext"):
        assert container[key] == served["containers"][0][key]
    claim = jobs.claims()["one"]
    assert pod["volumes"][-1]["persistentVolumeClaim"] == {"claimName": claim["metadata"]["name"]}
    assert claim["spec"]["storageClassName"] == "fast"
    assert job["spec"]["podReplacementPolicy"] == "Failed"


def test_bad_settings_stop_the_controller_from_starting_and_say_why(as_jobs, jobs, velero, cluster):
    def refusal(**options):
        with pytest.raises(restow.RestowError) as caught, as_jobs(**options):
            pass
        return str(caught.value)

    assert f"the Deployment {velero.namespace}/absent" in refusal(deployment="absent")
    assert f"the ConfigMap {velero.namespace}/jobs" in refusal(config_map="jobs")
    for words, value in {
        "key b.podResources: there is no field 'cpuLimits'": {"podResources": {"cpuLimits": "1"}},
        "cpuRequest 2 is above cpuLimit 1": {"podResources": {"cpuRequest": "2", "cpuLimit": "1"}},
        "storageClass means nothing": {"loadAffinity": [{"storageClass": "fast"}]},
        "must be a JSON object": [],
    }.items():
        jobs.configure(b=value)
        assert words in refusal(config_map="jobs")
    for words, pod in {
        "has no PVC as its volume 'state'": {
            "volumes": [{"name": name, "emptyDir": {}} for name in ("socket", "spool", "state")]
        },
        "has no container 'service'": {"containers": [{"name": "other", "image": "restow"}]},
    }.items():
        cluster.patch("deployments.apps", velero.namespace, "restow", {"spec": {"template": {"spec": pod}}})
        assert words in refusal()


def test_a_restore_waits_while_the_settings_are_bad(as_jobs, jobs, velero, caplog):
    jobs.configure()
    with as_jobs(config_map="jobs"):
        jobs.configure(b={"podResource": {}})
        velero.restore("one", backupName="b")
        eventually(lambda: any("'podResource'" in getattr(each, "error", "") for each in caplog.records))
        assert (jobs.names(), velero.status("one")) == ([], {})
        jobs.configure()
        jobs.started("one")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("controller --server=127.0.0.1:1 --max-jobs=2", "need --run-as jobs"),
        ("serve --job-for=velero/one", "takes NAMESPACE/NAME/UID"),
        ("serve --job-rollback=one", "takes a RollbackRequest"),
    ],
)
def test_flags_that_make_no_sense_are_refused(line, words):
    done = invoke(*line.split())
    assert done.returncode == 2
    assert words in done.stderr
