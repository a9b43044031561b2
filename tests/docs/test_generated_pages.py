"""The pages that are made from the code are current, and leave nothing out."""

import runpy

import pytest

import restow
from restow.cli.entry import cli
from support.runs import ROOT, command


def script(name):
    return runpy.run_path(str(ROOT / "scripts" / name))


@pytest.mark.parametrize("name", script("manual.py")["SCRIPTS"])
def test_the_page_is_current(name):
    made = script(name)
    assert made["PAGE"].read_text() == made["text"](), "run scripts/manual.py"


def test_every_project_has_a_sentence():
    made = script("operators.py")
    assert [each.metadata.name for each in made["projects"]() if not any(made["sentences"](each))] == []


def test_the_limits_name_each_project_that_was_run():
    facts = (each.metadata for each in script("operators.py")["projects"]())
    run = [f"{each.title} {each.run_with}" for each in facts if each.run_with]
    assert run
    assert [each for each in run if each not in (ROOT / "docs/limits.md").read_text()] == []


def test_every_command_and_flag_is_listed():
    made, page = script("commands.py"), (ROOT / "docs/commands.md").read_text()
    commands = dict(made["commands"]())
    assert {name.split()[0] for name in commands} >= {
        n for n, each in cli.commands.items() if not each.hidden
    }
    names = [*commands, *(flag for each in commands.values() for _, flag in made["flags_of"](each))]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_every_key_of_an_options_file_that_is_listed_exists():
    for key in script("commands.py")["NESTED_KEYS"].values():
        outer, inner = key.split(".")
        value = "pods" if outer == "restoreStatus" else 1
        assert (
            inner
            in restow.RestoreSpec.model_validate({outer: {inner: value}}).model_dump(by_alias=True)[outer]
        )


def test_the_index_of_codes_shows_what_explain_prints():
    assert command("explain", "held-back").stdout in (ROOT / "docs/codes.md").read_text()
