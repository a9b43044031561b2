"""What the source cluster gave a Pod."""

from restow.sdk import Action, Context, Item, Order, Ref, kinds
from restow.sdk.paths import dig, find, remove, slots
from restow_actions.cleanup.accounts import is_generated_token

# Admission works these out again, and refuses a Pod that brings other values.
_ADMITTED = ("spec/priority", "spec/preemptionPolicy", "spec/overhead")


class Pod(Action):
    """Frees a Pod of its node, priority, addresses, old token and debug containers."""

    name = "pod"
    order = Order.CLEAN
    resources = (kinds.PODS,)

    def apply(self, item: Item, context: Context) -> None:
        if "kubernetes.io/config.mirror" in item.annotations:
            item.skip("mirror-pod", "it mirrors a file on a node of the source cluster")
        remove(item.body, "spec/nodeName", "spec/ephemeralContainers", *_ADMITTED)
        for key in [key for key in item.annotations if key.startswith(kinds.POD_ADDRESS_ANNOTATIONS)]:
            del item.metadata["annotations"][key]
        self._drop_tokens(item, context)

    def _drop_tokens(self, item: Item, context: Context) -> None:
        account = Ref(
            kinds.SERVICE_ACCOUNTS,
            item.ref.namespace,
            dig(item.body, "spec", "serviceAccountName") or "default",
        )
        tokens = {
            volume["name"]
            for volume in find(item.body, "spec/volumes/*")
            if is_generated_token(
                dig(volume, "secret", "secretName") or volume.get("name", ""), account, context
            )
            and volume["name"].startswith(account.name.replace(".", "-")[:50])
        }
        for path in ("spec/volumes", "spec/containers/*/volumeMounts", "spec/initContainers/*/volumeMounts"):
            for holder, key in list(slots(item.body, path)) if tokens else ():
                holder[key] = [element for element in holder[key] or () if element.get("name") not in tokens]
                if not holder[key]:
                    del holder[key]
