"""When a rule renames a PVC, the references to it follow."""

from collections.abc import Callable

from restow import kinds
from restow.sdk import Context, Item, ItemError, ItemSkipped, Order, Ref, Role
from restow_actions.mappings.claims import ClaimFields
from restow_actions.safety.renamed_claims import check_new_names

Named = set[tuple[str, Ref]]  # The PVCs that an item names, each after the place that does.


class RenamedClaims:
    """Learns the new names before the first write, by trying the rules on a copy of each PVC."""

    def __init__(self, context: Context, try_rules: Callable[[Item], None]) -> None:
        self._context, self._try_rules, self._fields = context, try_rules, ClaimFields(context)
        self._earlier = context.pipeline(Role.CONVERT, Role.MAP, before=Order.RULES)
        self._renames: dict[Ref, str] = {}  # By the names that the mapping has left.

    def prepare(self, rules_cover_claims: bool) -> None:
        context, renames = self._context, {}
        for ref in filter(context.selects, context.saved_refs(kinds.CLAIMS) if rules_cover_claims else ()):
            mapped = context.in_target(ref).name
            if (item := self._after_rules(ref)) and (new := item.metadata["name"]) != mapped:
                context.claim_names[ref] = renames[ref._replace(name=mapped)] = new
        self._renames = renames
        check_new_names(context, self._after_rules)

    def _after_rules(self, ref: Ref) -> Item | None:
        try:
            if item := self._context.saved_item(ref):
                self._earlier.run(item)
                self._try_rules(item)
        except (ItemError, ItemSkipped):
            return None
        return item

    @property
    def are_renamed(self) -> bool:
        return bool(self._renames)

    def named_by(self, item: Item) -> Named:
        return {(field.place, field.claim) for field in self._fields.of(item)} if self._renames else set()

    def follow(self, item: Item, before: Named) -> None:
        """Renames the references that the rules have left as they were."""
        places, claims = {place for place, _ in before}, {claim for _, claim in before}
        for holder, key, claim, place in self._fields.of(item) if before else ():
            is_untouched = (place, claim) in before if place in places else claim in claims
            if is_untouched and claim in self._renames:
                holder[key] = self._renames[claim]

    def check_foreseen(self, item: Item, name_before: str) -> None:
        """Fails a PVC that gets another name than its copy did, since the references go by that."""
        if item.resource != kinds.CLAIMS or not self._context.selects(item.ref):
            return
        name, foreseen = item.metadata["name"], self._context.in_target(item.ref).name
        if name != foreseen and (name != name_before or item.ref._replace(name=name) in self._renames):
            cause = f"the rules name it {name}, but references name it {foreseen}"
            advice = "Rename it with --claim-mappings, or have the rule match it by its name"
            item.fail("data-not-restored", f"{cause}. {advice}")
