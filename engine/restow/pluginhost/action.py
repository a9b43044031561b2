"""A plugin's RestoreItemAction, v1 or v2, as an action."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TypeVar

from google.protobuf.message import Message

from restow.kinds.catalog import BUILT_IN, Catalog
from restow.model.objects import Obj, dumps, qualified, timestamp
from restow.pluginhost.binary import Binary
from restow.pluginhost.replies import Censor, object_from, take_server_fields
from restow.pluginhost.scope import Scope
from restow.sdk import Action, Context, Item, ItemError, NotYet, Ref, RestowError, Task
from restow.velero.pb import action_pb2 as v1
from restow.velero.pb import action_v2_pb2 as v2
from restow.velero.pb.shared_pb2 import Empty
from restow.velero.restore import restore_object

SERVICES = {"RestoreItemAction": "generated.RestoreItemAction", "RestoreItemActionV2": "v2.RestoreItemAction"}

R = TypeVar("R", bound=Message)


@dataclass
class Setting:
    """What the hosted actions of one restore share."""

    context: Context
    catalog: Catalog
    censor: Censor

    @cached_property
    def restore(self) -> bytes:
        restore = restore_object(self.context.spec, self.context.backup_name)
        # Plugins time their operations from this, and do not check that it is there.
        restore["status"].setdefault("startTimestamp", timestamp(datetime.now(UTC)))
        return dumps(restore)


class HostedAction(Action):
    """A RestoreItemAction of a Velero plugin."""

    effects = True
    resources: tuple[str, ...] = ("?",)  # Until the plugin has been asked.

    def __init__(self, binary: Binary, kind: str, name: str, setting: Setting) -> None:
        self.name = name
        self._binary, self._service, self._setting = binary, SERVICES[kind], setting
        self._fault = ""

    def idle(self, context: Context) -> str | None:
        """Asking for the scope runs the plugin's constructor, so it waits until the action is to run."""
        try:
            reply = self._call("AppliesTo", v1.AppliesToRequest(plugin=self.name), v1.AppliesToResponse)
            scope = self._scope = Scope(reply.selector, self._setting.catalog, context)
            self.resources, self.namespaces, self.selector = scope.resources, scope.namespaces, scope.labels
        except ItemError as error:  # The list of actions can do without, but a restore cannot.
            self._fault = str(error)
        except ValueError as error:
            self._fault = f"the plugin {self.name} gave a scope that cannot be used: {error}"
        return None

    def prepare(self, context: Context) -> None:
        if self._fault:
            raise RestowError(f"{self._fault}\nTo go without it: --disable-actions {self.name}")

    def apply(self, item: Item, context: Context) -> None:
        if not self._scope.admits(item):
            return
        request = v1.ExecuteRequest(
            plugin=self.name,
            item=dumps(_as_velero_gives_it(item)),
            item_from_backup=dumps(item.original()),
            restore=self._setting.restore,
        )
        with self._setting.censor.watching(item):
            reply = self._call("Execute", request, v1.ExecuteResponse)
        if reply.operation_id:
            self._track(reply.operation_id, item, context)
        if reply.skip_restore:
            item.skip("plugin-skipped", f"the plugin {self.name} left it out")
        if reply.item and reply.item != b"null":
            self._adopt(object_from(reply.item, self.name), item)
        item.needs += map(_ref_of, reply.additional_items)
        if reply.wait_for_additional_items and not context.preview:
            patience = reply.additional_items_ready_timeout.ToTimedelta().total_seconds() or None
            item.conditions.append(partial(self._check_ready, item, reply.additional_items, patience))

    def _adopt(self, obj: Obj, item: Item) -> None:
        """Owners go the way of the backup's, to be linked under their UIDs in the target."""
        taken, held = take_server_fields(obj), item.held["metadata"]
        held.pop("managedFields", None)
        held |= {key: taken[key] for key in ("managedFields", "ownerReferences") if key in taken}
        # As after Velero's create, a status counts only where it is a field like any other.
        api = self._setting.catalog.served(obj["apiVersion"], obj["kind"])
        if not (api and obj.get("status")) or api.has_status or item.resource in BUILT_IN:
            obj.pop("status", None)
        item.body.clear()
        item.body.update(obj)

    def _check_ready(
        self, item: Item, needs: Sequence[v1.ResourceIdentifier], patience: float | None
    ) -> None:
        there = [need for need in needs if _is_there(_ref_of(need), self._setting.context)]
        request = v2.ReadinessRequest(plugin=self.name, restore=self._setting.restore, additional_items=there)
        with self._setting.censor.watching(item):
            reply = self._call("AreAdditionalItemsReady", request, v2.ReadinessResponse)
        if not reply.ready:
            names = ", ".join(str(_ref_of(need)) for need in there) or "what it needs"
            message = f"the plugin {self.name} did not find {names} ready in time"
            raise NotYet("plugin-not-ready", message, patience=patience)

    def _track(self, operation: str, item: Item, context: Context) -> None:
        if context.preview:
            item.warn("plugin-operation-unchecked", f"a preview does not follow the operation of {self.name}")
        else:
            item.operations[self.name, operation] = False
        request = v2.OperationRequest(plugin=self.name, operation_id=operation, restore=self._setting.restore)
        item.tasks.append(
            Task(partial(self._poll, item, request), cancel=partial(self._cancel, item, request))
        )

    def _poll(self, item: Item, request: v2.OperationRequest) -> None:
        censor, subject = self._setting.censor, f"the operation of the plugin {self.name}"
        with censor.watching(item):
            progress = self._call("Progress", request, v2.ProgressResponse).progress
        if progress.completed and progress.error:
            raise ItemError(
                "plugin-operation-failed", censor.cleared(f"{subject} failed", progress.error, item)
            )
        if not progress.completed:
            limit = self._setting.context.spec.item_operation_timeout
            message = censor.cleared(f"{subject} did not end in {limit:g} s", _state_of(progress), item)
            raise NotYet("plugin-operation-unfinished", message, patience=limit)
        item.operations[self.name, request.operation_id] = True

    def _cancel(self, item: Item, request: v2.OperationRequest) -> None:
        with self._setting.censor.watching(item):
            self._call("Cancel", request, Empty)

    def _call(self, method: str, request: Message, response: type[R]) -> R:
        return self._binary.call(f"{self._service}/{method}", request, response)


def _as_velero_gives_it(item: Item) -> Obj:
    managers = item.held["metadata"].get("managedFields")
    return item.body | {"metadata": item.metadata | {"managedFields": managers}} if managers else item.body


def _ref_of(need: v1.ResourceIdentifier) -> Ref:
    return Ref(qualified(need.resource, need.group), need.namespace, need.name)


def _is_there(ref: Ref, context: Context) -> bool:
    in_target = ref._replace(namespace=context.spec.target_namespace(ref.namespace))
    return context.restores(ref) or bool(context.live(in_target))


def _state_of(progress: v2.OperationProgress) -> str:
    amount = f"{progress.done} of {progress.total} {progress.units}".strip() if progress.total else ""
    return ", ".join(filter(None, (amount, progress.description, progress.error)))
