"""Reads and writes Helm's release records, and the manifests in them."""

import gzip
import io
import re
import zlib
from base64 import b64decode, b64encode
from typing import Any

import yaml

from restow.kinds.paths import dig, find
from restow.model.errors import ItemError
from restow.model.objects import Obj, dumps, loads
from restow.util.documents import Loader
from restow.util.limits import OverLimit, Quota, json_chunks

# What a damaged record raises. Except for OverLimit and ItemError, their messages may quote a Secret.
UNREADABLE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
    yaml.YAMLError,
    OverLimit,
    ItemError,
)
_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)


def is_record(obj: Obj) -> bool:
    is_helms = dig(obj, "metadata", "labels", "owner") == "helm" or obj.get("type") == "helm.sh/release.v1"
    return is_helms and obj["kind"] in ("Secret", "ConfigMap") and bool(dig(obj, "data", "release"))


def decode(record: Obj) -> Obj:
    """Returns the release in a Secret or ConfigMap: JSON, gzipped and in base64, twice in a Secret."""
    data = b64decode(record["data"]["release"], validate=True)
    data = b64decode(data, validate=True) if record["kind"] == "Secret" else data
    stream: Any = gzip.open(io.BytesIO(data)) if data.startswith(b"\x1f\x8b") else io.BytesIO(data)  # noqa: SIM115
    return dict(loads(b"".join(json_chunks(stream, "the Helm release"))))


def encode(release: Obj, record: Obj) -> str:
    """Returns the text for `data.release` of a Secret or ConfigMap."""
    packed = gzip.compress(dumps(release), mtime=0)
    data = b64encode(packed[:9] + b"\3" + packed[10:])  # "Made on Unix", whatever the Python and the system.
    return (b64encode(data) if record["kind"] == "Secret" else data).decode()


def manifests(release: Obj) -> list[tuple[Obj, list[str]]]:
    """Returns the release and each hook that has a manifest, with the text of that manifest's documents."""
    holders = [holder for holder in (release, *find(release, "hooks/*")) if holder.get("manifest")]
    quota = Quota("the Helm release's manifest")
    if not all(quota.charge_text(holder["manifest"]) for holder in holders):
        raise ValueError("a manifest is not valid YAML")
    return [(holder, _SEPARATOR.split(holder["manifest"])) for holder in holders]


def load(document: str) -> Any:
    """Parses a document that `manifests` gave. Each item of a list such as a RoleList gets its kind."""
    obj = loads(dumps(yaml.load(document, Loader)))  # No two places share a value, as YAML's aliases do.
    if isinstance(obj, dict) and is_list(obj):
        implied = {"apiVersion": obj["apiVersion"], "kind": obj["kind"].removesuffix("List")}
        obj["items"] = [implied | each for each in find(obj, "items/*")]
    return obj


def is_list(obj: Obj) -> bool:
    return bool(obj["kind"].endswith("List") and "items" in obj)
