"""Each folder of testdata/ is a transform: input.yaml and options.yaml, and what they should give."""

import io

import pytest
import yaml

import restow
from support.backups import write_backup
from support.runs import ROOT

CASES = sorted(path.parent for path in (ROOT / "testdata").glob("*/input.yaml"))


def described(result):
    fields = {
        key: value
        for key, value in result.to_json().items()
        if value and key not in ("apiVersion", "kind", *result.ref._fields)
    }
    return {"item": str(result.ref), **fields}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_transform_gives_what_is_expected(case, tmp_path, request, monkeypatch):
    monkeypatch.chdir(case)  # So that messages name files alike on every machine.
    backup = write_backup(tmp_path / "golden.tar.gz", yaml.safe_load_all((case / "input.yaml").read_text()))
    spec = restow.read_spec("options.yaml") if (case / "options.yaml").exists() else None
    summary = restow.transform(backup, output := io.BytesIO(), spec)
    results = yaml.safe_dump(
        [*map(described, summary.results)], sort_keys=False, default_flow_style=None, width=120
    )
    for name, text in (("expected.yaml", output.getvalue().decode()), ("results.yaml", results)):
        if request.config.getoption("--rewrite-golden"):
            (case / name).write_text(text)
        assert text == (case / name).read_text(), "if the change is right, run `make golden`"
