"""A value takes the type of the field that it is bound for."""

import json

import pytest

from restow.util.documents import Document
from rules.samples import config_map, containers_of, deployment, secret, widget, widget_crd

API = "/spec/template/spec/containers/0"
TEXT_FIELDS = ["/metadata/labels/x", "/metadata/annotations/x", f"{API}/env/0/value", f"{API}/image"]


def add(path, value):
    return f"- operation: add\n  path: {path}\n  value: {value}\n"


def find(obj, path):
    for step in path.split("/")[1:]:
        obj = obj[int(step) if isinstance(obj, list) else step]
    return obj


def spelt(value):
    """Tells 1 from 1.0 and true."""
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize(
    "text", ["true", "no", "3", "1.10", "007", "1e3", "2031-01-02", "12345678901234567890123"]
)
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_string_field_gets_the_text_as_written(patched, text, quote):
    done = patched(
        deployment(), "".join(add(path, quote + text + quote) for path in [*TEXT_FIELDS, f"{API}/args/0"])
    )
    assert [find(done, path) for path in TEXT_FIELDS] == [text] * 4
    assert containers_of(done)[0]["args"] == [text, "a", "b", "c"]


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("/spec/replicas", '"3"', 3),
        ("/spec/replicas", "3.0", 3),
        ("/spec/paused", "yes", True),
        ("/spec/paused", '"False"', False),
        ("/spec/strategy/rollingUpdate/maxSurge", '"2"', 2),
        ("/spec/strategy/rollingUpdate/maxSurge", "50%", "50%"),
        (f"{API}/resources/limits/cpu", "0.50", "0.50"),
        (f"{API}/securityContext", "'{\"runAsUser\": 9007199254740993}'", {"runAsUser": 2**53 + 1}),
        ("/spec/template/spec/volumes/0/secret", "{defaultMode: 0644}", {"defaultMode": 420}),
        (f"{API}/args", "'[1.10, true]'", ["1.10", "true"]),
        ("/metadata/annotations/x", "'{\"a\": 1}'", '{"a": 1}'),
        ("/metadata/annotations/x", "'[main]'", "[main]"),
        ("/metadata/annotations/x", "'\"3\"'", "3"),
        ("/metadata/annotations/x", "'null'", "null"),
        ("/metadata/annotations/x", "", ""),
        ("/metadata/annotations/x", r"'one\ntwo'", "one\ntwo"),
        ("/metadata/annotations/x", r'"one\ntwo"', "one\ntwo"),
        ("/metadata/annotations/x", r"'C:\data'", r"C:\data"),
        ("/metadata/annotations/x", "'a\", \"path\": \"/b'", 'a", "path": "/b'),
    ],
)  # fmt: skip
def test_a_value_is_read_for_its_field(patched, path, value, expected):
    assert spelt(find(patched(deployment(), add(path, value)), path)) == spelt(expected)


def test_null_unsets_a_named_field(patched):
    assert containers_of(patched(deployment(), add(f"{API}/image", "'null'")))[0]["image"] is None


@pytest.mark.parametrize(
    ("path", "value", "problem"),
    [
        ("/spec/replicas", "many", "/spec/replicas takes an integer"),
        ("/spec/replicas", "true", "/spec/replicas takes an integer"),
        (f"{API}/args", "one", "args takes a list"),
        (f"{API}/args", "'[one'", "args is given malformed JSON"),
        ("/metadata/labels", "{a: [b]}", "/metadata/labels/a takes a string"),
    ],
)
def test_a_value_that_cannot_fit_fails_the_item(patched, path, value, problem):
    assert problem in patched(deployment(), add(path, value))


def test_a_failure_shows_no_secret(patched):
    message = patched(secret(password="aHVudGVyMg=="), add("/immutable", "swordfish"))
    assert message == "r.yaml, rule 1: /immutable takes true or false, which the rule's value is not"


def test_a_custom_resource_is_typed_by_its_crd_then_by_the_old_value_then_by_looks(patched):
    crd = widget_crd(
        tag={"type": "string"}, size={"type": "integer"}, port={"x-kubernetes-int-or-string": True}
    )
    keys = ["tag", "size", "port", "old", "new"]
    patches = "".join(add(f"/spec/{key}", '"10"') for key in keys) + add("/metadata/labels", "{a: 10}")
    done = patched(widget(old="x", size="large"), patches, beside=[crd])
    assert done["spec"] == {"tag": "10", "size": 10, "port": 10, "old": "10", "new": 10}
    assert done["metadata"]["labels"]["a"] == "10"


def test_the_targets_crd_serves_where_the_backup_has_none(cluster, restored, ns):
    group = f"{ns}.test"
    assert restored([widget_crd(group, tag={"type": "string"})]).summary.exit_status == 0
    rule = "{conditions: {groupResource: 'widgets.**'}, mergePatches: [{patchData: 'spec: {tag: 1.10}'}]}"
    restored(
        [widget(group)], rules=[Document(source="r", text=f"version: v1\nresourceModifierRules: [{rule}]")]
    )
    assert cluster.get(f"widgets.{group}", ns, "gizmo")["spec"] == {"tag": "1.10"}


@pytest.mark.parametrize("kind", ["mergePatches", "strategicPatches"])
def test_unquoted_scalars_in_patch_data_are_typed_too(patched, kind):
    patch = "- patchData: |\n    data: {tag: 1.10, on: no, null: 007, gone: null}\n    immutable: yes\n"
    done = patched(config_map(data={"gone": "x", "kept": "y"}), patch, kind=kind)
    assert done["data"] == {"kept": "y", "tag": "1.10", "on": "no", "null": "007"}
    assert done["immutable"] is True
