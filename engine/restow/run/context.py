"""The context that actions and the target see."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, Self

from restow.backup.archive import Backup
from restow.backup.sources import MANIFEST
from restow.kinds import PODS, RESTORE_LABEL
from restow.kinds.apis import SUCCESSORS
from restow.kinds.catalog import current
from restow.kinds.paths import dig
from restow.kinds.profiles import profiles_of
from restow.kube.errors import unless_closed
from restow.model.drill import Confinement
from restow.model.errors import ItemError
from restow.model.objects import Obj, Ref, dumps, loads
from restow.model.plan import Plan
from restow.model.result import NOT_DONE, Notice, Outcome, Result, Verdict
from restow.model.spec import Policy, RestoreSpec
from restow.run.hiding import filter_of
from restow.run.pipeline import Pipeline, make_item
from restow.run.target import Target
from restow.sdk import Action, Item, Role
from restow.sdk.context import Cluster
from restow.velero.volume_data import Mover, Snapshotter


@dataclass
class RunContext:
    """Implements the SDK's `Context` and the target's `Run`."""

    spec: RestoreSpec
    backup: Backup
    plan: Plan
    target: Target
    warnings: list[Notice] = field(default_factory=list)
    verdicts: dict[Ref, Verdict] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    snapshotters: Mapping[str, Snapshotter] = field(default_factory=dict)
    mapped: dict[str, set[Any]] = field(default_factory=dict)
    claim_names: dict[Ref, str] = field(default_factory=dict)
    filled_claims: set[Ref] = field(default_factory=set)
    resuming: bool = False
    moves_data: bool = False
    mover: Mover | None = None
    drill: Confinement | None = None
    provider: str = ""
    undo_of: str = ""
    asked_about: set[Ref] = field(default_factory=set)  # The items whose results `restores` went by.

    def __post_init__(self) -> None:
        self.version, self.mode = self.target.catalog.version, self.target.mode
        self.backup_name, self.applied = self.backup.name, self.backup.applied
        self.from_dump = self.backup.is_dump
        self.warnings += self.plan.warnings
        self.secrets, self.profiles = filter_of(self.backup), profiles_of(self.spec.profiles)
        self.actions = Pipeline((), self)

    @classmethod
    def without_plan(cls, spec: RestoreSpec, target: Target, backup: Backup | None = None) -> Self:
        """Returns the context for a caller that brings its own items, and restores nothing."""
        if not backup:
            (backup := Backup("", "")).close()
        return cls(spec, backup, Plan(), target)

    def prepare(self, actions: Iterable[Action]) -> None:
        """Makes these the actions of the run, and prepares each."""
        self.actions = Pipeline(actions, self)
        self.actions.prepare()

    def pipeline(self, *roles: Role, before: int | None = None) -> Pipeline:
        """Leaves out the actions that must meet each item only once."""
        chosen = self.actions.only(*roles, before=before).actions
        return Pipeline((each for each in chosen if each.stateless and not each.effects), self)

    def in_target(self, ref: Ref) -> Ref:
        namespace = self.spec.target_namespace(ref.namespace)
        return Ref(ref.resource, namespace, self.claim_names.get(ref, ref.name))

    @cached_property
    def helper_image(self) -> str:
        container = {"name": "helper", "image": self.spec.helper_image}
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": ""},
            "spec": {"containers": [container]},
        }
        self.pipeline(Role.MAP).run(make_item(Ref(PODS, "", ""), pod.copy))
        return container["image"]

    def saved_item(self, ref: Ref) -> Item | None:
        if not (body := self.saved(ref)):
            return None
        item = make_item(ref, partial(loads, dumps(body)), body)
        item.notes = loads(dumps(self.saved_notes(ref)))
        return item

    @property
    def cluster(self) -> Cluster:
        if not self.target.cluster:
            raise ItemError("action-error", "an action tried to change the cluster in a preview")
        return self.target.cluster

    def api_client(self) -> Any:
        return self.target.api_client()

    def sidecar(self, name: str) -> Any:
        return self.backup.sidecar(MANIFEST if name == "backup" else f"{self.backup.name}-{name}.json.gz")

    def serves(self, api_version: str, kind: str) -> bool:
        return self.target.catalog.served(api_version, kind) is not None

    def resource_of(self, api_version: str, kind: str) -> str | None:
        api = self.target.catalog.known(api_version, kind)
        return api.resource if api else None

    def resource_filter(self, patterns: Sequence[str]) -> Callable[[str], bool]:
        return self.target.catalog.resource_filter(patterns)

    def policy_for(self, resource: str) -> Policy:
        policies = self.spec.existing_resource_policies.items()
        own = (policy for name, policy in policies if self.resource_filter([name])(resource))
        return next(own, self.spec.existing_resource_policy)

    def saved(self, ref: Ref) -> Obj | None:
        return next(filter(None, map(self.backup.find, _spellings(ref))), None)

    def saved_refs(self, resource: str) -> Sequence[Ref]:
        return self.backup.by_resource.get(resource, ())

    def saved_notes(self, ref: Ref) -> Obj:
        return self.backup.notes.get(ref, {})

    def selects(self, ref: Ref) -> bool:
        return self.selected_as(ref) is not None

    def restores(self, ref: Ref) -> bool:
        if not (selected := self.selected_as(ref)):
            return False
        self.asked_about.add(selected)
        verdict = self.verdicts.get(selected)
        return not verdict or verdict[0] not in NOT_DONE

    def failure(self, ref: Ref) -> str | None:
        if not (selected := self.selected_as(ref)):
            return ""
        verdict = self.verdicts.get(selected)
        return None if not verdict else str(verdict[1]) if verdict[0] == Outcome.FAILED else ""

    def undoes(self, ref: Ref) -> bool:
        writer = self.undo_of and dig(self.peek(ref), "metadata", "labels", RESTORE_LABEL)
        return bool(writer) and writer == self.undo_of

    def live(self, ref: Ref) -> Obj | None:
        return self.target.live(ref)

    def peek(self, ref: Ref) -> Obj | None:
        return self.target.peek(ref)

    def lacks(self, ref: Ref) -> bool:
        with unless_closed():
            return self.live(ref) is None
        return False

    def live_list(
        self, resource: str, namespace: str = "", selector: str = "", limit: int = 0
    ) -> list[Obj] | None:
        return self.target.live_list(resource, namespace, selector, limit)

    def warn(self, code: str, message: str) -> None:
        if (notice := Notice(code, self.secrets.text(message))) not in self.warnings:
            self.warnings.append(notice)

    def remark(self, message: str) -> None:
        if (text := self.secrets.text(message)) not in self.remarks:
            self.remarks.append(text)

    def result(self, ref: Ref) -> Result | None:
        return Result(*ref, *verdict) if (verdict := self.verdicts.get(ref)) else None

    def selected_as(self, ref: Ref) -> Ref | None:
        return next((spelling for spelling in _spellings(ref) if spelling in self.plan.selected), None)

    @property
    def file_modes(self) -> Sequence[int]:
        return self.backup.spool.modes

    def file_number(self, ref: Ref) -> int | None:
        return self.backup.entries.get(ref)


def _spellings(ref: Ref) -> list[Ref]:
    """Returns an object's Ref under each group that a backup may have it in."""
    return [ref, *(Ref(resource, ref.namespace, ref.name) for resource in _other_groups(ref.resource))]


@lru_cache(maxsize=1024)
def _other_groups(resource: str) -> list[str]:
    newest = current(resource)
    names = newest, *(old for old, new in SUCCESSORS.items() if new == newest)
    return [name for name in names if name != resource]
