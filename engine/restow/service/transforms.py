"""Transforms objects and uploaded backups. Neither touches a store or a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from threading import Event
from typing import IO

from grpc import StatusCode

import restow
from restow.api.items import ItemTransformer
from restow.api.runs import DEFAULT_VERSION
from restow.model.errors import RestowError
from restow.model.files import open_private
from restow.model.objects import dumps, loads
from restow.model.result import Notice, Result
from restow.model.spec import RestoreSpec
from restow.service import messages
from restow.service.errors import ServiceError
from restow.v1 import restow_pb2 as pb

CACHED = 32  # Sets of options. Preparing one takes milliseconds.
USES = 5_000  # Of one transformer. Its actions remember items for a summary, which here never comes.


class TransformerCache:
    def __init__(self) -> None:
        self._cached = lru_cache(CACHED)(_RecycledTransformer)

    def prepare(self, options: pb.TransformOptions) -> "_RecycledTransformer":
        return self._cached(options.spec, options.target_version, options.ready, options.diff)


class _RecycledTransformer:
    """A transformer that is replaced from time to time."""

    def __init__(self, text: str, target_version: str, ready: bool, diff: bool) -> None:
        _refuse_what_needs_a_backup(spec := messages.unpack_spec(text))
        self._make = partial(
            ItemTransformer, spec, target_version=target_version or DEFAULT_VERSION, ready=ready, diff=diff
        )
        self._transformer, self._uses = self._make(), count(1)

    def transform(self, data: bytes, resource: str) -> tuple[pb.Result, bytes]:
        if next(self._uses) % USES == 0:
            self._transformer = self._make()
        try:
            obj = loads(data)
        except ValueError:
            raise RestowError("the object is not valid JSON") from None
        result, new = self._transformer.transform(obj, resource)
        return messages.pack_result(result), dumps(new) if new else b""


def _refuse_what_needs_a_backup(spec: RestoreSpec) -> None:
    given = spec.model_dump(exclude_defaults=True, by_alias=True)
    if filters := [key for key in given if key.startswith(("include", "exclude")) or "Selector" in key]:
        raise RestowError(f"spec: {', '.join(filters)}: filters do not apply to single objects")
    if spec.preview_plugins:
        raise RestowError("spec: previewPlugins: plugins do not run on single objects; upload a backup")
    if spec.resource_modifier:
        raise RestowError("spec: resourceModifier needs a cluster; give the ConfigMap's text in rules")


@dataclass
class _Upload:
    """The tarball as the only file of a stored backup, so that messages do not show where we put it."""

    path: Path
    name: str = "upload"
    label: str = "the upload"
    warnings: list[Notice] = field(default_factory=list)

    def open_file(self, file: str) -> IO[bytes] | None:
        return self.path.open("rb") if file == f"{self.name}.tar.gz" else None


class BackupTransform:
    """One upload: received, transformed and sent back, all in a folder of its own."""

    def __init__(self, options: pb.TransformOptions, folder: Path) -> None:
        self._options, self._spec = options, messages.unpack_spec(options.spec)
        self._input = folder / "input"
        self._output = folder / ("output.yaml" if options.ready else "output.tar.gz")

    def receive(self, parts: Iterable[bytes], limit: int) -> None:
        with open_private(self._input) as file:
            for part in parts:
                if file.tell() + len(part) > limit:
                    raise ServiceError(StatusCode.RESOURCE_EXHAUSTED, f"an upload may have {limit:,} bytes")
                file.write(part)

    def run(self, plugin_dir: Path | None, cancel: Event) -> None:
        self._summary = restow.transform(
            _Upload(self._input),
            self._output,
            self._spec,
            target_version=self._options.target_version or DEFAULT_VERSION,
            diff=self._options.diff,
            plugin_dir=plugin_dir,
            cancel=cancel,
        )
        if self._summary.interrupted:
            raise ServiceError(StatusCode.CANCELLED, "the caller has left")
        self._summary.preview.target.pop("Output", None)

    def replies(self) -> Iterator[pb.TransformBackupResponse]:
        yield from _batches(self._summary.results)
        with self._output.open("rb") as file:
            while part := file.read(messages.CHUNK):
                yield pb.TransformBackupResponse(data=part)
        yield pb.TransformBackupResponse(summary=messages.pack_summary(self._summary))


def _batches(results: list[Result]) -> Iterator[pb.TransformBackupResponse]:
    batch: list[pb.Result] = []
    size = 0
    for result in map(messages.pack_result, results):
        if (size := size + result.ByteSize()) > messages.CHUNK and batch:
            yield pb.TransformBackupResponse(results=batch)
            batch, size = [], result.ByteSize()
        batch.append(result)
    yield pb.TransformBackupResponse(results=batch)
