import json
import os
import re
import subprocess
import sys
from base64 import b64encode
from unittest.mock import patch

import pytest
import yaml
from click.testing import CliRunner

import restow
from restow.cli.entry import cli
from restow.sdk import Action
from restow.sdk.testing import run_action
from support import objects as o
from support.runs import ROOT, command


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({}, "5Gi"),
        ({"provider": "aws"}, "5Gi"),
        ({"provider": "alibabacloud"}, "20Gi"),
        ({"provider": "velero.io/alibabacloud"}, "20Gi"),
        ({"provider": "aws", "enabled_actions": "minimum-disk-size"}, "20Gi"),
        ({"provider": "alibabacloud", "disabled_actions": "minimum-disk-size"}, "5Gi"),
    ],
    ids=str,
)
def test_a_scoped_action_runs_for_its_provider_or_when_switched_on(transformed, options, size):
    run = transformed([o.claim(), o.volume(), o.volume("big", {"capacity": {"storage": "1T"}})], **options)
    assert run.object("data")["spec"]["resources"]["requests"]["storage"] == size
    assert [run.object(name)["spec"]["capacity"]["storage"] for name in ("disk", "big")] == [size, "1T"]


def test_a_misspelt_action_is_an_error(transformed):
    with pytest.raises(restow.RestowError, match="did you mean 'service'"):
        transformed([o.claim()], disabled_actions="servcie")


@pytest.fixture(scope="module")
def with_the_docs_action(tmp_path_factory):
    """The environment of a command once the package in docs/writing-an-action.md is installed."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    page = (ROOT / "docs" / "writing-an-action.md").read_text()
    for name, text in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", page, re.DOTALL):
        (source / name).write_text(text)
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source], check=True
    )
    return os.environ | {"PYTHONPATH": str(site)}


def test_a_third_partys_action_is_listed_with_its_origin_and_why_it_stays_off(with_the_docs_action):
    listed = json.loads(command("actions", "-o", "json", env=with_the_docs_action).stdout)
    assert [action["order"] for action in listed] == sorted(action["order"] for action in listed)
    (theirs,) = (action for action in listed if action["origin"] != "restow")
    assert (theirs["name"], theirs["origin"], theirs["runs"]) == (
        "internal-load-balancers",
        "restow-internal",
        False,
    )
    assert theirs["whyNot"] == "it is for aws, and the provider is unknown"


def test_a_third_partys_action_runs_and_an_exception_in_it_fails_one_item(with_the_docs_action, backup_of):
    broken = o.obj("v1", "Service", "broken")
    backup = backup_of([o.service(spec={"type": "LoadBalancer"}), broken])
    done = command("transform", backup, "-o-", "--provider=aws", env=with_the_docs_action)
    assert "aws-load-balancer-scheme: internal" in done.stdout
    assert "services/shop/broken: the action internal-load-balancers raised KeyError" in done.stderr
    assert (done.returncode, "1 written, 1 failed" in done.stderr) == (1, True)


ACTION_FILE = """
from restow.sdk import Action, Settings

class Owner(Settings):
    team: str = "nobody"

class Label(Action):
    name = "{name}"
    resources = ("configmaps", "secrets", "services")
    settings: Owner

    def apply(self, item, context):
        item.labels[self.name] = self.settings.team
        item.body["data"]
"""


@pytest.fixture
def action_file(tmp_path):
    def write(name="owner"):
        (path := tmp_path / f"{name}.py").write_text(ACTION_FILE.format(name=name))
        return path

    return write


def test_each_action_file_runs_with_its_settings_from_the_options_file(action_file, backup_of, tmp_path):
    (tmp_path / "options.yaml").write_text("actionSettings: {owner: {team: shop}}")
    flags = "--action", action_file(), "--action", action_file("payer"), "-f", tmp_path / "options.yaml"
    status, output, _ = in_process("transform", backup_of([o.config_map()]), "-o-", *flags)
    labels = list(yaml.safe_load_all(output))[-1]["metadata"]["labels"]
    assert (status, labels["owner"], labels["payer"]) == (0, "shop", "nobody")

    (tmp_path / "options.yaml").write_text("actionSettings: {owner: {taem: shop}}")
    with pytest.raises(restow.RestowError, match=r"actionSettings\.owner: unknown key 'taem'"):
        in_process("actions", *flags)


def in_process(*arguments):
    with patch("signal.signal"):
        done = CliRunner().invoke(
            cli, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False
        )
    return done.return_value, done.stdout, done.stderr


def test_actions_lists_an_action_file(action_file):
    assert re.search(
        r"owner +owner-file +configmaps.* yes", in_process("actions", "--action", action_file())[1]
    )


@pytest.mark.parametrize("words", ["inspect", "transform -o-"])
def test_only_verbose_shows_an_actions_traceback(action_file, backup_of, words):
    arguments = *words.split(), backup_of([o.service()]), "--action", action_file()
    quiet, verbose = ("".join(in_process(*arguments, *flags)[1:]) for flags in ((), ["-v"]))
    assert "the action owner raised KeyError" in quiet
    assert "Traceback" not in quiet
    assert re.search(r'owner.py", line 14, in apply\n +item.body\["data"\]', verbose)


@pytest.mark.parametrize(
    "scope",
    [{"resources": each} for each in ("deployments.apps", ("deployments",), ["Deployment"], ("deploy",))],
    ids=str,
)
def test_a_scope_may_be_a_lone_string_or_have_kubectl_s_names(scope):
    members = {"name": "mine", "namespaces": "default", "apply": lambda _, item, __: item.warn("seen", "")}
    mine = type("Mine", (Action,), members | scope)
    assert [run_action(mine(), each).warnings for each in (o.workload(), o.service())] == [["seen"], []]


def test_a_malformed_selector_is_named(tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "import restow.sdk as s\nclass Mine(s.Action): selector = 'a in ('"
    )
    with pytest.raises(restow.RestowError, match=r"Mine\.selector: 'a in \(' is not a label requirement"):
        in_process("actions", "--action", path)


def test_an_action_file_cannot_come_from_an_options_file_or_go_to_a_service(action_file, tmp_path):
    path = action_file()
    path.write_text("raise SystemExit('it ran')")
    (tmp_path / "options.yaml").write_text(f"action: {path}")
    with pytest.raises(restow.RestowError, match="unknown key 'action'"):
        in_process("actions", "-f", tmp_path / "options.yaml")
    with pytest.raises(restow.RestowError, match="--action cannot be used with --server"):
        in_process("restore", f"--server=unix:{tmp_path}/none", "--from-backup=b", "--action", path)


def test_twice_verbose_shows_each_request_but_no_secret(action_file, backup_of, cluster, ns):
    value = b64encode(b"hunter2-hunter2").decode()
    secret = o.secret() | {"data": {"password": value}}
    embedding = o.obj("v1", "ConfigMap", "embedding") | {"data": {"a.yaml": yaml.safe_dump(secret)}}
    arguments = "restore", "--kubeconfig", cluster.kubeconfig, "--action", action_file(), "--yes"
    said = in_process(*arguments, backup_of([secret, embedding, o.config_map()], ns), "-vv")[2]
    assert re.search(rf'POST /api/v1/namespaces/{ns}/configmaps\S* 201 .*"owner":"nobody"', said)
    assert re.search(rf"POST /api/v1/namespaces/{ns}/secrets\S* 201", said)

    changed = backup_of([secret | {"data": {"other": value}}], ns)
    said += in_process(*arguments, changed, "--existing-resource-policy=update", "-vv")[2]
    assert re.search(rf"(PATCH|PUT) /api/v1/namespaces/{ns}/secrets/login", said)
    assert value not in said
    assert "/api/v1" not in in_process(*arguments, changed, "-v")[2]
