"""The values that an API server fills in, so that an object which lacks one equals an object which has it.

A restore asks the server, with a dry run for each object. A comparison only lists, so it goes by a table.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from restow import kinds
from restow.kinds.paths import dig, find, steps_of
from restow.model.objects import Obj, dumps, loads

# A path, and its default: a value, or a function of the map that lacks it. Both sides are filled in alike,
# so a default that holds only in some cases needs no condition. The zero values are those that Go omits.
Defaults = dict[str, Any]


def _under(prefixes: str, rows: Defaults) -> Defaults:
    return {f"{prefix}/{path}": value for prefix in prefixes.split() for path, value in rows.items()}


def _same_as(key: str, otherwise: Any = None) -> Callable[[Obj], Any]:
    return lambda holder: holder.get(key, otherwise)


def _pull_policy(container: Obj) -> str:
    name, pinned, _ = str(container.get("image")).rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or pinned) else "IfNotPresent"


_HTTP_GET = {"httpGet/path": "/", "httpGet/scheme": "HTTP"}
_PROBE: Defaults = {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}
_PROBE |= {"initialDelaySeconds": 0, "grpc/service": "", **_HTTP_GET}
_CONTAINER = {
    "imagePullPolicy": _pull_policy,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "resources": {},
    "stdin": False,
    "tty": False,
    "ports/*/protocol": "TCP",
    "env/*/value": "",
    "env/*/valueFrom/fieldRef/apiVersion": "v1",
    "env/*/valueFrom/resourceFieldRef/divisor": "0",
    "volumeMounts/*/readOnly": False,
    **_under("livenessProbe readinessProbe startupProbe", _PROBE),
    **_under("lifecycle/postStart lifecycle/preStop", _HTTP_GET),
}
_CLAIM = {"spec/volumeMode": "Filesystem"}
_DOWNWARD = {"items/*/fieldRef/apiVersion": "v1", "items/*/resourceFieldRef/divisor": "0"}
_POD_SPEC = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "securityContext": {},
    "terminationGracePeriodSeconds": 30,
    "enableServiceLinks": True,
    "serviceAccount": _same_as("serviceAccountName"),
    "serviceAccountName": _same_as("serviceAccount"),
    **dict.fromkeys(("hostNetwork", "hostPID", "hostIPC"), False),
    **_under("containers/* initContainers/*", _CONTAINER),
    **_under(
        "volumes/*",
        {
            **_under("secret configMap downwardAPI projected", {"defaultMode": 0o644}),
            **_under("downwardAPI projected/sources/*/downwardAPI", _DOWNWARD),
            **_under("ephemeral/volumeClaimTemplate", {"metadata": {}, **_CLAIM}),
            "projected/sources/*/serviceAccountToken/expirationSeconds": 3600,
            "hostPath/type": "",
            "persistentVolumeClaim/readOnly": False,
        },
    ),
}
_JOB = {
    "completions": lambda spec: None if "parallelism" in spec else 1,  # Before that gets its own default.
    "parallelism": 1,
    "backoffLimit": 6,
    "completionMode": "NonIndexed",
    "suspend": False,
    "manualSelector": False,
    "podReplacementPolicy": lambda spec: "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed",
    "podFailurePolicy/rules/*/onPodConditions/*/status": "True",
    "template/metadata": {},
}
_REPLICATED = {"spec/replicas": 1, "spec/minReadySeconds": 0}
_SELECTORS = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
_WEBHOOK = {**_SELECTORS, "failurePolicy": "Fail", "timeoutSeconds": 10, "reinvocationPolicy": "Never"}
_WEBHOOK |= {"rules/*/scope": "*", "clientConfig/service/port": 443}
_CPU_TARGET = {"type": "Utilization", "averageUtilization": 80}
_CPU_METRIC = {"type": "Resource", "resource": {"name": "cpu", "target": _CPU_TARGET}}
_ALL_AT_ONCE = {"type": "Percent", "value": 100, "periodSeconds": 15}
_RBAC = "rbac.authorization.k8s.io"
_BINDING = {
    "roleRef/apiGroup": _RBAC,
    "subjects/*/apiGroup": lambda subject: "" if subject.get("kind") == "ServiceAccount" else _RBAC,
}
_MATCHING = {**_SELECTORS, "resourceRules/*/scope": "*", "excludeResourceRules/*/scope": "*"}

_BUILT_IN: dict[str, Defaults] = {
    kinds.PODS: {
        "spec/serviceAccount": _same_as("serviceAccountName", "default"),
        "spec/serviceAccountName": _same_as("serviceAccount", "default"),
        **_under("spec/containers/* spec/initContainers/*", {"resources/requests": _same_as("limits")}),
    },
    "deployments.apps": {
        **_REPLICATED,
        "spec/paused": False,
        "spec/revisionHistoryLimit": 10,
        "spec/progressDeadlineSeconds": 600,
        **_under("spec", {"strategy": {}, "strategy/type": "RollingUpdate", "strategy/rollingUpdate": {}}),
        **_under("spec/strategy/rollingUpdate", {"maxSurge": "25%", "maxUnavailable": "25%"}),
    },
    "statefulsets.apps": {
        **_REPLICATED,
        "spec/serviceName": "",
        "spec/revisionHistoryLimit": 10,
        "spec/podManagementPolicy": "OrderedReady",
        "spec/persistentVolumeClaimRetentionPolicy": {},
        **_under(
            "spec/persistentVolumeClaimRetentionPolicy", {"whenDeleted": "Retain", "whenScaled": "Retain"}
        ),
        "spec/updateStrategy": {},
        **_under("spec/updateStrategy", {"type": "RollingUpdate", "rollingUpdate": {}}),
        **_under("spec/updateStrategy/rollingUpdate", {"partition": 0, "maxUnavailable": 1}),
        **_under(
            "spec/volumeClaimTemplates/*",
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {}, **_CLAIM},
        ),
        "spec/volumeClaimTemplates/*/status/phase": "Pending",
    },
    "daemonsets.apps": {
        "spec/minReadySeconds": 0,
        "spec/revisionHistoryLimit": 10,
        "spec/updateStrategy": {},
        **_under("spec/updateStrategy", {"type": "RollingUpdate", "rollingUpdate": {}}),
        **_under("spec/updateStrategy/rollingUpdate", {"maxSurge": 0, "maxUnavailable": 1}),
    },
    kinds.REPLICA_SETS: _REPLICATED,
    "replicationcontrollers": _REPLICATED,
    kinds.JOBS: _under("spec", _JOB),
    "cronjobs.batch": {
        **_under("spec", {"concurrencyPolicy": "Allow", "suspend": False, "jobTemplate/metadata": {}}),
        **_under("spec", {"successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1}),
        "spec/jobTemplate/spec/template/metadata": {},
    },
    kinds.SERVICES: {
        **_under("spec", {"type": "ClusterIP", "sessionAffinity": "None", "publishNotReadyAddresses": False}),
        **_under("spec", {"internalTrafficPolicy": "Cluster", "externalTrafficPolicy": "Cluster"}),
        **_under("spec", {"allocateLoadBalancerNodePorts": True, "sessionAffinityConfig": {}}),
        **_under("spec/sessionAffinityConfig", {"clientIP": {}, "clientIP/timeoutSeconds": 10800}),
        **_under("spec/ports/*", {"protocol": "TCP", "targetPort": _same_as("port")}),
    },
    "endpoints": {"subsets/*/ports/*/protocol": "TCP"},
    "endpointslices.discovery.k8s.io": {
        **_under("ports/*", {"protocol": "TCP", "name": ""}),
        "endpoints/*/conditions": {},
    },
    kinds.NAMESPACES: {"spec": {}},
    kinds.SECRETS: {"type": "Opaque", "data": {}},
    "configmaps": {"data": {}, "binaryData": {}},
    kinds.CLAIMS: _CLAIM,
    kinds.VOLUMES: {**_CLAIM, "spec/persistentVolumeReclaimPolicy": "Retain", "spec/hostPath/type": ""},
    "limitranges": _under(
        "spec/limits/*",
        {"default": _same_as("max"), "defaultRequest": lambda limit: limit.get("default", limit.get("min"))},
    ),
    "horizontalpodautoscalers.autoscaling": {
        **_under("spec", {"minReplicas": 1, "targetCPUUtilizationPercentage": 80, "metrics": [_CPU_METRIC]}),
        **_under("spec/behavior", {"scaleUp": {}, "scaleDown": {}, "scaleUp/stabilizationWindowSeconds": 0}),
        **_under("spec/behavior/scaleUp spec/behavior/scaleDown", {"selectPolicy": "Max"}),
        "spec/behavior/scaleUp/policies": [{"type": "Pods", "value": 4, "periodSeconds": 15}, _ALL_AT_ONCE],
        "spec/behavior/scaleDown/policies": [_ALL_AT_ONCE],
    },
    "networkpolicies.networking.k8s.io": {
        "spec/podSelector": {},
        "spec/policyTypes": lambda spec: ["Ingress", "Egress"] if spec.get("egress") else ["Ingress"],
        **_under("spec/ingress/* spec/egress/*", {"ports/*/protocol": "TCP"}),
    },
    "ingresses.networking.k8s.io": {"spec/rules/*/http/paths/*/pathType": "ImplementationSpecific"},
    kinds.INGRESS_CLASSES: {"spec/parameters/scope": "Cluster"},
    kinds.STORAGE_CLASSES: {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
    "csidrivers.storage.k8s.io": {
        **_under("spec", dict.fromkeys(("podInfoOnMount", "requiresRepublish", "seLinuxMount"), False)),
        **_under("spec", {"attachRequired": True, "storageCapacity": False}),
        **_under(
            "spec", {"fsGroupPolicy": "ReadWriteOnceWithFSType", "volumeLifecycleModes": ["Persistent"]}
        ),
    },
    kinds.PRIORITY_CLASSES: {"preemptionPolicy": "PreemptLowerPriority", "globalDefault": False},
    **dict.fromkeys((kinds.ROLE_BINDINGS, kinds.CLUSTER_ROLE_BINDINGS), _BINDING),
    **dict.fromkeys(kinds.WEBHOOK_CONFIGURATIONS, _under("webhooks/*", _WEBHOOK)),
    "validatingadmissionpolicies.admissionregistration.k8s.io": {
        "spec/failurePolicy": "Fail",
        **_under("spec/matchConstraints", _MATCHING),
    },
    "validatingadmissionpolicybindings.admissionregistration.k8s.io": _under(
        "spec/matchResources", _MATCHING
    ),
    kinds.API_SERVICES: {"spec/service/port": 443, "spec/insecureSkipTLSVerify": False},
    kinds.CRDS: {
        "spec/names/singular": lambda names: str(names.get("kind")).lower(),
        "spec/names/listKind": lambda names: f"{names.get('kind')}List",
        "spec/preserveUnknownFields": False,
        "spec/conversion": {},
        "spec/conversion/strategy": "None",
        "spec/conversion/webhook/clientConfig/service/port": 443,
        "spec/versions/*/deprecated": False,
        "spec/versions/*/additionalPrinterColumns/*/priority": 0,
    },
    "flowschemas.flowcontrol.apiserver.k8s.io": {"spec/matchingPrecedence": 1000},
    "prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": {
        **_under("spec/limited", {"nominalConcurrencyShares": 30, "lendablePercent": 0}),
        **_under("spec/limited/limitResponse/queuing", {"queues": 64, "handSize": 8, "queueLengthLimit": 50}),
    },
}


@cache
def builtin_schema(resource: str) -> Obj:
    """The table's rows in the form of a CRD's schema, so that one function fills in both."""
    pod_spec = _under(kinds.POD_SPECS[resource], _POD_SPEC) if resource in kinds.POD_SPECS else {}
    schema: Obj = {}
    for path, default in (pod_spec | _BUILT_IN.get(resource, {})).items():
        node = schema
        for step in steps_of(path):
            holder, key = (node, "items") if step == "*" else (node.setdefault("properties", {}), step)
            node = holder.setdefault(key, {})
        node["default"] = default
    return schema


def custom_schema(crd: Obj | None, api_version: str) -> Any:
    versions = [
        each for each in find(crd, "spec/versions/*") if api_version.endswith(f"/{dig(each, 'name')}")
    ]
    schemas = find(versions, "*/schema/openAPIV3Schema") + find(crd, "spec/validation/openAPIV3Schema")
    return next(iter(schemas), None)


def fill_defaults(value: Any, schema: Any) -> None:
    if not isinstance(schema, dict):
        return
    if isinstance(value, list):
        for element in value:
            fill_defaults(element, schema.get("items"))
    elif isinstance(value, dict):
        properties = listed if isinstance(listed := schema.get("properties"), dict) else {}
        _fill_missing(value, properties)
        for key, child in value.items():
            if isinstance(child, dict | list):
                fill_defaults(child, properties.get(key) or schema.get("additionalProperties"))


def _fill_missing(holder: Obj, properties: Obj) -> None:
    """A null counts as missing, unless the field is nullable."""
    for key, field in properties.items():
        if holder.get(key) is not None or (default := dig(field, "default")) is None:
            continue
        default = default(holder) if callable(default) else default
        if default is not None and not (key in holder and field.get("nullable")):
            holder[key] = loads(dumps(default)) if isinstance(default, dict | list) else default
