"""The gRPC service's transforms of single objects, beside an echo of the same messages."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import quantiles

import grpc
import orjson

from bench import floors, generator
from restow.v1 import restow_pb2 as pb
from restow.v1.restow_pb2_grpc import RestowServiceStub
from support.runs import COMMAND

SPEC = {"namespaceMapping": {"team-0": "new"}, "imageMapping": {generator.REGISTRY: "new.example"}}
OPTIONS = pb.TransformOptions(spec=orjson.dumps(SPEC).decode())
CALLERS = 16

ECHO = """
import sys, grpc
from concurrent.futures import ThreadPoolExecutor
from restow.v1 import restow_pb2 as pb, restow_pb2_grpc as rpc

class Echo(rpc.RestowServiceServicer):
    def TransformItem(self, request, context):
        return pb.TransformItemResponse(object=request.object)

    def TransformItems(self, requests, context):
        return (pb.TransformItemsResponse(object=request.object) for request in requests)

server = grpc.server(ThreadPoolExecutor(32))
rpc.add_RestowServiceServicer_to_server(Echo(), server)
server.add_insecure_port(sys.argv[1])
server.start()
server.wait_for_termination()
"""


@contextmanager
def _stubs(folder):
    """Each server is a process of its own."""
    ours, echo = (f"unix:{folder}/{name}.sock" for name in ("restow", "echo"))
    serve = [*COMMAND, "serve", "--listen", ours, "--state", folder / "state"]
    servers = [
        subprocess.Popen(command, stderr=subprocess.DEVNULL)
        for command in (serve, [sys.executable, "-c", ECHO, echo])
    ]
    try:
        with grpc.insecure_channel(ours) as one, grpc.insecure_channel(echo) as other:
            for channel in (one, other):
                grpc.channel_ready_future(channel).result(30)
            yield {"restow": RestowServiceStub(one), "echo": RestowServiceStub(other)}
    finally:
        for server in servers:
            server.terminate()
            server.wait()


def stream(folder, items):
    """The seconds that one stream takes."""
    requests = [pb.TransformItemsRequest(object=orjson.dumps(obj)) for obj in generator.generated(items)]
    requests[0].options.CopyFrom(OPTIONS)
    figures = {}
    with _stubs(folder) as stubs:
        for name, stub in stubs.items():
            list(stub.TransformItems(iter(requests[:100])))
            with floors.stopwatch() as watch:
                assert sum(bool(reply.object) for reply in stub.TransformItems(iter(requests))) == len(
                    requests
                )
            figures[name] = watch.seconds
    return figures


def calls(folder, items):
    """The median seconds of a call among several callers, and the 99th percentiles."""
    objects = map(orjson.dumps, generator.generated(items))
    requests, figures = [pb.TransformItemRequest(options=OPTIONS, object=data) for data in objects], {}
    with _stubs(folder) as stubs, ThreadPoolExecutor(CALLERS) as callers:
        for name, stub in stubs.items():

            def call(request, stub=stub):
                started = time.monotonic()
                assert stub.TransformItem(request).object
                return time.monotonic() - started

            call(requests[0])
            percentiles = quantiles(callers.map(call, requests), n=100)
            figures |= {name: percentiles[49], f"{name} at the 99th percentile": percentiles[98]}
    return figures
