"""Transforms objects and uploaded backups. Neither touches a store or a cluster."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from threading import Condition, Event, Thread
from time import monotonic
from typing import IO, TypeVar

from grpc import StatusCode

from restow.api.items import ItemTransformer
from restow.api.runs import DEFAULT_VERSION
from restow.model.errors import RestowError
from restow.model.objects import dumps, loads
from restow.model.result import Notice
from restow.model.spec import RestoreSpec
from restow.run.runner import RunOptions
from restow.service import messages
from restow.service.messages import ServiceError
from restow.targets.outputs import output_target, transform_into
from restow.util.cancellation import cancellable, check_cancelled
from restow.util.files import open_private
from restow.util.limits import MAX_VALUES, OverLimit, has_too_many_values
from restow.v1 import restow_pb2 as pb

T = TypeVar("T")

READ_AHEAD = 8  # Requests of one stream.
CACHED = 32  # Sets of options. Preparing one takes milliseconds.
USES = 5_000  # Of one transformer. Its actions remember items for a summary, which here never comes.
MAX_FRESH, MAX_SLOW = 4, 16  # Transforms at once that have just begun, and in all.
SLOW_AFTER = 2.0  # Seconds.


class Limiter:
    """Lets a few transforms run at once. One that is slow stops counting, so that it holds up no other."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._began: dict[Event, float] = {}

    @contextmanager
    def admit(self, cancel: Event) -> Iterator[None]:
        """Runs the block once there is room for it. Setting `cancel` ends the wait, or the work."""
        with cancellable(cancel):
            with self._changed:
                while not self._has_room():
                    self._changed.wait(SLOW_AFTER / 8)
                    check_cancelled()
                self._began[cancel] = monotonic()
            try:
                yield
            finally:
                with self._changed:
                    del self._began[cancel]
                    self._changed.notify()

    def _has_room(self) -> bool:
        if len(self._began) < MAX_FRESH:
            return True
        slow = sum(monotonic() - began > SLOW_AFTER for began in self._began.values())
        if slow >= MAX_SLOW:
            raise ServiceError(
                StatusCode.RESOURCE_EXHAUSTED, f"{slow} slow transforms are running; try again"
            )
        return len(self._began) < min(slow + MAX_FRESH, MAX_SLOW)


def read_ahead(requests: Iterator[T]) -> Iterator[T]:
    """Yields requests that another thread reads, so that gRPC's waits to read and to send overlap."""
    waiting: SimpleQueue[T | Exception] = SimpleQueue()
    go_on: SimpleQueue[bool] = SimpleQueue()  # A true for each request that there is room for.

    def read() -> None:
        try:
            while go_on.get():
                waiting.put(next(requests))
        except Exception as error:
            waiting.put(error)

    for _ in range(READ_AHEAD):
        go_on.put(True)
    Thread(target=read, daemon=True).start()
    try:
        while not isinstance(found := waiting.get(), Exception):
            go_on.put(True)
            yield found
    finally:
        go_on.put(False)
    if not isinstance(found, StopIteration):
        raise found


class RecycledTransformer:
    """Transforms objects with an ItemTransformer, which it replaces after `USES` objects."""

    def __init__(self, read_spec: Callable[[str], RestoreSpec], serialized_options: bytes) -> None:
        options = pb.TransformOptions.FromString(serialized_options)
        _refuse_what_needs_a_backup(spec := read_spec(options.spec))
        version = options.target_version or DEFAULT_VERSION
        self._make = partial(
            ItemTransformer, spec, target_version=version, ready=options.ready, diff=options.diff
        )
        self._transformer, self._uses = self._make(), count(1)

    def transform(self, data: bytes, resource: str) -> tuple[pb.Result, bytes]:
        if next(self._uses) % USES == 0:
            self._transformer = self._make()
        if has_too_many_values(data):
            raise OverLimit(f"the object holds more than {MAX_VALUES:,} values")
        try:
            obj = loads(data)
        except ValueError:
            raise RestowError("the object is not valid JSON") from None
        result, new = self._transformer.transform(obj, resource)
        return messages.pack_result(result), dumps(new) if new else b""


def _refuse_what_needs_a_backup(spec: RestoreSpec) -> None:
    options = spec.model_dump(exclude_defaults=True, by_alias=True)
    if filters := [
        key for key in options if re.search("^include|^exclude|Selector|FilterPolic|^resourcePolicy", key)
    ]:
        raise RestowError(f"spec: {', '.join(filters)}: filters do not apply to single objects")
    if spec.preview_plugins:
        raise RestowError("spec: previewPlugins: plugins do not run on single objects; upload a backup")
    if spec.resource_modifier:
        raise RestowError("spec: resourceModifier needs a cluster; give the ConfigMap's text in rules")


@dataclass
class _Upload:
    """Presents an uploaded tarball as a stored backup, so that messages do not show its path."""

    path: Path
    name: str = "upload"
    label: str = "the upload"
    warnings: list[Notice] = field(default_factory=list)
    allowed: tuple[str, ...] = ()

    def open_file(self, file: str) -> IO[bytes] | None:
        return self.path.open("rb") if file == f"{self.name}.tar.gz" else None


class BackupTransform:
    """Receives one upload, transforms it and sends it back, all in a folder of its own."""

    def __init__(self, options: pb.TransformOptions, spec: RestoreSpec, folder: Path) -> None:
        self._options, self._spec = options, spec
        self._input = folder / "input"
        self._output = folder / ("output.yaml" if options.ready else "output.tar.gz")

    def receive(self, parts: Iterable[bytes], limit: int) -> None:
        with open_private(self._input) as file:
            for part in parts:
                if file.tell() + len(part) > limit:
                    raise ServiceError(StatusCode.RESOURCE_EXHAUSTED, f"an upload may have {limit:,} bytes")
                file.write(part)

    def run(self, plugin_dir: Path | None, cancel: Event) -> None:
        upload, version = _Upload(self._input), self._options.target_version or DEFAULT_VERSION
        target = output_target(upload, self._output, version)
        target.destination = target.destination._replace(output="")  # Callers do not learn our paths.
        options = RunOptions(diff=self._options.diff, plugin_dir=plugin_dir, cancel=cancel)
        self._summary = transform_into(target, upload, self._spec, options)
        if self._summary.interrupted:
            raise ServiceError(StatusCode.CANCELLED, "the caller has left")

    def replies(self) -> Iterator[pb.TransformBackupResponse]:
        for batch in messages.batches(map(messages.pack_result, self._summary.results)):
            yield pb.TransformBackupResponse(results=batch)
        with self._output.open("rb") as file:
            while part := file.read(messages.CHUNK):
                yield pb.TransformBackupResponse(data=part)
        yield pb.TransformBackupResponse(summary=messages.pack_summary(self._summary))
