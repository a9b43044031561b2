"""What the targets that write files share."""

import re
from array import array
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from restow.kinds import CRDS, traits_of
from restow.kinds.apis import TABLE_END, builtin_apis, may_be_served
from restow.kinds.catalog import BUILT_IN, Catalog, current
from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Obj, Ref, dumps, group_of, qualified
from restow.model.plan import Destination, Mode
from restow.model.result import Outcome
from restow.run.pipeline import make_item
from restow.run.target import BatchTarget, Run, Written, crd_failed
from restow.sdk import Item

OLDEST = (1, 9)
_TABLE_ENDS = "restow's table of APIs ends at {}.{}".format(*TABLE_END)
_AS_SAVED = -1  # In place of a digest. No hash is this.


def parse_version(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"v?(1)\.(\d+)(\.\d+\S*)?", text.strip())
    if not found or (version := (1, int(found[2]))) < OLDEST:
        raise RestowError(f"{text!r} is not a Kubernetes version from 1.9 on, such as 1.34")
    return version


@lru_cache(maxsize=1024)
def _crd_of(resource: str) -> Ref:
    return Ref(CRDS, "", resource)


def _digest(item: Item) -> int:
    return hash(dumps(item.body)) or 1


@dataclass(slots=True)
class Output:
    """What a batch of items has become, before it is appended to the file."""

    # The digest of what goes to each place. Most places are the backup's own, and go by its numbers.
    numbered: dict[int, int] = field(default_factory=dict)
    elsewhere: dict[Ref, int] = field(default_factory=dict)
    parts: list[tuple[str, Any]] = field(default_factory=list)  # Each with a word on where it belongs.
    notes: dict[Ref, Obj] = field(default_factory=dict)


class OfflineTarget(BatchTarget):
    """A target without a cluster. It assumes the APIs that a release of Kubernetes serves by default."""

    def __init__(self, output: str, version: tuple[int, int], mode: Mode = Mode.MANIFESTS) -> None:
        catalog = Catalog(builtin_apis(version), version)
        super().__init__(mode, Destination("{}.{}".format(*version), output), catalog)
        self._output = Output()
        self._elsewhere: dict[Ref, int] = {}
        self.stays = lru_cache(1024)(self._stays_in)

    def begin(self, run: Run) -> None:
        super().begin(run)
        if self.catalog.version > TABLE_END:
            unknown = f"What Kubernetes {self.destination.version} has added or removed is unknown"
            run.remark(f"{unknown}: {_TABLE_ENDS}.")
        self._numbered = array("q", [0]) * len(run.file_modes)  # A dict would take ten times the memory.

    def take_output(self) -> Output:
        output, self._output = self._output, Output()
        return output

    def put_output(self, output: Output) -> bool:
        is_taken = any(map(self._numbered.__getitem__, output.numbered))
        if is_taken or any(map(self._elsewhere.get, output.elsewhere)):
            return False
        for number, digest in output.numbered.items():
            self._numbered[number] = digest
        self._elsewhere |= output.elsewhere
        self._emit(output)
        return True

    def _emit(self, output: Output) -> None:
        """Appends the output to the file. Only the parent process calls this."""

    def end(self, whole: bool) -> None:
        if whole:
            self.put_output(self.take_output())

    def destination_of(self, item: Item) -> Ref:
        api_version, kind = item.body["apiVersion"], item.body["kind"]
        api = self.catalog.served(api_version, kind)
        if not api and item.resource in BUILT_IN:
            self.findings_of(item).warn(*self._not_in_table(api_version, kind))
        resource = api.resource if api else qualified(item.ref[0].partition(".")[0], group_of(api_version))
        metadata = item.body["metadata"]
        place = resource, metadata.get("namespace", ""), metadata["name"]
        stays = item.ref == place
        return item.ref if stays else Ref(*place)

    def _not_in_table(self, api_version: str, kind: str) -> tuple[str, str]:
        release, api = f"Kubernetes {self.destination.version}", f"{api_version} {kind}"
        if may_be_served(api_version, kind, self.catalog.version):
            return "api-unknown", f"it is unknown whether {release} serves {api}: {_TABLE_ENDS}"
        return "not-served", f"{release} does not serve {api} by default"

    def _keep_place(self, ref: Ref, saved: Obj) -> int | None:
        """Reserves an unchanged object's place, and returns its number. None means it needs `place`."""
        number = self.run.file_number(ref)
        if number is None or number in self._output.numbered or self._numbered[number]:
            return None
        if saved["metadata"]["name"] != ref[2] or not self.stays(ref[0], saved["apiVersion"], saved["kind"]):
            return None
        self._output.numbered[number] = _AS_SAVED
        return number

    def _stays_in(self, resource: str, api_version: str, kind: str) -> bool:
        """Returns whether such an object is written under that resource, and without a warning."""
        if (crd := self.run.result(_crd_of(current(resource)))) and crd.outcome == Outcome.FAILED:
            return False
        if api := self.catalog.served(api_version, kind):
            return api.resource == resource
        return current(resource) not in BUILT_IN and resource.partition(".")[2] == group_of(api_version)

    def place(self, item: Item) -> Ref:
        """Reserves the item's destination and returns it. No two items get the same one."""
        if (crd := self.run.result(_crd_of(item.resource))) and crd.outcome == Outcome.FAILED:
            raise crd_failed(crd)
        destination = self.destination_of(item)
        if not (earlier := self._claim(destination, digest := _digest(item))):
            return destination
        if earlier == _AS_SAVED:
            earlier = _digest(make_item(destination, dict, self.run.saved(destination)))
        if earlier == digest or traits_of(item.resource).mergeable:
            raise ItemSkipped("duplicate", f"another item has become {destination}")
        raise ItemError("collision", f"another item, with other content, has become {destination}")

    def _claim(self, place: Ref, digest: int) -> int:
        """Reserves a place and returns 0, or returns the digest of the item that has it already."""
        if (number := self.run.file_number(place)) is None:
            if not (earlier := self._output.elsewhere.get(place) or self._elsewhere.get(place, 0)):
                self._output.elsewhere[place] = digest
        elif not (earlier := self._output.numbered.get(number) or self._numbered[number]):
            self._output.numbered[number] = digest
        return earlier


class NullTarget(OfflineTarget):
    """Writes nothing, for a run in which only the results count."""

    def __init__(self, version: tuple[int, int]) -> None:
        super().__init__("", version, Mode.MANIFESTS)

    def write(self, item: Item) -> Written:
        return Written(Outcome.WRITTEN, self.place(item))

    def copy(self, ref: Ref, saved: Obj, text: bytes) -> bool:
        return self._keep_place(ref, saved) is not None
