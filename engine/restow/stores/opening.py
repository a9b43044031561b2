"""Opens a store. A BackupStorageLocation and its Secrets may be in a file or in the cluster."""

import logging
import re
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeVar

from restow.kinds.apis import Api
from restow.kinds.paths import dig
from restow.kube.client import Client
from restow.kube.errors import Unknown
from restow.kube.reader import Reader
from restow.model.errors import RestowError, listing, suggestion
from restow.model.objects import Obj
from restow.model.spec import Connection
from restow.stores.backend import NotFound, StoreUnavailable
from restow.stores.catalog import BackupCatalog
from restow.stores.folder import FolderBackend
from restow.stores.location import KIND, Location, folder_of, from_base64, from_object, from_url
from restow.util.documents import Document

_NAMESPACE = "velero"
_LOCATIONS = Api("backupstoragelocations.velero.io", "velero.io/v1", KIND, True)
_SECRETS = Api("secrets", "v1", "Secret", True)

log = logging.getLogger("restow")

C = TypeVar("C", bound=BackupCatalog)


def open_store(store_class: type[C], location: str | PathLike[str] | Obj, connection: Connection) -> C:
    if isinstance(found := _locate(location, connection), Path):
        return store_class(FolderBackend(found.absolute()), str(found.absolute()))

    from restow.stores.bucket import Bucket

    return store_class(Bucket(found), found.label, name=found.name, read_only=found.read_only)


def _locate(location: str | PathLike[str] | Obj, connection: Connection) -> Location | Path:
    if isinstance(location, dict):
        return of_object(location, [], connection, f"the {KIND}")
    if not location:
        raise RestowError("the store's location is empty")
    if isinstance(location, str) and "://" in location:
        if location.startswith("bsl://"):
            return in_cluster(location, connection)
        if not location.startswith("file://"):
            return from_url(location)
        location = folder_of(location)
    path = Path(location).expanduser()
    return in_file(path, connection) if path.exists() and not path.is_dir() else path


def in_cluster(url: str, connection: Connection) -> Location:
    if not (parts := re.fullmatch(r"bsl://(?:([-a-z0-9]+)/)?([a-z0-9][-a-z0-9.]*)/?", url)):
        raise RestowError("a location in the cluster is bsl://NAMESPACE/NAME, or bsl://NAME in velero")
    namespace = parts[1] or _NAMESPACE
    location = of_object(_fetch(_LOCATIONS, namespace, parts[2], connection), [], connection, url)
    if location.credential is not None or location.config.get("credentialsFile"):
        return location
    credential = _default_credential(namespace, connection)
    return replace(location, credential=credential, credential_from_cluster=True) if credential else location


def default_location(connection: Connection, namespace: str = "") -> str:
    """Returns the bsl:// URL of the location to which Velero's backups go unless they name another."""
    namespace = namespace or _NAMESPACE
    with closing(Client(connection)) as client:
        reader = Reader(client, [_LOCATIONS])
        try:
            found = {obj["metadata"]["name"]: obj for obj in reader.objects(_LOCATIONS, namespace)}
            defaults = [name for name, obj in found.items() if dig(obj, "spec", "default") is True]
            if len(chosen := defaults or [*found.keys() & {"default"}]) == 1:
                return f"bsl://{namespace}/{chosen[0]}"
            others = [*reader.readable(_LOCATIONS.resource, ["", namespace])]
        except Unknown as error:
            raise StoreUnavailable(str(error)) from error
    urls = sorted("bsl://{1}/{2}".format(*_LOCATIONS.ref_of(obj)) for obj in others)
    hint = f". It has {listing(urls)}" if urls else ""
    raise NotFound(
        f"{client.context} has {'several' if chosen else 'none'} in the namespace {namespace}{hint}"
    )


def _default_credential(namespace: str, connection: Connection) -> bytes:
    """Returns what `velero install --secret-file` stored, or nothing if there is none for this user."""
    try:
        secret = _fetch(_SECRETS, namespace, "cloud-credentials", connection)
    except NotFound:
        return b""
    except StoreUnavailable as error:
        if not isinstance(error.__cause__, Unknown) or error.__cause__.status != 403:
            raise
        log.warning("Using this machine's own credentials for the store: %s", error)
        return b""
    return from_base64(
        dig(secret, "data", "cloud") or "", f"the Secret {namespace}/cloud-credentials"
    ).strip()


def in_file(path: Path, connection: Connection) -> Location:
    objects = [value for value in Document.read(path).values() if isinstance(value, dict)]
    locations = [obj for obj in objects if obj.get("kind") == KIND]
    if not locations:
        raise RestowError(f"{path} holds no {KIND}. A store is that, a folder or a URL")
    if len(locations) > 1:
        locations = [obj for obj in locations if dig(obj, "spec", "default") is True]
        if len(locations) != 1:
            raise RestowError(f"{path} holds several {KIND}s, and no one default; keep one")
    return of_object(locations[0], objects, connection, str(path))


def of_object(obj: Obj, beside: list[Obj], connection: Connection, source: str) -> Location:
    namespace = str(dig(obj, "metadata", "namespace") or _NAMESPACE)
    secrets = {
        str(dig(other, "metadata", "name")): other
        for other in beside
        if other.get("kind") == "Secret" and dig(other, "metadata", "namespace") in (None, namespace)
    }
    location = from_object(obj, partial(secret_value, secrets, namespace, connection, source), source)
    name = dig(obj, "spec", "credential", "name")
    return replace(location, credential_from_cluster=name is not None and str(name).strip() not in secrets)


def secret_value(
    secrets: dict[str, Obj], namespace: str, connection: Connection, source: str, name: str, key: str
) -> bytes:
    what = f"the Secret {namespace}/{name}"
    try:
        secret = secrets.get(name) or _fetch(_SECRETS, namespace, name, connection)
    except RestowError as error:
        raise type(error)(f"{source} needs {what}: {error}") from error
    if isinstance(text := dig(secret, "stringData", key), str):
        return text.encode()
    if (data := dig(secret, "data", key)) is not None:
        return from_base64(data, f"{source}: {key} in {what}")
    maps = (secret.get("data"), secret.get("stringData"))
    keys = [key for values in maps if isinstance(values, dict) for key in values]
    raise RestowError(f"{source}: {what} has no key {key!r}{suggestion(key, keys)}")


def _fetch(api: Api, namespace: str, name: str, connection: Connection) -> Obj:
    with closing(Client(connection)) as client:
        try:
            found = Reader(client, [api]).get(api, namespace, name)
        except Unknown as error:
            cause = error.__cause__
            raise StoreUnavailable(f"cannot read the {api.kind} {namespace}/{name}: {cause}") from error
        if not found:
            raise NotFound(f"{client.context} has no {api.kind} {namespace}/{name}")
        return found
