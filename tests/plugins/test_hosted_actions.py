"""What a hosted RestoreItemAction is given, and what becomes of its answer."""

import json
from threading import Event

import pytest

import restow
from support.runs import command

pytestmark = pytest.mark.slow

V1, V2 = "RestoreItemAction", "RestoreItemActionV2"
CLAIM = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}}


def crd(group, status):
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} if status else {},
    }
    names = {"plural": "widgets", "kind": "Widget", "shortNames": ["wg"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def seen(plugin):
    return sorted(call["item"]["metadata"]["name"] for call in plugin.calls("Execute"))


def test_actions_run_in_veleros_order_after_mappings_and_before_rules(install, previewed, thing):
    first = install(
        [(V2, "x.io/a"), (V1, "x.io/z"), (V1, "x.io/m"), ("BackupItemAction", "x.io/b")], name="a/9"
    )
    install([(V1, "x.io/both"), (V2, "x.io/both"), (V1, "x.io/c")], name="b")
    patch = {
        "operation": "copy",
        "from": "/metadata/annotations/fake~1seen",
        "path": "/metadata/annotations/x",
    }
    rule = {"conditions": {"groupResource": "persistentvolumeclaims"}, "patches": [patch]}
    rules = {"source": "rules", "text": json.dumps({"version": "v1", "resourceModifierRules": [rule]})}
    claim = thing("data", "PersistentVolumeClaim", fields={"spec": {"storageClassName": "old"}})

    run = previewed([claim], storage_class_mapping="old:new", rules=[rules])

    order = "x.io/m x.io/z x.io/a x.io/c x.io/both"
    assert run.object("data")["metadata"]["annotations"]["x"] == order
    assert first.calls("Execute")[0]["item"]["spec"]["storageClassName"] == "new"
    assert f"map-storage-classes {order} rules" in " ".join(run.result("data").actions)


def test_a_plugin_gets_the_item_the_backups_copy_and_the_restore(install, previewed, thing):
    plugin = install()
    managers = [{"manager": "kubectl", "operation": "Update"}]
    fields = {"status": {"phase": "x"}, "big": 2**63 - 1, "data": {"long": "x" * 4_200_000}}
    saved = thing("web", fields=fields, metadata={"uid": "1", "managedFields": managers})

    run = previewed([saved], name="r1", namespace_mapping="shop:copy")

    [call] = plugin.calls("Execute")
    assert call["item"]["metadata"].keys() == {"name", "namespace", "annotations", "managedFields"}
    assert "status" not in call["item"]
    assert call["item"]["metadata"]["namespace"] == "shop"
    assert (call["saved"]["status"], call["saved"]["metadata"]["uid"]) == ({"phase": "x"}, "1")
    assert call["restore"]["spec"]["namespaceMapping"] == {"shop": "copy"}
    assert call["restore"]["status"]["startTimestamp"].endswith("Z")
    assert run.object("web")["big"] == 2**63 - 1
    assert run.object("web")["metadata"].keys() == {"name", "namespace", "annotations", "labels"}


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ((), ["claim", "other", "volume", "web", "widget", "widgets.x.io"]),
        (([], [], ["pvc", "persistentvolume", "wg"]), ["claim", "volume", "widget"]),
        (([], ["copy"], ["*"], ["*"]), ["other"]),
        ((["co*"], [], [], ["cm", "*.x.io"]), ["claim"]),
        ((["*"], [], ["configmaps", "unheard-of"], [], ["tier in (web)"]), ["web"]),
    ],
)
def test_a_plugin_sees_only_its_scope(install, previewed, thing, scope, expected):
    plugin = install(scope=scope)
    objects = [
        thing("shop", "Namespace"),
        thing("web", metadata={"labels": {"tier": "web"}}),
        thing("other", metadata={"namespace": "other"}),
        thing("claim", "PersistentVolumeClaim", fields=CLAIM),
        thing("volume", "PersistentVolume"),
        thing("widget", "Widget", "x.io/v1"),
        crd("x.io", status=False),
    ]
    previewed(objects, namespace_mapping="shop:copy")
    assert seen(plugin) == expected


def test_a_providers_actions_run_only_on_that_provider_unless_enabled(install, previewed, thing):
    plugin = install([("ObjectStore", "velero.io/alicloud"), (V1, "velero.io/alibabacloud")])
    claim = thing("data", "PersistentVolumeClaim", fields=CLAIM, patch={"spec": {"volumeMode": "Block"}})

    assert previewed([claim], provider="aws").object("data")["spec"] == CLAIM["spec"]
    assert not plugin.calls("AppliesTo")
    for options in ({"provider": "alibabacloud"}, {"enabled_actions": "velero.io/alibabacloud"}):
        assert previewed([claim], **options).object("data")["spec"]["volumeMode"] == "Block"


def test_the_list_of_actions_shows_hosted_ones(install, plugin_dir):
    install([("VolumeSnapshotter", "vendor.io/disks"), (V2, "x.io/any")], name="a", scope=([], [], ["pvc"]))
    install([("VolumeSnapshotter", "x.org/openstack-cinder"), (V1, "x.io/cloud")], name="b")

    done = command("actions", "--plugin-dir", plugin_dir, "--output", "json")

    listed = {action["name"]: action for action in json.loads(done.stdout)}
    facts = ("origin", "resources", "providers", "runs")
    assert [listed["x.io/any"][key] for key in facts] == ["a", ["persistentvolumeclaims"], [], True]
    assert [listed["x.io/cloud"][key] for key in facts] == ["b", ["?"], ["openstack"], False]


def test_a_preview_runs_no_plugin_unless_asked(install, previewed, thing):
    plugin = install()
    run = previewed([thing("web", operation="never")], preview_plugins=False)
    assert [call["method"] for call in plugin.calls()] == ["start", "Shutdown"]
    assert any("example.io/fake" in remark for remark in run.summary.remarks)
    assert previewed([thing("web", operation="never")]).codes("web") == ["plugin-operation-unchecked"]


def test_each_bad_answer_fails_its_own_item(install, previewed, thing):
    install()
    run = previewed(
        [
            thing("refused", error="no licence, stack trace: goroutine 1"),
            thing("garbled", raw="{"),
            thing("nameless", patch={"metadata": {"name": ""}}),
            thing("echoed", raw=""),
            thing("skipped", skip=True),
            thing("talkative", chatter=100_000),
        ]
    )
    assert {result.name: run.outcome(result.name) for result in run.results} == {
        **dict.fromkeys(["refused", "garbled", "nameless"], "failed: plugin-error"),
        **dict.fromkeys(["echoed", "talkative"], "written"),
        "skipped": "skipped: plugin-skipped",
    }
    assert run.result("refused").message == "the plugin example.io/fake failed in Execute: no licence"


def test_a_plugins_error_shows_no_secret_value(install, previewed, thing):
    install()
    secret = thing("key", "Secret", fields={"data": {"k": "aHVudGVyMg=="}}, error="bad [104 117 110 116]")
    run = previewed([secret, thing("web", error="cannot log in with hunter2")])
    assert "104" not in run.result("key").message
    assert run.result("web").message.endswith("cannot log in with (hidden)")


def test_calls_come_one_at_a_time(install, hosted, thing):
    install([(V1, "x.io/a"), (V2, "x.io/b")])
    run = hosted([thing(f"map-{number}", sleep=0.01) for number in range(12)])
    assert {str(result.outcome) for result in run.results} == {"created"}


def test_what_a_plugin_returns_of_the_servers_fields(install, hosted, thing, cluster, ns):
    install()
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "stale"}
    metadata = {"resourceVersion": "7", "uid": "7", "creationTimestamp": None, "ownerReferences": [owner]}
    status = {"status": {"state": "kept"}}
    objects = [
        thing("owner"),
        thing("owned", patch={"metadata": metadata, "status": {}}),
        crd(f"plain.{ns}.io", status=False),
        crd(f"sub.{ns}.io", status=True),
        thing("plain", "Widget", f"plain.{ns}.io/v1", patch=status),
        thing("sub", "Widget", f"sub.{ns}.io/v1", patch=status),
    ]
    assert {str(result.outcome) for result in hosted(objects).results} == {"created"}
    [link] = cluster.get("configmaps", ns, "owned")["metadata"]["ownerReferences"]
    assert link["uid"] == cluster.get("configmaps", ns, "owner")["metadata"]["uid"]
    assert cluster.get(f"widgets.plain.{ns}.io", ns, "plain")["status"] == {"state": "kept"}
    assert "status" not in cluster.get(f"widgets.sub.{ns}.io", ns, "sub")


@pytest.mark.parametrize(
    ("asks", "value", "comes"),
    [("plugin", "true", True), ("plugin", "yes", False), ("backup", "true", False)],
)
def test_a_plugin_may_take_its_additional_items_past_the_filters(
    install, previewed, thing, asks, value, comes
):
    install()
    marks = {"restore.velero.io/must-include-additional-items": value}
    needs = [["", "secrets", "vault", name] for name in ("key", "barred")]
    asker = thing(
        "asker", needs=needs, patch={"metadata": {"annotations": marks if asks == "plugin" else {}}}
    )
    asker["metadata"]["annotations"] |= marks if asks == "backup" else {}
    secrets = [thing(name, "Secret", metadata={"namespace": "vault"}) for name in ("key", "barred")]
    filters = {"excluded_namespaces": "vault", "excluded_resources": "secrets", "excluded_names": "barred"}
    run = previewed([asker, *secrets], **filters)
    assert (run.outcome("key") == "written", run.result("barred").outcome) == (comes, "excluded")
    assert marks.keys().isdisjoint(run.object("asker")["metadata"]["annotations"])


def test_additional_items_come_first_and_are_awaited(install, hosted, thing, cluster, ns):
    plugin, chosen = install(), {"labels": {"chosen": "yes"}}

    def needs(*names):
        return [["", "configmaps", ns, name] for name in names]

    objects = [
        thing("key", "Secret", metadata=chosen, needs=needs("unlabelled", "absent"), wait=0),
        thing("impatient", metadata=chosen, needs=needs("never"), wait=200),
        thing("leaver", metadata=chosen, needs=needs("dropped"), skip=True),
        thing("hen", metadata=chosen, needs=needs("egg")),
        thing("egg", needs=needs("hen")),
        *map(thing, ("unlabelled", "never", "dropped")),
    ]
    run = hosted(objects, label_selector="chosen=yes")

    def version(resource, name):
        return int(cluster.get(resource, ns, name)["metadata"]["resourceVersion"])

    assert version("configmaps", "unlabelled") < version("secrets", "key")
    assert run.codes("key") == ["need-missing"]
    assert [call["names"] for call in plugin.calls("AreAdditionalItemsReady")][:3] == [["unlabelled"]] * 3
    assert run.outcome("impatient") == "failed: plugin-not-ready"
    assert not cluster.get("configmaps", ns, "impatient")
    assert run.result("dropped").outcome == "excluded"
    assert run.outcome("hen") == run.outcome("egg") == "created"


def test_an_operation_holds_its_item_until_it_ends(install, hosted, thing):
    plugin = install()
    run = hosted(
        [
            thing("good", operation="fine"),
            thing("bad", operation="fail"),
            thing("skipped", operation="fail", skip=True),
            thing("refused", operation="undone", patch={"data": {"bad key": ""}}),
        ]
    )
    assert run.outcome("good") == "created"
    assert run.outcome("bad") == run.outcome("skipped") == "failed: plugin-operation-failed"
    assert run.result("bad").message.endswith("the disk is full")
    assert run.result("refused").outcome == "failed"
    assert [call["operation"] for call in plugin.calls("Cancel")] == ["undone"]
    assert [run.result(name).operations[0][1:] for name in ("good", "bad")] == [
        ("fine", True),
        ("fail", False),
    ]


def test_an_operation_that_takes_too_long_is_cancelled(install, hosted, thing):
    plugin = install()
    run = hosted([thing("endless", operation="never")], item_operation_timeout="300ms")
    assert run.outcome("endless") == "failed: plugin-operation-unfinished"
    assert run.result("endless").message.endswith("did not end in 0.3 s: 3 of 10 blocks")
    assert [call["operation"] for call in plugin.calls("Cancel")] == ["never"]


def test_an_interruption_cancels_operations(install, hosted, thing):
    plugin, cancel = install(), Event()
    options = {"cancel": cancel, "on_result": lambda result: result.name == "quick" and cancel.set()}
    run = hosted([thing("endless", "Secret", operation="never"), thing("quick")], options)
    assert run.outcome("endless") == "failed: interrupted"
    assert [call["operation"] for call in plugin.calls("Cancel")] == ["never"]


@pytest.mark.parametrize(
    ("scope", "complaint"),
    [("no credentials", "AppliesTo: no credentials"), (([], [], [], [], ["a >"]), "not a label selector")],
)
def test_an_action_without_a_usable_scope_refuses_the_restore(install, previewed, thing, scope, complaint):
    install(scope=scope)
    with pytest.raises(restow.RestowError, match=rf"{complaint}\n.*--disable-actions example.io/fake"):
        previewed([thing("web")])
