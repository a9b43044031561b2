"""Versions that nothing can be converted from, and what took their place."""

from restow_actions.convert.shape import Shape, shapes


def _replaced_by(replacement: str) -> Shape:
    return Shape(up=None, replacement=replacement)


_POD_SECURITY = _replaced_by("Pod Security Admission, set by a namespace's pod-security.kubernetes.io labels")
_DRIVER_ALLOCATION = _replaced_by("the DeviceClasses and ResourceClaims of a current driver")
_DRIVER_KINDS = (
    "PodScheduling PodSchedulingContext ResourceClaim ResourceClaimParameters ResourceClaimTemplate "
    "ResourceClass ResourceClassParameters ResourceSlice"
)
_WEBHOOK = _replaced_by("a mutating admission webhook or policy")

SHAPES = {
    **shapes("extensions", "v1beta1", "PodSecurityPolicy", _POD_SECURITY),
    **shapes("policy", "v1beta1", "PodSecurityPolicy", _POD_SECURITY),
    **shapes("settings.k8s.io", "v1alpha1", "PodPreset", _WEBHOOK),
    **shapes("admissionregistration.k8s.io", "v1alpha1", "InitializerConfiguration", _WEBHOOK),
    **shapes(
        "auditregistration.k8s.io", "v1alpha1", "AuditSink", _replaced_by("--audit-webhook-config-file")
    ),
    **shapes(
        "networking.k8s.io", "v1alpha1", "ClusterCIDR", _replaced_by("the network plugin's address pools")
    ),
    **shapes("resource.k8s.io", "v1alpha1 v1alpha2", _DRIVER_KINDS, _DRIVER_ALLOCATION),
    **shapes("resource.k8s.io", "v1alpha3", "PodSchedulingContext", _DRIVER_ALLOCATION),
}
