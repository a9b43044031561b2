"""What only one cloud understands, and the warnings for it in another."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from restow import kinds
from restow.kinds.nodes import REQUIRED
from restow.kinds.profiles.cloud_schema import Cloud
from restow.model.errors import listing
from restow.sdk import Action, Context, Item, Obj, Ref, Role, dig, find
from restow_actions.related import destination_of, pod_path_of, refuse

Topic = Callable[[Cloud], tuple[str, ...]]

_PROVISIONERS = ("volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")
_REQUIRED_TERMS = f"affinity/nodeAffinity/{REQUIRED}/nodeSelectorTerms/*"
_REQUIRED_NEIGHBOURS = f"affinity/podAffinity/{REQUIRED}/*"


class OtherCloud(Action):
    """Warns of another cloud's drivers, identities, node pools and classes, and drops its finalizers."""

    name = "other-cloud"
    role = Role.GUARD
    stateless = True

    def idle(self, context: Context) -> str | None:
        self._cloud = context.provider
        return None if self._cloud else "the provider is unknown"

    def prepare(self, context: Context) -> None:
        self._nodes_with = cache(partial(context.live_list, "nodes", "", limit=1))
        self._clouds_with = context.profiles.clouds_with

    def apply(self, item: Item, context: Context) -> None:
        if finalizers := self._foreign(lambda cloud: cloud.finalizers, item.metadata.get("finalizers") or ()):
            item.metadata["finalizers"] = [f for f in item.metadata["finalizers"] if f not in finalizers]
            if not item.metadata["finalizers"]:
                del item.metadata["finalizers"]
            message = f"dropped {listing(finalizers)}, which no controller on {self._cloud} would remove"
            item.warn("cloud-finalizer", message)
        if dig(item.held, "metadata", "ownerReferences") and kinds.traits_of(item.resource).made_again:
            return  # Its controller has the warnings.
        for code, names, advice in self._findings(item, context):
            if names:
                message = f"{listing(names)} means nothing on {self._cloud}, so {advice}"
                if code == "cloud-load-balancer-class" and context.mode.online:  # It cannot be changed later.
                    refuse(item, code, message, context)
                else:
                    item.warn(code, message)

    def _findings(self, item: Item, context: Context) -> Iterator[tuple[str, list[str], str]]:
        pod_path, pod = pod_path_of(item.resource), _pod_of(item.resource, item.body)
        drivers = self._foreign(lambda cloud: cloud.drivers, _drivers(item, pod, context))
        yield "cloud-volume", drivers, "no volume is made or mounted; see --storage-class-mappings"
        if pod or item.resource == kinds.SERVICE_ACCOUNTS:
            path = (pod_path.removesuffix("spec") if pod else "") + "metadata/annotations"
            keys = [key for annotations in find(item.body, path) for key in annotations]
            if self._cloud not in self._clouds_with(lambda cloud: cloud.identities, *keys):
                advice = "Pods get no cloud credentials; see --annotation-mappings"
                yield "cloud-identity", self._foreign(lambda cloud: cloud.identities, keys), advice
        if labels := self._node_labels(pod):
            if self._cannot_run(item, context):
                yield "cloud-node-pool", labels, "no node will fit; see --label-mappings"
            else:
                yield "node-label-missing", labels, "its Pods may find no node; see --label-mappings"
        if item.resource == kinds.SERVICES:
            classes = self._foreign(
                lambda cloud: cloud.load_balancers.classes, find(item.body, "spec/loadBalancerClass")
            )
            advice = "it gets no address. Remove /spec/loadBalancerClass with a rule"
            yield "cloud-load-balancer-class", classes, advice

    def _cannot_run(self, item: Item, context: Context) -> bool:
        """Tells whether it wants Pods now, and no autoscaler would bring them a node."""
        stays = item.keep_live or context.policy_for(item.resource) == "none"
        workload = (stays and context.peek(destination_of(item, context))) or item.whole()
        is_idle = (
            item.resource in ("podtemplates", "controllerrevisions.apps")
            or dig(workload, "spec", "replicas") == 0
            or dig(workload, "spec", "suspend")
            or dig(item.held, "status", "desiredNumberScheduled") == 0  # A DaemonSet for other clouds.
        )
        return not is_idle and bool(self._node_labels(_pod_of(item.resource, workload), with_portable=False))

    def _is_portable(self, label: str) -> bool:
        """Tells whether each cloud that has a node label says that it may be set elsewhere too."""
        owners = self._clouds_with(lambda cloud: cloud.node_labels, label)
        return owners <= self._clouds_with(lambda cloud: cloud.portable_node_labels, label)

    def _node_labels(self, pod: Obj | None, with_portable: bool = True) -> list[str]:
        """Returns the other clouds' node labels that a Pod needs and no node has. One good term is enough."""

        def missing(keys: Iterable[str]) -> list[str]:
            foreign = self._foreign(lambda cloud: cloud.node_labels, keys)
            counted = (key for key in foreign if with_portable or not self._is_portable(key))
            return [key for key in counted if not self._nodes_with(key)]

        if not pod:
            return []
        terms = [
            missing(each["key"] for each in find(term, "matchExpressions/*") if _asks(each))
            for term in find(pod, _REQUIRED_TERMS)
        ]
        required = [key for term in terms for key in term] if all(terms) else []
        spreads = find(pod, "topologySpreadConstraints/*")
        strict = [each for each in spreads if each.get("whenUnsatisfiable") == "DoNotSchedule"]
        required += find(strict + find(pod, _REQUIRED_NEIGHBOURS), "*/topologyKey")
        return missing([*(pod.get("nodeSelector") or ()), *required])

    def _foreign(self, topic: Topic, names: Iterable[str]) -> list[str]:
        owners = {name: self._clouds_with(topic, name) for name in names}
        return sorted(name for name, clouds in owners.items() if clouds and self._cloud not in clouds)


def _pod_of(resource: str, workload: Obj) -> Obj | None:
    return next((each for each in find(workload, pod_path_of(resource)) if dig(each, "containers")), None)


def _asks(requirement: Obj) -> bool:
    return "key" in requirement and requirement.get("operator") not in ("NotIn", "DoesNotExist")


def _drivers(item: Item, pod: Obj | None, context: Context) -> Iterator[str]:
    for volume in find(item.body, "spec") if item.resource == kinds.VOLUMES else find(pod, "volumes/*"):
        yield from (*volume, *find(volume, "csi/driver"))
    if item.resource in kinds.DRIVER_FIELDS:
        yield from find(item.body, kinds.DRIVER_FIELDS[item.resource])
    for path in kinds.CLAIM_TEMPLATES.get(item.resource, ()):
        for name in filter(None, map(kinds.storage_class_of, find(item.body, path))):
            ref = Ref(kinds.STORAGE_CLASSES, "", name)
            if known := context.peek(ref) or context.saved(ref):
                yield from find(known, "provisioner")
            elif item.resource == kinds.CLAIMS and name == kinds.storage_class_of(saved := item.original()):
                yield from filter(None, (dig(saved, "metadata", "annotations", key) for key in _PROVISIONERS))
