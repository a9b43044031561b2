"""Writes some paths of a saved volume into the live PVC, after it has saved what they replace."""

import os
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from time import monotonic

from restow.kinds.paths import dig
from restow.model.errors import ItemError, RestowError, listing
from restow.model.result import Outcome, Result, Summary
from restow.run.context import RunContext
from restow.run.registry import prepared_pipeline
from restow.run.target import Target
from restow.sdk import Role
from restow.targets.cluster.claim_users import ClaimUsers
from restow.targets.cluster.journal import Journal
from restow.targets.cluster.polling import PollCache, TaskCluster
from restow.targets.offline import NullTarget
from restow.util.units import size_text
from restow.velero.restore import label_value
from restow.volume_restore.request import SavedClaim
from restow.volume_restore.session import VolumeSession
from restow.volumes.movers.helper_pod import Helper, helper_for
from restow.volumes.movers.live_files import SavedFiles, WithParents, check_tools, existing, with_files
from restow.volumes.movers.mover import OwnMover, progress_logger
from restow.volumes.movers.placement import Placement
from restow.volumes.movers.streaming import copy_files
from restow.volumes.movers.work import Work, reading_the_store


class SomePaths:
    """Checks all that it can when it is made, and changes nothing until `run`."""

    def __init__(self, session: VolumeSession, claim: SavedClaim, stack: ExitStack) -> None:
        self._session, self._ref = session, claim.destination
        session.carry_on([self._ref], "files")
        live = session.reader.find(self._ref)
        if not live or dig(live.body, "status", "phase") != "Bound":
            raise RestowError(f"paths go into a PVC that is bound, and {self._ref} is not")
        if "Block" in (dig(each, "spec", "volumeMode") for each in (live.body, claim.body)):
            raise RestowError("a block volume has no paths")
        users = ClaimUsers(session.reader, session.profiles)
        try:
            self._transfer = users.live_transfer(live, _helper_image(session))
        except ItemError as error:
            raise RestowError(str(error)) from error
        mover = OwnMover(session.stored.files, session.reader, None, session.spec, session.options)
        self._files = stack.enter_context(closing(mover)).files_of(claim.data).only(session.request.paths)
        totals, paths = self._files.totals(), listing([path or "/" for path in self._files.paths])
        self._message = f"{totals.files:,} file(s) ({size_text(totals.size)}) at {paths}"
        stake = f"{self._ref} gets {self._message}. What they replace is saved"
        self.preview, self.destination = session.preview([self._ref], (stake,)), session.target.destination
        self.target: Target = session.target
        self._remarks: list[str] = []

    def run(self) -> Summary:
        session, began = self._session, monotonic()
        if session.options.confirm and not session.options.confirm(self.preview):
            raise RestowError("not confirmed; nothing was written")
        result = Result(*self._ref, Outcome.UPDATED, "files-restored", self._message)
        try:
            if not session.dry_run:
                with session.journal() as journal, reading_the_store():
                    result = replace(result, warnings=tuple(self._write(journal).warnings))
        except ItemError as error:
            result = Result(*self._ref, Outcome.FAILED, error.reason, str(error))
        summary = Summary(self.preview, [], [*self.preview.warnings], seconds=monotonic() - began)
        summary.remarks += self._remarks
        return session.finish(summary, [result])

    def _write(self, journal: Journal) -> Work:
        session, name = self._session, f"{self._ref.namespace}/{self._ref.name}"
        cluster = TaskCluster(session.reader, PollCache(session.reader), journal)
        on_progress = partial(session.options.on_transfer or progress_logger(), name)
        work = Work(cluster, session.spec, self._files, session.options.cancel, on_progress)
        for _, data in self._files.contents():  # Damage must not show only once a live file is half gone.
            for _ in data:
                work.check_not_stopped()
        with helper_for(work, self._transfer, Placement(cluster)) as helper:
            check_tools(helper)
            helper = with_files(helper, files := self._with_parents(helper))
            (saved := self._new_file()).save(helper, files.entries())
            if journal.shared and not journal.shared.save_files(
                (saved.path, saved.listing), self._ref.namespace
            ):
                self._remarks.append("Only this machine has the old files, as they are large.")
            details = {"savedIn": saved.path.name, "image": self._transfer.image}
            journal.announce("files", self._ref, uid=self._transfer.destination["metadata"]["uid"], **details)
            try:
                copy_files(helper)
            except (ItemError, RestowError) as error:
                raise _after_putting_back(error, saved, helper, session.spec.name) from error
            journal.record("finished", self._ref)
        return work

    def _with_parents(self, helper: Helper) -> WithParents:
        parents = {folder.path: folder for folder in self._files.parents()}
        for path in [*existing(helper, [*parents])]:
            del parents[path]
        return WithParents([*parents.values()], self._files)

    def _new_file(self) -> SavedFiles:
        prefix = f"{label_value(self._session.spec.name)}-"
        descriptor, name = tempfile.mkstemp(".files", prefix, self._session.folder)
        os.close(descriptor)
        return SavedFiles(Path(name))


def _after_putting_back(error: Exception, saved: SavedFiles, helper: Helper, name: str) -> ItemError:
    """Puts back what a failed transfer has replaced, even after Ctrl-C, and returns the error to report."""
    try:
        quiet = replace(helper.work, stop=Event(), on_progress=lambda done, total: None)
        saved.put_back(replace(helper, work=quiet))
        state = "Its files are as they were"
    except ItemError:
        state = f"Some files may be half written: run the same command again, or `restow rollback {name}`"
    return ItemError(getattr(error, "reason", "data-failed"), f"{error}. {state}")


def _helper_image(session: VolumeSession) -> str:
    context = RunContext.without_plan(session.spec, NullTarget(session.reader.catalog.version))
    prepared_pipeline(context, Role.MAP)
    return context.helper_image
