"""Where things stand in a backup's tarball."""

import re
from sys import intern
from typing import NamedTuple

from restow.backup import tar
from restow.model.objects import Obj, Ref, dumps

PREFERRED = "-preferredversion"
CARRIED_PATH = "metadata/restow.json"
FORMAT = tar.pack("metadata/version", 0o755, b"1.1.0\n")

_STEP = r"(?!\.\.?/)[^/]+"
_ITEM = re.compile(
    rf"(?P<root>(?:[^/]*/)*?)resources/(?P<resource>{_STEP})/(?:(?P<folder>(?!namespaces/){_STEP})/)?"
    rf"(?:cluster|namespaces/(?P<namespace>{_STEP}))/(?P<name>[^/]+)\.json"
)


class Place(NamedTuple):
    root: str  # The folder that a repacked backup is wrapped in.
    ref: Ref
    folder: str  # The version folder; empty for the plain copy.


def place_of(path: str) -> Place | None:
    if not (found := _ITEM.fullmatch(path)):
        return None
    root, resource, folder, namespace, name = found.groups("")
    return Place(root, Ref(intern(resource), intern(namespace), name), folder)


def pack_item(ref: Ref, body: Obj, mode: int = 0o755) -> bytes:
    """An object's two files: the plain one, and its twin in the preferred version's folder."""
    scope = f"namespaces/{ref.namespace}" if ref.namespace else "cluster"
    version, data = body["apiVersion"].rpartition("/")[2], dumps(body, sort_keys=True)
    return b"".join(
        tar.pack(f"resources/{ref.resource}/{folder}{scope}/{ref.name}.json", mode, data)
        for folder in ("", f"{version}{PREFERRED}/")
    )
