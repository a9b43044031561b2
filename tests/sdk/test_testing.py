"""restow.sdk.testing, as the author of an action uses it."""

import json

import pytest
import yaml

from restow import RestoreSpec, RestowError
from restow.sdk import Action, Ref, Settings, containers, pod_spec
from restow.sdk.testing import REWRITE, check_golden, run_action, run_chain
from restow_actions.convert.validation import ConvertFields
from support import objects as o


class Team(Action):
    class Options(Settings):
        team: str = "blue"

    name = "team"
    resources = ("configmaps",)
    settings: Options

    def apply(self, item, context):
        item.labels["team"] = self.settings.team


def action(apply, **attributes):
    return type("Mine", (Action,), {"name": "mine", "apply": staticmethod(apply), **attributes})()


def test_an_action_gives_its_body_and_its_result():
    run = run_action(Team(), o.config_map(), RestoreSpec(action_settings={"team": {"team": "red"}}))
    assert run.body["metadata"] == {"name": "settings", "namespace": "default", "labels": {"team": "red"}}
    assert (run.result.outcome, run.result.actions, run.warnings) == ("written", ("team",), [])


@pytest.mark.parametrize(
    "obj",
    [o.pod(spec={"nodeName": "n1"}, namespace="shop"), o.obj("v1", "Node", "n1"), o.widget("a.example")],
    ids=lambda obj: obj["kind"],
)
def test_an_action_runs_alone_and_leaves_the_callers_object_as_it_is(obj):
    before = json.dumps(obj)
    run = run_action(action(lambda item, _: item.body.update(seen=True), providers=("aws",)), obj)
    assert json.dumps(obj) == before
    del obj["metadata"]["uid"]
    assert run.body == obj | {"seen": True}


@pytest.mark.parametrize(
    ("apply", "outcome", "reason"),
    [
        (lambda item, _: item.skip("unwanted", "no"), "skipped", "unwanted"),
        (lambda item, _: item.fail("broken", "no"), "failed", "broken"),
        (lambda item, _: item.body["absent"], "failed", "action-error"),
    ],
)
def test_an_item_that_is_not_written_has_no_body(apply, outcome, reason):
    run = run_action(action(apply), o.config_map())
    assert (run.body, run.result.outcome, run.result.reason) == (None, outcome, reason)


def test_an_action_can_look_at_the_backup_warn_and_rename():
    def apply(item, context):
        item.metadata["name"] = context.saved(Ref("configmaps", "default", "settings"))["data"]["colour"]
        item.warn("renamed", "it has a new name")

    namesake = o.obj("a.example/v1", "Service", "teal", namespace="default")
    run = run_action(action(apply, resources=("services",)), o.service(), backup=[o.config_map(), namesake])
    assert (run.body["apiVersion"], run.body["metadata"]["name"], run.warnings) == ("v1", "teal", ["renamed"])


def test_an_installed_action_can_be_run_alone_for_another_version():
    run = run_action(ConvertFields(), o.cron_job(timeZone="UTC"), target_version="1.23")
    assert run.body["spec"]["schedule"] == "CRON_TZ=UTC 0 3 1 1 *"


def test_an_action_with_effects_runs_only_when_asked():
    mine = action(lambda item, _: item.warn("called", "it was called"), effects=True)
    with pytest.raises(RestowError, match="preview_plugins=True"):
        run_action(mine, o.config_map())
    assert run_action(mine, o.config_map(), RestoreSpec(preview_plugins=True)).warnings == ["called"]


@pytest.mark.parametrize("key", ["labels", "annotations"])
@pytest.mark.parametrize("before", ["absent", None, {}, {"a": "b"}], ids=str)
def test_a_write_to_labels_or_annotations_sticks(key, before):
    obj = o.config_map(**{} if before == "absent" else {key: before})
    written = run_action(action(lambda item, _: getattr(item, key).update(new="yes")), obj)
    assert written.body["metadata"][key] == (obj["metadata"].get(key) or {}) | {"new": "yes"}


@pytest.mark.parametrize("key", ["labels", "annotations"])
@pytest.mark.parametrize("before", ["absent", None, {}, {"a": "b"}], ids=str)
def test_a_read_of_labels_or_annotations_adds_nothing(key, before):
    obj = o.config_map(**{} if before == "absent" else {key: before})
    read = run_action(action(lambda item, _: getattr(item, key).get("new")), obj)
    assert (read.body["metadata"].get(key, "absent"), read.result.actions) == (before, ())


@pytest.mark.parametrize(
    "obj",
    [o.pod(), o.job(), o.cron_job(), *map(o.workload, ("Deployment", "StatefulSet", "DaemonSet"))],
    ids=lambda obj: obj["kind"],
)
def test_an_action_reaches_the_containers_of_any_workload(obj):
    def apply(item, _):
        pod_spec(item.resource, item.body)["initContainers"] = [{"name": "first"}]
        for number, container in enumerate(containers(item.resource, item.body)):
            container["image"] = f"{number}-{container['name']}"

    text = json.dumps(run_action(action(apply), obj).body)
    assert '"0-first"' in text and '"1-main"' in text and "registry.example" not in text


def test_other_kinds_have_no_containers():
    assert (pod_spec("configmaps", o.config_map()), containers("configmaps", o.config_map())) == (None, [])
    assert containers("deployments.apps", {"spec": None}) == []


def test_a_chain_reads_a_folder_and_runs_the_installed_actions_too(tmp_path):
    (tmp_path / "deeper.yaml").mkdir()
    (tmp_path / "deeper.yaml" / "a.yml").write_text(yaml.safe_dump_all([o.config_map(), None]))
    (tmp_path / "b.json").write_text(json.dumps({"kind": "List", "items": [o.pod(spec={"nodeName": "n1"})]}))
    (tmp_path / "README.md").write_text("Not an object.")
    run = run_chain(str(tmp_path), actions=[Team()])
    assert [obj["kind"] for obj in run.objects] == ["Namespace", "ConfigMap", "Pod"]
    assert [result.actions for result in run.summary.results] == [("team",), ("pod",)]


def test_a_crd_tells_the_resource_and_the_scope_of_its_objects():
    run = run_chain(
        iter([o.widget("a.example"), o.crd("a.example", plural="widgetry"), o.widget("b.example")])
    )
    refs = {str(result.ref) for result in run.summary.results if result.name == "knob"}
    assert refs == {"widgetry.a.example/default/knob", "widgets.b.example/knob"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "there are no objects"),
        (o.pod(), "give a list of objects"),
        (["pod"], "object 1: it is not an object with metadata"),
        ([o.pod(), {"apiVersion": "v1", "metadata": {"name": "a"}}], "object 2: it has no kind"),
        ([o.pod("a/b")], "no valid metadata.name"),
        ([o.config_map(data={"a": {1}})], "object 1: JSON cannot hold it"),
        ([o.pod(), o.pod(namespace="default")], "object 2: pods/default/web-1 is given twice"),
        ("absent.yaml", "cannot read absent.yaml"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(source, message):
    with pytest.raises(RestowError, match=message):
        run_chain(source)


@pytest.mark.parametrize("wrong", [Team, action(print, name="")])
def test_what_is_no_action_is_an_error(wrong):
    with pytest.raises(RestowError, match="not an instance of an Action that has a name"):
        run_action(wrong, o.pod())


RULES = """
version: v1
resourceModifierRules:
- conditions: {groupResource: configmaps}
  patches: [{operation: replace, path: /data/colour, value: grün}]
"""


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.delenv(REWRITE, raising=False)
    (tmp_path / "input.yaml").write_text(yaml.safe_dump(o.config_map(namespace="shop")))
    (tmp_path / "options.yaml").write_text("namespaceMapping: {shop: stage}")
    (tmp_path / "rules.yaml").write_text(RULES, "utf-8")
    return tmp_path


def test_a_case_fails_with_a_diff_until_it_is_rewritten(case, monkeypatch):
    with pytest.raises(AssertionError, match=f"(?s)\\+  colour: grün.*\\+  outcome: written.*{REWRITE}=1"):
        check_golden(case)
    assert not (case / "expected.yaml").exists()
    check_golden(case, rewrite=True)
    check_golden(str(case))

    with pytest.raises(AssertionError, match=r"\+    team: blue"):
        check_golden(case, actions=[Team()])
    monkeypatch.setenv(REWRITE, "1")
    check_golden(case, actions=[Team()])
    assert yaml.safe_load((case / "results.yaml").read_text()) == [
        {
            "item": "configmaps/shop/settings",
            "outcome": "written",
            "destination": "configmaps/stage/settings",
            "made": ["namespaces/stage"],
            "actions": ["team", "rules"],
        }
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_that_was_saved_on_windows_still_passes(case, encoding):
    check_golden(case, rewrite=True)
    for file in case.glob("*.yaml"):
        file.write_text(file.read_text("utf-8").rstrip(), encoding, newline="\r\n")
    check_golden(case)


def test_the_results_of_a_case_do_not_depend_on_where_it_is(case, monkeypatch):
    (case / "rules.yaml").write_text(RULES.replace("colour", "absent"), "utf-8")
    check_golden(case, rewrite=True)
    assert "'rules.yaml, rule 1: " in (case / "results.yaml").read_text()
    monkeypatch.chdir(case)
    check_golden(".")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("input.yaml", "# Nothing yet.", "there are no objects in .*input.yaml"),
        ("input.yaml", "a: [", "input.yaml, line 1: not valid YAML"),
        ("input.yaml", "kind: Pod", "input.yaml, object 1: it is not an object with metadata"),
        ("options.yaml", "namespaceMaping: {}", "options.yaml: unknown key 'namespaceMaping'"),
        ("options.yml", "paused: true", "call it options.yaml"),
        ("rules.yaml", "version: v9", "rules.yaml"),
    ],
)
def test_a_bad_case_is_an_error_and_nothing_is_rewritten(case, name, text, message):
    (case / name).write_text(text)
    with pytest.raises(RestowError, match=message):
        check_golden(case, rewrite=True)
    assert not (case / "results.yaml").exists()
