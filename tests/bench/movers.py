"""Times `restow volumes restore` against `tar | kubectl exec`, and the downtime of a restore in place.

PYTHONPATH=tests .venv/bin/python -m bench.movers KOPIA
"""

import argparse
import json
import re
import shlex
import tempfile
from itertools import count
from pathlib import Path
from statistics import median
from time import monotonic

from bench.extract import VOLUMES, Volume
from support import objects as o
from support.clusters import eventually
from support.node import running_node
from support.node_settings import SHELL_IMAGE, programs
from support.runs import COMMAND
from support.saved_files import container

NAMESPACE = "shop"
_numbers = count()


def volumes_restore(node, volume, *flags):
    """Runs the command to its end, and returns what it printed."""
    source = f"--store={volume.store}", "--from-backup=one", f"--helper-image={SHELL_IMAGE}"
    state = f"--undo-dir={volume.folder}/undo"
    return node.run(*COMMAND, "volumes", "restore", "shop/data", *source, state, *flags, "--yes").stderr


def start(node, claim):
    """Starts a Deployment on a new PVC, and returns the name of its Pod."""
    mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    node.create(o.claim(claim), NAMESPACE)
    node.create(
        o.workload(name=claim, pod={"containers": [container(["data"])], "volumes": mounts}), NAMESPACE
    )
    node.kubectl("rollout", "status", "-n", NAMESPACE, f"deployment/{claim}")
    return f"deployment/{claim}"


def clear(node):
    node.kubectl("delete", "-n", NAMESPACE, "deployments,pvc", "--all")
    for volume in node.list("persistentvolumes"):
        node.patch(
            "persistentvolumes",
            "",
            volume["metadata"]["name"],
            {"spec": {"persistentVolumeReclaimPolicy": "Delete"}},
        )
    eventually(lambda: not node.list("persistentvolumes"), 120)


def by_kubectl(node, volume):
    """Its Pod is running already, and nothing is decrypted, synced or verified."""
    untar = [
        programs()["kubectl"],
        "exec",
        "-i",
        "-n",
        NAMESPACE,
        start(node, "plain"),
        "--",
        "tar",
        "-xC/data",
    ]
    began = monotonic()
    node.run("sh", "-ec", f"tar -cC {volume.folder}/data . | {shlex.join(map(str, untar))}")
    return {"kubectl": monotonic() - began}


def by_restow(node, volume):
    began = monotonic()
    said = volumes_restore(node, volume, f"--into=copy-{next(_numbers)}")
    whole = monotonic() - began
    rate = float(re.findall(r"([\d.]+) MiB/s", said)[-1]) * 2**20
    return {"restow, the whole command": whole, "restow, the transfer": volume.size / rate}


def downtime(node, volume):
    start(node, "data")
    volumes_restore(node, volume, f"--summary={(summary := volume.folder / 'summary.json')}")
    stages = {each["name"]: each["seconds"] for each in json.loads(summary.read_text())["stages"]}
    return {f"downtime with {volume.size / 10**6:,.0f} MB": stages["stop, swap and start"]}


def compare(node, ways, rounds):
    """Prints the median of each figure, and its ratio to the first."""
    seconds = {}
    for number in range(rounds):
        for way, volume in ways[:: -1 if number % 2 else 1]:
            for name, taken in way(node, volume).items():
                seconds.setdefault(name, []).append(taken)
            clear(node)
    first = median(next(iter(seconds.values())))
    for name, taken in seconds.items():
        print(f"{name}: {median(taken):.1f} s, ratio {median(taken) / first:.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kopia", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--volume", choices=VOLUMES, default="1GB")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, running_node() as node:
        sizes = {"large": VOLUMES[given.volume], "small": [10**6] * 10}
        large, small = (Volume(Path(folder, name), given.kopia.resolve(), sizes[name]) for name in sizes)
        node.create(o.namespace(NAMESPACE))
        compare(node, [(by_kubectl, large), (by_restow, large)], given.rounds)
        compare(node, [(downtime, small), (downtime, large)], given.rounds)


if __name__ == "__main__":
    main()
