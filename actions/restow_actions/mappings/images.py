"""Container images."""

import re

from restow.sdk import Context, Item, ItemError, RestowError, kinds
from restow.sdk.paths import rewrite
from restow_actions.mappings.base import Mapping

_IMAGES = ("containers/*/image", "initContainers/*/image", "volumes/*/image/reference")
_REGISTRY_WITH_PORT = re.compile(r"[^/@]+:\d+")


class ImageMapping(Mapping):
    """Replaces the longest mapped prefix of each image, or else applies Velero's first matching rule."""

    name = "map-images"
    subject = "image"
    resources = tuple(kinds.POD_SPECS)

    def table(self, context: Context) -> dict[str, str]:
        return context.spec.image_substitutions | context.spec.image_mapping

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self._substitutions = context.spec.image_substitutions
        self._prefixes = {old.rstrip("/"): old for old in context.spec.image_mapping}
        for side in (*context.spec.image_mapping, *context.spec.image_mapping.values()):
            if _split(side)[1] and not _REGISTRY_WITH_PORT.fullmatch(side):
                raise RestowError(
                    f"the image mapping {side!r} has a tag or digest: map the name, or use a rule"
                )

    def apply(self, item: Item, context: Context) -> None:
        for path in _IMAGES:
            rewrite(item.body, f"{kinds.POD_SPECS[item.resource]}/{path}", self._map)

    def _map(self, image: str) -> str:
        name, version = _split(image)
        steps = name.split("/")
        for length in range(len(steps), 0, -1):
            if old := self._prefixes.get("/".join(steps[:length])):
                return _checked("/".join((self.rename(old).rstrip("/"), *steps[length:])), old) + version
        for old, new in self._substitutions.items():
            if old in image:
                self.used.add(old)
                return image.replace(old, new)
        return image


def _checked(name: str, prefix: str) -> str:
    """Only a whole image tells `nginx:2` from a registry and its port."""
    if _split(name)[1]:
        raise ItemError(
            "action-error", f"the image mapping of {prefix!r} gives a tag: map the name, or use a rule"
        )
    return name


def _split(image: str) -> tuple[str, str]:
    """The name, and the tag and digest."""
    tagged = image.partition("@")[0]
    name, colon, tag = tagged.rpartition(":")
    name = name if colon and "/" not in tag else tagged
    return name, image[len(name) :]
