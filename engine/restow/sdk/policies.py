"""What a restore may do to an object that the target has already."""

from restow.model.spec import Policy
from restow.sdk.context import Context


def policy_for(resource: str, context: Context) -> Policy:
    """The first policy that names the resource, else the general one."""
    policies = context.spec.existing_resource_policies.items()
    own = (policy for name, policy in policies if context.resource_filter([name])(resource))
    return next(own, context.spec.existing_resource_policy)
