"""Puts a backup, a spec and a target together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path

from restow.api.options import resolve_options
from restow.backup.archive import Backup
from restow.kube import providers
from restow.kube.errors import ApiError
from restow.model.errors import RestowError, suggestion
from restow.model.plan import Mode, Plan
from restow.model.result import Summary
from restow.model.spec import Connection, RestoreSpec
from restow.plan import make_plan
from restow.report.summary import target_facts
from restow.run.context import RunContext
from restow.run.registry import Off, RegisteredAction, registered_actions
from restow.run.runner import RunOptions, run
from restow.run.target import Target

PathName = str | PathLike[str]


def execute(
    backup: Backup,
    spec: RestoreSpec | None,
    target: Target,
    how: RunOptions,
    connection: Connection | None = None,
) -> Summary:
    """`connection` is the one that plugins may use."""
    with reading_the_cluster():
        options = resolve_options(spec or RestoreSpec(), backup, target)
        stand_ins = target.mode is not Mode.TARBALL
        plan = make_plan(
            backup,
            options.spec,
            target.catalog,
            stand_ins=stand_ins,
            is_live=lambda ref: bool(target.live(ref)),
        )
    context = RunContext(
        options.spec, backup, plan, target, [*options.warnings], resuming=how.done is not None
    )
    with _actions_for(context, options.provider, how, connection) as actions:
        _tell_of_actions_left_off(context, options.provider, actions)
        return run(context, actions, how, target_facts(target.destination, target.mode, options))


def listed_actions(spec: RestoreSpec | None, target: Target, how: RunOptions) -> list[RegisteredAction]:
    with reading_the_cluster(), closing(Backup("", "")) as no_backup:
        options = resolve_options(spec or RestoreSpec(), no_backup, target)
        context = RunContext(options.spec, no_backup, Plan(), target)
        context.preview = False  # The list is of what a restore would run.
        with _actions_for(context, options.provider, how) as actions:
            return actions


@contextmanager
def _actions_for(
    context: RunContext, provider: str, how: RunOptions, connection: Connection | None = None
) -> Iterator[list[RegisteredAction]]:
    """Plugins are processes, which last as long as this."""
    with ExitStack() as stack:
        extra = [(action, type(action).__module__) for action in how.actions]
        if how.plugin_dir:
            from restow.pluginhost import load_plugins

            folder, catalog = Path(how.plugin_dir), context.target.catalog
            plugins = stack.enter_context(load_plugins(folder, context, catalog, connection, how.cancel))
            extra, context.snapshotters = [*extra, *plugins.actions], plugins.snapshotters
        with reading_the_cluster():
            actions = registered_actions(context, provider, extra)
        yield actions


@contextmanager
def reading_the_cluster() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise RestowError(f"cannot read the cluster: {error}") from error


def _tell_of_actions_left_off(context: RunContext, provider: str, actions: list[RegisteredAction]) -> None:
    def left_off(cause: Off) -> str:
        return ", ".join(each.action.name for each in actions if each.off is cause)

    if names := left_off(Off.SIDE_EFFECTS):
        context.remark(f"These may have side effects, so the preview left them out: {names}")
    if not provider and (names := left_off(Off.OTHER_PROVIDER)):
        context.remark(f"The provider is unknown (see --provider), so these actions stayed off: {names}")
    known = {*providers.KNOWN, *(name for each in actions for name in each.action.providers)}
    if provider and provider not in known:
        context.warn(
            "provider-unknown", f"no action is for the provider {provider!r}{suggestion(provider, known)}"
        )
