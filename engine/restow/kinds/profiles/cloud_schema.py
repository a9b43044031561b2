"""The form of a cloud's profile."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from restow.kinds.profiles.schema import Globs, Metadata, Names, Section, Text, checked_regex
from restow.kinds.quantities import parse_quantity


def _quantity(text: str) -> str:
    parse_quantity(text)
    return text


class LoadBalancers(Section):
    """How a Service of the type LoadBalancer is made internal."""

    classes: Globs = ()
    """The values of loadBalancerClass that the cloud's own controllers serve."""
    internal: dict[str, Text] = {}  # noqa: RUF012
    """The annotations to set. If there are two, each is read by another controller."""
    also_internal: dict[str, Annotated[Text, AfterValidator(checked_regex)]] = {}  # noqa: RUF012
    """Annotations that are recognised and never written, with a regular expression for the value."""


class Ingresses(Section):
    """The cloud's own controllers for Ingresses and Gateways."""

    controllers: Globs = ()
    """By their names in an IngressClass, or by the usual names of the class."""
    internal: dict[str, Text] = {}  # noqa: RUF012
    """The annotation that makes an Ingress internal."""
    built_in_classes: Globs = ()
    """Classes that need no IngressClass. The first also serves an Ingress that has no class."""
    annotation_only: Globs = ()
    """Classes that work only in the annotation kubernetes.io/ingress.class."""
    internal_gateway_classes: Globs = ()


class Cloud(Section):
    """What only one cloud understands. Its name is that of the provider."""

    api_version: Literal["restow.io/v1"]
    kind: Literal["Cloud"]
    metadata: Metadata = Metadata.empty()
    aliases: Names = ()
    node_ids: Globs = ()
    """What the providerID of a node looks like."""
    drivers: Globs = ()
    """CSI drivers, in-tree provisioners and in-tree types of volume."""
    node_labels: Globs = ()
    """Labels that only its nodes have."""
    portable_node_labels: Globs = ()
    """Those of them that an autoscaler or an installer may set elsewhere too."""
    node_pool_labels: Names = ()
    identities: Globs = ()
    """Annotations that give a ServiceAccount or a Pod a role in the cloud."""
    finalizers: Globs = ()
    minimum_disk_size: Annotated[str, AfterValidator(_quantity)] = ""
    on_premises: bool = False
    """A private address does not show that a load balancer is internal."""
    load_balancers: LoadBalancers = LoadBalancers.empty()
    ingresses: Ingresses = Ingresses.empty()
