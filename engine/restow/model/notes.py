"""What restow's own actions note about an item. Notes are stored in tarballs, so a key never changes."""

from typing import Any, Generic, TypeVar

from restow.model.objects import Obj

T = TypeVar("T", dict[str, Any], list[Any], str, bool)


class _Note(Generic[T]):
    """Reads as empty while it is absent, and is removed when it is set to that."""

    def __init__(self, key: str, kind: type[T]) -> None:
        self.key, self.kind = key, kind  # type: str, type[T]

    def __get__(self, notes: "Notes", owner: type) -> T:
        value: T = notes.stored.get(self.key) or self.kind()
        return value

    def __set__(self, notes: "Notes", value: T) -> None:
        if value:
            notes.stored[self.key] = value
        else:
            notes.stored.pop(self.key, None)


class Notes:
    """A typed view of `Item.notes`. Other actions may keep keys of their own in the same dict."""

    # Where the data of a claim, a volume or a snapshot is. A Pod has one entry for each volume, by its name.
    volume_data = _Note("volumeData", dict)
    no_volume_data = _Note("noVolumeData", bool)  # The files beside the tarball were seen, and record none.
    left_out = _Note("volumeLeftOut", bool)  # Whoever took the backup chose not to save this claim's data.
    rule_paths = _Note("ruled", list)  # The JSON pointers of the values that rules set.
    source_namespace = _Note("sourceNamespace", str)  # Where the item was before a mapping moved it.
    pointed_at = _Note("pointedAt", list)  # The mapped namespaces that an item which stays referred to.
    moved_subjects = _Note("movedSubjects", list)  # The subjects of a binding that a mapping changed.
    status_if_recreated = _Note("statusIfRecreated", dict)  # For an object that is live with its own.
    disarmed = _Note("disarmed", bool)  # A clone in this harmless form may never become ready.
    authored = _Note("authored", bool)  # No cluster has held this Service, so someone chose its numbers.

    def __init__(self, stored: Obj) -> None:
        self.stored = stored

    @staticmethod
    def own_keys() -> set[str]:
        return {note.key for note in vars(Notes).values() if isinstance(note, _Note)}

    def checked(self) -> Obj:
        """Returns the stored notes, or raises TypeError if one of ours has the wrong type."""
        for note in (each for each in vars(Notes).values() if isinstance(each, _Note)):
            if not isinstance(self.stored.get(note.key, note.kind()), note.kind):
                raise TypeError(note.key)
        return self.stored
