import json
import os
import pty
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from restow.cli.entry import cli
from support import objects as o
from support.runs import COMMAND, command, invoke


def test_results_are_one_private_line_per_item_and_the_rest_goes_to_standard_error(
    tmp_path, backup_of, cluster, ns
):
    backup = backup_of([o.config_map(), o.secret(), o.obj("v1", "Event", "e")], ns).read_bytes()
    flags = "--kubeconfig", cluster.kubeconfig, "--exclude-resources", "secret", "--results", tmp_path / "r"
    done = command("restore", "-", *flags, stdin=backup)
    lines = {line["name"]: line for line in map(json.loads, (tmp_path / "r").read_text().splitlines())}
    assert (done.returncode, done.stdout) == (0, "")
    assert {name: line["outcome"] for name, line in lines.items()} == {
        "settings": "created",
        "login": "excluded",
        "e": "skipped",
    }
    contract = {
        "resource": "configmaps",
        "namespace": ns,
        "reason": "",
        "message": "",
        "warnings": [],
        "actions": [],
    }
    assert lines["settings"].items() >= contract.items()
    assert stat.S_IMODE((tmp_path / "r").stat().st_mode) == 0o600
    assert [line.partition(":")[0] for line in done.stderr.splitlines()[:5]] == [
        "Context",
        "Server",
        "Backup",
        "Restore",
        "Items",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("restore BACKUP", "no cluster is configured"),
        ("restore BACKUP --kubeconfig nowhere", "nowhere does not exist"),
        ("transform nothing.tgz -o-", "cannot read nothing.tgz"),
        ("transform BACKUP", "--output"),
        ("transform BACKUP -o- --include-namespaces none", "select none"),
        ("transform BACKUP -o- --namespace-mappings a", "--namespace-mappings"),
        ("transform BACKUP -o- --selector =", "--selector"),
        ("transform BACKUP -o- --target-version 2", "not a Kubernetes version"),
        ("transform BACKUP -o- --results BACKUP", "named twice"),
        ("transform BACKUP -o- --junit same --summary same", "named twice"),
        ("transform BACKUP -o- --include-namespaces=", "--include-namespaces is empty"),
        ("transform BACKUP -o- --pased", "--paused"),
    ],
)
def test_a_run_that_cannot_start_exits_with_2_and_names_the_cause(backup_of, arguments, words):
    done = invoke(*arguments.replace("BACKUP", str(backup_of([o.config_map()]))).split())
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize(("flag", "written"), [("", 1), ("=true", 1), ("=false", 0)])
def test_a_switch_takes_gos_syntax_and_not_the_next_word(backup_of, flag, written):
    backup = backup_of([o.config_map(), o.storage_class()])
    done = invoke(
        "transform", f"--include-cluster-resources{flag}", backup, "-o-", "--include-namespaces=shop"
    )
    assert done.stdout.count("kind: StorageClass") == written


@pytest.mark.parametrize(
    ("flags", "answer", "status"), [([], b"\n", 2), ([], b"y\n", 0), (["--yes"], b"", 0)]
)
def test_on_a_terminal_it_asks_first(backup_of, cluster, ns, flags, answer, status):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    arguments = ["restore", backup_of([o.config_map()], ns), "--kubeconfig", cluster.kubeconfig, *flags]
    done = subprocess.run(
        [*COMMAND, *arguments], stdin=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert done.returncode == status
    assert ("[y/N]" in shown, "1/1" in shown) == (not flags, status == 0)
    assert bool(cluster.get("configmaps", ns, "settings")) == (status == 0)


def test_help_loads_no_heavy_package():
    script = "import sys, restow.cli; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"grpc", "kubernetes", "pydantic", "rich", "urllib3", "yaml"}.isdisjoint(loaded)


def commands_of(group, path=()):
    for name, each in group.commands.items():
        yield from (
            commands_of(each, (*path, name)) if isinstance(each, click.Group) else [((*path, name), each)]
        )


def help_of(*path):
    return CliRunner().invoke(cli, [*path, "--help"], terminal_width=80).output


@pytest.mark.parametrize(
    ("path", "each"), list(commands_of(cli)), ids=lambda value: getattr(value, "name", "")
)
def test_help_ends_with_examples_that_parse(path, each):
    examples = help_of(*path).partition("\nExamples:\n")[2].splitlines()
    assert len(examples) == len(each.examples) > 0
    for words in map(shlex.split, examples):
        assert words[: len(path) + 1] == ["restow", *path]
        each.make_context(each.name, words[len(path) + 1 :])


def test_no_two_options_of_a_command_share_a_name():
    """Groups of options are declared apart, and one would get the other's value."""
    for path, each in commands_of(cli):
        names = [param.name for param in each.params]
        assert len(names) == len(set(names)), path


def test_the_command_list_has_whole_summaries():
    listing = " ".join(help_of().split())
    for each in cli.commands.values():
        assert (" ".join(each.help.partition("\n\n")[0].split()) in listing) != each.hidden


def test_flags_are_listed_under_headings():
    sections = {part.partition(":")[0]: part for part in help_of("restore").split("\n\n")}
    assert "--include-namespaces" in sections["Selection"]
    assert "--kubeconfig" in sections["Cluster"]


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("resu", ["resume"]),
        ("restore --yes --dry-r", ["--dry-run"]),
        ("restore --allow update-crds,delete-c", ["update-crds,delete-claims", "update-crds,delete-crds"]),
        ("restore --allow = sys", ["system-workloads"]),
        ("restore --existing-resource-policy none,cm : up", ["update"]),
        ("restore --existing-resource-policy cm :", ["none", "recreate", "update"]),
        ("rehearse --fail-on an", ["any"]),
        ("transform --fail-on stray", ["stray-files"]),
        ("inspect --disable-actions map-z", ["map-zones"]),
    ],
)
def test_completion_offers_commands_flags_and_values(words, offered):
    """The words are split as bash splits them."""
    asked = {"COMP_WORDS": f"restow {words}", "COMP_CWORD": str(len(words.split()))}
    done = CliRunner().invoke(cli, prog_name="restow", env=asked | {"_RESTOW_COMPLETE": "bash_complete"})
    assert done.output.split() == [f"plain,{value}" for value in offered]


def test_bash_runs_the_completion_script():
    script = CliRunner().invoke(cli, ["completion", "bash"]).stdout
    script += (
        'COMP_WORDS=(restow restore --allow sys); COMP_CWORD=3; _restow_completion restow; echo "$COMPREPLY"'
    )
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=os.environ | path) == b"system-workloads\n"
