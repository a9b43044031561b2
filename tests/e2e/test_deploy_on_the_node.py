"""The Dockerfile's image, run by the kustomize base, carries out Restores in its service and as Jobs."""

import json
import re
import shutil
from contextlib import closing, contextmanager
from os.path import relpath
from threading import Event, Thread

import pytest

from restow import Connection
from restow.controller import specs
from restow.controller.job_template import LABEL
from restow.kube.client import Client
from restow.kube.jobs import final_condition, is_terminating
from restow.kube.watch import watch
from support import objects as o
from support import runs
from support.clusters import eventually
from support.dockerfile import Builder
from support.drills import check
from support.hooks import command, hooks
from support.node import SHELL_IMAGE
from support.runs import ROOT
from support.stores import unzipped, write_stored

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

IMAGE = "restow.test/restow"
RESTORES, JOBS = "restores.velero.io", "jobs.batch"


@pytest.fixture(scope="module")
def image(node, tmp_path_factory):
    builder = Builder(node, folder := tmp_path_factory.mktemp("image"))
    builder.build([builder.native], f"--tag={IMAGE}:1")
    builder.buildah("push", f"{IMAGE}:1", f"docker-archive:{folder}/image.tar:{IMAGE}:1")
    node.import_image(folder / "image.tar")
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def definitions(node, pytestconfig):
    """Velero's own CRDs if its binary was named, and else ones that take any field."""
    if velero := pytestconfig.getoption("--velero"):
        crds = json.loads(node.run(velero, "install", "--crds-only", "--dry-run", "-o=json").stdout)["items"]
    else:
        kinds = ("Restore", "Backup", "BackupStorageLocation")
        crds = [
            o.crd("velero.io", kind=kind, plural=f"{kind.lower()}s", singular=kind.lower()) for kind in kinds
        ]
    for crd in crds:
        status, reply = node.call("POST", node.path("customresourcedefinitions.apiextensions.k8s.io"), crd)
        assert status in (201, 409), reply
    node.kubectl("wait", "--for=condition=Established", *(f"crd/{crd['metadata']['name']}" for crd in crds))


class Deployed:
    """restow in a namespace of its own, with a backup `nightly` of ConfigMaps and two Pods."""

    MAPS = 40

    def __init__(self, node, home, source, folder):
        self.node, self.home, self._source = node, home, source
        node.create(o.namespace(home, labels={"pod-security.kubernetes.io/enforce": "restricted"}))
        for obj in node.minio.location(home, home):
            node.create(obj)
        shell, wait = {"image": SHELL_IMAGE}, ["sh", "-c", "until test -e /go; do sleep 0.1; done"]
        late = shell | {"initContainers": [{"name": "hold", "command": wait, **shell}]}
        maps = [o.config_map(f"map-{number}") for number in range(self.MAPS)]
        write_stored(folder / "store", "nightly", [*maps, o.pod("early", shell), o.pod("late", late)], source)
        node.minio.upload(folder / "store", home)

    def kubectl(self, *arguments, **options):
        return self.node.kubectl(*arguments, "-n", self.home, **options)

    def target(self, name):
        return f"{self._source}-{name}"

    def restore(self, name, **spec):
        spec |= {"backupName": "nightly", "namespaceMapping": {self._source: self.target(name)}}
        self.node.create(o.obj("velero.io/v1", "Restore", name, spec=spec), self.home)

    def restore_with_hooks(self, name):
        both = hooks(
            command("sh", "-c", "echo ran >>/tmp/ran"), command("false", onError="Continue"), name="all"
        )
        self.restore(name, hooks=both)

    def status(self, name):
        return self.node.get(RESTORES, self.home, name).get("status", {})

    def ended(self, name):
        eventually(lambda: self.status(name).get("completionTimestamp"), 300, pause=0.5)
        return {key: value for key, value in self.status(name).items() if not key.endswith("Timestamp")}

    def half_way(self, name):
        """The hooks of the Pod `early` have run, and `late` has not started."""

        def annotations():
            pod = self.node.get("pods", self.target(name), "early") or {"metadata": {}}
            return pod["metadata"].get("annotations", {})

        eventually(lambda: "failed" in annotations().values(), 180, pause=0.2)
        assert self.status(name)["phase"] == "InProgress"

    def release(self, name):
        self.node.release(self.target(name), "late", "hold", "/go")

    def files(self, name):
        return [each["path"] for each in self.node.minio.client(self.home).list(f"restores/{name}").collect()]

    def assert_ends_right(self, name):
        target, total = self.target(name), self.MAPS + 2
        assert self.ended(name) == {
            "phase": "Completed",
            "progress": {"itemsRestored": total, "totalItems": total},
            "warnings": 2,
            "hookStatus": {"hooksAttempted": 4, "hooksFailed": 2},
        }
        for pod in ("early", "late"):
            assert self.node.exec(target, pod, "cat /tmp/ran", "main") == "ran\n"
        file = self.node.minio.client(self.home).get(f"restores/{name}/restore-{name}-resource-list.json.gz")
        assert unzipped(bytes(file.bytes())) == {
            "v1/ConfigMap": sorted(f"{target}/map-{number}(created)" for number in range(self.MAPS)),
            "v1/Pod": [f"{target}/early(created)", f"{target}/late(created)"],
        }


@pytest.fixture
def deploying(node, image, definitions, ns, tmp_path):
    """Applies an overlay that has these fields too."""

    @contextmanager
    def deploy(**fields):
        deployed = Deployed(node, f"{ns}-home", ns, tmp_path)
        kustomization = {
            "namespace": deployed.home,
            "resources": [relpath(ROOT / "deploy", tmp_path)],
            "images": [{"name": "restow", "newName": IMAGE, "newTag": "1"}],
        }
        (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization | fields))
        node.kubectl("apply", "-k", tmp_path)
        try:
            deployed.kubectl("rollout", "status", "deployment/restow", "--timeout=180s")
            yield deployed
        finally:
            print(deployed.kubectl("get", "jobs,pods,pvc,events", check=False))
            print(deployed.kubectl("logs", "deployment/restow", "--all-containers", check=False))
            deployed.kubectl("delete", "deployment/restow")

    return deploy


@pytest.fixture
def as_jobs(deploying, tmp_path):
    """With the component `jobs`, four at once, and requests that fit on a small node."""
    limit = {"op": "add", "path": "/spec/template/spec/containers/1/args/-", "value": "--max-jobs=4"}
    here = {"nodeSelector": {"matchLabels": {"kubernetes.io/os": "linux"}}}
    settings = json.dumps({"podResources": {"cpuRequest": "50m"}, "loadAffinity": [here]})
    small = {"op": "replace", "path": "/data/global", "value": settings}
    patches = [
        {"target": {"kind": kind}, "patch": json.dumps([patch])}
        for kind, patch in (("Deployment", limit), ("ConfigMap", small))
    ]
    with deploying(components=[relpath(ROOT / "deploy/jobs", tmp_path)], patches=patches) as deployed:
        yield deployed


def test_the_pod_carries_out_a_restore_with_hooks_though_it_is_replaced_on_the_way(deploying):
    with deploying() as deployed:
        deployed.restore_with_hooks("drill")
        deployed.half_way("drill")
        deployed.kubectl("delete", "pods", "--all")
        deployed.release("drill")
        deployed.assert_ends_right("drill")


@pytest.fixture
def job_history(as_jobs, node):
    """The Jobs that there were after each change, by UID."""

    def follow():
        for event, job in watch(client, specs.JOBS, as_jobs.home, stop):
            uid = job["metadata"]["uid"]
            others = {key: each for key, each in history[-1].items() if key != uid}
            history.append(others if event == "DELETED" else others | {uid: job})

    history, stop = [{}], Event()
    with closing(Client(Connection(kubeconfig=node.kubeconfig), stop)) as client:
        Thread(target=follow, daemon=True).start()
        yield history
        stop.set()


def test_ten_restores_run_as_jobs_though_pods_and_the_controller_are_deleted(as_jobs, job_history, node):
    held, plain = {"deleted": 30, "killed": 1}, [f"plain-{number}" for number in range(8)]
    for name in held:
        as_jobs.restore_with_hooks(name)
    for name in plain:
        as_jobs.restore(name, includedResources=["configmaps"])
    eventually(lambda: len(set().union(*job_history)) == 10)
    for name, grace in held.items():  # One second is too short to drain, so that Pod gets SIGKILL.
        as_jobs.half_way(name)
        as_jobs.kubectl("delete", "pods", f"-l{LABEL}={name}", f"--grace-period={grace}", "--wait=false")
    as_jobs.kubectl("delete", "pods", "-lapp.kubernetes.io/name=restow", "--wait=false")
    old = [f"pod/{pod['metadata']['name']}" for pod in node.list("pods", as_jobs.home) if is_terminating(pod)]
    as_jobs.kubectl("wait", "--for=delete", "--timeout=120s", *old)
    for name in held:
        assert as_jobs.status(name)["phase"] == "InProgress"
        as_jobs.release(name)
    eventually(lambda: not job_history[-1], 600)

    made = {uid: job["metadata"]["labels"][LABEL] for jobs in job_history for uid, job in jobs.items()}
    assert sorted(made.values()) == [*held, *plain]
    running = (sum(job["status"].get("active", 0) for job in jobs.values()) for jobs in job_history)
    assert max(running) == 4
    for name in held:
        as_jobs.assert_ends_right(name)
    progress = {"itemsRestored": as_jobs.MAPS, "totalItems": as_jobs.MAPS}
    for name in plain:
        assert as_jobs.ended(name) == {"phase": "Completed", "progress": progress, "hookStatus": {}}
        assert len(as_jobs.files(name)) == 5
    as_jobs.kubectl("delete", RESTORES, "--all", "--timeout=120s")
    eventually(lambda: len(node.list("persistentvolumeclaims", as_jobs.home)) == 1)


def test_a_restore_is_rolled_back_after_its_job_has_gone(as_jobs, node):
    def roll_back(*flags):
        done = runs.command(
            "rollback-job", "one", "-n", as_jobs.home, "--kubeconfig", node.kubeconfig, *flags
        )
        print(done.stderr)
        assert done.returncode == 0
        return done.stderr

    def maps():
        found = node.list("configmaps", target)
        return {
            name: each.get("data") for each in found if (name := each["metadata"]["name"]).startswith("map-")
        }

    node.create(o.namespace(target := as_jobs.target("one")))
    node.create(o.config_map("map-0") | {"data": {"was": "live"}}, target)
    before = maps()
    as_jobs.restore("one", includedResources=["configmaps"], existingResourcePolicy="update")
    assert as_jobs.ended("one")["phase"] == "Completed"
    eventually(lambda: not node.list(JOBS, as_jobs.home))
    restored = maps()
    assert len(restored) == as_jobs.MAPS
    assert restored["map-0"] != before["map-0"]

    assert f"{as_jobs.MAPS - 1} deleted" in roll_back("--dry-run")
    assert maps() == restored
    assert f"{as_jobs.MAPS - 1} deleted" in roll_back("--yes")
    assert maps() == before
    as_jobs.kubectl("delete", RESTORES, "one", "--timeout=120s")
    eventually(lambda: not as_jobs.kubectl("get", "jobs,pods,pvc", f"-l{LABEL}", "-oname"), 120, pause=0.5)


def test_a_job_is_cancelled_with_its_restore_and_one_that_cannot_run_says_why(as_jobs, node):
    def leftovers():
        return as_jobs.kubectl("get", "jobs,pods,pvc", f"-l{LABEL}", "-oname")

    for cascade in ("background", "foreground"):
        as_jobs.restore_with_hooks(cascade)
    for cascade in ("background", "foreground"):
        as_jobs.half_way(cascade)
        as_jobs.kubectl("delete", RESTORES, cascade, f"--cascade={cascade}", "--timeout=120s")
    eventually(lambda: not leftovers(), 120, pause=0.5)
    assert as_jobs.files("background") == as_jobs.files("foreground") == []

    as_jobs.kubectl("delete", "backupstoragelocations.velero.io", "default")
    as_jobs.restore("doomed")
    [job] = eventually(lambda: node.list(JOBS, as_jobs.home))
    node.patch(JOBS, as_jobs.home, job["metadata"]["name"], {"spec": {"backoffLimit": 1}})  # To save minutes.
    status = as_jobs.ended("doomed")
    assert status["phase"] == "Failed"
    assert re.search("backoff limit.*exit code 2: Error: .*default", status["failureReason"])
    assert leftovers().count("pod/") == 2
    as_jobs.kubectl("delete", RESTORES, "doomed", "--timeout=120s")
    eventually(lambda: not leftovers(), 120, pause=0.5)


def test_the_nightly_drill_passes_and_the_service_shows_that(deploying, node, ns, tmp_path):
    checks = json.dumps({"checks": [check("hostname", target="pods/web", expect="^web$")]})
    (tmp_path / "checks.yaml").write_text(checks)
    generator = [{"name": "restow-drill-checks", "files": ["checks.yaml"], "literals": [f"namespaces={ns}"]}]
    with deploying(
        components=[relpath(ROOT / "deploy/drill", tmp_path)], configMapGenerator=generator
    ) as deployed:
        write_stored(tmp_path / "more", "n-1", [o.pod("web", {"image": SHELL_IMAGE})], ns, schedule="nightly")
        node.minio.upload(tmp_path / "more", deployed.home)
        deployed.kubectl("create", "job", "now", "--from=cronjob/restow-drill")
        eventually(lambda: final_condition(node.get(JOBS, deployed.home, "now")), 300, pause=1)
        assert "The drill passed." in (log := deployed.kubectl("logs", "job/now")), log
        deployed.kubectl("delete", "pods", "--all")  # Or it would read the record only after five minutes.
        deployed.kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=180s")
        [pod] = node.list("pods", deployed.home)
        page = f"/api/v1/namespaces/{deployed.home}/pods/{pod['metadata']['name']}:8085/proxy/metrics"
        eventually(lambda: 'last_run_passed{drill="nightly"} 1.0' in node.kubectl("get", "--raw", page))
