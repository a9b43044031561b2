"""Deletes the objects that a restore created, and nothing else: not even by way of the garbage collector."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import monotonic
from typing import NamedTuple

from restow import kinds
from restow.kinds.apis import Api
from restow.kinds.catalog import Catalog
from restow.kinds.paths import dig, find
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.model.errors import ItemError, listing
from restow.model.objects import Obj, Ref
from restow.model.result import Outcome, Result
from restow.targets.cluster.edits import is_made_by_kubernetes
from restow.targets.cluster.recreate import contents_of

LONGEST_PAUSE = 1.0
_FIRST, _CUSTOM, _BUILT_IN, _HOLDERS = range(4)


class Live(NamedTuple):
    """An object in the cluster, and where it is served."""

    ref: Ref
    api: Api
    body: Obj

    @property
    def path(self) -> str:
        return self.api.path(self.ref.namespace, self.ref.name)

    @property
    def uid(self) -> str:
        return str(self.body["metadata"]["uid"])


class Deleter:
    """Gives `tell` one result for each object. `allow` has the opt-ins, as for `recreate`."""

    def __init__(
        self,
        client: Client,
        catalog: Catalog,
        tell: Callable[[Result], None],
        cancel: Event,
        *,
        allow: Collection[str],
        dry_run: bool,
    ) -> None:
        self._client, self._catalog, self._tell, self._cancel = client, catalog, tell, cancel
        self._allow, self._dry_run = allow, dry_run
        self._doomed: set[str] = set()  # UIDs.
        self._staying: list[Live] = []
        self._changed: set[Ref] = set()
        self._refusals: dict[str, ItemError] = {}  # By UID.
        self._terminating: list[Live] = []

    def delete(self, created: list[Live], kept: list[Live], changed: list[Live], timeout: float) -> None:
        """`created` is in the order of creation. `kept` is to stay as it is, and `changed` to be put back."""
        deadline = monotonic() + timeout
        self._doomed, self._changed = {each.uid for each in created}, {each.ref for each in changed}
        self._spare_storage(created)
        self._staying = kept + [each for each in created if each.uid in self._refusals]
        with ThreadPoolExecutor(self._client.concurrency) as threads:
            list(threads.map(self._disown, kept + changed))
            for is_custom, group in _in_reverse(created):
                if not is_custom and any(
                    each.api.resource not in kinds.BUILT_IN for each in self._terminating
                ):
                    # Their finalizers may need an operator that is deleted next.
                    self._await(threads, (monotonic() + deadline) / 2, is_final=False)
                for each, result in zip(group, threads.map(self._delete, group), strict=True):
                    self._tell(result) if result else self._terminating.append(each)
            self._await(threads, deadline, is_final=True)

    def _spare_storage(self, created: list[Live]) -> None:
        """A claim or a volume needs an opt-in, and so does whatever would take a claim with it."""
        for each in created:
            traits = kinds.traits_of(each.ref.resource)
            if not traits.holds_objects and traits.delete_needs and traits.delete_needs not in self._allow:
                self._refuse(each.uid, "deleting it may delete data", traits.delete_needs)
        api, opt_in = self._catalog.best(kinds.CLAIMS), kinds.traits_of(kinds.CLAIMS).delete_needs
        homes = {each.ref.namespace for each in created} - {""} if api and opt_in not in self._allow else ()
        for claim in (claim for home in homes if api for claim in self._list(api, home)):
            name = "{namespace}/{name}".format(**claim["metadata"])
            for uid in self._doomed.intersection(self._ancestors(claim, set())):
                self._refuse(uid, f"deleting it would delete the PersistentVolumeClaim {name}", opt_in)
        self._doomed -= self._refusals.keys()

    def _refuse(self, uid: str, cause: str, opt_in: str) -> None:
        self._refusals[uid] = ItemError("needs-opt-in", f"{cause}, which needs --allow {opt_in}")

    def _list(self, api: Api, namespace: str) -> list[Obj]:
        try:
            return list(self._client.list(api, namespace))
        except ApiError as error:
            if error.status != 403:  # Such an account cannot have made anything that owns a claim.
                raise
            return []

    def _ancestors(self, obj: Obj, seen: set[str]) -> Iterator[str]:
        """The UIDs of its owners, and of theirs. A Pod's own ephemeral claim is meant to go with it."""
        for owner in find(obj, "metadata/ownerReferences/*"):
            if owner["uid"] not in seen and owner["kind"] != "Pod":
                seen.add(owner["uid"])
                yield owner["uid"]
                if api := self._catalog.served(owner["apiVersion"], owner["kind"]):
                    path = api.path(obj["metadata"].get("namespace", ""), owner["name"])
                    yield from self._ancestors(self._client.get(path) or {}, seen)

    def _disown(self, staying: Live) -> None:
        owners = find(staying.body, "metadata/ownerReferences/*")
        if (
            left := [each for each in owners if each["uid"] not in self._doomed]
        ) != owners and not self._dry_run:
            self._client.request(
                "PATCH", staying.path, {"metadata": {"uid": staying.uid, "ownerReferences": left}}
            )

    def _delete(self, doomed: Live) -> Result | None:
        """None while the object is terminating."""
        options = {"propagationPolicy": "Background", "preconditions": {"uid": doomed.uid}}
        try:
            if self._cancel.is_set():
                raise ItemError(
                    "interrupted", "interrupted before it was deleted; run the same command again"
                )
            if refusal := self._refusals.get(doomed.uid):
                raise refusal
            if "deletionTimestamp" not in doomed.body["metadata"]:
                self._check_contents(doomed)
                reply = self._client.request(
                    "DELETE", doomed.path, options | {"dryRun": ["All"] * self._dry_run}
                )
                if reply.body.get("kind") == "Status":
                    return Result(*doomed.ref, Outcome.DELETED)
        except ItemError as error:
            if not (isinstance(error, ApiError) and error.status == 404):
                self._staying.append(doomed)
                return Result(*doomed.ref, Outcome.FAILED, error.reason, str(error))
        return Result(*doomed.ref, Outcome.DELETED) if self._dry_run else None

    def _check_contents(self, holder: Live) -> None:
        traits, (resource, _, name) = kinds.traits_of(holder.ref.resource), holder.ref
        if not traits.holds_objects:
            return
        place = 1 if resource == kinds.NAMESPACES else 0
        if kept := sorted(str(each.ref) for each in self._staying if each.ref[place] == name):
            raise ItemError("not-empty", f"it holds {listing(kept)}, which has to stay")
        if traits.delete_needs in self._allow:
            return
        contents = contents_of(self._client, self._catalog, holder.ref)
        if foreign := sorted(str(ref) for ref, obj in contents if self._is_foreign(ref, obj, bool(place))):
            message = f"it holds {listing(foreign)}, which the restore did not make"
            raise ItemError("needs-opt-in", f"{message}. Deleting it needs --allow {traits.delete_needs}")

    def _is_foreign(self, ref: Ref, obj: Obj, in_namespace: bool) -> bool:
        """What a controller has made of the restore's objects counts as theirs, unless it may hold data."""
        if obj["metadata"]["uid"] in self._doomed or "deletionTimestamp" in obj["metadata"]:
            return False
        if ref.resource == kinds.CLAIMS:
            return True
        if owners := find(obj, "metadata/ownerReferences/*"):
            return not all(
                each["uid"] in self._doomed or (in_namespace and self._is_inside(each)) for each in owners
            )
        was_merged = ref in self._changed and (ref.resource, ref.name) == (kinds.SERVICE_ACCOUNTS, "default")
        return not (was_merged or is_made_by_kubernetes(ref, obj))

    def _is_inside(self, owner: Obj) -> bool:
        """Such an owner is among the namespace's contents itself, or has gone."""
        api = self._catalog.known(owner["apiVersion"], owner["kind"])
        return bool(api and api.namespaced)

    def _await(self, threads: ThreadPoolExecutor, deadline: float, is_final: bool) -> None:
        pause = 0.05
        while self._terminating:
            looks = list(zip(self._terminating, threads.map(self._remains, self._terminating), strict=True))
            is_last = monotonic() >= deadline or self._cancel.is_set()
            self._terminating = [each for each, live in looks if live and not (is_last and is_final)]
            for each, live in looks:
                if not live:
                    self._tell(Result(*each.ref, Outcome.DELETED))
                elif is_last and is_final:
                    self._tell(Result(*each.ref, Outcome.FAILED, "terminating", _why_terminating(live)))
            if is_last or (
                not is_final and all(each.api.resource in kinds.BUILT_IN for each in self._terminating)
            ):
                return
            if self._terminating:
                self._cancel.wait(min(pause := min(2 * pause, LONGEST_PAUSE), deadline - monotonic()))

    def _remains(self, doomed: Live) -> Obj | None:
        try:
            live = self._client.get(doomed.path)
        except ApiError:
            return doomed.body
        return live if dig(live, "metadata", "uid") == doomed.uid else None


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
    return _BUILT_IN if resource in kinds.BUILT_IN else _CUSTOM


def _why_terminating(live: Obj) -> str:
    finalizers = find(live, "metadata/finalizers/*") + find(live, "spec/finalizers/*")
    cause = f"the finalizers {', '.join(finalizers)} still hold it" if finalizers else "it has not gone yet"
    return f"it was deleted, but {cause}"
