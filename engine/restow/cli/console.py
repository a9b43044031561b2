"""Follows a run on the terminal: asks before it writes, shows its progress, and writes its result files."""

import json
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import IO

from restow.cli.terminal import NO_TERMINAL, Progress, ask, progress_bar, say
from restow.model.errors import RestowError
from restow.model.result import Preview, Result, Summary
from restow.model.spec import RestoreSpec
from restow.report.baseline import Baseline
from restow.report.junit import junit_xml
from restow.report.summary import preview_lines, summary_lines
from restow.report.text import diff_lines, json_line
from restow.util.files import check_writable, discard, open_private, write_whole, writing

STDOUT = Path("-")


def _last_screen(summary: Summary) -> Iterator[str]:
    """Yields the summary. Its command for a second run keeps the name, so that one rollback covers both."""
    command = ["restow", *sys.argv[1:]]
    is_named = any(word.partition("=")[0] == "--name" for word in command)
    if "restore" in command[1:3] and not is_named and "--dry-run" not in command:
        command += ["--name", summary.preview.name]
    return summary_lines(summary, command, logging.getLogger("restow").isEnabledFor(logging.DEBUG))


def _as_json(summary: Summary) -> bytes:
    return json.dumps(summary.to_json(), indent=2).encode() + b"\n"


def _as_html(summary: Summary) -> bytes:
    from restow.report.html import render

    return render(summary).encode(errors="replace")


class Console:
    """Follows one run. `is_unattended` says that it would have asked, if there were a terminal."""

    def __init__(
        self,
        *,
        results: Path | None = None,
        report: Path | None = None,
        junit: Path | None = None,
        summary: Path | None = None,
        baseline: Path | None = None,
        diff: bool = False,
        question: str = "",
        is_unattended: bool = False,
        stdout_is_taken: bool = False,
    ) -> None:
        if stdout_is_taken and results == STDOUT:
            raise RestowError("the output and the results cannot both go to standard output")
        self._results_path, self._report_path, self._diff, self._question = results, report, diff, question
        writers = ((junit, junit_xml), (summary, _as_json), (report, _as_html))
        self._files = {path: render for path, render in writers if path}
        self._baseline = Baseline(baseline) if baseline else None
        self._stdout_is_taken, self._is_unattended = stdout_is_taken, is_unattended
        self._results: IO[bytes] | None = None
        self._errors: list[str] = []
        self._on_progress: Progress = lambda done, total, volume="": None
        self._done = self._total = 0
        self._cancel = Event()
        self._stack = ExitStack()
        self._is_writing = False

    @property
    def on_transfer(self) -> Callable[[str, int, int], None] | None:
        """What draws a bar for each volume. Without a terminal there is none, and the mover logs lines."""
        return (
            (lambda name, done, total: self._on_progress(done, total, name)) if sys.stderr.isatty() else None
        )

    def follow(self, run: Callable[..., Summary], spec: RestoreSpec | None = None) -> int:
        """Calls `run` with `confirm`, `on_result`, `cancel` and `diff`, and returns the exit status."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # As under nohup.
                signal.signal(number, self._interrupt)
        with self._stack:
            diff = self._diff or bool(self._report_path)
            is_watched = self._results_path or self._diff or sys.stderr.isatty()
            on_result = self._record if is_watched else None
            summary = run(confirm=self._confirm, on_result=on_result, cancel=self._cancel, diff=diff)
        if self._baseline:
            self._baseline.judge(summary, spec)
        self._write_files(summary)
        say([*_last_screen(summary), *(f"Error: {error}" for error in self._errors)])
        return summary.exit_status or int(bool(self._errors))

    def _confirm(self, preview: Preview) -> bool:
        say(preview_lines(preview))
        if self._is_unattended:
            if preview.at_stake:
                raise RestowError("volume data is at stake, and there is no terminal to ask on: give --yes")
            say([NO_TERMINAL])
        stake = "The volume data that is named above is at stake. " if preview.at_stake else ""
        if self._question and not ask(stake + self._question):
            return False
        self._open_outputs()
        self._total = preview.selected + preview.excluded
        if not (self._stdout_is_taken and sys.stdout.isatty()):
            self._on_progress = self._stack.enter_context(progress_bar())
            self._on_progress(0, self._total)
        self._is_writing = True
        return True

    def _interrupt(self, *_: object) -> None:
        """Cancels the run, which still gives every item its result. A second signal ends it at once."""
        if not self._is_writing or self._cancel.is_set():
            raise KeyboardInterrupt
        self._cancel.set()

    def _open_outputs(self) -> None:
        """Opens or checks each output file before the first write, so that a wrong path costs nothing."""
        for path in self._files:
            check_writable(path)
        if self._results_path == STDOUT:
            self._results = sys.stdout.buffer
        elif self._results_path:
            with writing(self._results_path):
                self._results_path.parent.mkdir(parents=True, exist_ok=True)
                self._results = open_private(self._results_path)
            self._stack.callback(discard, self._results)

    def _record(self, result: Result) -> None:
        """Writes one result and its diff. A full disk or a closed pipe does not stop the restore."""
        self._done += 1
        self._on_progress(self._done, max(self._done, self._total))
        try:
            if self._results:
                self._results.write(json_line(result.to_json()))
                self._results.flush()
        except OSError as error:
            self._results = None
            self._errors.append(f"the results in {self._results_path} are incomplete: {error.strerror}")
        try:
            if self._diff:
                is_taken = self._stdout_is_taken or self._results_path == STDOUT
                say(diff_lines(result), sys.stderr if is_taken else sys.stdout)
        except OSError as error:
            self._diff = False
            self._errors.append(f"the diff is incomplete: {error.strerror}")

    def _write_files(self, summary: Summary) -> None:
        for path, render in self._files.items():
            try:
                write_whole(path, render(summary))
                if path == self._report_path:
                    summary.remarks.append(f"The report is in {path}")
            except RestowError as error:
                self._errors.append(str(error))
