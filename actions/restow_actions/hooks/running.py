"""Follows one Pod's hooks to their end. Each has a time limit, and none holds a worker while it runs."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from math import inf
from threading import Thread
from time import monotonic

from restow.model.hooks import ExecHook, InitHook
from restow.model.volume_data import PENDING
from restow.sdk import Context, Item, ItemError, NotYet, Obj, Ref, kinds
from restow.sdk.paths import dig, find
from restow_actions.pods import POD_TRANSFERS, claims_of, status_of
from restow_actions.relatives import in_target

EXEC_TIMEOUT = 30.0


class PodHooks:
    def __init__(self, item: Item, inits: list[InitHook], execs: list[ExecHook], context: Context) -> None:
        self._item, self._context = item, context
        # Nothing waits for an init hook that has no time limit.
        self._inits = {
            each["name"]: hook.timeout for hook in inits if hook.timeout for each in hook.init_containers
        }
        self._execs = dict(enumerate(execs, start=1))  # Those that have not ended, by their place.
        self._running: dict[int, Future[None]] = {}
        self._began = 0.0
        self._free_since = 0.0  # When the Pod no longer waited for data. Time limits count from then.

    def poll(self) -> None:
        item = self._item
        if not item.created:
            item.warn("hook-not-run", "its hooks were not run, as this restore did not create the Pod")
        elif kinds.PAUSED in item.labels:
            if self._execs:
                item.warn("hook-not-run", "the Pod is paused, and resuming it runs no exec hook")
        elif self._inits or self._execs:
            self._advance(item.created)
            if self._inits or self._execs:
                raise NotYet("hooks-running", "its hooks have not ended", patience=inf)

    def _advance(self, created: Obj) -> None:
        namespace, name, uid = (created["metadata"][key] for key in ("namespace", "name", "uid"))
        ref = Ref(kinds.PODS, namespace, name)
        live = self._context.cluster.get(ref)
        pod = live if dig(live, "metadata", "uid") == uid else None
        if not self._began:
            self._began = self._free_since = monotonic()
        elif pod and self._awaits_data(pod):
            self._free_since = monotonic()
        for container, limit in list(self._inits.items()):
            if self._has_initialised(pod, container, limit):
                del self._inits[container]
        busy = set()  # A container's hooks run in order.
        for place, hook in list(self._execs.items()):
            container = hook.container or created["spec"]["containers"][0]["name"]
            if container in busy or not self._has_ended(place, ref, pod, container):
                busy.add(container)
            else:
                del self._execs[place]

    def _awaits_data(self, pod: Obj) -> bool:
        """That may take hours. Past its own time limits, what seems to be under way is not."""
        context, get = self._context, self._context.cluster.get
        spec = context.spec
        limit = max(spec.item_operation_timeout, spec.pod_volume_timeout) + 2 * spec.resource_timeout
        if dig(pod, "status", "phase") != "Pending" or monotonic() - self._began > limit:
            return False
        transfers = [ref for ref in self._item.made if ref.resource == POD_TRANSFERS]
        if any(dig(get(ref), "status", "phase") != "Completed" for ref in transfers):
            return True
        saved = (Ref(kinds.CLAIMS, self._item.ref.namespace, name) for name in claims_of(pod).values())
        claims = (get(in_target(ref, context)) for ref in saved if context.restores(ref))
        return any(dig(claim, "metadata", "annotations", PENDING) == spec.name for claim in claims)

    def _has_initialised(self, pod: Obj | None, container: str, limit: float) -> bool:
        status, subject = status_of(pod, container), f"its init hook {container}"
        # A sidecar is an init container that never ends. A rule may have taken the hook out.
        sidecars = [each["name"] for each in find(pod, "spec/initContainers/*") if each.get("restartPolicy")]
        if dig(status, "state", "terminated", "exitCode") == 0 or (
            container in sidecars and status.get("started")
        ):
            return True
        if pod and container not in find(pod, "spec/initContainers/*/name"):
            return True
        codes = find(status, "state/terminated/exitCode") + find(status, "lastState/terminated/exitCode")
        state = f"it exited with {codes[0]}" if codes else _state(pod, container)
        if _is_over(pod):
            raise ItemError("hook-failed", f"{subject} failed: {state}")
        if monotonic() - self._free_since > limit:
            raise ItemError("hook-failed", f"{subject} did not succeed within {limit:g}s: {state}")
        return False

    def _has_ended(self, place: int, ref: Ref, pod: Obj | None, container: str) -> bool:
        hook = self._execs[place]
        try:
            if place not in self._running and self._may_start(hook, pod, container):
                run = partial(
                    self._context.cluster.exec,
                    ref,
                    container,
                    hook.command,
                    hook.exec_timeout or EXEC_TIMEOUT,
                )
                self._running[place] = _in_background(run)
            if not ((future := self._running.get(place)) and future.done()):
                return False
            future.result()
        except ItemError as error:
            message = f"its exec hook {place} in the container {container} failed: {error}"
            if hook.on_error == "Fail":
                raise ItemError("hook-failed", message) from error
            self._item.warn("hook-failed", message)
        return True

    def _may_start(self, hook: ExecHook, pod: Obj | None, container: str) -> bool:
        names = find(pod, "spec/containers/*/name") + find(pod, "spec/initContainers/*/name")
        if pod and container not in names:
            raise ItemError("hook-failed", "the Pod has no such container")
        status = status_of(pod, container)
        if dig(status, "state", "running") is not None and (status.get("ready") or not hook.wait_for_ready):
            return True
        limit = hook.wait_timeout or self._context.spec.resource_timeout
        if _is_over(pod):
            raise ItemError("hook-failed", f"it was never run: {_state(pod, container)}")
        if monotonic() - self._free_since > limit:
            raise ItemError("hook-failed", f"it could not start within {limit:g}s: {_state(pod, container)}")
        return False


def _is_over(pod: Obj | None) -> bool:
    return not pod or dig(pod, "status", "phase") in ("Succeeded", "Failed")


def _state(pod: Obj | None, container: str) -> str:
    if not pod:
        return "the Pod was deleted"
    state = status_of(pod, container).get("state")
    if reason := dig(state, "waiting", "reason"):
        return f"the container is in {reason}"
    if dig(state, "running") is not None:
        return "the container is running, and not ready"
    return f"the Pod is {dig(pod, 'status', 'phase')}"


def _in_background(work: Callable[[], None]) -> Future[None]:
    """On a daemon thread, unlike an executor's, so that an interrupted restore need not wait for it."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            work()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
