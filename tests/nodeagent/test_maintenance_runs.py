"""`restow maintenance run` against a real API server and Job controller. The tests play the kubelet."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeagent.samples import (
    RESOURCES,
    config_map,
    entry,
    install,
    location,
    pod,
    repository,
    server,
    set_status,
    started_with_veleros_kinds,
    thing,
)
from support.clusters import eventually

pytestmark = pytest.mark.e2e  # There, each status is checked against Velero's CRD.

JOBS, REPOSITORIES = "jobs.batch", "backuprepositories.velero.io"


@pytest.fixture(scope="module")
def cluster():
    yield from started_with_veleros_kinds(controllers=True)


class Velero:
    """An installation in a namespace of its own, without a running server."""

    def __init__(self, cluster, namespace, cli):
        self.cluster, self.ns, self._cli = cluster, namespace, cli
        self.kubeconfig = cluster.kubeconfig

    def install(self, *repositories, version="v1.18.1", **settings):
        own = server(version=version, serviceAccountName="velero"), thing("v1", "ServiceAccount", "velero")
        locations = location(), location("archive", accessMode="ReadOnly")
        upkeep = config_map("upkeep", {"global": settings})
        install(self.cluster, self.ns, *own, *locations, upkeep, *(repositories or [repository()]))

    def maintenance(self, *arguments):
        where = (f"--kubeconfig={self.kubeconfig}", f"--velero-namespace={self.ns}")
        return self._cli("maintenance", *arguments, *where, "-ojson")

    def run(self, *arguments, meanwhile):
        """Calls `meanwhile` with the name of the Job that the command starts."""
        earlier = set(self.jobs())
        with ThreadPoolExecutor(1) as pool:
            helper = pool.submit(lambda: meanwhile(*eventually(lambda: set(self.jobs()) - earlier)))
            said = self.maintenance("run", "--timeout=2m", *arguments)
            helper.result()
        return said

    def start_job(self, name="shop-repo"):
        return self.cluster.create(self.maintenance("render", name).json, self.ns)["metadata"]["name"]

    def jobs(self):
        return [job["metadata"]["name"] for job in self.cluster.list(JOBS, self.ns)]

    def pod_of(self, job):
        pods = eventually(
            lambda: [
                p for p in self.cluster.list("pods", self.ns) if p["metadata"]["labels"]["job-name"] == job
            ]
        )
        return pods[0]["metadata"]["name"]

    def end(self, job, **how):
        ending = {"name": "velero-repo-maintenance-container", "state": {"terminated": {"exitCode": 0} | how}}
        phase = "Failed" if how else "Succeeded"
        set_status(self.cluster, "pods", self.ns, self.pod_of(job), phase=phase, containerStatuses=[ending])

    def wait_for(self, *jobs):
        eventually(
            lambda: all(self.cluster.get(JOBS, self.ns, job)["status"].get("completionTime") for job in jobs)
        )

    def delete(self, job, policy="Background"):
        path = self.cluster.path(JOBS, self.ns, job)
        assert self.cluster.call("DELETE", path, {"propagationPolicy": policy})[0] == 200

    def status(self, name="shop-repo"):
        return self.cluster.get(REPOSITORIES, self.ns, name)["status"]


@pytest.fixture
def velero(cluster, ns, cli):
    return Velero(cluster, ns, cli)


def outcomes(said):
    return {each["repository"]: (each["outcome"], each["reason"]) for each in said.json["results"]}


def past(count):
    return [{"result": "Failed", "startTimestamp": f"2020-01-{day + 1:02}T00:00:00Z"} for day in range(count)]


def test_the_api_server_accepts_the_rendered_job(velero, cluster, ns):
    own = {"podLabels": {"team": "db"}, "podAnnotations": {"a": "b"}, "priorityClassName": "absent"}
    velero.install(repository(name="n" * 70), podResources=RESOURCES, loadAffinity=[entry(pool="a")], **own)
    said = velero.maintenance("render")
    status, made = cluster.call(
        "POST", cluster.path(JOBS, ns) + "?dryRun=All&fieldValidation=Strict", said.json
    )
    assert status == 201, made
    assert made["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "1"}
    assert velero.maintenance("show").codes == ["priority-class-missing"]


def test_a_success_is_recorded_and_ends_the_repositorys_being_due(velero, cluster, ns):
    velero.install()
    said = velero.run(meanwhile=velero.end)
    assert (said.status, outcomes(said)) == (0, {"shop-repo": ("succeeded", "")})
    job = cluster.get(JOBS, ns, said.json["results"][0]["job"])
    [record] = velero.status()["recentMaintenance"]
    assert (record["result"], record["startTimestamp"]) == ("Succeeded", job["metadata"]["creationTimestamp"])
    assert velero.status()["lastMaintenanceTime"] == record["completeTimestamp"]
    again = velero.maintenance("run")
    assert (again.status, outcomes(again)) == (0, {"shop-repo": ("skipped", "not-due")})


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ({"exitCode": 1, "message": "a log\nRepo maintenance error: no room"}, "no room"),
        ({"exitCode": 137, "reason": "OOMKilled"}, "OOMKilled, exit code 137"),
    ],
)
def test_a_failure_is_recorded_with_its_cause_and_leaves_the_repository_due(velero, ending, message):
    velero.install()
    said = velero.run("shop-default-kopia", meanwhile=lambda job: velero.end(job, **ending))
    assert (said.status, outcomes(said)) == (1, {"shop-repo": ("failed", "job-failed")})
    [record] = velero.status()["recentMaintenance"]
    assert (record["result"], record["message"]) == ("Failed", message)
    assert velero.maintenance("show").json["repositories"][0]["due"]


@pytest.mark.parametrize(("version", "length"), [("v1.18.1", 3), ("v1.19.0", 25)])
def test_a_deleted_job_is_a_failure_in_a_history_as_long_as_the_releases(velero, version, length):
    velero.install(repository(recentMaintenance=past(25)), version=version)
    said = velero.run(meanwhile=velero.delete)
    assert (said.status, outcomes(said)) == (1, {"shop-repo": ("failed", "job-deleted")})
    *older, record = velero.status()["recentMaintenance"]
    assert (record["result"], record["message"]) == ("Failed", "the Job was deleted before it ended")
    assert older == past(25)[1 - length :]


def test_a_job_that_velero_recorded_and_pruned_first_is_no_failure(velero, cluster, ns):
    def as_velero(job):
        time = cluster.get(JOBS, ns, job)["metadata"]["creationTimestamp"]
        record = {"result": "Succeeded", "startTimestamp": time, "completeTimestamp": time}
        cluster.patch(REPOSITORIES, ns, "shop-repo", {"status": {"recentMaintenance": [record]}})
        velero.delete(job)

    velero.install()
    assert velero.run(meanwhile=as_velero).status == 0
    assert [record["result"] for record in velero.status()["recentMaintenance"]] == ["Succeeded"]


def test_only_the_latest_jobs_of_the_repository_are_kept(velero):
    velero.install(repository(), repository("web"), keepLatestMaintenanceJobs=2)
    jobs = [velero.start_job(name) for name in ("web-repo", "shop-repo", "shop-repo", "shop-repo")]
    for job in jobs:
        velero.end(job)
    velero.wait_for(*jobs)
    [result] = velero.run("shop-repo", meanwhile=velero.end).json["results"]
    assert result["pruned"] == jobs[1:3]
    assert set(velero.jobs()) == {jobs[0], jobs[3], result["job"]}


def test_without_a_name_only_what_is_due_and_writable_is_maintained(velero):
    fresh = repository("fresh", lastMaintenanceTime="2999-01-01T00:00:00Z")
    others = repository("old", "archive"), repository("lost", "gone"), repository("new", phase="New")
    velero.install(repository(), fresh, *others)
    said = velero.run(meanwhile=velero.end)
    assert outcomes(said) == {
        "shop-repo": ("succeeded", ""),
        "fresh-repo": ("skipped", "not-due"),
        "old-repo": ("skipped", "read-only"),
        "lost-repo": ("skipped", "location-missing"),
        "new-repo": ("skipped", "not-ready"),
    }
    assert (said.status, len(velero.jobs())) == (0, 1)


def test_a_read_only_location_is_not_maintained_even_by_name(velero):
    velero.install(repository(location="archive"))
    said = velero.maintenance("run", "shop-repo")
    assert (said.status, outcomes(said), velero.jobs()) == (1, {"shop-repo": ("skipped", "read-only")}, [])
    assert velero.maintenance("run", "shop-repo", "--allow=read-only").status == 0


def test_a_job_that_outlasts_the_timeout_keeps_others_off_and_is_recorded_later(velero):
    velero.install()
    assert outcomes(velero.maintenance("run", "--timeout=1ms")) == {"shop-repo": ("failed", "timeout")}
    [job] = velero.jobs()
    assert outcomes(velero.maintenance("run", "shop-repo")) == {"shop-repo": ("skipped", "running")}
    assert velero.jobs() == [job]
    velero.end(job)
    velero.wait_for(job)
    assert outcomes(velero.maintenance("run")) == {"shop-repo": ("skipped", "not-due")}
    assert [record["result"] for record in velero.status()["recentMaintenance"]] == ["Succeeded"]


@pytest.mark.parametrize("phase", ["Pending", "Running"])
def test_the_pod_of_a_deleted_job_keeps_others_off(velero, cluster, ns, phase):
    velero.install()
    job = velero.start_job()
    set_status(cluster, "pods", ns, velero.pod_of(job), phase=phase)
    velero.delete(job, "Orphan")
    assert outcomes(velero.maintenance("run", "--timeout=1ms")) == {"shop-repo": ("skipped", "running")}


def test_a_failed_job_keeps_others_off_until_its_pod_has_stopped(velero, cluster, ns):
    """The Job controller counts an evicted pod as failed at once. Here the test does, so that it stays so."""
    velero.install()
    job = velero.maintenance("render").json
    name, job["spec"]["managedBy"] = job["metadata"]["name"], "tests.example/nobody"
    marks = {"labels": job["metadata"]["labels"] | {"job-name": name}}
    install(cluster, ns, job, pod("evicted", marks, serviceAccountName="velero"))
    set_status(cluster, JOBS, ns, name, failed=1)
    set_status(cluster, "pods", ns, "evicted", phase="Running")
    assert outcomes(velero.maintenance("run", "--timeout=1ms")) == {"shop-repo": ("skipped", "running")}
    set_status(cluster, "pods", ns, "evicted", phase="Failed")
    assert outcomes(velero.maintenance("run", "--timeout=1ms")) == {"shop-repo": ("failed", "timeout")}


def test_two_repositories_with_one_key_are_not_maintained_at_once(velero):
    velero.install(repository(), repository(name="twin"))
    said = velero.maintenance("run", "--timeout=1ms")
    assert outcomes(said) == {"shop-repo": ("failed", "timeout"), "twin": ("skipped", "running")}


def test_a_repository_that_cannot_be_read_takes_no_others_result_with_it(velero):
    velero.install(
        repository(
            "attic", spec={"maintenanceFrequency": "daily"}, lastMaintenanceTime="2020-01-01T00:00:00Z"
        ),
        repository(),
    )
    said = velero.maintenance("run", "--timeout=1ms")
    assert outcomes(said) == {"attic-repo": ("failed", "unreadable"), "shop-repo": ("failed", "timeout")}
    assert "spec.maintenanceFrequency: 'daily' is not" in said.json["results"][0]["message"]


def test_a_job_that_the_server_refuses_is_recorded(velero):
    velero.install(podAnnotations={"not a key": ""})
    said = velero.maintenance("run")
    assert (said.status, outcomes(said)) == (1, {"shop-repo": ("failed", "job-refused")})
    assert "not a key" in velero.status()["recentMaintenance"][0]["message"]


def test_an_account_with_only_the_documented_rights_can_run_it(velero, cluster, ns, tmp_path):
    rights = {
        "get list": "configmaps deployments pods backupstoragelocations backuprepositories jobs",
        "patch": "backuprepositories",
        "create delete": "jobs",
    }
    rules = [{"apiGroups": ["*"], "verbs": v.split(), "resources": r.split()} for v, r in rights.items()]
    rbac, account = "rbac.authorization.k8s.io/v1", {"kind": "ServiceAccount", "name": "velero"}
    binding = thing(
        rbac, "RoleBinding", "upkeep", roleRef={"kind": "Role", "name": "upkeep"}, subjects=[account]
    )
    install(cluster, ns, thing(rbac, "Role", "upkeep", rules=rules), binding)
    velero.install(priorityClassName="system-cluster-critical", keepLatestMaintenanceJobs=0)
    token = cluster.call("POST", cluster.path("serviceaccounts", ns, "velero") + "/token", {"spec": {}})[1]
    velero.kubeconfig = tmp_path / "kubeconfig"
    velero.kubeconfig.write_text(
        cluster.kubeconfig.read_text().replace(cluster.token, token["status"]["token"])
    )
    said = velero.run(meanwhile=velero.end)
    assert (said.status, said.codes, velero.jobs()) == (0, [], [])
