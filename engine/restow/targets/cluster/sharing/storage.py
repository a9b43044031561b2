"""The form that a journal's copy has in Secrets.

Each run appends frames to a stream of its own. A frame is a line of JSON and some compressed bytes that
belong at the end of a file. The stream is cut into Secrets, and each key there is an offset in the stream.
"""

import os
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from restow import kinds
from restow.kinds.apis import Api
from restow.kube.client import Client
from restow.kube.errors import tolerating
from restow.kube.reader import Reader
from restow.model.objects import Obj, dumps, loads
from restow.targets.cluster.history import SYSTEM, JournalEntry
from restow.velero.restore import label_value

SECRETS = Api(kinds.SECRETS, "v1", "Secret", namespaced=True)
PLAN = ".plan"  # The suffix of the file with the objects that a journal's run may create.
PART = 128 * 1024  # The server sends the whole Secret back for each append.
_RUN = "restow.io/journal-run"
_KEY = "key"
_NONCE = 12
_LARGEST_FRAME = 1 << 30


class Frame(NamedTuple):
    file: str
    key_in: str  # The namespace with the key that `data` is encrypted with, if it is.
    data: bytes

    @classmethod
    def of(cls, file: str, content: bytes, key_in: str = "", key: bytes = b"") -> "Frame":
        data = zlib.compress(content, 1)
        if key:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # Most restores save nothing.

            data = (nonce := os.urandom(_NONCE)) + AESGCM(key).encrypt(nonce, data, file.encode())
        return cls(file, key_in, data)

    def packed(self) -> bytes:
        return dumps([self.file, self.key_in, len(self.data)]) + b"\n" + self.data

    def content(self, key: bytes = b"") -> bytes:
        """Returns what belongs in the file. Raises ValueError if the frame is damaged or the key is wrong."""
        data = self.data
        if self.key_in:
            from cryptography.exceptions import InvalidTag
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM

            try:
                data = AESGCM(key).decrypt(data[:_NONCE], data[_NONCE:], self.file.encode())
            except InvalidTag:
                raise ValueError("it has another key") from None
        try:
            return zlib.decompressobj().decompress(data, _LARGEST_FRAME)
        except zlib.error as error:
            raise ValueError(str(error)) from None


class StreamWriter:
    """Appends to the stream of one run. After an ApiError, the next `send` carries on."""

    def __init__(self, client: Client, home: str, restore: str) -> None:
        self._client, self._home, self._restore, self._run = client, home, restore, os.urandom(8).hex()
        self._offset, self.unsent = 0, b""
        self._written: set[str] = set()  # The paths of Secrets that may exist.

    def send(self) -> None:
        while self.unsent:
            part, used = divmod(self._offset, PART)
            piece = self.unsent[: PART - used]
            self._put(self._home, str(part), {str(self._offset): piece}, is_new=not used)
            self._offset, self.unsent = self._offset + len(piece), self.unsent[len(piece) :]

    def put_key(self, namespace: str, key: bytes) -> None:
        self._put(namespace, _KEY, {_KEY: key}, is_new=True)

    def delete(self) -> None:
        for path in sorted(self._written):
            with tolerating(404):
                self._client.request("DELETE", path)
            self._written.remove(path)

    def _put(self, namespace: str, suffix: str, values: dict[str, bytes], is_new: bool) -> None:
        name, data = _name(self._run, suffix), {key: b64encode(each).decode() for key, each in values.items()}
        self._written.add(path := SECRETS.path(namespace, name))
        if is_new:
            labels = {
                kinds.JOURNAL: label_value(self._restore),
                _RUN: self._run,
                kinds.EXCLUDE_FROM_BACKUP: "true",
            }
            secret = {"metadata": {"name": name, "labels": labels}, "type": kinds.JOURNAL, "data": data}
            with tolerating(409):  # An earlier try has gone through.
                self._client.request("POST", SECRETS.path(namespace), secret)
                return
        self._client.request("PATCH", path, {"data": data})


class Stream(NamedTuple):
    """The stream of one run, as it is in the cluster."""

    home: str
    run: str
    parts: list[Obj]

    @property
    def began(self) -> str:
        """Returns when its first Secret was made, by the server's clock."""
        return str(min(part["metadata"]["creationTimestamp"] for part in self.parts))

    def read(self) -> tuple[list[Frame], bool]:
        """Returns the frames, and whether some are missing before the last. A kill may have cut that one."""
        pieces = {key: value for part in self.parts for key, value in (part.get("data") or {}).items()}
        stream, frames = BytesIO(), []
        while piece := pieces.pop(str(stream.tell()), None):
            stream.write(b64decode(piece))
        stream.seek(0)
        with suppress(ValueError, TypeError, OverflowError):
            while (line := stream.readline()).endswith(b"\n"):
                file, key_in, size = loads(line)
                if len(data := stream.read(size)) == size:
                    frames.append(Frame(str(file), str(key_in), data))
        return frames, bool(pieces or line.endswith(b"\n"))

    def key_path(self, namespace: str) -> str:
        return SECRETS.path(namespace, _name(self.run, _KEY))

    def key(self, reader: Reader, namespace: str) -> bytes:
        secret = reader.get(SECRETS, namespace, _name(self.run, _KEY)) or {}
        return b64decode((secret.get("data") or {}).get(_KEY, ""))


def find_streams(reader: Reader, namespaces: Collection[str], restore: str = "") -> list[Stream]:
    """Returns the streams that the account may read, of one restore or of all. "" is every namespace."""
    selector, parts = (
        f"{kinds.JOURNAL}={label_value(restore)}" if restore else kinds.JOURNAL,
        defaultdict(list),
    )
    for secret in reader.readable(kinds.SECRETS, namespaces, selector):
        metadata = secret["metadata"]
        if (run := metadata["labels"].get(_RUN)) and metadata["name"] != _name(run, _KEY):
            parts[metadata["namespace"], run].append(secret)
    return [Stream(*key, secrets) for key, secrets in parts.items()]


def overreach(entry: JournalEntry, home: str, reader: Reader) -> Iterator[str]:
    """Yields why an entry cannot be in a journal with this home.

    Whoever may write Secrets in a namespace can write a journal there, and an administrator may roll that
    back. So outside kube-system, a journal speaks only for its own namespace, and grants no rights.
    """
    if home == SYSTEM:
        return
    api = reader.api(entry.ref.resource)
    if entry.ref.namespace != home or (api and not api.namespaced):
        yield f"{entry.ref} is outside {home}"
    if entry.volume:
        yield f"the volume {entry.volume} is outside {home}"
    if api and api.resource.endswith(".rbac.authorization.k8s.io") and (entry.saved_in or entry.undo):
        yield f"{entry.ref} grants rights"


def _name(run: str, suffix: str) -> str:
    return f"restow-journal-{run}-{suffix}"
