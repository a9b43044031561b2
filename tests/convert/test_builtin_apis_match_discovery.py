import pytest

from restow.kinds.apis import ALL_APIS, LATEST, SUCCESSORS, TABLE_END, Api, builtin_apis
from restow.model.objects import group_of, qualified


def discover(server):
    """Every listable API, but for the groups of CRDs and aggregated servers."""
    _, services = server.call("GET", "/apis/apiregistration.k8s.io/v1/apiservices")
    built_in = {"apiregistration.k8s.io"} | {
        service["spec"].get("group")
        for service in services["items"]
        if service["metadata"].get("labels", {}).get("kube-aggregator.kubernetes.io/automanaged") == "onstart"
    }
    groups = [group for group in server.call("GET", "/apis")[1]["groups"] if group["name"] in built_in]
    for version in ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]:
        _, listing = server.call("GET", "/api/v1" if version == "v1" else f"/apis/{version}")
        resources = {resource["name"]: resource for resource in listing["resources"]}
        for name, resource in resources.items():
            if "/" not in name and "list" in resource["verbs"]:
                yield Api(
                    qualified(name, group_of(version)),
                    version,
                    resource["kind"],
                    resource["namespaced"],
                    tuple(resource.get("shortNames", ())),
                    f"{name}/status" in resources,
                    "create" in resource["verbs"],
                )


def by_resource(apis):
    return sorted(apis, key=lambda api: api.resource)  # Stable, so the order of versions counts.


@pytest.mark.parametrize(("fixture", "release"), [("cluster", LATEST), ("old_cluster", (1, 21))])
def test_the_table_says_what_a_real_server_says(request, fixture, release):
    assert by_resource(builtin_apis(release)) == by_resource(discover(request.getfixturevalue(fixture)))


def test_a_later_release_is_taken_to_serve_what_the_latest_does():
    assert builtin_apis((1, 99)) == builtin_apis(TABLE_END)


def test_each_kind_has_one_current_resource():
    resources = {api.kind: SUCCESSORS.get(api.resource, api.resource) for api in ALL_APIS}
    assert all(resources[api.kind] == SUCCESSORS.get(api.resource, api.resource) for api in ALL_APIS)
    assert {*SUCCESSORS, *SUCCESSORS.values()} <= {api.resource for api in ALL_APIS}
