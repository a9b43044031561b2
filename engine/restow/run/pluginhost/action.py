"""Runs a plugin's RestoreItemAction, v1 or v2, as an action."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property, partial

from google.protobuf.message import Message

from restow import kinds
from restow.kinds.apis import ALL_APIS
from restow.kinds.catalog import BUILT_IN, Catalog, current
from restow.model.objects import Obj, dumps, qualified, timestamp
from restow.model.selectors import LabelSelector
from restow.run.pluginhost.binary import Binary, PluginError, R, object_from, take_server_fields
from restow.run.target import Run
from restow.sdk import Action, Context, Item, ItemError, NotYet, Ref, RestowError, Task
from restow.util.globs import compile_glob, matches_any
from restow.velero.pb import action_pb2 as v1
from restow.velero.pb import action_v2_pb2 as v2
from restow.velero.pb.shared_pb2 import Empty
from restow.velero.restore import restore_object

SERVICES = {"RestoreItemAction": "generated.RestoreItemAction", "RestoreItemActionV2": "v2.RestoreItemAction"}
_MUST_INCLUDE = "restore.velero.io/must-include-additional-items"


class PluginRestore:
    """The restore as the actions of plugins see it. They all share one."""

    def __init__(self, context: Run, catalog: Catalog) -> None:
        self.context, self.catalog = context, catalog

    @cached_property
    def json(self) -> bytes:
        restore = restore_object(self.context.spec, self.context.backup_name)
        # Plugins time their operations from this, and do not check that it is present.
        restore["status"].setdefault("startTimestamp", timestamp(datetime.now(UTC)))
        return dumps(restore)

    def redacted(self, summary: str, details: str, item: Item) -> str:
        """Joins a summary and a plugin's text, without Secret values.

        Go may spell a value in any way, as in `[104 105]`, so no text about a Secret is passed on.
        """
        if not details:
            return summary
        if item.resource == kinds.SECRETS:
            return f"{summary} (its words are left out, as they may quote the Secret)"
        return f"{summary}: {self.context.secrets.text(details)[:1000]}"  # A value cut short would be missed.


class HostedAction(Action):
    """A RestoreItemAction of a Velero plugin."""

    effects = True
    resources: tuple[str, ...] = ("?",)  # Until the plugin has been asked.

    def __init__(self, binary: Binary, kind: str, name: str, restore: PluginRestore) -> None:
        self.name = name
        self._binary, self._service, self._restore = binary, SERVICES[kind], restore
        self._scope_error = ""

    def idle(self, context: Context) -> str | None:
        """Asks the plugin for its scope. That runs its constructor, so it is put off until now."""
        try:
            request = v1.AppliesToRequest(plugin=self.name)
            reply = self._binary.call(f"{self._service}/AppliesTo", request, v1.AppliesToResponse)
            scope = self._scope = PluginScope(reply.selector, self._restore.catalog, context)
            self.resources, self.namespaces, self.selector = scope.resources, scope.namespaces, scope.labels
        except ItemError as error:  # The list of actions can do without, but a restore cannot.
            self._scope_error = str(error)
        except ValueError as error:
            self._scope_error = f"the plugin {self.name} gave a scope that cannot be used: {error}"
        return None

    def prepare(self, context: Context) -> None:
        if self._scope_error:
            raise RestowError(f"{self._scope_error}\nTo go without it: --disable-actions {self.name}")

    def apply(self, item: Item, context: Context) -> None:
        if not self._scope.admits(item):
            return
        item.annotations.pop(_MUST_INCLUDE, None)  # Only a plugin may ask for that, and not the backup.
        item._drop_unused_maps()
        request = v1.ExecuteRequest(
            plugin=self.name,
            item=dumps(_with_managed_fields(item)),
            item_from_backup=dumps(item.original()),
            restore=self._restore.json,
        )
        reply = self._call("Execute", request, v1.ExecuteResponse, item)
        if reply.operation_id:
            self._track(reply.operation_id, item, context)
        if reply.skip_restore:
            item.skip("plugin-skipped", f"the plugin {self.name} left it out")
        if reply.item and reply.item != b"null":
            self._adopt(object_from(reply.item, self.name), item)
        item.needs += map(_ref_of, reply.additional_items)
        if item.annotations.pop(_MUST_INCLUDE, None) == "true":
            item._must_include += (*map(_ref_of, reply.additional_items),)
        if reply.wait_for_additional_items and not context.mode.preview:
            timeout = reply.additional_items_ready_timeout.ToTimedelta().total_seconds() or None
            item.conditions.append(partial(self._check_ready, item, reply.additional_items, timeout))

    def _adopt(self, obj: Obj, item: Item) -> None:
        """Takes the plugin's object as the body. Its ownerReferences are held back, to be linked later."""
        taken, held = take_server_fields(obj), item.held["metadata"]
        held.pop("managedFields", None)
        held |= {key: taken[key] for key in ("managedFields", "ownerReferences") if key in taken}
        # As after Velero's create, a status counts only where it is a field like any other.
        api = self._restore.catalog.served(obj["apiVersion"], obj["kind"])
        if not (api and obj.get("status")) or api.has_status or item.resource in BUILT_IN:
            obj.pop("status", None)
        item.body.clear()
        item.body.update(obj)

    def _check_ready(self, item: Item, needs: Sequence[v1.ResourceIdentifier], timeout: float | None) -> None:
        present = [need for need in needs if _exists_or_is_restored(_ref_of(need), self._restore.context)]
        request = v2.ReadinessRequest(plugin=self.name, restore=self._restore.json, additional_items=present)
        reply = self._call("AreAdditionalItemsReady", request, v2.ReadinessResponse, item)
        if not reply.ready:
            names = ", ".join(str(_ref_of(need)) for need in present) or "what it needs"
            message = f"the plugin {self.name} did not find {names} ready in time"
            raise NotYet("plugin-not-ready", message, timeout=timeout)

    def _track(self, operation: str, item: Item, context: Context) -> None:
        if context.mode.preview:
            item.warn("plugin-operation-unchecked", f"a preview does not follow the operation of {self.name}")
        else:
            item.operations[self.name, operation] = False
        request = v2.OperationRequest(plugin=self.name, operation_id=operation, restore=self._restore.json)
        cancel = partial(self._cancel, item, request)
        item.tasks.append(Task(partial(self._poll, item, request), cancel=cancel))

    def _poll(self, item: Item, request: v2.OperationRequest) -> None:
        redacted, subject = self._restore.redacted, f"the operation of the plugin {self.name}"
        progress = self._call("Progress", request, v2.ProgressResponse, item).progress
        if progress.completed and progress.error:
            raise ItemError("plugin-operation-failed", redacted(f"{subject} failed", progress.error, item))
        if not progress.completed:
            limit = self._restore.context.spec.item_operation_timeout
            message = redacted(f"{subject} did not end in {limit:g} s", _state_of(progress), item)
            raise NotYet("plugin-operation-unfinished", message, timeout=limit)
        item.operations[self.name, request.operation_id] = True

    def _cancel(self, item: Item, request: v2.OperationRequest) -> None:
        self._call("Cancel", request, Empty, item)

    def _call(self, method: str, request: Message, response: type[R], item: Item) -> R:
        try:
            return self._binary.call(f"{self._service}/{method}", request, response)
        except PluginError as error:
            raise ItemError(
                error.reason, self._restore.redacted(error.summary, error.details, item)
            ) from None


def _with_managed_fields(item: Item) -> Obj:
    managers = item.held["metadata"].get("managedFields")
    return item.body | {"metadata": item.metadata | {"managedFields": managers}} if managers else item.body


def _ref_of(need: v1.ResourceIdentifier) -> Ref:
    return Ref(qualified(need.resource, need.group), need.namespace, need.name)


def _exists_or_is_restored(ref: Ref, context: Context) -> bool:
    return context.restores(ref) or not context.lacks(context.in_target(ref))


def _state_of(progress: v2.OperationProgress) -> str:
    amount = f"{progress.done} of {progress.total} {progress.units}".strip() if progress.total else ""
    return ", ".join(filter(None, (amount, progress.description, progress.error)))


class PluginScope:
    """The items that a plugin's action applies to, by Velero's rules."""

    def __init__(self, selector: v1.ResourceSelector, catalog: Catalog, context: Context) -> None:
        """Reads a plugin's selector, and raises ValueError if it is malformed."""
        included = () if "*" in selector.included_resources else tuple(selector.included_resources)
        # In Velero, to exclude `*` is to exclude nothing.
        excluded = tuple(name for name in selector.excluded_resources if name != "*")
        self._excluded_namespaces = tuple(name for name in selector.excluded_namespaces if name != "*")
        self.namespaces = () if "*" in selector.included_namespaces else tuple(selector.included_namespaces)
        self.resources = _resolve_resources(included, catalog, context)
        self.labels = selector.labels
        self._includes = context.resource_filter(included or ["*"])
        self._excludes = context.resource_filter(excluded)
        self._target_namespace = context.spec.target_namespace
        for pattern in (*included, *excluded, *self.namespaces, *self._excluded_namespaces):
            compile_glob(pattern)
        try:
            LabelSelector.model_validate(self.labels)
        except ValueError:
            raise ValueError(f"{self.labels!r} is not a label selector") from None

    def admits(self, item: Item) -> bool:
        """Checks what `resources`, `namespaces` and `labels` cannot say. Plugins never get a Namespace."""
        resource, namespace = item.ref.resource, self._target_namespace(item.ref.namespace)
        if resource == kinds.NAMESPACES or self._excludes(resource) or not self._includes(resource):
            return False
        excluded = self._excluded_namespaces
        return not (matches_any(excluded, namespace) if namespace else excluded)


def _resolve_resources(names: tuple[str, ...], catalog: Catalog, context: Context) -> tuple[str, ...]:
    """Returns the resources that a selector's names stand for, which may be short or singular."""
    known = {api.resource for api in (*ALL_APIS, *catalog.resources())}
    known |= {crd.name for crd in context.saved_refs(kinds.CRDS)}
    found: set[str] = set()
    for name in map(str.lower, names):
        resolved = {current(resource) for resource in filter(context.resource_filter([name]), known)}
        found |= resolved if resolved and "*" not in name else {name, *resolved}
        if not resolved and "." not in name:
            found.add(f"{name}.*")
    return tuple(sorted(found))
