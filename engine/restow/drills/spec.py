"""Turns the options of a restore into those of its drill."""

from collections.abc import Iterator

from restow import kinds
from restow.backup.archive import Backup
from restow.drills.leases import scratch_namespace
from restow.kinds.catalog import Catalog
from restow.model.codes import refuse_bad_requests
from restow.model.errors import RestowError
from restow.model.hooks import PodHooks
from restow.model.result import Notice
from restow.model.spec import OPT_INS, RestoreSpec
from restow.run.plan import make_plan
from restow.util.globs import matches_any

# An options file may be that of the real restore. A drill leaves these at their defaults.
_NOT_FOR_A_DRILL = (
    "existing_resource_policy",
    "existing_resource_policies",
    "include_cluster_resources",
    "paused",
    "preserve_cluster_ips",
    "preserve_node_ports",
    "restore_volumes",
)
# With these allowed, a clone would share something with its original.
_SHARING = (
    "clone-changed",
    "clone-unsafe",
    "host-in-use",
    "outside-unsafe",
    "rights-withheld",
    "storage-shared",
)
_GUARDS = (
    "drill-*",
    "clone-*",
    "harmless-clone",
    "address-in-use",
    "claim",
    "volume-data",
    "map-namespaces",
    "rewrite-service-names",
)
_SYSTEM = ("kube-system", "kube-public", "kube-node-lease")


def drill_spec(
    given: RestoreSpec, name: str, backup: Backup, catalog: Catalog
) -> tuple[RestoreSpec, list[Notice]]:
    """Returns the spec that restores the selection into scratch namespaces, and notes on what it ignores."""
    if guard := next((each for each in given.disabled_actions if matches_any(_GUARDS, each)), None):
        raise RestowError(f"a drill cannot do without the action {guard}")
    plan = make_plan(backup, given, catalog, stand_ins=False)
    refuse_bad_requests(plan.warnings, given.allow)
    unnamed = {*_SYSTEM, given.velero_namespace} - {*given.included_namespaces}
    used = {ref.namespace for ref in plan.selected if kinds.current(ref.resource) not in kinds.NEVER_RESTORED}
    if not (namespaces := sorted(used - unnamed - {""})):
        raise RestowError(
            "the filters select nothing in an application's namespace, so there is nothing to drill"
        )
    mapping = {each: scratch_namespace(name, each) for each in namespaces}
    refused = [word for word in given.allow if word in (*OPT_INS, *_SHARING, "not-ready")]
    changes = {
        field: RestoreSpec.model_fields[field].get_default(call_default_factory=True)
        for field in _NOT_FOR_A_DRILL
    }
    ignored = [
        *given.model_dump(include={*changes}, exclude_defaults=True, by_alias=True),
        *(f"--allow {each}" for each in refused),
    ]
    changes |= {
        "name": name,
        "uid": "",
        "wait": True,
        "included_namespaces": (*namespaces,),
        "excluded_namespaces": (),
        "namespace_mapping": mapping,
        "rewrite_service_names": True,
        "allow": tuple(word for word in given.allow if word not in refused),
        "hooks": given.hooks.model_copy(update={"resources": (*_hooks(given, mapping),)}),
    }
    notes = [Notice("option-ignored", f"a drill goes without {', '.join(ignored)}")] if ignored else []
    return given.model_copy(update=changes), notes


def _hooks(given: RestoreSpec, mapping: dict[str, str]) -> Iterator[PodHooks]:
    """Yields the hooks for the scratch namespaces. They name those of the real restore's target."""
    for group in given.hooks.resources:
        meant = [new for old, new in mapping.items() if group.covers(given.target_namespace(old))]
        yield (
            group.model_copy(update={"included_namespaces": (*meant,), "excluded_namespaces": ()})
            if meant
            else group
        )
