"""Webhook configurations that were made through v1beta1, which allowed more than v1 does."""

from restow.sdk import Action, Context, Item, Order, kinds
from restow.sdk.paths import find


class Webhook(Action):
    """Gives webhooks the unique names and the sideEffects that v1 demands."""

    name = "webhook"
    order = Order.CLEAN
    resources = kinds.WEBHOOK_CONFIGURATIONS

    def apply(self, item: Item, context: Context) -> None:
        if item.body["apiVersion"] != "admissionregistration.k8s.io/v1":
            return
        names = set()
        for number, webhook in enumerate(find(item.body, "webhooks/*"), start=1):
            name, effects = webhook.get("name"), webhook.get("sideEffects")
            if effects not in ("None", "NoneOnDryRun"):
                webhook["sideEffects"] = "None"
                message = f"{name} had sideEffects {effects or 'unset'}, which v1 refuses"
                item.warn("side-effects-changed", f"{message}. With None, dry runs will call it")
            if name in names:
                webhook["name"] = f"{number}.{name}"
                item.warn(
                    "webhook-renamed", f"v1 refuses a second webhook called {name}: it is {webhook['name']}"
                )
            names.add(name)
