"""Writes and deletes the files that Velero keeps of a restore, under restores/ in a store."""

import io
from collections.abc import Callable

from restow.model.errors import RestowError
from restow.model.result import Notice, Summary
from restow.model.spec import RestoreSpec
from restow.publishing.run import warn
from restow.report.velero import restore_files
from restow.stores.backend import AccessDenied
from restow.stores.catalog import BackupCatalog, checked_name


def write_restore(store: BackupCatalog, summary: Summary, spec: RestoreSpec) -> None:
    store.check_writable()
    folder = f"restores/{checked_name(summary.preview.name)}"
    for file, data in restore_files(summary, spec).items():
        store.files.put(f"{folder}/{file}", io.BytesIO(data))


def delete_restore(store: BackupCatalog, name: str) -> None:
    store.check_writable()
    folder = f"restores/{checked_name(name)}"
    store.files.delete([f"{folder}/{file}" for file in store.files.list(folder).files])


def _write_if_allowed(store: BackupCatalog, summary: Summary, spec: RestoreSpec) -> bool:
    """Returns False if the keys may only read. That is an error where a location says that they may write."""
    try:
        write_restore(store, summary, spec)
    except AccessDenied:
        if store.name != store.label or "results-not-stored" in spec.fail_on:
            raise
        return False
    return True


def file_restore(summary: Summary, spec: RestoreSpec, open_store: Callable[[], BackupCatalog]) -> None:
    """Writes Velero's result files, and says so in the summary. A failure is only a warning."""
    try:
        if (store := open_store()).read_only or not _write_if_allowed(store, summary, spec):
            remark = f"The store {store.name} is read-only, so it has no record of this restore."
        else:
            remark = f"Velero's result files are in {store.label}/restores/{summary.preview.name}"
        summary.remarks.append(remark)
    except RestowError as error:
        notice = Notice("results-not-stored", f"the store has no record of this restore: {error}")
        warn(summary, notice, spec)
