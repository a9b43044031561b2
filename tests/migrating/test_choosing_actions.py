import json
import os
import re
import subprocess
import sys

import pytest

import restow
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
