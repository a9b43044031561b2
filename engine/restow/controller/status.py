"""A Restore's status, in Velero's terms."""

from datetime import UTC, datetime

from restow.kinds.paths import dig
from restow.model.objects import Obj, timestamp
from restow.model.result import Outcome, Summary
from restow.report.velero import counts, operation_counts
from restow.service.messages import has_begun, has_ended
from restow.v1 import restow_pb2 as pb

_PHASES = {
    pb.STATE_COMPLETED: "Completed",
    pb.STATE_PARTIALLY_FAILED: "PartiallyFailed",
    pb.STATE_FAILED: "Failed",
    pb.STATE_CANCELLED: "Failed",
}


def is_new(restore: Obj) -> bool:
    return dig(restore, "status", "phase") in (None, "", "New")


def is_under_way(restore: Obj) -> bool:
    return bool(dig(restore, "status", "phase") == "InProgress")


def was_failed_by_velero(restore: Obj) -> bool:
    """As its server starts it fails whatever is InProgress, even with its restore controller off."""
    return str(dig(restore, "status", "failureReason")).startswith('found a restore with status "InProgress"')


def of_run(run: pb.Restore, summary: Summary | None) -> Obj:
    """A merge patch: None removes a field. The summary is that of a run that has ended."""
    warnings, errors = counts(summary) if summary else (0, 0)
    cancelled = "the restore was cancelled in the service" if run.state == pb.STATE_CANCELLED else None
    return {
        "phase": _PHASES.get(run.state, "InProgress"),
        "startTimestamp": timestamp(run.create_time.ToDatetime(UTC)),
        "completionTimestamp": timestamp(run.end_time.ToDatetime(UTC)) if has_ended(run) else None,
        "failureReason": run.error or cancelled,
        "progress": _progress(run, summary) if has_begun(run) else None,
        "warnings": warnings or None,
        "errors": errors or None,
        **(operation_counts(summary) if summary else {}),
    }


def _progress(run: pb.Restore, summary: Summary | None) -> Obj:
    """Velero counts an item once it has dealt with it, whatever came of that."""
    done = sum(count for outcome, count in run.counts.items() if outcome != Outcome.EXCLUDED)
    unreached = sum(result.reason == "interrupted" for result in summary.results) if summary else 0
    return {
        "totalItems": done if summary else max(done, run.summary.preview.selected),
        "itemsRestored": done - unreached,
    }


def invalid(message: str) -> Obj:
    return {"phase": "FailedValidation", "validationErrors": message.splitlines()}


def lost() -> Obj:
    return {
        "phase": "Failed",
        "failureReason": "the service does not know this restore: its state was lost, or Velero began it",
        "completionTimestamp": timestamp(datetime.now(UTC)),
    }
