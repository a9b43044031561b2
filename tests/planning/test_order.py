from support import objects as o

IN_ORDER = [
    o.crd("shop.example"),
    o.namespace("shop"),
    o.storage_class(),
    o.volume(),
    o.claim(),
    o.account(),
    o.binding("viewers"),
    o.secret(),
    o.config_map(),
    o.pod(),
    o.workload("ReplicaSet"),
    o.service(),
    o.workload("Deployment"),
    o.widget("shop.example"),
    o.obj("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example", spec={}),
    o.webhook("guard", "shop"),
]
KINDS = [obj["kind"] for obj in IN_ORDER]


def kinds(run):
    return [obj["kind"] for obj in run.objects]


def test_items_go_in_veleros_order_with_webhooks_last(transformed):
    assert kinds(transformed(IN_ORDER[::-1])) == KINDS


def test_an_override_extends_the_default_and_cannot_move_the_foundations(transformed):
    run = transformed(IN_ORDER, resource_priorities="widget,svc,-,cm,crd,ns")
    rest = [kind for kind in KINDS[2:-1] if kind not in ("Widget", "Service", "ConfigMap")]
    assert kinds(run) == [*KINDS[:2], "Widget", "Service", *rest, "ConfigMap", KINDS[-1]]
