"""Hooks and item operations, in a Restore's status and in its files."""

import pytest

from restow import RestoreSpec
from restow.model.objects import Ref
from restow.model.result import Operation, Outcome, Preview, Result, Summary
from restow.report.velero import operation_counts, restore_files
from support.stores import unzipped

pytestmark = pytest.mark.e2e  # There, each status is checked against Velero's CRD.

HOOKS = Operation("hooks", "1", True), Operation("hooks", "2", False)
DOWNLOAD = Ref("datadownloads.velero.io", "velero", "down")
RESULTS = [
    Result(
        "pods", "shop", "db", Outcome.CREATED, operations=(*HOOKS, Operation("a.example/copy", "7", True))
    ),
    Result("persistentvolumeclaims", "shop", "data", Outcome.CREATED, made=(DOWNLOAD,)),
    Result(
        "persistentvolumeclaims", "shop", "logs", Outcome.FAILED, "data-failed", "no luck", made=(DOWNLOAD,)
    ),
]
SUMMARY = Summary(Preview("drill", "nightly", {}, 3, 0, 1), RESULTS)


def test_hooks_are_counted_apart_from_plugins_operations_and_downloads():
    assert operation_counts(SUMMARY) == {
        "hookStatus": {"hooksAttempted": 2, "hooksFailed": 1},
        "restoreItemOperationsAttempted": 3,
        "restoreItemOperationsCompleted": 2,
        "restoreItemOperationsFailed": 1,
    }


def test_the_file_of_operations_has_those_that_are_counted():
    listed = unzipped(restore_files(SUMMARY, RestoreSpec())["restore-drill-itemoperations.json.gz"])
    assert [(each["spec"]["resourceIdentifier"]["Name"], each["status"]) for each in listed] == [
        ("db", {"phase": "Completed"}),
        ("data", {"phase": "Completed"}),
        ("logs", {"phase": "Failed", "error": "no luck"}),
    ]
