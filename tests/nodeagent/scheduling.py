"""Nodes of every sort, random selectors, and a real scheduler to judge them."""

import json
import subprocess
from contextlib import contextmanager

from nodeagent.samples import HOST, REQUIRED, ZONE, affinity, need, pod
from restow.rehearsal import cache

OS = "kubernetes.io/os"
SPOT = {"key": "kubernetes.azure.com/scalesetpriority", "value": "spot", "effect": "NoSchedule"}
NODES = {
    "east-1": ({ZONE: "east", "pool": "fast", "rack": "1", "gpu": ""}, {}),
    "east-2": ({ZONE: "east", "pool": "slow", "rack": "7"}, {}),
    "west-1": ({ZONE: "west", "pool": "fast", "rack": "top"}, {}),
    "plain": ({}, {}),
    "spot": ({ZONE: "west", "pool": "slow", "gpu": "yes"}, {"taints": [SPOT]}),
    "tainted": ({ZONE: "east", "pool": "fast"}, {"taints": [{"key": "db", "effect": "NoSchedule"}]}),
    "cordoned": ({ZONE: "west", "pool": "fast"}, {"unschedulable": True}),
    "windows": ({ZONE: "east", "pool": "fast", OS: "windows"}, {}),
}


def random_need(dice, operators=("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist")):
    choices = {
        ZONE: ["east", "west", "north"],
        "pool": ["fast", "slow"],
        "gpu": ["", "yes"],
        HOST: list(NODES),
    }
    operator, key = dice.choice(operators), dice.choice(list(choices))
    if operator in ("Gt", "Lt"):
        return need("rack", operator, str(dice.randint(0, 8)))
    return need(key, operator, *(dice.sample(choices[key], dice.randint(1, 2)) if "In" in operator else ()))


def random_case(dice):
    """The labels and expressions of a selector, and the terms of a topology."""
    labels = dict(dice.sample([(ZONE, "east"), ("pool", "fast"), ("gpu", "")], dice.choice([0, 0, 1, 2])))
    expressions = [random_need(dice) for _ in range(dice.randint(0, 2))]
    operators = ("In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
    terms = [
        [random_need(dice, operators) for _ in range(dice.randint(1, 2))] for _ in range(dice.randint(0, 3))
    ]
    return labels, expressions, terms


@contextmanager
def scheduler(cluster, folder):
    settings = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(cluster.kubeconfig), "qps": 1000, "burst": 1000},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}}}],
    }
    (folder / "scheduler.json").write_text(json.dumps(settings))
    command = [cache.provide((1, 34))[1] / "kube-scheduler", "--config=scheduler.json", "--secure-port=0"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env={}, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.kill()


def trials(name, printed, labels, expressions):
    """For each node, a pod with the printed affinity, and one that leaves the merging to Kubernetes."""
    linux = need(OS, "NotIn", "windows")
    terms = printed["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] if printed else [{"matchExpressions": []}]
    merged = {"affinity": affinity(*([*term["matchExpressions"], linux] for term in terms))}
    mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    apart = {"affinity": affinity([*expressions, linux]), "volumes": mounts}
    for node in NODES:
        common = {"tolerations": [SPOT]}
        yield node, pod(f"{name}.{node}.merged", nodeSelector={HOST: node}, **merged, **common)
        yield node, pod(f"{name}.{node}.apart", nodeSelector={HOST: node} | labels, **apart, **common)


def scheduled(cluster, ns):
    """Whether each pod got a node, once the scheduler has seen them all."""
    pods = [each for each in cluster.list("pods", ns) if "." in each["metadata"]["name"]]
    if all(each["status"].get("conditions") for each in pods):
        return {each["metadata"]["name"]: "nodeName" in each["spec"] for each in pods}
    return None
