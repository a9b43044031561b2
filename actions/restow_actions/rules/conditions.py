"""Which items a rule is for."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from restow.model.documents import Model
from restow.model.fields import Globs
from restow.model.globs import compile_glob, matches_any
from restow.model.selectors import LabelSelector
from restow.sdk import Item
from restow_actions.rules.operations import Match, Regex
from restow_actions.rules.places import locate
from restow_actions.rules.regexes import compile_regex
from restow_actions.rules.scalars import Unquoted, meaning
from restow_actions.rules.schema import UNKNOWN

# Velero's documentation promises more of these than its code gives. They mean what was promised.
_AS_DOCUMENTED = {"*.*": "**", "persistentvolumeclaims.storage.k8s.io": "persistentvolumeclaims"}


class Conditions(Model):
    group_resource: Annotated[str, Field(min_length=1)]
    namespaces: Globs = ()
    resource_name_regex: Regex = ""
    label_selector: LabelSelector | None = None
    matches: tuple[Match, ...] = ()

    @field_validator("group_resource")
    @classmethod
    def _is_a_glob(cls, pattern: str) -> str:
        compile_glob(pattern, ".")
        return pattern

    @field_validator("label_selector", mode="before")
    @classmethod
    def _booleans_as_in_velero(cls, value: Any) -> Any:
        """An unquoted `True` or `yes` selects the label value `true`."""
        if isinstance(value, dict):
            return {
                key: child if key == "key" else cls._booleans_as_in_velero(child)
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [cls._booleans_as_in_velero(child) for child in value]
        is_boolean = isinstance(value, bool) or (
            isinstance(value, Unquoted) and isinstance(meaning(value), bool)
        )
        return str(meaning(str(value))).lower() if is_boolean else value

    def covers(self, resource: str) -> bool:
        if resource == "namespaces":  # Velero never patches one, so no glob was written with them in mind.
            return self.group_resource == resource
        pattern = _AS_DOCUMENTED.get(self.group_resource, self.group_resource)
        return bool(compile_glob(pattern, ".").fullmatch(resource))

    def covers_in_velero(self, resource: str) -> bool:
        return resource != "namespaces" and bool(compile_glob(self.group_resource, ".").fullmatch(resource))

    def hold(self, item: Item) -> bool:
        namespace = item.ref.namespace
        return bool(
            (self.covers(item.resource) or self.covers(item.ref.resource))
            and (not namespace or not self.namespaces or matches_any(self.namespaces, namespace))
            and (
                not self.resource_name_regex or compile_regex(self.resource_name_regex).search(item.ref.name)
            )
            and (not self.label_selector or self.label_selector.matches(item.metadata.get("labels")))
            and all(match.holds(locate(item.body, UNKNOWN, match.path)) for match in self.matches)
        )
