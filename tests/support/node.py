"""A cluster with one real node: a kubelet, containerd, runc and kube-proxy, and a whole control plane.

docs/testing.md says what it needs and lacks.
"""

import base64
import hashlib
import json
import os
import platform
import secrets
import shutil
import subprocess
import tarfile
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import urllib3

from support import minio
from support import node_settings as settings
from support.clusters import KeptAlive, eventually, write_kubeconfig
from support.node_sandbox import PATH, ROOT_ID, Sandbox
from support.node_settings import ADDRESS, SHELL_IMAGE
from support.objects import obj, storage_class

STORAGE_CLASS, PROVISIONER = "local", "restow.test/local"


class Node(KeptAlive):
    """`kubeconfig` works both here and in the node's network. ADDRESS works only there, and in Pods."""

    def __init__(self, sandbox, programs):
        super().__init__(sandbox.folder / "kubeconfig")
        self.sandbox, self._kubectl = sandbox, programs["kubectl"]

    def popen(self, *command, env=None, **options):
        """Starts a command in the node's network, with $KUBECONFIG set. It is ended with the node."""
        inherited = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        env = inherited | {"KUBECONFIG": str(self.kubeconfig)} | (env or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        process = self.sandbox.enter_context(
            subprocess.Popen(self.sandbox.in_network(*command), env=env, **options)
        )
        self.sandbox.callback(process.kill)
        return process

    def run(self, *command, stdin="", check=True, **options):
        """Runs a command in the node's network to its end. Its output comes back as text."""
        process = self.popen(*command, stdin=subprocess.PIPE, **options)
        stdout, stderr = process.communicate(stdin)
        assert not (check and process.returncode), f"exit status {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def kubectl(self, *arguments, **options):
        return self.run(
            self._kubectl, f"--cache-dir={self.sandbox.folder}/kubectl", *arguments, **options
        ).stdout

    def exec(self, namespace, pod, script, container=""):
        """The output of a shell script in a Pod. The script must succeed."""
        return self.kubectl(
            "exec", "-n", namespace, pod, f"--container={container}", "--", "sh", "-ec", script
        )

    def release(self, namespace, pod, container, path):
        """Creates the file that ends a container. That end may kill this very command."""
        try:
            self.exec(namespace, pod, f"touch {path}", container)
        except AssertionError as error:
            if "exit code 137" not in str(error):
                raise

    def is_ready(self, namespace, pod):
        conditions = (self.get("pods", namespace, pod) or {}).get("status", {}).get("conditions", ())
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    def load_image(self, name, files=None, **config):
        """Makes an image of busybox and `files`, which maps paths in it to local files or folders.

        Keywords are those of an image's configuration, such as Entrypoint and User. Nothing can be pulled, so
        the name needs a tag other than `latest`.
        """
        with tempfile.TemporaryDirectory() as folder:
            self.import_image(_write_image(Path(folder), name, files or {}, config))

    def import_image(self, archive):
        """Takes an OCI or Docker archive."""
        with Path(archive).open("rb") as file:
            self.sandbox.shell("ctr --namespace k8s.io images import -", stdin=file)

    @cached_property
    def minio(self):
        """A MinIO, started on first use. Its `location` works in Pods and in the node's network."""
        sandbox = self.sandbox
        store = _Minio(sandbox.folder, sandbox.forwarded_port(), "http")
        sandbox.share(minio.program())
        sandbox.shell(f"mkdir -p buckets/{minio.BUCKET}")
        variables = {"ROOT_USER": store.key, "ROOT_PASSWORD": store.secret, "SITE_REGION": minio.REGION}
        variables |= dict.fromkeys(("UPDATE", "BROWSER", "CALLHOME_ENABLE"), "off")
        environment = (f"MINIO_{key}={value}" for key, value in variables.items())
        sandbox.start("minio", *environment, "minio", "server", f"--address=:{store.port}", "buckets")
        self._await("minio", lambda: "API: " in sandbox.processes.tail("minio"))
        return store

    def _await(self, program, is_ready):
        def check():
            self.sandbox.processes.check()
            with suppress(urllib3.exceptions.HTTPError):
                return is_ready()

        try:
            eventually(check, 180, pause=0.2)
        except AssertionError:
            raise AssertionError(f"{program} is not ready. {self.sandbox.processes.tail(program)}") from None

    def _is_schedulable(self):
        node = self.get("nodes", "", settings.NAME)
        return node and not node["spec"].get("taints") and self.get("serviceaccounts", "default", "default")

    def _provision(self):
        """Gives a local volume to each claim that asks PROVISIONER for an empty one, and reclaims it."""
        folder = self.sandbox.folder / "volumes"
        for claim in self.list("persistentvolumeclaims"):
            metadata, spec = claim["metadata"], claim["spec"]
            asked = metadata.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner")
            path = folder / f"pvc-{metadata['uid']}"
            special = spec.keys() & {"volumeName", "selector", "dataSource"}
            if asked == PROVISIONER and not special and not path.exists():
                path.mkdir()
                path.chmod(0o777)
                os.chown(path, ROOT_ID, ROOT_ID)
                self.create(_local_volume(claim, path))
        for volume in self.list("persistentvolumes"):
            name, spec = volume["metadata"]["name"], volume["spec"]
            state = volume["status"].get("phase"), spec["persistentVolumeReclaimPolicy"]
            if state == ("Released", "Delete") and (folder / name).is_dir():
                shutil.rmtree(folder / name, ignore_errors=True)
                self.call("DELETE", self.path("persistentvolumes", "", name))


class _Minio(minio.Minio):
    def location(self, prefix, namespace="velero", **spec):
        location, secret = super().location(prefix, namespace, **spec)
        location["spec"]["config"]["s3Url"] = f"http://{ADDRESS}:{self.port}"
        return location, secret


@contextmanager
def running_node():
    """Raises Unavailable on a machine that cannot run it."""
    settings.check_machine()
    with Sandbox() as sandbox:
        sandbox.open()
        programs, port = settings.programs(), sandbox.forwarded_port()
        _configure(sandbox, programs, port)
        node = Node(sandbox, programs)
        for program, flags in settings.before_the_api(port).items():
            sandbox.start(program, program, *flags)
        node._await("containerd", Path(f"/proc/{sandbox.pid}/root/run/containerd/containerd.sock").exists)
        node.load_image(SHELL_IMAGE)
        node._await("kube-apiserver", node.is_up)
        for program, flags in settings.after_the_api().items():
            sandbox.start(program, program, *flags)
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        node.create(storage_class(STORAGE_CLASS, provisioner=PROVISIONER, annotations=default))
        node._await("kubelet", node._is_schedulable)
        with _repeating(node._provision):
            yield node


@contextmanager
def _repeating(step):
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.25):
            step()

    with ThreadPoolExecutor() as pool:
        repetition = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
    repetition.result()


def _configure(sandbox, programs, port):
    for program in programs.values():
        sandbox.share(program)
    sandbox.shell(settings.PREPARATION)
    token = secrets.token_hex(16)
    for name, text in settings.files(sandbox.folder, token).items():
        sandbox.write(name, text)
    authority = base64.b64encode((sandbox.folder / "serving.crt").read_bytes()).decode()
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority-data": authority}
    os.chown(write_kubeconfig(sandbox.folder / "kubeconfig", server, {"token": token}), ROOT_ID, ROOT_ID)


def _local_volume(claim, path):
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [settings.NAME]}
    spec = {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "storageClassName": claim["spec"]["storageClassName"],
        "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
        "persistentVolumeReclaimPolicy": "Delete",
        "local": {"path": str(path)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    annotations = {"pv.kubernetes.io/provisioned-by": PROVISIONER}
    return obj("v1", "PersistentVolume", path.name, annotations=annotations, spec=spec)


def _write_image(folder, name, files, config):
    root = folder / "root"
    for path, mode in {"": 0o755, "bin": 0o755, "etc": 0o755, "tmp": 0o1777}.items():
        (root / path).mkdir()
        (root / path).chmod(mode)
    busybox = shutil.copy(shutil.which("busybox", path=PATH), root / "bin")
    for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "etc/passwd").write_text("root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n")
    with tarfile.open(folder / "layer.tar", "w") as layer:
        layer.add(root, ".")
        for path, source in files.items():
            layer.add(Path(source).resolve(), path.lstrip("/"))
    with (folder / "layer.tar").open("rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    # By default it idles, as a Pod's sandbox must, and ends at once when it is asked to.
    idle = {} if "Entrypoint" in config else {"Cmd": ["sh", "-c", "trap exit TERM; sleep 9999999 & wait"]}
    documents = {
        "manifest.json": [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}],
        "config.json": {
            "os": "linux",
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin:/"], **idle, **config},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        },
    }
    for file, document in documents.items():
        (folder / file).write_text(json.dumps(document))
    with tarfile.open(folder / "image.tar", "w") as image:
        for file in (*documents, "layer.tar"):
            image.add(folder / file, file)
    return folder / "image.tar"
