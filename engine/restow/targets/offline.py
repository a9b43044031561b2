"""What the targets that write files share."""

import re
from functools import lru_cache

from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Ref, dumps, group_of, qualified
from restow.model.result import Outcome
from restow.sdk import Item
from restow.sdk.builtin import builtin_apis
from restow.sdk.catalog import BUILT_IN, Catalog
from restow.sdk.kinds import CRDS, NAMESPACES
from restow.sdk.target import Target, Written, crd_failed

OLDEST = (1, 9)


def parse_version(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"v?(1)\.(\d+)(\.\d+\S*)?", text.strip())
    if not found or (version := (1, int(found[2]))) < OLDEST:
        raise RestowError(f"{text!r} is not a Kubernetes version from 1.9 on, such as 1.34")
    return version


@lru_cache(maxsize=1024)
def _crd_of(resource: str) -> Ref:
    return Ref(CRDS, "", resource)


class OfflineTarget(Target):
    def __init__(self, output: str, version: tuple[int, int]) -> None:
        self.catalog = Catalog(builtin_apis(version), version)
        self.facts = {"Output": output, "Kubernetes": "{}.{}".format(*version)}
        self._taken: dict[Ref, int] = {}

    def destination_of(self, item: Item) -> Ref:
        api_version, kind = item.body["apiVersion"], item.body["kind"]
        api = self.catalog.served(api_version, kind)
        if not api and item.resource in BUILT_IN:
            message = f"Kubernetes {self.facts['Kubernetes']} does not serve {api_version} {kind} by default"
            item.warn("not-served", message)
        resource = (
            api.resource if api else qualified(item.ref.resource.partition(".")[0], group_of(api_version))
        )
        metadata = item.metadata
        namespace, name = metadata.get("namespace", ""), metadata["name"]
        stays = item.ref[0] == resource and item.ref[1] == namespace and item.ref[2] == name
        return item.ref if stays else Ref(resource, namespace, name)  # One tuple less to keep.

    def place(self, item: Item) -> Ref:
        """Where an item goes. No two go to the same place."""
        if (crd := self.run.result(_crd_of(item.resource))) and crd.outcome == Outcome.FAILED:
            raise crd_failed(crd)
        destination = self.destination_of(item)
        digest = hash(dumps(item.body))
        if (earlier := self._taken.get(destination)) is None:
            self._taken[destination] = digest
            return destination
        if earlier == digest or item.resource == NAMESPACES:
            raise ItemSkipped("duplicate", f"another item has become {destination}")
        raise ItemError("collision", f"another item, with other content, has become {destination}")


class Nowhere(OfflineTarget):
    """For when only the results count."""

    def __init__(self, version: tuple[int, int]) -> None:
        super().__init__("", version)

    def write(self, item: Item) -> Written:
        return Written(Outcome.WRITTEN, self.place(item))
