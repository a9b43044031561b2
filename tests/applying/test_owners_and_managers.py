import pytest

from support import objects as o
from support.clusters import eventually
from support.runs import noted_requests, run_restore


def owners(live):
    return [(owner["name"], owner["uid"]) for owner in live["metadata"].get("ownerReferences", [])]


def identity(live):
    return live["metadata"]["name"], live["metadata"]["uid"]


def test_owners_are_linked_by_their_new_uids_whichever_comes_first(restored, cluster, ns):
    deployment, egg = o.workload(), o.config_map("egg")
    hen = o.config_map("hen", ownerReferences=o.owned_by(egg))
    egg["metadata"]["ownerReferences"] = o.owned_by(hen)
    restored([deployment, o.secret(ownerReferences=o.owned_by(deployment)), hen, egg])
    assert owners(cluster.get("secrets", ns, "login")) == [
        identity(cluster.get("deployments.apps", ns, "web"))
    ]
    egg, hen = cluster.list("configmaps", ns)
    assert (owners(egg), owners(hen)) == ([identity(hen)], [identity(egg)])


def test_an_owner_that_is_only_live_is_linked_and_a_missing_one_is_a_warning(restored, cluster, ns):
    live = cluster.create(o.config_map("live"), ns)
    both = o.owned_by(o.config_map("live")) + o.owned_by(o.config_map("gone"), controller=False)
    run = restored([o.secret(ownerReferences=both)])
    assert owners(cluster.get("secrets", ns, "login")) == [identity(live)]
    assert run.codes("login") == ["owner-missing"]


def test_a_rerun_links_what_was_cut_off_before_its_link(restored, cluster, ns):
    parent = o.config_map()
    cluster.create(o.secret(labels={"velero.io/backup-name": "backup-0"}), ns)
    restored([parent, o.secret(ownerReferences=o.owned_by(parent))])
    assert owners(cluster.get("secrets", ns, "login")) == [
        identity(cluster.get("configmaps", ns, "settings"))
    ]


def manages(manager, operation, *keys):
    fields = {"f:data": {f"f:{key}": {} for key in keys}}
    return {
        "manager": manager,
        "operation": operation,
        "apiVersion": "v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }


def test_field_managers_come_back_so_that_server_side_apply_goes_on(restored, cluster, ns):
    data = {"a": "1", "b": "2"}
    shared = [manages("flux", "Apply", "a"), manages("kubectl-edit", "Update", "b")]
    sole = [manages("helm", "Update", "a", "b")]
    restored(
        [o.config_map("shared", data, managedFields=shared), o.config_map("sole", data, managedFields=sole)]
    )
    assert cluster.get("configmaps", ns, "shared")["metadata"]["managedFields"] == shared
    assert [
        entry["manager"] for entry in cluster.get("configmaps", ns, "sole")["metadata"]["managedFields"]
    ] == ["helm"]

    def apply(data):
        path = cluster.path("configmaps", ns, "shared") + "?fieldManager=flux"
        body = {"apiVersion": "v1", "kind": "ConfigMap", "data": data}
        return cluster.call("PATCH", path, body, "application/apply-patch+yaml")[0]

    assert (apply({"a": "new"}), apply({"b": "new"})) == (200, 409)


def test_controllers_adopt_what_is_restored_and_collect_none_of_it(restored, managed_cluster, ns):
    cluster, labels = managed_cluster, {"app": "web", "pod-template-hash": "abc"}
    deployment = o.workload(spec={"replicas": 2})
    replicas = o.workload(
        "ReplicaSet",
        "web-abc",
        {"replicas": 2},
        selector=labels,
        labels=labels,
        ownerReferences=o.owned_by(deployment),
    )
    pods = [o.pod(f"web-abc-{n}", labels=labels, ownerReferences=o.owned_by(replicas)) for n in range(2)]
    job, orphan = o.job(), o.config_map(ownerReferences=o.owned_by(o.secret("gone")))
    run = restored(
        [deployment, replicas, *pods, job, o.pod("report-x", ownerReferences=o.owned_by(job)), orphan],
        cluster,
    )
    assert run.summary.exit_status == 0

    # Once the collector has taken an object that came later, it has seen ours.
    cluster.create(o.config_map("canary", ownerReferences=o.owned_by(o.secret("gone"))), ns)
    eventually(lambda: not cluster.get("configmaps", ns, "canary"))
    eventually(lambda: cluster.get("deployments.apps", ns, "web")["status"].get("updatedReplicas") == 2)
    eventually(lambda: cluster.get("jobs.batch", ns, "report")["status"].get("active"))
    (live_replicas,) = cluster.list("replicasets.apps", ns)
    assert owners(live_replicas) == [identity(cluster.get("deployments.apps", ns, "web"))]
    of_job, *of_web = (live["metadata"]["name"] for live in cluster.list("pods", ns))
    assert (of_job[:7], of_web) == ("report-", ["web-abc-0", "web-abc-1"])
    assert cluster.get("configmaps", ns, "settings")


def test_a_rerun_gives_back_the_managers_and_the_status_that_were_cut_off(restored, cluster, ns):
    group, managers = f"{ns}.example", [manages("flux", "Apply", "colour")]
    restored([o.crd(group, status=True)])
    labels = {"velero.io/backup-name": "backup-1"}
    cluster.create(o.widget(group, labels=labels), ns)
    cluster.call("POST", cluster.path("configmaps", ns) + "?fieldManager=restow", o.config_map(labels=labels))
    restored(
        [o.widget(group, status={"phase": "Done"}), o.config_map(managedFields=managers)], restore_status={}
    )
    assert cluster.get(f"widgets.{group}", ns, "knob")["status"] == {"phase": "Done"}
    assert cluster.get("configmaps", ns, "settings")["metadata"]["managedFields"] == managers


@pytest.mark.parametrize("with_owner", [True, False])
def test_a_rerun_writes_nothing_to_an_owned_object_that_has_one_manager(backup_of, cluster, ns, with_owner):
    owner = o.workload()
    owners_field = {".": {}, f'k:{{"uid":"{owner["metadata"]["uid"]}"}}': {}}
    manager = manages("kube-controller-manager", "Update", "colour")
    manager["fieldsV1"]["f:metadata"] = {"f:ownerReferences": owners_field}
    owned = o.config_map(ownerReferences=o.owned_by(owner), managedFields=[manager])
    backup = backup_of([owner, owned] if with_owner else [owned], ns)
    run_restore(backup, cluster)
    with noted_requests() as sent:
        assert run_restore(backup, cluster).outcome("settings") == "unchanged"
    assert [path for method, path in sent if method == "PATCH"] == []
