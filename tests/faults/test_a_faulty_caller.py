"""Faults on restow's own side: actions that raise, readers that go away, and tasks that crowd the server."""

import base64
import os
import subprocess
from collections import Counter

import pytest

from restow.run import registry
from restow.sdk import Action, NotYet, Ref, Task
from support import objects as o
from support.proxy import faulty
from support.runs import COMMAND, command


@pytest.fixture
def with_action(monkeypatch):
    def install(apply):
        action = type("Test", (Action,), {"name": "test", "apply": staticmethod(apply)})()
        found = [*registry._installed(), (action, "tests")]
        monkeypatch.setattr(registry, "_installed", lambda: found)

    return install


VALUE = b"\xff\xfetop-secret-key\x00\nsecond-line"
LEAKS = {
    "decode": lambda data, item: data.decode(),
    "slice": lambda data, item: int(data[4:12]),
    "hex": lambda data, item: {}[data[2:].hex()],
    "fail": lambda data, item: item.fail("bad", f"cannot use {data!r}"),
    "warn": lambda data, item: item.warn("odd", data.decode(errors="replace").splitlines()[1]),
}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_no_message_has_a_secret_s_binary_value(transformed, with_action, leak):
    with_action(lambda item, context: item.resource == "secrets" and leak(VALUE, item))
    secret = o.obj("v1", "Secret", "key", data={"key": base64.b64encode(VALUE).decode()})
    text = str(transformed([secret]).result("key").to_json())
    assert "(hidden)" in text
    assert not any(part in text for part in ("p-secret", "second-line", b"secret".hex()))


def test_no_diff_has_a_value_that_was_copied_out_of_a_secret(transformed, with_action):
    with_action(lambda item, context: item.labels.update(item.body.get("data", {})))
    [change] = transformed([o.secret(labels={"a": "b"})], diff=True).result("login").changes
    assert (change.path, change.after) == ("/metadata/labels/password", "(hidden)")


def test_waiting_tasks_share_their_reads(restored, cluster, with_action, tmp_path, ns):
    looks, requests = Counter(), Counter()

    def apply(item, context):
        def poll():
            looks[item.ref] += 1
            assert context.cluster.get(Ref("pods", ns, item.ref.name))["metadata"]["uid"] == uid(item.created)
            if looks[item.ref] < 5:
                raise NotYet("slow", "")

        item.tasks += [Task(poll)] if item.resource == "pods" else []

    def uid(live):
        return live["metadata"]["uid"]

    def counts(exchange):
        requests[exchange.command] += "/pods" in exchange.path
        exchange.pass_on()

    with_action(apply)
    with faulty(cluster, tmp_path, counts) as proxy:
        run = restored([o.pod(f"p{number}") for number in range(100)], into=proxy)
    assert (run.summary.exit_status, looks.total(), requests["POST"]) == (0, 500, 100)
    assert requests["GET"] < 100


@pytest.mark.parametrize("closed", ["pipe", "descriptor"])
def test_a_restore_whose_messages_nobody_reads_runs_to_its_end(drill, cluster, ns, closed):
    reader, writer = os.pipe()
    os.close(reader)
    shell = [] if closed == "pipe" else ["sh", "-c", 'exec "$@" 2>&-', "sh"]
    line = [*shell, *COMMAND, *drill.arguments(cluster, ns), "--results=-"]
    done = subprocess.run(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=writer)
    os.close(writer)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, len(drill.objects))
    assert drill.state(ns) == drill.clean


@pytest.mark.parametrize("flags", [(), ("--yes",), ("--dry-run",)], ids=str)
def test_a_restore_that_cannot_ask_says_so_before_it_writes(backup_of, cluster, ns, flags):
    done = command("restore", backup_of([o.config_map()], ns), "--kubeconfig", cluster.kubeconfig, *flags)
    assert (done.returncode, "no terminal to ask on" in done.stderr.partition("Finished")[0]) == (
        0,
        not flags,
    )
