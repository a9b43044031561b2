"""The second half of a cut-over."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from threading import Event
from time import monotonic
from typing import Protocol, runtime_checkable

from restow.backup.archive import Backup
from restow.kinds import NAMESPACES
from restow.kube.client import Client
from restow.kube.errors import reading_the_cluster, unless_closed
from restow.kube.reader import Reader
from restow.model.errors import RestowError, suggestion
from restow.model.hooks import HOOKS_ACTION
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode, Plan, Stage
from restow.model.result import Notice, Outcome, Preview, Result, Summary
from restow.model.spec import Connection, RestoreSpec
from restow.run.context import RunContext
from restow.run.facts import target_facts
from restow.run.registry import RegisteredAction, installed_actions
from restow.run.runner import PreparedRun, RunOptions
from restow.sdk import Action, Context, Item, Role
from restow.targets.cluster.resume import Paused, StartedTarget
from restow.targets.cluster.sharing.writer import SharedJournal, is_switched_on
from restow.targets.cluster.target import destination_of_client
from restow.util.documents import validate


def resume(
    name: str = "",
    *,
    namespaces: Sequence[str] = (),
    allow: Sequence[str] = (),
    resource_timeout: float | str | None = None,
    connection: Connection | None = None,
    confirm: Callable[[Preview], bool] | None = None,
) -> Summary:
    """Starts what the paused restore of that name held back, or what any did, and runs the hooks it left."""
    given = {"allow": allow} | ({} if resource_timeout is None else {"resourceTimeout": resource_timeout})
    spec = validate(RestoreSpec, given, "")
    with closing(Client(connection or Connection())) as client, ExitStack() as locks:
        paused = Paused(client, name, tuple(namespaces))
        if is_switched_on():
            for restore, places in sorted(paused.restores.items()):
                locks.enter_context(closing(SharedJournal(paused.reader, Event()))).hold(restore, places)
        if is_switched_on() and paused.hooked:
            paused = Paused(client, name, tuple(namespaces))  # Whoever had a lock may have run the hooks.
        homes = [ref.namespace for ref in paused.refs]
        _check_namespaces(client, sorted({*namespaces} - {*homes}))
        others = ", ".join(paused.other_restores)
        if name and not homes:
            hint = f", but something of {others} is" if others else ""
            raise RestowError(f"nothing of a restore called {name!r} is paused in {client.context}{hint}")
        facts = target_facts(destination_of_client(client, paused.version), Mode.RESTORE)
        preview = Preview(name, "", facts, len(homes), 0, len({*homes} - {""}))
        if homes and confirm and not confirm(preview):
            raise RestowError("not confirmed; nothing was started")
        started = monotonic()
        # Each run of a command without --name is a restore of its own.
        left = [f"what these restores created is still paused: {others}"] if others else []
        left += [f"some objects may still be paused, as {unknown}" for unknown in paused.unseen]
        warnings = [Notice("still-paused", message) for message in left]
        results = {result.ref: result for result in paused.resume()}
        stuck = {ref for ref, result in results.items() if result.outcome == Outcome.FAILED}
        if hooked := {ref: obj for ref, obj in paused.hooked.items() if ref not in stuck}:
            results |= {result.ref: result for result in _run_hooks(hooked, spec, client)}
        seconds = monotonic() - started
        return Summary(preview, [*results.values()], warnings, seconds=seconds, allowed=spec.allow)


@runtime_checkable
class _RunsHooks(Protocol):
    def resume(self, workload: Item, context: Context) -> None: ...


class _ResumeHooks(Action):
    """The one action of the run in which hooks are resumed."""

    name = HOOKS_ACTION

    def prepare(self, context: Context) -> None:
        # Someone else's action may have this role too.
        self._hooks = next(each for each in installed_actions(Role.HOOKS) if isinstance(each, _RunsHooks))

    def apply(self, item: Item, context: Context) -> None:
        self._hooks.resume(item, context)


def _run_hooks(workloads: dict[Ref, Obj], spec: RestoreSpec, client: Client) -> list[Result]:
    with closing(Backup.from_objects("", "", workloads)) as live:
        plan = Plan([Stage([*workloads])], {*workloads})
        context = RunContext(spec, live, plan, StartedTarget(client, Mode.RESTORE))
        actions = [RegisteredAction(_ResumeHooks(), "restow", None, "")]
        return PreparedRun(context, actions, RunOptions(), {}).run().results


def _check_namespaces(client: Client, names: list[str]) -> None:
    """With a typo, nothing would start, and the run would pass for a success."""
    if names:
        with reading_the_cluster(), unless_closed():
            live = {obj["metadata"]["name"] for obj in Reader(client).objects_of(NAMESPACES, "")}
            if absent := next((name for name in names if name not in live), None):
                raise RestowError(f"{client.context} has no namespace {absent!r}{suggestion(absent, live)}")
