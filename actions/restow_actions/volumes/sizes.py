"""Raises PersistentVolumes and claims that are too small for their cloud or their snapshot."""

from restow.sdk import Action, Context, Item, kinds, parse_quantity, slots

_SIZES = ("spec/capacity/storage", "spec/resources/requests/storage", "spec/resources/limits/storage")


class MinimumDiskSize(Action):
    """Raises volumes and claims to 20Gi, the smallest disk that Alibaba Cloud makes."""

    name = "minimum-disk-size"
    resources = (kinds.VOLUMES, kinds.CLAIMS)
    providers = ("alibabacloud",)

    def apply(self, item: Item, context: Context) -> None:
        raise_size(item, "20Gi", "Alibaba Cloud's smallest disk")


def raise_size(item: Item, minimum: str, why: str) -> None:
    for holder, key in (slot for path in _SIZES for slot in slots(item.body, path)):
        if parse_quantity(holder[key]) < parse_quantity(minimum):
            item.warn("disk-size-raised", f"{holder[key]} was raised to {minimum}, {why}")
            holder[key] = minimum
