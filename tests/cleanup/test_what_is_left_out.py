import pytest

from support import objects as o

SLICES = "discovery.k8s.io/v1", "EndpointSlice"
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"
TOKEN = {
    "type": "kubernetes.io/service-account-token",
    "annotations": {"kubernetes.io/service-account.name": "robot"},
}
FAILED = {"conditions": [{"type": "Failed", "status": "True"}]}


def name_of(value):
    return f"{value['kind']} {value['metadata']['name']}" if isinstance(value, dict) else value


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        (o.obj("v1", "Node", "n1"), "source-cluster"),
        (o.obj("v1", "Event", "e"), "source-cluster"),
        (o.obj("events.k8s.io/v1", "Event", "e"), "source-cluster"),
        (o.obj("coordination.k8s.io/v1", "Lease", "leader"), "source-cluster"),
        (o.obj("networking.k8s.io/v1", "IPAddress", "10.0.0.1"), "source-cluster"),
        (o.obj("networking.k8s.io/v1", "ServiceCIDR", "kubernetes"), "source-cluster"),
        (o.obj("storage.k8s.io/v1", "VolumeAttachment", "csi-1"), "source-cluster"),
        (o.obj("velero.io/v1", "Backup", "old"), "source-cluster"),
        (o.config_map("kube-root-ca.crt"), "source-cluster"),
        (o.service("kubernetes", namespace="default"), "source-cluster"),
        (
            o.binding("cluster-admin", labels={"kubernetes.io/bootstrapping": "rbac-defaults"}),
            "source-cluster",
        ),
        (
            o.obj(
                "apiregistration.k8s.io/v1",
                "APIService",
                "v1.apps",
                labels={"kube-aggregator.kubernetes.io/automanaged": "onstart"},
            ),
            "source-cluster",
        ),
        (o.obj(*SLICES, "web-x", labels={MANAGED_BY: "endpointslice-controller.k8s.io"}), "derived"),
        (o.pod(status={"phase": "Succeeded"}), "completed"),
        (o.pod(annotations={"kubernetes.io/config.mirror": "x"}), "mirror-pod"),
        (o.pod(ownerReferences=o.owned_by(o.job())), "job-pod"),
        (o.job(status={"completionTime": "2026-01-01T00:00:00Z"}), "completed"),
        (o.job(status=FAILED), "job-failed"),
        (o.secret("robot-token-x7k2q", **TOKEN), "generated-token"),
    ],
    ids=name_of,
)
def test_it_is_skipped_with_a_reason(transformed, item, reason):
    assert transformed([item]).outcome(item["metadata"]["name"]) == f"skipped: {reason}"


@pytest.mark.parametrize(
    "item",
    [
        o.service("kubernetes"),
        o.binding("system:mine"),
        o.obj(*SLICES, "by-hand", labels={MANAGED_BY: "me"}),
        o.secret("robot-token-x7k2q"),
        o.job(status={"active": 1}),
        o.pod(
            ownerReferences=o.owned_by(o.job()), annotations={"post.hook.restore.velero.io/command": "true"}
        ),
    ],
    ids=name_of,
)
def test_a_lookalike_comes_back(transformed, item):
    assert transformed([item]).outcome(item["metadata"]["name"]) == "written"


def test_endpoints_come_back_only_where_no_controller_derives_them(transformed):
    services = [o.service("derived", {"selector": {"app": "web"}}), o.service("by-hand")]
    run = transformed([*services, o.obj("v1", "Endpoints", "derived"), o.obj("v1", "Endpoints", "by-hand")])
    assert run.outcome("derived", "endpoints") == "skipped: derived"
    assert run.outcome("by-hand", "endpoints") == "written"


def test_a_failed_job_runs_again_when_asked(transformed):
    assert transformed([o.job(status=FAILED)], rerun_failed_jobs=True).outcome("report") == "written"


def test_what_a_live_controller_makes_is_left_to_it(restored, cluster, ns):
    deployment = o.workload()
    replicas = o.workload("ReplicaSet", "web-abc", ownerReferences=o.owned_by(deployment))
    cluster.create(deployment, ns)
    run = restored([deployment, replicas, o.pod(ownerReferences=o.owned_by(replicas))])
    assert run.outcome("web-abc") == run.outcome("web-1") == "skipped: controller-live"
    assert cluster.list("pods", ns) == cluster.list("replicasets.apps", ns) == []
