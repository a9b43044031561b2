"""What the targets that write files share."""

import re
from functools import lru_cache

from restow.kinds import CRDS, traits_of
from restow.kinds.apis import builtin_apis
from restow.kinds.catalog import BUILT_IN, Catalog
from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Ref, dumps, group_of, qualified
from restow.model.plan import Destination, Mode
from restow.model.result import Outcome
from restow.run.target import Target, Written, crd_failed
from restow.sdk import Item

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
    """Goes by what a release of Kubernetes serves by default, as there is no cluster to ask."""

    def __init__(self, output: str, version: tuple[int, int], mode: Mode = Mode.MANIFESTS) -> None:
        super().__init__(
            mode, Destination("{}.{}".format(*version), output), Catalog(builtin_apis(version), version)
        )
        self._taken: dict[Ref, int] = {}

    def destination_of(self, item: Item) -> Ref:
        api_version, kind = item.body["apiVersion"], item.body["kind"]
        api = self.catalog.served(api_version, kind)
        if not api and item.resource in BUILT_IN:
            message = f"Kubernetes {self.destination.version} does not serve {api_version} {kind} by default"
            self.findings_of(item).warn("not-served", message)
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
        if earlier == digest or traits_of(item.resource).mergeable:
            raise ItemSkipped("duplicate", f"another item has become {destination}")
        raise ItemError("collision", f"another item, with other content, has become {destination}")


class NullTarget(OfflineTarget):
    """For when only the results count."""

    def __init__(self, version: tuple[int, int], mode: Mode = Mode.MANIFESTS) -> None:
        super().__init__("", version, mode)

    def write(self, item: Item) -> Written:
        return Written(Outcome.WRITTEN, self.place(item))
