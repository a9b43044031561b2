"""Settles a run's options, once, from the caller, the backup and the target, in that order of precedence."""

from collections.abc import Iterator

from restow.backup.archive import Backup
from restow.kinds import VOLUMES
from restow.kinds.profiles import profiles_of
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode, Origin, ResolvedOptions
from restow.model.result import Notice
from restow.model.spec import OPT_INS, RestoreSpec
from restow.run.registry import installed_actions
from restow.run.target import Target
from restow.run.unfinished import unfinished_restore
from restow.sdk import Role
from restow.util.documents import validate
from restow.velero.options import LABEL, from_config_maps, plugins_of, with_rules_of
from restow.velero.restore import default_restore_name

CLOUD_SAMPLE = 50  # So many nodes, drivers or classes are enough to tell the cloud.
_NEED_A_CLUSTER = {"existing_resource_policy", "existing_resource_policies", "wait"}


def resolve_options(given: RestoreSpec, backup: Backup, target: Target) -> ResolvedOptions:
    """Merges the options. `given` has the flags over the files, as the command line merges them."""
    carried, refused = _options_of_backup(given, backup)
    config_maps = _config_maps(given.velero_namespace, target)
    sources = {
        Origin.CALLER: _with_named_rules(given, target),
        Origin.BACKUP: carried,
        Origin.CLUSTER: _options_of_cluster(config_maps or [], given.velero_namespace, backup.applied),
    }
    spec = sources[Origin.CALLER].over(carried).over(sources[Origin.CLUSTER])
    origins = {name: origin for origin in reversed(sources) for name in sources[origin].model_fields_set}
    if target.mode.online and not spec.name:
        if unfinished := unfinished_restore(spec, backup, target):
            origins["name"] = Origin.CLUSTER
        spec = spec.model_copy(update={"name": unfinished or default_restore_name(backup.name)})
    return ResolvedOptions(
        spec,
        profiles_of(spec.profiles).cloud_of_target(
            spec.provider, lambda kind: target.live_list(kind, "", "", CLOUD_SAMPLE)
        ),
        origins,
        None if config_maps is None else tuple(str(each["metadata"]["name"]) for each in config_maps),
        tuple(Notice("option-ignored", why) for why in (*refused, *_idle_options(spec, target.mode))),
    )


def _options_of_backup(given: RestoreSpec, backup: Backup) -> tuple[RestoreSpec, list[str]]:
    """Returns the backup's options, less those that would weaken the caller's, and warnings of these."""
    carried = validate(RestoreSpec, backup.options, f"{backup.label}: metadata/restow.json")
    if enabled := {*carried.enabled_actions} & {*given.disabled_actions}:
        carried = carried.model_copy(update={"enabled_actions": tuple({*carried.enabled_actions} - enabled)})
    allowed = {*_may_be_switched_off(given)} if carried.disabled_actions else set()
    if not (refused := {*carried.disabled_actions} - allowed):
        return carried, []
    kept = carried.model_copy(update={"disabled_actions": tuple({*carried.disabled_actions} - refused)})
    names = ", ".join(sorted(refused - {*given.disabled_actions}))
    message = f"the backup may not switch off {names}: give --disable-actions to the restore"
    return kept, [message] if names else []


def _may_be_switched_off(given: RestoreSpec) -> Iterator[str]:
    """Yields the actions that only fit objects. None is a guard, or carries out what an option asks for."""
    roles = (Role.CONVERT, Role.CLEAN) if given.hooks.resources else (Role.CONVERT, Role.CLEAN, Role.HOOKS)
    for action in installed_actions(*roles):
        leaves_volumes_out = not given.restore_volumes and VOLUMES in action.resources
        if not leaves_volumes_out and action.name not in given.enabled_actions:
            yield action.name


def _with_named_rules(given: RestoreSpec, target: Target) -> RestoreSpec:
    if not given.resource_modifier:
        return given
    ref = Ref("configmaps", given.velero_namespace, given.resource_modifier.name)
    if not (rules := target.live(ref)):
        raise RestowError(f"resourceModifier: {ref} is not in the file or the target. Put it in either")
    return with_rules_of(rules, given, str(ref))


def _config_maps(namespace: str, target: Target) -> list[Obj] | None:
    """Lists Velero's ConfigMaps, or None if it cannot. In another namespace, tenants could swap images."""
    found = target.live_list("configmaps", namespace, LABEL, 0) if namespace and target.mode.online else []
    return found and list(filter(plugins_of, found))


def _options_of_cluster(config_maps: list[Obj], namespace: str, applied: Obj) -> RestoreSpec:
    """Returns the ConfigMaps' options, less the mappings that the backup's transform has applied."""
    theirs = from_config_maps(config_maps, f"the target's namespace {namespace}")
    unapplied = {
        name: {old: new for old, new in getattr(theirs, name).items() if old not in applied.get(name, {})}
        for name in theirs.model_fields_set
    }
    return theirs.model_copy(update=unapplied)


def _idle_options(spec: RestoreSpec, mode: Mode) -> list[str]:
    idle = []
    given = spec.model_dump(include=_NEED_A_CLUSTER, exclude_defaults=True, by_alias=True)
    given |= {"allow": True} if {*spec.allow} & {*OPT_INS} else {}
    if given and not mode.online:
        idle.append(f"{', '.join(given)} needs a cluster: give it to the restore itself")
    if spec.hooks.resources and mode is Mode.TARBALL:
        idle.append("hooks do not travel in a tarball: give them to the restore itself")
    return idle
