"""Finds what Kubernetes would delete with an object, what of that has to stay, and which opt-ins it needs."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from restow import kinds
from restow.kinds.paths import dig
from restow.kube.errors import Unknown
from restow.kube.reader import Live, Reader, Scan
from restow.model.errors import ItemError, listing
from restow.model.objects import Obj, Ref
from restow.rollbacks.judge import holds_data
from restow.targets.cluster.edits import is_made_by_kubernetes
from restow.targets.cluster.ownership import OwnerIndex, contents_of, scan_namespaces

# The fields by which a snapshot names its content.
_CONTENTS = {
    "volumeSnapshotContentName": kinds.SNAPSHOT_CONTENTS,
    "volumeGroupSnapshotContentName": kinds.GROUP_CONTENTS,
}


class Cascade:
    """Follows a deletion through the cluster: as it was first seen for the plan, and then as it is now."""

    def __init__(
        self, reader: Reader, allow: Collection[str], created: list[Live], changed: list[Live]
    ) -> None:
        """Takes the objects that the restore `created`, which are to go, and those that it `changed`."""
        self._reader, self._allow = reader, allow
        namespaces = {each.ref.namespace for each in created if each.ref.resource != kinds.NAMESPACES}
        self.index = OwnerIndex(reader, namespaces)
        self.index.is_frozen = self._is_planning = True
        self.created = {each.uid: each for each in created}
        self.going: set[str] = set()  # UIDs, with those that the garbage collector is to take.
        self._changed = {each.uid: each.ref for each in changed}
        self._staying: dict[Ref, Collection[str]] = {}
        self._spared = {*self._changed}
        self._spared_resources = {each.ref.resource for each in changed}

    def look_afresh(self) -> None:
        """Ends the planning. From now on, a Namespace is listed right before it is deleted."""
        self.index.is_frozen = self._is_planning = False
        self.index.forget()

    def stay(self, ref: Ref, uids: Collection[str]) -> None:
        self._staying[ref] = uids
        self._spared |= {*uids}
        self._spared_resources.add(ref.resource)
        self.going -= {*uids}

    def is_staying(self, ref: Ref) -> bool:
        return ref in self._staying

    def is_derived(self, dependent: Live) -> bool:
        """Returns whether its controller made it from a template, so it is not worth a look or a copy."""
        return kinds.traits_of(dependent.ref.resource).made_again and dependent.uid not in self.created

    def unseen(self, owner: Live) -> list[Unknown]:
        return self.index.unseen(owner, self._spared_resources)

    def outlives(self, dependent: Live, owner: Live) -> bool:
        if dependent.uid in self._spared:
            return True
        if dependent.uid in self.created:  # A Namespace or a CRD goes only after a look at what it holds.
            return kinds.traits_of(dependent.ref.resource).holds_objects
        return _creation_time(dependent) < _creation_time(
            owner
        )  # It was there already, and has been adopted.

    def taken_with(self, owner: Live) -> list[Live]:
        """Returns all that the garbage collector is to delete with the owner, however indirectly."""
        return self._below(owner, self.outlives)

    def family(self, owner: Live) -> list[Live]:
        """Returns the owner and all of its dependents at any depth, including those that have to stay."""
        return [owner, *self._below(owner, lambda dependent, above: False)]

    def has_survivors(self, owner: Live) -> bool:
        """Returns whether the garbage collector would take something that has to stay."""
        going = owner, *self.taken_with(owner)
        return any(self.outlives(each, above) for above in going for each in self.index.dependents(above))

    def check(self, live: Live) -> list[Live]:
        """Returns all else that goes if this object is deleted. Raises ItemError if it may not be."""
        if not kinds.traits_of(live.ref.resource).holds_objects and (opt_in := self._missing_opt_in(live)):
            raise needs(opt_in, "deleting it may delete data")
        taken = self.taken_with(live) + self._contents(live)
        for each in taken:
            if not is_ephemeral(each) and (opt_in := self._missing_opt_in(each)):
                raise needs(opt_in, f"deleting it would delete {each.ref}")
        return taken

    def _below(self, owner: Live, is_spared: Callable[[Live, Live], bool]) -> list[Live]:
        found, seen = [owner], {owner.uid}
        for above in found:
            for each in self.index.dependents(above):
                if each.uid not in seen and not is_spared(each, above):
                    seen.add(each.uid)
                    found.append(each)
        return found[1:]

    def _missing_opt_in(self, live: Live) -> str:
        opt_in = kinds.traits_of(live.ref.resource).delete_needs
        if not opt_in or opt_in in self._allow:
            return ""
        return "" if opt_in == "delete-snapshots" and self._only_points_at_a_snapshot(live) else opt_in

    def _only_points_at_a_snapshot(self, live: Live) -> bool:
        """Returns whether the restore made it for a backup's snapshot, which stays when it is deleted."""
        body = made.body if (made := self.created.get(live.uid)) else None
        for field, resource in _CONTENTS.items():
            if name := dig(body, "spec", "source", field):
                content = self._reader.find(Ref(resource, "", name))
                return not content or _is_retained(content.body)
        return _is_retained(body)

    def _contents(self, holder: Live) -> list[Live]:
        """Returns what is deleted with a Namespace or a CRD, apart from the restore's own objects."""
        if not kinds.traits_of(holder.ref.resource).holds_objects:
            return []
        is_namespace, name = holder.ref.resource == kinds.NAMESPACES, holder.ref.name
        if kept := [
            ref for ref in [*self._staying] if (ref.namespace if is_namespace else ref.resource) == name
        ]:
            raise ItemError("not-empty", f"it holds {_names(kept)}, which has to stay")
        scan = self._first_scans.get(name) if is_namespace and self._is_planning else None
        found = contents_of(self._reader, holder, self._is_of_a_going_api, scan)
        others = [each for each in found if each.uid not in self.created and not each.is_terminating]
        foreign = [each for each in others if self._is_foreign(each, is_namespace)]
        if foreign and (opt_in := self._missing_opt_in(holder)):
            message = f"it holds {_names(each.ref for each in foreign)}, which the restore did not make"
            raise ItemError("needs-opt-in", f"{message}. Deleting it needs --allow {opt_in}")
        # What the objects of a CRD own lies elsewhere.
        return others if is_namespace else [below for each in others for below in self.family(each)]

    @cached_property
    def _first_scans(self) -> dict[str, Scan]:
        names = {each.ref.name for each in self.created.values() if each.ref.resource == kinds.NAMESPACES}
        return scan_namespaces(self._reader, names)

    def _is_of_a_going_api(self, unknown: Unknown) -> bool:
        """Returns whether the restore made the APIService that is down. Then it has served nothing."""
        names = (each.ref.name for each in self.created.values() if each.ref.resource == kinds.API_SERVICES)
        return unknown.subject in {"the API {2}/{0}".format(*name.partition(".")) for name in names}

    def _is_foreign(self, found: Live, in_namespace: bool) -> bool:
        """Returns whether it is someone else's. What controllers made is not, unless it holds data."""
        ref = found.ref
        if found.uid in self.going:
            return False
        if holds_data(found):
            return True
        if found.owners:
            staying = (owner for owner in found.owners if owner["uid"] not in self.going)
            return not all(in_namespace and self._is_inside(owner) for owner in staying)
        is_default_account = (ref.resource, ref.name) == (kinds.SERVICE_ACCOUNTS, "default")
        was_merged = is_default_account and found.uid in self._changed
        return not (was_merged or is_made_by_kubernetes(ref, found.body))

    def _is_inside(self, owner: Obj) -> bool:
        """Returns whether the owner is namespaced, and so is in the same namespace or has gone."""
        api = self._reader.catalog.known(owner["apiVersion"], owner["kind"])
        return bool(api and api.namespaced)


def needs(opt_in: str, cause: str) -> ItemError:
    return ItemError("needs-opt-in", f"{cause}, which needs --allow {opt_in}")


def is_ephemeral(live: Live) -> bool:
    """Returns whether it is a Pod's ephemeral PVC, which is meant to be deleted with the Pod."""
    return live.ref.resource == kinds.CLAIMS and kinds.is_ephemeral(live.body)


def _is_retained(content: Obj | None) -> bool:
    return bool(dig(content, "spec", "deletionPolicy") == "Retain")


def _creation_time(live: Live) -> str:
    return str(live.body["metadata"].get("creationTimestamp"))


def _names(refs: Iterable[Ref]) -> str:
    return listing(sorted(map(str, refs)))
