"""The life of a plugin's process: the handshake, the list of what it offers, and the end."""

import os
import select
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import grpc

from restow.plugin.action import NAME, TransformAction
from restow.velero.pb import action_pb2_grpc, process_pb2_grpc, shared_pb2_grpc
from restow.velero.pb.shared_pb2 import Empty, PluginIdentifier, PluginList

_GRACE = 1.0  # Velero kills a plugin two seconds after asking it to end.


def main() -> None:
    """Velero passes its own server's arguments."""
    if os.environ.get("VELERO_PLUGIN") != "hello":
        sys.exit("This is restow's plugin for Velero. Put it in the Velero server's --plugin-dir.")
    ended = Event()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops us.
    signal.signal(signal.SIGTERM, lambda *_: ended.set())
    Thread(target=_outlive_nobody, args=[ended], daemon=True).start()
    with TemporaryDirectory(prefix="restow-", dir=os.environ.get("PLUGIN_UNIX_SOCKET_DIR")) as folder:
        socket, server = Path(folder, "socket"), _server(ended)
        server.add_insecure_port(f"unix:{socket}")
        server.start()
        print(f"1|2|unix|{socket}|grpc|", flush=True)
        ended.wait()
        server.stop(_GRACE).wait()
    os._exit(0)  # A call may still be sitting out an outage of the API server.


def _server(ended: Event) -> grpc.Server:
    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)])
    shared_pb2_grpc.add_PluginListerServicer_to_server(_Lister(), server)  # type: ignore[no-untyped-call]
    process_pb2_grpc.add_GRPCControllerServicer_to_server(_Switch(ended), server)  # type: ignore[no-untyped-call]
    action_pb2_grpc.add_RestoreItemActionServicer_to_server(TransformAction(sys.argv[1:]), server)  # type: ignore[no-untyped-call]
    return server


def _outlive_nobody(ended: Event) -> None:
    """A pipe reports an error to its writer once the reader is gone, however that ended."""
    output = select.poll()
    output.register(sys.stdout, 0)
    output.poll()
    ended.set()


class _Lister:
    def ListPlugins(self, request: Empty, context: grpc.ServicerContext) -> PluginList:
        # v1 says all that we have to say, and every Velero takes it.
        return PluginList(
            plugins=[PluginIdentifier(command=sys.argv[0], kind="RestoreItemAction", name=NAME)]
        )


class _Switch:
    def __init__(self, ended: Event) -> None:
        self._ended = ended

    def Shutdown(self, request: Empty, context: grpc.ServicerContext) -> Empty:
        self._ended.set()
        return Empty()
