"""Hooks in Pods that never start. tests/e2e has those that do."""

import pytest

import restow
from restow.model.hooks import HOOKS_PENDING
from support.hooks import EXEC, INIT, annotated, command, hooks
from support.objects import job, owned_by, pod

SETUP = {"name": "setup", "image": "registry.example/setup:1", "command": ["migrate"]}


def init_names(found):
    return [container["name"] for container in found["spec"].get("initContainers", ())]


def test_init_hooks_go_before_a_pod_s_own_and_replace_those_of_an_earlier_restore(transformed):
    own = [{"name": "own", "image": "x"}, SETUP | {"image": "old"}]
    run = transformed([pod(spec={"initContainers": own})], hooks=hooks({"init": {"initContainers": [SETUP]}}))
    assert run.object("web-1")["spec"]["initContainers"] == [SETUP, own[0]]


def test_hooks_select_pods_by_their_labels_and_their_new_namespace(transformed):
    pods = [
        pod("db", labels={"app": "db"}),
        pod("web"),
        pod("other", labels={"app": "db"}, namespace="attic"),
    ]
    scope = {"includedNamespaces": ["drill"], "labelSelector": {"matchLabels": {"app": "db"}}}
    run = transformed(
        pods, namespace_mapping="shop:drill", hooks=hooks({"init": {"initContainers": [SETUP]}}, **scope)
    )
    assert [init_names(run.object(name)) for name in ("db", "web", "other")] == [["setup"], [], []]


@pytest.mark.parametrize(
    ("text", "words", "codes"),
    [
        ('["sh", "-c", "a b"]', ["sh", "-c", "a b"], []),
        ("/bin/setup now", ["/bin/setup now"], []),
        ("[broken", ["[broken"], ["hook-invalid"]),
        ("", None, []),
    ],
)
def test_an_annotation_replaces_the_spec_s_init_hooks(transformed, text, words, codes):
    marked = annotated(INIT, container_image="registry.example/setup:2", command=text)
    run = transformed([marked], hooks=hooks({"init": {"initContainers": [SETUP]}}))
    [container] = run.object("web-1")["spec"]["initContainers"]
    assert container["name"].startswith("velero-restore-init-")
    assert (container.get("command"), run.codes("web-1")) == (words, codes)


def test_a_tarball_says_that_it_does_not_carry_the_spec_s_hooks(backup_of, tmp_path):
    spec = restow.RestoreSpec(hooks=hooks(command("true")))
    summary = restow.transform(backup_of([pod()]), tmp_path / "out.tar.gz", spec)
    assert [warning.code for warning in summary.warnings] == ["option-ignored"]


def test_a_job_s_pod_comes_back_only_if_it_has_a_hook(transformed):
    owner = job()
    pods = [pod(name, labels={"app": name}, ownerReferences=owned_by(owner)) for name in ("with", "without")]
    run = transformed(
        [owner, *pods], hooks=hooks(command("true"), labelSelector={"matchLabels": {"app": "with"}})
    )
    assert (run.outcome("with"), run.outcome("without")) == ("written", "skipped: job-pod")


def test_an_init_hook_that_outlasts_its_limit_fails_its_pod_and_one_without_is_not_waited_for(restored):
    run = restored(
        [annotated(INIT, "slow", container_image="x", timeout="50ms"), annotated(INIT, container_image="x")]
    )
    assert (run.outcome("slow"), run.outcome("web-1")) == ("failed: hook-failed", "created")
    assert "did not succeed within 0.05s: the Pod is Pending" in run.result("slow").message


@pytest.mark.parametrize("why", ["dry_run", "paused", "exists"])
def test_a_hook_that_is_not_run_is_said_to_be(restored, cluster, ns, why):
    marked = annotated(EXEC, command="true", on_error="Fail")
    if why == "exists":
        cluster.create(marked, ns)
    run = restored([marked], **{} if why == "exists" else {why: True})
    assert ("hook-not-run" in run.codes("web-1"), run.summary.exit_status) == (True, 0)


@pytest.mark.parametrize(
    ("options", "spec"), [({"waitTimeout": "100ms"}, {}), ({}, {"resource_timeout": 0.1})]
)
def test_a_hook_whose_container_never_starts_is_given_up(restored, cluster, ns, options, spec):
    [warning] = restored([pod()], hooks=hooks(command("true", **options)), **spec).result("web-1").warnings
    assert (warning.code, "could not start within" in warning.message) == ("hook-failed", True)
    assert list(cluster.get("pods", ns, "web-1")["metadata"]["annotations"].values()) == ["not-run"]


def test_another_restore_names_the_one_that_has_hooks_left(restored):
    marked = annotated(EXEC, command="true", on_error="Fail", wait_timeout="50ms")
    assert restored([marked], name="first").outcome("web-1") == "failed: hook-failed"
    run = restored([marked], name="second")
    [warning] = run.result("web-1").warnings
    assert (run.outcome("web-1"), warning.code) == ("unchanged", "hook-not-run")
    assert "--name first" in warning.message


def test_a_pod_that_replaces_another_is_pending_for_its_own_restore(restored, cluster, ns):
    spec = hooks(command("true", onError="Fail", waitTimeout="50ms"))
    restored([pod()], name="first", hooks=spec)
    run = restored(
        [pod(spec={"hostname": "new"})], name="second", hooks=spec, existing_resource_policy="recreate"
    )
    assert "could not start" in run.result("web-1").message
    assert cluster.get("pods", ns, "web-1")["metadata"]["annotations"] == {HOOKS_PENDING: "second"}


def test_the_record_of_an_earlier_restore_does_not_come_back_with_a_pod(transformed):
    run = transformed([pod(annotations={HOOKS_PENDING: "old", "restow.io/hook-0a1b2c3d": "failed"})])
    assert "annotations" not in run.object("web-1")["metadata"]
