"""Rule files are read however they were saved, and checked before any write."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from restow.model.errors import RestowError
from restow.util.documents import Document
from rules.samples import config_map, containers_of, deployment, ingress

FIRST = """version: v1
resourceModifierRules:
- conditions: {groupResource: configmaps}
  mergePatches:
  - patchData: |
      data:
        tag: 1.10
        note: first 🙂
"""
SECOND = """Version: V1
ResourceModifierRules:
- Conditions: {GROUPRESOURCE: configmaps}
  Patches: [{Operation: regexReplace, Path: /data/note, Pattern: first, Value: second}]
"""
BOTH = f"{FIRST}---\n{SECOND}"


def wrapped(text):
    return config_map(data={"rules.yaml": text})


@pytest.mark.parametrize(
    "texts",
    [
        [FIRST, SECOND],
        [f"---\n{BOTH}---\n"],
        ["\ufeff" + BOTH.replace("\n", "\r\n")],
        [json.dumps(yaml.safe_load(text), indent="\t") for text in (FIRST, SECOND)],
        [yaml.dump(wrapped(FIRST)) + "---\n" + yaml.dump({"data": {"r": SECOND}})],
        [json.dumps(wrapped("\ufeff" + BOTH.replace("\n", "\r\n")))],
        [yaml.dump({"kind": "List", "items": [wrapped(FIRST), wrapped(SECOND)]})],
    ],
    ids=["files", "documents", "windows", "json", "config-map", "json-config-map", "list"],
)
def test_every_form_gives_the_same_result(transformed, texts):
    done = transformed([config_map()], rules=[Document(source="r", text=text) for text in texts])
    assert done.object("app")["data"] == {"tag": "1.10", "note": "second 🙂"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "r holds no rules"),
        ("- a", "r: expected version and resourceModifierRules"),
        ("a: [", "r, line 1: not valid YAML"),
        (FIRST.replace("v1", "v2"), "r: version: 'v2' is not supported"),
        (FIRST.replace("Rules", "Rule"), "did you mean 'resourceModifierRules'?"),
        ("{version: v1, resourceModifierRules: []}", "r: resourceModifierRules: "),
        (json.dumps({**wrapped(FIRST), "kind": "Secret"}), "not in a 'Secret'"),
        (json.dumps(config_map(data={"a": FIRST, "b": SECOND})), "exactly one key"),
        (json.dumps(wrapped("")), "r: data.rules.yaml: expected version"),
    ],
)
def test_a_bad_file_is_refused(transformed, text, message):
    with pytest.raises(RestowError) as error:
        transformed([config_map()], rules=[Document(source="r", text=text)])
    assert message in str(error.value)


REMOVE = "patches: [{operation: remove, path: /data}]"


@pytest.mark.parametrize(
    ("conditions", "patches", "message"),
    [
        ("namespace: [a]", REMOVE, "conditions: unknown key 'namespace'; did you mean 'namespaces'?"),
        ("namespaces: ['[a']", REMOVE, "conditions.namespaces[0]: '[a' is not a valid glob"),
        ("resourceNameRegex: '(?=a)'", REMOVE, "conditions.resourceNameRegex: not a valid regular"),
        ("labelSelector: {matchExpressions: [{key: a, operator: In}]}", REMOVE, "[0]: In needs values"),
        ("matches: [{path: ''}]", REMOVE, "conditions.matches[0].path: '' is not a path"),
        ("", "", "give exactly one of patches"),
        ("", REMOVE + ", mergePatches: [{patchData: 'a: b'}]", "give exactly one of patches"),
        ("", "patches: [{operation: repalce, path: /a}]", "operation 'repalce'; did you mean 'replace'?"),
        ("", "patches: [{operation: add, path: data/a}]", "patches[0].path: 'data/a' is not a path"),
        ("", "patches: [{operation: copy, path: /a}]", "patches[0]: copy needs 'from'"),
        ("", "patches: [{operation: move, from: /a, path: /a/b}]", "/a cannot be moved into itself"),
        ("", "patches: [{operation: replace, path: /a, pattern: b}]", "replace takes no 'pattern'"),
        ("", "patches: [{operation: regexReplace, path: /a}]", "regexReplace needs a 'pattern'"),
        ("", "patches: [{operation: regexReplace, path: /a, pattern: (hunter2}]", "[0].pattern: not a valid"),
        ("", "patches: [{operation: regexReplace, path: /a, pattern: (b), value: $1x}]", "write ${1}x"),
        ("", "mergePatches: [{patchData: '{a: hunter2'}]", "mergePatches[0].patchData: its text, line 1"),
        ("", "mergePatches: [{patchData: '[a]'}]", "patchData: must be one YAML or JSON object"),
        ("", "strategicPatches: [{patchData: 'a: [{$patch: drop}]'}]", "$patch at /a/0 must be delete or"),
        ("", "strategicPatches: [{patchData: '{$retainKeys: [a], b: c}'}]", "must list 'b'"),
        ("", "strategicPatches: [{patchData: '$setElementOrder/a: b'}]", "must be a list"),
    ],
)  # fmt: skip
def test_a_bad_rule_is_refused_by_name_even_if_it_would_match_nothing(ruled, conditions, patches, message):
    rules = f"- {{conditions: {{groupResource: pods}}, {REMOVE}}}\n"
    with pytest.raises(RestowError, match=r"^r\.yaml, rule 2: ") as error:
        ruled([config_map()], f"{rules}- {{conditions: {{groupResource: pods, {conditions}}}, {patches}}}")
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


def test_a_malformed_group_resource_is_refused(ruled):
    with pytest.raises(RestowError, match=r"conditions\.groupResource: .* is not a valid glob"):
        ruled([config_map()], f"- {{conditions: {{groupResource: '{{pods'}}, {REMOVE}}}")


def test_loading_the_action_leaves_its_heavy_parts_alone():
    code = "import sys, restow_actions.rules; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"re2", "restow_actions.rules.schema"} & {*modules.split()}


def test_the_example_in_the_manual_works(transformed):
    page = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    rules = Document(source="r", text=page.split("```yaml\n")[1].split("```")[0])
    web = deployment()
    web["metadata"]["labels"] = {"tier": "api"}
    done = transformed([web, ingress("door", [{"host": "a.prod.test"}])], rules=[rules])
    web = done.object("web")
    assert (web["spec"]["replicas"], web["metadata"]["labels"]["drill"]) == (1, "true")
    assert containers_of(web)[0]["env"][0] == {"name": "SEND_MAIL", "value": "false"}
    assert done.object("door")["spec"]["rules"] == [{"host": "a.stage.test"}]
