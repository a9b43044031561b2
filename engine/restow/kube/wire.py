"""HTTP/1.1 over urllib3's connections.

urllib3 does the dialling, TLS and tunnels. Its own requests and replies cost as much processor time as the
rest of a restore, so those are written and read here.
"""

from collections import deque
from time import monotonic
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

import urllib3

IDLE = 5.0  # A connection that has rested longer may have been closed, or dropped without a word.
_LONGEST_LINE = 1 << 16


class Answer(NamedTuple):
    status: int
    headers: dict[bytes, list[bytes]]  # By name, in lower case.
    data: bytes

    def texts(self, name: bytes) -> list[str]:
        return [value.decode(errors="replace") for value in self.headers.get(name, ())]


class _Line(NamedTuple):
    connection: Any
    reader: IO[bytes]

    def close(self) -> None:
        self.reader.close()
        self.connection.close()


class Wire:
    """Several threads may share one. Faults are OSError, or urllib3's HTTPError."""

    def __init__(self, pools: urllib3.PoolManager, server: str) -> None:
        self._pool: Any = pools.connection_from_url(server)
        address = urlsplit(server)
        self._tunnels = bool(self._pool.proxy) and address.scheme == "https"
        self._host = address.netloc.rpartition("@")[2]
        self._root = server if self._pool.proxy and not self._tunnels else address.path
        self._idle: deque[tuple[_Line, float]] = deque()

    def close(self) -> None:
        while line := self._take():
            line.close()

    def exchange(
        self, method: str, path: str, headers: dict[str, str], data: bytes, timeout: float
    ) -> Answer:
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = (
            f"{method} {self._root}{path} HTTP/1.1\r\nHost: {self._host}\r\nContent-Length: {len(data)}\r\n"
        )
        line = self._take() or self._dial(min(10, timeout))
        try:
            if line.connection.sock.gettimeout() != timeout:
                line.connection.sock.settimeout(timeout)
            line.connection.sock.sendall(f"{head}{fields}\r\n".encode() + data)
            answer, reusable = read_answer(line.reader)
        except BaseException:
            line.close()
            raise
        if reusable:
            self._idle.append((line, monotonic()))
        else:
            line.close()
        return answer

    def _take(self) -> _Line | None:
        while True:
            try:
                line, since = self._idle.pop()
            except IndexError:
                return None
            if monotonic() - since < IDLE:
                return line
            line.close()

    def _dial(self, timeout: float) -> _Line:
        connection = self._pool._new_conn()
        connection.timeout = timeout
        if self._tunnels:
            self._pool._prepare_proxy(connection)
        else:
            connection.connect()
        return _Line(connection, connection.sock.makefile("rb", 1 << 16))


def read_answer(reader: IO[bytes]) -> tuple[Answer, bool]:
    """A reply, and whether its connection can take another request."""
    try:
        while True:
            version, status = _line(reader).split(None, 2)[:2]
            headers = _headers(reader)
            if int(status) >= 200:
                break
        reusable = version == b"HTTP/1.1" and b"close" not in headers.get(b"connection", [b""])[0].lower()
        if int(status) in (204, 304):
            data = b""
        elif b"transfer-encoding" in headers:
            data = _chunks(reader)
        elif length := headers.get(b"content-length"):
            data = _exactly(reader, int(length[0]))
        else:
            data, reusable = reader.read(), False
        return Answer(int(status), headers, data), reusable
    except (ValueError, OverflowError, MemoryError):
        raise ConnectionError("its reply is not HTTP") from None


def _headers(reader: IO[bytes]) -> dict[bytes, list[bytes]]:
    headers: dict[bytes, list[bytes]] = {}
    while line := _line(reader):
        name, _, value = line.partition(b":")
        headers.setdefault(name.lower(), []).append(value.strip())
    return headers


def _chunks(reader: IO[bytes]) -> bytes:
    chunks = []
    while size := int(_line(reader).partition(b";")[0], 16):
        chunks.append(_exactly(reader, size))
        _line(reader)
    _headers(reader)  # The trailer.
    return b"".join(chunks)


def _line(reader: IO[bytes]) -> bytes:
    if not (line := reader.readline(_LONGEST_LINE)).endswith(b"\n"):
        raise ConnectionError("the connection was closed")
    return line.rstrip()


def _exactly(reader: IO[bytes], size: int) -> bytes:
    if len(data := reader.read(size)) != size:
        raise ConnectionError("the connection was closed")
    return data
