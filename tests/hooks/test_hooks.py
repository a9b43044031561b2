import pytest

import restow
from support.objects import job, owned_by, pod
from support.runs import run_restore
from support.volumes import repeating

INIT, EXEC = "init.hook.restore.velero.io/", "post.hook.restore.velero.io/"
SETUP = {"name": "setup", "image": "registry.example/setup:1", "command": ["migrate"]}
TWO = {"containers": [{"name": name, "image": "registry.example/app:1"} for name in ("main", "side")]}


def annotated(prefix, name="web-1", **values):
    return pod(name, annotations={prefix + key.replace("_", "-"): value for key, value in values.items()})


def hooks(*post_hooks, **scope):
    return {"resources": [{"postHooks": post_hooks, **scope}]}


def command(*words, **options):
    return {"exec": {"command": words, **options}}


def statuses(containers, ready=False, **state):
    common = {"ready": ready, "restartCount": 0, "image": "x", "imageID": "", "state": state}
    return [{"name": container["name"], **common} for container in containers]


def running(live, ready=True):
    return {"phase": "Running", "containerStatuses": statuses(live["spec"]["containers"], ready, running={})}


def never(live):
    return None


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


@pytest.mark.parametrize(("code", "outcome"), [(0, "created"), (4, "failed: hook-failed")])
def test_an_init_hook_with_a_time_limit_is_waited_for(hooked, code, outcome):
    def ended(live):
        inits = statuses(live["spec"]["initContainers"], terminated={"exitCode": code})
        waiting = statuses(live["spec"]["containers"], waiting={})
        return {
            "phase": "Failed" if code else "Pending",
            "initContainerStatuses": inits,
            "containerStatuses": waiting,
        }

    run = hooked([pod()], ended, hooks=hooks({"init": {"initContainers": [SETUP], "timeout": "30s"}}))
    assert run.outcome("web-1") == outcome
    assert not code or "setup failed: it exited with 4" in run.result("web-1").message


def test_an_init_hook_that_outlasts_its_limit_fails_its_pod_and_one_without_is_not_waited_for(restored):
    run = restored(
        [annotated(INIT, "slow", container_image="x", timeout="50ms"), annotated(INIT, container_image="x")]
    )
    assert (run.outcome("slow"), run.outcome("web-1")) == ("failed: hook-failed", "created")
    assert "did not succeed within 0.05s: the Pod is Pending" in run.result("slow").message


def test_exec_hooks_run_in_order_and_in_the_first_container_by_default(hooked, node):
    spec = hooks(
        command("first", "a b&c"), command("second", container="main"), command("aside", container="side")
    )
    run = hooked([pod(spec=TWO)], running, hooks=spec)
    assert (run.outcome("web-1"), run.codes("web-1")) == ("created", [])
    assert [words for _, container, words in node.ran if container == "main"] == [
        ["first", "a b&c"],
        ["second"],
    ]
    assert ("web-1", "side", ["aside"]) in node.ran


def test_an_annotation_replaces_the_spec_s_exec_hooks(hooked, node):
    marked = annotated(EXEC, command='["false"]', on_error="Fail", exec_timeout="soon")
    run = hooked([marked], running, hooks=hooks(command("other")))
    assert (run.outcome("web-1"), run.codes("web-1")) == ("failed: hook-failed", ["hook-invalid"])
    assert node.ran == [("web-1", "main", ["false"])]


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        (command("false", "hunter2"), "it exited with 3"),
        (command("hang", execTimeout="200ms"), "within 0.2s"),
        (command("drop"), "connection"),
        (command("true", container="absent"), "no such container"),
    ],
)
def test_a_failed_hook_is_a_warning_and_the_next_runs(hooked, node, hook, cause):
    result = hooked([pod()], running, hooks=hooks(hook, command("next"))).result("web-1")
    [warning] = result.warnings
    assert (result.outcome, warning.code, cause in warning.message) == ("created", "hook-failed", True)
    assert ("hunter2" in warning.message, ("web-1", "main", ["next"]) in node.ran) == (False, True)


def test_a_hook_that_must_not_fail_ends_its_own_pod_s_hooks_and_no_other_s(hooked, node):
    spec = hooks(command("false", onError="Fail"), command("next"))
    run = hooked([pod("bad"), annotated(EXEC, "good", command="fine")], running, hooks=spec)
    assert (run.outcome("bad"), run.outcome("good")) == ("failed: hook-failed", "created")
    assert sorted(node.ran) == [("bad", "main", ["false"]), ("good", "main", ["fine"])]


def test_a_running_hook_holds_up_no_other_even_with_one_worker(hooked, node):
    pods = [annotated(EXEC, "first", command="hang"), annotated(EXEC, "second", command="release")]

    def in_turn(live):
        return running(live) if live["metadata"]["name"] == "first" or node.ran else None

    run = hooked(pods, in_turn, concurrency=1)
    assert (run.codes("first"), run.codes("second"), len(node.ran)) == ([], [], 2)


@pytest.mark.parametrize(
    ("status", "options", "spec"),
    [
        (never, {"waitTimeout": "100ms"}, {}),
        (never, {}, {"resource_timeout": 0.1}),
        (lambda live: running(live, ready=False), {"waitTimeout": "500ms", "waitForReady": True}, {}),
    ],
)
def test_a_hook_whose_container_never_gets_there_is_given_up_and_never_run(
    hooked, node, status, options, spec
):
    [warning] = (
        hooked([pod()], status, hooks=hooks(command("true", **options)), **spec).result("web-1").warnings
    )
    assert (warning.code, "could not start within" in warning.message, node.ran) == ("hook-failed", True, [])


def test_a_hook_does_not_wait_for_a_pod_that_has_ended(hooked):
    run = hooked([pod()], lambda live: {"phase": "Failed"}, hooks=hooks(command("true", onError="Fail")))
    assert "it was never run: the Pod is Failed" in run.result("web-1").message


def test_the_real_server_s_refusal_to_exec_is_passed_on(cluster, ns, backup_of):
    def start_pods():
        for live in cluster.list("pods", ns):
            cluster.patch("pods", ns, "web-1/status", {"status": running(live)})

    with repeating(start_pods):
        run = run_restore(backup_of([pod()], ns), cluster, hooks=hooks(command("true", onError="Fail")))
    assert "does not have a host assigned" in run.result("web-1").message


@pytest.mark.parametrize("why", ["dry_run", "paused", "exists"])
def test_a_hook_that_is_not_run_is_said_to_be(restored, cluster, ns, why):
    marked = annotated(EXEC, command="true", on_error="Fail")
    if why == "exists":
        cluster.create(marked, ns)
    run = restored([marked], **{} if why == "exists" else {why: True})
    assert ("hook-not-run" in run.codes("web-1"), run.summary.exit_status) == (True, 0)
