"""Webhooks and APIServices that would come back without their backend, and then refuse or stall requests."""

from restow.sdk import Action, Context, Item, Order, Ref, kinds
from restow.sdk.paths import find
from restow_actions.relatives import in_target
from restow_actions.safety.guards import has_nodes


class MissingBackend(Action):
    """Warns of a webhook or APIService whose backend is not restored. Where there are nodes, skips it."""

    name = "missing-backend"
    order = Order.CLEAN
    resources = (*kinds.WEBHOOK_CONFIGURATIONS, kinds.API_SERVICES)
    restore_only = True

    def idle(self, context: Context) -> str | None:
        return None if context.online else "the target is not a cluster"

    def prepare(self, context: Context) -> None:
        self._in_use = any(map(context.saved_refs, self.resources)) and has_nodes(context)

    def apply(self, item: Item, context: Context) -> None:
        strict = [hook for hook in find(item.body, "webhooks/*") if hook.get("failurePolicy") != "Ignore"]
        for service in find(strict, "*/clientConfig/service") + find(item.body, "spec/service"):
            ref = Ref(kinds.SERVICES, service.get("namespace", ""), service.get("name", ""))
            if (why := self._why_absent(ref, context)) and not context.live(item.ref):
                item.warn("backend-missing", f"requests that need it will fail: {why}")
                if self._in_use:
                    item.skip("backend-missing", f"{why}; --disable-actions {self.name} restores it anyway")

    def _why_absent(self, service: Ref, context: Context) -> str:
        if context.live(there := in_target(service, context)):
            return ""
        if not context.restores(service):
            return f"its backend {there} is neither live nor restored"
        guarded = (
            self._in_use and there.namespace == "kube-system" and "system-workloads" not in context.spec.allow
        )
        return f"the workload behind {there} needs --allow system-workloads" if guarded else ""
