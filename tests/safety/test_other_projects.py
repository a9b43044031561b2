"""The guards know other distributions, drivers and operators, and let their look-alikes come back."""

import pytest

from support import objects as o
from support.clusters import eventually

VOLUMES, CLASSES = "persistentvolumes", "storageclasses.storage.k8s.io"
SYSTEM = {"namespace": "kube-system"}
ZONE = "topology.kubernetes.io/zone"
EXTERNAL_DNS = "external-dns.alpha.kubernetes.io/hostname"
THEN = "2024-01-01T00:00:00Z"


def custom(group, kind, name="it", **fields):
    return o.obj(f"{group}/v1", kind, name, **fields)


@pytest.fixture
def serves(restored, cluster):
    """Defines kinds for one test, as others count on the cluster's lacking them."""
    paths = []

    def define(group, kind):
        crd = o.crd(group, plural=f"{kind.lower()}s", singular=kind.lower(), kind=kind)
        if restored([crd]).outcome(name := crd["metadata"]["name"]) == "created":
            paths.append(cluster.path("customresourcedefinitions.apiextensions.k8s.io", name=name))

    yield define
    for path in paths:
        cluster.call("DELETE", path)
    eventually(lambda: all(cluster.call("GET", path)[0] == 404 for path in paths))


def webhook(name):
    return custom("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", name)


def balancer(name, annotations, **spec):
    return o.service(name, {"type": "LoadBalancer", **spec}, annotations=annotations)


def ingress(name, host, **fields):
    return custom("networking.k8s.io", "Ingress", name, spec={"rules": [{"host": host}]}, **fields)


def condition(kind, status="True"):
    return {"conditions": [{"type": kind, "status": status}]}


def outcomes(run, objects):
    return {obj["metadata"]["name"]: run.outcome(obj["metadata"]["name"]) for obj in objects}


def test_a_cluster_s_own_records_stay_behind_and_look_alikes_come_back(transformed):
    minted = {"cloudcredential.openshift.io/credentials-request": "operator/registry"}
    own = [
        o.config_map("kube-flannel-cfg", namespace="kube-flannel"),
        o.config_map("full-cluster-state", **SYSTEM),
        o.account("coredns", labels={"eks.amazonaws.com/component": "coredns"}, **SYSTEM),
        o.secret("sh.helm.release.v1.rke2-canal.v1", **SYSTEM),
        o.secret("cattle-credentials-0f0f0f0", namespace="cattle-system"),
        o.secret("minted", namespace="openshift-image-registry", annotations=minted),
        o.secret("console-oauth-config", namespace="openshift-console"),
        o.secret("worker-user-data", namespace="openshift-machine-api"),
        webhook("aks-node-validating-webhook"),
    ]
    users = [
        o.config_map("models", namespace="openshift-machine-learning"),
        o.secret("tls-rancher-ingress", namespace="cattle-system"),
        webhook("aks-team-policy"),
    ]
    run = transformed(own + users)
    assert outcomes(run, own) == dict.fromkeys(outcomes(run, own), "skipped: cluster-config")
    assert outcomes(run, users) == dict.fromkeys(outcomes(run, users), "written")


@pytest.mark.parametrize(
    ("group", "kind"),
    [("crd.projectcalico.org", "IPAMBlock"), ("cilium.io", "CiliumEndpoint"), ("karpenter.sh", "NodeClaim")],
)
def test_records_of_the_source_s_nodes_and_pods_stay_behind(transformed, group, kind):
    assert transformed([custom(group, kind)]).outcome("it") == "skipped: generated"


@pytest.mark.parametrize(
    ("account", "secret", "stays"),
    [("ci", "ci-dockercfg-nexus", True), ("a" * 50, f"{'a' * 38}-0f1e2d3c-dockercfg-x7k2q", False)],
)
def test_a_pull_secret_that_the_backup_lacks_is_known_by_its_name(transformed, account, secret, stays):
    run = transformed([o.account(account, imagePullSecrets=[{"name": secret}])])
    assert ("imagePullSecrets" in run.object(account)) == stays


def test_an_ingress_forgets_the_source_s_load_balancer(transformed):
    kept = {"ingress.kubernetes.io/ssl-redirect": "true"}
    saved = ingress("web", "a.example", annotations={"ingress.kubernetes.io/url-map": "um-1", **kept})
    assert transformed([saved]).object("web")["metadata"]["annotations"] == kept


@pytest.mark.parametrize(
    ("group", "kind", "ended", "running"),
    [
        ("pxc.percona.com", "PerconaXtraDBClusterRestore", {"state": "Succeeded"}, {"state": "Restoring"}),
        ("psmdb.percona.com", "PerconaServerMongoDBRestore", {"state": "ready"}, {"state": "running"}),
        ("operations.kubeblocks.io", "OpsRequest", {"phase": "Succeed"}, {"phase": "Running"}),
        ("medusa.k8ssandra.io", "MedusaRestoreJob", {"finishTime": THEN}, {"startTime": THEN}),
        ("snapshot.kubevirt.io", "VirtualMachineRestore", {"complete": True}, {"complete": False}),
        ("k8s.mariadb.com", "Restore", condition("Complete"), condition("Complete", "False")),
        ("trainer.kubeflow.org", "TrainJob", condition("Failed"), condition("Suspended")),
        ("batch.volcano.sh", "Job", {"state": {"phase": "Completed"}}, {"state": {"phase": "Running"}}),
        ("tekton.dev", "TaskRun", condition("Succeeded", "False"), condition("Succeeded", "Unknown")),
    ],
)
def test_an_operator_s_run_comes_back_only_if_it_had_not_ended(transformed, group, kind, ended, running):
    runs = [custom(group, kind, "ended", status=ended), custom(group, kind, "running", status=running)]
    assert outcomes(transformed(runs), runs) == {"ended": "skipped: completed", "running": "written"}


@pytest.mark.parametrize(
    ("group", "kind", "status", "is_fact"),
    [
        ("a.example", "Widget", {"project_id": 42}, True),
        ("a.example", "Widget", {"completionTime": THEN}, True),
        ("a.example", "Widget", {"status": "Completed"}, True),
        ("a.example", "Widget", {"used": "10Gi", "age": "5m30s", "description": "All is well"}, False),
        ("a.example", "Widget", {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}, False),
        ("shop.example", "Rollout", {"stableRS": "6d4b9c7f8"}, True),
        ("external-secrets.io", "SecretStore", {"capabilities": "ReadWrite"}, False),
    ],
)
def test_a_status_gets_a_warning_only_for_facts(transformed, group, kind, status, is_fact):
    assert transformed([custom(group, kind, status=status)]).codes("it") == ["status-dropped"] * is_fact


def csi(driver, handle, **attributes):
    return {"csi": {"driver": driver, "volumeHandle": handle, "volumeAttributes": attributes}}


def in_tree(kind, **fields):
    return {"csi": None, kind: fields}


def on_node(name, path):
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [name]}]}
    return in_tree("hostPath", path=path) | {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def test_a_disk_is_known_however_it_is_spelt(restored, has, ns):
    def gce(project, name):
        return csi("pd.csi.storage.gke.io", f"projects/{project}/zones/z/disks/{ns}-{name}")

    def iscsi(portal):
        return in_tree("iscsi", targetPortal=portal, iqn=f"iqn.2001-04.example:{ns}", lun=0)

    def ceph(handle, cluster="one", **attributes):
        return csi("store.rbd.csi.ceph.com", handle, pool=ns, clusterID=cluster, **attributes)

    same = {
        "auto-mode": (csi("ebs.csi.eks.amazonaws.com", ns), csi("ebs.csi.aws.com", ns)),
        "any-project": (gce("one", "a"), gce("UNSPECIFIED", "a")),
        "port": (iscsi("192.0.2.1"), iscsi("192.0.2.1:3260")),
        "paths": (in_tree("fc", targetWWNs=[ns, "b"], lun=1), in_tree("fc", targetWWNs=["b", ns], lun=1)),
        "imported": (ceph("a", staticVolume="true"), ceph("0001-a", imageName="a")),
        "folder": (on_node(ns, "/a"), on_node(ns, "/a/")),
    }
    different = {
        "project": (gce("one", "b"), gce("two", "b")),
        "share": (csi("efs.csi.aws.com", ns), csi("efs.csi.aws.com", ns)),
        "ceph": (ceph("b", staticVolume="true"), ceph("b", "two", staticVolume="true")),
        "node": (on_node(ns, "/b"), on_node("other", "/b")),
        "any-node": (in_tree("hostPath", path=f"/{ns}"), in_tree("hostPath", path=f"/{ns}")),
    }
    pairs = same | different
    for name, (live, _) in pairs.items():
        has(VOLUMES, o.volume(f"{ns}-live-{name}", live))
    run = restored([o.volume(f"{ns}-{name}", saved) for name, (_, saved) in pairs.items()], dry_run=True)
    expected = dict.fromkeys(same, "failed: disk-in-use") | dict.fromkeys(different, "created")
    assert {name: run.outcome(f"{ns}-{name}") for name in pairs} == expected


@pytest.fixture
def node_in_zone_b(has, ns):
    has("nodes", o.obj("v1", "Node", ns, labels={ZONE: "b"}))
    drivers = [{"name": "disks.example", "nodeID": ns}]
    has("csinodes.storage.k8s.io", custom("storage.k8s.io", "CSINode", ns, spec={"drivers": drivers}))


@pytest.mark.usefixtures("node_in_zone_b")
def test_a_volume_needs_its_zone_its_migrated_driver_and_its_secret(restored, ns):
    def staged(secret):
        reference = {"nodeStageSecretRef": {"namespace": ns, "name": secret}}
        return {"csi": {"driver": "disks.example", "volumeHandle": f"{ns}-{secret}", **reference}}

    cases = {
        "migrated": ({"spec": in_tree("cinder", volumeID=ns)}, "cinder.csi.openstack.org"),
        "far": ({"labels": {ZONE: "a"}}, "the zone a"),
        "regional": ({"labels": {ZONE: "a__b"}}, ""),
        "locked": ({"spec": staged("gone")}, "gone"),
        "open": ({"spec": staged("login")}, ""),
    }
    volumes = [o.volume(f"{ns}-{name}", **fields) for name, (fields, _) in cases.items()]
    run = restored([*volumes, o.secret()], dry_run=True)
    for name, (_, cause) in cases.items():
        expected = "driver-missing" if name == "migrated" else "volume-unmountable"
        told = [text for code, text in run.result(f"{ns}-{name}").warnings if code == expected]
        assert [cause in text for text in told] == [True] * bool(cause), name


@pytest.mark.usefixtures("node_in_zone_b")
def test_a_class_needs_its_driver_and_a_node_in_its_topology(restored, has, ns):
    def only_in(zone):
        return {"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}]}

    usable = {"folders": {"provisioner": "rancher.io/local-path"}, "near": only_in("b")}
    unusable = {
        "migrated": {"provisioner": "kubernetes.io/aws-ebs"},
        "longhorn": {"provisioner": "driver.longhorn.io"},
        "hetzner": {"provisioner": "csi.hetzner.cloud"},
        "far": only_in("a"),
    }
    classes = usable | unusable
    for name, fields in classes.items():
        has(CLASSES, o.storage_class(f"{ns}-{name}", **fields))
    run = restored([o.claim(name, {"storageClassName": f"{ns}-{name}"}) for name in classes], dry_run=True)
    told = {name: (run.result(name).reason, *run.codes(name)) for name in classes}
    assert [name for name in classes if {"claim-unbindable", "claim-pending"} & {*told[name]}] == list(
        unusable
    )


def test_a_volume_may_be_too_small_though_reserved_or_lack_the_default_class(restored, has, ns):
    has(CLASSES, o.storage_class(ns, annotations={"storageclass.kubernetes.io/is-default-class": "true"}))
    has(VOLUMES, o.volume(ns))
    has(VOLUMES, o.volume(f"{ns}-small", {"claimRef": {"namespace": ns, "name": "large"}}))
    large = o.claim("large", {"storageClassName": "", "resources": {"requests": {"storage": "9Ti"}}})
    run = restored([large, o.claim("named", {"volumeName": ns}, status={"phase": "Pending"})])
    assert (run.codes("large"), run.summary.exit_status) == (["claim-unbindable"], 1)
    assert (run.outcome("large"), run.codes("named")) == ("created", ["claim-pending"])


def test_a_clone_loses_an_address_however_it_is_pinned(restored, cluster, ns):
    hetzner = balancer("named", {"load-balancer.hetzner.cloud/name": ns})
    for live in (hetzner, balancer("ip", {}, loadBalancerIP="192.0.2.71"), ingress("web", f"{ns}.example")):
        cluster.create(live, ns)
    taken = [
        hetzner,
        balancer("listed", {"projectcalico.org/loadBalancerIPs": '["192.0.2.71"]'}),
        balancer("record", {EXTERNAL_DNS: f"{ns.upper()}.example."}),
    ]
    free = balancer("free", {"projectcalico.org/loadBalancerIPs": '["192.0.2.72"]'})
    run = restored([*taken, free], namespace_mapping={ns: f"{ns}-dr"})
    codes = [run.codes(name) for name in ("named", "listed", "record", "free")]
    assert codes == [["address-in-use"]] * 3 + [[]]


def test_a_clone_is_warned_of_a_host_that_another_kind_of_route_names(restored, cluster, serves, ns):
    host = f"{ns}.example"
    cluster.create(ingress("web", host), ns)
    specs = {
        ("traefik.io", "IngressRoute"): {"routes": [{"match": f"Host(`a.example`, `{host}`) && Path(`/`)"}]},
        ("k8s.nginx.org", "VirtualServer"): {"host": host},
    }
    routes = [custom(group, kind, kind.lower(), spec=spec) for (group, kind), spec in specs.items()]
    for group, kind in specs:
        serves(group, kind)
    run = restored(routes, namespace_mapping={ns: f"{ns}-dr"})
    assert [run.codes("ingressroute"), run.codes("virtualserver")] == [["host-in-use"]] * 2


def test_a_service_leaves_the_source_s_load_balancer_alone_until_the_source_is_gone(restored, cluster, ns):
    key = "kubernetes.digitalocean.com/load-balancer-id"
    assert restored([service := balancer("web", {key: ns})]).codes("web") == ["target-group-shared"]
    assert "annotations" not in cluster.get("services", ns, "web")["metadata"]
    cluster.patch("services", ns, "web", {"metadata": {"annotations": {key: "its-own"}}})
    assert restored([service], existing_resource_policy="update").outcome("web") == "unchanged"
    restored([balancer("late", {key: ns})], allow="source-gone")
    assert cluster.get("services", ns, "late")["metadata"]["annotations"] == {key: ns}


def test_a_clone_is_warned_of_an_application_in_any_namespace(restored, serves, ns):
    serves("argoproj.io", "Application")
    restored([custom("argoproj.io", "Application", "shop")])
    tracked = o.config_map(labels={"app.kubernetes.io/instance": f"{ns}_shop"})
    assert restored([tracked], namespace_mapping={ns: f"{ns}-dr"}).codes("settings") == ["gitops-tracked"]


def test_a_restored_location_does_not_become_velero_s_default(restored, cluster, serves, ns):
    def location(name):
        return custom("velero.io", "BackupStorageLocation", name, spec={"default": True})

    serves("velero.io", "BackupStorageLocation")
    restored([location("first")])
    assert restored([location("second")]).codes("second") == ["second-default-class", "velero-idle"]
    restored([location("first")], existing_resource_policy="update")
    specs = (cluster.get("backupstoragelocations.velero.io", ns, n)["spec"] for n in ("first", "second"))
    assert [spec.get("default") for spec in specs] == [True, None]


def test_a_live_account_gains_no_role_in_a_smaller_cloud(restored, cluster, ns):
    cluster.create(o.account(), ns)
    role = {"yandex.cloud/federated-yc-service-account-id": "x"}
    assert restored([o.account(annotations=role)]).codes("robot") == ["cloud-identity-not-merged"]
