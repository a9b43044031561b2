"""One version of one resource, as discovery describes it."""

from typing import NamedTuple
from urllib.parse import quote


class Api(NamedTuple):
    resource: str  # `plural.group`
    api_version: str
    kind: str
    namespaced: bool
    short_names: tuple[str, ...] = ()
    has_status: bool = False  # As a subresource.
    creatable: bool = True

    def path(self, namespace: str = "", name: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ("namespaces", namespace) if namespace and self.namespaced else ()
        steps = (*scope, self.resource.partition(".")[0], name)
        return f"/{root}/{self.api_version}/" + "/".join(quote(step, safe=":") for step in steps if step)
