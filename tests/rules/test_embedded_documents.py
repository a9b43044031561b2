import json
import random

import pytest
import yaml

from restow import RestowError
from restow_actions.rules.embedded import Embedded
from restow_actions.rules.pointers import locate
from restow_actions.rules.schema import UNKNOWN
from support.objects import config_map

SCALARS = ["", "no", "a b", "x: #y", "two\nlines\n", "é😀", "1.10", 0, 7, 2.5, True, None]
WRITERS = [
    yaml.safe_dump,
    lambda value: yaml.safe_dump(value, indent=4, default_flow_style=None, explicit_start=True),
    lambda value: yaml.safe_dump(value, line_break="\r\n"),
    json.dumps,
    lambda value: json.dumps(value, indent="\t"),
]


def grown(dice, depth):
    if not depth or dice.random() < 0.3:
        return dice.choice(SCALARS)
    children = [grown(dice, depth - 1) for _ in range(dice.randrange(4))]
    return children if dice.random() < 0.5 else dict(zip("abc", children, strict=False))


def edited(dice, value):
    if not isinstance(value, dict | list) or dice.random() < 0.1:
        return grown(dice, 2) if dice.random() < 0.4 else value
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {key: edited(dice, child) for key, child in pairs if dice.random() < 0.8}
    kept |= {"new": grown(dice, 1)} if dice.random() < 0.3 else {}
    return kept if isinstance(value, dict) else list(kept.values())


def test_any_edit_gives_a_text_that_means_the_new_value():
    dice = random.Random(1)
    for _ in range(300):
        old, write = {"x": grown(dice, 3), "y": grown(dice, 3)}, dice.choice(WRITERS)
        obj = {"data": {"file": write(old)}}
        document = Embedded(obj, locate(obj, UNKNOWN, "/data/file")[0])
        assert document.value == old
        document.value = new = {key: edited(dice, child) for key, child in old.items()}
        document.save()
        read = json.loads if WRITERS.index(write) > 2 else yaml.safe_load
        assert read(obj["data"]["file"].value) == new


@pytest.mark.parametrize(
    ("text", "patch", "expected"),
    [
        ("a: 1 # one\nb: 2 # two\n", "operation: remove, inside: /b", "a: 1 # one\n"),
        ("a: &x 1\nb: *x\n", "operation: replace, inside: /a, value: 2", "a: &x 2\nb: *x\n"),
        ("a:\nb: 1\n", "operation: replace, inside: /a, value: x", 'a: "x"\nb: 1\n'),
        ("a: |\n  x\n\nb: 1\n", "operation: replace, inside: /a, value: 1", 'a: "1"\n\nb: 1\n'),
        ("a: 1\n---\na: 1\n", "operation: replace, inside: /1/a, value: 2", "a: 1\n---\na: 2\n"),
        ("a: 1\nb: {}\n", "operation: move, from: /a, inside: /b/c", 'b: {"c": 1}\n'),
        ("a: [x1]", "operation: regexReplace, inside: /a/*, pattern: x, value: y", 'a: ["y1"]'),
    ],
)
def test_only_what_changes_is_rewritten(patched, text, patch, expected):
    assert patched(config_map(data={"f": text}), f"- {{path: /data/f, {patch}}}")["data"]["f"] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [hunter2", "/data/f does not hold valid YAML or JSON"),
        ("hunter2", "/data/f does not hold a YAML or JSON map or list"),
        ("b: hunter2", "/data/f holds a document in which /a does not exist"),
        ("a: &x hunter2\nb: *x", "/data/f has a layout that this edit would break"),
    ],
)
def test_a_failure_names_the_path_and_no_value(patched, text, cause):
    message = patched(config_map(data={"f": text}), "- {operation: remove, path: /data/f, inside: /a}")
    assert cause in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("test", "holds"),
    [
        ("path: /data/a, exists: true", True),
        ("path: /data/a, exists: false", False),
        ("path: /spec/b/c, exists: false", True),
        ("path: /data/a*, exists: true", False),  # Without `glob`, a key means what it always has.
        ("path: /data/a*, glob: true, exists: true", True),
        ("path: /data/a, inside: /port, value: 80", True),
        ("path: /data/b, inside: /port, exists: true", False),
    ],
)
def test_conditions(patched, test, holds):
    patches = f"- {{operation: test, {test}}}\n- {{operation: add, path: /data/hit, value: x}}"
    assert ("hit" in patched(config_map(data={"a": "port: 80"}), patches)["data"]) == holds


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("operation: test, path: /a, exists: true, value: 1", "either 'value' or 'exists'"),
        ("operation: remove, path: /a, exists: true", "takes no 'exists'"),
        ("operation: remove, path: '/a[', glob: true", "not a valid glob"),
        ("operation: remove, path: /a, inside: b", "is not a path"),
    ],
)
def test_a_malformed_patch_is_refused(patched, patch, cause):
    with pytest.raises(RestowError, match=cause):
        patched(config_map(), f"- {{{patch}}}")
