"""What differs on a Mac, as far as Linux can show it."""

import os
import sys
from pathlib import Path

import pytest

import restow
from restow.util.files import check_distinct
from restow.util.processes import from_forks
from restow.volumes.repository import VolumeFile
from restow.volumes.second_process import may_fork
from restow.volumes.writer import Extraction, Writer
from support import objects as o


@pytest.fixture
def ignoring_case(monkeypatch, tmp_path):
    """Below `tmp_path`, a name finds the entry that differs from it only in case, as in APFS."""

    def spelt(path):
        if isinstance(path, int) or tmp_path not in (path := Path(path)).parents:
            return path
        folder = spelt(path.parent)
        names = os.listdir(folder) if os.access(folder / ".", os.X_OK) else ()  # noqa: PTH208
        return folder / next((name for name in names if name.lower() == path.name.lower()), path.name)

    def respelling(call):
        return lambda path, *more, **options: call(spelt(path), *more, **options)

    for name in ("open", "mkdir", "stat", "lstat", "chmod", "chown", "utime"):
        monkeypatch.setattr(os, name, respelling(getattr(os, name)))
    monkeypatch.setattr(sys, "platform", "darwin")


def test_names_that_differ_only_in_case_are_reported_and_never_mixed(ignoring_case, tmp_path):
    paths = ["/", "Data/", "Data/one", "data/", "data/two", "Notes", "notes"]
    files = [VolumeFile(path.rstrip("/"), "dir" if path.endswith("/") else "file", 0o700) for path in paths]
    contents = ((file, iter([file.path.encode()])) for file in files)

    Writer(result := Extraction("shop/db"), lambda _: None).write(contents, tmp_path)

    assert [fault.partition(":")[0] for fault in result.faults] == ["data", "notes"]
    written = {str(path.relative_to(result.path)) for path in result.path.rglob("*")}
    assert written == {"Data", "Data/one", "Notes"}
    assert (result.path / "Notes").read_text() == "Notes"


def test_the_backup_is_not_overwritten_under_another_spelling(backup_of, ignoring_case):
    backup = backup_of([o.config_map()])
    with pytest.raises(restow.RestowError, match="the backup itself"):
        restow.transform(backup, backup.with_name(backup.name.capitalize()))
    with pytest.raises(restow.RestowError, match="named twice"):
        check_distinct([backup.with_name(backup.name.upper())], [backup])


def test_two_new_outputs_may_not_differ_only_in_case(ignoring_case, tmp_path):
    check_distinct([tmp_path / "new/results", tmp_path / "new/report"], [])
    with pytest.raises(restow.RestowError, match="named twice"):
        check_distinct([tmp_path / "new/results", tmp_path / "New/Results"], [])


@pytest.mark.parametrize("layout", [{}, {"layout": "kustomize"}])
def test_an_output_that_finder_has_shown_is_still_replaced(backup_of, tmp_path, layout):
    restow.transform(backup_of([o.config_map("old")]), output := tmp_path / "out", **layout)
    for folder in (output, *filter(Path.is_dir, output.iterdir())):
        (folder / ".DS_Store").touch()

    restow.transform(backup_of([o.config_map("new")]), output, **layout)

    text = "".join(path.read_text() for path in output.rglob("*.yaml"))
    assert ("name: new" in text, "name: old" in text) == (True, False)


def test_all_work_stays_in_one_process_where_a_fork_is_unsafe(monkeypatch):
    for module in ("restow.util.processes", "restow.volumes.second_process"):
        monkeypatch.setattr(f"{module}.CAN_FORK", False)
    assert list(from_forks([["forked"]], instead=["here"])) == ["here"]
    assert not may_fork()
