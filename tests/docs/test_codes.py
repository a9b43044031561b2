"""Every code has a level, a meaning and, unless it is a note, a remedy."""

import ast
import re

import pytest

import restow
from restow.model.codes import Level, all_codes
from support.runs import ROOT, invoke

# Among the arguments of these, a single lower-case word is a code.
TAKE_A_CODE = {
    "warn",
    "Notice",
    "skip",
    "ItemSkipped",
    "fail",
    "ItemError",
    "NotYet",
    "refuse",
    "Result",
    "Written",
}
NEVER_SHOWN = {"stateful", "needs"}


def codes_in_the_source():
    for path in (*(ROOT / "engine").rglob("*.py"), *(ROOT / "actions").rglob("*.py")):
        for call in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)):
            name = getattr(call.func, "attr", getattr(call.func, "id", ""))
            arguments = [each.value for each in call.keywords if each.arg == "warning"]
            arguments += call.args if name in TAKE_A_CODE else ()
            texts = (each.value for each in arguments if isinstance(each, ast.Constant))
            yield from (text for text in texts if re.fullmatch(r"[a-z]+(-[a-z]+)*", str(text)))


def test_every_code_in_the_source_has_a_level():
    found = {*codes_in_the_source()}
    assert len(found) > 150
    assert found - all_codes().keys() - NEVER_SHOWN == set()


def test_all_but_notes_have_a_remedy():
    assert [code.name for code in restow.explain() if code.level is not Level.NOTE and not code.remedy] == []


def test_explain_prints_one_entry_or_all():
    assert invoke("explain", "claim-empty").stdout.startswith("claim-empty: incomplete\nThe PVC held data")
    assert len(invoke("explain").stdout.splitlines()) == len(all_codes()) + 1
    unknown = invoke("explain", "claim-emtpy")
    assert (unknown.returncode, "did you mean 'claim-empty'" in unknown.stderr) == (2, True)


@pytest.mark.parametrize(
    ("word", "meant"), [("claim-emtpy", "claim-empty"), ("system-workload", "system-workloads")]
)
def test_a_misspelt_allowance_is_refused(word, meant):
    with pytest.raises(ValueError, match=f"did you mean '{meant}'"):
        restow.RestoreSpec(allow=[word])
