"""Which PVCs a workload uses."""

import re
from collections.abc import Iterable

from restow.kinds.paths import dig, find
from restow.kinds.resources import POD_SPECS, PODS
from restow.model.objects import Obj

SELECTED_NODE = "volume.kubernetes.io/selected-node"
# The parameters with which NFS, SMB, Azure, EFS and local-path classes name a new volume's folder or share.
_PLACES = ("subdir", "pathpattern", "subpathpattern", "sharename", "containername")
_UNIQUE = re.compile(r"pvc\.(metadata\.)?namespace|pv\.?(metadata\.)?name", re.IGNORECASE)


def fixed_place(storage_class: Obj | None) -> str:
    """Returns the parameter by which a class gives PVCs in different namespaces one folder, if it has one."""
    parameters = dig(storage_class, "parameters") or {}
    for key, value in parameters.items():
        has_a_suffix = key == "subPathPattern" and parameters.get("ensureUniqueDirectory") != "false"
        if key.lower() in _PLACES and value and not (has_a_suffix or _UNIQUE.search(value)):
            return str(key)
    return ""


def claim_keys(resource: str, workload: Obj | None) -> set[str]:
    """Returns the names of the PVCs that a workload mounts, and the stems of those of a StatefulSet."""
    name = dig(workload, "metadata", "name")
    mounted = find(workload, f"{POD_SPECS[resource]}/volumes/*/persistentVolumeClaim/claimName")
    templates = find(workload, "spec/volumeClaimTemplates/*/metadata/name")
    volumes = find(workload, "spec/volumes/*") if resource == PODS else ()
    mounted += (f"{name}-{each.get('name')}" for each in volumes if "ephemeral" in each)
    return {*mounted, *(f"{template}-{name}-" for template in templates)}


def stem_of(claim: str) -> str:
    """Returns a PVC's name without its ordinal. No name ends in a hyphen, as a stem does."""
    return re.sub(r"(?<=-)[0-9]+$", "", claim)


def uses_claim(resource: str, workload: Obj | None, claim: str) -> bool:
    return not claim_keys(resource, workload).isdisjoint((claim, stem_of(claim)))


def placement_of(resource: str, workload: Obj, claim: str, others: Iterable[str]) -> Obj:
    """Returns what decides where a PVC's volume is made. `others` may have its StatefulSet's other PVCs."""
    [template] = find(workload, POD_SPECS[resource].removesuffix("spec"))
    metadata = {"name": workload["metadata"]["name"], "labels": dig(template, "metadata", "labels")}
    ordinal = claim.removeprefix(stem_of(claim))
    mounted = {key + ordinal if key.endswith("-") else key for key in claim_keys(resource, workload)}
    return {
        "template": {"metadata": metadata, "spec": template["spec"]},
        "near": sorted(mounted - {claim}),
        "apart": sorted({each for each in others if ordinal and stem_of(each) == stem_of(claim)} - {claim}),
    }
