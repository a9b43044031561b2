"""Restore, transform and rehearse Velero backups.

The names here and in `restow.sdk` are the public API. They load on first use, so that `--help` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from restow.api.comparing import diff, get, history
    from restow.api.drills import drill, remove_drill
    from restow.api.inspecting import actions, inspect, profiles
    from restow.api.resuming import resume
    from restow.api.rollback import delete_kept_volumes, journals, kept_volumes, prune_journals, rollback
    from restow.api.runs import rehearse, restore, transform
    from restow.api.stores import Store
    from restow.api.volumes import (
        diff_volumes,
        extract_files,
        list_files,
        list_volumes,
        restore_volumes,
        verify_volumes,
    )
    from restow.model.codes import explain
    from restow.model.errors import RestowError
    from restow.model.result import Outcome, Preview, Result, Summary
    from restow.model.spec import Connection, RestoreSpec
    from restow.report.baseline import Baseline
    from restow.report.junit import junit_xml
    from restow.suggestions.draft import suggest
    from restow.velero.options import read_spec

__all__ = [  # noqa: RUF022
    "restore", "transform", "rehearse", "resume", "inspect", "suggest", "actions", "profiles", "explain",
    "drill", "remove_drill",
    "rollback", "journals", "prune_journals", "kept_volumes", "delete_kept_volumes",
    "get", "diff", "history",
    "list_volumes", "list_files", "extract_files", "diff_volumes", "verify_volumes", "restore_volumes",
    "RestoreSpec", "read_spec", "Connection", "Store",
    "Preview", "Result", "Outcome", "Summary", "Baseline", "junit_xml", "RestowError",
]  # fmt: skip

_MODULES = (
    "model.errors",
    "model.codes",
    "model.spec",
    "model.result",
    "velero.options",
    "report.baseline",
    "report.junit",
    "api.runs",
    "api.inspecting",
    "api.resuming",
    "api.stores",
    "api.rollback",
    "suggestions.draft",
    "api.volumes",
    "api.comparing",
    "api.drills",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'restow' has no attribute {name!r}")
        modules = (import_module(f"restow.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
