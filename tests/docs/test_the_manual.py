"""The manual's examples work, and what it names exists."""

import re
import runpy
import shlex
import sys

import click
import pytest

import restow
from restow import sdk
from restow.cli.entry import cli
from support.runs import ROOT

CHANGELOG = ROOT / "CHANGELOG.md"  # It also names what has gone.
PAGES = sorted({*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")} - {CHANGELOG})
GUIDE = (ROOT / "docs" / "writing-an-action.md").read_text()
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# Where a sentence names one of these, it is Velero's flag.
VELEROS_FLAGS = {
    "--backup-repository-configmap",
    "--default-repo-maintain-frequency",
    "--default-resource-modifier-configmap",
    "--details",
    "--disable-controllers",
    "--keep-latest-maintenance-jobs",
    "--maintenance-job-",
}


PYTESTS_FLAGS = set(re.findall(r'addoption\(\s*"(--[a-z-]+)', (ROOT / "tests/conftest.py").read_text()))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def subcommand(group, name):
    return group.get_command(click.Context(group), name)


def flags_of(command):
    """Those of its subcommands too."""
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    names = command.list_commands(click.Context(command)) if isinstance(command, click.Group) else ()
    return flags.union({"--help"}, *(flags_of(subcommand(command, name)) for name in names))


def names_in(text):
    return set(re.findall(r"`([\w-]+)`", text))


@pytest.mark.parametrize("page", [*PAGES, CHANGELOG], ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())}
    assert {*PAGES} - linked == {ROOT / "README.md"}


def test_the_page_on_python_names_all_that_restow_exports():
    assert {*restow.__all__} - {*re.findall(r"`(\w+)", (ROOT / "docs/python.md").read_text())} == set()


@each_page
def test_every_flag_exists(page):
    text = page.read_text().replace("\\\n", "")
    code = "\n".join(
        re.findall(r"```(?:sh|console)\n(?s:.*?)```|`restow [^`]*`|^    restow .*", text, re.MULTILINE)
    )
    for name, arguments in re.findall(r"(?:^[ $]*|`)restow ([a-z][a-z-]*)([^`#|\n]*)", code, re.MULTILINE):
        assert (command := subcommand(cli, name)), name
        assert set(re.findall(r" (--[a-z-]+)", arguments)) <= flags_of(command), name + arguments
    others = PYTESTS_FLAGS if page.name == "testing.md" else set()
    assert set(re.findall(r"`(--[a-z-]+)", text)) - VELEROS_FLAGS - others <= flags_of(cli)


def test_the_page_on_actions_lists_exactly_those_that_exist():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "actions.md").read_text(), re.MULTILINE)
    assert names_in(" ".join(rows)) == {action.name for action in restow.actions()}


@each_page
def test_every_action_that_a_page_names_exists(page):
    named = re.findall(r"(?:[Tt]he action `|--(?:dis|en)able-actions )([a-z][\w-]+)", page.read_text())
    assert set(named) <= {action.name for action in restow.actions()}


def test_the_guide_lists_exactly_what_the_sdk_exports():
    exports = GUIDE.partition("## What `restow.sdk` exports")[2]
    assert names_in(" ".join(re.findall(r"^\| (`.*?) \|", exports, re.MULTILINE))) == set(sdk.__all__)


@pytest.fixture
def guide(tmp_path, monkeypatch):
    """A working folder that holds the files of the page on writing an action."""
    for name, text in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", GUIDE, re.DOTALL):
        (tmp_path / name).write_text(text)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("restow_internal", None)


def test_the_test_of_five_lines_passes(guide):
    runpy.run_path("test_internal.py")["test_a_load_balancer_becomes_internal"]()


def test_the_golden_test_writes_its_expectations_and_then_holds_to_them(guide, monkeypatch):
    (case := guide / "cases" / "web").mkdir(parents=True)
    service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer}}"
    (case / "input.yaml").write_text(service)
    (case / "options.yaml").write_text("provider: aws")
    check = runpy.run_path("test_cases.py")["test_case"]
    with monkeypatch.context() as rewriting:
        rewriting.setenv("RESTOW_REWRITE_GOLDEN", "1")
        check(case)
    assert "scheme: internal" in (case / "expected.yaml").read_text()

    monkeypatch.delenv("RESTOW_REWRITE_GOLDEN", raising=False)
    (case / "options.yaml").write_text("provider: gcp")
    with pytest.raises(AssertionError, match="scheme: internal"):
        check(case)


def test_the_action_with_settings_runs_as_typed(guide):
    (line,) = re.findall(r"^restow (.*team_label\.py.*)", GUIDE, re.MULTILINE)
    assert cli.main(shlex.split(line), standalone_mode=False) == 0
    assert "owner: payments" in (guide / "out.yaml").read_text()
