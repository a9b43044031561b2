"""The action: gives the conversion what it needs to know, and passes on its warnings."""

from collections.abc import Iterator

from restow.sdk import Action, Context, Item, Obj, Order
from restow.sdk.paths import dig
from restow_actions.crds.convert import convert
from restow_actions.crds.layout import V1, V1BETA1
from restow_actions.crds.managers import follow_version


class ConvertCrd(Action):
    """Sends old CRDs through v1beta1 or migrates them to v1, so that no instance loses a field."""

    name = "convert-crd"
    order = Order.CONVERT
    resources = ("customresourcedefinitions.apiextensions.k8s.io",)

    def apply(self, item: Item, context: Context) -> None:
        def instances() -> Iterator[Obj]:
            return filter(None, map(context.saved, context.saved_refs(item.ref.name)))

        served = [version for version in (V1, V1BETA1) if context.serves(version, "CustomResourceDefinition")]
        for notice in convert(item.body, served, instances):
            item.warn(*notice)
        if entries := dig(item.held, "metadata", "managedFields"):
            item.held["metadata"]["managedFields"] = follow_version(entries, item.body)
