"""Where things stand in a backup's tarball."""

import re
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from restow.backup import tar
from restow.model.objects import Obj, Ref, dumps

PREFERRED = "-preferredversion"
CARRIED_PATH = "metadata/restow.json"
FORMAT = tar.pack("metadata/version", 0o755, b"1.1.0\n")

_STEP = r"(?!\.\.?/)[^/]+"
_FOLDER = re.compile(
    rf"(?P<root>(?:[^/]*/)*?)resources/(?P<resource>{_STEP})/(?:(?P<version>(?!namespaces/){_STEP})/)?"
    rf"(?:cluster|namespaces/(?P<namespace>{_STEP}))/"
)


class Folder(NamedTuple):
    """A folder of the tarball that holds items."""

    root: str  # The folder that a repacked backup is wrapped in.
    resource: str
    version: str  # Empty for the plain copies.
    namespace: str


@lru_cache(maxsize=1024)
def folder_at(path: str) -> Folder | None:
    found = _FOLDER.fullmatch(f"{path}/")
    return Folder(*map(intern, found.groups(""))) if found else None


def pack_item(ref: Ref, body: Obj, mode: int = 0o755) -> bytes:
    """An object's two files: the plain one, and its twin in the preferred version's folder."""
    scope = f"namespaces/{ref.namespace}" if ref.namespace else "cluster"
    version, data = body["apiVersion"].rpartition("/")[2], dumps(body, sort_keys=True)
    folder, file = f"resources/{ref.resource}", f"{scope}/{ref.name}.json"
    return tar.pack(f"{folder}/{file}", mode, data) + tar.pack(
        f"{folder}/{version}{PREFERRED}/{file}", mode, data
    )
