"""Calls into a plugin binary: one at a time, with a time limit, on a process that restarts as needed."""

from contextlib import suppress
from pathlib import Path
from threading import Event, Lock, RLock
from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from restow.model.errors import ItemError
from restow.pluginhost.environment import Environment
from restow.pluginhost.process import GRACE, NotStarted, Process

# After this many hangs or failed starts in a row, the other items fail without sitting out the same wait.
STRIKES = 5
_HEARTBEAT = 0.2

R = TypeVar("R", bound=Message)


class PluginFault(ItemError):
    """`words` come from the plugin, and may quote anything that it was given."""

    def __init__(self, reason: str, summary: str, words: str = "") -> None:
        super().__init__(reason, f"{summary}: {words}" if words else summary)
        self.summary, self.words = summary, words


class Binary:
    def __init__(self, path: Path, environment: Environment, time_limit: float, cancel: Event) -> None:
        self.path, self._environment, self._time_limit = path, environment, time_limit
        self._cancel = cancel
        self.turn = RLock()  # Velero makes one call at a time, and plugins count on that.
        self._state = Lock()  # Unlike a turn, it is never held for long.
        self._process: Process | None = None
        self._closed = False
        self._strikes = 0

    def call(self, method: str, request: Message, response: type[R]) -> R:
        """`method` is as in `v2.RestoreItemAction/Execute`."""
        who = f"the plugin {getattr(request, 'plugin', self.path.name)}"
        with self.turn:
            process = self._running()
            try:
                data = self._await(
                    process.send(method, request.SerializeToString(), self._time_limit), process
                )
            except grpc.RpcError as error:
                raise self._fault(error, process, who, method.rpartition("/")[2]) from None
            self._strikes = 0
        try:
            return response.FromString(data)
        except DecodeError:
            raise PluginFault("plugin-error", f"{who} gave an answer that cannot be read") from None

    def close(self) -> None:
        """Does not wait for a call that is under way."""
        with self._state:
            self._closed = True
        if not self._process:
            return
        if self.turn.acquire(blocking=False):
            self.turn.release()
            self._process.stop()
        else:
            self._process.kill()

    def _await(self, answer: "grpc.Future[bytes]", process: Process) -> bytes:
        """After an interruption a call gets a moment to end, and the turn then goes to the cancellations."""
        while not self._cancel.is_set():
            with suppress(grpc.FutureTimeoutError):
                return answer.result(_HEARTBEAT)
        try:
            return answer.result(GRACE)
        except grpc.FutureTimeoutError:
            process.kill()
            raise ItemError("interrupted", f"interrupted while {self.path.name} gave no answer") from None

    def _running(self) -> Process:
        if self._process and self._process.alive and not self._closed:
            return self._process
        if self._strikes >= STRIKES:
            message = f"{self.path} hung or did not start {STRIKES} times in a row, so it was given up"
            raise PluginFault("plugin-unavailable", message)
        with self._state:
            if self._closed:
                raise PluginFault("plugin-unavailable", f"{self.path} has been stopped")
            if self._process:
                self._process.kill()  # It is dead, but its folder and its children are there.
            process = self._process = Process()
        try:
            process.start(self.path, self._environment)
        except NotStarted as error:
            process.kill()
            self._strikes += 1
            raise PluginFault("plugin-unavailable", f"{self.path} {error}") from None
        return process

    def _fault(self, error: grpc.RpcError, process: Process, who: str, method: str) -> PluginFault:
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            process.kill()
            self._strikes += 1
            message = f"{who} did not answer {method} in {self._time_limit:g} s (see --resource-timeout)"
            return PluginFault("plugin-timeout", f"{message}, and was stopped")
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED) or not process.alive:
            obituary = process.obituary()
            process.kill()
            return PluginFault("plugin-crashed", f"{who} crashed in {method}", obituary)
        self._strikes = 0
        words = (error.details() or "").partition(", stack trace:")[0]  # A recovered panic has pages of it.
        return PluginFault("plugin-error", f"{who} failed in {method}", words)
