"""Puts a backup, a spec and a target together."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from operator import itemgetter
from os import PathLike
from pathlib import Path
from time import monotonic

from restow import kinds
from restow.backup.archive import Backup
from restow.kinds.catalog import current
from restow.kinds.paths import dig
from restow.kube.errors import reading_the_cluster
from restow.model.errors import suggestion
from restow.model.notes import Notes
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode
from restow.model.result import PROVIDER_UNKNOWN, Provenance, Summary
from restow.model.secrets import HIDDEN
from restow.model.spec import Connection, RestoreSpec
from restow.run.context import RunContext
from restow.run.facts import target_facts
from restow.run.hiding import filtering_logs_and_errors
from restow.run.options import resolve_options
from restow.run.plan import make_plan
from restow.run.registry import Off, RegisteredAction, registered_actions
from restow.run.runner import PreparedRun, RunOptions
from restow.run.target import Target
from restow.util.globs import matches_any
from restow.velero.volume_data import Mover

PathName = str | PathLike[str]


def execute(backup: Backup, spec: RestoreSpec | None, target: Target, options: RunOptions) -> Summary:
    """Prepares a run, and runs it."""
    with prepare(backup, spec, target, options) as prepared:
        return prepared.run()


@contextmanager
def prepare(
    backup: Backup,
    spec: RestoreSpec | None,
    target: Target,
    run_options: RunOptions,
    connection: Connection | None = None,
    mover_for: Callable[[RestoreSpec], Mover | None] = lambda spec: None,
) -> Iterator[PreparedRun]:
    """Plans a run and yields it. Leaving the block stops its plugins, which may use `connection`."""
    started, began = datetime.now(UTC), monotonic()
    backup.fit_to(target.catalog)
    with reading_the_cluster():
        options = resolve_options(spec or RestoreSpec(), backup, target)
        spec, stand_ins = options.spec, target.mode is not Mode.TARBALL
        live = target.live if target.mode.online else None
        plan = make_plan(backup, spec, target.catalog, stand_ins=stand_ins, live=live)
    context = RunContext(spec, backup, plan, target, [*options.warnings], undo_of=backup.undo_of)
    _check_assumed_namespace(context)
    context.resuming, context.mover = run_options.done is not None, mover_for(spec)
    context.drill = run_options.drill
    with (
        filtering_logs_and_errors(context.secrets),
        _actions_for(context, options.provider, run_options, connection) as actions,
    ):
        _report_actions_left_off(context, options.provider, actions)
        facts = target_facts(target.destination, target.mode, options)
        yield PreparedRun(context, actions, run_options, facts, _provenance(context, started), began)


def _check_assumed_namespace(context: RunContext) -> None:
    """Refuses to choose between `default` and the namespace that kubectl would take from the context."""
    theirs = context.target.destination.namespace
    if theirs in ("", "default") or "default" in context.spec.namespace_mapping:
        return
    if count := len(context.backup.without_namespace & context.plan.selected):
        message = f"{count} object(s) name no namespace, and the context's is {theirs}"
        context.warn("namespace-unclear", f"{message}. Give --namespace-mappings default:{theirs}")


def _provenance(context: RunContext, started: datetime) -> Provenance:
    backup, is_lasting = context.backup, context.target.mode in (Mode.RESTORE, Mode.DRY_RUN)
    with reading_the_cluster():
        system = context.peek(Ref(kinds.NAMESPACES, "", "kube-system")) if is_lasting else None
    return Provenance(
        version=version("restow"),
        started=started,
        backup_sha256=backup.sha256,
        backup_taken=backup.taken,
        cluster_uid=dig(system, "metadata", "uid") or "",
        options=_without_secrets(context.spec),
        volume_data_tried=_tries_volume_data(context),
    )


def _without_secrets(spec: RestoreSpec) -> Obj:
    """Rules, hooks, actions' settings and annotations hold text of any kind, so only their names are told."""
    names = {
        "rules": [document.source for document in spec.rules],
        "profiles": [document.source for document in spec.profiles],
        "hooks": [hook.name for hook in spec.hooks.resources],
        "actionSettings": list(spec.action_settings),
        "annotationMapping": {_key_of(old): _key_of(new) for old, new in spec.annotation_mapping.items()},
    }
    options = spec.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude={"rules", "profiles"}
    )
    return {key: value for key, value in (options | names).items() if value or key not in names}


def _key_of(annotation: str) -> str:
    key, equals, _ = annotation.partition("=")
    return f"{key}={HIDDEN}" if equals else key


def _tries_volume_data(context: RunContext) -> bool:
    """Tells whether the run restores volume data. If it may not, a remark says that none was tested."""
    selected, notes = context.plan.selected, context.backup.notes
    has_data = any(Notes(notes[ref]).volume_data for ref in notes if ref in selected)
    if context.spec.restore_volumes and not context.mode.preview:
        return has_data
    why = "this run tests only the objects" if context.mode.preview else "--restore-volumes is false"
    if context.mode.online and (has_data or not selected.isdisjoint(context.saved_refs(kinds.CLAIMS))):
        context.remark(f"No restore of volume data was tried: {why}.")
    return False


def listed_actions(
    spec: RestoreSpec | None, target: Target, run_options: RunOptions
) -> list[RegisteredAction]:
    """Returns the actions as a restore would run them, which has those with side effects too."""
    context = RunContext.without_plan(spec or RestoreSpec(), target)
    with reading_the_cluster():
        options = resolve_options(context.spec, context.backup, target)
        context.spec = options.spec.model_copy(update={"preview_plugins": True})
        with _actions_for(context, options.provider, run_options) as actions:
            return actions


@contextmanager
def _actions_for(
    context: RunContext, provider: str, run_options: RunOptions, connection: Connection | None = None
) -> Iterator[list[RegisteredAction]]:
    """Yields the run's actions, and keeps the plugins' processes running until it is left."""
    with ExitStack() as stack:
        extra = [(action, type(action).__module__) for action in run_options.actions]
        if run_options.plugin_dir:
            from restow.run.pluginhost import load_plugins

            folder, catalog = Path(run_options.plugin_dir), context.target.catalog
            plugins = stack.enter_context(
                load_plugins(folder, context, catalog, connection, run_options.cancel)
            )
            extra, context.snapshotters = [*extra, *plugins.actions], plugins.snapshotters
        with reading_the_cluster():
            actions = registered_actions(context, provider, extra)
        yield actions


def _report_actions_left_off(context: RunContext, provider: str, actions: list[RegisteredAction]) -> None:
    resources = [*map(current, {*map(itemgetter(0), context.plan.selected)})]

    def may_have_an_item(scope: tuple[str, ...]) -> bool:
        """Tells whether a scope covers any resource. A plugin that was not asked for its scope has `?`."""
        return scope in ((), ("?",)) or any(matches_any(scope, resource) for resource in resources)

    def left_off(cause: Off) -> str:
        off = (each.action for each in actions if each.off is cause)
        return ", ".join(action.name for action in off if may_have_an_item(action.resources))

    if names := left_off(Off.SIDE_EFFECTS):
        context.remark(f"These may have side effects, so the preview left them out: {names}")
    if not provider and (names := left_off(Off.OTHER_PROVIDER)):
        context.remark(f"{PROVIDER_UNKNOWN}, so these actions stayed off: {names}")
    known = {*context.profiles.clouds, *(name for each in actions for name in each.action.providers)}
    if provider and provider not in known:
        hint = suggestion(provider, known)
        context.warn("provider-unknown", f"no action is for the provider {provider!r}{hint}")
