"""Keeps what is worked out from restow's own files, as Python keeps bytecode, and in the same folder.

Whoever can write there can already change the code that runs, so a pickle there adds no risk.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from importlib.util import cache_from_source
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")


def precompiled(module_file: str, build: Callable[[], T], sources: Iterable[Path], versions: str = "") -> T:
    """Returns what `build` gives. It is built again only if the `sources` or `versions` have changed."""
    path = Path(cache_from_source(module_file)).with_suffix(".pickle")
    inputs = b"\0".join([versions.encode(), *(each.name.encode() + each.read_bytes() for each in sources)])
    with suppress(OSError):
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum == _checksum(inputs, data):
            return cast(T, pickle.loads(data))
    built = build()
    if not sys.dont_write_bytecode and os.access(path.parent, os.W_OK):
        data, draft = pickle.dumps(built), path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            draft.write_bytes(_checksum(inputs, data) + b"\n" + data)
            draft.replace(path)
    return built


def _checksum(inputs: bytes, data: bytes) -> bytes:
    """Covers the result too, so that a damaged file counts as an outdated one."""
    return sha256(inputs + data).hexdigest().encode()
