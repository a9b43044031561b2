"""Settles a plan from a backup, a spec and what the target serves."""

from collections.abc import Callable
from functools import partial

from restow.backup.archive import Backup
from restow.kinds import CRDS, NAMESPACES, NEVER_RESTORED
from restow.kinds.catalog import Catalog, apis_defined_by, current
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref
from restow.model.plan import Plan
from restow.model.result import Outcome
from restow.model.spec import RestoreSpec
from restow.run.plan.copies import better_versions, duplicates
from restow.run.plan.dependencies import Dependencies, needed
from restow.run.plan.filters import MESSAGES, Filters
from restow.run.plan.spelling import Spelling
from restow.run.plan.stages import make_stages

_EXCLUDED = {why: (Outcome.EXCLUDED, why, message) for why, message in MESSAGES.items()}


def make_plan(
    backup: Backup,
    spec: RestoreSpec,
    catalog: Catalog,
    *,
    stand_ins: bool,
    live: Callable[[Ref], Obj | None] | None = None,
) -> Plan:
    """Selects the items and sorts them into stages. `live` reads the target, if that is a cluster."""
    if barred := [name for name in spec.included_resources if current(name) in NEVER_RESTORED]:
        raise RestowError(f"{barred[0]} belong to the source cluster and are never restored")
    for crd in backup.by_resource.get(CRDS, []):
        catalog.define(apis_defined_by(backup.find(crd) or {}))
    filters = Filters(spec, backup, catalog)
    warnings = Spelling(catalog, backup).check(spec)
    objections = filters.objections()
    chosen = [ref for ref in backup.entries if ref not in objections] if objections else [*backup.entries]
    if not chosen:
        hints = "".join(f"\n  {warning.message}" for warning in warnings)
        raise RestowError(
            f"the filters select none of the {len(backup.entries)} items of {backup.label}{hints}"
        )

    dependencies = Dependencies(backup, filters, spec, live)
    chosen += dependencies.of(chosen, objections) if live or spec.with_dependencies else ()
    extras = needed(chosen, objections, backup, filters, spec)
    selected = {*chosen, *extras}
    twins = duplicates(selected, backup, catalog)
    left_out = dict(zip(objections, map(_EXCLUDED.__getitem__, objections.values()), strict=True))
    for ref in selected if left_out else ():
        left_out.pop(ref, None)
    for ref, twin in twins.items():
        left_out[ref] = Outcome.SKIPPED, "duplicate", f"the same object as {twin}"
    selected -= twins.keys()
    groups = {name: [*filter(selected.__contains__, refs)] for name, refs in backup.by_resource.items()}
    lacking = _lacking_namespaces(groups, spec) if stand_ins else set()
    groups[NAMESPACES] = sorted([*groups.get(NAMESPACES, ()), *lacking])
    plan = Plan(
        stages=make_stages(groups, spec, catalog, backup),
        selected=selected,
        left_out=dict(sorted(left_out.items())) if twins else left_out,
        versions=better_versions(selected, backup, catalog),
        stand_ins=lacking,
        needed=extras,
        bring=partial(_bring, selected, twins, backup, filters, spec),
        warnings=[*backup.warnings, *warnings],
    )
    for account, notice in dependencies.bindings_left_behind(selected) if objections else ():
        plan.item_warnings.setdefault(account, []).append(notice)
    return plan


def _bring(
    selected: set[Ref],
    twins: dict[Ref, Ref],
    backup: Backup,
    filters: Filters,
    spec: RestoreSpec,
    need: Ref,
    must_include: bool,
) -> list[Ref]:
    ref = twins.get(need, need)
    if ref in selected:
        return [ref]
    may_come = not filters.bars_name(ref) if must_include else filters.admits_needed(ref, vital=False)
    if ref not in backup.entries or not may_come:
        return []
    before = needed([ref], backup.entries.keys() - selected, backup, filters, spec) - {ref}
    selected.update(before, [ref])
    return [*sorted(before, key=lambda other: (other.resource not in (CRDS, NAMESPACES), other)), ref]


def _lacking_namespaces(selected: dict[str, list[Ref]], spec: RestoreSpec) -> set[Ref]:
    restorable = (refs for resource, refs in selected.items() if current(resource) not in NEVER_RESTORED)
    used = {ref[1] for refs in restorable for ref in refs} - {""}
    saved = {spec.target_namespace(ref.name) for ref in selected.get(NAMESPACES, ())}
    lacking = {spec.target_namespace(name): name for name in sorted(used)}
    return {Ref(NAMESPACES, "", name) for target, name in lacking.items() if target not in saved}
