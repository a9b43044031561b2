"""Runs one rollback, from its journals to its summary. It decides all before it changes anything."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path
from threading import Event
from time import monotonic

from restow import kinds
from restow.kinds.paths import dig, find
from restow.kube.errors import Unknown
from restow.kube.reader import Live
from restow.model.errors import ItemSkipped, RestowError, listing
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode
from restow.model.result import Outcome, Preview, Result, Summary
from restow.model.spec import RestoreSpec
from restow.rollbacks.cascade import Cascade
from restow.rollbacks.deletion import Deleter
from restow.rollbacks.journals import Journals
from restow.rollbacks.judge import Judge, not_taken_back
from restow.rollbacks.put_back import PutBack
from restow.rollbacks.session import RollbackSession
from restow.rollbacks.swaps import Swaps, files_at_stake, put_files_back
from restow.run.facts import target_facts
from restow.targets.cluster import ClusterTarget
from restow.targets.cluster.edits import is_made_by_kubernetes
from restow.targets.cluster.history import JournaledObject
from restow.targets.cluster.journal import Journal
from restow.targets.cluster.ownership import is_worth_listing
from restow.targets.cluster.undo import UndoFile
from restow.targets.cluster.view import ClusterView
from restow.velero.restore import label_value
from restow.volumes.kept import KeptVolumes


class Rollback:
    """Reads the journals of a restore into one cluster. `run` then takes that restore back."""

    def __init__(
        self,
        target: ClusterTarget,
        spec: RestoreSpec,
        journals: Journals,
        force: bool,
        cancel: Event,
        on_result: Callable[[Result], None] | None,
    ) -> None:
        self._reader, self._name, self._journals, mode = target.reader, spec.name, journals, target.mode
        self._history = history = journals.history
        if history.record.swapped:  # Its own PVCs and copies of snapshots. Their data is kept.
            spec = spec.model_copy(update={"allow": (*spec.allow, "delete-claims", "delete-snapshots")})
        self._changes, dry_run = history.record.changes, mode is Mode.DRY_RUN
        self._lagging = self._note_lagging_creations()
        self._copies = UndoFile(history.copies_folder, spec.name)
        saved = {
            ref: old
            for ref, old in history.saved_objects().items()
            if not (self._changes[ref].deleted and _is_ended_pod(ref, old))
        }
        judge = Judge(spec.name, self._changes, saved, force, None if dry_run else self._copies)
        namespaces = {ref.namespace for ref in self._changes} - {""}
        facts = target_facts(target.destination, mode)
        preview = Preview(spec.name, history.header.backup, facts, len(self._changes), 0, len(namespaces))
        self._summary = Summary(preview, [], allowed=spec.allow)
        volumes = KeptVolumes(self._reader, spec.name, dry_run)
        self._session = RollbackSession(
            self._reader,
            spec,
            dry_run,
            judge,
            volumes,
            Journal(journals.shared),
            self._summary,
            cancel,
            on_result,
            history.record.swapped,
        )
        self._settled: list[Result] = []  # Of the objects with which there is nothing to do.

    def run(self, confirm: Callable[[Preview], bool] | None, partial: bool) -> Summary:
        """Plans, asks, and takes the restore back. If an opt-in is missing, that needs `partial`."""
        session, summary = self._session, self._summary
        began = monotonic()
        deleter, put_back, due = self._plan()
        seconds_to_plan = monotonic() - began
        if confirm and not confirm(summary.preview):
            raise RestowError("not confirmed; nothing was changed")
        started = monotonic()
        lacks_opt_in = any(error.reason == "needs-opt-in" for error in session.refusals.values())
        if lacks_opt_in and not (partial or session.dry_run):
            self._refuse(due)
        else:
            self._take_back(deleter, put_back)
        summary.interrupted = session.cancel.is_set()
        summary.seconds = seconds_to_plan + monotonic() - started
        return summary

    def _plan(self) -> tuple[Deleter, PutBack, list[Ref]]:
        """Decides everything, and only reads. Raises Unknown if a read that affects several objects fails."""
        session, summary = self._session, self._summary
        due, staying = self._sort_out()
        created = [live for ref, live in due.items() if live and ref not in session.judge.saved]
        changed = {ref: live for ref, live in due.items() if ref in session.judge.saved}
        cascade = Cascade(self._reader, session.spec.allow, created, [*filter(None, changed.values())])
        for ref, uids in staying.items():
            cascade.stay(ref, uids)
        deleter, put_back = Deleter(session, cascade), PutBack(session, cascade, changed)
        deleter.plan()
        put_back.plan()
        self._swaps = Swaps(session, self._history, due)
        session.at_stake.update(files_at_stake(self._history))
        if damage := self._history.record.damage:
            session.warn("journal-damaged", f"the journal is damaged at {listing(damage)}")
        at_stake = tuple(sorted(session.at_stake))
        summary.preview = replace(summary.preview, at_stake=at_stake, warnings=tuple(summary.warnings))
        return deleter, put_back, [*due]

    def _refuse(self, due: list[Ref]) -> None:
        """Gives each object its result, and changes nothing."""
        session = self._session
        for result in self._settled:
            session.report(result)
        for ref in due:
            if error := session.refusals.get(ref):
                session.report(not_taken_back(ref, error))
            else:
                session.report(Result(*ref, Outcome.SKIPPED, "not-started", "the rollback lacks an opt-in"))
        remark = "Nothing was changed. Give the opt-ins, or --partial to take back the rest."
        self._summary.remarks.append(remark)

    def _take_back(self, deleter: Deleter, put_back: PutBack) -> None:
        session = self._session
        if not session.dry_run:
            header = self._journals.here._replace(backup=self._history.header.backup)
            session.journal.open(self._history.folder, header)
        with closing(session.journal):
            if journal := session.journal.shared:
                journal.expect(self._lagging)
            for ref in self._lagging:
                session.journal.record("create", ref)
            for result in self._settled:
                session.report(result)
            self._swaps.stop()
            deleter.delete()
            put_back.put_back()  # Before the wait, since a PVC stays as long as a Pod uses it.
            put_back.link_orphans()
            deleter.finish()
            self._swaps.start()
            for result in put_files_back(session, self._history):
                session.report(result)
        if not session.dry_run:
            self._tidy_up()

    def _note_lagging_creations(self) -> list[Ref]:
        """Adds what a run created just before it died, and so did not get into the copy of its journal."""
        record = self._history.record
        unsure = [ref for ref in record.planned if ref not in record.changes and ref not in record.undone]

        def was_created(ref: Ref) -> bool:
            if not isinstance(live := self._read(ref), Live):
                return live is not None  # Then it fails, and the next run asks again.
            metadata = live.body["metadata"]
            is_ours: bool = dig(metadata, "labels", kinds.RESTORE_LABEL) == label_value(self._name)
            return is_ours and str(metadata["creationTimestamp"]) >= record.planned[ref]

        with ThreadPoolExecutor(self._reader.client.concurrency) as threads:
            created = [*compress(unsure, threads.map(was_created, unsure))]
        record.changes |= {ref: JournaledObject() for ref in created}
        return created

    def _sort_out(self) -> tuple[dict[Ref, Live | None], dict[Ref, set[str]]]:
        """Returns the objects that are to be taken back, and the UIDs of those that stay."""
        view = ClusterView(self._reader)
        view.expected.update(ref[:2] for ref in self._changes)
        with ThreadPoolExecutor(self._reader.client.concurrency) as threads:
            answers = threads.map(lambda ref: self._read(ref, view), self._changes)
            found = dict(zip(self._changes, answers, strict=True))
        unrecorded = self._history.saved_without_entry()
        found |= {ref: self._read(ref) for ref in unrecorded} | {
            each.ref: each for each in self._unrecorded(found)
        }
        due, staying = {}, {}
        for ref, live in found.items():
            if isinstance(live, Unknown):
                self._settled.append(not_taken_back(ref, live))
                staying[ref] = self._changes[ref].uids if ref in self._changes else set()
            elif result := self._settled_result(ref, live, unrecorded.get(ref)):
                self._settled.append(result)
                staying |= {ref: {live.uid}} if live and result.outcome != Outcome.UNCHANGED else {}
            else:
                due[ref] = live
        return due, staying

    def _read(self, ref: Ref, view: ClusterView | None = None) -> Live | Unknown | None:
        """Reads an object in the API version in which it was written, which its fingerprint is of."""
        try:
            api = self._reader.api(
                ref.resource, self._changes[ref].api_version if ref in self._changes else ""
            )
            body = api and (view.take if view else self._reader.get)(api, ref.namespace, ref.name)
            return Live(ref, api, body) if api and body else None
        except Unknown as unknown:
            if unknown.status in (0, 401):
                raise
            return unknown

    def _settled_result(self, ref: Ref, live: Live | None, undo_file: Path | None) -> Result | None:
        """Returns the result of an object that will not be touched, or None if it is to be taken back."""
        if undo_file or ref not in self._changes:
            advice = (
                f"{undo_file} has it as it was"
                if undo_file
                else "delete it yourself if it was not there before"
            )
            message = f"the restore wrote it, but the journal's entry is lost: {advice}"
            return Result(*ref, Outcome.FAILED, "not-in-journal", message)
        judge, body = self._session.judge, live.body if live else None
        if result := judge.needing_nothing(ref, body):
            return result
        try:
            judge.check_unedited(ref, body)
        except ItemSkipped as edit:
            return not_taken_back(ref, edit)
        return None

    def _unrecorded(self, found: dict[Ref, Live | Unknown | None]) -> Iterator[Live]:
        """Yields the objects that have the restore's label, but that a damaged or cut journal lacks."""
        record, label = self._history.record, f"{kinds.RESTORE_LABEL}={label_value(self._name)}"
        if not (record.damage or record.is_cut):
            return
        recorded = {*record.changes, *record.undone}
        known, began = {uid for change in record.changes.values() for uid in change.uids}, self._began(found)
        namespaces = {"", *(ref.namespace for ref in recorded)}
        for each in self._reader.scan(namespaces, is_worth_listing, label).objects:
            is_ours = _last_written(each) >= began and not _has_copied_labels(each)
            if is_ours and not (each.uid in known or each.ref in recorded or each.is_terminating):
                yield each

    def _began(self, found: dict[Ref, Live | Unknown | None]) -> str:
        """Returns the second in which the restore began. An earlier restore may have had the same name."""
        made = (live for live in found.values() if isinstance(live, Live))
        ours = (
            each
            for each in made
            if (change := self._changes[each.ref]).uids == {each.uid} and not change.saved_in
        )
        started = self._history.files[0].header.started[:19]
        return str(min([started, *(each.body["metadata"]["creationTimestamp"] for each in ours)]))

    def _tidy_up(self) -> None:
        if self._copies.path:
            count = len(self._copies.saved)
            self._summary.remarks.append(
                f"{count} object(s) that no backup has were saved in {self._copies.path}"
            )
        if fault := self._session.journal.fault:
            self._session.warn("journal-failed", f"this rollback could not be recorded: {fault.strerror}")
        has_failed = any(result.outcome == Outcome.FAILED for result in self._summary.results)
        self._summary.remarks += self._journals.tidy_up(may_be_whole=not has_failed)


def _is_ended_pod(ref: Ref, old: Obj) -> bool:
    """Returns whether it is a Pod that had ended. That would run again, so it is not put back."""
    return ref.resource == kinds.PODS and dig(old, "status", "phase") in ("Succeeded", "Failed")


def _last_written(live: Live) -> str:
    return str(
        max(find(live.body, "metadata/creationTimestamp") + find(live.body, "metadata/managedFields/*/time"))
    )


def _has_copied_labels(live: Live) -> bool:
    """Returns whether a controller made the object, and so may have copied its owner's labels to it."""
    return bool(live.owners) or is_made_by_kubernetes(live.ref, live.body)
