"""The init container that holds a Pod back until the node agent has marked each volume as done."""

from collections.abc import Iterable
from typing import Any

from restow import velero
from restow.sdk import Obj, RestowError, dig, find, parse_quantity
from restow.util import documents
from restow.velero.volume_data import WAIT_MOUNTS
from restow_actions.volumes.method import not_restorable
from restow_actions.volumes.node_agent import V1_16, NodeAgent, image_parts, release_of

NAMES = (velero.WAIT_CONTAINER, "restic-wait")
_PLUGIN = "velero.io/pod-volume-restore"
_LOCKED_DOWN = {
    "runAsUser": 1000,
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_IDENTITY = ("runAsUser", "runAsGroup")
_SECURITY_KEYS: dict[str, tuple[str, Any]] = {
    "secCtxRunAsUser": ("runAsUser", int),
    "secCtxRunAsGroup": ("runAsGroup", int),
    "secCtxAllowPrivilegeEscalation": ("allowPrivilegeEscalation", bool),
    "secCtx": ("", dict),
}


class WaitContainer:
    """As the target's Velero is set up to make it. Bad settings raise ItemError."""

    def __init__(self, agent: NodeAgent) -> None:
        self._config, self._source = _config(agent)
        self._image = self._choose_image(agent)
        self._security, self._resources = self._security_context(), self._amounts()

    def for_pod(self, pod: Obj, volumes: Iterable[str], mark: str) -> Obj:
        fields = {"POD_NAMESPACE": "metadata.namespace", "POD_NAME": "metadata.name"}
        return {
            "name": velero.WAIT_CONTAINER,
            "image": self._image,
            "command": [self._config.get("command") or "/velero-restore-helper"],
            "args": [mark],
            "env": [
                {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}
                for name, path in fields.items()
            ],
            "resources": self._resources,
            "securityContext": self._security or _as_the_workload(pod),
            "volumeMounts": [{"name": name, "mountPath": WAIT_MOUNTS + name} for name in sorted(volumes)],
        }

    def _choose_image(self, agent: NodeAgent) -> str:
        image, advice = agent.image, f"give the wait container's image in a ConfigMap for {_PLUGIN}"
        (name, tag, _), chosen = image_parts(image), self._config.get("image", "")
        if "/" in chosen:  # Velero passes over any other.
            return f"{chosen}:{tag}" if tag and not any(image_parts(chosen)[1:]) else chosen
        if not image:
            raise not_restorable(f"Velero's image is unknown: {advice}")
        if not agent.is_before(V1_16):
            return image
        if release_of(image):  # Velero's digest is not the helper's, so only the tag is kept.
            return f"{name}-restore-helper:{tag}"
        cause = f"Velero before v1.16 has no restore helper in its image, and {image} names no release"
        raise not_restorable(f"{cause}: {advice}")

    def _amounts(self) -> Obj:
        amounts: Obj = {"requests": {}, "limits": {}}
        for resource, prefix, default in (("cpu", "cpu", "100m"), ("memory", "mem", "128Mi")):
            for side, key in (("requests", f"{prefix}Request"), ("limits", f"{prefix}Limit")):
                amount = self._config.get(key) or default
                try:
                    if parse_quantity(amount):  # Zero stands for no bound.
                        amounts[side][resource] = amount
                except ValueError:
                    raise not_restorable(f"{key} of {self._source} is not a quantity: {amount!r}") from None
        return amounts

    def _security_context(self) -> Obj:
        context: Obj = {}
        for key, (field, kind) in _SECURITY_KEYS.items():
            if text := self._config.get(key):
                try:
                    values = documents.Document(source=f"{key} of {self._source}", text=text).values()
                except RestowError as error:
                    raise not_restorable(str(error)) from None
                value: Any = values[0] if len(values) == 1 else None
                if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
                    raise not_restorable(f"{key} of {self._source} cannot be read: {text!r}")
                context |= {field: value} if field else value
        return context


def _as_the_workload(pod: Obj) -> Obj:
    """Returns a security context with the Pod's own user. Another could not enter a volume of mode 0700."""
    own: Obj | None = dig(next(iter(find(pod, "spec/containers/*")), None), "securityContext")
    if own is not None:
        return own
    shared = dig(pod, "spec", "securityContext") or {}
    context = _LOCKED_DOWN | {key: shared[key] for key in _IDENTITY if shared.get(key) is not None}
    if context["runAsUser"] == 0:
        del context["runAsNonRoot"]
    return context


def waited_for(pod: Obj | None) -> list[str]:
    """The volumes that a Pod's wait container watches."""
    mounts = find(wait_containers(pod), "*/volumeMounts/*")
    return [mount["name"] for mount in mounts if mount["mountPath"].startswith(WAIT_MOUNTS)]


def wait_containers(pod: Obj | None) -> list[Obj]:
    return [each for each in find(pod, "spec/initContainers/*") if each.get("name") == velero.WAIT_CONTAINER]


def _config(agent: NodeAgent) -> tuple[dict[str, str], str]:
    found = {
        name: config_map.get("data") or {}
        for name, config_map in (agent.installed("configmaps") or {}).items()
        if "velero.io/plugin-config" in (labels := dig(config_map, "metadata", "labels") or {})
        and labels.get(_PLUGIN) == "RestoreItemAction"
    }
    if len(found) > 1:
        raise not_restorable(
            f"the ConfigMaps {' and '.join(sorted(found))} both configure {_PLUGIN}; keep one"
        )
    return next(((data, f"the ConfigMap {agent.namespace}/{name}") for name, data in found.items()), ({}, ""))
