"""restow fills volumes by itself, on a node that has no Velero, from repositories that kopia wrote."""

import signal
import subprocess
import time
from threading import Event

import pytest

import restow
from restow.kube import stream
from support import objects as o
from support.clusters import eventually
from support.runs import COMMAND, command
from support.saved_files import CLAIMS, CONFINED, helpers_in

slow = pytest.mark.slow
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def is_pending(node, ns, claim="data-db-0"):
    return "restow.io/data-pending" in node.get(CLAIMS, ns, claim)["metadata"].get("annotations", ())


def test_an_application_starts_on_its_files_and_a_second_run_sends_nothing(node, saved, ns):
    backup = saved.stateful_set(ns, scratch=True)
    arguments = (
        "restore",
        *saved.flags(node, backup),
        f"--namespace-mappings=shop:{ns}",
        f"--name={ns}",
        "--wait",
    )
    done = command(*arguments)
    assert (done.returncode, f"{ns}/data-db-0: 3.1 MiB of 3.1 MiB" in done.stderr) == (0, True), done.stderr
    assert node.tree_of(ns, "data-db-0") == saved.monday
    assert (node.folder_of(ns, "data-db-0") / "db/holes.bin").stat().st_blocks * 512 < 200_000
    assert node.exec(ns, "db-0", "cat /data/db.conf /cache/a.txt; ls -A /cache") == "port=1a notea.txt\n"
    assert (helpers_in(node, ns), is_pending(node, ns)) == ([], False)

    again = command(*arguments)
    assert (again.returncode, " MiB of " in again.stderr) == (0, False), again.stderr


def test_a_wrong_password_stops_the_restore_before_its_first_write(node, saved, ns):
    with pytest.raises(restow.RestowError, match=r"wrong password.*--repo-password-file"):
        saved.restore(node, saved.stateful_set(ns), ns, {"password": None})
    assert node.get("namespaces", "", ns) is None


@slow
def test_a_paused_clone_gets_its_files_with_nothing_but_a_shell_and_tar(node, saved, ns):
    backup, mirror = saved.stateful_set(ns, storage_class="lazy", scratch=True), node.load_bare_image()
    images = {
        "helper_image": "far.example/" + mirror.partition("/")[2],
        "image_mapping": "far.example=restow.test",
    }
    run = saved.restore(node, backup, ns, paused=True, **images)
    assert (run.summary.exit_status, node.list("pods", ns)) == (0, [])
    assert "scratch-not-restored" in run.codes("db-0")
    assert node.tree_of(ns, "data-db-0") == saved.monday

    restow.resume(ns, connection=restow.Connection(kubeconfig=node.kubeconfig))
    eventually(lambda: node.is_ready(ns, "db-0"), 120)


@slow
def test_a_server_that_cannot_close_the_input_works_too(node, saved, ns, monkeypatch):
    monkeypatch.setattr(stream, "CLOSING_PROTOCOL", "v9.channel.k8s.io")
    assert saved.restore(node, saved.stateful_set(ns), ns, paused=True).summary.exit_status == 0
    assert node.tree_of(ns, "data-db-0") == saved.monday


@slow
def test_in_a_restricted_namespace_under_a_quota_only_roots_files_change_hands(node, saved, ns):
    node.create(o.namespace(ns, labels=RESTRICTED))
    hard = {"pods": "1", "limits.memory": "100Mi", "requests.cpu": "50m"}
    node.create(o.obj("v1", "ResourceQuota", "small", spec={"hard": hard}), ns)
    backup = saved.stateful_set(ns, ("monday", "tuesday"), main={"securityContext": CONFINED})
    run = saved.restore(node, backup, ns, paused=True)
    assert (run.summary.exit_status, run.codes("data-db-0")) == (0, ["owner-changed"]), [
        (r.name, r.message) for r in run.results
    ]
    for claim, tree in (("data-db-0", saved.monday), ("data-db-1", saved.tuesday)):
        wanted = {path: (mode.replace("-rws", "-rwx"), 999, *rest) for path, (mode, _, *rest) in tree.items()}
        assert node.tree_of(ns, claim) == wanted


@slow
def test_a_full_volume_fails_its_claim_and_holds_its_workload_back(node, saved, ns):
    run = saved.restore(node, saved.stateful_set(ns, storage_class="tight", size="100Ki"), ns)
    assert (run.outcome("data-db-0"), run.outcome("db")) == ("failed: data-failed", "failed: held-back")
    assert "No space left" in run.result("data-db-0").message
    eventually(lambda: not node.list("pods", ns))
    assert is_pending(node, ns)


@slow
@pytest.mark.parametrize("how", ["evicted", "interrupted"])
def test_a_transfer_that_is_cut_off_fails_and_the_next_run_finishes_it(node, saved, ns, how):
    backup, cancel, cut = saved.stateful_set(ns), Event(), []

    def cut_off(name, done, total):
        if not cut:
            cut.extend(helpers_in(node, ns))
            if how == "evicted":
                node.kubectl("delete", "pod", "-n", ns, cut[0]["metadata"]["name"])
            else:
                cancel.set()
                time.sleep(1)  # Or the few files would be there before the run has seen that.

    run = saved.restore(node, backup, ns, {"on_transfer": cut_off, "cancel": cancel})
    assert run.outcome("data-db-0") == ("failed: data-failed" if how == "evicted" else "failed: interrupted")
    eventually(lambda: not node.list("pods", ns))
    assert is_pending(node, ns)
    summary = saved.restore(node, backup, ns, name="", wait=True).summary
    assert (summary.exit_status, [each.claim.name for each in summary.volumes]) == (0, ["data-db-0"])
    assert node.tree_of(ns, "data-db-0") == saved.monday


@slow
@pytest.mark.parametrize("then", ["rerun", "rollback"])
def test_after_a_kill_the_helper_pod_goes_with_a_rerun_or_a_rollback(node, saved, ns, then):
    backup = saved.stateful_set(ns)
    arguments = "restore", *saved.flags(node, backup), f"--namespace-mappings=shop:{ns}", f"--name={ns}"
    node.create(o.namespace(ns))
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        eventually(lambda: helpers_in(node, ns), 120, pause=0.02)
        process.send_signal(signal.SIGKILL)
    if then == "rerun":
        assert command(*arguments).returncode == 0
        assert node.tree_of(ns, "data-db-0") == saved.monday
    else:
        done = command("rollback", ns, "--kubeconfig", node.kubeconfig, "--yes", "--allow=delete-claims")
        assert (done.returncode, node.list(CLAIMS, ns)) == (0, []), done.stderr
    assert helpers_in(node, ns) == []


@slow
def test_volumes_are_made_where_their_pods_can_run(two_nodes, saved, ns):
    apart = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "topology.kubernetes.io/zone"}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    backup = saved.stateful_set(ns, ("monday", "tuesday"), "lazy", affinity=affinity)
    assert saved.restore(two_nodes, backup, ns, wait=True).summary.exit_status == 0
    assert two_nodes.exec(ns, "db-0", "cat /data/db.conf") + two_nodes.exec(
        ns, "db-1", "cat /data/db.conf"
    ) == ("port=1port=2")

    pinned = saved.stateful_set(
        f"{ns}-b", storage_class="lazy", nodeSelector={"topology.kubernetes.io/zone": "old"}
    )
    assert (
        saved.restore(two_nodes, pinned, f"{ns}-b", wait=True, zone_mapping="old:zone-b").summary.exit_status
        == 0
    )
    assert two_nodes.get("pods", f"{ns}-b", "db-0")["spec"]["nodeName"] == "node-2"
