"""A Velero plugin without Go. `install` writes an executable that runs this module.

It shares no code with the host: requests are read by field number, as the protocol fixes them. An item's
annotation `fake/do` holds JSON that says what to do with it. Every call is noted in a file.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

DO = "fake/do"


class Installed:
    def __init__(self, path, journal):
        self.path, self._journal = path, journal

    def calls(self, method=""):
        lines = self._journal.read_text().splitlines(keepends=True) if self._journal.exists() else []
        noted = (json.loads(line) for line in lines if line.endswith("\n"))
        return [call for call in noted if method in ("", call["method"])]


def install(folder, plugins, name="fake-plugin", **settings):
    """`plugins` is a list of (kind, name).

    Settings: `scope` gives AppliesTo's five fields in order, or a text to fail with; `rename` is the name
    that SetVolumeID gives to a volume. The snapshots `error`, `crash` and `hang` do as they say.
    """
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = Path(folder).parent / f"{path.name}.calls"
    settings = {"plugins": plugins, "journal": str(journal), **settings}
    path.write_text(
        f"#!{sys.executable}\nimport runpy\nrunpy.run_path({__file__!r})['serve']({settings!r})\n"
    )
    path.chmod(0o755)
    return Installed(path, journal)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(*fields):
    """A message from (number, value) pairs. A value is a number, a text, or bytes."""
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(value)) + value
    return data


def decode(data):
    """Each field's values, by its number."""
    fields, at = {}, 0

    def number():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = data[at], at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    while at < len(data):
        tag, value = number(), number()
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def text(fields, number):
    return fields.get(number, [b""])[0].decode()


def merged(value, patch):
    if not (isinstance(value, dict) and isinstance(patch, dict)):
        return patch
    return value | {key: merged(value.get(key), member) for key, member in patch.items()}


class Fake:
    """Its methods take a request's fields, and give the response's."""

    def __init__(self, settings):
        self.settings, self.config, self.polls = settings, None, 0
        self.busy, self.stopped = threading.Lock(), threading.Event()

    def note(self, method, **facts):
        with Path(self.settings["journal"]).open("a") as journal:
            journal.write(json.dumps({"method": method, "pid": os.getpid(), **facts}) + "\n")

    def answer(self, method, request, context):
        import grpc

        if not self.busy.acquire(blocking=False):
            context.abort(grpc.StatusCode.UNKNOWN, "two calls at once")
        try:
            return encode(*getattr(self, method)(decode(request)) or ())
        except ValueError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))
        finally:
            self.busy.release()

    def misbehave(self, how):
        if how in ("crash", "hang"):
            child = subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            self.note(how, child=child.pid)
        if how == "crash":
            print("panic: index out of range\n\ngoroutine 1 [running]:", file=sys.stderr, flush=True)
            os._exit(2)
        if how == "hang":
            time.sleep(600)

    def ListPlugins(self, _):
        return [
            (1, encode((1, sys.argv[0]), (2, kind), (3, name))) for kind, name in self.settings["plugins"]
        ]

    def Shutdown(self, _):
        self.note("Shutdown")
        self.stopped.set()

    def AppliesTo(self, request):
        self.note("AppliesTo", plugin=text(request, 1))
        if isinstance(scope := self.settings.get("scope", ()), str):
            raise ValueError(scope)
        fields = [(number, value) for number, values in enumerate(scope, 1) for value in values]
        return [(1, encode(*fields))] if fields else []

    def Execute(self, request):
        plugin, (item, restore, saved) = text(request, 1), (json.loads(request[n][0]) for n in (2, 3, 4))
        self.note("Execute", plugin=plugin, item=item, restore=restore, saved=saved)
        annotations = item["metadata"].setdefault("annotations", {})
        do = json.loads(annotations.get(DO, "{}"))
        self.misbehave(do.get("fault"))
        time.sleep(do.get("sleep", 0))
        for stream in (sys.stdout, sys.stderr):
            print("chatter\n" * do.get("chatter", 0), end="", file=stream, flush=True)
        if "error" in do:
            raise ValueError(do["error"])
        annotations["fake/seen"] = f"{annotations.get('fake/seen', '')} {plugin}".strip()
        return [
            (1, do.get("raw", json.dumps(merged(item, do.get("patch", {}))))),
            *((2, encode(*enumerate(need, 1))) for need in do.get("needs", ())),
            (3, do.get("skip", False)),
            (4, do.get("operation", "")),
            (5, "wait" in do),
            (6, encode((2, do.get("wait", 0) * 1_000_000))),  # Milliseconds, under a thousand.
        ]

    def AreAdditionalItemsReady(self, request):
        names = [text(decode(need), 4) for need in request.get(3, ())]
        self.note("AreAdditionalItemsReady", names=names)
        self.polls += 1
        return [(1, self.polls > 2 and "never" not in names)]

    def Progress(self, request):
        """The operations `fail` and `never` do as they say. Others end at the third time of asking."""
        operation = text(request, 2)
        self.note("Progress", operation=operation, restore=json.loads(request[3][0]))
        self.polls += 1
        done = self.polls > 2 and operation != "never"
        error = "the disk is full" if done and operation == "fail" else ""
        return [(1, encode((1, done), (2, error), (3, 3), (4, 10), (5, "blocks")))]

    def Cancel(self, request):
        self.note("Cancel", operation=text(request, 2))

    def Init(self, request):
        self.config = {text(entry, 1): text(entry, 2) for entry in map(decode, request.get(2, ()))}

    def CreateVolumeFromSnapshot(self, request):
        snapshot, volume_type, zone = (text(request, number) for number in (2, 3, 4))
        facts = {"snapshot": snapshot, "type": volume_type, "zone": zone, "iops": request.get(5, [0])[0]}
        self.note("CreateVolumeFromSnapshot", config=self.config, **facts)
        self.misbehave(snapshot)
        if snapshot == "error":
            raise ValueError("there is no such snapshot")
        return [(1, f"volume-of-{snapshot}")]

    def SetVolumeID(self, request):
        volume = json.loads(request[2][0])
        self.note("SetVolumeID", config=self.config, volume=volume)
        metadata = {
            "name": self.settings.get("rename", volume["metadata"]["name"]),
            "creationTimestamp": None,
        }
        # As in Google's plugin, a handle that is a path keeps all but its last part.
        path, slash, _ = volume.get("spec", {}).get("csi", {}).get("volumeHandle", "").rpartition("/")
        spec = {"csi": {"volumeHandle": path + slash + text(request, 3)}}
        patch = {"metadata": metadata, "spec": spec, "status": {}}
        return [(1, json.dumps(merged(volume, patch)))]


_ACTION = ("AppliesTo", "Execute")
METHODS = {
    "generated.PluginLister": ("ListPlugins",),
    "plugin.GRPCController": ("Shutdown",),
    "generated.RestoreItemAction": _ACTION,
    "v2.RestoreItemAction": (*_ACTION, "Progress", "Cancel", "AreAdditionalItemsReady"),
    "generated.VolumeSnapshotter": ("Init", "CreateVolumeFromSnapshot", "SetVolumeID"),
}


def serve(settings):
    from concurrent.futures import ThreadPoolExecutor
    from functools import partial

    import grpc

    if os.environ.get("VELERO_PLUGIN") != "hello":
        sys.exit("this is a plugin")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    fake = Fake(settings)
    server = grpc.server(ThreadPoolExecutor(8), options=[("grpc.max_receive_message_length", -1)])
    for service, methods in METHODS.items():
        handlers = {name: grpc.unary_unary_rpc_method_handler(partial(fake.answer, name)) for name in methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    socket = Path(tempfile.gettempdir(), f"plugin{os.getpid()}")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    variables = {name: value for name, value in os.environ.items() if name.startswith(("KUBE", "VELERO"))}
    kubeconfig = Path(os.environ["KUBECONFIG"]).read_text()
    fake.note("start", socket=str(socket), variables=variables, kubeconfig=kubeconfig)
    print(f"1|2|unix|{socket}|grpc|", flush=True)
    fake.stopped.wait()
    os._exit(0)
