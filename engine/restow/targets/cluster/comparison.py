"""Whether a live object is the backup's, but for what the server assigns or defaults."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from restow.kinds import SERVER_METADATA
from restow.kinds.apis import Api
from restow.kinds.diff import differences, is_zero
from restow.kube.client import Client, Reply
from restow.kube.errors import ApiError
from restow.model.objects import Obj
from restow.model.result import Change

# No server defaults a key of these maps, so one that only the live object has is a difference.
_USER_DATA = ("/data", "/binaryData", "/metadata/labels", "/metadata/annotations")


class Comparison(NamedTuple):
    changes: list[Change]
    refusal: ApiError | None = None  # Why the server would not update one to the other.
    trial: Reply | None = None  # What it would make of the backup's, if it had to be asked.


def content(obj: Obj) -> Obj:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in SERVER_METADATA}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def as_update(desired: Obj, live: Obj) -> Obj:
    """`desired` as the body of a PUT that replaces exactly this `live`, and keeps its owners and status."""
    kept = ("uid", "resourceVersion", "generateName", "ownerReferences")
    metadata = {key: live["metadata"][key] for key in kept if key in live["metadata"]}
    status = {"status": live["status"]} if "status" in live else {}
    return {**status, **desired, "metadata": metadata | desired["metadata"]}


def compare(client: Client, api: Api, desired: Obj, live: Obj) -> Comparison:
    """Most objects are settled here. For the rest, a dry run has the server fill in its defaults."""
    ours, theirs = content(desired), content(live)
    if not any(differences(theirs, ours)):
        return Comparison([])
    try:
        trial = client.request("PUT", api.path_of(live), as_update(desired, live), {"dryRun": "All"})
    except ApiError as refusal:
        if refusal.kind == "Conflict" or refusal.status in (0, 404):
            raise
        return Comparison([Change("live", *found) for found in _evident_differences(theirs, ours)], refusal)
    changes = [Change("live", *found) for found in differences(theirs, content(trial.body))]
    return Comparison(changes, trial=trial)


def _evident_differences(live: Obj, ours: Obj) -> Iterator[tuple[str, Any, Any]]:
    """Without the server's help, what only the live object has is taken for a default."""
    for path, theirs, mine in differences(live, ours):
        if not (is_zero(theirs) and is_zero(mine)) and (mine is not None or path.startswith(_USER_DATA)):
            yield path, theirs, mine
