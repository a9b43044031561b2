"""`diff` and `get` do work in proportion to their input, and print what the plain way would."""

import difflib
import json
from contextlib import redirect_stdout
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restow
from restow.cli.entry import cli
from restow.report.comparison import hunk_lines, json_manifest, yaml_manifest
from restow.util.line_diff import Matcher, unified_hunks
from restow.util.yaml_text import to_yaml
from support import objects as o
from support.backups import write_backup
from support.work import calls_in, peak_bytes_in


@settings(deadline=None, max_examples=60)
@given(st.randoms(use_true_random=True), st.sampled_from([0, 1, 5, 40, 300]), st.sampled_from([2, 10, 500]))
def test_the_hunks_are_those_of_difflib(dice, length, variety):
    def line():
        return "common" if dice.random() < 0.2 else str(dice.randrange(variety))

    old, rate = [line() for _ in range(length)], dice.random() / 2
    new = [
        each for kept in old for each in ([kept] if dice.random() > rate else [line()] * dice.randrange(3))
    ]
    cut = dice.choice([0, dice.randint(0, len(new))])
    new = new[cut:] + new[:cut]
    assert [*unified_hunks(old, new)] == [*islice(difflib.unified_diff(old, new, lineterm=""), 2, None)]
    ours, theirs = (each(None, old, new, autojunk=False) for each in (Matcher, difflib.SequenceMatcher))
    assert ours.get_opcodes() == theirs.get_opcodes()


def with_lines(values):
    return o.config_map(data={"file": "\n".join(values)})


def with_env(values):
    env = [{"name": f"V{number}", "value": value} for number, value in enumerate(values)]
    return o.workload(pod={"containers": [{"name": "main", "image": "app", "env": env}]})


@pytest.mark.parametrize("object_with", [with_lines, with_env])
def test_a_diff_with_many_changes_takes_linear_work(tmp_path, object_with):
    def calls_for(count):
        old = write_backup(tmp_path / "old.tar.gz", [object_with(f"v{n}" for n in range(count))])
        new = write_backup(tmp_path / "new.tar.gz", [object_with(f"v{n}{n % 2 * 'x'}" for n in range(count))])
        lines = []
        calls = calls_in(lambda: lines.extend(hunk_lines(restow.diff(old, new).differences[0])))
        assert sum(style == "added" for style, _ in lines) == count // 2
        return calls

    calls_for(2)
    fixed = calls_for(2)
    assert calls_for(1200) - fixed < 5 * (calls_for(300) - fixed)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_list_in_pieces_is_the_list_as_a_whole(count):
    texts = "two\nlines\n\n", "\u202e é", "[]"
    items = [o.config_map(f"c{n}", {"a": "1e3"}) | {"z": texts[n]} for n in range(count)]
    whole = {"apiVersion": "v1", "kind": "List", "items": items}
    assert b"".join(yaml_manifest(items, is_one=False)) == to_yaml(whole)
    assert b"".join(json_manifest(items, is_one=False)).decode() == json.dumps(whole, indent=2) + "\n"


@pytest.mark.parametrize("output", [["-o", "yaml"], ["-o", "json"], ["-o", "name"], []])
def test_get_holds_few_objects_at_a_time(tmp_path, output):
    def peak_for(count):
        objects = [o.config_map(f"c{n}", {"file": f"{n} " * 10_000}) for n in range(count)]
        backup = write_backup(tmp_path / "backup.tar.gz", objects)
        words = ["get", str(backup), "*", "--show-secrets", *output]
        with (tmp_path / "out").open("w") as file, redirect_stdout(file):
            peak = peak_bytes_in(lambda: cli.main(words, standalone_mode=False))
        assert (tmp_path / "out").read_text().count("\n") >= count
        return peak

    peak_for(1)
    assert peak_for(150) - peak_for(50) < 100 * 10_000  # The hundred objects have three times that.
