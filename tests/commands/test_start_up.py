"""Counts the work that every run does, whatever its size."""

import os
import subprocess
import sys
from itertools import count

import pytest

from restow.cli.console import Console
from restow.cli.entry import cli
from restow.util.globs import matches, matches_any
from restow.util.precompiled import precompiled
from support import objects as o
from support.runs import noted_requests

# The command line, and then what it has loaded.
TELLS = """
import atexit, sys
from restow.cli import main

def tell():
    from restow.cli.command import cli
    from restow.kinds.profiles.schema import Section

    built = [each.__name__ for each in Section.__subclasses__() if each.__pydantic_complete__]
    print(*sys.modules, "|", *built, "|", *cli.commands["volumes"].commands)

atexit.register(tell)
main()
"""


def test_a_restore_loads_only_what_it_needs(cluster, backup_of, ns):
    backup = backup_of([o.config_map()], ns)
    command = sys.executable, "-c", TELLS, "restore", backup, "--kubeconfig", cluster.kubeconfig
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-c", "import restow; restow.profiles()"], env=environment, check=True)
    told = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)
    modules, models, subcommands = (set(part.split()) for part in told.split("|"))
    unneeded = {"restow.cli.entry", "restow.publishing.upload", "restow.targets.outputs"}
    assert modules.isdisjoint({*unneeded, "botocore", "cryptography", "grpc", "jinja2", "kubernetes", "rich"})
    assert not models  # The profiles were not parsed again.
    assert subcommands == {*cli.commands["volumes"].commands}


def test_planning_waits_for_no_read_after_discovery(restored, ns):
    with noted_requests() as sent, noted_requests(only_this_thread=True) as awaited:
        restored([o.namespace(ns), o.config_map(), o.service()], dry_run=True)
    assert awaited == [("GET", "/version"), ("GET", "/apis")]
    assert [path for _, path in sent].count("/api/v1/nodes") == 1


def test_workers_that_wait_for_the_gil_wake_rarely_but_only_during_a_run(monkeypatch):
    def run(**callbacks):
        raise InterruptedError(sys.getswitchinterval())

    monkeypatch.setattr("signal.signal", lambda *_: None)
    before = sys.getswitchinterval()
    with pytest.raises(InterruptedError) as during:
        Console().follow(run)
    assert (round(during.value.args[0] / before), sys.getswitchinterval()) == (10, before)


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Returns the number of the build whose result is used."""
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    (tmp_path / "__pycache__").mkdir()
    (source := tmp_path / "source").write_text("one")
    numbers = count(1)
    return lambda version="1": precompiled(str(tmp_path / "module.py"), numbers.__next__, [source], version)


def test_a_precompiled_result_lasts_until_its_inputs_change(builds, tmp_path):
    assert (builds(), builds()) == (1, 1)
    (tmp_path / "source").write_text("two")
    assert (builds(), builds(), builds("2")) == (2, 2, 3)


def test_a_damaged_result_is_built_again(builds, tmp_path):
    builds()
    (kept,) = tmp_path.glob("__pycache__/*")
    kept.write_bytes(kept.read_bytes()[:-1])
    assert (builds(), builds()) == (2, 2)


def test_nothing_is_kept_where_bytecode_is_not(builds, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        assert (builds(), builds()) == (1, 2)
    (tmp_path / "__pycache__").rmdir()
    assert (builds(), builds()) == (3, 4)


@pytest.mark.parametrize(
    "pattern", ["ab", "a*", "*b", "a?b", "{a,x}b", "a[a-c]", r"a\b", r"a\*b", "a,b", "ab*ab"]
)
def test_the_shortcut_of_a_glob_changes_no_answer(pattern):
    texts = "", "a", "ab", "a*b", "a,b", "xb", "abab", "ba"
    assert [matches(pattern, text) for text in texts] == [matches_any((pattern,), text) for text in texts]
