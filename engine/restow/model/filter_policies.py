"""Velero's resource policy for a restore: filters that differ by namespace and by kind."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from restow.model.selectors import LabelSelector
from restow.util.documents import Model
from restow.util.syntax import Globs, NameGlobs


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"the {what} {repeated[0]!r} is given twice")


class ResourceFilter(Model):
    """Selects among the objects of some kinds. With no kinds, or `*`, it is for all that no other names."""

    kinds: Globs = ()
    label_selector: LabelSelector | None = None
    or_label_selectors: tuple[LabelSelector, ...] = ()
    names: NameGlobs = ()
    excluded_names: NameGlobs = ()

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        if self.or_label_selectors and self.label_selector not in (None, LabelSelector()):
            raise ValueError("give either labelSelector or orLabelSelectors, not both")
        if "*" in self.kinds and len(self.kinds) > 1:
            raise ValueError("the kind '*' needs a filter of its own")
        if self.is_catch_all and (self.names or self.excluded_names):
            raise ValueError("names and excludedNames need kinds")
        return self

    @property
    def is_catch_all(self) -> bool:
        return self.kinds in ((), ("*",))

    @property
    def selectors(self) -> tuple[LabelSelector, ...]:
        """Those of which an object must match one. As in Velero, an empty one counts as not given."""
        given = self.label_selector, *self.or_label_selectors
        return tuple(each for each in given if each and (each.match_labels or each.match_expressions))


class FilterPolicy(Model):
    resource_filters: tuple[ResourceFilter, ...]

    @model_validator(mode="after")
    def _one_filter_for_each_kind(self) -> Self:
        if not self.resource_filters:
            raise ValueError("resourceFilters is empty")
        _refuse_repeats("kind", (kind for each in self.resource_filters for kind in each.kinds or "*"))
        return self


class ClusterPolicy(FilterPolicy):
    """Narrows the cluster-scoped kinds that it names, and leaves the others alone."""

    @model_validator(mode="after")
    def _no_catch_all(self) -> Self:
        if any(each.is_catch_all for each in self.resource_filters):
            raise ValueError("each of its resourceFilters must name its kinds")
        return self


class NamespacePolicy(FilterPolicy):
    """Says all that is selected in some namespaces."""

    namespaces: Globs

    @model_validator(mode="after")
    def _has_a_namespace(self) -> Self:
        if not self.namespaces:
            raise ValueError("namespaces is empty")
        return self


def _one_for_each_namespace(policies: tuple[NamespacePolicy, ...]) -> tuple[NamespacePolicy, ...]:
    _refuse_repeats("namespace", (pattern for policy in policies for pattern in policy.namespaces))
    return policies


NamespacePolicies = Annotated[tuple[NamespacePolicy, ...], AfterValidator(_one_for_each_namespace)]


class ResourcePolicy(Model):
    """The text in the ConfigMap that a Restore's `resourcePolicy` names."""

    version: Literal["v1"]
    namespaced_filter_policies: NamespacePolicies = ()
    cluster_scoped_filter_policy: ClusterPolicy | None = None
    volume_policies: Any = None
    include_exclude_policy: Any = None

    @field_validator("volume_policies", "include_exclude_policy")
    @classmethod
    def _only_for_backups(cls, value: Any) -> None:
        if value:
            raise ValueError("only a backup takes that")


POLICY_FIELDS = ("namespaced_filter_policies", "cluster_scoped_filter_policy")  # RestoreSpec has them too.
