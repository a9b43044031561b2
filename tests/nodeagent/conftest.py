"""The command line, run in this process, and files for it to read."""

import json
import sys
from dataclasses import dataclass
from itertools import count

import pytest

from restow.cli import main


@dataclass
class Said:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    @property
    def codes(self):
        return sorted(warning["code"] for warning in self.json["warnings"])


@pytest.fixture
def cli(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["restow", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Said(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def config(tmp_path):
    """The flags that give each value as a file of its own. Text and bytes are written as they are."""
    paths = (tmp_path / f"config-{number}" for number in count())

    def write(value):
        value = value if isinstance(value, str | bytes) else json.dumps(value)
        (path := next(paths)).write_bytes(value.encode() if isinstance(value, str) else value)
        return f"--config={path}"

    return lambda *values: list(map(write, values))
