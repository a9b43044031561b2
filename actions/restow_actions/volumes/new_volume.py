"""The volume that a claim is given for its data. It gets the old one's reclaim policy and labels."""

import re
from functools import cached_property

from restow.model.volume_data import VolumeData
from restow.sdk import Context, Item, ItemError, NotYet, Obj, Ref, kinds
from restow.sdk.paths import dig
from restow_actions.pods import claims_of
from restow_actions.volumes.way import MOVER_LABEL, destination

_PLACE = re.compile(r"(.*/)?(zone|region|hostname)")  # True of the old disk alone.


class NewVolumes:
    def __init__(self, context: Context) -> None:
        self._context = context

    def settle(self, item: Item, data: VolumeData) -> None:
        """Raises NotYet until the claim is bound. From a CSI snapshot, that is when its data is there."""
        context = self._context
        if not (claim := context.cluster.get(destination(item, context))):
            raise ItemError("data-failed", "the claim was deleted during the restore")
        if dig(claim, "status", "phase") == "Bound":
            self._carry_over(item, Ref(kinds.VOLUMES, "", claim["spec"]["volumeName"]), data.settings)
        elif data.method == "csi" and self._waits_for_a_pod(item, claim):
            message = "its snapshot is ready, but its volume is made only once a Pod uses it"
            item.warn("claim-unbound", f"{message}, and then has its class's reclaim policy")
        else:
            limit = context.spec.resource_timeout
            message = f"it was not bound within {limit:g}s (--resource-timeout): see the claim's events"
            raise NotYet("data-timeout", message, patience=limit)

    def _carry_over(self, item: Item, ref: Ref, settings: Obj) -> None:
        cluster, old = self._context.cluster, settings.get("labels") or {}
        try:
            volume = cluster.get(ref) if settings else None
            present = {MOVER_LABEL, *(dig(volume, "metadata", "labels") or ())}
            labels = {key: old[key] for key in old.keys() - present if not _PLACE.fullmatch(key)}
            policy = dig(volume, "spec", "persistentVolumeReclaimPolicy")
            wanted = settings.get("reclaimPolicy") or policy
            if labels or wanted != policy:
                cluster.patch(
                    ref, {"metadata": {"labels": labels}, "spec": {"persistentVolumeReclaimPolicy": wanted}}
                )
        except ItemError as error:
            message = f"its volume {ref.name} did not get the old one's reclaim policy and labels: {error}"
            item.warn("volume-settings-lost", message)

    def _waits_for_a_pod(self, item: Item, claim: Obj) -> bool:
        """Whether it stays unbound until some Pod comes that is no part of this restore."""
        context, name = self._context, kinds.storage_class_of(claim)
        if not name or dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node"):
            return False
        if not context.spec.paused and any(map(context.restores, self._users.get(item.ref, ()))):
            return False
        storage_class = context.cluster.get(Ref(kinds.STORAGE_CLASSES, "", name))
        return bool(dig(storage_class, "volumeBindingMode") == "WaitForFirstConsumer")

    @cached_property
    def _users(self) -> dict[Ref, list[Ref]]:
        """The backup's Pods, by the claims that they use."""
        users: dict[Ref, list[Ref]] = {}
        for pod in self._context.saved_refs(kinds.PODS):
            for name in claims_of(self._context.saved(pod)).values():
                users.setdefault(Ref(kinds.CLAIMS, pod.namespace, name), []).append(pod)
        return users
