"""An object on its way from the backup to the target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

from restow.model.errors import ItemError, ItemSkipped
from restow.model.objects import Obj, Ref
from restow.model.result import Findings, Notice
from restow.sdk.task import Task


@dataclass(slots=True)
class Item:
    """One object of the backup, with all that actions have made of it so far."""

    ref: Ref  # As in the backup.
    resource: str  # Under its current group: `deployments.apps` for a `deployments.extensions` too.
    body: Obj  # What will be written. It has no status and none of the metadata that a server assigns.
    held: Obj  # What was taken out of the body, as `metadata` and `status`. The target decides its fate.
    original: Callable[[], Obj]  # Parses the backup's copy anew.
    notes: Obj = field(default_factory=dict)  # Facts that travel with the item in a transformed tarball.
    warnings: list[Notice] = field(default_factory=list)

    # Before the write: items of the backup to write first, then checks that raise NotYet until they hold.
    needs: list[Ref] = field(default_factory=list)
    conditions: list[Callable[[], None]] = field(default_factory=list)

    # After the write, or the skip. Previews run no tasks.
    tasks: list[Task] = field(default_factory=list)
    created: Obj | None = None  # The object in the cluster, if this restore made it.
    made: list[Ref] = field(default_factory=list)  # What was made on its behalf, for its result.

    # If the object is live already: leave it as it is, whatever the policy says...
    keep_live: bool = False
    # ...or update it to what this returns, given the live object and whether the policy lets the backup win.
    merge: Callable[[Obj, bool], Obj] | None = None

    # For its result: whether each exec hook and plugin operation has succeeded, by action and ID.
    operations: dict[tuple[str, str], bool] = field(default_factory=dict)

    _findings: Findings | None = field(default=None, init=False, repr=False, compare=False)  # The target's.
    # Those of `needs` that a plugin wants whatever the filters for namespaces and resources say.
    _must_include: tuple[Ref, ...] = field(default=(), init=False, repr=False, compare=False)
    # The maps that reading `labels` or `annotations` has added, each with whether it had been null.
    _added_maps: tuple[tuple[str, bool], ...] = field(default=(), init=False, repr=False, compare=False)

    @property
    def metadata(self) -> Obj:
        metadata: Obj = self.body["metadata"]
        return metadata

    @property
    def labels(self) -> Obj:
        """The labels in the body, to read or write. If there were none and none is added, nothing changes."""
        return self._map("labels")

    @property
    def annotations(self) -> Obj:
        """The annotations in the body, to read or write."""
        return self._map("annotations")

    def _map(self, key: str) -> Obj:
        metadata = self.body["metadata"]
        if metadata.get(key) is None:
            self._added_maps += ((key, key in metadata),)
            metadata[key] = {}
        found: Obj = metadata[key]
        return found

    def _drop_unused_maps(self) -> None:
        """Removes the empty maps that reading has added. The pipeline calls this after each action."""
        metadata = self.body["metadata"]
        for key, was_null in self._added_maps:
            if metadata.get(key) == {}:
                if was_null:
                    metadata[key] = None
                else:
                    del metadata[key]
        self._added_maps = ()

    def whole(self) -> Obj:
        """Returns the body with what was held back, as a backup has it."""
        return {**self.held, **self.body, "metadata": {**self.held["metadata"], **self.metadata}}

    def warn(self, code: str, message: str) -> None:
        if (notice := Notice(code, message)) not in self.warnings:
            self.warnings.append(notice)

    def server_warnings(self) -> list[str]:
        """Returns the warnings with which the API server has answered its write, for a task to read."""
        return (
            [text for code, text in self._findings.warnings if code == "server-warning"]
            if self._findings
            else []
        )

    def skip(self, reason: str, message: str) -> NoReturn:
        raise ItemSkipped(reason, message)

    def fail(self, reason: str, message: str) -> NoReturn:
        raise ItemError(reason, message)
