"""The names of resources, labels and annotations, and facts about each kind."""

from typing import Literal, NamedTuple

from restow.kinds.paths import dig, find
from restow.model.objects import Obj, Ref

CRDS = "customresourcedefinitions.apiextensions.k8s.io"
NAMESPACES = "namespaces"
PODS = "pods"
SECRETS = "secrets"
SERVICES = "services"
SERVICE_ACCOUNTS = "serviceaccounts"
CLAIMS = "persistentvolumeclaims"
VOLUMES = "persistentvolumes"
SNAPSHOTS = "volumesnapshots.snapshot.storage.k8s.io"
SNAPSHOT_CONTENTS = "volumesnapshotcontents.snapshot.storage.k8s.io"
SNAPSHOT_CLASSES = "volumesnapshotclasses.snapshot.storage.k8s.io"
GROUP_SNAPSHOTS = "volumegroupsnapshots.groupsnapshot.storage.k8s.io"
GROUP_CONTENTS = "volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io"
STORAGE_CLASSES = "storageclasses.storage.k8s.io"
PRIORITY_CLASSES = "priorityclasses.scheduling.k8s.io"
RUNTIME_CLASSES = "runtimeclasses.node.k8s.io"
INGRESSES = "ingresses.networking.k8s.io"
NETWORK_POLICIES = "networkpolicies.networking.k8s.io"
INGRESS_CLASSES = "ingressclasses.networking.k8s.io"
API_SERVICES = "apiservices.apiregistration.k8s.io"
REPLICA_SETS = "replicasets.apps"
STATEFUL_SETS = "statefulsets.apps"
JOBS = "jobs.batch"
CRON_JOBS = "cronjobs.batch"
ROLE_BINDINGS = "rolebindings.rbac.authorization.k8s.io"
CLUSTER_ROLE_BINDINGS = "clusterrolebindings.rbac.authorization.k8s.io"
WEBHOOK_CONFIGURATIONS = (
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
)

BACKUP_LABEL = "velero.io/backup-name"
RESTORE_LABEL = "velero.io/restore-name"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# A label to find a paused object by, and an annotation with the patch to resume it.
PAUSED = "restow.io/paused"
# An annotation on an object that is paused until its status is back, with the patch that unpauses it.
AWAITS_STATUS = "restow.io/awaits-status"
# A label to find a dependent by while its owner is recreated, and an annotation with the references it had.
ORPHANED = "restow.io/orphaned"
# On a PV that has outlived its PVC: a label with the restore's name, and an annotation with the old policy.
KEPT_BY = "restow.io/kept-by"
RECLAIM_POLICY = "restow.io/reclaim-policy"
# A label on restow's own short-lived Pods and Jobs, with the restore's name.
HELPER = "restow.io/helper"
# A label on the Secrets with a journal's copy, and on the Restore that lists it, with the restore's name.
JOURNAL = "restow.io/journal"
# A label on a drill's namespaces, its Lease and its volumes, with its name.
DRILL = "restow.io/drill"
EXCLUDE_FROM_BACKUP = "velero.io/exclude-from-backup"
# An annotation on a PVC that a restore was asked to create without its data.
RESTORED_EMPTY = "restow.io/restored-empty"
STORAGE_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
INGRESS_CLASS_ANNOTATION = "kubernetes.io/ingress.class"
DEFAULT_CLASS_ANNOTATIONS = {
    STORAGE_CLASSES: (
        "storageclass.kubernetes.io/is-default-class",
        "storageclass.beta.kubernetes.io/is-default-class",
    ),
    INGRESS_CLASSES: ("ingressclass.kubernetes.io/is-default-class",),
    SNAPSHOT_CLASSES: ("snapshot.storage.kubernetes.io/is-default-class",),
    PRIORITY_CLASSES: (),  # It has the field `globalDefault` instead.
}

# Expressions for the keys whose values name a zone or a node. Each storage driver has keys of its own.
ZONE_KEYS = r"(.*[-/._])?zones?"
NODE_KEYS = r"metadata\.name|.*/(hostname|node|nodename)"

AUTOSCALER_STATUS = tuple(
    f"autoscaling.alpha.kubernetes.io/{key}" for key in ("conditions", "current-metrics")
)

# Metadata that is true of one object in one cluster alone.
SERVER_METADATA = (
    "uid",
    "resourceVersion",
    "generation",
    "generateName",
    "selfLink",
    "clusterName",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "managedFields",
)

# Where each kind keeps the spec of its pods.
POD_SPECS = {
    PODS: "spec",
    "podtemplates": "template/spec",
    "controllerrevisions.apps": "data/spec/template/spec",
    "cronjobs.batch": "spec/jobTemplate/spec/template/spec",
    "replicationcontrollers": "spec/template/spec",
    REPLICA_SETS: "spec/template/spec",
    "deployments.apps": "spec/template/spec",
    "statefulsets.apps": "spec/template/spec",
    "daemonsets.apps": "spec/template/spec",
    JOBS: "spec/template/spec",
}

# Where each kind keeps claims, or the templates that they are made from.
CLAIM_TEMPLATES: dict[str, tuple[str, ...]] = {
    resource: (f"{spec}/volumes/*/ephemeral/volumeClaimTemplate",) for resource, spec in POD_SPECS.items()
} | {CLAIMS: ("",)}
CLAIM_TEMPLATES["statefulsets.apps"] += ("spec/volumeClaimTemplates/*",)

# What `--paused` holds back, controllers before what they control.
PAUSABLE = (
    "cronjobs.batch",
    "deployments.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "replicationcontrollers",
    JOBS,
    REPLICA_SETS,
    PODS,
)

# The cluster-scoped objects that a drill creates if they are missing. No live object notices them.
LENT_TO_A_DRILL = (CRDS, STORAGE_CLASSES, RUNTIME_CLASSES)

# Where each kind names a storage driver.
DRIVER_FIELDS = {
    "csidrivers.storage.k8s.io": "metadata/name",
    STORAGE_CLASSES: "provisioner",
    SNAPSHOT_CLASSES: "driver",
    VOLUMES: "spec/csi/driver",
}

# Records of the source cluster's own machines, addresses and work. They mean nothing in another.
NEVER_RESTORED = frozenset(
    {
        "nodes",
        "events",
        "componentstatuses",
        "csinodes.storage.k8s.io",
        "csistoragecapacities.storage.k8s.io",
        "volumeattachments.storage.k8s.io",
        "resourceslices.resource.k8s.io",
        "ipaddresses.networking.k8s.io",
        "servicecidrs.networking.k8s.io",
        "leases.coordination.k8s.io",
        "leasecandidates.coordination.k8s.io",
        "storageversions.internal.apiserver.k8s.io",
        "backups.velero.io",
        "restores.velero.io",
        "backuprepositories.velero.io",
        "resticrepositories.velero.io",
        # Velero would act on these again: upload, download or delete a backup's data.
        "datauploads.velero.io",
        "datadownloads.velero.io",
        "podvolumebackups.velero.io",
        "podvolumerestores.velero.io",
        "deletebackuprequests.velero.io",
    }
)


class Traits(NamedTuple):
    """How writing an object of some kind differs from writing any other."""

    delete_needs: str = ""  # What `--allow` must name, as a deletion takes objects or data with it.
    update_needs: str = ""
    holds_objects: bool = False  # Others cannot be written until it is, and are deleted with it.
    mergeable: bool = False  # Several items may be mapped to one, which then is as the first has it.
    # Whether an account that may neither see nor create it can take it for granted.
    assumed: Literal["never", "always", "if served", "if only needed"] = "never"
    made_again: bool = False  # A new controller makes its own, and a spared one might run on beside those.
    optional: bool = False  # No default role may create it, and its controller does without.
    self_deleting: bool = False  # It may be cleaned up as soon as it has done its work.


_TRAITS = {
    NAMESPACES: Traits("delete-namespaces", holds_objects=True, mergeable=True, assumed="always"),
    CRDS: Traits("delete-crds", "update-crds", holds_objects=True, assumed="if served"),
    VOLUMES: Traits("delete-volumes"),
    CLAIMS: Traits("delete-claims"),
    **dict.fromkeys(
        (SNAPSHOTS, SNAPSHOT_CONTENTS, GROUP_SNAPSHOTS, GROUP_CONTENTS), Traits("delete-snapshots")
    ),
    **dict.fromkeys((STORAGE_CLASSES, PRIORITY_CLASSES, RUNTIME_CLASSES), Traits(assumed="if only needed")),
    **dict.fromkeys((PODS, REPLICA_SETS, "endpointslices.discovery.k8s.io"), Traits(made_again=True)),
    "controllerrevisions.apps": Traits(made_again=True, optional=True),
    JOBS: Traits(self_deleting=True),
}
_ORDINARY = Traits()


def traits_of(resource: str) -> Traits:
    return _TRAITS.get(resource, _ORDINARY)


def pod_spec(resource: str, obj: Obj) -> Obj | None:
    """Returns the spec of a Pod or of a workload's Pod template, or None for other kinds."""
    return next(iter(find(obj, POD_SPECS[resource])), None) if resource in POD_SPECS else None


def containers(resource: str, obj: Obj) -> list[Obj]:
    """Returns the init containers and then the containers of a Pod or of any workload."""
    spec = pod_spec(resource, obj)
    return find(spec, "initContainers/*") + find(spec, "containers/*")


def storage_class_of(claim: Obj) -> str:
    """Returns the class of a PVC or PV. The old annotation wins over the field, as in Kubernetes."""
    annotation = "metadata/annotations/" + STORAGE_CLASS_ANNOTATION.replace("/", "~1")
    return next(iter(find(claim, annotation) + find(claim, "spec/storageClassName")), "")


def is_default_class(resource: str, obj: Obj) -> bool:
    """Tells whether a StorageClass, IngressClass, VolumeSnapshotClass or PriorityClass is the default."""
    values = (dig(obj, "metadata", "annotations", key) for key in DEFAULT_CLASS_ANNOTATIONS[resource])
    return "true" in values or bool(obj.get("globalDefault"))


def ingress_class_of(ingress: Obj) -> str:
    """Returns the class of an Ingress. The old annotation wins over the field."""
    annotated = dig(ingress, "metadata", "annotations", INGRESS_CLASS_ANNOTATION)
    return annotated or dig(ingress, "spec", "ingressClassName") or ""


def claim_of(volume: Obj | None) -> Ref | None:
    """Returns the PVC that a volume is bound to, was bound to, or is reserved for."""
    claim = dig(volume, "spec", "claimRef")
    return Ref(CLAIMS, claim.get("namespace", ""), claim.get("name", "")) if claim else None


def is_ephemeral(claim: Obj | None) -> bool:
    """Tells whether a PVC is a Pod's own, and so is meant to come and go with it."""
    return "Pod" in find(claim, "metadata/ownerReferences/*/kind")
