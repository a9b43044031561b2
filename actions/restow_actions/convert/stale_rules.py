"""Rules that match a resource only in a group or version that the target lacks.

They are reported and never rewritten: that would grant access, or send a webhook objects that it cannot read.
"""

from restow.model.objects import group_of
from restow.sdk import Obj
from restow.sdk.apis import Api
from restow.sdk.paths import dig, find
from restow_actions.convert.shape import Warn, parts
from restow_actions.convert.versions import APIS_OF_KIND, Serves

_POLICY_RULES = ("spec/matchConstraints", "resourceRules/*")

# For each resource: the parts of it that hold a set of rules, and where the rules are in each.
RULES = {
    "clusterroles.rbac.authorization.k8s.io": ("", "rules/*"),
    "roles.rbac.authorization.k8s.io": ("", "rules/*"),
    "mutatingwebhookconfigurations.admissionregistration.k8s.io": ("webhooks/*", "rules/*"),
    "validatingwebhookconfigurations.admissionregistration.k8s.io": ("webhooks/*", "rules/*"),
    "mutatingadmissionpolicies.admissionregistration.k8s.io": _POLICY_RULES,
    "validatingadmissionpolicies.admissionregistration.k8s.io": _POLICY_RULES,
    "flowschemas.flowcontrol.apiserver.k8s.io": ("spec/rules/*", "resourceRules/*"),
}


def _plural(api: Api) -> str:
    return api.resource.partition(".")[0]


_APIS_OF_PLURAL = {_plural(apis[0]): apis for apis in APIS_OF_KIND.values() if len(apis) > 1}


def warn_of_stale_rules(obj: Obj, resource: str, serves: Serves, warn: Warn) -> None:
    # An aggregated role only copies its rules from roles that get the warning themselves.
    if resource not in RULES or dig(obj, "aggregationRule"):
        return
    holders, path = RULES[resource]
    missed = {api for holder in parts(obj, holders) for api in _missed(parts(holder, path), serves)}
    if missed:
        names = ", ".join(sorted(f"{_plural(api)} ({api.api_version})" for api in missed))
        warn(
            "rule-names-removed-api",
            f"its rules miss {names}, named only in a group or version that the target lacks",
        )


def _missed(rules: list[Obj], serves: Serves) -> list[Api]:
    """The served APIs of the resources that the rules name, but only in versions that are not served."""
    missed = []
    for plural in _APIS_OF_PLURAL.keys() & {plural for rule in rules for plural in _plurals(rule)}:
        apis = _APIS_OF_PLURAL[plural]
        matched = {api for api in apis if any(_matches(rule, api) for rule in rules)}
        served = [api for api in apis if serves(api.api_version, api.kind)]
        if matched and served and matched.isdisjoint(served):
            missed.append(served[0])
    return missed


def _plurals(rule: Obj) -> set[str]:
    return {str(name).partition("/")[0] for name in find(rule, "resources/*")}


def _matches(rule: Obj, api: Api) -> bool:
    named = (
        (group_of(api.api_version), find(rule, "apiGroups/*")),
        (api.api_version.rpartition("/")[2], find(rule, "apiVersions/*") or ["*"]),
        (_plural(api), _plurals(rule)),
    )
    return all(name in names or "*" in names for name, names in named)
