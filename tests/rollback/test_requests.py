"""Counts the requests of a rollback."""

from collections import Counter

import pytest

from restow import kinds
from support import objects as o
from support.clusters import eventually
from support.rollbacks import roll_back
from support.runs import noted_requests


@pytest.fixture
def namespaces(restored, ns):
    """More of them than are listed one by one, each with enough objects to be worth a list."""
    names = [f"{ns}-{number}" for number in range(6)]
    settings = [o.config_map(f"settings-{number}", namespace=name) for name in names for number in range(4)]
    restored([*map(o.namespace, names), *settings], name="drill")
    return names


def test_a_dry_run_takes_one_request_for_an_object_and_lists_no_namespace_by_itself(cluster, namespaces):
    with noted_requests() as sent:
        run = roll_back(cluster, dry_run=True)
    assert Counter(result.outcome for result in run.results) == {"deleted": 30}
    inside = [(method, path) for method, path in sent if f"/namespaces/{namespaces[0]}/" in path]
    assert Counter(method for method, path in inside if "/configmaps" in path) == {"GET": 1, "DELETE": 4}
    assert not [path for _, path in inside if path.endswith("/services")]


def test_a_shared_list_blames_only_the_namespace_that_holds_a_stranger(cluster, namespaces):
    cluster.create(o.secret(), namespaces[2])
    failed = [each for each in roll_back(cluster, dry_run=True).results if each.outcome == "failed"]
    assert [(each.name, each.reason) for each in failed] == [(namespaces[2], "needs-opt-in")]


def test_each_namespace_is_still_listed_right_before_it_is_deleted(cluster, namespaces):
    def meanwhile(result):
        if result.ref[1:] == (namespaces[2], "settings-0"):
            cluster.create(o.secret(), namespaces[2])

    assert roll_back(cluster, on_result=meanwhile).outcome(namespaces[2]) == "failed: needs-opt-in"
    assert "deletionTimestamp" not in cluster.get("namespaces", "", namespaces[2])["metadata"]


@pytest.fixture
def unconvertible(cluster, restored, ns):
    """An object in `ns` whose conversion webhook is down, so that no list across the cluster succeeds."""
    crd = o.crd(f"{ns}.example")
    restored([crd, o.obj(f"{ns}.example/v1", "Widget", "one")], name="other")
    name, (stored,) = crd["metadata"]["name"], crd["spec"]["versions"]
    client = {"service": {"namespace": ns, "name": "gone"}}
    conversion = {
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
    }
    versions = [stored, stored | {"name": "v2", "storage": False}]
    cluster.patch(kinds.CRDS, "", name, {"spec": {"versions": versions, "conversion": conversion}})
    eventually(lambda: cluster.call("GET", f"/apis/{ns}.example/v2/widgets")[0] == 500)
    yield
    cluster.patch(kinds.CRDS, "", name, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    cluster.call("DELETE", cluster.path(kinds.CRDS, "", name))


def test_an_unreadable_object_in_another_namespace_holds_up_nothing(cluster, namespaces, unconvertible):
    assert Counter(result.outcome for result in roll_back(cluster, dry_run=True).results) == {"deleted": 30}
