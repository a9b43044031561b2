"""Deletes the objects that a restore created, and nothing else: not even by way of the garbage collector."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from time import monotonic

from restow import kinds
from restow.kinds.paths import dig, find
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import ItemError, listing
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode
from restow.model.result import Outcome, Result
from restow.model.spec import RestoreSpec
from restow.run.target import Target
from restow.targets.cluster.edits import is_made_by_kubernetes
from restow.targets.cluster.ownership import Live, Ownership, listed, owned_near, worth_listing

LONGEST_PAUSE = 1.0
_FIRST, _CUSTOM, _BUILT_IN, _HOLDERS = range(4)


class Deleter:
    """Gives `tell` one result for each object. The spec has the opt-ins, as for `recreate`."""

    def __init__(
        self, client: Client, target: Target, spec: RestoreSpec, tell: Callable[[Result], None], cancel: Event
    ) -> None:
        self._client, self._catalog, self._tell, self._cancel = client, target.catalog, tell, cancel
        self._allow, self._deadline = spec.allow, monotonic() + spec.resource_timeout
        self._dry_run = target.mode is Mode.DRY_RUN
        self._going: set[str] = set()  # UIDs, with those that the garbage collector is to take.
        self._staying: list[Live] = []
        self._changed: set[Ref] = set()
        self._refusals: dict[str, ItemError] = {}  # By UID.
        self._terminating: list[Live] = []

    def delete(self, created: list[Live], kept: list[Live], changed: list[Live]) -> set[Ref]:
        """Gives those that have gone or are going. `finish` waits for the latter.

        `created` is in the order of creation. `kept` is to stay as it is, and `changed` to be put back.
        """
        self._survey(created, kept, changed)
        with ThreadPoolExecutor(self._client.concurrency) as threads:
            for is_custom, group in _in_reverse(created):
                if not is_custom:  # The finalizers of those may need an operator that is deleted next.
                    self._await(threads, (monotonic() + self._deadline) / 2, _is_custom)
                for each, result in zip(group, threads.map(self._delete, group), strict=True):
                    self._tell(result) if result else self._terminating.append(each)
        return {each.ref for each in created} - {each.ref for each in self._staying}

    def finish(self) -> None:
        with ThreadPoolExecutor(self._client.concurrency) as threads:
            self._await(threads, self._deadline, lambda each: True)
        for each in self._terminating:
            self._tell(Result(*each.ref, Outcome.FAILED, "terminating", _why_terminating(each.body)))

    def _survey(self, created: list[Live], kept: list[Live], changed: list[Live]) -> None:
        """Finds all that needs an opt-in before anything is deleted."""
        owned = owned_near(self._client, self._catalog, [each.ref for each in created])
        self._ownership = Ownership(owned, _uids(created), _uids(kept + changed))
        for each in created:
            if not kinds.traits_of(each.ref.resource).holds_objects and (opt_in := self._lacking(each)):
                self._refusals[each.uid] = _needs(opt_in, "deleting it may delete data")
            elif refusal := self._refusal_for(self._ownership.taken_with(each)):
                self._refusals[each.uid] = refusal
        self._ownership.staying |= self._refusals.keys()
        for each in (each for each in created if each.uid not in self._refusals):
            self._going |= _uids([each, *self._ownership.taken_with(each)])
        self._staying = kept + [each for each in created if each.uid in self._refusals]
        self._changed = {each.ref for each in changed}

    def _lacking(self, doomed: Live) -> str:
        opt_in = kinds.traits_of(doomed.ref.resource).delete_needs
        return "" if opt_in in self._allow else opt_in

    def _refusal_for(self, taken: Iterable[Live]) -> ItemError | None:
        """Of a deletion that takes these with it. A Pod's own ephemeral claim is meant to go with it."""
        for each in taken:
            if (opt_in := self._lacking(each)) and not any(owner["kind"] == "Pod" for owner in each.owners):
                return _needs(opt_in, f"deleting it would delete {each.ref}")
        return None

    def _delete(self, doomed: Live) -> Result | None:
        """None while the object is terminating."""
        try:
            if self._cancel.is_set():
                message = "interrupted before it was deleted; run the same command again"
                raise ItemError("interrupted", message)
            if refusal := self._refusals.get(doomed.uid):
                raise refusal
            if "deletionTimestamp" not in doomed.body["metadata"]:
                self._check_contents(doomed)
                if self._send_deletion(doomed):
                    return Result(*doomed.ref, Outcome.DELETED)
        except ItemError as error:
            self._staying.append(doomed)
            return Result(*doomed.ref, Outcome.FAILED, error.reason, str(error))
        return Result(*doomed.ref, Outcome.DELETED) if self._dry_run else None

    def _send_deletion(self, doomed: Live) -> bool:
        """Whether it has gone at once."""
        orphans = self._ownership.shelters(doomed)
        options = {
            "propagationPolicy": "Orphan" if orphans else "Background",
            "preconditions": {"uid": doomed.uid},
            "dryRun": ["All"] * self._dry_run,
        }
        reply = self._request("DELETE", doomed, options)
        if reply and orphans and not self._dry_run:
            self._let_go(doomed, reply["metadata"])
        return not reply or reply.get("kind") == "Status"

    def _let_go(self, owner: Live, metadata: Obj) -> None:
        """Orphans what has to stay, and deletes the rest. A terminating owner adopts nothing again."""
        for each in self._ownership.dependents(owner):
            left = [reference for reference in each.owners if reference["uid"] not in self._going]
            self._request("PATCH", each, {"metadata": {"uid": each.uid, "ownerReferences": left}})
            if not (left or each.uid in self._ownership.created or self._ownership.outlives(each, owner)):
                self._send_deletion(each)
        finalizers = [name for name in metadata.get("finalizers", ()) if name != "orphan"]
        with suppress(ApiError):  # The garbage collector does the same, and may have been quicker.
            patch = {"resourceVersion": metadata.get("resourceVersion"), "finalizers": finalizers}
            self._request("PATCH", owner, {"metadata": patch})

    def _request(self, method: str, subject: Live, body: Obj) -> Obj | None:
        """None if the object has gone."""
        try:
            return self._client.request(method, subject.path, body).body
        except ApiError as error:
            if error.status != 404 and self._remains(subject):
                raise
            return None

    def _check_contents(self, holder: Live) -> None:
        traits, (resource, _, name) = kinds.traits_of(holder.ref.resource), holder.ref
        if not traits.holds_objects:
            return
        place = 1 if resource == kinds.NAMESPACES else 0
        if kept := sorted(str(each.ref) for each in self._staying if each.ref[place] == name):
            raise ItemError("not-empty", f"it holds {listing(kept)}, which has to stay")
        foreign = [each for each in self._inside(holder) if self._is_foreign(each, in_namespace=bool(place))]
        if foreign and (opt_in := self._lacking(holder)):
            names = listing(sorted(str(each.ref) for each in foreign))
            message = f"it holds {names}, which the restore did not make"
            raise ItemError("needs-opt-in", f"{message}. Deleting it needs --allow {opt_in}")
        if refusal := self._refusal_for(each for one in foreign for each in self._ownership.family(one)):
            raise refusal

    def _inside(self, holder: Live) -> Iterator[Live]:
        """What the server deletes along with a Namespace or a CRD, as far as that may need an opt-in."""
        resource, _, name = holder.ref
        for api in worth_listing(self._catalog):
            if resource != kinds.NAMESPACES:
                yield from listed(self._client, api, "") if api.resource == name else ()
            elif api.namespaced and (self._lacking(holder) or api.resource == kinds.CLAIMS):
                yield from listed(self._client, api, name)

    def _is_foreign(self, found: Live, in_namespace: bool) -> bool:
        """What a controller has made of the restore's objects counts as theirs, unless it may hold data."""
        ref = found.ref
        if found.uid in self._going or "deletionTimestamp" in found.body["metadata"]:
            return False
        if ref.resource == kinds.CLAIMS:
            return True
        if found.owners:
            staying = (owner for owner in found.owners if owner["uid"] not in self._going)
            return not all(in_namespace and self._is_inside(owner) for owner in staying)
        was_merged = ref in self._changed and (ref.resource, ref.name) == (kinds.SERVICE_ACCOUNTS, "default")
        return not (was_merged or is_made_by_kubernetes(ref, found.body))

    def _is_inside(self, owner: Obj) -> bool:
        """Such an owner is among the namespace's contents itself, or has gone."""
        api = self._catalog.known(owner["apiVersion"], owner["kind"])
        return bool(api and api.namespaced)

    def _await(self, threads: ThreadPoolExecutor, deadline: float, awaited: Callable[[Live], bool]) -> None:
        """Reports each object as it goes, until none of the awaited ones is left or the time is up."""
        pause = 0.05
        while any(map(awaited, self._terminating)):
            looks = list(zip(self._terminating, threads.map(self._remains, self._terminating), strict=True))
            self._terminating = [each._replace(body=body) for each, body in looks if body]
            for gone in (each for each, body in looks if not body):
                self._tell(Result(*gone.ref, Outcome.DELETED))
            if monotonic() >= deadline or self._cancel.is_set():
                return
            if any(map(awaited, self._terminating)):
                self._cancel.wait(min(pause := min(2 * pause, LONGEST_PAUSE), deadline - monotonic()))

    def _remains(self, doomed: Live) -> Obj | None:
        try:
            live = self._client.get(doomed.path)
        except ApiError:
            return doomed.body
        return live if dig(live, "metadata", "uid") == doomed.uid else None


def _uids(objects: Iterable[Live]) -> set[str]:
    return {each.uid for each in objects}


def _needs(opt_in: str, cause: str) -> ItemError:
    return ItemError("needs-opt-in", f"{cause}, which needs --allow {opt_in}")


def _in_reverse(created: list[Live]) -> Iterable[tuple[bool, list[Live]]]:
    """One resource at a time. Webhooks go first, as they could block the rest, and then custom resources."""
    groups = defaultdict(list)
    for each in reversed(created):
        groups[_band(each), each.ref.resource].append(each)
    return [(key[0] == _CUSTOM, groups[key]) for key in sorted(groups, key=lambda key: key[0])]


def _band(doomed: Live) -> int:
    resource = doomed.ref.resource
    # Kubernetes may create an aggregated ClusterRole again if one of its parts goes at the same time.
    if resource in kinds.WEBHOOK_CONFIGURATIONS or "aggregationRule" in doomed.body:
        return _FIRST
    if kinds.traits_of(resource).holds_objects:
        return _HOLDERS
    return _CUSTOM if _is_custom(doomed) else _BUILT_IN


def _is_custom(live: Live) -> bool:
    return live.ref.resource not in kinds.BUILT_IN


def _why_terminating(live: Obj) -> str:
    finalizers = find(live, "metadata/finalizers/*") + find(live, "spec/finalizers/*")
    cause = f"the finalizers {', '.join(finalizers)} still hold it" if finalizers else "it has not gone yet"
    return f"it was deleted, but {cause}"
