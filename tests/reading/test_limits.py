"""Input that is small on disk, but large or deep once it is read."""

import gzip
import json
import resource

import pytest

import restow
from restow.util.documents import Document
from support.objects import config_map
from support.runs import command, run_restore, run_transform
from support.stores import write_stored


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))


def rules(*patches, kind="patches"):
    conditions = {"groupResource": "**", "resourceNameRegex": "^item$"}
    listed = [{"conditions": conditions, kind: patches}]
    return [Document(source="r", text=json.dumps({"version": "v1", "resourceModifierRules": listed}))]


def test_a_file_beside_the_tarball_that_inflates_without_end_is_refused(tmp_path):
    write_stored(tmp_path, "b")
    folder = tmp_path / "backups" / "b"
    (folder / "b-volumeinfo.json.gz").write_bytes(gzip.compress(b" " * (1 << 20)) * 4096)
    done = command("inspect", folder, preexec_fn=capped)
    assert (done.returncode, "b-volumeinfo.json.gz" in done.stderr) == (2, True)
    assert "is larger than 256 MiB" in done.stderr


LONG = "x" * 100_000
MULTIPLYING = "a: &a [1,1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 10)}]\n" for old, new in zip("abcd", "bcde", strict=True)
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"a: &a {LONG}\nb: [{'*a, ' * 400}]", "more than 32 MiB"),
        (f"a: &a {LONG}\nb: [{'{*a : 1}, ' * 400}]", "more than 32 MiB"),
        (f"---\na: &a {LONG}\nb: [{'*a, ' * 200}]\n" * 2, "more than 32 MiB"),
        (f"---\n{MULTIPLYING}" * 10, "more than 1,000,000 values"),
        ("a: &a [*a]", "nested more than"),
        ("[" * 700 + "]" * 700, "nested more than"),
    ],
    ids=["values", "keys", "bytes of all documents", "values of all documents", "a cycle", "depth"],
)
def test_aliases_count_as_what_they_stand_for(text, words):
    with pytest.raises(restow.RestowError, match=words):
        Document(source="f", text=text).values()


def test_the_texts_within_a_rule_file_share_its_limit(backup_of):
    patches = [{"patchData": f"a: &a {LONG[:10_000]}\nb: [{'*a, ' * 1000}]"}] * 4
    with pytest.raises(restow.RestowError, match="more than 32 MiB"):
        run_transform(backup_of([config_map()]), rules=rules(*patches, kind="mergePatches"))


@pytest.mark.parametrize(
    "patches",
    [
        [{"operation": "copy", "from": "/data", "path": f"/data/{number}"} for number in range(10)],
        [{"operation": "regexReplace", "path": "/data/a", "pattern": "x", "value": "y" * 1000}],
        [{"operation": "regexReplace", "path": "/data/a", "pattern": ".+", "value": "$0" * 1000}],
        [{"operation": "regexReplace", "path": "/list/*", "pattern": "x", "value": LONG}],
        [{"operation": "replace", "path": "/list/*", "value": LONG}],
        [{"operation": "add", "path": "/list/*", "value": LONG}],
    ],
)
def test_a_rule_that_multiplies_an_item_fails_it_alone(backup_of, patches):
    objects = [config_map("item", {"a": LONG}) | {"list": ["x"] * 1000}, config_map("other")]
    run = run_transform(backup_of(objects), rules=rules(*patches))
    assert (run.outcome("item"), run.outcome("other")) == ("failed: rule-failed", "written")
    assert "more than 8 MiB" in run.result("item").message


def nested(levels, leaf):
    return json.loads('{"a":' * levels + json.dumps(leaf) + "}" * levels)


DEEPEST = "/spec" + "/a" * 511
DEEP_RULES = {
    "patches": [
        {"operation": "test", "path": "/spec", "value": nested(511, "old")},
        {"operation": "copy", "from": "/spec", "path": "/twin"},
        {"operation": "regexReplace", "path": DEEPEST, "pattern": "old", "value": "new"},
    ],
    "mergePatches": [{"patchData": {"spec": nested(511, "new")}}],
    "strategicPatches": [{"patchData": json.dumps({"spec": nested(511, "new")})}],
}


@pytest.mark.parametrize("kind", DEEP_RULES)
def test_rules_reach_the_bottom_of_an_item_at_the_limit(backup_of, kind):
    backup = backup_of([config_map("item") | {"spec": nested(511, "old")}])
    run = run_transform(
        backup, rules=rules(*DEEP_RULES[kind], kind=kind), diff=True, namespace_mapping="shop:b"
    )
    assert run.outcome("item") == "written", run.result("item").message
    assert run.object("item")["spec"] == nested(511, "new")
    assert ("rules", DEEPEST, "old", "new") in run.result("item").changes


def test_an_item_at_the_limit_is_created_compared_and_updated(tmp_path, cluster, ns, backup_of):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"wells.{ns}.test"},
        "spec": {
            "group": f"{ns}.test",
            "scope": "Namespaced",
            "names": {"kind": "Well", "plural": "wells"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    well = {"apiVersion": f"{ns}.test/v1", "kind": "Well", "metadata": {"name": "item"}}
    backup = backup_of([crd, well | {"spec": nested(511, "old")}], ns)
    changing = {"rules": rules(*DEEP_RULES["patches"]), "diff": True, "existing_resource_policy": "update"}
    runs = [run_restore(backup, cluster, **options) for options in ({}, {}, changing)]
    assert [run.outcome("item") for run in runs] == ["created", "unchanged", "updated"]
