"""The commands of the pages on results, rehearsals, transforms and Python work as they are typed."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

import restow
from restow.cli.entry import cli
from support.clusters import started
from support.pages import blocks
from support.runs import EXAMPLES, ROOT

PAGE = (ROOT / "docs/results.md").read_text()
SCRIPT = "".join(
    each for page in ("results", "rehearse", "transform") for each in blocks(f"docs/{page}.md", "sh")
)
COMMANDS = re.findall(r"^restow (.*)", SCRIPT, re.MULTILINE)


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)


def run(lines):
    for line in lines:
        assert cli.main(shlex.split(line), standalone_mode=False) == 0, line


@pytest.mark.slow
def test_the_baseline_and_the_transforms():
    run(line for line in COMMANDS if "--like" not in line)
    summary = json.loads(Path("summary.json").read_text())
    assert (summary["regressions"], summary["volumeDataTried"]) == ([], False)
    assert [field for field in summary if f"`{field}`" not in PAGE] == []
    assert int(ElementTree.parse("junit.xml").getroot().get("tests")) == sum(summary["totals"].values()) + 1
    assert summary["backupSha256"] in Path("report.html").read_text()
    assert Path("gitops/shop/deployments.apps_web.yaml").is_file()
    assert restow.inspect("for-vendor.tar.gz").resources["deployments.apps"] == 1


@pytest.mark.slow
def test_what_needs_a_second_cluster():
    for there in started("1.34"):
        Path("dr.kubeconfig").symlink_to(there.kubeconfig)
        run(line for line in COMMANDS if "--like" in line or "--results baseline" in line)
        exec(blocks("docs/python.md", "python")[1], names := {"restow": restow})
    assert names["facts"]["regressions"] == []
    assert there.server in names["facts"]["target"]["Like"]
