"""What one rule did in a restore, for the summary."""

from collections.abc import Collection
from dataclasses import dataclass, field

from restow.model.errors import suggestion
from restow.sdk import Context, Ref
from restow_actions.rules.files import Rule


@dataclass(slots=True)
class Tally:
    """Threads share it without a lock, as each only adds to a set or removes its own item."""

    name: str
    rule: Rule
    matched: set[Ref] = field(default_factory=set)
    fruitful: set[int] = field(default_factory=set)  # The patches that found something to edit.

    def report(self, context: Context, resources: Collection[str]) -> None:
        """`resources` are those of all the items that the rule was tried on."""
        pattern = self.rule.conditions.group_resource
        scope = " ('*' covers the core group only; '**' covers every group)" if pattern == "*" else ""
        context.remark(f"{self.name} matched {_items(len(self.matched))}{scope}")
        if self.matched:
            self._warn_of_reach(context)
            self._warn_of_fruitless_patches(context)
        else:
            context.warn("rule-unmatched", f"{self.name} matched nothing{scope or self._why_not(resources)}")

    def _why_not(self, resources: Collection[str]) -> str:
        conditions = self.rule.conditions
        if any(map(conditions.covers, resources)):
            return ""
        plural = conditions.group_resource.partition(".")[0].lower()
        alike = sorted(resource for resource in resources if resource.startswith(plural))
        hint = f"; did you mean {alike[0]!r}?" if alike else suggestion(conditions.group_resource, resources)
        return f": no restored item has the groupResource {conditions.group_resource!r}{hint}"

    def _warn_of_reach(self, context: Context) -> None:
        conditions = self.rule.conditions
        unscoped = [ref for ref in self.matched if not ref.namespace]
        if unscoped and conditions.namespaces and "*" not in conditions.namespaces:
            context.warn(
                "rule-cluster-scoped",
                f"{self.name} matched {_items(len(unscoped))} at cluster scope, such as {min(unscoped)}: "
                "as in Velero, 'namespaces' limits namespaced items only",
            )
        if beyond := [
            ref
            for ref in self.matched
            if conditions.covers(ref.resource) and not conditions.covers_in_velero(ref.resource)
        ]:
            context.warn(
                "rule-wider-than-velero",
                f"{self.name} matched {_items(len(beyond))} that Velero passes over, such as {min(beyond)}: "
                f"{conditions.group_resource!r} means here what Velero's documentation says of it",
            )

    def _warn_of_fruitless_patches(self, context: Context) -> None:
        for index, patch in enumerate(self.rule.patches):
            if (patch.is_wild or patch.pattern) and index not in self.fruitful:
                message = f"{self.name}: patches[{index}] found nothing to edit at {patch.path} in any item"
                context.warn("rule-patch-unmatched", message)


def _items(count: int) -> str:
    return f"{count} item{'' if count == 1 else 's'}"
