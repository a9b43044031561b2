"""Builds a Restore's Job and PVC. Its Pod is the service's own, so it has the same stores and credentials."""

from dataclasses import dataclass
from secrets import token_hex

from restow.controller.specs import CLAIMS, CONFIG_MAPS, DEPLOYMENTS, SOURCES, BackupSource
from restow.kinds.apis import Api
from restow.kinds.paths import dig, find
from restow.kube.client import Client
from restow.kube.errors import ApiError
from restow.kube.own_deployment import CONTAINER, NAME, pod_metadata, service_container
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.nodeagent.affinity import job_affinity
from restow.nodeagent.installation import GLOBAL, NEWEST
from restow.nodeagent.maintenance.jobs import resources_of
from restow.nodeagent.settings import Config, PodSettings, unknown_keys
from restow.util.documents import validate
from restow.velero.restore import RESTORES, label_value

LABEL = "restow.io/restore"
QUEUED_SINCE = "restow.io/queued-since"
DEPLOYMENT, CONFIG_MAP = "restow.io/job-deployment", "restow.io/job-configmap"  # On the PVC, for a rollback.
STATE_VOLUME = "state"
SUSPENDED = 75  # The exit status of a Pod that was told to stop, and has left the rest to the next one.

_RETRIES = {
    "backoffLimit": 4,  # One more, and the service would give up first, without knowing what killed it.
    # With a policy, a Pod is also not replaced until it has stopped.
    "podFailurePolicy": {
        "rules": [
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
            {
                "action": "Ignore",
                "onExitCodes": {"containerName": CONTAINER, "operator": "In", "values": [SUSPENDED]},
            },
        ]
    },
}


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    max_jobs: int = 10
    deployment: str = NAME
    config_map: str = ""


def job_name(restore: Obj) -> str:
    """Returns the name of a Restore's Job and PVC. Every replica gets the same, so there is one Job."""
    metadata = restore["metadata"]
    return f"restore-{metadata['name'][:40].replace('.', '-')}-{metadata['uid'][:8]}"


def options_of(claim: Obj) -> JobOptions:
    """Returns the options with which the Job of this PVC was built."""
    annotations = claim["metadata"].get("annotations", {})
    return JobOptions(
        deployment=annotations.get(DEPLOYMENT, JobOptions.deployment),
        config_map=annotations.get(CONFIG_MAP, ""),
    )


class JobTemplate:
    """Builds Jobs from the Deployment and the ConfigMap. It reads them each time, so changes apply."""

    def __init__(self, client: Client, namespace: str, cluster: str, options: JobOptions) -> None:
        self._client, self._namespace, self._cluster, self._options = client, namespace, cluster, options

    def check(self) -> None:
        self._claim_spec()
        self._settings()

    def job_for(self, restore: Obj, source: BackupSource) -> Obj:
        """Returns a Restore's Job, which is suspended until there is room for it."""
        name, uid, created = (restore["metadata"][key] for key in ("name", "uid", "creationTimestamp"))
        flag = "--job-for=" + "/".join(filter(None, (self._namespace, name, uid, self._cluster)))
        template = self._pod(restore, source, flag)
        return {
            "metadata": {
                "name": job_name(restore),
                "labels": _labels(restore),
                "annotations": {QUEUED_SINCE: created},
                "ownerReferences": [_owner(restore)],
            },
            "spec": {"suspend": True, "template": template, **_RETRIES},
        }

    def claim_for(self, job: Obj) -> Obj:
        metadata = {key: job["metadata"][key] for key in ("name", "labels", "ownerReferences")}
        metadata["annotations"] = {DEPLOYMENT: self._options.deployment, CONFIG_MAP: self._options.config_map}
        return {"metadata": metadata, "spec": self._claim_spec()}

    def rollback_pod_for(self, restore: Obj, flag: str) -> Obj:
        """Returns the Pod that rolls a Restore back. It serves nothing, so it has no probes."""
        backup, schedule = (dig(restore, "spec", key) or "" for key in SOURCES)
        pod = self._pod(restore, BackupSource(backup, schedule, ""), flag)
        pod["metadata"] |= {
            "name": f"{job_name(restore)}-undo-{token_hex(3)}",
            "ownerReferences": [_owner(restore)],
        }
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            service_container(pod["spec"]).pop(probe, None)
        return pod

    def _pod(self, restore: Obj, source: BackupSource, flag: str) -> Obj:
        entries, deployment = self._settings(), self._deployment()
        settings: Obj = {}
        for key in (GLOBAL, source.schedule, source.backup):
            settings |= entries.get(key, {})
        return {
            "metadata": pod_metadata(deployment, settings, _labels(restore)),
            "spec": _pod_spec(deployment["template"]["spec"], settings, flag, job_name(restore)),
        }

    def _claim_spec(self) -> Obj:
        name = _state_claim(self._deployment()["template"]["spec"])
        spec = self._read(CLAIMS, name)["spec"]
        return {key: spec[key] for key in ("accessModes", "resources", "storageClassName") if key in spec}

    def _deployment(self) -> Obj:
        spec: Obj = self._read(DEPLOYMENTS, self._options.deployment)["spec"]
        pod = spec["template"]["spec"]
        where = f"the Deployment {self._namespace}/{self._options.deployment}"
        if "serve" not in service_container(pod).get("command", []) + service_container(pod).get("args", []):
            raise RestowError(f"{where} has no container {CONTAINER!r} that runs `restow serve`")
        if not _state_claim(pod):
            raise RestowError(f"{where} has no PVC as its volume {STATE_VOLUME!r}, to copy for each Job")
        return spec

    def _settings(self) -> dict[str, Obj]:
        if not self._options.config_map:
            return {}
        config = Config.of(self._read(CONFIG_MAPS, self._options.config_map), self._client.context)
        return {key: _entry(config, key) for key in config.data}

    def _read(self, api: Api, name: str) -> Obj:
        try:
            return self._client.request("GET", api.path(self._namespace, name)).body
        except ApiError as error:
            raise RestowError(f"Jobs need the {api.kind} {self._namespace}/{name}: {error}") from error


def _entry(config: Config, key: str) -> Obj:
    settings = validate(PodSettings, config.value(key), config.where(key))
    for path, unknown in unknown_keys(settings):
        raise RestowError(f"{config.where(key)}{path}: there is no field {unknown}")
    if any(entry.storage_class for entry in settings.load_affinity):
        raise RestowError(f"{config.where(key)}.loadAffinity: storageClass means nothing to a Restore's Job")
    return settings.to_json()


def _labels(restore: Obj) -> Obj:
    return {LABEL: label_value(restore["metadata"]["name"]), "velero.io/exclude-from-backup": "true"}


def _owner(restore: Obj) -> Obj:
    name, uid = (restore["metadata"][key] for key in ("name", "uid"))
    return {"apiVersion": RESTORES.api_version, "kind": RESTORES.kind, "name": name, "uid": uid}


def _state_claim(pod: Obj) -> str:
    volume = next((each for each in find(pod, "volumes/*") if each["name"] == STATE_VOLUME), None)
    return dig(volume, "persistentVolumeClaim", "claimName") or ""


def _pod_spec(pod: Obj, settings: Obj, flag: str, claim: str) -> Obj:
    container = service_container(pod) | {"terminationMessagePolicy": "FallbackToLogsOnError"}
    container["args"] = [*container.get("args", ()), flag]
    if "podResources" in settings:
        container["resources"] = resources_of(settings["podResources"])
    state = {"name": STATE_VOLUME, "persistentVolumeClaim": {"claimName": claim}}
    return pod | {
        "containers": [container],
        "volumes": [state if volume["name"] == STATE_VOLUME else volume for volume in pod["volumes"]],
        "restartPolicy": "Never",
        "affinity": job_affinity(settings.get("loadAffinity", ()), NEWEST) or pod.get("affinity"),
        "priorityClassName": settings.get("priorityClassName") or pod.get("priorityClassName"),
    }
