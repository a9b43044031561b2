"""Writes every page of the manual that is made from the code."""

import runpy
from pathlib import Path

SCRIPTS = "codes.py", "commands.py", "operators.py", "profile_keys.py"

if __name__ == "__main__":
    for name in SCRIPTS:
        runpy.run_path(str(Path(__file__).with_name(name)), run_name="__main__")
