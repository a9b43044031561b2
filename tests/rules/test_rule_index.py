"""Rules are looked up, and the lookup misses none that would match."""

import re2
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from restow.run.pipeline import make_item
from restow.sdk import Ref
from restow_actions.rules.files import Conditions
from restow_actions.rules.index import RuleIndex
from restow_actions.rules.ruleset import RuleSet
from support import objects as o

KEYS, VALUES = st.sampled_from(["app", "tier"]), st.sampled_from(["web", "db", ""])
SELECTORS = ["app", "!app", "app!=web", "app in (web,db)", "tier=db,app=web", "tier,app notin (db)", "app="]
CONDITIONS = st.fixed_dictionaries(
    {"groupResource": st.sampled_from(["**", "*", "*.*", "*.apps", "deployments.extensions", "namespaces"])},
    optional={
        "namespaces": st.lists(st.sampled_from(["shop", "sh*", "*", "{shop,dev}", "dev"]), max_size=2),
        "resourceNameRegex": st.sampled_from(["^web$", "b", "(?i)WEB", r"-\d+$", "^$", "^db|1$", r"\bé"]),
        "labelSelector": st.sampled_from(SELECTORS)
        | st.fixed_dictionaries({"matchLabels": st.dictionaries(KEYS, VALUES)}),
    },
).map(Conditions.model_validate)
REFS = st.builds(
    Ref,
    st.sampled_from(["pods", "namespaces", "deployments.apps", "deployments.extensions"]),
    st.sampled_from(["", "shop", "dev", "other"]),
    st.sampled_from(["web", "web-1", "db", "aé"]),
)


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(CONDITIONS, max_size=12), REFS, st.none() | st.dictionaries(KEYS, VALUES | st.just([1])))
def test_each_rule_that_holds_is_found_in_its_order(conditions, ref, labels):
    item = make_item(ref, lambda: {"metadata": {"name": ref.name, "labels": labels}})
    found = RuleIndex(conditions).candidates(ref, item.resource, labels)
    holding = [number for number, each in enumerate(conditions) if each.hold(item)]
    assert [number for number in found if conditions[number].hold(item)] == holding


def test_patterns_that_are_too_large_together_are_tried_one_by_one(monkeypatch):
    def refuse(self):
        raise re2.error("failed to compile Set")

    monkeypatch.setattr(re2.Set, "Compile", refuse)
    index = RuleIndex([Conditions(group_resource="pods", resource_name_regex=name) for name in "ab"])
    assert [*index.candidates(Ref("pods", "shop", "b"), "pods", None)] == [0, 1]


def test_an_object_meets_only_its_own_rules(ruled, monkeypatch):
    tried, applied, hold, apply = [], [], Conditions.hold, RuleSet.apply
    monkeypatch.setattr(Conditions, "hold", lambda self, item: tried.append(item.ref) or hold(self, item))
    monkeypatch.setattr(RuleSet, "apply", lambda self, item: applied.append(item.ref) or apply(self, item))
    ways = "resourceNameRegex: '^c{}$'", "namespaces: [n{}]", "labelSelector: 'tier=web,app=a{}'"
    rules = "".join(
        f"- conditions: {{groupResource: configmaps, {ways[n % 3].format(n)}}}\n"
        "  patches: [{operation: add, path: /metadata/labels/ruled, value: here}]\n"
        for n in range(30)
    )
    objects = [
        o.config_map(f"c{n}", namespace=f"n{n}", labels={"tier": "web", "app": f"a{n}"}) for n in range(40)
    ]
    done = ruled(objects, rules)
    assert sum("ruled" in obj["metadata"].get("labels", ()) for obj in done.objects) == 30
    assert len(tried) == 2 * 30  # Once in batches, and once through the scheduler.
    assert len([ref for ref in applied if ref.resource == "configmaps"]) == 30 + 40  # Batches copy the rest.
