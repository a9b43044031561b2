"""Puts a backup, a spec and a target together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path

from restow.backup.archive import Backup
from restow.kube import providers
from restow.kube.errors import ApiError
from restow.model import plugin_config
from restow.model.connection import Connection
from restow.model.documents import validate
from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj, Ref
from restow.model.plan import Plan
from restow.model.result import Notice, Summary
from restow.model.spec import RestoreSpec
from restow.model.spec_files import with_rules_of
from restow.plan import make_plan
from restow.run.context import RunContext
from restow.run.roster import SIDE_EFFECTS, Listed, roster
from restow.run.runner import Watch, run
from restow.sdk import Action
from restow.sdk.labels import default_restore_name
from restow.sdk.target import Target

PathName = str | PathLike[str]

_NEED_A_CLUSTER = {"existing_resource_policy", "existing_resource_policies", "allow", "wait"}
# The actions that a backup may switch off. None of them is a guard, or carries out what an option asks for.
_ONLY_FIT_OBJECTS = (
    "autoscaler",
    "convert-api",
    "convert-crd",
    "job",
    "keep-ruled",
    "minimum-disk-size",
    "pod",
    "service",
    "service-account",
    "token-secret",
    "webhook",
)


def execute(
    backup: Backup,
    spec: RestoreSpec | None,
    target: Target,
    watch: Watch,
    connection: Connection | None = None,
) -> Summary:
    """`connection` is the one that plugins may use."""
    with _reading_the_cluster():
        spec = _with_carried_options(spec or RestoreSpec(), backup, target)
        spec = _with_target_settings(spec, target, backup.applied)
        provider = _provider(spec, target)
    if target.online and not spec.name:
        spec = spec.model_copy(update={"name": default_restore_name(backup.name)})
    plan = make_plan(backup, spec, target.catalog, stand_ins=not target.keeps_backup)
    context = RunContext(spec, backup, plan, target)
    idle = spec.model_dump(include=_NEED_A_CLUSTER, exclude_defaults=True, by_alias=True)
    if idle and not target.online:
        context.warn("option-ignored", f"{', '.join(idle)} needs a cluster: give it to the restore itself")
    if spec.hooks.resources and target.keeps_backup:
        context.warn("option-ignored", "hooks do not travel in a tarball: give them to the restore itself")
    with _actions_for(context, provider, watch, connection) as actions:
        _tell_of_actions_left_off(context, provider, actions)
        return run(context, actions, watch)


def listed_actions(spec: RestoreSpec | None, target: Target, plugin_dir: PathName | None) -> list[Listed]:
    with _reading_the_cluster(), closing(Backup("", "")) as no_backup:
        spec = _with_target_settings(spec or RestoreSpec(), target, {})
        context = RunContext(spec, no_backup, Plan([], set(), [], {}, set()), target)
        context.preview = False  # The list is of what a restore would run.
        with _actions_for(context, _provider(spec, target), Watch(plugin_dir=plugin_dir)) as actions:
            return actions


@contextmanager
def _actions_for(
    context: RunContext, provider: str, watch: Watch, connection: Connection | None = None
) -> Iterator[list[Listed]]:
    """Plugins are processes, which last as long as this."""
    with ExitStack() as stack:
        hosted: list[tuple[Action, str]] = []
        if watch.plugin_dir:
            from restow.host import load_plugins

            folder, catalog = Path(watch.plugin_dir), context.target.catalog
            plugins = stack.enter_context(load_plugins(folder, context, catalog, connection, watch.cancel))
            hosted, context.snapshotters = plugins.actions, plugins.snapshotters
        with _reading_the_cluster():
            actions = roster(context, provider, context.target.keeps_backup, hosted)
        yield actions


@contextmanager
def _reading_the_cluster() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise RestowError(f"cannot read the cluster: {error}") from error


def _with_carried_options(spec: RestoreSpec, backup: Backup, target: Target) -> RestoreSpec:
    if backup.options:
        target.facts["Options"] = (
            f"{', '.join(sorted(backup.options))}, from the transform that wrote the backup"
        )
    carried = validate(RestoreSpec, backup.options, f"{backup.label}: metadata/restow.json")
    allowed = {*_ONLY_FIT_OBJECTS} - {*spec.enabled_actions}
    allowed |= {"hooks"} if not spec.hooks.resources else set()
    allowed |= {"volume"} if spec.restore_volumes else set()
    if refused := sorted({*carried.disabled_actions} - allowed - {*spec.disabled_actions}):
        message = f"the backup may not switch off {', '.join(refused)}: give --disable-actions to the restore"
        backup.warnings.append(Notice("option-ignored", message))
    disabled = tuple(name for name in carried.disabled_actions if name in allowed)
    return spec.over(carried.model_copy(update={"disabled_actions": disabled}))


def _with_target_settings(spec: RestoreSpec, target: Target, applied: Obj) -> RestoreSpec:
    """Velero's own ConfigMaps. Only its namespace counts, or any tenant could redirect every image."""
    namespace = spec.velero_namespace
    if spec.resource_modifier:
        ref = Ref("configmaps", namespace, spec.resource_modifier.name)
        if not (rules := target.live(ref)):
            raise RestowError(f"resourceModifier: {ref} is not in the file or the target. Put it in either")
        spec = with_rules_of(rules, spec, str(ref))
    found = target.live_list("configmaps", namespace, plugin_config.LABEL, 0) if namespace else None
    if config_maps := list(filter(plugin_config.plugins_of, found or [])):
        names = ", ".join(f"{namespace}/{config_map['metadata']['name']}" for config_map in config_maps)
        target.facts["Mappings"] = f"from the target's ConfigMaps {names}"
        theirs = plugin_config.from_config_maps(config_maps, f"the target's namespace {namespace}")
        unapplied = {
            name: {old: new for old, new in getattr(theirs, name).items() if old not in table}
            for name, table in applied.items()
        }
        spec = spec.over(theirs.model_copy(update=unapplied))
    return spec


def _provider(spec: RestoreSpec, target: Target) -> str:
    def listed(resource: str) -> list[Obj]:
        return target.live_list(resource, "", "", 50) or []

    return providers.canonical(spec.provider) or providers.detect(listed)


def _tell_of_actions_left_off(context: RunContext, provider: str, actions: list[Listed]) -> None:
    if off := [listed.action.name for listed in actions if listed.why_not == SIDE_EFFECTS]:
        context.remark(f"These may have side effects, so the preview left them out: {', '.join(off)}")
    scoped = [listed for listed in actions if listed.action.providers]
    if provider:
        context.target.facts["Provider"] = provider
        known = {*providers.KNOWN, *(name for listed in scoped for name in listed.action.providers)}
        if provider not in known:
            context.warn(
                "provider-unknown", f"no action is for the provider {provider!r}{suggestion(provider, known)}"
            )
    elif off := [listed.action.name for listed in scoped if listed.why_not.startswith("it is for")]:
        context.remark(
            f"The provider is unknown (see --provider), so these actions stayed off: {', '.join(off)}"
        )
