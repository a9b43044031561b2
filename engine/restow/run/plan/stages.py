"""The order of a restore."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse

from restow import kinds
from restow.backup.archive import Backup
from restow.kinds.catalog import Catalog, current, full_names
from restow.kinds.profiles import Profiles, profiles_of
from restow.kinds.services import has_chosen_numbers
from restow.model.errors import RestowError
from restow.model.objects import Ref
from restow.model.plan import Stage
from restow.model.spec import RestoreSpec

# Nothing can be restored before these, so no override moves them.
FOUNDATIONS = (kinds.CRDS, kinds.NAMESPACES)

# Velero's order, with what it leaves to the alphabet. What a controller adopts goes before the controller,
# which would otherwise make its own.
FIRST = (
    kinds.STORAGE_CLASSES,
    "volumeattributesclasses.storage.k8s.io",
    "volumesnapshotclasses.snapshot.storage.k8s.io",
    "volumesnapshotcontents.snapshot.storage.k8s.io",
    "volumesnapshots.snapshot.storage.k8s.io",
    "datauploads.velero.io",
    kinds.VOLUMES,
    kinds.CLAIMS,
    "clusterroles.rbac.authorization.k8s.io",
    "roles.rbac.authorization.k8s.io",
    kinds.SERVICE_ACCOUNTS,
    kinds.CLUSTER_ROLE_BINDINGS,
    kinds.ROLE_BINDINGS,
    kinds.SECRETS,
    "configmaps",
    "limitranges",
    kinds.PRIORITY_CLASSES,
    kinds.RUNTIME_CLASSES,
    "resourceclaimtemplates.resource.k8s.io",
    kinds.NETWORK_POLICIES,  # No Pod runs unguarded, not even for a moment.
    kinds.PODS,
    kinds.REPLICA_SETS,
    "controllerrevisions.apps",
    "endpoints",
    kinds.SERVICES,
    kinds.INGRESS_CLASSES,
)
LAST = (kinds.API_SERVICES,)

# Each of these can refuse other writes, perhaps for want of a backend that is not up yet.
GATES = {
    "resourcequotas": 0,
    "mutatingadmissionpolicybindings.admissionregistration.k8s.io": 1,
    "validatingadmissionpolicybindings.admissionregistration.k8s.io": 1,
    **dict.fromkeys(kinds.WEBHOOK_CONFIGURATIONS, 2),
}

# An address or a node port that the server picks at random may be one that another Service has chosen.
AHEAD_OF_THEIR_KIND = {kinds.SERVICES: has_chosen_numbers}

_FOUNDATION, _USER_FIRST, _FIRST, _REST, _LAST, _USER_LAST, _GATE = range(7)
Place = tuple[int, ...]  # One of those bands, a position in it, and steps to either side that end with a 0.


def make_stages(
    groups: dict[str, list[Ref]], spec: RestoreSpec, catalog: Catalog, backup: Backup
) -> list[Stage]:
    """Sorts items into stages. Priorities before a `-` go ahead of FIRST, and the others behind LAST."""
    priorities, profiles = spec.resource_priorities, profiles_of(spec.profiles)
    split = priorities.index("-") if "-" in priorities else len(priorities)
    overrides = [
        (index, catalog.resource_filter([name])) for index, name in enumerate(priorities) if name != "-"
    ]

    def place(resource: str) -> Place:
        for index, matches in overrides if resource not in FOUNDATIONS else ():
            if matches(resource):
                return _USER_FIRST if index < split else _USER_LAST, index, 0
        return _default_place(current(resource), profiles)

    stages: dict[tuple[Place, int], list[Ref]] = defaultdict(list)
    for resource in sorted(groups, key=lambda resource: (current(resource), resource)):
        key, members = place(resource), groups[resource]
        # Priorities put no PVC ahead of its volume, nor a workload ahead of a policy that they do not name.
        users = [kinds.CLAIMS] if resource == kinds.VOLUMES else []
        users += kinds.PAUSABLE if profiles.of(current(resource)).network_policy and key[0] == _FIRST else ()
        key = min([key, *(_beside(place(user), -1) for user in users)])
        stages[key, 0] += (ahead := _ahead_of_their_kind(resource, members, backup))
        stages[key, 1] += filterfalse({*ahead}.__contains__, members) if ahead else members
    return [Stage(stages[key], blocks_writes=key[0][0] == _GATE) for key in sorted(stages) if stages[key]]


def _default_place(resource: str, profiles: Profiles, asking: tuple[str, ...] = ()) -> Place:
    """Returns the place that the tables or a profile give. `asking` are the resources that go by this one."""
    for band, table in ((_FOUNDATION, FOUNDATIONS), (_FIRST, FIRST), (_LAST, LAST)):
        if resource in table:
            return band, table.index(resource), 0
    if resource in GATES:
        return _GATE, GATES[resource], 0
    if resource in asking:
        raise RestowError(f"the profiles order these in a circle: {', '.join(asking)}")
    facts = profiles.of(resource)
    side, _, anchor = (f"after {kinds.NETWORK_POLICIES}" if facts.network_policy else facts.order).partition(
        " "
    )
    if not anchor:
        return max([(_REST, 0, 0), *_after_its_references(resource, profiles, asking)])
    found = _beside(_default_place(anchor, profiles, (*asking, resource)), 1 if side == "after" else -1)
    return max(found, (_FOUNDATION, len(FOUNDATIONS), 0))


def _after_its_references(resource: str, profiles: Profiles, asking: tuple[str, ...]) -> Iterator[Place]:
    """Yields the place behind each resource that a profile says this one names."""
    for named in profiles.of(resource).references:
        with suppress(RestowError):  # Resources may name each other.
            if (found := _default_place(full_names(named)[0], profiles, (*asking, resource)))[0] != _GATE:
                yield _beside(found, 1)


def _beside(place: Place, side: int) -> Place:
    return *place[:-1], side, 0


def _ahead_of_their_kind(resource: str, refs: list[Ref], backup: Backup) -> list[Ref]:
    goes_ahead = AHEAD_OF_THEIR_KIND.get(resource)
    return [ref for ref in refs if goes_ahead(backup.find(ref) or {})] if goes_ahead else []
