"""Objects that some cluster can hold and another refuses. Real API servers are the judges."""

import pytest

from restow.kinds.apis import ALL_APIS
from support.objects import claim, cron_job, obj, pod, volume, workload

CLASS = "kubernetes.io/ingress.class"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
INVALID = {"matchExpressions": [{"key": "team", "operator": "In", "values": ["not valid"]}]}
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
APIS = {(api.api_version, api.kind): api for api in ALL_APIS}


def ingress(annotated=None, **spec):
    backend = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    annotations = {CLASS: annotated} if annotated else {}
    return obj("networking.k8s.io/v1", "Ingress", "it", annotations=annotations, spec=backend | spec)


def wildcard_ingress(path, service):
    """v1beta1 does not validate the rules of a wildcard host."""
    paths = [{"path": path, "backend": {"serviceName": service, "servicePort": 80}}]
    rules = [{"host": "*.example.test", "http": {"paths": paths}}]
    return obj("networking.k8s.io/v1beta1", "Ingress", "it", spec={"rules": rules})


def stateful_set(name="it", pod=None, **spec):
    return workload("StatefulSet", name, {"serviceName": "db", **spec}, pod)


def container(**fields):
    return {"containers": [{"name": "main", "image": "app", **fields}]}


def anti_affinity(**term):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone", **term}]}}}


WEBHOOK = {"name": "check.example.test", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
WEBHOOK |= {"clientConfig": {"url": "https://127.0.0.1:1"}, "objectSelector": INVALID}
SCALING = {"maxReplicas": 2, "scaleTargetRef": {"kind": "Rollout", "name": "web"}}
BEYOND_REPAIR = [
    stateful_set(serviceName="db.shop"),
    stateful_set("db.shop"),
    stateful_set(volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": {}}]),
    stateful_set(volumeClaimTemplates=[claim("data.v2")]),
    stateful_set(pod=container(volumeMounts=[{"name": "absent", "mountPath": "/data"}])),
    wildcard_ingress("/", "web.shop"),
    wildcard_ingress("api", "web"),
    workload(pod=anti_affinity(labelSelector=INVALID)),
    workload(pod={"topologySpreadConstraints": [SPREAD | {"labelSelector": {"matchLabels": {"a": "b c"}}}]}),
    workload(pod={"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [INVALID]}}}}),
    workload(pod={"hostNetwork": True, "securityContext": {"sysctls": [{"name": "net.a", "value": "1"}]}}),
    workload(pod=container(securityContext={"procMount": "Unmasked"})),
    volume(spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [INVALID]}}}),
    claim(spec={"selector": INVALID}),
    obj("policy/v1", "PodDisruptionBudget", "it", spec={"minAvailable": 1, "selector": INVALID}),
    obj("networking.k8s.io/v1", "NetworkPolicy", "it", spec={"egress": [{"to": [{"podSelector": INVALID}]}]}),
    obj("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "it", webhooks=[WEBHOOK]),
    obj("autoscaling/v1", "HorizontalPodAutoscaler", "it", spec=SCALING),
    obj(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        "it",
        addressType="IPv4",
        endpoints=[{"addresses": ["127.0.0.1"]}],
    ),
]
MOUNTING = container(volumeMounts=[{"name": "data", "mountPath": "/data"}])
OTHERS = [
    stateful_set(pod=MOUNTING, volumeClaimTemplates=[claim("data")]),
    cron_job(schedule="CRON_TZ=Europe/Oslo 0 3 * * *"),
    cron_job(schedule="TZ=UTC @daily", timeZone="Asia/Tokyo"),
    cron_job(timeZone="Asia/Tokyo"),
    ingress("inner", ingressClassName="inner"),
    ingress("inner", ingressClassName="outer"),
    ingress(tls=[{"secretName": "shop/certificate"}]),
]


def is_refused(server, body):
    status, reply = server.call(
        "POST", APIS[body["apiVersion"], body["kind"]].path("default") + "?dryRun=All", body
    )
    assert status in (201, 422), reply
    return status == 422


@pytest.mark.parametrize(("fixture", "version"), [("cluster", "1.34"), ("old_cluster", "1.21")])
def test_the_warning_comes_exactly_when_the_server_refuses(request, transformed, fixture, version):
    server = request.getfixturevalue(fixture)
    for case in BEYOND_REPAIR + OTHERS:
        run = transformed([case], namespace_mapping="shop:default", target_version=version)
        name = case["metadata"]["name"]
        refused = is_refused(server, run.object(name))
        assert ("invalid-for-target" in run.codes(name)) == refused, case
        assert version != "1.34" or refused == (case in BEYOND_REPAIR), case


@pytest.mark.parametrize(
    ("saved", "version", "written", "warns"),
    [
        (("CRON_TZ=Europe/Oslo 0 3 * * *", None), "1.29", ("0 3 * * *", "Europe/Oslo"), False),
        (("TZ=Local  @daily", None), "1.34", ("@daily", None), False),
        (("TZ=UTC @daily", "Asia/Tokyo"), "1.25", ("@daily", "UTC"), True),
        (("TZ=UTC @daily", None), "1.28", ("TZ=UTC @daily", None), False),
        (("@daily", "Asia/Tokyo"), "1.24", ("CRON_TZ=Asia/Tokyo @daily", None), False),
        (("@daily", "Asia/Tokyo"), "1.21", ("@daily", None), True),
    ],
)
def test_a_cron_job_keeps_its_time_zone(transformed, saved, version, written, warns):
    zone = {"timeZone": saved[1]} if saved[1] else {}
    run = transformed([cron_job("it", schedule=saved[0], **zone)], target_version=version)
    spec = run.object("it")["spec"]
    assert (spec["schedule"], spec.get("timeZone")) == written
    assert run.codes("it") == ["field-not-converted"] * warns


def test_of_two_ingress_classes_the_annotation_stays(restored, cluster, ns):
    saved = [ingress("inner", ingressClassName="outer")]
    run = restored(saved)
    live = cluster.get("ingresses.networking.k8s.io", ns, "it")
    assert (live["metadata"]["annotations"][CLASS], live["spec"].get("ingressClassName")) == ("inner", None)
    assert ("ingress-class-conflict" in run.codes("it"), restored(saved).outcome("it")) == (True, "unchanged")
    cluster.patch("ingresses.networking.k8s.io", ns, "it", {"spec": {"ingressClassName": "outer"}})
    run = restored(saved, existing_resource_policy="update")
    assert (run.outcome("it"), "ingress-class-conflict" in run.codes("it")) == ("unchanged", False)


def test_a_pod_whose_label_keys_the_server_has_merged_comes_back(restored, cluster, ns):
    term = {"labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["hash"]}
    spec = anti_affinity(**term) | {"topologySpreadConstraints": [SPREAD | term]}
    cluster.create(obj("v1", "ServiceAccount", "default"), ns)
    saved = cluster.create(pod("it", spec, labels={"hash": "a1"}), ns)
    saved["metadata"]["name"] = "again"
    assert restored([saved]).outcome("again") == "created"
    live = cluster.get("pods", ns, "again")["spec"]
    selectors = live["topologySpreadConstraints"] + live["affinity"]["podAntiAffinity"][REQUIRED]
    merged = [{"key": "hash", "operator": "In", "values": ["a1"]}]
    assert [each["labelSelector"]["matchExpressions"] for each in selectors] == [merged, merged]
