"""A copy of a backup without its Secrets' values and its free text.

It is made before any action runs, so no result, diff or message of the run can hold what was replaced.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from sys import intern
from time import monotonic
from typing import Any

from restow import kinds
from restow.backup.archive import UNUSABLE, Backup
from restow.backup.free_text import Redactor
from restow.backup.stand_ins import REDACTED
from restow.kinds.diff import differences
from restow.model.errors import ItemError, listing
from restow.model.notes import Notes
from restow.model.objects import Obj, Ref
from restow.sdk import Action, Context, Item
from restow.util.limits import OverLimit


@contextmanager
def redacted(source: Backup) -> Iterator[tuple[Backup, Action]]:
    """Yields the redacted copy, and an action that lists on each item what was replaced."""
    started, listed = monotonic(), _ListRedactions()
    with closing(Backup(source.name, source.label)) as copy:
        redactor = Redactor(source)
        for ref in source.entries:
            for version in (*source.versions.get(ref, ()), ""):
                paths = _copy_item(source, copy, ref, version, redactor)
            if paths:
                listed.messages[ref] = intern(f"replaced {listing(paths, most=100)}")
        copy.seal()
        for fact in ("options", "applied", "warnings", "allowed", "sidecar", "sha256", "taken"):
            setattr(copy, fact, getattr(source, fact))
        copy.notes = {ref: _redacted_notes(notes) for ref, notes in source.notes.items()}
        copy.seconds_to_read = source.seconds_to_read + monotonic() - started
        yield copy, listed


class _ListRedactions(Action):
    name = "redact"
    order = 1000
    stateless = True

    def __init__(self) -> None:
        self.messages: dict[Ref, str] = {}

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return ref not in self.messages

    def apply(self, item: Item, context: Context) -> None:
        if message := self.messages.get(item.ref):
            item.warn("redacted", message)


def _copy_item(source: Backup, copy: Backup, ref: Ref, version: str, redactor: Redactor) -> list[str]:
    """Adds a redacted item to the copy, and returns the replaced paths. If that fails, so does the item."""
    try:
        before = source.load(ref, version)
        body = redactor.redact(before)
        changed = [path for path, _, _ in differences(before, body) if path != "/metadata/managedFields"]
        copy.add(ref, body, version, source.spool.modes[source.entries[ref]])
        return changed
    except ItemError as error:
        copy.add_unusable(ref, version, str(error).removeprefix(UNUSABLE))
    except kinds.helm.UNREADABLE as error:
        why = error if isinstance(error, OverLimit) else type(error).__name__  # Others may quote it.
        copy.add_unusable(ref, version, f"it cannot be redacted ({why}), so it is left out")
    return []


def _redacted_notes(notes: Obj) -> Obj:
    """Drops the notes of other people's actions, which may hold anything."""
    return {key: _redacted_note(value, key) for key, value in notes.items() if key in Notes.own_keys()}


def _redacted_note(value: Any, key: str) -> Any:
    """Redacts one of restow's own notes. Only a repository's address and Velero's error are free text."""
    if isinstance(value, dict):
        return {name: _redacted_note(child, name) for name, child in value.items()}
    if key == "fault" and isinstance(value, str):
        return value.partition(": ")[0]
    return value and REDACTED if key == "repository" else value
