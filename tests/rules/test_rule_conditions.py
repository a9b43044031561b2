"""Which items a rule matches, and what the summary says of that."""

import pytest

from rules.samples import claim, config_map, deployment, ingress, widget

HIT = "mergePatches: [{patchData: 'metadata: {annotations: {hit: x}}'}]"
GROUPS = [
    config_map(),
    deployment(),
    ingress("door", []),
    {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "fast"},
        "provisioner": "p",
    },
]


@pytest.fixture
def hits(ruled):
    """The names that some conditions match, and the warnings of rules, by code."""

    def run(objects, conditions, **options):
        done = ruled(objects, f"- {{conditions: {{{conditions}}}, {HIT}}}", **options)
        names = {o["metadata"]["name"] for o in done.objects if "hit" in o["metadata"].get("annotations", {})}
        return names, {code: message for code, message in done.summary.warnings if code.startswith("rule-")}

    return run


@pytest.mark.parametrize(
    ("pattern", "names", "codes"),
    [
        ("*", {"app"}, []),
        ("*.apps", {"web"}, []),
        ("*.*.k8s.io", {"door", "fast"}, []),
        ("{configmaps,deployments.apps}", {"app", "web"}, []),
        ("**", {"app", "web", "door", "fast"}, []),
        ("*.*", {"app", "web", "door", "fast"}, ["rule-wider-than-velero"]),
        ("namespaces", {"shop"}, ["rule-wider-than-velero"]),
        ("deploy", set(), ["rule-unmatched"]),
    ],
)
def test_group_resource_is_a_glob(hits, pattern, names, codes):
    found, warnings = hits(GROUPS, f"groupResource: '{pattern}'")
    assert (found, list(warnings)) == (names, codes)


def test_the_summary_says_what_a_lone_star_leaves_out(ruled):
    done = ruled(GROUPS, f"- {{conditions: {{groupResource: '*'}}, {HIT}}}")
    assert any(
        "rule 1 matched 1 item ('*' covers the core group only" in line for line in done.summary.remarks
    )


def test_an_unmatched_resource_gets_a_suggestion(hits):
    assert (
        "did you mean 'deployments.apps'?" in hits(GROUPS, "groupResource: deployments")[1]["rule-unmatched"]
    )


def test_claims_match_under_the_group_that_veleros_documentation_gives_them(hits):
    found, warnings = hits([claim("data")], "groupResource: persistentvolumeclaims.storage.k8s.io")
    assert (found, list(warnings)) == ({"data"}, ["rule-wider-than-velero"])


@pytest.mark.parametrize("resource", ["deployments.extensions", "deployments.apps"])
def test_a_converted_item_matches_under_both_its_groups(hits, resource):
    assert hits([{**deployment(), "apiVersion": "extensions/v1beta1"}], f"groupResource: {resource}")[0] == {
        "web"
    }


def test_namespaces_do_not_keep_cluster_scoped_items_out_but_the_summary_warns(hits):
    found, warnings = hits(GROUPS, "groupResource: '**', namespaces: [other]")
    assert found == {"fast"}
    assert "storageclasses.storage.k8s.io/fast" in warnings["rule-cluster-scoped"]


def test_all_conditions_must_hold_and_namespaces_are_the_backups(hits):
    labels = {"db": "true", "v": "1.10"}
    claims = [
        claim("old-pg-0", labels=labels),
        claim("old-pg-1", labels=labels, namespace="other"),
        claim("old-pg-2", labels={**labels, "v": "1.1"}),
        claim("old-pg-3", labels={**labels, "skip": ""}),
        claim("old-pg-4", "fast", labels=labels),
        claim("old-redis", labels=labels),
    ]
    conditions = """groupResource: persistentvolumeclaims, namespaces: ['sh*'], resourceNameRegex: 'pg-\\d',
        labelSelector: {matchLabels: {db: True, v: 1.10},
            matchExpressions: [{key: skip, operator: DoesNotExist}]},
        matches: [{path: /spec/storageClassName, value: slow}]"""
    assert hits(claims, conditions, namespace_mapping={"shop": "dr"})[0] == {"old-pg-0"}


@pytest.mark.parametrize(
    ("path", "value", "holds"),
    [
        ("text", "007", True),
        ("text", "7", False),
        ("one", "'1'", True),
        ("one", "'\"1\"'", False),
        ("one", "true", False),
        ("map", "'{\"on\": true}'", True),
        ("map", "'{\"on\": 1}'", False),
        ("absent", "'null'", True),
        ("absent", "''", False),
        ("absent/below", "'null'", False),
        ("list/-1", "a", True),
        ("list/5", "a", False),
        ("list/*", "a", True),
        ("mixed/*", "a", False),
        ("absent/*", "a", False),
    ],
)
def test_matches_compare_with_what_is_there(hits, path, value, holds):
    obj = widget(text="007", one=1, map={"on": True}, list=["a", "a"], mixed=["a", "b"])
    found, _ = hits([obj], f"groupResource: 'widgets.**', matches: [{{path: /spec/{path}, value: {value}}}]")
    assert bool(found) == holds


def test_conditions_see_the_object_as_it_was_before_the_first_rule(ruled):
    rules = "".join(
        f"- conditions: {{groupResource: configmaps, matches: [{{path: /data/k, value: {old}}}]}}\n"
        f"  patches: [{{operation: replace, path: /data/k, value: {new}}}]\n"
        for old, new in ("ab", "bc")
    )
    done = ruled([config_map("one", {"k": "a"}), config_map("two", {"k": "b"})], rules)
    assert [done.object(name)["data"]["k"] for name in ("one", "two")] == ["b", "c"]
