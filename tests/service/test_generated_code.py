import runpy
from pathlib import Path


def test_the_committed_code_is_what_the_protos_generate():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "protos.py"))
    assert script["committed"]() == script["generated"](), "run python scripts/protos.py"
