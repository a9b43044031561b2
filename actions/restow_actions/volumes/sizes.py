"""Disk sizes that a cloud demands."""

import re
from decimal import Decimal

from restow.sdk import Action, Context, Item, Order, kinds
from restow.sdk.paths import slots

MINIMUM = "20Gi"
_SIZES = ("spec/capacity/storage", "spec/resources/requests/storage", "spec/resources/limits/storage")
_UNITS = {"": Decimal(1), "m": Decimal("0.001")}
for _power, _letter in enumerate("KMGTPE", start=1):
    _UNITS |= {f"{_letter}i": Decimal(1024**_power), _letter.replace("K", "k"): Decimal(1000**_power)}


class MinimumDiskSize(Action):
    """Raises volumes and claims to 20Gi, the smallest disk that Alibaba Cloud makes."""

    name = "minimum-disk-size"
    order = Order.ADAPT
    resources = (kinds.VOLUMES, kinds.CLAIMS)
    providers = ("alibabacloud",)

    def apply(self, item: Item, context: Context) -> None:
        for holder, key in (slot for path in _SIZES for slot in slots(item.body, path)):
            if _bytes(holder[key]) < _bytes(MINIMUM):
                item.warn(
                    "disk-size-raised",
                    f"{holder[key]} was raised to {MINIMUM}, Alibaba Cloud's smallest disk",
                )
                holder[key] = MINIMUM


def _bytes(quantity: object) -> Decimal:
    found = re.fullmatch(r"(\+?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(\w*)", str(quantity))
    if not found or found[2] not in _UNITS:
        raise ValueError(f"{quantity!r} is not a quantity")
    return Decimal(found[1]) * _UNITS[found[2]]
