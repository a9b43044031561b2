import pytest

from support import objects as o
from support.runs import run_restore

DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}


def test_system_workloads_need_an_opt_in_where_there_are_nodes(restored, has, ns):
    def outcome(name, **options):
        return restored([o.workload("DaemonSet", name, namespace="kube-system")], **options).outcome(name)

    assert outcome(f"{ns}-a") == "created"
    has("nodes", o.obj("v1", "Node", ns))
    assert outcome(f"{ns}-b") == "skipped: system-workload"
    assert outcome(f"{ns}-b", allow="system-workloads") == "created"


@pytest.mark.parametrize(("allow", "marks"), [((), None), ("second-default-class", DEFAULT)])
def test_a_second_default_class_needs_an_opt_in(restored, cluster, has, ns, allow, marks):
    has("nodes", o.obj("v1", "Node", ns))
    has("storageclasses.storage.k8s.io", o.storage_class(f"{ns}-live", annotations=DEFAULT))
    run = restored([o.storage_class(ns, annotations=DEFAULT)], allow=allow)
    _, live = cluster.call("DELETE", cluster.path("storageclasses.storage.k8s.io", name=ns))
    assert live["metadata"].get("annotations") == marks
    assert run.codes(ns) == ([] if marks else ["second-default-class"])


@pytest.mark.parametrize(
    ("node", "provider", "size"),
    [
        ("aws:///eu-west-1a/i-1", "", "5Gi"),
        ("cn-hangzhou.i-1", "", "20Gi"),
        ("", "", "5Gi"),
        ("cn-hangzhou.i-1", "aws", "5Gi"),
    ],
)
def test_the_nodes_tell_the_provider_unless_it_is_given(restored, cluster, has, ns, node, provider, size):
    has("nodes", o.obj("v1", "Node", ns, spec={"providerID": node}))
    run = restored([o.claim()], provider=provider)
    assert (
        cluster.get("persistentvolumeclaims", ns, "data")["spec"]["resources"]["requests"]["storage"] == size
    )
    assert any("provider is unknown" in remark for remark in run.summary.remarks) == (not node)


def test_without_nodes_a_storage_driver_tells_the_provider(restored, has):
    has(
        "csidrivers.storage.k8s.io",
        o.obj("storage.k8s.io/v1", "CSIDriver", "diskplugin.csi.alibabacloud.com", spec={}),
    )
    run = restored([o.claim()])
    assert run.summary.preview.target["Provider"] == "alibabacloud"
    assert "disk-size-raised" in run.codes("data")


def test_the_targets_plugin_config_maps_apply(backup_of, cluster, ns):
    labels = {"velero.io/plugin-config": "", "velero.io/change-storage-class": "RestoreItemAction"}
    cluster.create(o.config_map(data={"gp2": "fast"}, labels=labels), f"{ns}-velero")
    backup = backup_of([o.claim(spec={"storageClassName": "gp2"})], ns)
    run = run_restore(backup, cluster, velero_namespace=f"{ns}-velero")
    assert cluster.get("persistentvolumeclaims", ns, "data")["spec"]["storageClassName"] == "fast"
    assert "storage-class-missing" in run.codes("data")


def test_a_restored_class_tells_nothing_of_the_provider(restored, ns):
    objects = [o.storage_class(ns, provisioner="diskplugin.csi.alibabacloud.com")]
    restored(objects)
    assert "Provider" not in restored(objects).summary.preview.target


def test_a_webhook_without_its_backend_is_kept_out_of_a_cluster_in_use(restored, has, ns):
    def hook(name, backend):
        found = o.webhook(f"{ns}-{name}", ns, ["limitranges"])
        found["webhooks"][0]["clientConfig"]["service"] = {"namespace": backend, "name": ns}
        return found

    run = restored([hook("empty", "nowhere")])
    assert (run.outcome(f"{ns}-empty"), run.codes(f"{ns}-empty")) == ("created", ["backend-missing"])
    has("nodes", o.obj("v1", "Node", ns))
    services = o.service(ns), o.service(ns, namespace="kube-system")
    run = restored([hook("absent", "nowhere"), hook("system", "kube-system"), hook("whole", ns), *services])
    assert run.outcome(f"{ns}-absent") == run.outcome(f"{ns}-system") == "skipped: backend-missing"
    assert (run.outcome(f"{ns}-whole"), run.codes(f"{ns}-whole")) == ("created", [])
