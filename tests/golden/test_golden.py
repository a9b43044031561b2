"""Each folder of testdata/ is a case. `make golden` rewrites what they expect."""

import io

import pytest
import yaml

import restow
from restow.sdk.testing import _spec_of, check_golden, run_chain
from support.runs import ROOT

TESTDATA = ROOT / "testdata"
CASES = sorted(path for path in TESTDATA.iterdir() if path.is_dir())

# These act only on what they find in a cluster, though they do not give that as their reason to be idle.
NEED_A_CLUSTER = {"scale-down", "shared-object", "system-workload"}
NEED_A_DUMP = {"masked-values"}  # A case is read as a Velero backup.


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_gives_what_is_expected(case):
    check_golden(case)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_gives_the_same_from_its_yaml_as_from_its_tarball(case):
    spec, output = _spec_of(case), io.BytesIO()
    from_tarball = run_chain(case / "input.yaml", spec)
    with (case / "input.yaml").open("rb") as dump:
        summary = restow.transform(dump, output, spec)
    assert list(yaml.safe_load_all(output.getvalue())) == from_tarball.objects
    outcomes = (
        [(r.ref, r.outcome, r.reason) for r in each.results] for each in (summary, from_tarball.summary)
    )
    assert next(outcomes) == next(outcomes)


def test_every_action_that_can_run_offline_has_a_case():
    runs = (run for case in CASES for run in yaml.safe_load_all((case / "results.yaml").read_text()))
    shown = {name for run in runs for result in run for name in result.get("actions", ())}
    offline = {each.name for each in restow.actions() if each.why_not != "the target is not a cluster"}
    assert offline - shown == NEED_A_CLUSTER | NEED_A_DUMP


def test_the_readme_lists_every_case():
    readme = (TESTDATA / "README.md").read_text()
    assert [case.name for case in CASES if f"[{case.name}]({case.name})" not in readme] == []
