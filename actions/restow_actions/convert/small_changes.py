"""Kinds whose old versions differ in a field or a few."""

from restow.sdk import Obj
from restow_actions.convert.shape import NOT_CONVERTED, Shape, Warn, parts, renamed, shapes

_RBAC = "rbac.authorization.k8s.io"

# To the core group, since events.k8s.io/v1 refuses to create an event that has the deprecated fields.
_EVENT = {
    "regarding": "involvedObject",
    "note": "message",
    "reportingController": "reportingComponent",
    "deprecatedSource": "source",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
    "deprecatedCount": "count",
    "series/state": "",
}
_RUNTIME_CLASS = {
    "spec/runtimeHandler": "handler",
    "spec/overhead": "overhead",
    "spec/scheduling": "scheduling",
}


def _subjects_up(obj: Obj, warn: Warn) -> None:
    for subject in parts(obj, "subjects/*"):
        subject.pop("apiVersion", None)
        if subject.get("kind") == "User" and subject.get("name") == "*":
            subject.update(kind="Group", name="system:authenticated")
        if subject.get("kind") in ("User", "Group"):
            subject["apiGroup"] = _RBAC


def _lease_candidate_up(obj: Obj, warn: Warn) -> None:
    for spec in parts(obj, "spec"):
        if strategies := spec.pop("preferredStrategies", None):
            spec["strategy"], *others = strategies
            if others:
                warn(NOT_CONVERTED, f"dropped all strategies but the first: {', '.join(others)}")


SHAPES = {
    **shapes(_RBAC, "v1alpha1", "RoleBinding ClusterRoleBinding", Shape(_subjects_up)),
    **shapes("coordination.k8s.io", "v1alpha1", "LeaseCandidate", Shape(_lease_candidate_up)),
    **shapes("events.k8s.io", "v1beta1 v1", "Event", renamed(_EVENT)),
    **shapes("networking.k8s.io", "v1alpha1", "IPAddress", renamed({"spec/parentRef/uid": ""})),
    **shapes("node.k8s.io", "v1alpha1", "RuntimeClass", renamed(_RUNTIME_CLASS)),
}
