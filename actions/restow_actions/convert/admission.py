"""Webhook configurations of v1beta1 and policy bindings of v1alpha1: their defaults are gone."""

from itertools import count

from restow.sdk import Obj
from restow_actions.convert.shape import Shape, Warn, fill, parts, shapes, unchanged

_BETA_DEFAULTS = {
    "admissionReviewVersions": ["v1beta1"],
    "failurePolicy": "Ignore",
    "matchPolicy": "Exact",
    "sideEffects": "Unknown",  # v1 refuses it. The clean-up of webhooks deals with that, in any version.
    "timeoutSeconds": 30,
}
_V1_DEFAULTS = {"failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": 10}


def _webhooks_up(obj: Obj, warn: Warn) -> None:
    webhooks = parts(obj, "webhooks/*")
    for webhook in webhooks:
        fill(webhook, _BETA_DEFAULTS)
    _make_names_unique(webhooks, warn)


def _make_names_unique(webhooks: list[Obj], warn: Warn) -> None:
    names = [webhook.get("name") for webhook in webhooks]
    for index, name in enumerate(names):
        if name and name in names[:index]:
            first, dot, rest = name.partition(".")
            numbered = (f"{first}-{number}{dot}{rest}" for number in count(2))
            names[index] = webhooks[index]["name"] = next(new for new in numbered if new not in names)
            warn("webhook-renamed", f"v1 demands unique names, so another {name} is now {names[index]}")


def _webhooks_down(obj: Obj, warn: Warn) -> None:
    for webhook in parts(obj, "webhooks/*"):
        fill(webhook, _V1_DEFAULTS)


def _binding_up(obj: Obj, warn: Warn) -> None:
    """The first bindings could only deny."""
    fill(obj, {"spec": {"validationActions": ["Deny"]}})
    _deny_without_parameters(obj, warn)


def _deny_without_parameters(obj: Obj, warn: Warn) -> None:
    for reference in parts(obj, "spec/paramRef"):
        fill(reference, {"parameterNotFoundAction": "Deny"})


_GROUP = "admissionregistration.k8s.io"
_WEBHOOK_KINDS = "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
SHAPES = {
    **shapes(_GROUP, "v1beta1", _WEBHOOK_KINDS, Shape(_webhooks_up, _webhooks_down)),
    **shapes(_GROUP, "v1alpha1", "ValidatingAdmissionPolicyBinding", Shape(_binding_up, unchanged)),
    **shapes(
        _GROUP, "v1alpha1", "MutatingAdmissionPolicyBinding", Shape(_deny_without_parameters, unchanged)
    ),
}
