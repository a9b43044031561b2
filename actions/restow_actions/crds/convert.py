"""Chooses the API version that a CRD goes through, and takes it there."""

from collections.abc import Callable, Collection, Iterable

from restow.model.objects import Obj, dumps, loads
from restow.model.result import Notice
from restow.sdk.paths import dig
from restow_actions.crds.defaults import drop_defaults, drop_unfit_defaults
from restow_actions.crds.demands import drop_placeholder_ca, state_approval
from restow_actions.crds.instances import admit
from restow_actions.crds.layout import V1, V1BETA1, to_v1_layout, to_v1beta1_layout
from restow_actions.crds.losses import warnings_of
from restow_actions.crds.pruning import keep_unknown_fields
from restow_actions.crds.schema import walk
from restow_actions.crds.structural import fit_status_subresource, make_structural, needs_structure
from restow_actions.crds.topology import repair_topology

Instances = Callable[[], Iterable[Obj]]


def convert(crd: Obj, served: Collection[str] = (V1,), instances: Instances = tuple) -> list[Notice]:
    """Makes `crd` fit a target that serves these API versions. `instances` is called only for old CRDs."""
    was_beta = crd.get("apiVersion") == V1BETA1
    spec = to_v1_layout(crd)
    drafts = [_Draft(version) for version in spec["versions"]]
    # Whatever the flag says, no server prunes without a structural schema.
    preserves = bool(spec.get("preserveUnknownFields")) or not all(draft.can_prune for draft in drafts)
    is_old = preserves or not all(draft.original for draft in drafts)
    stays_beta = is_old and V1BETA1 in served and _beta_accepts(spec, drafts, preserves)
    goes_down = stays_beta or (V1BETA1 in served and V1 not in served)

    for draft in drafts:
        if stays_beta:
            draft.revert()
        elif is_old or was_beta:
            draft.migrate(preserves, instances())
        draft.finish(keep_defaults=not goes_down)

    notices = warnings_of({draft.version["name"]: draft.losses for draft in drafts})
    if goes_down:
        spec["preserveUnknownFields"] = preserves and stays_beta
        to_v1beta1_layout(crd)
        return notices
    if preserves or was_beta:
        spec.pop("preserveUnknownFields", None)
    return [*notices, *state_approval(crd), *drop_placeholder_ca(crd)]


class _Draft:
    """One version's schema on its way to the target, and what that has cost so far."""

    def __init__(self, version: Obj) -> None:
        self.version = version
        self.original: Obj | None = dig(version, "schema", "openAPIV3Schema")
        self.schema: Obj = loads(dumps(self.original or {}))
        self.losses = make_structural(self.schema)
        self.was_structural = self.schema == self.original
        self.can_prune = self.was_structural if self.original else not version.get("served")

    def revert(self) -> None:
        self.schema, self.losses = loads(dumps(self.original or {})), []

    def migrate(self, preserves: bool, instances: Iterable[Obj]) -> None:
        if preserves or not self.original:
            keep_unknown_fields(self.schema)
            self.losses += drop_unfit_defaults(self.schema)
        self.losses += admit(self.schema, instances, keep_nulls=preserves)

    def finish(self, keep_defaults: bool) -> None:
        """Applies the rules that both API versions have, and puts the schema in its place."""
        if dig(self.version, "subresources", "status") is not None:
            self.losses += fit_status_subresource(self.schema)
        if not keep_defaults:
            self.losses += drop_defaults(self.schema)
        self.losses += repair_topology(self.schema)
        if self.schema:
            self.version["schema"] = {**(self.version.get("schema") or {}), "openAPIV3Schema": self.schema}
        else:
            self.version.pop("schema", None)


def _beta_accepts(spec: Obj, drafts: list[_Draft], preserves: bool) -> bool:
    """Whether a create through v1beta1 would take the schemas as they are. A GET can return others."""
    if preserves and dig(spec, "conversion", "strategy") == "Webhook":
        return False
    schemas = [draft for draft in drafts if draft.original]
    nodes = [node for draft in schemas for _, node in walk(draft.original or {}, branches=True)]
    if any(node.get("default") is not None for node in nodes):
        return False
    if all(draft.was_structural for draft in schemas):
        return True
    return not any(map(needs_structure, nodes)) and all(_has_beta_root(draft) for draft in schemas)


def _has_beta_root(draft: _Draft) -> bool:
    has_status = dig(draft.version, "subresources", "status") is not None
    root = draft.original or {}
    return not root.get("nullable") and not (has_status and root.get("type", "object") != "object")
