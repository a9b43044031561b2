"""`restow volumes restore` on a real node: in place, beside the original, and some paths."""

from functools import partial
from itertools import count

import pytest

import restow
from restow.kube.client import Client
from restow.service import ServiceError
from restow.targets.cluster.outage import Outage
from restow.util.documents import Document
from restow.v1 import restow_pb2 as pb
from restow.volume_restore.in_place import InPlace
from support import objects as o
from support.clusters import eventually
from support.node_settings import SHELL_IMAGE
from support.repositories import OWN_PASSWORD
from support.rollbacks import copies_of, next_machine
from support.runs import Run, command
from support.saved_files import CLAIMS, container, helpers_in
from support.services import serving

slow = pytest.mark.slow
SETS = "statefulsets.apps"


class Shop:
    """A StatefulSet that was restored on the node, and whose files have been damaged since."""

    def __init__(self, node, saved, ns, days=("monday",), **options):
        self.node, self.saved, self.ns = node, saved, ns
        self.backup, self.claims = (
            saved.stateful_set(ns, days, **options),
            [f"data-db-{n}" for n in range(len(days))],
        )
        self.connection = restow.Connection(kubeconfig=node.kubeconfig)
        assert saved.restore(node, self.backup, ns, name=f"{ns}-first", wait=True).summary.exit_status == 0
        for claim in self.claims:
            node.exec(
                ns, claim[5:], "cd /data; echo today >db.conf; rm -r gone.txt odd* || :; echo new >db/later"
            )
        self.today, self.volumes = self.trees(), self.volume_names()

    def trees(self):
        return [self.node.tree_of(self.ns, claim) for claim in self.claims]

    def volume_names(self):
        return [self.node.get(CLAIMS, self.ns, claim)["spec"]["volumeName"] for claim in self.claims]

    def command(self, *words):
        flags = *self.saved.flags(self.node, self.backup), f"--namespace-mappings=shop:{self.ns}"
        return command("volumes", "restore", *flags, *words)

    def restore(self, *volumes, options=None, **spec):
        defaults = {"name": self.ns, "helper_image": SHELL_IMAGE, "resource_timeout": 120}
        spec = restow.RestoreSpec(namespace_mapping={"shop": self.ns}, **defaults | spec)
        keywords = {"spec": spec, "connection": self.connection, "password": OWN_PASSWORD} | (options or {})
        return Run(
            restow.restore_volumes(self.saved.backup(self.backup), *volumes or ["shop/data-*"], **keywords)
        )

    def roll_back(self, name="", **keywords):
        return Run(
            restow.rollback(name or self.ns, connection=self.connection, resource_timeout=120, **keywords)
        )

    def assert_runs_on(self, trees):
        assert self.trees() == trees
        assert [claim["metadata"]["name"] for claim in self.node.list(CLAIMS, self.ns)] == self.claims
        assert all(self.node.is_ready(self.ns, claim[5:]) for claim in self.claims)
        assert helpers_in(self.node, self.ns) == []
        policies = (self.node.get("persistentvolumes", "", name)["spec"] for name in self.volume_names())
        assert {each["persistentVolumeReclaimPolicy"] for each in policies} == {"Delete"}

    def kept(self):
        return {each.name for each in restow.kept_volumes(self.ns, connection=self.connection)}


def test_a_volume_is_swapped_in_place_and_a_rollback_swaps_it_back(node, saved, ns):
    shop = Shop(node, saved, ns)
    dry = shop.command("shop/data-db-0", "--dry-run")
    assert (dry.returncode, f"{SETS}/{ns}/db is stopped meanwhile" in dry.stderr) == (0, True), dry.stderr
    shop.assert_runs_on(shop.today)

    done = shop.command("shop/data-db-0", "--name", ns)
    assert (done.returncode, f"To take it back: restow rollback {ns}" in done.stderr) == (0, True), (
        done.stderr
    )
    shop.assert_runs_on([saved.monday])
    assert shop.kept() == {*shop.volumes}

    back = command("rollback", ns, "--kubeconfig", node.kubeconfig, "--yes")
    assert back.returncode == 0, back.stderr
    shop.assert_runs_on(shop.today)
    assert shop.volume_names() == shop.volumes
    assert "annotations" not in node.get(SETS, ns, "db")["metadata"]


@slow
def test_a_stateful_sets_volumes_swap_together_or_not_at_all(node, saved, ns):
    shop = Shop(node, saved, ns, ("monday", "tuesday"), storage_class="lazy")
    deletes = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete", "whenDeleted": "Delete"}}
    node.patch(SETS, ns, "db", {"spec": deletes})
    failed = shop.restore(name=f"{ns}-small", options={"size": "100Ki", "storage_class": "tight"})
    assert {result.outcome for result in failed.results} == {"failed"}
    assert shop.roll_back(f"{ns}-small").summary.exit_status == 0
    shop.assert_runs_on(shop.today)

    assert shop.restore(options={"size": "2Gi"}).summary.exit_status == 0
    shop.assert_runs_on([saved.monday, saved.tuesday])
    assert node.get(SETS, ns, "db")["spec"].items() >= deletes.items()
    claim = node.get(CLAIMS, ns, "data-db-1")
    assert (claim["status"]["capacity"], len(claim["metadata"]["ownerReferences"])) == ({"storage": "2Gi"}, 1)
    assert {result.outcome for result in shop.restore().results} == {"unchanged"}
    assert shop.roll_back().summary.exit_status == 0
    shop.assert_runs_on(shop.today)


@slow
def test_last_nights_volume_comes_beside_the_live_one(node, saved, ns):
    shop = Shop(node, saved, ns)
    uid = node.get("pods", ns, "db-0")["metadata"]["uid"]
    done = shop.command(
        "shop/data-db-0", "--into", f"{ns}-b/last-night", "--size=20Gi", "--storage-class=lazy"
    )
    assert done.returncode == 0, done.stderr
    spec = node.get(CLAIMS, f"{ns}-b", "last-night")["spec"]
    assert (spec["storageClassName"], spec["resources"]["requests"]) == ("lazy", {"storage": "20Gi"})
    assert node.tree_of(f"{ns}-b", "last-night") == saved.monday
    assert (shop.trees(), node.get("pods", ns, "db-0")["metadata"]["uid"]) == (shop.today, uid)

    again = partial(shop.command, "shop/data-db-0", "--into", f"{ns}-b/last-night")
    assert (again().returncode, again("--size=30Gi").returncode) == (0, 2)

    node.create(o.claim("taken"), ns)
    refused = shop.command("shop/data-db-0", "--into", "taken")
    assert (refused.returncode, "taken exists" in refused.stderr) == (2, True), refused.stderr


@slow
def test_some_paths_go_into_the_live_claim_and_what_they_replace_comes_back(node, saved, ns):
    shop, odd = Shop(node, saved, ns), "odd [1]*/-two\nlines ñ"
    done = shop.command("shop/data-db-0", "db.conf", odd, "/db", "--name", ns)
    assert done.returncode == 0, done.stderr
    [now], later = shop.trees(), {"db/later": shop.today[0]["db/later"]}
    absent = "gone.txt", "odd [1]*/latest"
    assert now == {path: facts for path, facts in saved.monday.items() if path not in absent} | later

    node.exec(ns, "db-0", "echo edited >/data/db.conf")
    assert shop.roll_back().outcome("data-db-0") == "skipped: edited"
    assert shop.roll_back(force=True).summary.exit_status == 0
    shop.assert_runs_on(shop.today)

    typo = shop.command("shop/data-db-0", "db.cnof")
    assert (typo.returncode, "has no 'db.cnof'" in typo.stderr) == (2, True), typo.stderr


@slow
def test_a_deleted_claim_comes_back_and_other_pods_that_mount_it_do_too(node, saved, ns):
    shop = Shop(node, saved, ns)
    mounts = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]}
    spec = mounts | {"containers": [container(["data"])], "terminationGracePeriodSeconds": 1}
    node.create(o.pod("bare", spec), ns)
    node.create(o.workload(pod=spec), ns)
    node.create(
        o.pod("ended", mounts | {"containers": [container([], command=["true"])], "restartPolicy": "Never"}),
        ns,
    )
    eventually(
        lambda: node.is_ready(ns, "bare") and node.get("pods", ns, "ended")["status"]["phase"] == "Succeeded",
        120,
    )
    assert shop.restore().summary.exit_status == 0
    assert (node.exec(ns, "bare", "cat /data/db.conf"), node.get("pods", ns, "ended")) == ("port=1", None)
    assert shop.roll_back().summary.exit_status == 0
    assert node.exec(ns, "bare", "cat /data/db.conf") == "today\n"

    node.kubectl("delete", "-n", ns, "deployment/web", "statefulset/db", "pod/bare", "pvc/data-db-0")
    assert shop.restore(name=f"{ns}-again").summary.exit_status == 0
    assert shop.trees() == [saved.monday]


@slow
def test_what_would_start_the_workload_again_is_paused_or_nothing_changes(node, saved, ns):
    shop, group, seen = Shop(node, saved, ns), f"{ns}.example", {}
    node.create(o.crd(group))
    eventually(lambda: node.call("GET", f"/apis/{group}/v1/widgets")[0] == 200)
    owner = node.create(o.widget(group), ns)
    node.patch(SETS, ns, "db", {"metadata": {"ownerReferences": o.owned_by(owner)}})
    with pytest.raises(restow.RestowError, match=f"no profile says how to pause widgets.{group}"):
        shop.restore()
    node.patch(
        f"widgets.{group}", ns, "knob", {"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "far"}}}
    )
    facts = "{pause: {spec: {size: 0}}}"
    text = f"{{apiVersion: restow.io/v1, kind: Profile, resources: {{widgets.{group}: {facts}}}}}"
    profiles = [Document(source="own", text=text)]
    with pytest.raises(restow.RestowError, match="Flux manages"):
        shop.restore(profiles=profiles)
    shop.assert_runs_on(shop.today)

    run = shop.restore(profiles=profiles, allow="cannot-pause")
    assert (run.summary.exit_status, run.outcome("knob")) == (0, "updated: restarted")

    def look(result):
        seen[result.name] = node.get(f"widgets.{group}", ns, "knob")["spec"]["size"]

    assert (shop.roll_back(on_result=look).summary.exit_status, seen) == (
        0,
        {"data-db-0": 0, "db": 3, "knob": 3},
    )
    shop.assert_runs_on(shop.today)


@slow
def test_two_swaps_of_one_claim_are_rolled_back_the_later_one_first(node, saved, ns):
    shop = Shop(node, saved, ns)
    assert [shop.restore(name=name).summary.exit_status for name in (ns, f"{ns}-later")] == [0, 0]
    assert shop.roll_back().summary.exit_status == 1
    assert shop.roll_back(f"{ns}-later").summary.exit_status == 0
    assert shop.roll_back().outcome("data-db-0") == "skipped: edited"
    assert shop.roll_back(force=True).summary.exit_status == 0
    shop.assert_runs_on(shop.today)


class Killed(BaseException):
    """Nothing cleans up after it."""


def killed_at(step, run, monkeypatch):
    """Kills a run right after that many of the swap's writes. Returns False if it has fewer."""
    request, swap, writes = Client.request, InPlace._swap, count(1)

    def dying(self, method, path, body=None, query=None, **keywords):
        reply = request(self, method, path, body, query, **keywords)
        is_of_the_swap = method != "GET" and not query and "kube-system" not in path
        if is_of_the_swap and "prompted" not in str(body) and next(writes) == step:
            raise Killed
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(
            InPlace, "_swap", lambda *both: (patch.setattr(Client, "request", dying), swap(*both))[1]
        )
        try:
            assert run().summary.exit_status == 0
        except Killed:
            return True
    return False


@slow
def test_the_way_back_stays_if_a_claim_is_deleted_as_its_workload_stops(node, saved, ns, monkeypatch):
    shop, stop = Shop(node, saved, ns), Outage.stop
    with monkeypatch.context() as patch:
        patch.setattr(
            Outage, "stop", lambda *given: (stop(*given), node.kubectl("delete", "-n", ns, "pvc/data-db-0"))
        )
        assert shop.restore().summary.exit_status == 0
    assert shop.roll_back().summary.exit_status == 0
    shop.assert_runs_on(shop.today)


@slow
def test_a_rollback_starts_nothing_on_an_empty_claim_that_was_made_after_a_kill(node, saved, ns, monkeypatch):
    shop, create = Shop(node, saved, ns), InPlace._create

    def dying(self, ref, query=None):
        if not query:
            raise Killed
        return create(self, ref, query)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(InPlace, "_create", dying)
        shop.restore()
    node.create(o.claim("data-db-0"), ns)
    assert shop.roll_back().outcome("db") == "failed: still-stopped"
    assert shop.roll_back(force=True).summary.exit_status == 0
    shop.assert_runs_on(shop.today)


@slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("then", ["rerun", "rollback"])
def test_a_kill_at_any_step_is_finished_by_a_rerun_or_undone_by_a_rollback(
    node, saved, ns, monkeypatch, then
):
    shop, step = Shop(node, saved, ns), 1
    while killed_at(step, partial(shop.restore, name=f"{ns}-{step}"), monkeypatch):
        if then == "rerun":
            run = shop.restore(name="")
            assert (run.summary.preview.name, run.summary.exit_status) == (f"{ns}-{step}", 0), run.results
            shop.assert_runs_on([saved.monday])
        back = shop.roll_back(f"{ns}-{step}")
        assert back.summary.exit_status == 0, (step, back.results)
        shop.assert_runs_on(shop.today)
        assert shop.volume_names() == shop.volumes
        step += 1
    assert step > 8


@slow
def test_a_colleague_finishes_a_swap_or_takes_it_back(node, saved, ns, monkeypatch, tmp_path):
    shop, move = Shop(node, saved, ns), partial(next_machine, monkeypatch, tmp_path)
    for step, finishes in (2, True), (5, False), (7, True):
        first = move()
        assert killed_at(step, partial(shop.restore, name=f"{ns}-{step}"), monkeypatch)
        if finishes:
            move()
            run = shop.restore(name="")
            assert (run.summary.preview.name, run.summary.exit_status) == (f"{ns}-{step}", 0), run.results
            shop.assert_runs_on([saved.monday])
        move()
        back = shop.roll_back(f"{ns}-{step}")
        assert back.summary.exit_status == 0, (step, back.results)
        shop.assert_runs_on(shop.today)
        assert (shop.volume_names(), copies_of(node, f"{ns}-{step}")) == (shop.volumes, [])
        # The first machine comes back, with a journal that knows nothing of all that.
        dry = shop.restore(name="", options={"undo_dir": first, "dry_run": True})
        assert dry.summary.preview.name != f"{ns}-{step}"
        assert shop.roll_back(f"{ns}-{step}", undo_dir=first).summary.exit_status == 0
        shop.assert_runs_on(shop.today)


@slow
def test_a_colleague_puts_back_the_files_that_some_paths_replaced(node, saved, ns, monkeypatch, tmp_path):
    shop = Shop(node, saved, ns)
    next_machine(monkeypatch, tmp_path)
    assert shop.restore("shop/data-db-0", options={"paths": ["db.conf"]}).summary.exit_status == 0
    assert shop.trees() != shop.today
    next_machine(monkeypatch, tmp_path)
    assert (shop.roll_back().summary.exit_status, copies_of(node, ns)) == (0, [])
    shop.assert_runs_on(shop.today)


@slow
def test_a_service_swaps_a_volume_and_rolls_it_back(node, saved, ns, tmp_path):
    shop = Shop(node, saved, ns)
    spec = restow.RestoreSpec(name=ns, namespace_mapping={"shop": ns}, helper_image=SHELL_IMAGE)
    settings = {"stores": {"default": str(saved.store)}, "password": OWN_PASSWORD}
    with serving(tmp_path, node, **settings) as (_, client):
        with pytest.raises(ServiceError, match="name a volume"):
            client.start(spec, backup=shop.backup, volumes=pb.VolumeRestore())
        client.start(spec, backup=shop.backup, volumes=pb.VolumeRestore(names=["shop/data-db-0"]))
        assert [(each.name, each.reason) for each in client.watch(ns)] == [
            ("data-db-0", "swapped"),
            ("db", "restarted"),
        ]
        shop.assert_runs_on([saved.monday])
        assert client.rollback(ns).exit_status == 0
    shop.assert_runs_on(shop.today)
