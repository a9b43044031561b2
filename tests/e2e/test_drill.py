"""Drills on a real node, of an application whose files are in a kopia repository."""

import json
import signal
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

import restow
from restow.drills import crashes, leases, removal
from support import objects as o
from support.clusters import eventually
from support.drills import check, inventory, run_drill
from support.node_settings import SHELL_IMAGE
from support.node_storage import PROVISIONER
from support.repositories import OWN_PASSWORD
from support.runs import COMMAND, command
from support.saved_files import container

slow = pytest.mark.slow
PASSWORD = "Zebra-7-crossing"


@pytest.fixture(autouse=True)
def the_cluster_is_the_same_afterwards(node):
    before = inventory(node)
    yield
    assert inventory(node) <= before


def checks_file(folder, *checks):
    (path := folder / "checks.yaml").write_text(yaml.safe_dump({"checks": checks}))
    return f"--checks={path}"


def talker(name="web", script="echo my password is $PASSWORD; sleep 1000", **spec):
    env = [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}]
    pod = {"containers": [container([], command=["sh", "-c", script], env=env)]}
    return [o.secret(value=PASSWORD), o.workload(name=name, spec=spec, pod=pod)]


def test_each_check_is_shown_with_its_output_and_a_failure_with_its_pods_log(node, saved, ns, tmp_path):
    """The StorageClass is the backup's, and retains its volumes."""
    retaining = o.storage_class(ns, provisioner=PROVISIONER, reclaimPolicy="Retain")
    backup = saved.stateful_set(ns, ("monday", "tuesday"), ns, others=[retaining, *talker()])
    checks = checks_file(
        tmp_path,
        check("cat", "/data/db.conf", name="the port", expect="^port=1$", timeout="0s"),
        check("sh", "-c", "test -e /tmp/2nd || ! touch /tmp/2nd", name="retried", target="deploy/web"),
        check("sh", "-c", 'echo "<b>$PASSWORD" >&2; exit 3', name="leaks", target="deploy/web", timeout="0s"),
    )
    files = {flag: tmp_path / flag for flag in ("junit", "summary", "report")}
    done = command(
        "drill", *saved.flags(node, backup), checks, *(f"--{flag}={path}" for flag, path in files.items())
    )
    found = json.loads(files["summary"].read_text())["drill"]
    assert [
        (each["name"], each["outcome"], each["stdout"] + each["stderr"], each["tries"])
        for each in found["checks"]
    ] == [
        ("the port", "passed", "port=1", 1),
        ("the port", "failed", "port=2", 1),
        ("retried", "passed", "", 2),
        ("leaks", "failed", "<b>(hidden)", 1),
    ], done.stderr
    assert (done.returncode, found["removed"], found["recoverySeconds"] > 0) == (1, True, True)
    for text in (done.stderr, *(path.read_text() for path in files.values())):
        assert PASSWORD not in text and "<b>(" not in files["report"].read_text()
        for shown in ("port=2", "my password is (hidden)", "Started", "become ready", "exited with 3"):
            assert shown in text
    assert ElementTree.parse(files["junit"]).getroot().get("failures") == "2"
    assert "Backup's age:  1 h 0 min" in done.stderr


@slow
def test_without_checks_it_says_that_readiness_and_checksums_are_all(node, saved, ns):
    done = command("drill", *saved.flags(node, saved.stateful_set(ns)))
    assert (done.returncode, "The drill passed." in done.stderr) == (0, True), done.stderr
    assert "proves only that the application became ready, and that the files" in done.stderr


@slow
@pytest.mark.parametrize("probed", [True, False])
def test_an_application_that_crashes_fails_with_its_last_words(node, backup_of, monkeypatch, probed):
    """Without a probe, it is ready until the check makes it crash."""
    monkeypatch.setattr(crashes, "STEADY", 15)
    secret, web = talker(
        script="echo cannot open the table; until test -e /tmp/end; do sleep 0.2; done; exit 1"
    )
    if probed:
        web["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = {"exec": {"command": ["false"]}}
    checks = (
        None
        if probed
        else [check("sh", "-c", "(sleep 1; touch /tmp/end) >/dev/null 2>&1 &", target="deploy/web")]
    )
    summary = run_drill(backup_of([secret, web]), node, {"resource_timeout": 30}, checks=checks).summary
    assert [each.code for each in summary.shortfalls] == ["not-ready" if probed else "crashed"]
    assert (summary.failed_checks, summary.drill.recovery_seconds) == ([], None)
    assert [each.logs for each in summary.drill.evidence] == [{"main": ["cannot open the table"]}]


@slow
def test_a_check_finds_the_pods_of_an_operators_object_and_of_a_service(node, backup_of, ns, monkeypatch):
    """Its CRD comes with the backup, and its operator adds a finalizer and then never runs again."""
    monkeypatch.setattr(removal, "FINALIZER_PATIENCE", 1)
    group, (secret, web) = f"{ns}.example", talker(replicas=2)
    web["metadata"]["ownerReferences"] = o.owned_by(widget := o.widget(group))
    objects = [o.crd(group), widget, secret, web, o.service(spec={"selector": {"app": "web"}})]
    checks = [
        check("hostname", name=each, target=each, expect="^web-") for each in ("widget/knob", "svc/web")
    ]
    checks += [
        check("sleep", "60", name="slow", target="svc/web", timeout="0s"),
        check("nope", name="absent", target="svc/web", timeout="0s"),
    ]

    def finalize(result):
        if result.name == "knob":
            node.patch(
                f"widgets.{group}", *result.destination[1:], {"metadata": {"finalizers": [f"{group}/x"]}}
            )

    summary = run_drill(backup_of(objects), node, checks=checks, on_result=finalize).summary
    assert [(each.outcome, each.message) for each in summary.drill.checks] == [
        *[("passed", "")] * 2,
        ("failed", "it did not end within 15s"),
        ("failed", "it could not be executed: executable file not found"),
    ]
    assert f"finalizer {group}/x had not run" in dict(summary.warnings)["drill-spared"]


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("during", ["data", "check"])
def test_it_is_removed_after_ctrl_c_and_by_the_next_drill_after_a_kill(
    node, saved, ns, tmp_path, number, during
):
    flags = *saved.flags(node, saved.stateful_set(ns)), checks_file(tmp_path, check("sleep", "600"))
    awaited = "restow-data-db-0" if during == "data" else "db-0"

    def has_begun():
        pods = [
            pod["metadata"] for pod in node.list("pods") if pod["metadata"]["namespace"].startswith("drill-")
        ]
        return any(
            pod["name"].startswith(awaited) and (during == "data" or node.is_ready(pod["namespace"], "db-0"))
            for pod in pods
        )

    with subprocess.Popen(
        [*COMMAND, "drill", *map(str, flags)], stderr=subprocess.PIPE, text=True
    ) as process:
        eventually(has_begun, 120)
        process.send_signal(number)
        said = process.communicate()[1]
    if number == signal.SIGINT:
        assert (process.returncode, "(removed)" in said) == (130, True), said
    else:
        done = command("drill", *flags[:-1])
        assert (done.returncode, "had left was removed" in done.stderr) == (0, True), done.stderr


@slow
def test_one_that_is_kept_or_still_runs_is_not_swept(node, saved, backup_of, ns, monkeypatch):
    monkeypatch.setattr(leases, "SILENCE", 5)
    spec, small = {"helper_image": SHELL_IMAGE}, backup_of([o.config_map()])
    kept = run_drill(
        saved.backup(saved.stateful_set(ns)), node, spec, password=OWN_PASSWORD, keep=True
    ).summary
    inner = []

    def drill_meanwhile(result):
        if result.name == "settings":
            inner.append(run_drill(small, node).summary)
            inner.append(node.get("configmaps", *result.destination[1:]))

    assert run_drill(small, node, on_result=drill_meanwhile).summary.exit_status == 0
    assert inner[1] and inner[0].remarks == [
        f"An earlier drill was kept. To remove it: restow drill --remove {kept.preview.name}"
    ]
    assert node.exec(kept.drill.namespaces["shop"], "db-0", "cat /data/db.conf") == "port=1"
    assert command("drill", "--remove", kept.preview.name, "--kubeconfig", node.kubeconfig).returncode == 0
    with pytest.raises(restow.RestowError, match="has no drill called"):
        restow.remove_drill(kept.preview.name, connection=restow.Connection(kubeconfig=node.kubeconfig))


@slow
@pytest.mark.parametrize("killed", [False, True])
def test_the_movers_jobs_and_their_namespace_go_too(node, saved, ns, tmp_path, killed):
    backup = saved.stateful_set(ns)
    node.minio.upload(saved.store, ns)
    (store := tmp_path / "bsl.yaml").write_text(yaml.safe_dump_all(node.minio.location(ns)))
    flags = (
        *saved.flags(node, backup),
        f"--store={store}",
        f"--velero-namespace={'default' if killed else ns}",
    )
    drill = *COMMAND, "drill", *map(str, flags), "--mover=jobs", f"--mover-image={node.load_restow_image()}"
    if killed:
        process = node.popen(*drill)
        eventually(lambda: node.list("jobs.batch", "default"), 120)
        process.kill()
    assert "The drill passed." in node.run(*drill).stderr
