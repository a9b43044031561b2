"""All that an action may learn of the restore, the backup and the target, and how it acts on them."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from restow.kinds.profiles import Profiles
from restow.model.drill import Confinement
from restow.model.objects import Obj, Ref
from restow.model.plan import Mode
from restow.model.spec import Policy, RestoreSpec
from restow.sdk.action import Action, Role
from restow.sdk.item import Item
from restow.velero.volume_data import Mover, Snapshotter

if TYPE_CHECKING:
    from kubernetes.client import ApiClient


class Cluster(Protocol):
    """The target as it is now. Names are the target's. A refusal raises ItemError."""

    def get(self, ref: Ref) -> Obj | None: ...

    def create(self, obj: Obj) -> Obj:
        """Creates an object. If its name is taken, returns the live one, so that a rerun adopts it."""

    def patch(self, ref: Ref, patch: Obj, subresource: str = "") -> Obj:
        """Applies a merge patch, to the object or to a subresource such as `status`."""

    def delete(self, ref: Ref) -> None: ...

    def exec(self, pod: Ref, container: str, command: Sequence[str], timeout: float) -> None:
        """Runs a command. Raises ItemError unless it exits with 0 in time."""


class Context(Protocol):
    """What an action can read of its run: the options, the backup and the target."""

    spec: RestoreSpec
    version: tuple[int, int]  # Of the target's Kubernetes.
    mode: Mode  # What becomes of the items. It has the tests `online`, `preview` and `rehearsal`.
    provider: str  # The target's cloud, as given or detected. Empty if unknown.
    # The names that actions have mapped so far, by subject, such as "zone". A stateless action may add to
    # sets of its own here. By `finish`, those of all processes have been joined.
    mapped: dict[str, set[Any]]

    @property
    def cluster(self) -> Cluster:
        """Changes the cluster, for tasks and actions with effects. Raises ItemError in a preview."""

    def api_client(self) -> "ApiClient":
        """Returns a client of the `kubernetes` package that has restow's credentials and impersonation.

        In a preview its writes raise ItemError. Without a cluster, this call does.
        """

    def serves(self, api_version: str, kind: str) -> bool:
        """Tells whether the target serves this version of a kind."""

    def saved(self, ref: Ref) -> Obj | None:
        """Returns an object of the backup, selected or not. None if it is absent or unreadable."""

    def saved_refs(self, resource: str) -> Sequence[Ref]:
        """Returns the backup's objects of one resource."""

    def restores(self, ref: Ref) -> bool:
        """Tells whether an object of the backup is selected, and has not failed or been left out so far."""

    def live(self, ref: Ref) -> Obj | None:
        """Returns an object as the target held it before this restore, or None if it was absent.

        Raises ItemError if it cannot be read, which fails the item.
        """

    def peek(self, ref: Ref) -> Obj | None:
        """Like `live`, but None too if the account may not read it. Nothing may rest on that None."""

    def lacks(self, ref: Ref) -> bool:
        """Tells whether the target is known not to have held the object. False if it may not be read."""

    def live_list(
        self, resource: str, namespace: str = "", selector: str = "", limit: int = 0
    ) -> list[Obj] | None:
        """Returns the target's objects now. None if there is no cluster, or they cannot be listed."""

    def warn(self, code: str, message: str) -> None:
        """Adds a warning about the restore as a whole."""

    def remark(self, message: str) -> None:
        """Adds a line to the summary."""

    # The rest is for restow's own actions, and may change in any release.

    backup_name: str
    from_dump: bool
    undo_of: str  # If the backup is an undo file, the name of the restore that wrote it.
    moves_data: bool  # Whether an action will have Velero's data mover fill PVCs. Its `prepare` sets this.
    mover: Mover | None  # restow's own, if the backup's store is at hand.
    claim_names: dict[Ref, str]  # The new names of PVCs. The mapping and the rules add them in `prepare`.
    filled_claims: set[Ref]  # The PVCs whose data has come in this run, even if an earlier one made them.
    drill: Confinement | None  # Set if the restore is a drill's.
    profiles: Profiles
    snapshotters: Mapping[str, Snapshotter]  # Those of the plugins, by names such as `velero.io/aws`.

    @property
    def helper_image(self) -> str:
        """The image of restow's helper Pods, as the mappings leave it."""

    def pipeline(self, *roles: Role, before: int = ...) -> "Pipeline":
        """Returns this run's actions of those roles, up to an order, to try them on another object."""

    def in_target(self, ref: Ref) -> Ref:
        """Returns where an object of the backup goes: its namespace there, and a PVC's new name."""

    def saved_item(self, ref: Ref) -> Item | None:
        """Returns an object of the backup, as the first action would get it."""

    def sidecar(self, name: str) -> Any:
        """Returns a JSON file beside the tarball, such as `volumeinfo`, or the Backup as `backup`."""

    def resource_of(self, api_version: str, kind: str) -> str | None:
        """Returns the `plural.group` of a kind that is built in, served or defined in the backup."""

    def resource_filter(self, patterns: Sequence[str]) -> Callable[[str], bool]:
        """Returns a test of a `plural.group` against globs, singular names and short names."""

    def policy_for(self, resource: str) -> Policy:
        """Returns what this restore may do to a live object of that resource."""

    def saved_notes(self, ref: Ref) -> Obj:
        """Returns the notes that an item of the backup sets out with."""

    def selects(self, ref: Ref) -> bool:
        """Tells whether the filters select an object of the backup, whatever then becomes of it."""

    def failure(self, ref: Ref) -> str | None:
        """Returns why an item has failed. Empty if it has not, and None until it has a result."""

    def undoes(self, ref: Ref) -> bool:
        """Tells whether the backup is the undo file of the restore that last wrote this live object."""


class Pipeline(Protocol):
    """Some of a run's actions, in order."""

    actions: list[Action]

    def run(self, item: Item) -> object:
        """Raises ItemSkipped or ItemError if an action ends the item."""
