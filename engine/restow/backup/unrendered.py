"""Recognizes Helm charts and kustomizations, whose files are not yet the objects that their authors meant."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from restow.backup.layout import KUSTOMIZATIONS
from restow.backup.manifest_files import parse
from restow.model.errors import RestowError, listing
from restow.model.result import Notice

_ONLY_A_LIST = {"apiVersion", "kind", "metadata", "resources"}


class Unrendered:
    """The charts and the kustomizations among some files. `read` returns the file at a position."""

    def __init__(self, paths: Sequence[str], read: Callable[[int], bytes]) -> None:
        files = [*map(PurePosixPath, paths)]
        self._charts = {file.parent for file in files if file.name == "Chart.yaml"}
        self._kustomized: set[PurePosixPath] = set()  # Folders.
        self._listed: set[PurePosixPath] = set()
        self._to_build: list[str] = []
        for number, file in enumerate(files):
            if file.name in KUSTOMIZATIONS:
                self._add(file, read(number))
        if self._listed - {*files, *self._kustomized} and not self._to_build:  # Such as a URL.
            self._to_build = [*map(str, sorted(self._kustomized))]

    def _add(self, file: PurePosixPath, data: bytes) -> None:
        self._kustomized.add(file.parent)
        try:
            ((_, settings),) = (each for each in parse(str(file), data) if each[1])
            resources: Any = settings.get("resources") or ()
            self._listed |= {PurePosixPath(posixpath.normpath(file.parent / each)) for each in resources}
            if settings.keys() <= _ONLY_A_LIST:
                return
        except (RestowError, ValueError, TypeError, AttributeError):
            pass
        self._to_build.append(str(file.parent))

    def is_recipe(self, path: str) -> bool:
        """Tells whether a file is a kustomization or a chart's template."""
        file = PurePosixPath(path)
        templates = (folder for folder in file.parents if folder.name == "templates")
        return file.name in KUSTOMIZATIONS or any(folder.parent in self._charts for folder in templates)

    def is_left_out(self, path: str | PurePosixPath) -> bool:
        """Tells whether a file lies below a kustomization that does not use it."""
        place = PurePosixPath(path)
        above = next(filter(self._kustomized.__contains__, place.parents), None)
        if above is None or self._to_build:
            return False
        return place not in self._listed or self.is_left_out(above)

    def notices(self) -> Iterator[Notice]:
        for folders, what, command in (
            ([*map(str, sorted(self._charts))], "a Helm chart", "helm template"),
            (self._to_build, "a kustomization that changes or fetches objects", "kubectl kustomize"),
        ):
            if folders:
                where = "" if folders == ["."] else f", in {listing(folders, 3)}"
                yield Notice("not-rendered", f"it has {what}{where}. Give restow the output of `{command}`")
