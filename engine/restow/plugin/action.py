"""The RestoreItemAction: Velero's calls in, a result out as an item, a skip, an error and log lines."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import grpc

from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, dumps, loads
from restow.model.result import Outcome, Result
from restow.velero.pb import action_pb2 as pb

if TYPE_CHECKING:
    from restow.plugin.session import Session

NAME = "restow.io/transform"


class TransformAction:
    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments

    @cached_property
    def _session(self) -> "Session":
        """Velero starts a process for each restore, and one that only lists and is spared all this."""
        from restow.plugin.session import Session

        return Session(NAME, self._arguments)

    def AppliesTo(self, request: pb.AppliesToRequest, context: grpc.ServicerContext) -> pb.AppliesToResponse:
        """Everything. An error here ends the restore before its first write, so settings are checked now."""
        with _answering(context):
            self._session.check()
        return pb.AppliesToResponse()

    def Execute(self, request: pb.ExecuteRequest, context: grpc.ServicerContext) -> pb.ExecuteResponse:
        with _answering(context):
            item, saved, restore = map(_object, (request.item, request.item_from_backup, request.restore))
            result, changed = self._session.transform(item, saved, restore)
        _tell_of(result)
        if result.outcome == Outcome.FAILED:
            context.abort(grpc.StatusCode.UNKNOWN, f"{NAME}: {result.reason}: {result.message}")
        return pb.ExecuteResponse(item=dumps(changed or item), skip_restore=not changed)


@contextmanager
def _answering(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except (RestowError, ItemError) as error:
        context.abort(grpc.StatusCode.UNKNOWN, f"{NAME}: {error}")


def _object(data: bytes) -> Obj:
    try:
        if isinstance(found := loads(data), dict):
            return found
    except ValueError:
        pass
    raise RestowError("the request holds something that is not a JSON object")


def _tell_of(result: Result) -> None:
    """Velero copies these lines into the restore's log. The protocol has no other way to warn."""
    warned = dict(result.warnings)
    for code, message in result.warnings:
        _log("warn", f"{result.ref}: {message}", code=code)
    if result.outcome == Outcome.SKIPPED and result.reason not in warned:
        _log("info", f"{result.ref} is left out: {result.message}", code=result.reason)
    if result.outcome == Outcome.WRITTEN and result.actions:
        _log("info", f"{result.ref} went through {', '.join(result.actions)}")


def _log(level: str, message: str, **fields: str) -> None:
    line = dumps({"@level": level, "@message": message, "pluginName": NAME, **fields})
    sys.stderr.buffer.write(line + b"\n")
    sys.stderr.buffer.flush()
