"""Lists a restore among Velero's own, as a Restore object that has ended.

Velero runs a Restore that has no phase, and fails one that is InProgress whenever it starts. So the object
is created only after the run, with its last phase.
"""

from datetime import UTC, datetime, timedelta

from restow import kinds
from restow.kinds.paths import dig
from restow.kube.errors import ApiError, tolerating
from restow.kube.reader import Reader
from restow.model.objects import Obj, timestamp
from restow.model.result import Outcome, Summary
from restow.model.spec import RestoreSpec
from restow.report.velero import counts, operation_counts
from restow.run.runner import Prepared
from restow.targets.cluster.target import ClusterTarget
from restow.velero.restore import RESTORES, label_value, restore_object


def run_and_list(prepared: Prepared, spec: RestoreSpec) -> Summary:
    """Runs a restore. If it shares its journal and the cluster has Velero, it then creates its Restore."""
    summary, target = prepared.run(), prepared.target
    if isinstance(target, ClusterTarget) and target.shared and spec.velero_namespace and not spec.uid:
        try:
            with tolerating(404):  # The CRD or the namespace is not there.
                if target.shared.has_entries and target.reader.catalog.best(RESTORES.resource):
                    _put(target.reader, _ended_restore(summary, spec, target.shared.backup))
        except ApiError as error:
            summary.remarks.append(f"Velero does not list this restore: {error}")
    return summary


def _put(reader: Reader, restore: Obj) -> None:
    request, namespace = reader.client.request, restore["metadata"]["namespace"]
    if live := reader.get(RESTORES, namespace, restore["metadata"]["name"]):
        if not dig(live, "metadata", "labels", kinds.JOURNAL):
            raise ApiError(409, "it has another of that name")
        request("PATCH", RESTORES.path_of(live), {"status": restore["status"]})
        return
    trial = request("POST", RESTORES.path(namespace), restore, {"dryRun": "All"}).body
    if dig(trial, "status", "phase") != restore["status"]["phase"]:  # As where status is a subresource.
        raise ApiError(422, "its CRD would drop the phase, and Velero would then run the restore again")
    request("POST", RESTORES.path(namespace), restore)


def _ended_restore(summary: Summary, spec: RestoreSpec, backup: str) -> Obj:
    name, now = summary.preview.name, datetime.now(UTC)
    restore = restore_object(spec, backup)
    restore["spec"].pop("hooks", None)  # A command may hold a password.
    labels = {kinds.JOURNAL: label_value(name), kinds.EXCLUDE_FROM_BACKUP: "true"}
    warnings, errors = counts(summary)
    items = len(summary.results) - summary.counts[Outcome.EXCLUDED]
    unreached = sum(result.reason == "interrupted" for result in summary.results)
    status = {
        "phase": "Failed" if summary.interrupted else "PartiallyFailed" if errors else "Completed",
        "failureReason": "the restore was interrupted" if summary.interrupted else None,
        "startTimestamp": timestamp(now - timedelta(seconds=summary.seconds)),
        "completionTimestamp": timestamp(now),
        "progress": {"totalItems": items, "itemsRestored": items - unreached},
        "warnings": warnings or None,
        "errors": errors or None,
        **operation_counts(summary),
    }
    metadata = {"name": name, "namespace": spec.velero_namespace, "labels": labels}
    return restore | {"metadata": metadata, "status": status}
