"""Storage classes."""

from restow.sdk import Context, Item, kinds
from restow.sdk.paths import rewrite
from restow_actions.mappings.base import Mapping

_HOLDERS = {**kinds.CLAIM_TEMPLATES, kinds.VOLUMES: ("",)}
_FIELDS = (
    "spec/storageClassName",
    "metadata/annotations/" + kinds.STORAGE_CLASS_ANNOTATION.replace("/", "~1"),
)


class StorageClassMapping(Mapping):
    """Changes the class of volumes, claims and claim templates."""

    name = "map-storage-classes"
    subject = "storage class"
    resources = tuple(_HOLDERS)

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.storage_class_mapping

    def apply(self, item: Item, context: Context) -> None:
        for holder in _HOLDERS[item.resource]:
            for field in _FIELDS:
                rewrite(item.body, f"{holder}/{field}", self.rename)
