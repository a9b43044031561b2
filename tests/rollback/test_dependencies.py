"""Bringing back one workload, with or without what it needs."""

from support import objects as o

POD = {
    "serviceAccountName": "robot",
    "containers": [{"name": "main", "image": "app", "envFrom": [{"secretRef": {"name": "login"}}]}],
    "volumes": [
        {"name": "settings", "configMap": {"name": "settings"}},
        {"name": "extras", "configMap": {"name": "extras", "optional": True}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
    ],
}
ONLY_WEB = {"included_names": "deployments/web"}


def application(ns):
    scaled = {
        "maxReplicas": 2,
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
    }
    role = o.binding("reads", o.subject(ns), kind="RoleBinding")
    role["roleRef"] |= {"kind": "Role", "name": "reader"}
    needed = [
        *(o.account(), role, o.obj(f"{o.RBAC}/v1", "Role", "reader"), o.secret(), o.config_map()),
        *(o.claim(spec={"volumeName": ns}), o.volume(ns), o.service("front", {"selector": {"app": "web"}})),
        o.obj("autoscaling/v2", "HorizontalPodAutoscaler", "scaler", spec=scaled),
    ]
    others = [o.config_map("unused"), o.service("other", {"selector": {"app": "other"}}), o.account("idle")]
    return [o.workload(pod=POD), *needed, *others], {obj["metadata"]["name"] for obj in needed}


def written(run):
    return {result.name for result in run.results if result.outcome != "excluded"}


def test_it_brings_what_a_workload_names_and_what_points_at_it(transformed):
    objects, needed = application("shop")
    assert written(transformed(objects, **ONLY_WEB, with_dependencies=True)) == {"web", *needed}
    run = transformed(objects, **ONLY_WEB, with_dependencies=True, excluded_resources="secrets")
    assert written(run) == {"web", *needed} - {"login"}


def test_a_stateful_set_gets_its_own_claims(transformed):
    database = o.workload("StatefulSet", "db", {"volumeClaimTemplates": [o.claim()]})
    claims = map(o.claim, ("data-db-0", "data-db-1", "data-db-old-0"))
    run = transformed([database, *claims], included_resources="sts", with_dependencies=True)
    assert written(run) == {"db", "data-db-0", "data-db-1"}


def test_what_the_target_has_is_left_alone_even_under_update(restored, cluster, ns):
    objects, needed = application(ns)
    live = [cluster.create(obj, ns) for obj in (o.account(), o.config_map(data={"newer": "yes"}))]
    run = restored(objects, **ONLY_WEB, with_dependencies=True, existing_resource_policy="update")
    assert (written(run), run.codes("web")) == ({"web", *needed} - {"robot", "settings"}, [])
    assert [cluster.get("serviceaccounts", ns, "robot"), cluster.get("configmaps", ns, "settings")] == live


def test_without_it_each_reference_that_nothing_satisfies_is_named(restored, cluster, ns):
    cluster.create(o.secret(), ns)
    [(code, message)] = restored(application(ns)[0], **ONLY_WEB, dry_run=True).result("web").warnings
    assert code == "reference-missing"
    assert message.startswith("it needs configmaps/settings, serviceaccounts/robot, which is neither")
    assert "--with-dependencies" in message


def test_a_live_claim_or_class_is_left_alone_too(restored, cluster, ns):
    """A workload brings these along even without the option."""

    def needed(**fields):
        return [o.claim(**fields), o.obj("node.k8s.io/v1", "RuntimeClass", ns, handler="runc", **fields)]

    live = [cluster.create(obj, ns) for obj in needed(labels={"newer": "yes"})]
    objects = [o.workload(pod=POD | {"runtimeClassName": ns}), *needed()]
    restored(objects, **ONLY_WEB, with_dependencies=True, existing_resource_policy="update")
    assert cluster.get("persistentvolumeclaims", ns, "data") == live[0]
    assert cluster.get("runtimeclasses.node.k8s.io", "", ns) == live[1]
