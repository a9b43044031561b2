"""Builds the Job that fills one volume, and finds out before the first write whether such Jobs can run."""

import re
from base64 import b64encode
from math import ceil
from typing import TYPE_CHECKING, Protocol

from restow import kinds
from restow.kinds.nodes import REQUIRED
from restow.kinds.paths import dig, find
from restow.kinds.profiles import profiles_of
from restow.kube.errors import ApiError
from restow.kube.own_deployment import pod_metadata, service_container
from restow.kube.reader import Reader
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref
from restow.model.spec import RestoreSpec
from restow.run.runner import MoverJobs
from restow.stores.backend import Backend
from restow.stores.folder import FolderBackend
from restow.velero.restore import label_value
from restow.velero.volume_data import Transfer, VolumeData
from restow.volumes.movers.helper_pod import AS_ROOT, PLACE, is_not_ready
from restow.volumes.movers.job_order import COMMAND, ORDER_FOLDER, ORDER_KEY, Order

if TYPE_CHECKING:
    from restow.stores.bucket import Bucket

CONTAINER = "restow-mover"
LABEL = "restow.io/mover"  # On all that is made for one transfer, with the name that they share.
_TTL = 3600  # Seconds for which a Job that has ended waits for a rerun to see how.
_LOOPBACK = re.compile(r"https?://(localhost|127\.[\d.]+|\[::1\])(:|/|$)")
_INHERITED = ("serviceAccountName", "imagePullSecrets", "hostAliases", "dnsPolicy", "dnsConfig")


class Load(Protocol):
    """The node agent's settings. See `nodeagent.load`."""

    def pod_settings(self, storage_class: str) -> Obj: ...

    def limit_of(self, node: str) -> int: ...

    def most_jobs(self) -> int: ...


class JobTemplate:
    """Holds what all Jobs of a restore have in common. It raises RestowError if they could not run."""

    def __init__(
        self, files: Backend, reader: Reader, spec: RestoreSpec, options: MoverJobs, load: Load
    ) -> None:
        self.namespace, self.load, self._spec = options.namespace or "", load, spec
        self._bucket = _reachable_bucket(files)
        if not self.namespace:
            raise RestowError("they need a namespace: give --velero-namespace")
        ref = Ref("deployments.apps", self.namespace, options.deployment)
        found = reader.find(ref) if ref.name else None
        self._deployment = found.body["spec"] if found else {}
        self._pod = dig(self._deployment, "template", "spec") or {"containers": []}
        self._image = options.image or service_container(self._pod).get("image")
        if not self._image:
            raise RestowError(
                f"{self.namespace} has no Deployment of restow's: name its image in --mover-image"
            )
        if self._bucket.settings.by_identity and not found:
            why = f"{self.namespace} has no Deployment of restow's, whose workload identity they could use"
            raise RestowError(f"the store was opened without a key, and {why}")
        self._check_admitted(reader)

    def metadata(self, name: str) -> Obj:
        labels = {LABEL: name, kinds.HELPER: label_value(self._spec.name)}
        labels[kinds.EXCLUDE_FROM_BACKUP] = "true"
        return {"name": name, "namespace": self.namespace, "labels": labels}

    def job(self, name: str, transfer: Transfer, scheduling: Obj) -> Obj:
        """Returns the Job. It is never suspended, since that would stop the clock of its deadline."""
        timeout = 2 * self._spec.pod_volume_timeout + self._spec.resource_timeout  # It may wait for its turn.
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": self.metadata(name),
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": ceil(timeout),
                "ttlSecondsAfterFinished": _TTL,
                "template": self._template(name, transfer, scheduling),
            },
        }

    def secret(self, job: Obj, data: VolumeData, password: str) -> Obj:
        """Returns the Secret with the Job's order, which Kubernetes deletes with the Job."""
        name, uid = job["metadata"]["name"], job["metadata"]["uid"]
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid}
        order = Order(data, self._bucket.portable(), password).to_text()
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": self.metadata(name) | {"ownerReferences": [owner]},
            "data": {ORDER_KEY: b64encode(order.encode()).decode()},
        }

    def _template(self, name: str, transfer: Transfer, scheduling: Obj) -> Obj:
        settings = self.load.pod_settings(kinds.storage_class_of(transfer.destination) or "")
        opt_outs = profiles_of(self._spec.profiles).helper_pods
        metadata = pod_metadata(self._deployment, settings, opt_outs.labels | self.metadata(name)["labels"])
        metadata["annotations"] |= opt_outs.annotations
        # At another level than its workload's, SELinux would lock that out of the volume.
        level = dig(transfer.template, "spec", "securityContext", "seLinuxOptions", "level")
        spec = {key: self._pod[key] for key in _INHERITED if key in self._pod} | {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,  # A cloud's webhook mounts a token of its own.
            "enableServiceLinks": False,
            "priorityClassName": settings.get("priorityClassName"),
            "securityContext": {"seLinuxOptions": {"level": level}} if level else {},
            "containers": [self._container(transfer, settings["resources"])],
            "volumes": [
                {"name": "restow-volume", "persistentVolumeClaim": {"claimName": name}},
                {"name": "restow-order", "secret": {"secretName": name, "optional": True}},
                {"name": "restow-tmp", "emptyDir": {}},
                *self._shared_volumes().values(),
            ],
        }
        return {"metadata": metadata, "spec": spec | _scheduling(scheduling, settings)}

    def _container(self, transfer: Transfer, resources: Obj) -> Obj:
        """Returns the container. It has the service's environment, for its proxy and its identity."""
        service, shared = service_container(self._pod), self._shared_volumes()
        container: Obj = {key: service[key] for key in ("envFrom", "imagePullPolicy") if key in service} | {
            "name": CONTAINER,
            "image": self._image,
            "command": ["restow", COMMAND, f"{ORDER_FOLDER}/{ORDER_KEY}", PLACE, "/dev/termination-log"],
            "env": [{"name": "RESTOW_CACHE", "value": "/tmp/cache"}, *service.get("env", ())],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": AS_ROOT,
            "resources": resources,
            "volumeMounts": [
                {"name": "restow-order", "mountPath": ORDER_FOLDER, "readOnly": True},
                {"name": "restow-tmp", "mountPath": "/tmp"},
                *(each for each in service.get("volumeMounts", ()) if each["name"] in shared),
            ],
        }
        mounts, path = ("volumeDevices", "devicePath") if transfer.is_block else ("volumeMounts", "mountPath")
        container.setdefault(mounts, []).append({"name": "restow-volume", path: PLACE})
        return container

    def _shared_volumes(self) -> dict[str, Obj]:
        """Returns the service's volumes that may hold a CA and, unless the order has a key, its token."""
        wanted = {"configMap", "projected", "secret"} if self._bucket.settings.by_identity else {"configMap"}
        return {each["name"]: each for each in find(self._pod, "volumes/*") if each.keys() & wanted}

    def _check_admitted(self, reader: Reader) -> None:
        """Tries a Job and its Pod in a dry run, since a Job whose Pod is refused only waits."""
        job = self.job("restow-trial", Transfer(VolumeData("files"), {"metadata": {}, "spec": {}}), {})
        template = job["spec"]["template"]
        pod = {"metadata": template["metadata"] | {"name": "restow-trial"}, "spec": template["spec"]}
        for resource, obj in (("jobs.batch", job), (kinds.PODS, pod)):
            api = reader.api(resource)
            assert api
            try:
                reader.client.request("POST", api.path(self.namespace), obj, {"dryRun": "All"})
            except ApiError as error:
                if error.transient:
                    raise
                if not (error.status == 404 or is_not_ready(error) or "exceeded quota" in str(error)):
                    raise RestowError(f"the namespace {self.namespace} admits none: {error}") from error


def _reachable_bucket(files: Backend) -> "Bucket":
    if isinstance(files, FolderBackend):
        raise RestowError("the store is a folder, which they cannot read. Use a bucket, or --mover helper")
    from restow.stores.bucket import Bucket  # Its packages are optional.

    assert isinstance(files, Bucket)
    if _LOOPBACK.match(endpoint := files.settings.endpoint):
        raise RestowError(f"only this machine reaches the store at {endpoint}. Use --mover helper")
    return files


def _scheduling(placed: Obj, settings: Obj) -> Obj:
    """Adds the load affinity to what the workload asks for, and spreads the Jobs over the nodes."""
    affinity = dict(dig(placed, "affinity", "nodeAffinity") or {})
    if required := find(settings["terms"], "*/matchExpressions/*"):
        terms = dig(affinity, REQUIRED, "nodeSelectorTerms") or [{}]
        terms = [
            term | {"matchExpressions": [*term.get("matchExpressions", ()), *required]} for term in terms
        ]
        affinity[REQUIRED] = {"nodeSelectorTerms": terms}
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchExpressions": [{"key": LABEL, "operator": "Exists"}]},
    }
    return placed | {
        "affinity": {"nodeAffinity": affinity},
        "tolerations": [*placed.get("tolerations", ()), *settings["tolerations"]],
        "topologySpreadConstraints": [spread],
    }
