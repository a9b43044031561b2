"""Streams data to and from a command in a container. One thread does both, so it needs no lock."""

import select
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from time import monotonic

from websocket import ABNF, WebSocket, WebSocketException

from restow.kube.client import Client
from restow.kube.exec import PROTOCOL, check_status, connected
from restow.model.errors import ItemError
from restow.model.objects import Ref

CLOSING_PROTOCOL = "v5.channel.k8s.io"  # Since Kubernetes 1.30. Only this one can close the input.
_STDIN, _STDOUT, _STDERR, _STATUS, _CLOSE = b"\0", b"\1", b"\2", b"\3", b"\xff"
_PAYLOAD = 0xFFFE  # A socket that can be written to takes this much without a long wait.
_LOOK, _PING = 0.5, 15.0  # Seconds. A load balancer cuts a connection that is silent.
_SILENCE = 120.0  # The longest wait within one frame.


@contextmanager
def streaming(
    client: Client,
    pod: Ref,
    container: str,
    command: Sequence[str],
    check: Callable[[], None],
    stdin: bool = True,
) -> Iterator["Stream"]:
    """Starts a command. `check` is called while it keeps us waiting, and raises to give up."""
    with connected(
        client, pod, container, command, _SILENCE, (CLOSING_PROTOCOL, PROTOCOL) if stdin else ()
    ) as socket:
        yield Stream(socket, check)


class Stream:
    """A running command. Each method raises ItemError if it has failed, or if the connection has broken."""

    def __init__(self, socket: WebSocket, check: Callable[[], None]) -> None:
        assert socket.sock
        self._websocket, self._socket, self._check = socket, socket.sock, check
        self.output = bytearray()  # What has come, and has not been taken yet.
        self.errors = b""  # The start of its standard error.
        self._status, self._has_ended = b"", False
        self._pinged = monotonic()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        view = memoryview(data)
        for start in range(0, len(view), _PAYLOAD):
            while not self._wait(select.POLLOUT):
                if self._has_ended:
                    self.finish()
                    raise ItemError("exec-failed", "it ended before it had read all of its input")
            self._send(ABNF.OPCODE_BINARY, _STDIN + view[start : start + _PAYLOAD])

    def close_input(self) -> None:
        if self._websocket.subprotocol != CLOSING_PROTOCOL:
            raise ItemError("exec-failed", "before Kubernetes 1.30, the helper's image needs dd")
        self._send(ABNF.OPCODE_BINARY, _CLOSE + _STDIN)

    def receive(self) -> bool:
        """Waits a moment for more output. Returns False once the command has ended well."""
        if self._has_ended:
            self._check_status()
            return False
        self._wait(0)
        return True

    def read(self, size: int) -> bytes:
        """Returns that much of the output, or what is left of it."""
        while len(self.output) < size and self.receive():
            pass
        taken = bytes(self.output[:size])
        del self.output[:size]
        return taken

    def finish(self) -> None:
        """Waits until the command has ended well."""
        while self.receive():
            pass

    def _check_status(self) -> None:
        try:
            check_status(self._status)
        except ItemError as error:
            said = self.errors[:1000].decode(errors="replace").strip().partition("\n")[0]
            raise ItemError(error.reason, f"{said} ({error})" if said else str(error)) from error

    def _wait(self, wanted: int) -> bool:
        """Takes one frame if there is any. Otherwise it tells whether the socket is as `wanted`."""
        if self._has_ended:
            return False
        (poll := select.poll()).register(self._socket, select.POLLIN | wanted)
        is_buffered = getattr(self._socket, "pending", int)()  # By TLS.
        events = select.POLLIN if is_buffered else sum(found for _, found in poll.poll(_LOOK * 1000))
        if events & ~select.POLLOUT:
            self._take_frame()
        elif not events:
            self._check()
            if not wanted and monotonic() - self._pinged > _PING:
                self._pinged = monotonic()
                self._send(ABNF.OPCODE_PING, b"")
        return events == wanted != 0

    def _take_frame(self) -> None:
        opcode, data = ABNF.OPCODE_CLOSE, b""
        with suppress(WebSocketException, OSError):  # Without a status, that is a failure.
            opcode, data = self._websocket.recv_data(control_frame=True)
        channel = data[:1] if opcode == ABNF.OPCODE_BINARY else b""
        if channel == _STDOUT:
            self.output += data[1:]
        elif channel == _STDERR:
            self.errors = (self.errors + data[1:])[:_PAYLOAD]
        elif channel == _STATUS:
            self._status += data[1:]
        self._has_ended = opcode == ABNF.OPCODE_CLOSE or self._status.rstrip().endswith(b"}")

    def _send(self, opcode: int, payload: bytes) -> None:
        """Sends one frame with a mask of zeros. The library's masking is slower than all else together."""
        size = len(payload)
        length = struct.pack("!B", 0x80 | size) if size < 126 else struct.pack("!BH", 0xFE, size)
        try:
            self._socket.sendall(bytes([0x80 | opcode]) + length + bytes(4) + payload)
        except OSError:
            while self._wait(0) or not self._has_ended:  # The command may have said why it ended.
                pass
            self._check_status()
            raise
