"""Runs a drill's checks in its Pods."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from time import monotonic
from typing import Literal

from restow import kinds
from restow.drills.checks import Check
from restow.drills.pods import NoSuchTarget, default_container, pods_of
from restow.kube.reader import Reader
from restow.kube.stream import Stream, streaming
from restow.model.drill import CheckResult
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref
from restow.util.regexes import compile_regex

log = logging.getLogger("restow")

MOST_OUTPUT = 1 << 20  # Bytes that are kept, and compared with `expect`.
SHORTEST_TRY = 15.0  # Seconds that a command may always take.
_PAUSE = 1.0  # Seconds between two tries.


@dataclass(frozen=True)
class Checker:
    """Runs checks. The texts of its results have not passed the filter for secrets yet."""

    reader: Reader
    scratch_of: Callable[[str], str]  # Maps a namespace of the backup.
    cancel: Event
    default_timeout: float

    def run(self, check: Check, retries: bool) -> list[CheckResult]:
        """Returns a result for each Pod that the check ran in, or else one that says why there was none."""
        unrun = CheckResult(check.name, check.namespace, check.target, "not-run", "the drill was interrupted")
        results, began, tries = [unrun], monotonic(), 0
        timeout = self.default_timeout if check.timeout is None else check.timeout
        while not self.cancel.is_set():
            if tries == 1:
                log.info("The check %r has not passed yet, and is retried for up to %gs", check.name, timeout)
            tries += 1
            try:
                pods = pods_of(self.reader, self.scratch_of(check.namespace), check.target, check.container)
                results = [self._try_in(pod, check, unrun, max(timeout, SHORTEST_TRY)) for pod in pods]
            except ItemError as error:
                results, retries = (
                    [unrun._replace(message=str(error))],
                    retries and not isinstance(error, NoSuchTarget),
                )
            if (
                not retries
                or monotonic() - began >= timeout
                or all(each.outcome == "passed" for each in results)
            ):
                break
            self.cancel.wait(_PAUSE)
        return [each._replace(tries=tries, seconds=monotonic() - began) for each in results]

    def _try_in(self, pod: Obj, check: Check, unrun: CheckResult, timeout: float) -> CheckResult:
        ref = Ref(kinds.PODS, pod["metadata"]["namespace"], pod["metadata"]["name"])
        container, deadline = check.container or default_container(pod), monotonic() + timeout

        def give_up() -> None:
            if self.cancel.is_set():
                raise ItemError("interrupted", unrun.message)
            if monotonic() > deadline:
                raise ItemError("exec-timeout", f"it did not end within {timeout:g}s")

        try:
            with streaming(self.reader.client, ref, container, check.command, give_up, stdin=False) as stream:
                fault = _await_end(stream, give_up)
        except ItemError as error:
            return unrun._replace(pod=ref.name, message=f"it could not be started: {error}")
        stdout, stderr = (
            each.decode(errors="replace").removesuffix("\n") for each in (stream.output, stream.errors)
        )
        fault = fault or _mismatch(check.expect, stdout, is_cut=len(stream.output) > MOST_OUTPUT)
        outcome: Literal["failed", "passed"] = "failed" if fault else "passed"
        return unrun._replace(outcome=outcome, message=fault, pod=ref.name, stdout=stdout, stderr=stderr)


def _await_end(stream: Stream, give_up: Callable[[], None]) -> str:
    """Returns why the command has failed, or nothing if it has not."""
    try:
        while stream.receive():
            del stream.output[MOST_OUTPUT + 1 :]
            give_up()
    except ItemError as error:
        return str(error.__cause__ or error)
    return ""


def _mismatch(expect: str, output: str, is_cut: bool) -> str:
    if expect and is_cut:
        return f"its output is longer than the {MOST_OUTPUT >> 20} MiB that `expect` is compared with"
    return "" if not expect or compile_regex(expect).search(output) else f"its output does not match {expect}"
