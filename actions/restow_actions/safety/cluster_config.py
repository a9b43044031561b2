"""The target's own identity: its network, its DNS, and who may log in to it or join it."""

from functools import cache

from restow.sdk import Action, Context, Item, globs
from restow_actions.ecosystem.distributions import CLUSTER_CONFIG, Owned
from restow_actions.related import destination_of


class ClusterConfig(Action):
    """Skips what a distribution or installer keeps for itself, such as aws-auth and bootstrap tokens."""

    name = "cluster-config"
    restore_only = True

    def idle(self, context: Context) -> str | None:
        return "the cluster's own configuration is allowed" if self.name in context.spec.allow else None

    def apply(self, item: Item, context: Context) -> None:
        ref = destination_of(item, context)
        for owner, row in _rows_for(ref.resource, ref.namespace):
            if row.covers(ref, item.body) and not context.undoes(ref):
                advice = "--allow cluster-config restores it anyway"
                item.skip("cluster-config", f"each {owner} cluster has its own; {advice}")


@cache
def _rows_for(resource: str, namespace: str) -> list[tuple[str, Owned]]:
    return [
        (owner, row)
        for owner, rows in CLUSTER_CONFIG.items()
        for row in rows
        if globs.matches_any(tuple(row.namespaces.split(" ")), namespace)
        and globs.matches_any(tuple(row.resources.split(" ")), resource)
    ]
