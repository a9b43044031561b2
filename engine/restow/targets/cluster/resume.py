"""Starts what a paused restore held back."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from restow.kube.client import Client
from restow.kube.discovery import discover
from restow.kube.errors import ApiError
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref, loads
from restow.model.result import Outcome, Result
from restow.sdk import kinds
from restow.sdk.apis import Api
from restow.sdk.labels import label_value
from restow.sdk.paths import dig


class Paused:
    """The paused objects of one restore, or of all."""

    def __init__(self, client: Client, name: str, namespaces: tuple[str, ...]) -> None:
        self._client = client
        catalog, self.version = discover(client)
        try:
            paused = {
                api: [
                    obj
                    for namespace in namespaces or ("",)
                    for obj in client.list(api, namespace, kinds.PAUSED)
                ]
                for api in filter(None, map(catalog.best, kinds.PAUSABLE))
            }
        except ApiError as error:
            raise RestowError(f"cannot look for paused objects: {error}") from error
        names = {_restore_of(obj) for objects in paused.values() for obj in objects}
        self.other_restores = sorted(names - {label_value(name)}) if name else []
        self.objects = {
            api: [obj for obj in objects if _restore_of(obj) not in self.other_restores]
            for api, objects in paused.items()
        }

    def resume(self) -> Iterator[Result]:
        with ThreadPoolExecutor(self._client.concurrency) as threads:
            for api, objects in self.objects.items():
                yield from threads.map(partial(self._resume, api), objects)

    def _resume(self, api: Api, obj: Obj) -> Result:
        metadata = obj["metadata"]
        ref = Ref(api.resource, metadata["namespace"], metadata["name"])
        marks = {"uid": metadata["uid"], "labels": {kinds.PAUSED: None}, "annotations": {kinds.PAUSED: None}}
        try:
            spec = loads(str(dig(metadata, "annotations", kinds.PAUSED)).encode())["spec"]
            if obj["spec"].get("replicas"):  # Someone has scaled it since.
                spec.pop("replicas", None)
            self._client.request(
                "PATCH", api.path(ref.namespace, ref.name), {"metadata": marks, "spec": spec}
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"its {kinds.PAUSED} annotation is missing or damaged, so start it by hand"
            return Result(*ref, Outcome.FAILED, "undecodable", message)
        except ApiError as error:
            return Result(*ref, Outcome.FAILED, error.reason, str(error))
        return Result(*ref, Outcome.UPDATED, "resumed")


def _restore_of(obj: Obj) -> str:
    return str(dig(obj, "metadata", "labels", kinds.RESTORE_LABEL) or "(no name)")
