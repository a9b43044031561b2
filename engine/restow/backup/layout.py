"""Where things stand in a backup's tarball."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from sys import intern
from typing import NamedTuple

from restow.backup import tar
from restow.model.objects import Obj, Ref, dumps

PREFERRED = "-preferredversion"
CARRIED_PATH = "metadata/restow.json"
FORMAT = tar.pack("metadata/version", 0o755, b"1.1.0\n")
KUSTOMIZATIONS = "kustomization.yaml", "kustomization.yml", "Kustomization"
MAX_MANIFEST_SIZE = 256 << 20  # Of a dump's file, which may hold a whole cluster.

_STEP = r"(?!\.\.?/)[^/]+"
_FOLDER = re.compile(
    rf"(?P<root>(?:[^/]*/)*?)resources/(?P<resource>{_STEP})/(?:(?P<version>(?!namespaces/){_STEP})/)?"
    rf"(?:cluster|namespaces/(?P<namespace>{_STEP}))/"
)
_TWIN_FOLDER = re.compile(rf"/[^/]+{PREFERRED}(?=/namespaces/[^/]+$|/cluster$)")


class ItemFolder(NamedTuple):
    """A folder of the tarball that holds items."""

    root: str  # The folder that a repacked backup is wrapped in.
    resource: str
    version: str  # Empty for the plain copies.
    namespace: str


def folder_at(path: str) -> ItemFolder | None:
    found = _FOLDER.fullmatch(f"{path}/")
    return ItemFolder._make(map(intern, found.groups(""))) if found else None


def is_manifest(path: str) -> bool:
    """Tells whether a file is named as YAML or JSON. As with kubectl, no other file of a folder is read."""
    has_suffix = path.lower().endswith((".json", ".yaml", ".yml", ".jsonl", ".ndjson"))
    return has_suffix or path.rpartition("/")[2] in KUSTOMIZATIONS


def size_limit(path: str) -> int:
    is_veleros = folder_at(path.rpartition("/")[0]) or path.endswith(CARRIED_PATH)
    return MAX_MANIFEST_SIZE if is_manifest(path) and not is_veleros else tar.MAX_FILE_SIZE


def without_twins(members: Iterable[tar.Member]) -> Iterator[tar.Member]:
    """Yields the members, with only the plain one of an item's two equal, neighbouring files."""
    plain_form = lru_cache(1024)(partial(_TWIN_FOLDER.sub, "", count=1))
    held = None
    for member in members:
        if held and member[2] == held[2] and member[1] == held[1] and member[3] == held[3]:
            (parent, _, file), (other, _, name) = member[0].rpartition("/"), held[0].rpartition("/")
            twin_first = len(other) > len(parent)
            if file == name and (plain_form(other) == parent if twin_first else plain_form(parent) == other):
                held = member if twin_first else held
                continue
        if held:
            yield held
        held = member
    if held:
        yield held


def pack_item(ref: Ref, body: Obj, mode: int = 0o755) -> bytes:
    return pack_json(ref, body["apiVersion"], dumps(body, sort_keys=True), mode)


def pack_json(ref: Ref, api_version: str, data: bytes, mode: int) -> bytes:
    """Packs an object's two files: the plain one, and its twin in the preferred version's folder."""
    resource, namespace, name = ref
    file = f"namespaces/{namespace}/{name}.json" if namespace else f"cluster/{name}.json"
    twin = f"resources/{resource}/{api_version.rpartition('/')[2]}{PREFERRED}/{file}"
    return tar.pack(f"resources/{resource}/{file}", mode, data) + tar.pack(twin, mode, data)
