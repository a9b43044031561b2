"""The mappings of storage classes, images, zones and nodes."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from restow import kinds
from restow.kinds.paths import pointer
from restow.model.notes import Notes
from restow.sdk import Action, Context, Item, ItemError, Obj, Ref, RestowError, Role, dig, find, rewrite
from restow.util.typos import near_miss
from restow_actions.mappings.fields import FieldMapper, FieldType
from restow_actions.related import CUSTOM


class TableMapping(Action):
    """Maps by a table from the options. Refuses a misspelt entry, and warns of other idle ones."""

    subject: str
    role = Role.MAP
    stateless = True

    @abstractmethod
    def table(self, context: Context) -> dict[str, str]: ...

    @abstractmethod
    def keys_for(self, resource: str, obj: Obj) -> Iterable[str]:
        """Returns the left side of every possible entry that would match something in an object."""

    def idle(self, context: Context) -> str | None:
        return None if self.table(context) else f"no {self.subject} is mapped"

    def prepare(self, context: Context) -> None:
        self.renames, self.used = self.table(context), context.mapped.setdefault(self.subject, set())

    def check_spelling(self, context: Context, resources: Iterable[str]) -> None:
        """Reads the backup only until each entry has matched, which is usually soon."""
        unmatched, known = {*self.renames}, set[str]()
        for resource, obj in _saved(context, resources):
            with suppress(AttributeError, LookupError, TypeError):  # A malformed object fails in its turn.
                known.update(keys := {*self.keys_for(resource, obj)})
                unmatched -= keys
            if not unmatched:
                return
        known -= {*self.renames, *self.renames.values()}
        for name in sorted(unmatched):
            if meant := self.meant_by(name, known):
                message = f"the mapped {self.subject} {name!r} is not in the backup"
                context.warn("near-miss", f"{message}; did you mean {meant!r}?")

    def meant_by(self, name: str, known: set[str]) -> str:
        return near_miss(name, known)

    def finish(self, context: Context) -> None:
        for name in sorted(self.renames.keys() - self.used):
            context.warn("mapping-unmatched", f"no restored item has the {self.subject} {name!r}")


def _saved(context: Context, resources: Iterable[str]) -> Iterator[tuple[str, Obj]]:
    """Yields the backup's objects of these resources, and then its custom ones, the rarest kinds first."""
    wanted = {*resources}
    older = (old for old, new in kinds.SUCCESSORS.items() if new in wanted)
    custom = {crd.name for crd in context.saved_refs(kinds.CRDS)} - wanted
    for names in ({*wanted, *older}, custom):
        for refs in sorted(map(context.saved_refs, sorted(names)), key=len):
            yield from ((kinds.current(ref.resource), obj) for ref in refs if (obj := context.saved(ref)))


class Mapping(TableMapping):
    """Renames the values in one type of field, each once."""

    subject: FieldType

    def configure(self, context: Context) -> None:
        self._fields = FieldMapper(self.subject, context)
        if not context.spec.mapped_fields:  # Else any resource may have one.
            self.resources = (*self._fields.resources, CUSTOM)

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self.check_spelling(context, self._fields.resources)

    def keys_for(self, resource: str, obj: Obj) -> Iterable[str]:
        return self._fields.names(resource, obj)

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return not self._fields.places(kinds.current(ref.resource), saved)

    def apply(self, item: Item, context: Context) -> None:
        self._fields.map(item, self.rename)

    def rename(self, name: str) -> str:
        if name in self.renames:
            self.used.add(name)
        return self.renames.get(name, name)


class StorageClassMapping(Mapping):
    """Changes the class of volumes, claims and claim templates."""

    name = "map-storage-classes"
    subject: FieldType = "storage class"

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.storage_class_mapping


_REGISTRY_WITH_PORT = re.compile(r"[^/@]+:\d+")
_STARTS_WITH_A_HOST = re.compile(r"(localhost|[^/]*[.:A-Z][^/]*)/")


class ImageMapping(Mapping):
    """Replaces the longest mapped prefix of each image, or else applies Velero's first matching rule."""

    name = "map-images"
    subject: FieldType = "image"

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.image_substitutions | context.spec.image_mapping

    def prepare(self, context: Context) -> None:
        self._substitutions = context.spec.image_substitutions
        self._default_registry = context.spec.default_registry
        self._prefixes = {old.rstrip("/"): old for old in context.spec.image_mapping}
        for side in (*context.spec.image_mapping, *context.spec.image_mapping.values()):
            if _split(side)[1] and not _REGISTRY_WITH_PORT.fullmatch(side):
                raise RestowError(
                    f"the image mapping {side!r} has a tag or digest: map the name, or use a rule"
                )
        super().prepare(context)

    def keys_for(self, resource: str, obj: Obj) -> Iterator[str]:
        for image in super().keys_for(resource, obj):
            name = _split(image)[0]
            prefixed, whole = _other_spellings(name, self._default_registry)
            paths = (each.split("/") for each in (name, *prefixed))
            starts = ("/".join(steps[: last + 1]) for steps in paths for last in range(len(steps)))
            yield from (self._prefixes.get(key, key) for key in (*starts, *whole))
            yield from (old for old in self._substitutions if old in image)

    def rename(self, image: str) -> str:
        name, version = _split(image)
        if found := self._match(name):
            return self._replaced(*found) + version
        for old, new in self._substitutions.items():
            if old in image:
                self.used.add(old)
                return image.replace(old, new)
        prefixed, whole = _other_spellings(name, self._default_registry)
        matches = [*filter(None, map(self._match, prefixed))]
        matches += [(self._prefixes[each], []) for each in whole if each in self._prefixes]
        return self._replaced(*min(matches, key=lambda match: len(match[1]))) + version if matches else image

    def _match(self, name: str) -> tuple[str, list[str]] | None:
        """Returns the entry with the longest prefix, and the steps after that."""
        steps = name.split("/")
        for length in range(len(steps), 0, -1):
            if old := self._prefixes.get("/".join(steps[:length])):
                return old, steps[length:]
        return None

    def _replaced(self, old: str, rest: list[str]) -> str:
        return _checked("/".join((super().rename(old).rstrip("/"), *rest)), old)


def _other_spellings(name: str, default_registry: str) -> tuple[list[str], list[str]]:
    """Returns the names that runtimes take for this one: with `library/`, and without it.

    The latter count only whole, or a registry's mirror would be asked for an image without its `library/`.
    """
    path = name.removeprefix(f"{default_registry}/")
    if _STARTS_WITH_A_HOST.match(path):
        return [], []
    hosts = ["", f"{default_registry}/"] if default_registry else [""]
    short = path.removeprefix("library/")
    if "/" in short:
        return [host + path for host in hosts], []
    return [f"{host}library/{short}" for host in hosts], [host + short for host in hosts]


def _checked(name: str, prefix: str) -> str:
    """Returns a mapped name, unless it has a tag. Only a whole image tells `nginx:2` from a host and port."""
    if _split(name)[1]:
        raise ItemError(
            "action-error", f"the image mapping of {prefix!r} gives a tag: map the name, or use a rule"
        )
    return name


def _split(image: str) -> tuple[str, str]:
    """Splits an image into its name, and its tag and digest."""
    tagged = image.partition("@")[0]
    name, colon, tag = tagged.rpartition(":")
    name = name if colon and "/" not in tag else tagged
    return name, image[len(name) :]


_DISKS = (
    "csi/volumeHandle", "awsElasticBlockStore/volumeID", "azureDisk/diskURI", "cinder/volumeID",
    "gcePersistentDisk/pdName",
)  # fmt: skip
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class ZoneMapping(Mapping):
    """Changes zones in node selectors, affinities, volumes and storage classes."""

    name = "map-zones"
    subject: FieldType = "zone"

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.zone_mapping

    def apply(self, item: Item, context: Context) -> None:
        before = kinds.zones_of(item.body) if item.resource == kinds.VOLUMES else []
        super().apply(item, context)
        if not before or {*before} == {*kinds.zones_of(item.body)}:
            return
        data = Notes(item.notes).volume_data if context.spec.restore_volumes else None
        if dig(data, "method") == "native":  # Its disk will be made there, by restow or by Velero.
            zone = kinds.zone_for_disk(item.body, dig(data, "details", "zone") or "", self.renames)
            rewrite(item.body, "spec/csi/volumeHandle", lambda handle: kinds.relocate(handle, zone))
        elif not data and dig(item.body, "spec", "persistentVolumeReclaimPolicy") != "Delete":
            item.conditions.append(partial(_warn_if_same_disk, item, _disk_of(item.body), before))


def _disk_of(volume: Obj) -> str:
    return next((disk for path in _DISKS for disk in find(volume, f"spec/{path}")), "")


def _warn_if_same_disk(item: Item, disk: str, zones: list[str]) -> None:
    """Runs after the rules. A handle is never guessed: that name in the new zone may be another disk's."""
    if disk and disk == _disk_of(item.body) and {*zones} != {*(mapped := kinds.zones_of(item.body))}:
        message = (
            f"it now asks for nodes in {', '.join(mapped)}, but its disk {disk} stays in {', '.join(zones)}"
        )
        item.warn("disk-not-moved", f"{message}. Copy the disk there, and set the copy's ID with a rule")


class NodeMapping(Mapping):
    """Changes node names in selectors, affinities, pod templates, local volumes and claims."""

    name = "map-nodes"
    subject: FieldType = "node"

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.node_mapping

    def apply(self, item: Item, context: Context) -> None:
        super().apply(item, context)
        if item.resource != kinds.CLAIMS:
            return
        # Clean-up drops a claim's node, here and in the restore of a tarball, unless it is mapped.
        steps = ("metadata", "annotations", _SELECTED_NODE)
        if (node := dig(item.original(), *steps)) in self.renames:
            item.annotations[_SELECTED_NODE] = self.rename(node)
            notes = Notes(item.notes)
            notes.rule_paths = sorted({*notes.rule_paths, pointer(steps)})
