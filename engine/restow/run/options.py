"""Settles a run's options, once, from the caller, the backup and the target, in that order of precedence."""

from collections.abc import Iterator

from restow.backup.archive import Backup
from restow.kinds import VOLUMES
from restow.kinds.paths import find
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
from restow.velero.flags import flag_of
from restow.velero.options import LABEL, from_config_maps, named_config_maps, plugins_of, with_rules_of
from restow.velero.restore import default_restore_name

CLOUD_SAMPLE = 50  # So many nodes, drivers or classes are enough to tell the cloud.
_NEED_A_CLUSTER = {"existing_resource_policy", "existing_resource_policies", "wait"}
_DEFAULT_RULES_FLAG = "default-resource-modifier-configmap"


def resolve_options(given: RestoreSpec, backup: Backup, target: Target) -> ResolvedOptions:
    """Merges the options. `given` has the flags over the files, as the command line merges them."""
    carried, refused = _options_of_backup(given, backup)
    config_maps = _config_maps(given.velero_namespace, target)
    sources = {
        Origin.CALLER: _with_named_config_maps(given, target),
        Origin.BACKUP: carried,
        Origin.CLUSTER: _options_of_cluster(config_maps or [], given.velero_namespace, backup.applied),
    }
    spec = sources[Origin.CALLER].over(carried).over(sources[Origin.CLUSTER])
    warnings = [Notice("option-ignored", why) for why in (*refused, *_idle_options(spec, target.mode))]
    if default_rules := _default_rules_name(spec, backup, target):
        ref = Ref("configmaps", spec.velero_namespace, default_rules)
        if found := target.live(ref):
            spec = with_rules_of(found, spec, f"Velero's default rules, {ref}")
        else:  # Velero goes on too.
            warnings.append(Notice("config-missing", f"Velero's default rules, {ref}, do not exist"))
            default_rules = ""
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
        tuple(warnings),
        default_rules,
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


def _with_named_config_maps(spec: RestoreSpec, target: Target) -> RestoreSpec:
    for option, name, read in named_config_maps(spec):
        ref = Ref("configmaps", spec.velero_namespace, name)
        if not (found := target.live(ref)):
            raise RestowError(f"{option}: {ref} is not in the file or the target. Put it in either")
        spec = read(found, spec, str(ref))
    return spec


def _default_rules_name(spec: RestoreSpec, backup: Backup, target: Target) -> str | None:
    """Names the ConfigMap that the target's Velero applies to a restore without rules. None if unknown."""
    is_declined = spec.rules or spec.skip_default_resource_modifier or backup.undo_of
    if is_declined or not (spec.velero_namespace and target.mode.online):
        return ""
    if (servers := target.live_list("deployments.apps", spec.velero_namespace, "", 0)) is None:
        return None
    containers = find(servers, "*/spec/template/spec/containers/*")
    return next(filter(None, (flag_of(each, _DEFAULT_RULES_FLAG) for each in containers)), "")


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
