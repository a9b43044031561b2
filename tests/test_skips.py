"""CI fails if it skips a test without meaning to."""

import subprocess
import sys

import pytest

from support.runs import ROOT
from support.skips import INTENDED

TESTS = {
    "test_intended.py": f"import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip({INTENDED[0]!r})",
    "test_marked.py": "import pytest\n@pytest.mark.skip(reason='no node')\ndef test_c(): pass",
    "test_module.py": "import pytest\npytest.importorskip('absent_package')",
}


@pytest.mark.parametrize(("files", "flags"), [(["test_intended.py"], []), (list(TESTS), ["-pxdist", "-n1"])])
def test_only_a_skip_that_is_not_named_fails_the_run(tmp_path, files, flags):
    for name in files:
        (tmp_path / name).write_text(TESTS[name])
    command = [sys.executable, "-m", "pytest", "-q", "-p", "support.skips", *flags]
    environment = {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    named = [name for name in files if name in done.stdout.partition("does not allow")[2]]
    assert (done.returncode, named) == (1 if files[1:] else 0, files[1:]), done.stdout + done.stderr
