"""Starts what a paused restore held back."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain

from restow import kinds
from restow.kinds.apis import Api
from restow.kinds.paths import dig, find
from restow.kinds.pausing import resumed_webhooks
from restow.kinds.profiles import profiles_of
from restow.kube.client import Client
from restow.kube.errors import ApiError, Unknown
from restow.kube.reader import LISTS_AT_ONCE, Reader
from restow.model.errors import RestowError
from restow.model.hooks import HOOKS_LEFT
from restow.model.objects import Obj, Ref, loads
from restow.model.result import Outcome, Result
from restow.run.target import Run, Target, Written
from restow.sdk import Item
from restow.targets.cluster.target import ClusterTarget
from restow.velero.restore import label_value


class Paused:
    """The paused objects of one restore, or of all."""

    def __init__(self, client: Client, name: str, namespaces: tuple[str, ...]) -> None:
        self._client, self.reader = client, Reader(client)
        self._name, self._namespaces = name, namespaces or ("",)
        self.version, self.unseen = self.reader.version, list[Unknown]()
        self._known = profiles_of().having(lambda facts: facts.pause)
        webhooks = () if namespaces else kinds.WEBHOOK_CONFIGURATIONS
        try:
            resources = dict.fromkeys((*kinds.PAUSABLE, *self._known, *self._custom(), *webhooks))
            apis = [*filter(None, map(self.reader.api, resources))]
            with ThreadPoolExecutor(LISTS_AT_ONCE) as threads:
                paused = dict(
                    zip(apis, threads.map(partial(self._list, selector=kinds.PAUSED), apis), strict=True)
                )
            self.hooked = self._with_hooks_left()
        except Unknown as error:
            hint = "; --include-namespaces needs rights in those alone" if error.status == 403 else ""
            raise RestowError(f"cannot look for paused objects: {error}{hint}") from error
        names = {_restore_of(obj) for objects in paused.values() for obj in objects}
        self.other_restores = sorted(names - {label_value(name)}) if name else []
        self.objects = {
            api: [obj for obj in objects if _restore_of(obj) not in self.other_restores]
            for api, objects in paused.items()
        }

    def _custom(self) -> list[str]:
        """Returns every custom resource, since the restore may have had a profile that pauses any of them."""
        apis = (api for api in self.reader.catalog.resources() if api.creatable)
        in_scope = (api for api in apis if api.namespaced or self._namespaces == ("",))
        return [api.resource for api in in_scope if api.resource not in kinds.BUILT_IN]

    def _with_hooks_left(self) -> dict[Ref, Obj]:
        """Returns the workloads whose hooks have not ended, as when an earlier `resume` was stopped."""
        selector = HOOKS_LEFT + (f",{kinds.RESTORE_LABEL}={label_value(self._name)}" if self._name else "")
        apis = filter(None, map(self.reader.api, kinds.PAUSABLE))
        return {api.ref_of(obj): obj for api in apis for obj in self._list(api, selector)}

    @property
    def refs(self) -> set[Ref]:
        return {*self.hooked, *(api.ref_of(obj) for api, objects in self.objects.items() for obj in objects)}

    @property
    def restores(self) -> dict[str, set[str]]:
        """Returns the namespaces of each restore that has something paused, by the restore's label."""
        found: dict[str, set[str]] = defaultdict(set)
        for obj in chain(self.hooked.values(), *self.objects.values()):
            found[_restore_of(obj)] |= {obj["metadata"].get("namespace", "")} - {""}
        return found

    def _list(self, api: Api, selector: str) -> list[Obj]:
        try:
            return [obj for each in self._namespaces for obj in self.reader.objects(api, each, selector)]
        except Unknown as unknown:
            if api.resource in kinds.BUILT_IN:
                raise
            # The workloads can start all the same. Few accounts may list every kind, or have restored it.
            if api.resource in self._known or unknown.status not in (403, 405):
                self.unseen.append(unknown)
            return []

    def resume(self) -> list[Result]:
        """Starts the objects. Webhooks come last, and only if all else started, as they block a retry."""
        results: list[Result] = []
        with ThreadPoolExecutor(self._client.concurrency) as threads:
            for api, objects in self.objects.items():
                if api.resource not in kinds.WEBHOOK_CONFIGURATIONS or all(
                    result.outcome == Outcome.UPDATED for result in results
                ):
                    results += threads.map(partial(self._resume, api), objects)
        resumed = {result.ref for result in results if result.outcome == Outcome.UPDATED}
        for namespace in {ref.namespace for ref in resumed if ref.resource == "deployments.apps"}:
            with suppress(ApiError):  # All has started, and these annotations hold nothing back.
                self._clear_copies(namespace, resumed)
        return results

    def _clear_copies(self, namespace: str, resumed: set[Ref]) -> None:
        """Removes the annotation from ReplicaSets, since `kubectl rollout undo` would copy it back."""
        api = self.reader.api(kinds.REPLICA_SETS)
        assert api
        for obj in self.reader.objects(api, namespace):
            names = find(obj, "metadata/ownerReferences/*/name")
            owners = {Ref("deployments.apps", namespace, name) for name in names}
            if dig(obj, "metadata", "annotations", kinds.PAUSED) and owners & resumed:
                patch = {"metadata": {"annotations": {kinds.PAUSED: None}}}
                self._client.request("PATCH", api.path_of(obj), patch)

    def _resume(self, api: Api, obj: Obj) -> Result:
        ref, path = api.ref_of(obj), api.path_of(obj)
        try:
            # A backend that has just started may have put in its certificate.
            fresh = obj if api.namespaced else self._client.request("GET", path).body
            self._client.request("PATCH", path, _patch_for(fresh))
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"its {kinds.PAUSED} annotation is missing or damaged, so start it by hand"
            return Result(*ref, Outcome.FAILED, "undecodable", message)
        except ApiError as error:
            return Result(*ref, Outcome.FAILED, error.reason, str(error))
        return Result(*ref, Outcome.UPDATED, "resumed")


class StartedTarget(ClusterTarget):
    """Runs the tasks of live workloads that have just been started, and writes nothing."""

    def begin(self, run: Run) -> None:
        Target.begin(self, run)

    def write(self, item: Item) -> Written:
        return Written(Outcome.UPDATED, item.ref, "resumed")

    def stop(self) -> None:
        pass


def _patch_for(obj: Obj) -> Obj:
    if "webhooks" in obj:
        return resumed_webhooks(obj)
    metadata = obj["metadata"]
    cleared = {"uid": metadata["uid"], "labels": {kinds.PAUSED: None}, "annotations": {kinds.PAUSED: None}}
    undo = loads(metadata["annotations"][kinds.PAUSED].encode())
    if "replicas" in undo.get("spec", ()) and dig(obj, "spec", "replicas"):
        del undo["spec"]["replicas"]  # Someone has scaled it since.
    for key in ("labels", "annotations"):
        cleared[key] = (dig(undo, "metadata", key) or {}) | cleared[key]
    return dict(undo) | {"metadata": cleared}


def _restore_of(obj: Obj) -> str:
    return str(dig(obj, "metadata", "labels", kinds.RESTORE_LABEL) or "(no name)")
